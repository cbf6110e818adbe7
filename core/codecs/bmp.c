/* Windows and OS/2 bitmaps: palettes, run lengths and bit fields. */
#include <stdlib.h>

#include "core/codecs/common.h"

enum {
    FILE_HEADER_BYTES = 14,

    /* The info header's size tells its version. */
    INFO_CORE_BYTES = 12,
    INFO_MIN_BYTES = 16,
    INFO_V1_BYTES = 40,
    INFO_V3_BYTES = 56, /* the first with an alpha mask */
    INFO_OS2_BYTES = 64,
    INFO_V5_BYTES = 124,

    ESCAPE_END_OF_ROW = 0, /* and 1 ends the image */
    ESCAPE_MOVE = 2,
};

enum compression {
    UNCOMPRESSED = 0,
    RUNS_OF_8_BITS = 1,
    RUNS_OF_4_BITS = 2,
    BIT_FIELDS = 3,
    ALPHA_BIT_FIELDS = 6,
};

struct bmp_layout {
    struct kiln_shape shape;
    bool top_down;
    uint32_t bits; /* of a pixel */
    uint32_t compression;
    uint32_t masks[4]; /* red, green, blue, alpha */
    struct kiln_palette palette;
    struct kiln_span pixels;
    struct kiln_span icc;
    struct kiln_density density;
};

static bool has_runs(const struct bmp_layout *layout)
{
    return layout->compression == RUNS_OF_8_BITS || layout->compression == RUNS_OF_4_BITS;
}

static uint64_t stored_row_bytes(const struct bmp_layout *layout)
{
    return kiln_div_up((uint64_t)layout->shape.width * layout->bits, 32) * 4;
}

/* Returns whether every colour is grey. */
static bool read_palette(struct kiln_span entries, uint32_t entry_bytes, uint32_t count,
                         struct kiln_palette *palette)
{
    bool gray = true;
    for (uint32_t i = 0; i < KILN_MIN(count, entries.size / entry_bytes); i++) {
        const uint8_t *entry = entries.data + i * entry_bytes;
        palette->colors[i] = (struct kiln_color){entry[2], entry[1], entry[0], UINT8_MAX};
        gray &= entry[0] == entry[1] && entry[1] == entry[2];
    }
    return gray;
}

static enum kiln_status read_masks(struct kiln_span info, uint32_t info_bytes,
                                   struct bmp_layout *layout, struct kiln_error *err)
{
    if (layout->compression == UNCOMPRESSED) {
        uint32_t width = layout->bits == 16 ? 5 : 8;
        for (uint32_t c = 0; c < 3; c++)
            layout->masks[c] = ((1U << width) - 1) << (2 - c) * width;
        return KILN_OK;
    }
    uint32_t count = layout->compression == ALPHA_BIT_FIELDS || info_bytes >= INFO_V3_BYTES ? 4 : 3;
    if (info.size < INFO_V1_BYTES + 4 * count)
        return kiln_fail_cut_off(err, KILN_FORMAT_BMP);
    for (uint32_t c = 0; c < count; c++)
        layout->masks[c] = kiln_load_le32(info.data + INFO_V1_BYTES + 4 * c);
    return KILN_OK;
}

static enum kiln_status check_coding(const struct bmp_layout *layout, uint32_t info_bytes,
                                     struct kiln_error *err)
{
    uint32_t bits = layout->bits;
    uint32_t compression = layout->compression;
    if ((compression > BIT_FIELDS && compression != ALPHA_BIT_FIELDS) ||
        (compression == BIT_FIELDS && info_bytes == INFO_OS2_BYTES))
        return kiln_fail_unsupported(err, "a BMP with JPEG, PNG, CMYK or OS/2 compression");
    if (bits == 64)
        return kiln_fail_unsupported(err, "a BMP of 64 bits a pixel");
    bool indexed = bits == 1 || bits == 2 || bits == 4 || bits == 8;
    bool direct = bits == 16 || bits == 24 || bits == 32;
    bool valid = compression == UNCOMPRESSED     ? indexed || direct
                 : compression == RUNS_OF_8_BITS ? bits == 8
                 : compression == RUNS_OF_4_BITS ? bits == 4
                                                 : direct;
    return valid ? KILN_OK
                 : kiln_fail_damaged(err, KILN_FORMAT_BMP, "its bits per pixel are impossible");
}

