/* Writes files around libdeflate, which libpng cannot use, and the largest around zlib. */
#include "core/codecs/png/encode.h"

#include <endian.h>
#include <libdeflate.h>
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

enum {
    USUAL_EFFORT = 1,
    /* Indices are few, and hold long matches. A logo's are worth the best compression. */
    USUAL_INDEX_EFFORT = 6,
    LOGO_EFFORT = 9,
    MAX_LOGO_BYTES = 128 * 1024,
    DEFLATE_ROOM_BYTES = 64 * 1024,
};

/* What an effort means, and what it costs for a byte of the slowest picture. */
struct png_effort {
    int level;      /* of libdeflate */
    int zlib_level; /* for an image that goes a row at a time */
    bool chooses_filters;
    uint32_t byte_ns;
    bool skips_filters;
};

static const struct png_effort efforts[] = {
    {0, 0, false, 3, true}, {1, 1, false, 12},  {2, 2, false, 16}, {4, 3, false, 20},
    {5, 4, true, 28},       {6, 5, true, 36},   {7, 6, true, 60},  {8, 6, true, 120},
    {10, 7, true, 200},     {12, 7, true, 400},
};

/* Neighbouring palette indices are unrelated, so filtering them gains nothing. */
static struct png_effort effort_of(const struct kiln_encode_options *options,
                                   struct kiln_shape shape, bool are_indices)
{
    int for_indices = kiln_shape_pixels(shape) <= MAX_LOGO_BYTES ? LOGO_EFFORT : USUAL_INDEX_EFFORT;
    struct png_effort effort =
        efforts[kiln_effort_or(options, are_indices ? for_indices : USUAL_EFFORT)];
    effort.chooses_filters &= !are_indices;
    effort.skips_filters |= are_indices;
    return effort;
}

static inline uint8_t predict_paeth(int16_t left, int16_t above, int16_t corner)
{
    int16_t from_left = (int16_t)abs(above - corner);
    int16_t from_above = (int16_t)abs(left - corner);
    int16_t from_corner = (int16_t)abs(left + above - 2 * corner);
    int16_t other = from_above <= from_corner ? above : corner;
    return (uint8_t)(from_left <= KILN_MIN(from_above, from_corner) ? left : other);
}

static void filter_by_paeth(struct kiln_shape shape, const uint8_t *restrict row,
                            const uint8_t *restrict above, uint8_t *restrict to)
{
    size_t step = kiln_pixel_bytes(shape);
    size_t size = kiln_row_bytes(shape);
    *to++ = KILN_PNG_FILTER_PAETH;
    for (size_t i = 0; i < step; i++)
        to[i] = (uint8_t)(row[i] - above[i]);
    for (size_t i = step; i < size; i++)
        to[i] = (uint8_t)(row[i] - predict_paeth(row[i - step], above[i], above[i - step]));
}

/* The other filters predict from halves of the bytes to the left and above: 0, 1 or 2 of each. */
static const uint8_t halves[][2] = {[KILN_PNG_FILTER_NONE] = {0, 0},
                                    [KILN_PNG_FILTER_SUB] = {2, 0},
                                    [KILN_PNG_FILTER_UP] = {0, 2},
                                    [KILN_PNG_FILTER_AVG] = {1, 1}};

static void filter_by(uint8_t filter, struct kiln_shape shape, const uint8_t *restrict row,
                      const uint8_t *restrict above, uint8_t *restrict to)
{
    if (filter == KILN_PNG_FILTER_PAETH) {
        filter_by_paeth(shape, row, above, to);
        return;
    }
    size_t step = kiln_pixel_bytes(shape);
    size_t size = kiln_row_bytes(shape);
    uint8_t of_left = halves[filter][0];
    uint8_t of_above = halves[filter][1];
    *to++ = filter;
    for (size_t i = 0; i < step; i++)
        to[i] = (uint8_t)(row[i] - of_above * above[i] / 2);
    for (size_t i = step; i < size; i++)
        to[i] = (uint8_t)(row[i] - (of_left * row[i - step] + of_above * above[i]) / 2);
}

/* The filter that leaves the smallest differences, as PNG's specification advises. */
static uint8_t choose_filter(struct kiln_shape shape, const uint8_t *row, const uint8_t *above,
                             uint8_t *scratch)
{
    size_t size = kiln_row_bytes(shape);
    uint8_t best = 0;
    uint32_t least = UINT32_MAX;
    for (uint8_t filter = 0; filter <= (uint8_t)KILN_PNG_FILTER_PAETH; filter++) {
        filter_by(filter, shape, row, above, scratch);
        uint32_t sum = 0;
        for (size_t i = 1; i <= size; i++)
            sum += (uint32_t)abs((int8_t)scratch[i]);
        best = sum < least ? filter : best;
        least = KILN_MIN(least, sum);
    }
    return best;
}

