#include "core/codecs/common.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

const char *kiln_format_title(enum kiln_format format)
{
    static const char titles[KILN_FORMAT_COUNT][8] = {
        [KILN_FORMAT_JPEG] = "JPEG",   [KILN_FORMAT_PNG] = "PNG",   [KILN_FORMAT_WEBP] = "WebP",
        [KILN_FORMAT_TIFF] = "TIFF",   [KILN_FORMAT_AVIF] = "AVIF", [KILN_FORMAT_NPY] = "npy",
        [KILN_FORMAT_HEIC] = "HEIC",   [KILN_FORMAT_GIF] = "GIF",   [KILN_FORMAT_BMP] = "BMP",
        [KILN_FORMAT_JXL] = "JPEG XL", [KILN_FORMAT_PNM] = "PNM",   [KILN_FORMAT_ICO] = "ICO",
        [KILN_FORMAT_SVG] = "SVG",
    };
    return titles[format];
}

enum kiln_status kiln_fail_damaged(struct kiln_error *err, enum kiln_format format,
                                   const char *cause)
{
    return kiln_fail(err, KILN_INVALID_IMAGE,
                     "The %s file is damaged (%s). Send an intact copy. With curl, use "
                     "--data-binary @FILE, because -d drops bytes.",
                     kiln_format_title(format), cause);
}

enum kiln_status kiln_fail_cut_off(struct kiln_error *err, enum kiln_format format)
{
    return kiln_fail(err, KILN_INVALID_IMAGE,
                     "The %s file is cut off: it ends before its last pixel. Send the whole file. "
                     "With curl, use --data-binary @FILE, because -d drops bytes.",
                     kiln_format_title(format));
}

enum kiln_status kiln_fail_memory_or_damaged(struct kiln_error *err, enum kiln_format format,
                                             struct kiln_shape shape)
{
    /* More than any decoder needs. It is never touched, so it costs only address space. */
    void *volatile room = malloc(KILN_MAX_METADATA_BYTES + 4 * kiln_shape_bytes(shape));
    bool has_room = room != NULL;
    free(room);
    return has_room ? kiln_fail_damaged(err, format, "a header in it is impossible")
                    : kiln_fail_memory(err);
}

enum kiln_status kiln_fail_unsupported(struct kiln_error *err, const char *kind)
{
    return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                     "The file is %s, which Kiln does not read. Convert it to PNG or to an "
                     "ordinary JPEG first.",
                     kind);
}

enum kiln_status kiln_check_icc_size(uint64_t bytes, struct kiln_error *err)
{
    if (bytes <= KILN_MAX_ICC_BYTES)
        return KILN_OK;
    return kiln_fail_too_large(err, KILN_MAX_ICC_BYTES, bytes,
                               "The image's ICC profile takes %" PRIu64
                               " bytes, more than the limit of %zu. Strip or replace the profile.",
                               bytes, KILN_MAX_ICC_BYTES);
}

enum kiln_status kiln_check_metadata(uint64_t bytes, uint64_t blocks, struct kiln_error *err)
{
    if (bytes > KILN_MAX_METADATA_BYTES)
        return kiln_fail_too_large(err, KILN_MAX_METADATA_BYTES, bytes,
                                   "The image has more than %zu bytes of metadata. Strip it.",
                                   KILN_MAX_METADATA_BYTES);
    if (blocks > KILN_MAX_METADATA_BLOCKS)
        return kiln_fail_too_large(err, KILN_MAX_METADATA_BLOCKS, blocks,
                                   "The image has more than %u blocks of metadata. Strip them.",
                                   KILN_MAX_METADATA_BLOCKS);
    return KILN_OK;
}

enum kiln_status kiln_check_writable_side(enum kiln_format format, struct kiln_shape shape,
                                          uint32_t max_side, struct kiln_error *err)
{
    uint32_t side = KILN_MAX(shape.width, shape.height);
    if (side <= max_side)
        return KILN_OK;
    return kiln_fail_too_large(err, max_side, side,
                               "The result is %ux%u, and %s holds at most %u pixels a side. Use "
                               "format=png, or a smaller size.",
                               shape.width, shape.height, kiln_format_title(format), max_side);
}

/* Nearly every density is a whole number for the inch, which was cut or rounded for the metre. */
static double per_inch(uint32_t per_meter)
{
    double exact = per_meter * KILN_METERS_PER_INCH;
    return fabs(round(exact) - exact) < KILN_METERS_PER_INCH ? round(exact) : exact;
}

struct kiln_density kiln_density_per_meter(uint32_t x, uint32_t y)
{
    return (struct kiln_density){per_inch(x), per_inch(y)};
}

enum kiln_status kiln_header_set_icc(struct kiln_header *header, struct kiln_span icc,
                                     struct kiln_error *err)
{
    enum kiln_status status = kiln_check_icc_size(icc.size, err);
    if (status != KILN_OK)
        return status;
    header->icc.size = 0;
    kiln_bytes_append(&header->icc, icc.data, icc.size);
    return header->icc.failed ? kiln_fail_memory(err) : KILN_OK;
}

void kiln_header_keep_exif(struct kiln_header *header, struct kiln_span exif)
{
    if (KILN_SPAN_HAS(exif, 0, "Exif\0"))
        exif = kiln_span_after(exif, 6);
    if (header->reading.keeps_metadata && header->exif.size == 0)
        kiln_bytes_append(&header->exif, exif.data, exif.size);
}

void kiln_header_keep_xmp(struct kiln_header *header, struct kiln_span xmp)
{
    if (header->reading.keeps_metadata && header->xmp.size == 0)
        kiln_bytes_append(&header->xmp, xmp.data, xmp.size);
}
