#include "core/codecs/jpeg/file_writer.h"

#include <math.h>
#include <string.h>

#include "core/codecs/jpeg/encode_tables.h"
#include "core/codecs/jpeg/syntax.h"

#define STUFFING_CHUNK_BYTES ((size_t)8192)

#define EXIF_TAG "Exif\0"
#define XMP_TAG "http://ns.adobe.com/xap/1.0/"
#define ICC_TAG "ICC_PROFILE"

#define SEGMENT_BYTES ((size_t)65533)
#define ICC_SEGMENT_BYTES (SEGMENT_BYTES - sizeof ICC_TAG - 2)
#define MAX_ICC_SEGMENTS 255

#define APPEND(out, ...)                                                                           \
    kiln_bytes_append(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
#define BIG_ENDIAN_16(value) (uint8_t)((value) >> 8), (uint8_t)(value)

static void start_segment(struct kiln_bytes *out, enum kiln_marker marker, size_t payload_bytes)
{
    APPEND(out, 0xff, marker, BIG_ENDIAN_16(payload_bytes + 2));
}

enum kiln_status kiln_jpeg_check_metadata(const struct kiln_encode_options *options,
                                          struct kiln_error *err)
{
    const struct {
        const char *name;
        size_t bytes, max_bytes;
    } parts[] = {
        {"colour profile", options->icc.size, MAX_ICC_SEGMENTS * ICC_SEGMENT_BYTES},
        {"EXIF", options->exif.size, SEGMENT_BYTES - sizeof EXIF_TAG},
        {"XMP", options->xmp.size, SEGMENT_BYTES - sizeof XMP_TAG},
    };
    for (size_t i = 0; i < KILN_COUNT(parts); i++) {
        if (parts[i].bytes > parts[i].max_bytes)
            return kiln_fail_too_large(
                err, parts[i].max_bytes, parts[i].bytes,
                "The image's %s has %zu bytes, and a JPEG holds at most %zu. Keep less "
                "metadata, or ask for another format.",
                parts[i].name, parts[i].bytes, parts[i].max_bytes);
    }
    return KILN_OK;
}

/* JFIF has whole numbers of 16 bits. A ratio can be scaled to suit them. */
static struct kiln_density jfif_density(struct kiln_density density)
{
    if (!(density.x > 0 && density.y > 0))
        return (struct kiln_density){1, 1, .is_ratio = true};
    double larger = fmax(density.x, density.y);
    bool is_whole = density.x == rint(density.x) && density.y == rint(density.y);
    if (larger > UINT16_MAX || (density.is_ratio && !is_whole))
        density = (struct kiln_density){density.x / larger * UINT16_MAX,
                                        density.y / larger * UINT16_MAX, .is_ratio = true};
    return (struct kiln_density){fmax(rint(density.x), 1), fmax(rint(density.y), 1),
                                 density.is_ratio};
}

/* Version 1.01, without a thumbnail. */
static void write_jfif(struct kiln_bytes *out, struct kiln_density wanted)
{
    struct kiln_density density = jfif_density(wanted);
    start_segment(out, KILN_MARKER_APP0, 14);
    APPEND(out, 'J', 'F', 'I', 'F', 0, 1, 1, !density.is_ratio, BIG_ENDIAN_16((uint16_t)density.x),
           BIG_ENDIAN_16((uint16_t)density.y), 0, 0);
}

static void write_app1(struct kiln_bytes *out, const char *tag, size_t tag_bytes,
                       struct kiln_span data)
{
    if (data.size == 0)
        return;
    start_segment(out, KILN_MARKER_APP1, tag_bytes + data.size);
    kiln_bytes_append(out, tag, tag_bytes);
    kiln_bytes_append(out, data.data, data.size);
}

static void write_icc(struct kiln_bytes *out, struct kiln_span icc)
{
    size_t count = kiln_div_up(icc.size, ICC_SEGMENT_BYTES);
    for (size_t i = 0; i < count; i++) {
        size_t offset = i * ICC_SEGMENT_BYTES;
        size_t size = KILN_MIN(icc.size - offset, ICC_SEGMENT_BYTES);
        start_segment(out, KILN_MARKER_APP2, sizeof ICC_TAG + 2 + size);
        kiln_bytes_append(out, ICC_TAG, sizeof ICC_TAG);
        APPEND(out, (uint8_t)(i + 1), (uint8_t)count);
        kiln_bytes_append(out, icc.data + offset, size);
    }
}

void kiln_jpeg_write_start(const struct kiln_encode_options *options, uint64_t scan_bytes,
                           struct kiln_bytes *out)
{
    /* One allocation nearly always does: stuffing adds under 1% to a photo. */
    size_t metadata_bytes = options->icc.size + options->exif.size + options->xmp.size;
    if (!kiln_bytes_reserve(out, metadata_bytes + scan_bytes + scan_bytes / 32 +
                                     2 * STUFFING_CHUNK_BYTES))
        return;
    APPEND(out, 0xff, KILN_MARKER_SOI);
    write_jfif(out, options->density);
    write_app1(out, EXIF_TAG, sizeof EXIF_TAG, options->exif);
    write_app1(out, XMP_TAG, sizeof XMP_TAG, options->xmp);
    write_icc(out, options->icc);
}

static void write_steps(struct kiln_bytes *out, const struct kiln_jpeg_frame *frame, int quality)
{
    for (uint32_t component = 0; component < frame->shape.channels; component++) {
        struct kiln_jpeg_steps steps;
        kiln_jpeg_steps_for(quality, kiln_jpeg_layout_of(frame), component, &steps);
        uint8_t table[1 + 64] = {(uint8_t)component};
        for (size_t zigzag = 0; zigzag < 64; zigzag++)
            table[1 + zigzag] = steps.steps[kiln_jpeg_natural_of_zigzag[zigzag]];
        start_segment(out, KILN_MARKER_DQT, sizeof table);
        kiln_bytes_append(out, table, sizeof table);
    }
}

/* In a file, an AC symbol has its run in the high four bits and its size in the low. */
static uint8_t symbol_in_file(uint32_t symbol)
{
    uint32_t run = symbol % KILN_JPEG_CHROMA < KILN_JPEG_DC ? symbol % 16 : 0;
    return (uint8_t)(run << 4 | kiln_jpeg_value_bits(symbol));
}

static void write_codes(struct kiln_bytes *out, const struct kiln_jpeg_code_lists *lists,
                        uint32_t table)
{
    bool is_ac = table % 2 == 0;
    uint8_t segment[1 + KILN_JPEG_CODE_LENGTHS + KILN_JPEG_DC] = {
        (uint8_t)(is_ac << 4 | table / 2)};
    size_t size = 1;
    uint32_t count = 0;
    for (size_t i = 0; i < KILN_JPEG_CODE_LENGTHS; i++) {
        segment[size++] = (uint8_t)lists->length_counts[table][i];
        count += lists->length_counts[table][i];
    }
    /* The lists may come from a device, so the table's range bounds the loop too. */
    for (uint32_t place = kiln_jpeg_first_symbol(table + 1);
         count > 0 && place > kiln_jpeg_first_symbol(table); count--)
        segment[size++] = symbol_in_file(lists->symbols[--place]);
    start_segment(out, KILN_MARKER_DHT, size);
    kiln_bytes_append(out, segment, size);
}

static void write_frame_header(struct kiln_bytes *out, const struct kiln_jpeg_frame *frame)
{
    struct kiln_shape shape = frame->shape;
    start_segment(out, KILN_MARKER_SOF0, 6 + (size_t)3 * shape.channels);
    APPEND(out, 8, BIG_ENDIAN_16(shape.height), BIG_ENDIAN_16(shape.width),
           (uint8_t)shape.channels);
    /* Each component's id, sampling factors and quantisation table. */
    APPEND(out, 1, (uint8_t)(frame->luma_across << 4 | frame->luma_down), 0);
    if (shape.channels == 3)
        APPEND(out, 2, 0x11, 1, 3, 0x11, 2);
}

static void write_scan_header(struct kiln_bytes *out, uint32_t components)
{
    start_segment(out, KILN_MARKER_SOS, 4 + (size_t)2 * components);
    /* Each component's id and Huffman tables, then coefficients 0 to 63 at full precision. */
    APPEND(out, (uint8_t)components, 1, 0x00);
    if (components == 3)
        APPEND(out, 2, 0x11, 3, 0x11);
    APPEND(out, 0, 63, 0);
}

void kiln_jpeg_write_tables(const struct kiln_jpeg_frame *frame, int quality,
                            const struct kiln_jpeg_code_lists *lists, struct kiln_bytes *out)
{
    write_steps(out, frame, quality);
    write_frame_header(out, frame);
    for (uint32_t table = 0; table < (frame->shape.channels == 1 ? 2 : 4); table++)
        write_codes(out, lists, table);
    write_scan_header(out, frame->shape.channels);
}

/* A zero follows each 0xff, so that it is not taken for a marker. Room for the worst case is
 * reserved a chunk at a time. */
void kiln_jpeg_write_scan(const uint8_t *scan, size_t bytes, struct kiln_bytes *out)
{
    for (size_t offset = 0; offset < bytes; offset += STUFFING_CHUNK_BYTES) {
        const uint8_t *next = scan + offset;
        const uint8_t *end = next + KILN_MIN(bytes - offset, STUFFING_CHUNK_BYTES);
        uint8_t *target = kiln_bytes_reserve(out, 2 * (size_t)(end - next));
        if (!target)
            return;
        while (next < end) {
            const uint8_t *found = memchr(next, 0xff, (size_t)(end - next));
            size_t count = (size_t)((found ? found + 1 : end) - next);
            target = mempcpy(target, next, count);
            next += count;
            if (found)
                *target++ = 0;
        }
        out->size = (size_t)(target - out->data);
    }
}

void kiln_jpeg_write_end(uint8_t last_byte, uint32_t bits, struct kiln_bytes *out)
{
    uint8_t padded = last_byte | 0xff >> bits;
    kiln_jpeg_write_scan(&padded, bits != 0, out);
    APPEND(out, 0xff, KILN_MARKER_EOI);
}
