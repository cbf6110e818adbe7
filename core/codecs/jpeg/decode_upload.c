#include "core/codecs/jpeg/decode_upload.h"

#include <string.h>

#include "core/codecs/jpeg/decode_tables.h"
#include "core/codecs/jpeg/syntax.h"

#define MAX_UPLOAD_BYTES (500 * KILN_MIB)
#define PREFETCH_BYTES 4096
#define CACHE_LINE_BYTES 64

/* Short slices spread the work over more threads. But a thread that starts from a guessed state
 * needs some MCUs to synchronise, and a group's lead-in must be long enough for that. */
#define MIN_SLICE_BITS 1024
#define SLICE_MCUS 4

/* Stitching runs on one thread. Flat regions need two or three rounds for each group. Beyond those
 * it may decode a megabyte, and a scan that needs more is left to the CPU. */
#define STITCH_ROUNDS_PER_GROUP 4
#define STITCH_BUDGET_BITS (1U << 23)

static bool same_bytes(struct kiln_span a, struct kiln_span b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* Components with equal tables share a pair, even under different ids. */
static void plan_slots(const struct kiln_jpeg_baseline *file, struct kiln_jpeg_upload *out)
{
    struct kiln_jpeg_scan_params *params = &out->params;
    uint32_t slot = 0;
    for (uint32_t i = 0; i < file->picture.component_count; i++) {
        const struct kiln_jpeg_component *component = &file->picture.components[i];
        uint32_t twin = 0;
        while (!same_bytes(file->dc_tables[twin], file->dc_tables[i]) ||
               !same_bytes(file->ac_tables[twin], file->ac_tables[i]))
            twin++;
        out->pairs[i] = twin < i ? out->pairs[twin] : params->pair_count++;

        for (uint32_t n = component->mcu_columns * component->mcu_rows; n > 0; n--, slot++) {
            params->slot_components |= i << 2 * slot;
            params->slot_pairs |= out->pairs[i] << 2 * slot;
        }
    }
    params->slot_pairs |= 1U << 2 * (params->pair_count == 1 ? 1 : slot);
}

bool kiln_jpeg_upload_plan(const struct kiln_jpeg_baseline *file, struct kiln_jpeg_upload *out)
{
    *out = (struct kiln_jpeg_upload){0};
    struct kiln_jpeg_scan_params *params = &out->params;
    params->mcu_blocks = file->picture.mcu_blocks;
    params->block_count = file->picture.mcu_count * file->picture.mcu_blocks;
    params->interval_blocks = file->interval_mcus * file->picture.mcu_blocks;
    params->interval_count = (uint32_t)kiln_div_up(file->picture.mcu_count, file->interval_mcus);
    plan_slots(file, out);

    /* A block takes at least two bits, and an interval a byte and a marker. */
    if (file->scan.size < params->block_count / 4 || file->scan.size / 3 < params->interval_count)
        return false;

    size_t intervals_offset =
        sizeof(struct kiln_jpeg_upload_header) +
        KILN_JPEG_TABLES_PER_PAIR * sizeof(struct kiln_jpeg_huffman) * params->pair_count;
    size_t scan_offset =
        intervals_offset + sizeof(struct kiln_jpeg_interval) * (params->interval_count + 1);
    uint64_t bytes = (uint64_t)scan_offset + file->scan.size + KILN_JPEG_SCAN_PADDING_BYTES;
    params->intervals_offset_bytes = (uint32_t)intervals_offset;
    out->scan_offset_bytes = (uint32_t)scan_offset;
    out->bytes = (uint32_t)bytes;
    return bytes <= MAX_UPLOAD_BYTES;
}

static bool write_tables(const struct kiln_jpeg_baseline *file,
                         const struct kiln_jpeg_upload *upload,
                         struct kiln_jpeg_upload_header *header)
{
    struct kiln_jpeg_huffman *tables = (struct kiln_jpeg_huffman *)(header + 1);
    memset(header, 0, sizeof(*header));
    size_t pairs_built = 0;
    for (uint32_t i = 0; i < file->picture.component_count; i++) {
        const struct kiln_jpeg_component *component = &file->picture.components[i];
        if (!kiln_jpeg_dequantise_build(component->quantisers, header->dequantise[i]))
            return false;
        if (upload->pairs[i] < pairs_built)
            continue;
        struct kiln_jpeg_huffman *pair = &tables[KILN_JPEG_TABLES_PER_PAIR * pairs_built++];
        if (!kiln_jpeg_huffman_build(file->dc_tables[i], file->ac_tables[i], pair))
            return false;
    }
    return true;
}

/* The file is in another core's cache, and hardware prefetching stops at each page boundary.
 * Prefetching here takes a third off the time of the copy. */
static const uint8_t *prefetch(const uint8_t *asked, const uint8_t *source, const uint8_t *end,
                               const uint8_t *target)
{
    const uint8_t *until = source + KILN_MIN(end - source, PREFETCH_BYTES);
    for (asked = KILN_MAX(asked, source); until - asked >= CACHE_LINE_BYTES;
         asked += CACHE_LINE_BYTES) {
        __builtin_prefetch(asked);
        __builtin_prefetch(target + (asked - source), 1);
    }
    return asked;
}

/* Copies up to the next marker, dropping the zero that follows each 0xff of data, and moves both
 * pointers on. Returns the marker, or 0 if the file ends first. */
static uint8_t copy_to_marker(const uint8_t **source, const uint8_t *end, uint8_t **target,
                              const uint8_t **prefetched)
{
    for (;;) {
        *prefetched = prefetch(*prefetched, *source, end, *target);
        const uint8_t *found = memchr(*source, 0xff, (size_t)(end - *source));
        if (!found || found + 1 == end)
            return 0;
        uint8_t marker = found[1];
        size_t count = (size_t)(found - *source) + (marker == 0);
        memcpy(*target, *source, count);
        *target += count;
        *source = found + 2;
        if (marker != 0)
            return marker;
    }
}

/* Whatever follows the end marker is ignored, as libjpeg ignores it. */
static bool write_scan(struct kiln_span scan, struct kiln_jpeg_upload *upload, uint8_t *target,
                       struct kiln_jpeg_interval *intervals)
{
    uint32_t count = upload->params.interval_count;
    const uint8_t *source = scan.data;
    const uint8_t *prefetched = source;
    uint8_t *next = target + upload->scan_offset_bytes;
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *start = next;
        uint32_t expected = i + 1 < count ? KILN_MARKER_RST0 + i % 8 : KILN_MARKER_EOI;
        if (copy_to_marker(&source, scan.data + scan.size, &next, &prefetched) != expected ||
            next == start)
            return false;
        intervals[i].start_bit = 8 * (uint32_t)(start - target);
    }
    intervals[count].start_bit = 8 * (uint32_t)(next - target);
    memset(next, 0, KILN_JPEG_SCAN_PADDING_BYTES);
    upload->bytes = (uint32_t)(next - target) + KILN_JPEG_SCAN_PADDING_BYTES;
    return true;
}