static void read_geometry(const uint8_t *info, uint32_t info_bytes, struct bmp_layout *layout)
{
    if (info_bytes == INFO_CORE_BYTES) {
        layout->shape.width = kiln_load_le16(info + 4);
        layout->shape.height = kiln_load_le16(info + 6);
        layout->bits = kiln_load_le16(info + 10);
        return;
    }
    uint32_t height = kiln_load_le32(info + 8);
    layout->top_down = height > INT32_MAX;
    layout->shape.width = kiln_load_le32(info + 4);
    layout->shape.height = layout->top_down ? 0U - height : height;
    layout->bits = kiln_load_le16(info + 14);
    layout->compression = info_bytes >= INFO_V1_BYTES ? kiln_load_le32(info + 16) : UNCOMPRESSED;
    if (info_bytes >= INFO_V1_BYTES)
        layout->density =
            kiln_density_per_meter(kiln_load_le32(info + 24), kiln_load_le32(info + 28));
}

/* Some writers leave the offset zero. The pixels then follow the masks or the palette. */
static uint32_t implied_offset(const uint8_t *info, uint32_t info_bytes,
                               const struct bmp_layout *layout)
{
    uint32_t count = layout->bits <= 8 ? 1U << layout->bits : 0;
    if (info_bytes >= INFO_V1_BYTES && kiln_load_le32(info + 32) > 0)
        count = KILN_MIN(kiln_load_le32(info + 32), 256);
    if (info_bytes == INFO_V1_BYTES && layout->compression >= BIT_FIELDS)
        count += layout->compression == BIT_FIELDS ? 3 : 4;
    return FILE_HEADER_BYTES + info_bytes + count * (info_bytes == INFO_CORE_BYTES ? 3 : 4);
}

static enum kiln_status read_layout(struct kiln_span file, struct bmp_layout *layout,
                                    struct kiln_error *err)
{
    *layout = (struct bmp_layout){0};
    struct kiln_span info = kiln_span_after(file, FILE_HEADER_BYTES);
    if (info.size < INFO_CORE_BYTES || info.size < kiln_load_le32(info.data))
        return kiln_fail_cut_off(err, KILN_FORMAT_BMP);
    uint32_t info_bytes = kiln_load_le32(info.data);
    uint32_t pixels_offset = kiln_load_le32(file.data + 10);
    if ((info_bytes != INFO_CORE_BYTES && info_bytes < INFO_MIN_BYTES) ||
        (pixels_offset > 0 && pixels_offset < FILE_HEADER_BYTES + info_bytes))
        return kiln_fail_damaged(err, KILN_FORMAT_BMP, "its header's size is impossible");
    read_geometry(info.data, info_bytes, layout);
    enum kiln_status status = check_coding(layout, info_bytes, err);
    if (status != KILN_OK)
        return status;

    layout->pixels = kiln_span_after(
        file, pixels_offset ? pixels_offset : implied_offset(info.data, info_bytes, layout));
    if (info_bytes >= INFO_V5_BYTES && KILN_SPAN_HAS(info, 56, "DEBM")) {
        layout->icc = kiln_span_after(info, kiln_load_le32(info.data + 112));
        layout->icc.size = KILN_MIN(layout->icc.size, kiln_load_le32(info.data + 116));
    }
    if (layout->bits > 8) {
        status = read_masks(info, info_bytes, layout, err);
        layout->shape.channels = layout->masks[3] ? 4 : 3;
        return status;
    }
    struct kiln_span before_pixels = {file.data, file.size - layout->pixels.size};
    bool gray =
        read_palette(kiln_span_after(before_pixels, FILE_HEADER_BYTES + info_bytes),
                     info_bytes == INFO_CORE_BYTES ? 3 : 4, 1U << layout->bits, &layout->palette);
    layout->shape.channels = gray && layout->icc.size == 0 ? 1 : 3;
    return KILN_OK;
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct bmp_layout layout;
    enum kiln_status status = read_layout(file, &layout, err);
    header->shape = layout.shape;
    header->is_lossless = true;
    header->density = layout.density;
    return status == KILN_OK ? kiln_header_set_icc(header, layout.icc, err) : status;
}

