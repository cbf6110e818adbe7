/* PNG. The header is read in place, and no text is inflated but XMP that is to be kept. */
#include "core/codecs/png/png.h"

#include <zlib.h>

#include "core/codecs/exif.h"
#include "core/codecs/png/animation.h"

/* A profile that cannot be inflated is ignored. */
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

static uint64_t inflated_header_bytes(struct kiln_span file)
{
    struct kiln_span rest = kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES);
    uint64_t packed_bytes = 0;
    struct kiln_png_chunk chunk;
    for (uint32_t count = 1; count <= KILN_PNG_MAX_CHUNKS && kiln_png_take_chunk(&rest, &chunk) &&
                             !kiln_png_chunk_is(chunk, "IDAT");
         count++)
        if (kiln_png_chunk_is(chunk, "iCCP"))
            packed_bytes = chunk.content.size;
    return KILN_MIN(packed_bytes * KILN_DEFLATE_MAX_RATIO, KILN_MAX_ICC_BYTES);
}

/* The keyword is followed by a flag for compression, its method, and two texts to skip. */
static void keep_xmp(struct kiln_span text, struct kiln_header *header)
{
    const size_t keyword_bytes = sizeof KILN_PNG_XMP_KEYWORD - 1;
    bool is_packed = KILN_SPAN_HAS(text, keyword_bytes, "\1");
    text = kiln_span_after(text, keyword_bytes + 2);
    for (int i = 0; i < 2; i++)
        text = kiln_span_after(text, strnlen((const char *)text.data, text.size) + 1);
    if (!is_packed) {
        kiln_header_keep_xmp(header, text);
        return;
    }
    uLongf size = KILN_MAX_KEPT_METADATA_BYTES + 1; /* enough to show that it is too much */
    uint8_t *room = kiln_bytes_reserve(&header->xmp, size);
    if (room && uncompress(room, &size, text.data, text.size) != Z_DATA_ERROR)
        header->xmp.size = size;
}

static struct kiln_density read_density(const uint8_t *fields)
{
    uint32_t x = kiln_load_be32(fields);
    uint32_t y = kiln_load_be32(fields + 4);
    return fields[8] == 1 ? kiln_density_per_meter(x, y)
                          : (struct kiln_density){x, y, .is_ratio = true};
}

/* Of the chunks that may also follow the pixels. */
static void note_metadata(struct kiln_png_chunk chunk, struct kiln_header *header)
{
    if (kiln_png_chunk_is(chunk, "eXIf") && header->orientation == KILN_UPRIGHT) {
        header->orientation = kiln_exif_orientation(chunk.content);
        kiln_header_keep_exif(header, chunk.content);
    } else if (kiln_png_chunk_is(chunk, "pHYs") && chunk.content.size == KILN_PNG_PHYS_BYTES) {
        header->density = read_density(chunk.content.data);
    } else if (header->reading.keeps_metadata && !header->xmp.data &&
               kiln_png_chunk_is(chunk, "iTXt") &&
               KILN_SPAN_HAS(chunk.content, 0, KILN_PNG_XMP_KEYWORD)) {
        keep_xmp(chunk.content, header);
    }
}

