/* Writes deflated strips, which hold every depth and which every current reader takes. */
#include "core/codecs/tiff/tiff.h"

#include <stdlib.h>

enum {
    STRIP_BYTES = 256 * 1024,
    USUAL_EFFORT = 2, /* an effort is a level of deflate */
};

/* It works on one strip, which is at least a row, and on its deflated form. */
struct kiln_encode_cost kiln_tiff_encode_cost(struct kiln_shape shape,
                                              const struct kiln_encode_options *options)
{
    static const uint32_t byte_ns[] = {4, 14, 18, 19, 20, 24, 30, 55, 120, 160};
    int effort = kiln_effort_or(options, USUAL_EFFORT);
    uint64_t compressor_bytes = effort == 9 ? 10 * KILN_MIB : KILN_MIB;
    uint64_t bytes = kiln_shape_bytes(shape);
    return (struct kiln_encode_cost){.work_ns = KILN_ENCODER_START_NS + byte_ns[effort] * bytes,
                                     .working_bytes =
                                         compressor_bytes + 3 * kiln_row_offset(shape, 1),
                                     .file_bytes = kiln_deflated_file_bytes(bytes)};
}

static bool set_tags(TIFF *handle, struct kiln_shape shape, uint32_t strip_rows,
                     const struct kiln_encode_options *options)
{
    struct kiln_span icc = options->icc;
    const struct {
        uint32_t tag, value;
    } tags[] = {
        {TIFFTAG_IMAGEWIDTH, shape.width},
        {TIFFTAG_IMAGELENGTH, shape.height},
        {TIFFTAG_SAMPLESPERPIXEL, shape.channels},
        {TIFFTAG_BITSPERSAMPLE, 8 * kiln_sample_bytes(shape.depth)},
        {TIFFTAG_SAMPLEFORMAT, shape.depth == KILN_F32   ? SAMPLEFORMAT_IEEEFP
                               : shape.depth == KILN_S16 ? SAMPLEFORMAT_INT
                                                         : SAMPLEFORMAT_UINT},
        {TIFFTAG_PHOTOMETRIC, shape.channels > 2 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
        {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
        {TIFFTAG_ROWSPERSTRIP, strip_rows},
        {TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE},
        {TIFFTAG_ZIPQUALITY, (uint32_t)kiln_effort_or(options, USUAL_EFFORT)},
        {TIFFTAG_PREDICTOR, shape.depth == KILN_F32 ? PREDICTOR_NONE : PREDICTOR_HORIZONTAL},
    };
    for (size_t i = 0; i < KILN_COUNT(tags); i++)
        if (!TIFFSetField(handle, tags[i].tag, tags[i].value))
            return false;
    const uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
    if (kiln_has_alpha(shape) && !TIFFSetField(handle, TIFFTAG_EXTRASAMPLES, 1, &alpha))
        return false;
    return icc.size == 0 || TIFFSetField(handle, TIFFTAG_ICCPROFILE, (uint32_t)icc.size, icc.data);
}

static bool write_strips(TIFF *handle, const struct kiln_bitmap *pixels, uint32_t strip_rows,
                         uint8_t *strip)
{
    size_t row_bytes = kiln_row_bytes(pixels->shape);
    for (uint32_t top = 0; top < pixels->shape.height; top += strip_rows) {
        uint32_t rows = KILN_MIN(strip_rows, pixels->shape.height - top);
        for (uint32_t y = 0; y < rows; y++)
            memcpy(strip + y * row_bytes, kiln_bitmap_row(pixels, top + y), row_bytes);
        if (TIFFWriteEncodedStrip(handle, top / strip_rows, strip, (tmsize_t)(rows * row_bytes)) <
            0)
            return false;
    }
    return TIFFWriteDirectory(handle);
}

static bool number_page(TIFF *handle, const struct kiln_frame *frame)
{
    return frame->count == 1 ||
           (TIFFSetField(handle, TIFFTAG_SUBFILETYPE, FILETYPE_PAGE) &&
            TIFFSetField(handle, TIFFTAG_PAGENUMBER, frame->index, frame->count));
}

static enum kiln_status write_page(struct kiln_tiff *tiff, const struct kiln_frame *frame,
                                   const struct kiln_bitmap *pixels,
                                   const struct kiln_encode_options *options,
                                   struct kiln_error *err)
{
    size_t row_bytes = kiln_row_bytes(pixels->shape);
    uint32_t strip_rows = KILN_MIN(kiln_div_up(STRIP_BYTES, row_bytes), pixels->shape.height);
    uint8_t *strip = malloc(strip_rows * row_bytes);
    if (!strip)
        return kiln_fail_memory(err);
    bool written = set_tags(tiff->handle, pixels->shape, strip_rows, options) &&
                   kiln_tiff_write_metadata(tiff, options) && number_page(tiff->handle, frame) &&
                   write_strips(tiff->handle, pixels, strip_rows, strip);
    free(strip);
    return written ? KILN_OK : kiln_tiff_fail(tiff, err);
}

static enum kiln_status add(void *state, const struct kiln_frame *frame,
                            const struct kiln_bitmap *pixels,
                            const struct kiln_encode_options *options, struct kiln_bytes *file,
                            struct kiln_error *err)
{
    struct kiln_tiff *tiff = state;
    if (frame->index == 0) {
        *tiff = (struct kiln_tiff){.out = file,
                                   .start = file->size,
                                   .writes_big_endian = KILN_SPAN_HAS(options->exif, 0, "MM")};
        if (kiln_tiff_open(tiff, err) != KILN_OK)
            return err->status;
    }
    enum kiln_status status = write_page(tiff, frame, pixels, options, err);
    if (kiln_frame_is_last(frame))
        kiln_tiff_close(tiff);
    return status;
}

static void clear(void *state)
{
    kiln_tiff_close(state);
}

const struct kiln_frame_writer kiln_tiff_writer = {.state_bytes = sizeof(struct kiln_tiff),
                                                   .frame_cost = kiln_tiff_encode_cost,
                                                   .add = add,
                                                   .clear = clear};

enum kiln_status kiln_tiff_encode(const struct kiln_bitmap *pixels,
                                  const struct kiln_encode_options *options, struct kiln_bytes *out,
                                  struct kiln_error *err)
{
    return kiln_encode_one_frame(&kiln_tiff_writer, pixels, options, out, err);
}