/* Of a file without runs. Some writers leave out the last row's padding. */
static uint64_t count_stored_rows(const struct bmp_layout *layout)
{
    uint64_t last_row_bytes = kiln_div_up((uint64_t)layout->shape.width * layout->bits, 8);
    if (last_row_bytes == 0 || layout->pixels.size < last_row_bytes)
        return 0;
    return 1 + (layout->pixels.size - last_row_bytes) / stored_row_bytes(layout);
}

/* A run-length stream, between two rows. Pixels that it skips have the palette's first colour. */
struct runs {
    struct kiln_span unread;
    uint32_t first_x;    /* where the next row that is not blank starts */
    uint32_t blank_rows; /* before that row */
};

/* Repeats `period` stored indices for `count` pixels. Those beyond the row are dropped. */
static void put_run(const struct bmp_layout *layout, const uint8_t *stored, uint32_t period,
                    uint32_t count, uint8_t *indices, uint32_t *x)
{
    count = KILN_MIN(count, layout->shape.width - *x);
    for (uint32_t i = 0; indices && i < count; i++)
        indices[*x + i] = (uint8_t)kiln_load_bits(stored, i % period, layout->bits);
    *x += count;
}

/* Only checks the stream if `indices` is NULL. False if it ends too soon. */
static bool read_row_of_runs(const struct bmp_layout *layout, struct runs *runs, uint8_t *indices)
{
    if (runs->blank_rows > 0) {
        runs->blank_rows--;
        return true;
    }
    uint32_t x = runs->first_x;
    runs->first_x = 0;
    while (runs->unread.size >= 2) {
        const uint8_t *code = runs->unread.data;
        size_t extra_bytes = code[0] > 0 || code[1] < ESCAPE_MOVE ? 0
                             : code[1] == ESCAPE_MOVE             ? 2
                                                      : kiln_div_up(code[1] * layout->bits, 16) * 2;
        if (runs->unread.size < 2 + extra_bytes)
            return false;
        runs->unread = kiln_span_after(runs->unread, 2 + extra_bytes);
        if (code[0] > 0) {
            put_run(layout, code + 1, 8 / layout->bits, code[0], indices, &x);
        } else if (code[1] > ESCAPE_MOVE) {
            put_run(layout, code + 2, code[1], code[1], indices, &x);
        } else if (code[1] == ESCAPE_MOVE) {
            x = KILN_MIN(x + code[2], layout->shape.width);
            if (code[3] > 0) {
                *runs = (struct runs){runs->unread, x, code[3] - 1U};
                return true;
            }
        } else {
            runs->blank_rows = code[1] == ESCAPE_END_OF_ROW ? 0 : UINT32_MAX;
            return true;
        }
    }
    return x == layout->shape.width;
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    struct bmp_layout layout;
    enum kiln_status status = read_layout(file, &layout, err);
    uint32_t ratio = header->reading.lenient ? KILN_LENIENT_MAX_RATIO : 1;
    if (status == KILN_OK && !has_runs(&layout) &&
        count_stored_rows(&layout) * ratio < header->shape.height)
        return kiln_fail_cut_off(err, KILN_FORMAT_BMP);
    if (!has_runs(&layout) || header->reading.lenient ||
        layout.pixels.size > KILN_MAX_SCREENED_BYTES)
        return status;
    struct runs runs = {.unread = layout.pixels};
    for (uint32_t y = 0; status == KILN_OK && y < header->shape.height; y++)
        if (!read_row_of_runs(&layout, &runs, NULL))
            status = kiln_fail_cut_off(err, KILN_FORMAT_BMP);
    return status;
}

/* Nearly every BMP is of this kind, and one pass over it is several times faster than three. */
static void read_row_of_bgr(const uint8_t *restrict from, uint8_t *restrict to, uint32_t width)
{
    for (const uint8_t *end = from + (size_t)width * 3; from < end; from += 3, to += 3) {
        to[0] = from[2];
        to[1] = from[1];
        to[2] = from[0];
    }
}

