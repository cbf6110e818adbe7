/* PNG, decoded by libpng. The header is read in place, so that text is never inflated. Files are
 * written around libdeflate, which libpng cannot use. */
#include <endian.h>
#include <libdeflate.h>
#include <png.h>
#include <stdlib.h>
#include <zlib.h>

#include "core/codecs/common.h"

enum {
    SIGNATURE_BYTES = 8,
    CHUNK_FRAME_BYTES = 12, /* length, type and checksum */
    IHDR_BYTES = 13,
    IHDR_OFFSET = SIGNATURE_BYTES + 8,
    MAX_CHUNKS_READ = 1 << 17, /* a gigabyte of data in the usual chunks of 8 KiB */
    COMPRESSION_LEVEL = 1,
};

/* What libpng's callbacks reach. */
struct transfer {
    struct kiln_span unread;
    struct kiln_error *err;
};

/* A profile that does not inflate is no profile. */
static enum kiln_status inflate_icc(struct kiln_span chunk, struct kiln_bytes *icc,
                                    struct kiln_error *err)
{
    const uint8_t *name_end = memchr(chunk.data, 0, chunk.size);
    if (!name_end)
        return KILN_OK;
    struct kiln_span packed = kiln_span_after(chunk, (size_t)(name_end - chunk.data) + 2);

    /* A profile starts with its size. */
    uint8_t start[4] = {0};
    uLongf size = sizeof start;
    if (uncompress(start, &size, packed.data, packed.size) == Z_MEM_ERROR)
        return kiln_fail_memory(err);
    size = kiln_load_be32(start);
    enum kiln_status status = kiln_check_icc_size(size, err);
    if (status != KILN_OK)
        return status;
    uint8_t *room = kiln_bytes_reserve(icc, size);
    int result = room ? uncompress(room, &size, packed.data, packed.size) : Z_MEM_ERROR;
    if (result == Z_OK || result == Z_BUF_ERROR) /* the latter for padding after the profile */
        icc->size = size;
    return result == Z_MEM_ERROR ? kiln_fail_memory(err) : KILN_OK;
}

static enum kiln_status read_chunks(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct kiln_span rest = kiln_span_after(file, SIGNATURE_BYTES);
    struct kiln_span icc = {0};
    bool before_pixels = true;
    for (uint32_t count = 1; count <= MAX_CHUNKS_READ && rest.size >= CHUNK_FRAME_BYTES; count++) {
        struct kiln_span chunk = {rest.data + 8, kiln_load_be32(rest.data)};
        before_pixels &= !KILN_SPAN_HAS(rest, 4, "IDAT");
        if (chunk.size > rest.size - CHUNK_FRAME_BYTES || KILN_SPAN_HAS(rest, 4, "IEND"))
            break;
        if (KILN_SPAN_HAS(rest, 4, "eXIf") && header->orientation == KILN_UPRIGHT)
            header->orientation = kiln_exif_orientation(chunk);
        if (before_pixels) {
            if (kiln_check_metadata(file.size - rest.size + chunk.size, count, err) != KILN_OK)
                return err->status;
            if (KILN_SPAN_HAS(rest, 4, "tRNS") && !kiln_has_alpha(header->shape))
                header->shape.channels++;
            else if (KILN_SPAN_HAS(rest, 4, "acTL") && chunk.size >= 4)
                header->frames = KILN_MAX(kiln_load_be32(chunk.data), 1);
            else if (KILN_SPAN_HAS(rest, 4, "iCCP"))
                icc = chunk;
        }
        rest = kiln_span_after(rest, CHUNK_FRAME_BYTES + chunk.size);
    }
    return icc.data ? inflate_icc(icc, &header->icc, err) : KILN_OK;
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    if (KILN_SPAN_HAS(file, IHDR_OFFSET - 4, "CgBI"))
        return kiln_fail_unsupported(err, "Apple's private variant of PNG (CgBI)");
    if (file.size < IHDR_OFFSET + IHDR_BYTES)
        return kiln_fail_cut_off(err, KILN_FORMAT_PNG);
    if (!KILN_SPAN_HAS(file, IHDR_OFFSET - 4, "IHDR"))
        return kiln_fail_damaged(err, KILN_FORMAT_PNG, "it does not start with an IHDR chunk");
    const uint8_t *fields = file.data + IHDR_OFFSET;
    header->shape = (struct kiln_shape){
        .width = kiln_load_be32(fields),
        .height = kiln_load_be32(fields + 4),
        .channels = (fields[9] & PNG_COLOR_MASK_COLOR ? 3U : 1U) +
                    (fields[9] & PNG_COLOR_MASK_ALPHA ? 1U : 0U),
        .depth = fields[8] == 16 ? KILN_U16 : KILN_U8,
    };
    return read_chunks(file, header, err);
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    const uint8_t *fields = file.data + IHDR_OFFSET;
    bool is_rgb = (fields[9] & ~PNG_COLOR_MASK_ALPHA) == PNG_COLOR_TYPE_RGB;
    uint64_t bits = (uint64_t)header->shape.width * header->shape.height * fields[8];
    if (bits * (is_rgb ? 3 : 1) / 8 / KILN_DEFLATE_MAX_RATIO > file.size)
        return kiln_fail_cut_off(err, KILN_FORMAT_PNG);
    return KILN_OK;
}

