/* Decides from a TIFF's tags what pixels it becomes. */
#include "core/codecs/tiff/tiff.h"

#include <stdio.h>

#include "core/codecs/exif.h"
#include "core/codecs/jpeg/cpu.h"

enum {
    MAX_SAMPLES = 16,
    LZW_MAX_RATIO = 2731, /* 4096 bytes from a code of 12 bits */
    PACKBITS_MAX_RATIO = 64,
    LZMA_MAX_RATIO = 8192,  /* 273 bytes from 14 decisions of 0.022 bits: about 7,100 */
    ZSTD_MAX_RATIO = 32768, /* a run of 128 KiB from a block of 4 bytes */
};

/* A tile may be larger than a small image, but only by so much. */
#define MAX_OVERHANGING_TILE_PIXELS (2048U * 2048U)

static enum kiln_status choose_depth(struct kiln_tiff_layout *layout, struct kiln_error *err)
{
    uint32_t bits = layout->bits;
    bool is_float = layout->sample_format == SAMPLEFORMAT_IEEEFP;
    bool is_signed = layout->sample_format == SAMPLEFORMAT_INT;
    bool is_unsigned =
        layout->sample_format == SAMPLEFORMAT_UINT || layout->sample_format == SAMPLEFORMAT_VOID;
    bool is_palette = layout->photometric == PHOTOMETRIC_PALETTE;
    bool is_light = !is_palette && layout->photometric != PHOTOMETRIC_SEPARATED;
    bool is_lab = kiln_tiff_is_lab(layout); /* writers disagree on whether to call it signed */

    if (is_lab ? (is_unsigned || is_signed) && (bits == 8 || bits == 16)
               : is_unsigned && bits >= 1 && bits <= (is_palette ? 8 : 16)) {
        layout->shape.depth = bits <= 8 ? KILN_U8 : KILN_U16;
    } else if (is_signed && is_light && bits >= 2 && bits <= 16 && !layout->premultiplied) {
        layout->shape.depth = KILN_S16;
    } else if (is_float && is_light && (bits == 16 || bits == 32 || bits == 64)) {
        layout->shape.depth = KILN_F32;
    } else {
        char kind[80];
        (void)snprintf(kind, sizeof kind, "a TIFF of %u-bit %s %s", bits,
                       is_float      ? "floating-point"
                       : is_signed   ? "signed"
                       : is_unsigned ? "unsigned"
                                     : "complex",
                       is_lab       ? "Lab samples"
                       : is_light   ? "samples"
                       : is_palette ? "palette indices"
                                    : "inks");
        return kiln_fail_unsupported(err, kind);
    }
    return KILN_OK;
}

/* Finds the first sample that is labelled as alpha. Returns whether any sample has a label. */
static bool find_alpha(TIFF *handle, struct kiln_tiff_layout *layout)
{
    uint16_t count = 0;
    const uint16_t *labels = NULL;
    if (!TIFFGetField(handle, TIFFTAG_EXTRASAMPLES, &count, &labels) || count > layout->samples)
        return false;
    for (uint16_t i = 0; i < count && layout->alpha_sample == 0; i++) {
        if (labels[i] != EXTRASAMPLE_UNSPECIFIED) {
            layout->alpha_sample = layout->samples - count + i;
            layout->premultiplied = labels[i] == EXTRASAMPLE_ASSOCALPHA;
        }
    }
    return count > 0;
}

