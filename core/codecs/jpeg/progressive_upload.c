#include "core/codecs/jpeg/progressive_upload.h"

#include <stdlib.h>

#include "core/codecs/common.h"
#include "core/codecs/jpeg/decode_tables.h"
#include "core/codecs/jpeg/progressive_walk.h"
#include "core/codecs/jpeg/syntax.h"

/* An index holds twice a bit's position in 32 bits, and offsets have 32 bits too. */
#define MAX_FILE_BYTES (250 * KILN_MIB)
#define MAX_UPLOAD_BYTES UINT32_MAX

enum {
    /* Memory is planned before the scans are known, for a block that is in so many AC scans on
     * average. Encoders put it in two to five. */
    PLANNED_BANDS = 8,
    MCUS_BETWEEN_STOPS = 4096,
    COEFFICIENT_BITS = 15, /* without the sign */
};

struct upload_writer {
    struct kiln_jpeg_progression file;
    const struct kiln_stop *stop;
    struct kiln_jpeg_progressive_header header;
    uint8_t *upload;
    size_t data_end_bytes; /* of the scans' data so far */
    uint64_t *nonzero[KILN_JPEG_COMPONENTS];
    struct kiln_jpeg_byte_places byte_places;
};

/* Without the blocks that only pad an MCU. */
static uint32_t plane_blocks(const struct kiln_jpeg_picture *picture, uint32_t component)
{
    struct kiln_shape shape = kiln_jpeg_plane_shape(picture, component);
    return (uint32_t)(kiln_div_up(shape.width, 8) * kiln_div_up(shape.height, 8));
}

static uint64_t padded_blocks(const struct kiln_jpeg_picture *picture)
{
    return (uint64_t)picture->mcu_count * picture->mcu_blocks;
}

static uint64_t dc_offset_bytes(uint64_t data_bytes)
{
    return kiln_round_up(sizeof(struct kiln_jpeg_progressive_header) + data_bytes +
                             KILN_JPEG_SCAN_PADDING_BYTES,
                         sizeof(uint32_t));
}

static uint64_t dc_bytes(const struct kiln_jpeg_picture *picture)
{
    return kiln_round_up(padded_blocks(picture) * sizeof(int16_t), sizeof(uint32_t));
}

static uint64_t planned_upload_bytes(const struct kiln_jpeg_picture *picture, size_t file_bytes)
{
    return dc_offset_bytes(file_bytes) + dc_bytes(picture) +
           KILN_JPEG_MAX_PROGRESSION_SCANS * sizeof(struct kiln_jpeg_huffman) +
           PLANNED_BANDS * sizeof(uint32_t) * padded_blocks(picture);
}

uint64_t kiln_jpeg_progressive_upload_bytes(struct kiln_span file)
{
    struct kiln_jpeg_segments segments;
    struct kiln_jpeg_picture picture;
    if (!kiln_jpeg_segments_open(file, &segments, &picture) || !segments.is_progressive)
        return 0;
    return planned_upload_bytes(&picture, file.size) + padded_blocks(&picture) * sizeof(uint64_t);
}