static _Noreturn void on_error(png_structp png, const char *message)
{
    struct transfer *transfer = png_get_error_ptr(png);
    if (strcasestr(message, "memory"))
        kiln_fail_memory(transfer->err);
    else
        kiln_fail_damaged(transfer->err, KILN_FORMAT_PNG, message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message)
{
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, uint8_t *to, size_t count)
{
    struct transfer *transfer = png_get_io_ptr(png);
    if (count > transfer->unread.size) {
        kiln_fail_cut_off(transfer->err, KILN_FORMAT_PNG);
        png_longjmp(png, 1);
    }
    memcpy(to, transfer->unread.data, count);
    transfer->unread = kiln_span_after(transfer->unread, count);
}

static void read_rows(png_structp png, png_infop info, const struct kiln_bitmap *pixels)
{
    png_set_user_limits(png, KILN_MAX_SIDE, KILN_MAX_SIDE);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* all but tRNS */
    png_read_info(png, info);
    png_set_expand(png);
    png_set_swap(png);
    bool has_alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) ||
                     png_get_valid(png, info, PNG_INFO_tRNS);
    if (kiln_has_alpha(pixels->shape) && !has_alpha) /* libpng ignored a malformed tRNS */
        png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != kiln_row_bytes(pixels->shape) ||
        png_get_image_height(png, info) != pixels->shape.height)
        png_error(png, "its chunks disagree about the pixels");

    for (int pass = 0; pass < passes; pass++)
        for (uint32_t y = 0; y < pixels->shape.height; y++)
            png_read_row(png, kiln_bitmap_row(pixels, y), NULL);
}

static bool try_read(png_structp png, png_infop info, const struct kiln_bitmap *pixels)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    read_rows(png, info, pixels);
    return true;
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)options;
    struct transfer transfer = {.unread = file, .err = err};
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, &transfer, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &transfer, read_bytes);
    enum kiln_status status = !info                         ? kiln_fail_memory(err)
                              : try_read(png, info, pixels) ? KILN_OK
                                                            : err->status;
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    (void)err;
    *writable = shape;
    writable->depth = shape.depth == KILN_U8 ? KILN_U8 : KILN_U16;
    return KILN_OK;
}

/* The filtered rows, and their deflated form. */
static uint64_t encode_working_bytes(struct kiln_shape shape)
{
    return 2 * kiln_shape_bytes(shape);
}

static inline uint8_t predict_paeth(int16_t left, int16_t above, int16_t corner)
{
    int16_t from_left = (int16_t)abs(above - corner);
    int16_t from_above = (int16_t)abs(left - corner);
    int16_t from_corner = (int16_t)abs(left + above - 2 * corner);
    int16_t other = from_above <= from_corner ? above : corner;
    return (uint8_t)(from_left <= KILN_MIN(from_above, from_corner) ? left : other);
}

