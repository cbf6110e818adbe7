#include "core/codecs/jpeg/file_writer.h"

#include <string.h>

#include "core/codecs/jpeg/encode_tables.h"
#include "core/codecs/jpeg/syntax.h"

#define STUFFING_CHUNK_BYTES ((size_t)8192)

#define APPEND(out, ...)                                                                           \
    kiln_bytes_append(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
#define BIG_ENDIAN_16(value) (uint8_t)((value) >> 8), (uint8_t)(value)

static void start_segment(struct kiln_bytes *out, enum kiln_marker marker, size_t payload_bytes)
{
    APPEND(out, 0xff, marker, BIG_ENDIAN_16(payload_bytes + 2));
}

/* Version 1.01, square pixels, no thumbnail. */
static void write_jfif(struct kiln_bytes *out)
{
    static const uint8_t jfif[] = {'J', 'F', 'I', 'F', 0, 1, 1, 0, 0, 1, 0, 1, 0, 0};
    start_segment(out, KILN_MARKER_APP0, sizeof jfif);
    kiln_bytes_append(out, jfif, sizeof jfif);
}

static void write_icc(struct kiln_bytes *out, struct kiln_span icc)
{
    static const char tag[] = "ICC_PROFILE";
    size_t count = kiln_div_up(icc.size, KILN_JPEG_ICC_SEGMENT_BYTES);
    for (size_t i = 0; i < count; i++) {
        size_t offset = i * KILN_JPEG_ICC_SEGMENT_BYTES;
        size_t size = KILN_MIN(icc.size - offset, KILN_JPEG_ICC_SEGMENT_BYTES);
        start_segment(out, KILN_MARKER_APP2, sizeof tag + 2 + size);
        kiln_bytes_append(out, tag, sizeof tag);
        APPEND(out, (uint8_t)(i + 1), (uint8_t)count);
        kiln_bytes_append(out, icc.data + offset, size);
    }
}

static void write_table(struct kiln_bytes *out, enum kiln_marker marker, int id,
                        struct kiln_span table)
{
    start_segment(out, marker, 1 + table.size);
    APPEND(out, (uint8_t)id);
    kiln_bytes_append(out, table.data, table.size);
}

static void write_frame_header(struct kiln_bytes *out, const struct kiln_jpeg_encode_params *frame)
{
    struct kiln_shape shape = frame->shape;
    start_segment(out, KILN_MARKER_SOF0, 6 + (size_t)3 * shape.channels);
    APPEND(out, 8, BIG_ENDIAN_16(shape.height), BIG_ENDIAN_16(shape.width),
           (uint8_t)shape.channels);
    /* Each component's id, sampling factors and quantisation table. */
    APPEND(out, 1, (uint8_t)(frame->luma_across << 4 | frame->luma_down), 0);
    if (shape.channels == 3)
        APPEND(out, 2, 0x11, 1, 3, 0x11, 1);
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

/* A zero follows each 0xff, so that it is not taken for a marker. Room for the worst case is
 * reserved a chunk at a time. */
static void append_stuffed(struct kiln_bytes *out, const uint8_t *data, size_t size)
{
    for (size_t offset = 0; offset < size; offset += STUFFING_CHUNK_BYTES) {
        const uint8_t *next = data + offset;
        const uint8_t *end = next + KILN_MIN(size - offset, STUFFING_CHUNK_BYTES);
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

static void write_scan(struct kiln_bytes *out, const uint8_t *scan, uint64_t bits)
{
    append_stuffed(out, scan, bits / 8);
    if (bits % 8 != 0) {
        uint8_t padded = scan[bits / 8] | 0xff >> bits % 8;
        append_stuffed(out, &padded, 1);
    }
}

void kiln_jpeg_write_file(const struct kiln_jpeg_encode_params *frame,
                          const struct kiln_encode_options *options, const uint8_t *scan,
                          uint64_t scan_bits, struct kiln_bytes *out)
{
    /* One allocation nearly always does: stuffing adds under 1% to a photo. */
    size_t scan_bytes = scan_bits / 8;
    if (!kiln_bytes_reserve(out, options->icc.size + scan_bytes + scan_bytes / 32 +
                                     2 * STUFFING_CHUNK_BYTES))
        return;

    APPEND(out, 0xff, KILN_MARKER_SOI);
    write_jfif(out);
    write_icc(out, options->icc);

    int table_count = frame->shape.channels == 1 ? 1 : 2;
    for (int chroma = 0; chroma < table_count; chroma++) {
        uint8_t steps[64];
        kiln_jpeg_quantiser_steps(options->quality, chroma, steps);
        write_table(out, KILN_MARKER_DQT, chroma, (struct kiln_span){steps, sizeof steps});
    }
    write_frame_header(out, frame);
    for (int chroma = 0; chroma < table_count; chroma++) {
        write_table(out, KILN_MARKER_DHT, chroma, kiln_jpeg_dc_huffman_table(chroma));
        write_table(out, KILN_MARKER_DHT, 0x10 | chroma, kiln_jpeg_ac_huffman_table(chroma));
    }
    write_scan_header(out, frame->shape.channels);
    write_scan(out, scan, scan_bits);
    APPEND(out, 0xff, KILN_MARKER_EOI);
}