/* Zero for a colour space that is not read sample by sample. */
static uint16_t count_colors(TIFF *handle, const struct kiln_tiff_layout *layout)
{
    uint16_t inks = INKSET_CMYK;
    switch (layout->photometric) {
    case PHOTOMETRIC_MINISBLACK: /* scientific tools label any stack of bands as grey */
    case PHOTOMETRIC_CIELAB:     /* may be lightness alone */
    case PHOTOMETRIC_ICCLAB:
        return (layout->alpha_sample ? layout->alpha_sample : layout->samples) >= 3 ? 3 : 1;
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_PALETTE:
        return 1;
    case PHOTOMETRIC_RGB:
        return 3;
    case PHOTOMETRIC_SEPARATED:
        (void)TIFFGetField(handle, TIFFTAG_INKSET, &inks);
        return inks == INKSET_CMYK ? 4 : 0;
    case PHOTOMETRIC_YCBCR:
        return layout->compression == COMPRESSION_JPEG && !layout->planar &&
                       TIFFSetField(handle, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB)
                   ? 3
                   : 0;
    default:
        return 0;
    }
}

static enum kiln_status choose_channels(TIFF *handle, struct kiln_tiff_layout *layout,
                                        struct kiln_error *err)
{
    bool has_labels = find_alpha(handle, layout);
    uint16_t colors = count_colors(handle, layout);
    if (colors == 0) {
        char cause[1024]; /* the size that libtiff requires */
        layout->needs_rgba_reader = true;
        layout->shape.channels = 3;
        return TIFFRGBAImageOK(handle, cause)
                   ? KILN_OK
                   : kiln_fail_unsupported(err, "a TIFF in an unusual colour space");
    }
    if (layout->samples < colors)
        return kiln_fail_damaged(err, KILN_FORMAT_TIFF, "it has too few samples for its colours");

    /* Many writers leave out the label of a lone alpha sample. Beside inks, that is a spot colour.
     */
    if (!has_labels && layout->samples == colors + 1 && colors < 4)
        layout->alpha_sample = colors;
    if (layout->alpha_sample < colors)
        layout->alpha_sample = 0;
    bool has_alpha = layout->alpha_sample > 0;
    /* Lab has no zero to scale towards. */
    layout->premultiplied &= has_alpha && !kiln_tiff_is_lab(layout);
    layout->colors = colors;
    layout->used_samples = (uint16_t)(colors + has_alpha);
    bool is_gray =
        colors == 1 && layout->photometric != PHOTOMETRIC_PALETTE && !kiln_tiff_is_lab(layout);
    layout->shape.channels = (is_gray ? 1U : 3U) + has_alpha;
    return choose_depth(layout, err);
}

static enum kiln_status read_layout(TIFF *handle, struct kiln_tiff_layout *layout,
                                    struct kiln_error *err)
{
    *layout = (struct kiln_tiff_layout){0};
    uint16_t planar = PLANARCONFIG_CONTIG;
    (void)TIFFGetField(handle, TIFFTAG_IMAGEWIDTH, &layout->shape.width);
    (void)TIFFGetField(handle, TIFFTAG_IMAGELENGTH, &layout->shape.height);
    (void)TIFFGetFieldDefaulted(handle, TIFFTAG_COMPRESSION, &layout->compression);
    (void)TIFFGetFieldDefaulted(handle, TIFFTAG_BITSPERSAMPLE, &layout->bits);
    (void)TIFFGetFieldDefaulted(handle, TIFFTAG_SAMPLEFORMAT, &layout->sample_format);
    (void)TIFFGetFieldDefaulted(handle, TIFFTAG_SAMPLESPERPIXEL, &layout->samples);
    (void)TIFFGetFieldDefaulted(handle, TIFFTAG_PLANARCONFIG, &planar);
    layout->planar = planar == PLANARCONFIG_SEPARATE;
    if (!TIFFGetField(handle, TIFFTAG_PHOTOMETRIC, &layout->photometric))
        layout->photometric = layout->bits == 1 ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_MINISBLACK;
    uint32_t icc_bytes = 0;
    if (TIFFGetField(handle, TIFFTAG_ICCPROFILE, &icc_bytes, &layout->icc.data))
        layout->icc.size = icc_bytes;

