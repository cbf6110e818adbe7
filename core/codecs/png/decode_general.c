/* Decodes any PNG, a line at a time. libpng would refuse many a file that has all its pixels, for
 * the order of its chunks or for what follows the last pixel, and its releases differ in that. */
#include "core/codecs/png/data.h"

#include <stdlib.h>

/* The pixels of one pass: every so many, from a first one. */
struct png_pass {
    uint8_t left, top, step_x, step_y;
};

struct png_reader {
    struct kiln_png_data data;
    const struct kiln_decode_options *options;
    const struct kiln_bitmap *pixels;

    uint32_t bits;    /* of a stored sample */
    uint32_t samples; /* of a stored pixel */
    bool is_interlaced;
    bool is_indexed; /* grey of up to 8 bits is too, in a palette of greys */
    struct kiln_palette palette;
    struct kiln_span key; /* the transparent colour, as samples of 16 bits; or empty */

    /* Each has room for a row of pixels, and a margin. */
    uint8_t *line;
    uint8_t *row;
    uint8_t *above;
    uint8_t *expanded;
};

static enum kiln_status read_fields(const uint8_t *fields, struct png_reader *reader,
                                    struct kiln_error *err)
{
    /* For each colour type, its samples and a bit for each depth that it may have. */
    static const uint8_t types[][2] = {{1, 31}, {0, 0}, {3, 24}, {1, 15}, {2, 24}, {0, 0}, {4, 24}};
    uint32_t bits = fields[8];
    uint32_t type = fields[9];
    if (type >= KILN_COUNT(types) || !(types[type][1] & bits) || (bits & (bits - 1)))
        return kiln_fail_damaged(err, KILN_FORMAT_PNG, "its colour type or depth is impossible");
    if (fields[10] != 0 || fields[11] != 0 || fields[12] > 1)
        return kiln_fail_damaged(err, KILN_FORMAT_PNG, "its header names an unknown method");
    reader->bits = bits;
    reader->samples = types[type][0];
    reader->is_interlaced = fields[12];
    reader->is_indexed = reader->samples == 1 && bits <= 8;
    return KILN_OK;
}

/* The first chunk of that name that comes before the first named `limit`. */
static struct kiln_span find_chunk(struct kiln_span file, const char name[4], const char limit[4])
{
    struct kiln_span rest = kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES);
    struct kiln_png_chunk chunk;
    for (uint32_t i = 0; i < KILN_PNG_MAX_CHUNKS && kiln_png_take_chunk(&rest, &chunk) &&
                         !kiln_png_chunk_is(chunk, limit);
         i++)
        if (kiln_png_chunk_is(chunk, name))
            return chunk.content;
    return (struct kiln_span){0};
}

static uint32_t key_sample(const struct png_reader *reader, size_t index)
{
    return kiln_load_be16(reader->key.data + 2 * index) & ((1U << reader->bits) - 1);
}

static void make_gray_palette(struct png_reader *reader)
{
    for (uint32_t i = 0; i < 1U << reader->bits; i++) {
        uint8_t gray = (uint8_t)(kiln_widen_to_u16(i, reader->bits) >> 8);
        bool is_clear = reader->key.size > 0 && key_sample(reader, 0) == i;
        reader->palette.colors[i] = (struct kiln_color){gray, gray, gray, is_clear ? 0 : 255};
    }
}

/* An index beyond the palette is black, as in browsers. */
static enum kiln_status read_colors(struct kiln_span file, struct png_reader *reader,
                                    struct kiln_error *err)
{
    struct kiln_span alphas = find_chunk(file, "tRNS", "IDAT");
    if (file.data[KILN_PNG_IHDR_OFFSET + 9] != KILN_PNG_PALETTE_TYPE) {
        reader->key = alphas.size == 2 * reader->samples ? alphas : (struct kiln_span){0};
        if (reader->is_indexed)
            make_gray_palette(reader);
        return KILN_OK;
    }
    struct kiln_span colors = find_chunk(file, "PLTE", "IEND");
    if (colors.size < 3)
        return kiln_fail_damaged(err, KILN_FORMAT_PNG, "its palette is missing");
    for (size_t i = 0; i < KILN_COUNT(reader->palette.colors); i++) {
        if (i < colors.size / 3)
            memcpy(&reader->palette.colors[i], colors.data + 3 * i, 3);
        reader->palette.colors[i].alpha = i < alphas.size ? alphas.data[i] : 255;
    }
    return KILN_OK;
}

static void expand_indices(const struct png_reader *reader, uint32_t width, uint8_t *to)
{
    const uint8_t *indices = reader->row;
    if (reader->bits < 8) {
        for (uint32_t x = 0; x < width; x++)
            reader->line[x] = (uint8_t)kiln_load_bits(reader->row, x, reader->bits);
        indices = reader->line;
    }
    uint32_t channels = reader->pixels->shape.channels;
    if (channels != 2)
        kiln_palette_apply(&reader->palette, indices, width, channels, to);
    for (size_t x = 0; channels == 2 && x < width; x++) {
        to[2 * x] = reader->palette.colors[indices[x]].red;
        to[2 * x + 1] = reader->palette.colors[indices[x]].alpha;
    }
}

static void add_alpha(const struct png_reader *reader, uint32_t width, uint8_t *to)
{
    size_t sample_bytes = reader->bits / 8;
    size_t color_bytes = reader->samples * sample_bytes;
    for (const uint8_t *from = reader->row; width > 0; width--, from += color_bytes) {
        bool is_clear = reader->key.size > 0;
        for (size_t i = 0; is_clear && i < reader->samples; i++)
            is_clear = kiln_load_bits(from, i, reader->bits) == key_sample(reader, i);
        to = mempcpy(to, from, color_bytes);
        memset(to, is_clear ? 0 : 255, sample_bytes);
        to += sample_bytes;
    }
}