static void read_row_of_fields(const struct bmp_layout *layout, const uint8_t *from, uint8_t *to)
{
    uint32_t channels = layout->shape.channels;
    uint32_t pixel_bytes = layout->bits / 8;
    if (pixel_bytes == 3 && channels == 3 && layout->masks[0] == 0xFF0000 &&
        layout->masks[1] == 0xFF00 && layout->masks[2] == 0xFF) {
        read_row_of_bgr(from, to, layout->shape.width);
        return;
    }
    for (uint32_t c = 0; c < channels; c++) {
        uint32_t mask = layout->masks[c];
        uint32_t shift = mask ? (uint32_t)__builtin_ctz(mask) : 0;
        uint64_t full = KILN_MAX(mask >> shift, 1);
        if (full == UINT8_MAX && shift % 8 == 0 && shift < layout->bits) {
            for (size_t x = 0; x < layout->shape.width; x++)
                to[x * channels + c] = from[x * pixel_bytes + shift / 8];
            continue;
        }
        for (size_t x = 0; x < layout->shape.width; x++) {
            uint32_t pixel = 0;
            memcpy(&pixel, from + x * pixel_bytes, pixel_bytes);
            uint64_t field = (pixel & mask) >> shift;
            to[x * channels + c] = (uint8_t)((field * UINT8_MAX + full / 2) / full);
        }
    }
}

/* Returns how many rows the file has. */
static uint32_t read_rows(const struct bmp_layout *layout, uint8_t *indices,
                          const struct kiln_bitmap *pixels)
{
    struct kiln_shape shape = pixels->shape;
    struct runs runs = {.unread = layout->pixels};
    for (uint32_t y = 0; y < shape.height; y++) {
        uint8_t *to = kiln_bitmap_row(pixels, layout->top_down ? y : shape.height - 1 - y);
        if (has_runs(layout)) {
            memset(indices, 0, shape.width);
            if (!read_row_of_runs(layout, &runs, indices))
                return y;
        } else {
            if (y == count_stored_rows(layout))
                return y;
            const uint8_t *from = layout->pixels.data + y * stored_row_bytes(layout);
            if (layout->bits > 8) {
                read_row_of_fields(layout, from, to);
                continue;
            }
            for (uint32_t x = 0; x < shape.width; x++)
                indices[x] = (uint8_t)kiln_load_bits(from, x, layout->bits);
        }
        kiln_palette_apply(&layout->palette, indices, shape.width, shape.channels, to);
    }
    return shape.height;
}

/* Many writers name a mask for alpha and leave those bits zero. Browsers show such a file. */
static void ignore_empty_alpha(const struct kiln_bitmap *pixels, struct kiln_rectangle area)
{
    for (uint32_t y = area.y; y < area.y + area.height; y++)
        for (size_t x = 0; x < area.width; x++)
            if (kiln_bitmap_row(pixels, y)[4 * x + 3] != 0)
                return;
    for (uint32_t y = area.y; y < area.y + area.height; y++)
        for (size_t x = 0; x < area.width; x++)
            kiln_bitmap_row(pixels, y)[4 * x + 3] = UINT8_MAX;
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct bmp_layout layout;
    enum kiln_status status = read_layout(file, &layout, err);
    if (status != KILN_OK)
        return status;
    uint8_t *indices = malloc(pixels->shape.width);
    if (!indices)
        return kiln_fail_memory(err);
    uint32_t rows = read_rows(&layout, indices, pixels);
    free(indices);
    uint32_t width = pixels->shape.width;
    uint32_t missing = pixels->shape.height - rows;
    if (missing > 0 && !options->lenient)
        return kiln_fail_cut_off(err, KILN_FORMAT_BMP);
    if (kiln_has_alpha(pixels->shape))
        ignore_empty_alpha(pixels,
                           (struct kiln_rectangle){0, layout.top_down ? 0 : missing, width, rows});
    kiln_fill_gray(pixels, (struct kiln_rectangle){0, layout.top_down ? rows : 0, width, missing});
    return KILN_OK;
}

const struct kiln_codec kiln_codec_bmp = {
    .name = "bmp",
    .media_type = "image/bmp",
    .decode_pace = {.pixel_byte_ns = 1, .file_byte_ns = 1},
    .read_header = read_header,
    .screen = screen,
    .decode = decode,
};