    if (!TIFFIsCODECConfigured(layout->compression))
        return kiln_fail_unsupported(err, "a TIFF with an unusual compression (such as JPEG 2000)");
    if (layout->compression == COMPRESSION_JPEG && layout->bits == 12)
        return kiln_fail_unsupported(err, "a TIFF that holds a 12-bit JPEG");
    bool is_bands = layout->photometric == PHOTOMETRIC_MINISBLACK;
    if (layout->samples > (is_bands ? KILN_MAX_CHANNELS : MAX_SAMPLES))
        return kiln_fail_unsupported(err, "a TIFF of more than four bands");
    return choose_channels(handle, layout, err);
}

static enum kiln_status check_jpeg(struct kiln_tiff *tiff, struct kiln_error *err)
{
    uint16_t compression = COMPRESSION_NONE;
    (void)TIFFGetField(tiff->handle, TIFFTAG_COMPRESSION, &compression);
    if (compression != COMPRESSION_JPEG && compression != COMPRESSION_OJPEG)
        return KILN_OK;
    const char *process = compression == COMPRESSION_JPEG
                              ? kiln_jpeg_unsupported_process(kiln_tiff_block_data(tiff, 0))
                              : NULL;
    uint16_t old_process = 0;
    if (compression == COMPRESSION_OJPEG &&
        TIFFGetField(tiff->handle, TIFFTAG_JPEGPROC, &old_process) &&
        old_process == JPEGPROC_LOSSLESS)
        process = "a lossless JPEG";
    if (!process)
        return KILN_OK;
    char kind[80];
    (void)snprintf(kind, sizeof kind, "a TIFF that holds %s", process);
    return kiln_fail_unsupported(err, kind);
}

static enum kiln_status open_page(struct kiln_tiff *tiff, uint32_t page,
                                  struct kiln_tiff_layout *layout, struct kiln_error *err)
{
    uint64_t directory;
    enum kiln_status status = kiln_tiff_find_page(tiff->in, page, &directory, err);
    if (status == KILN_OK)
        status = kiln_tiff_open(tiff, err);
    if (status == KILN_OK && page > 0 && !TIFFSetSubDirectory(tiff->handle, directory))
        status = kiln_tiff_fail(tiff, err);
    tiff->problem[0] = '\0';
    if (status == KILN_OK)
        status = check_jpeg(tiff, err);
    return status == KILN_OK ? read_layout(tiff->handle, layout, err) : status;
}

/* One strip or tile with all its samples, used or not. A file may be a single strip. */
static uint64_t working_bytes(TIFF *handle, const struct kiln_tiff_layout *layout)
{
    uint64_t block_bytes = TIFFIsTiled(handle) ? TIFFTileSize64(handle) : TIFFStripSize64(handle);
    uint64_t planes = layout->planar ? layout->samples : 1;
    uint64_t raster_bytes = layout->needs_rgba_reader ? 4 * kiln_shape_pixels(layout->shape) : 0;
    return KILN_MIN(block_bytes, UINT64_MAX >> 16) * planes + raster_bytes;
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct kiln_tiff tiff = {.in = file};
    struct kiln_tiff_layout layout;
    enum kiln_status status = open_page(&tiff, header->reading.frame, &layout, err);
    if (status == KILN_OK) {
        header->frames = kiln_tiff_count_pages(file, header->reading.lenient);
        uint16_t orientation = 0;
        (void)TIFFGetField(tiff.handle, TIFFTAG_ORIENTATION, &orientation);
        header->orientation = kiln_orientation_from_tag(orientation);
        header->shape = layout.shape;
        header->is_lossless =
            layout.compression != COMPRESSION_JPEG && layout.compression != COMPRESSION_OJPEG;
        header->working_bytes = working_bytes(tiff.handle, &layout);
        kiln_tiff_read_metadata(tiff.handle, header);
        if (!kiln_tiff_is_lab(&layout)) /* which becomes sRGB, whatever it was made from */
            status = kiln_header_set_icc(header, layout.icc, err);
    }
    kiln_tiff_close(&tiff);
    return status;
}