/* Paeth's filter suits photos and flat artwork alike. `above` is all zeros for the first row. */
static void filter_row(struct kiln_shape shape, const uint8_t *restrict row,
                       const uint8_t *restrict above, uint8_t *restrict to)
{
    size_t step = kiln_pixel_bytes(shape);
    size_t size = kiln_row_bytes(shape);
    *to++ = PNG_FILTER_VALUE_PAETH;
    for (size_t i = 0; i < step; i++)
        to[i] = (uint8_t)(row[i] - above[i]);
    for (size_t i = step; i < size; i++)
        to[i] = (uint8_t)(row[i] - predict_paeth(row[i - step], above[i], above[i - step]));
    /* The filter works byte by byte, so it is not too late to make samples big-endian. */
    for (size_t i = 0; shape.depth == KILN_U16 && i < size; i += 2) {
        uint8_t low = to[i];
        to[i] = to[i + 1];
        to[i + 1] = low;
    }
}

/* Appends a zlib stream. libdeflate makes one in under half the time that zlib takes. */
static void append_deflated(struct kiln_bytes *out, const uint8_t *data, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    size_t bound = libdeflate_zlib_compress_bound(compressor, size);
    uint8_t *room = compressor ? kiln_bytes_reserve(out, bound) : NULL;
    if (room)
        out->size += libdeflate_zlib_compress(compressor, data, size, room, bound);
    else
        out->failed = true;
    libdeflate_free_compressor(compressor);
}

static void append_pixels(struct kiln_bytes *out, const struct kiln_bitmap *pixels)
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
        filter_row(pixels->shape, kiln_bitmap_row(pixels, y), above, filtered + y * line_bytes);
        above = kiln_bitmap_row(pixels, y);
    }
    append_deflated(out, filtered, size);
    free(filtered);
}

static void append_chunk(struct kiln_bytes *out, const char name[4], const void *data, size_t size)
{
    uint32_t length = htobe32((uint32_t)size);
    uint32_t checksum = htobe32(libdeflate_crc32(libdeflate_crc32(0, name, 4), data, size));
    kiln_bytes_append(out, &length, sizeof length);
    kiln_bytes_append(out, name, 4);
    kiln_bytes_append(out, data, size);
    kiln_bytes_append(out, &checksum, sizeof checksum);
}

static void append_header(struct kiln_bytes *out, struct kiln_shape shape)
{
    uint32_t size[] = {htobe32(shape.width), htobe32(shape.height)};
    uint8_t fields[IHDR_BYTES] = {
        [8] = shape.depth == KILN_U8 ? 8 : 16,
        [9] = (shape.channels > 2 ? PNG_COLOR_MASK_COLOR : 0) |
              (kiln_has_alpha(shape) ? PNG_COLOR_MASK_ALPHA : 0),
    };
    memcpy(fields, size, sizeof size);
    kiln_bytes_append(out, "\x89PNG\r\n\x1A\n", SIGNATURE_BYTES);
    append_chunk(out, "IHDR", fields, sizeof fields);
}

static enum kiln_status encode(const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    struct kiln_bytes packed = {0};
    append_header(out, pixels->shape);
    if (options->icc.size > 0) {
        static const char name_and_method[] = "ICC profile\0";
        kiln_bytes_append(&packed, name_and_method, sizeof name_and_method);
        append_deflated(&packed, options->icc.data, kiln_load_be32(options->icc.data));
        append_chunk(out, "iCCP", packed.data, packed.size);
        packed.size = 0;
    }
    append_pixels(&packed, pixels);
    for (size_t at = 0; at < packed.size; at += KILN_MIB)
        append_chunk(out, "IDAT", packed.data + at, KILN_MIN(packed.size - at, KILN_MIB));
    append_chunk(out, "IEND", "", 0);
    bool failed = packed.failed || out->failed;
    kiln_bytes_free(&packed);
    return failed ? kiln_fail_memory(err) : KILN_OK;
}

const struct kiln_codec kiln_codec_png = {
    .name = "png",
    .media_type = "image/png",
    .carries_icc = true,
    .read_header = read_header,
    .screen = screen,
    .decode = decode,
    .encode_working_bytes = encode_working_bytes,
    .writable_shape = writable_shape,
    .encode = encode,
    .encode_ns_per_sample = 20,
};