/* From the unfiltered row to the bitmap's kind of pixels. */
static void expand(const struct png_reader *reader, uint32_t width, uint8_t *to)
{
    struct kiln_shape shape = reader->pixels->shape;
    size_t bytes = (size_t)width * kiln_pixel_bytes(shape);
    if (reader->is_indexed)
        expand_indices(reader, width, to);
    else if (shape.channels > reader->samples)
        add_alpha(reader, width, to);
    else
        memcpy(to, reader->row, bytes);
    if (shape.depth == KILN_U16)
        kiln_png_swap_samples(to, bytes);
}

/* When later passes may be missing, a pixel also covers the block that they would fill in. */
static void scatter(const struct png_reader *reader, struct png_pass pass, uint32_t y)
{
    struct kiln_shape shape = reader->pixels->shape;
    size_t bytes = kiln_pixel_bytes(shape);
    uint32_t across = reader->options->lenient ? pass.step_x - pass.left : 1;
    uint32_t down = reader->options->lenient ? pass.step_y - pass.top : 1;
    for (uint32_t end = KILN_MIN(y + down, shape.height); y < end; y++) {
        uint8_t *row = kiln_bitmap_row(reader->pixels, y);
        const uint8_t *from = reader->expanded;
        for (uint32_t left = pass.left; left < shape.width; left += pass.step_x, from += bytes)
            for (uint32_t x = left; x < KILN_MIN(left + across, shape.width); x++)
                memcpy(row + x * bytes, from, bytes);
    }
}

static enum kiln_status read_pass(struct png_reader *reader, struct png_pass pass,
                                  struct kiln_error *err)
{
    struct kiln_shape shape = reader->pixels->shape;
    if (pass.left >= shape.width)
        return KILN_OK;
    uint32_t width = (uint32_t)kiln_div_up(shape.width - pass.left, pass.step_x);
    /* Filters see packed samples as whole bytes. */
    struct kiln_shape stored = {
        .width =
            reader->bits < 8 ? (uint32_t)kiln_div_up((uint64_t)width * reader->bits, 8) : width,
        .channels = reader->samples,
        .depth = shape.depth};
    memset(reader->above, 0, kiln_row_bytes(stored));
    for (uint32_t y = pass.top; y < shape.height; y += pass.step_y) {
        if (kiln_should_stop(reader->options->stop))
            return kiln_fail_stopped(err);
        if (kiln_png_data_read(&reader->data, reader->line, 1 + kiln_row_bytes(stored), err) !=
            KILN_OK)
            return err->status;
        if (!kiln_png_unfilter(stored, reader->line, reader->above, reader->row))
            return kiln_fail_damaged(err, KILN_FORMAT_PNG, "a row names an unknown filter");
        expand(reader, width,
               reader->is_interlaced ? reader->expanded : kiln_bitmap_row(reader->pixels, y));
        if (reader->is_interlaced)
            scatter(reader, pass, y);
        uint8_t *spare = reader->above;
        reader->above = reader->row;
        reader->row = spare;
    }
    return KILN_OK;
}

static enum kiln_status read_passes(struct png_reader *reader, struct kiln_error *err)
{
    static const struct png_pass whole = {0, 0, 1, 1};
    static const struct png_pass adam7[] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                                            {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
    size_t pitch = 1 + kiln_row_bytes(reader->pixels->shape) + KILN_PNG_LINE_MARGIN_BYTES;
    uint8_t *rows = reader->line = calloc(4, pitch);
    if (!rows)
        return kiln_fail_memory(err);
    reader->row = rows + pitch;
    reader->above = rows + 2 * pitch;
    reader->expanded = rows + 3 * pitch;
    enum kiln_status status = reader->is_interlaced ? KILN_OK : read_pass(reader, whole, err);
    for (size_t i = 0; reader->is_interlaced && status == KILN_OK && i < KILN_COUNT(adam7); i++)
        status = read_pass(reader, adam7[i], err);
    free(rows);
    return status == KILN_OK ? kiln_png_data_verify(&reader->data, err) : status;
}

static enum kiln_status decode(struct kiln_span file, struct kiln_span chunks, bool is_patch,
                               const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct png_reader reader = {.options = options, .pixels = pixels};
    if (read_fields(file.data + KILN_PNG_IHDR_OFFSET, &reader, err) != KILN_OK ||
        read_colors(file, &reader, err) != KILN_OK)
        return err->status;
    if (options->lenient)
        kiln_fill_gray(pixels, kiln_whole_area(pixels->shape));
    struct kiln_error fault;
    enum kiln_status status = kiln_png_data_open(&reader.data, chunks, is_patch, options, &fault);
    if (status == KILN_OK)
        status = read_passes(&reader, &fault);
    kiln_png_data_close(&reader.data);
    if (status == KILN_OK || (status == KILN_INVALID_IMAGE && options->lenient))
        return KILN_OK;
    *err = fault;
    return status;
}

enum kiln_status kiln_png_decode_general(struct kiln_span file,
                                         const struct kiln_decode_options *options,
                                         const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    return decode(file, kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES), false, options, pixels,
                  err);
}

enum kiln_status kiln_png_decode_patch(struct kiln_span file, struct kiln_span chunks,
                                       const struct kiln_decode_options *options,
                                       const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    return decode(file, chunks, true, options, pixels, err);
}