/* The most that a compression can expand its data, or 0 if there is no bound. */
static uint32_t max_ratio(uint16_t compression)
{
    switch (compression) {
    case COMPRESSION_NONE:
        return 1;
    case COMPRESSION_PACKBITS:
        return PACKBITS_MAX_RATIO;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
        return KILN_DEFLATE_MAX_RATIO;
    case COMPRESSION_LZW:
    case COMPRESSION_JPEG: /* 512 samples a byte, before upsampling */
        return LZW_MAX_RATIO;
    case COMPRESSION_LZMA:
        return LZMA_MAX_RATIO;
    case COMPRESSION_ZSTD:
        return ZSTD_MAX_RATIO;
    default:
        return 0;
    }
}

static enum kiln_status check_sizes(const struct kiln_tiff *tiff,
                                    const struct kiln_tiff_layout *layout, bool lenient,
                                    struct kiln_error *err)
{
    uint64_t pixels = (uint64_t)layout->shape.width * layout->shape.height;
    uint32_t tile_width = 0;
    uint32_t tile_height = 0;
    (void)TIFFGetField(tiff->handle, TIFFTAG_TILEWIDTH, &tile_width);
    (void)TIFFGetField(tiff->handle, TIFFTAG_TILELENGTH, &tile_height);
    if (tile_width > 0 && tile_height > 0) {
        /* In floating point, as both factors can approach 2^32. */
        double covered = (double)kiln_round_up(layout->shape.width, tile_width) *
                         (double)kiln_round_up(layout->shape.height, tile_height);
        if (covered > 4.0 * ((double)pixels + MAX_OVERHANGING_TILE_PIXELS))
            return kiln_fail_damaged(err, KILN_FORMAT_TIFF, "its tiles are far larger than it is");
    }
    uint32_t ratio = max_ratio(layout->compression);
    if (ratio > 0 && lenient)
        ratio = KILN_MAX(ratio, KILN_LENIENT_MAX_RATIO);
    uint64_t samples = pixels * KILN_MAX(layout->used_samples, 1);
    if (ratio > 0 && samples / 8 * layout->bits / ratio > tiff->in.size)
        return kiln_fail_cut_off(err, KILN_FORMAT_TIFF);
    return KILN_OK;
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    struct kiln_tiff tiff = {.in = file};
    struct kiln_tiff_layout layout;
    enum kiln_status status = open_page(&tiff, header->reading.frame, &layout, err);
    if (status == KILN_OK)
        status = check_sizes(&tiff, &layout, header->reading.lenient, err);
    kiln_tiff_close(&tiff);
    return status;
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_tiff tiff = {.in = file};
    struct kiln_tiff_layout layout;
    enum kiln_status status = open_page(&tiff, options->frame, &layout, err);
    if (status == KILN_OK)
        status = kiln_tiff_decode(&tiff, &layout, options->lenient, pixels, err);
    kiln_tiff_close(&tiff);
    return status;
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    /* Offsets have 32 bits, and noise does not compress. */
    const uint64_t max_bytes = 4000 * KILN_MIB;
    *writable = shape;
    if (kiln_shape_bytes(shape) > max_bytes)
        return kiln_fail_too_large(err, max_bytes, kiln_shape_bytes(shape),
                                   "The result is too large for a TIFF. Use format=npy.");
    return KILN_OK;
}

const struct kiln_codec kiln_codec_tiff = {
    .name = "tiff",
    .media_type = "image/tiff",
    .carries_icc = true,
    .decode_pace = {.pixel_byte_ns = 2, .file_byte_ns = 4},
    .has_pages = true,
    .frame_writer = &kiln_tiff_writer,
    .read_header = read_header,
    .screen = screen,
    .decode = decode,
    .writable_shape = writable_shape,
    .encode_cost = kiln_tiff_encode_cost,
    .encode = kiln_tiff_encode,
};