/* Gives everything its place. Returns the size of the upload, or 0 if the file is not taken. */
static uint64_t lay_out(struct upload_writer *writer, size_t file_bytes)
{
    const struct kiln_jpeg_progression *file = &writer->file;
    struct kiln_jpeg_progressive_header *header = &writer->header;
    uint64_t data_bytes = 0;
    for (uint32_t i = 0; i < file->scan_count; i++)
        data_bytes += file->scans[i].data.size;
    header->dc_offset_bytes = (uint32_t)dc_offset_bytes(data_bytes);

    uint64_t bytes = header->dc_offset_bytes + dc_bytes(&file->picture);
    for (uint32_t i = 0; i < file->scan_count; i++) {
        const struct kiln_jpeg_progression_scan *scan = &file->scans[i];
        uint32_t component = scan->components[0];
        uint32_t blocks = plane_blocks(&file->picture, component);
        if (scan->first == 0 && scan->data.size < blocks / 8) /* each takes at least a bit */
            return 0;
        if (scan->first == 0)
            continue;
        if (header->band_counts[component] == KILN_JPEG_MAX_BANDS)
            return 0;
        header->bands[component][header->band_counts[component]++] = (struct kiln_jpeg_band){
            .first = scan->first,
            .last = scan->last,
            .shift = scan->shift,
            .refines = scan->refines,
            .table_offset_bytes = (uint32_t)bytes,
            .index_offset_bytes = (uint32_t)(bytes + sizeof(struct kiln_jpeg_huffman)),
        };
        bytes += sizeof(struct kiln_jpeg_huffman) + blocks * sizeof(uint32_t);
    }
    bool fits =
        bytes <= planned_upload_bytes(&file->picture, file_bytes) && bytes <= MAX_UPLOAD_BYTES;
    return fits ? bytes : 0;
}

/* Moves `data` into the upload, up to its end or the next restart marker, and drops the zero that
 * follows each 0xff. */
static bool copy_interval(struct upload_writer *writer, struct kiln_span *data)
{
    while (!kiln_should_stop(writer->stop)) {
        const uint8_t *found = memchr(data->data, 0xff, data->size);
        bool is_stuffed = found && found[1] == 0;
        size_t count = found ? (size_t)(found - data->data) + is_stuffed : data->size;
        memcpy(writer->upload + writer->data_end_bytes, data->data, count);
        writer->data_end_bytes += count;
        *data = kiln_span_after(*data, count + is_stuffed);
        if (!is_stuffed)
            return true;
    }
    return false;
}

/* One of the two is set. */
struct walked_scan {
    const struct kiln_jpeg_dc_scan *dc;
    const struct kiln_jpeg_ac_scan *ac;
};

/* The interval must end in its last byte. */
static bool walk_interval(struct upload_writer *writer, struct walked_scan scan,
                          struct kiln_span *data, uint32_t mcu, uint32_t end_mcu)
{
    struct kiln_jpeg_walk walk = {.upload = writer->upload,
                                  .bit = 8 * writer->data_end_bytes,
                                  .mcu = mcu,
                                  .end_mcu = end_mcu};
    bool is_valid = copy_interval(writer, data);
    walk.end_bit = 8 * writer->data_end_bytes;
    while (is_valid && walk.mcu < end_mcu) {
        uint32_t until_mcu = KILN_MIN(walk.mcu + MCUS_BETWEEN_STOPS, end_mcu);
        is_valid = !kiln_should_stop(writer->stop) &&
                   (scan.dc ? kiln_jpeg_walk_dc(&walk, scan.dc, until_mcu)
                            : kiln_jpeg_walk_ac(&walk, scan.ac, until_mcu));
    }
    return is_valid && walk.end_bit - walk.bit < 8;
}

static bool walk_scan(struct upload_writer *writer, const struct kiln_jpeg_progression_scan *scan,
                      struct walked_scan walked)
{
    const struct kiln_jpeg_picture *picture = &writer->file.picture;
    uint32_t mcus =
        scan->component_count > 1 ? picture->mcu_count : plane_blocks(picture, scan->components[0]);
    uint32_t interval_mcus = scan->restart_mcus ? scan->restart_mcus : mcus;
    struct kiln_span data = scan->data;
    for (uint32_t interval = 0, mcu = 0;; interval++) {
        uint32_t end_mcu = KILN_MIN(mcu + interval_mcus, mcus);
        if (!walk_interval(writer, walked, &data, mcu, end_mcu))
            return false;
        if (end_mcu == mcus)
            return data.size == 0;
        const uint8_t restart[] = {0xff, KILN_MARKER_RST0 + interval % 8};
        if (!kiln_span_has(data, 0, restart, sizeof restart))
            return false;
        data = kiln_span_after(data, sizeof restart);
        mcu = end_mcu;
    }
}