/* Paeth's filter suits photos and flat artwork alike. `above` is all zeros for the first row. */
static void filter_row(const struct png_effort *effort, struct kiln_shape shape, const uint8_t *row,
                       const uint8_t *above, uint8_t *to)
{
    uint8_t usual = effort->skips_filters ? KILN_PNG_FILTER_NONE : KILN_PNG_FILTER_PAETH;
    filter_by(effort->chooses_filters ? choose_filter(shape, row, above, to) : usual, shape, row,
              above, to);
    /* Filters work byte by byte, so it is not too late to make samples big-endian. */
    if (shape.depth == KILN_U16)
        kiln_png_swap_samples(to + 1, kiln_row_bytes(shape));
}

/* Appends a zlib stream. libdeflate makes one in under half the time that zlib takes. */
static void append_deflated(struct kiln_bytes *out, const uint8_t *data, size_t size, int level)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    size_t bound = libdeflate_zlib_compress_bound(compressor, size);
    uint8_t *room = compressor ? kiln_bytes_reserve(out, bound) : NULL;
    if (room)
        out->size += libdeflate_zlib_compress(compressor, data, size, room, bound);
    else
        out->failed = true;
    libdeflate_free_compressor(compressor);
}

static void append_pixels(struct kiln_bytes *out, const struct kiln_bitmap *pixels,
                          const struct png_effort *effort)
{
    size_t line_bytes = 1 + kiln_row_bytes(pixels->shape);
    size_t size = line_bytes * pixels->shape.height;
    uint8_t *filtered = malloc(size + line_bytes);
    if (!filtered) {
        out->failed = true;
        return;
    }
    const uint8_t *above = memset(filtered + size, 0, line_bytes);
    for (uint32_t y = 0; y < pixels->shape.height; y++) {
        filter_row(effort, pixels->shape, kiln_bitmap_row(pixels, y), above,
                   filtered + y * line_bytes);
        above = kiln_bitmap_row(pixels, y);
    }
    append_deflated(out, filtered, size, effort->level);
    free(filtered);
}

/* Feeds zlib the bytes at `next_in`. */
static void append_piece(struct kiln_bytes *out, z_stream *zlib, int flush)
{
    do {
        zlib->next_out = kiln_bytes_reserve(out, DEFLATE_ROOM_BYTES);
        if (!zlib->next_out)
            return;
        zlib->avail_out = DEFLATE_ROOM_BYTES;
        deflate(zlib, flush);
        out->size += DEFLATE_ROOM_BYTES - zlib->avail_out;
    } while (zlib->avail_out == 0);
}

static void append_pixels_by_rows(struct kiln_bytes *out, const struct kiln_bitmap *pixels,
                                  const struct png_effort *effort, const struct kiln_stop *stop)
{
    struct kiln_shape shape = pixels->shape;
    size_t line_bytes = 1 + kiln_row_bytes(shape);
    uint8_t *line = calloc(2, line_bytes); /* and the zeros above the first row */
    z_stream zlib = {0};
    out->failed |= !line || deflateInit(&zlib, effort->zlib_level) != Z_OK;
    for (uint32_t y = 0; line && !out->failed && y < shape.height && !kiln_should_stop(stop); y++) {
        filter_row(effort, shape, kiln_bitmap_row(pixels, y),
                   y > 0 ? kiln_bitmap_row(pixels, y - 1) : line + line_bytes, line);
        zlib.next_in = line;
        zlib.avail_in = (uInt)line_bytes;
        append_piece(out, &zlib, y + 1 < shape.height ? Z_NO_FLUSH : Z_FINISH);
    }
    deflateEnd(&zlib);
    free(line);
}

void kiln_png_append_chunk(struct kiln_bytes *out, const char name[4], const void *data,
                           size_t size)
{
    uint32_t length = htobe32((uint32_t)size);
    uint32_t checksum = htobe32(libdeflate_crc32(libdeflate_crc32(0, name, 4), data, size));
    kiln_bytes_append(out, &length, sizeof length);
    kiln_bytes_append(out, name, 4);
    kiln_bytes_append(out, data, size);
    kiln_bytes_append(out, &checksum, sizeof checksum);
}

static void append_header(struct kiln_bytes *out, struct kiln_shape shape, uint32_t colors)
{
    uint32_t size[] = {htobe32(shape.width), htobe32(shape.height)};
    uint8_t fields[KILN_PNG_IHDR_BYTES] = {
        [8] = (uint8_t)(colors ? kiln_png_index_depth(colors) : 8 * kiln_sample_bytes(shape.depth)),
        [9] = colors ? KILN_PNG_PALETTE_TYPE : kiln_png_color_type(shape),
    };
    memcpy(fields, size, sizeof size);
    kiln_bytes_append(out, "\x89PNG\r\n\x1A\n", KILN_PNG_SIGNATURE_BYTES);
    kiln_png_append_chunk(out, "IHDR", fields, sizeof fields);
}