/* The length of each MCU of a flat region, in which every block is two zero symbols. */
static uint32_t flat_mcu_bits(const struct kiln_jpeg_baseline *file)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < file->picture.component_count; i++) {
        const struct kiln_jpeg_component *component = &file->picture.components[i];
        bits += component->mcu_columns * component->mcu_rows *
                (kiln_jpeg_zero_symbol_bits(file->dc_tables[i]) +
                 kiln_jpeg_zero_symbol_bits(file->ac_tables[i]));
    }
    return KILN_MAX(bits, 1);
}

static void plan_slices(const struct kiln_jpeg_baseline *file, struct kiln_jpeg_scan_params *params,
                        struct kiln_jpeg_interval *intervals)
{
    uint32_t count = params->interval_count;
    uint32_t scan_bits = intervals[count].start_bit - intervals[0].start_bit;
    uint64_t wanted_bits = (uint64_t)SLICE_MCUS * scan_bits / file->picture.mcu_count;
    wanted_bits = KILN_CLAMP(wanted_bits, MIN_SLICE_BITS, KILN_JPEG_MAX_SLICE_BITS);
    params->slice_bits = (uint32_t)(wanted_bits - wanted_bits % flat_mcu_bits(file));

    /* No slice starts inside an interval's last byte, where it could hold nothing but padding. */
    uint32_t slices = 0;
    for (uint32_t i = 0; i < count; i++) {
        intervals[i].first_slice = slices;
        uint32_t bits = intervals[i + 1].start_bit - intervals[i].start_bit;
        slices += (bits - 8) / params->slice_bits + 1;
    }
    intervals[count].first_slice = slices;

    params->slice_count = slices;
    params->group_count = (uint32_t)kiln_div_up(slices, KILN_JPEG_GROUP_SLICES);
    params->stitch_rounds =
        STITCH_ROUNDS_PER_GROUP * params->group_count + STITCH_BUDGET_BITS / params->slice_bits;
}

bool kiln_jpeg_upload_write(const struct kiln_jpeg_baseline *file, struct kiln_jpeg_upload *upload,
                            void *target)
{
    struct kiln_jpeg_interval *intervals =
        (struct kiln_jpeg_interval *)((uint8_t *)target + upload->params.intervals_offset_bytes);
    if (!write_tables(file, upload, target) || !write_scan(file->scan, upload, target, intervals))
        return false;
    plan_slices(file, &upload->params, intervals);
    return true;
}