static bool write_dc_scan(struct upload_writer *writer,
                          const struct kiln_jpeg_progression_scan *scan)
{
    struct kiln_jpeg_huffman tables[KILN_JPEG_COMPONENTS];
    for (uint32_t i = 0; i < scan->component_count && !scan->refines; i++)
        if (!kiln_jpeg_dc_huffman_build(scan->tables[i], &tables[i]))
            return false;
    struct kiln_jpeg_dc_scan dc = {
        .picture = &writer->file.picture,
        .scan = scan,
        .tables = tables,
        .values = (int16_t *)(writer->upload + writer->header.dc_offset_bytes),
    };
    return walk_scan(writer, scan, (struct walked_scan){.dc = &dc});
}

static bool write_ac_scan(struct upload_writer *writer,
                          const struct kiln_jpeg_progression_scan *scan, struct kiln_jpeg_band band)
{
    struct kiln_jpeg_huffman *table =
        (struct kiln_jpeg_huffman *)(writer->upload + band.table_offset_bytes);
    uint32_t max_value_bits = scan->refines ? 1 : COEFFICIENT_BITS - scan->shift;
    if (!kiln_jpeg_band_huffman_build(scan->tables[0], max_value_bits, table))
        return false;
    struct kiln_jpeg_quick_code quick;
    kiln_jpeg_quick_code_build(table, scan->refines, &quick);
    struct kiln_jpeg_ac_scan ac = {
        .band = band,
        .table = table,
        .quick = &quick,
        .byte_places = &writer->byte_places,
        .nonzero = writer->nonzero[scan->components[0]],
        .index = (uint32_t *)(writer->upload + band.index_offset_bytes),
    };
    return walk_scan(writer, scan, (struct walked_scan){.ac = &ac});
}

/* `sets` has room for every block. It and the upload start as zeros. */
static bool write_upload(struct upload_writer *writer, uint64_t *sets)
{
    const struct kiln_jpeg_picture *picture = &writer->file.picture;
    for (uint32_t i = 0; i < picture->component_count; i++) {
        writer->nonzero[i] = sets;
        sets += plane_blocks(picture, i);
        if (!kiln_jpeg_dequantise_build(picture->components[i].quantisers,
                                        writer->header.tables.dequantise[i]))
            return false;
    }
    memcpy(writer->upload, &writer->header, sizeof writer->header);
    writer->data_end_bytes = sizeof writer->header;
    kiln_jpeg_byte_places_build(&writer->byte_places);

    uint32_t bands[KILN_JPEG_COMPONENTS] = {0};
    bool is_valid = true;
    for (uint32_t i = 0; is_valid && i < writer->file.scan_count; i++) {
        const struct kiln_jpeg_progression_scan *scan = &writer->file.scans[i];
        uint32_t component = scan->components[0];
        is_valid =
            scan->first == 0
                ? write_dc_scan(writer, scan)
                : write_ac_scan(writer, scan, writer->header.bands[component][bands[component]++]);
    }
    return is_valid;
}

bool kiln_jpeg_progressive_upload_write(struct kiln_span file, const struct kiln_stop *stop,
                                        struct kiln_bytes *out)
{
    struct upload_writer writer = {.stop = stop};
    if (file.size > MAX_FILE_BYTES || !kiln_jpeg_progression_parse(file, stop, &writer.file))
        return false;
    size_t bytes = lay_out(&writer, file.size);
    if (bytes == 0)
        return false;

    writer.upload = calloc(bytes, 1);
    uint64_t *sets = calloc(padded_blocks(&writer.file.picture), sizeof *sets);
    bool is_written = writer.upload && sets && write_upload(&writer, sets);
    free(sets);
    if (is_written)
        *out = (struct kiln_bytes){.data = writer.upload, .size = bytes, .capacity = bytes};
    else
        free(writer.upload);
    return is_written;
}