static void append_density(struct kiln_bytes *out, struct kiln_density density)
{
    double scale = density.is_ratio ? 1 : 1 / KILN_METERS_PER_INCH;
    uint32_t axes[] = {htobe32((uint32_t)lround(density.x * scale)),
                       htobe32((uint32_t)lround(density.y * scale))};
    uint8_t fields[KILN_PNG_PHYS_BYTES] = {[8] = !density.is_ratio};
    memcpy(fields, axes, sizeof axes);
    kiln_png_append_chunk(out, "pHYs", fields, sizeof fields);
}

static void append_metadata(struct kiln_bytes *out, const struct kiln_encode_options *options)
{
    static const char xmp_head[] = KILN_PNG_XMP_KEYWORD "\0\0\0"; /* plain, and in no language */
    if (options->density.x > 0)
        append_density(out, options->density);
    if (options->exif.size > 0)
        kiln_png_append_chunk(out, "eXIf", options->exif.data, options->exif.size);
    if (options->xmp.size == 0)
        return;
    struct kiln_bytes text = {0};
    kiln_bytes_append(&text, xmp_head, sizeof xmp_head);
    kiln_bytes_append(&text, options->xmp.data, options->xmp.size);
    kiln_png_append_chunk(out, "iTXt", text.data, text.size);
    out->failed |= text.failed;
    kiln_bytes_free(&text);
}

static void append_profile(struct kiln_bytes *out, const struct kiln_encode_options *options)
{
    static const char name_and_method[] = "ICC profile\0";
    struct kiln_bytes packed = {0};
    kiln_bytes_append(&packed, name_and_method, sizeof name_and_method);
    append_deflated(&packed, options->icc.data, kiln_load_be32(options->icc.data),
                    efforts[kiln_effort_or(options, USUAL_EFFORT)].level);
    kiln_png_append_chunk(out, "iCCP", packed.data, packed.size);
    out->failed |= packed.failed;
    kiln_bytes_free(&packed);
}

static void append_palette(struct kiln_bytes *out, const struct kiln_color_table *table)
{
    uint8_t colors[KILN_MAX_PALETTE_COLORS][3] = {0};
    uint8_t alphas[KILN_MAX_PALETTE_COLORS];
    uint32_t alpha_count = 0;
    for (uint32_t i = 0; i < table->count; i++) {
        memcpy(colors[i], &table->colors[i], sizeof colors[i]);
        alphas[i] = (uint8_t)(table->colors[i] >> 24);
        alpha_count = alphas[i] < UINT8_MAX ? i + 1 : alpha_count;
    }
    kiln_png_append_chunk(out, "PLTE", colors, table->count * sizeof colors[0]);
    if (alpha_count > 0)
        kiln_png_append_chunk(out, "tRNS", alphas, alpha_count);
}

void kiln_png_append_start(struct kiln_bytes *out, struct kiln_shape shape,
                           const struct kiln_color_table *table,
                           const struct kiln_encode_options *options)
{
    append_header(out, shape, table->count);
    if (!kiln_png_append_label(out, &options->label) && options->icc.size > 0)
        append_profile(out, options);
    if (table->count > 0)
        append_palette(out, table);
    append_metadata(out, options);
}

/* The filtered rows are freed before their deflated form is copied into the file. */
struct kiln_encode_cost kiln_png_pack_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options,
                                           bool are_indices)
{
    struct png_effort effort = effort_of(options, shape, are_indices);
    uint64_t bytes = kiln_shape_bytes(shape) + shape.height;
    uint64_t compressor_bytes = effort.level >= 10 ? 10 * KILN_MIB
                                : effort.level > 1 ? KILN_MIB
                                                   : 0;
    return (struct kiln_encode_cost){.work_ns = effort.byte_ns * bytes,
                                     .working_bytes = bytes + compressor_bytes,
                                     .file_bytes = kiln_deflated_file_bytes(bytes)};
}

/* libdeflate cannot be stopped, so at no effort does it get more work than at the usual one. */
static bool is_quick(struct kiln_shape shape, const struct png_effort *effort)
{
    return kiln_shape_bytes(shape) * effort->byte_ns <=
           KILN_PNG_MAX_WHOLE_BYTES * efforts[USUAL_EFFORT].byte_ns;
}

void kiln_png_pack(const struct kiln_bitmap *pixels, const struct kiln_encode_options *options,
                   bool are_indices, struct kiln_bytes *packed)
{
    struct png_effort effort = effort_of(options, pixels->shape, are_indices);
    if (is_quick(pixels->shape, &effort))
        append_pixels(packed, pixels, &effort);
    else
        append_pixels_by_rows(packed, pixels, &effort, options->stop);
}