static enum kiln_status read_chunks(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct kiln_span rest = kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES);
    struct kiln_span icc = {0};
    struct kiln_span animation = {0};
    struct kiln_png_color_chunks color = {0};
    struct kiln_png_chunk chunk;
    bool before_pixels = true;
    for (uint32_t count = 1; count <= KILN_PNG_MAX_CHUNKS && kiln_png_take_chunk(&rest, &chunk) &&
                             !kiln_png_chunk_is(chunk, "IEND");
         count++) {
        before_pixels &= !kiln_png_chunk_is(chunk, "IDAT");
        note_metadata(chunk, header);
        if (!before_pixels)
            continue;
        if (kiln_check_metadata(file.size - rest.size, count, err) != KILN_OK)
            return err->status;
        kiln_png_note_color(chunk, &color);
        if (kiln_png_chunk_is(chunk, "tRNS") && !kiln_has_alpha(header->shape))
            header->shape.channels++;
        else if (kiln_png_chunk_is(chunk, "acTL") && chunk.content.size >= KILN_PNG_ACTL_BYTES)
            animation = chunk.content;
        else if (kiln_png_chunk_is(chunk, "PLTE") &&
                 file.data[KILN_PNG_IHDR_OFFSET + 9] == KILN_PNG_PALETTE_TYPE)
            header->palette_colors = (uint32_t)KILN_MIN(chunk.content.size / 3, 256);
        else if (kiln_png_chunk_is(chunk, "iCCP"))
            icc = chunk.content;
    }
    if (animation.data)
        kiln_png_describe_animation(file, animation, header);
    if (kiln_png_read_cicp(&color, &header->label))
        return KILN_OK;
    header->label = kiln_png_read_gamma(&color);
    return icc.data ? inflate_icc(icc, &header->icc, err) : KILN_OK;
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    if (KILN_SPAN_HAS(file, KILN_PNG_IHDR_OFFSET - 4, "CgBI"))
        return kiln_fail_unsupported(err, "Apple's private variant of PNG (CgBI)");
    if (file.size < KILN_PNG_IHDR_OFFSET + KILN_PNG_IHDR_BYTES)
        return kiln_fail_cut_off(err, KILN_FORMAT_PNG);
    if (!KILN_SPAN_HAS(file, KILN_PNG_IHDR_OFFSET - 4, "IHDR"))
        return kiln_fail_damaged(err, KILN_FORMAT_PNG, "it does not start with an IHDR chunk");
    const uint8_t *fields = file.data + KILN_PNG_IHDR_OFFSET;
    header->shape = (struct kiln_shape){
        .width = kiln_load_be32(fields),
        .height = kiln_load_be32(fields + 4),
        .channels =
            (fields[9] & KILN_PNG_HAS_COLOR ? 3U : 1U) + (fields[9] & KILN_PNG_HAS_ALPHA ? 1U : 0U),
        .depth = fields[8] == 16 ? KILN_U16 : KILN_U8,
    };
    header->is_lossless = true;
    enum kiln_status status = read_chunks(file, header, err);
    if (status == KILN_OK)
        kiln_png_plan_plain(file, header);
    return status;
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    const uint8_t *fields = file.data + KILN_PNG_IHDR_OFFSET;
    bool is_rgb = (fields[9] & ~KILN_PNG_HAS_ALPHA) == KILN_PNG_HAS_COLOR;
    uint64_t bits = (uint64_t)header->shape.width * header->shape.height * fields[8];
    if (bits * (is_rgb ? 3 : 1) / 8 / KILN_DEFLATE_MAX_RATIO > file.size)
        return kiln_fail_cut_off(err, KILN_FORMAT_PNG);
    return KILN_OK;
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    return kiln_png_decode_plain(file, pixels)
               ? KILN_OK
               : kiln_png_decode_general(file, options, pixels, err);
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    (void)err;
    *writable = shape;
    writable->depth = shape.depth == KILN_U8 ? KILN_U8 : KILN_U16;
    return KILN_OK;
}

const struct kiln_codec kiln_codec_png = {
    .name = "png",
    .media_type = "image/png",
    .carries_icc = true,
    .is_trusted = true,
    .decode_pace = {.pixel_byte_ns = 2, .file_byte_ns = 3},
    .inflated_header_bytes = inflated_header_bytes,
    .frame_reader = &kiln_png_reader,
    .frame_writer = &kiln_png_writer,
    .read_header = read_header,
    .screen = screen,
    .decode = decode,
    .encode_cost = kiln_png_encode_cost,
    .writable_shape = writable_shape,
    .encode = kiln_png_encode,
};
