#include <math.h>

#include "core/codecs/jxl/jxl.h"

enum {
    LOSSY_EFFORT = 5,
    LOSSLESS_EFFORT = 3, /* the next takes six times as long */
    OUTPUT_STEP_BYTES = 1 << 16,
    EXIF_OFFSET_BYTES = 4,
};

/* libjxl's effort, from 1 to 9. */
static int effort_of(const struct kiln_encode_options *options)
{
    return KILN_MAX(kiln_effort_or(options, options->lossless ? LOSSLESS_EFFORT : LOSSY_EFFORT), 1);
}

/* cjxl's scale, on which 90 is a distance of 1: a difference that is just noticeable. */
static float distance_of(int quality)
{
    float q = (float)quality;
    return quality >= 30 ? 0.1F + (100 - q) * 0.09F : (53 / 3000.0F * q - 1.15F) * q + 25;
}

struct kiln_encode_cost kiln_jxl_encode_cost(struct kiln_shape shape,
                                             const struct kiln_encode_options *options)
{
    /* For each sample, by effort. */
    static const uint16_t lossy_ns[] = {0, 70, 70, 70, 70, 120, 150, 200, 1200, 2500};
    static const uint16_t lossless_ns[] = {0, 70, 90, 140, 800, 900, 1100, 1500, 3000, 50000};
    static const uint16_t lossy_bytes[] = {0, 28, 28, 28, 28, 28, 28, 28, 120, 120};
    int effort = effort_of(options);
    uint64_t pixels = kiln_round_up(shape.width, 8) * kiln_round_up(shape.height, 8);
    uint64_t sample_bytes = kiln_sample_bytes(shape.depth);
    /* Grey takes three planes in a lossy file. Alpha loses nothing in either kind. */
    uint64_t lossy = options->lossless ? 0 : 3 * pixels;
    uint64_t lossless = pixels * (options->lossless ? shape.channels : kiln_has_alpha(shape));
    double lossy_sample_bytes = 0.25 + 1.1 * pow(options->quality / 100.0, 6);
    uint64_t bytes =
        (uint64_t)((double)lossy * lossy_sample_bytes) + lossless * sample_bytes * 5 / 4;
    return (struct kiln_encode_cost){
        .work_ns = lossy * lossy_ns[effort] + lossless * lossless_ns[effort],
        .working_bytes = lossy * lossy_bytes[effort] + lossless * (effort < 8 ? 30 : 60) +
                         3 * bytes + 8 * KILN_MIB,
        .file_bytes = bytes + 4 * KILN_FILE_HEADER_BYTES};
}

struct jxl_output {
    struct kiln_libjxl lib;
    JxlEncoder *encoder;
    const struct kiln_encode_options *options;
};

/* This and the following functions return false if libjxl fails. */
static bool describe(const struct jxl_output *output, struct kiln_shape shape)
{
    const struct kiln_libjxl *lib = &output->lib;
    const struct kiln_encode_options *options = output->options;
    JxlBasicInfo info;
    lib->JxlEncoderInitBasicInfo(&info);
    info.xsize = shape.width;
    info.ysize = shape.height;
    info.bits_per_sample = 8 * kiln_sample_bytes(shape.depth);
    info.exponent_bits_per_sample = shape.depth == KILN_F32 ? 8 : 0;
    info.num_extra_channels = kiln_has_alpha(shape);
    info.num_color_channels = shape.channels - info.num_extra_channels;
    info.alpha_bits = info.num_extra_channels * info.bits_per_sample;
    info.alpha_exponent_bits = info.num_extra_channels * info.exponent_bits_per_sample;
    info.uses_original_profile = options->lossless;
    if (kiln_label_is_hdr(&options->label)) /* the curves' nominal peaks, which 0.7 does not know */
        info.intensity_target = options->label.transfer == KILN_TRANSFER_PQ ? 10000 : 1000;
    if (options->label.transfer == KILN_TRANSFER_PQ && options->label.peak_nits)
        info.intensity_target = options->label.peak_nits;
    if (lib->JxlEncoderSetBasicInfo(output->encoder, &info) != JXL_ENC_SUCCESS)
        return false;

    JxlColorEncoding encoding;
    bool has_numbers = kiln_jxl_encoding(&options->label, shape.channels < 3, &encoding) &&
                       (options->label.primaries || options->label.gamma);
    if (!has_numbers && options->icc.size > 0)
        return lib->JxlEncoderSetICCProfile(output->encoder, options->icc.data,
                                            options->icc.size) == JXL_ENC_SUCCESS;
    return lib->JxlEncoderSetColorEncoding(output->encoder, &encoding) == JXL_ENC_SUCCESS;
}

static bool add_box(const struct jxl_output *output, const char type[4], struct kiln_span content)
{
    return output->lib.JxlEncoderUseBoxes(output->encoder) == JXL_ENC_SUCCESS &&
           output->lib.JxlEncoderAddBox(output->encoder, type, content.data, content.size,
                                        JXL_FALSE) == JXL_ENC_SUCCESS;
}

static bool add_metadata(const struct jxl_output *output)
{
    const struct kiln_encode_options *options = output->options;
    if (options->xmp.size > 0 && !add_box(output, "xml ", options->xmp))
        return false;
    if (options->exif.size == 0)
        return true;
    struct kiln_bytes exif = {0};
    kiln_bytes_append(&exif, (const uint8_t[EXIF_OFFSET_BYTES]){0}, EXIF_OFFSET_BYTES);
    kiln_bytes_append(&exif, options->exif.data, options->exif.size);
    bool added = !exif.failed && add_box(output, "Exif", kiln_bytes_span(&exif));
    kiln_bytes_free(&exif);
    return added;
}

static bool add_pixels(const struct jxl_output *output, const struct kiln_bitmap *pixels)
{
    const struct kiln_libjxl *lib = &output->lib;
    const struct kiln_encode_options *options = output->options;
    JxlEncoderFrameSettings *settings = lib->JxlEncoderFrameSettingsCreate(output->encoder, NULL);
    if (!settings)
        return false;
    lib->JxlEncoderFrameSettingsSetOption(settings, JXL_ENC_FRAME_SETTING_EFFORT,
                                          effort_of(options));
    if (options->lossless) {
        lib->JxlEncoderSetFrameLossless(settings, JXL_TRUE);
        lib->JxlEncoderFrameSettingsSetOption(settings, JXL_ENC_FRAME_SETTING_KEEP_INVISIBLE, 1);
    } else {
        lib->JxlEncoderSetFrameDistance(settings, distance_of(options->quality));
    }
    JxlPixelFormat format = kiln_jxl_pixel_format(pixels->shape);
    return lib->JxlEncoderAddImageFrame(settings, &format, pixels->pixels,
                                        kiln_shape_bytes(pixels->shape)) == JXL_ENC_SUCCESS;
}

static bool collect(const struct jxl_output *output, struct kiln_bytes *out)
{
    output->lib.JxlEncoderCloseInput(output->encoder);
    JxlEncoderStatus status = JXL_ENC_NEED_MORE_OUTPUT;
    for (uint8_t *next; status == JXL_ENC_NEED_MORE_OUTPUT &&
                        (next = kiln_bytes_reserve(out, OUTPUT_STEP_BYTES));) {
        size_t room = OUTPUT_STEP_BYTES;
        status = output->lib.JxlEncoderProcessOutput(output->encoder, &next, &room);
        out->size += OUTPUT_STEP_BYTES - room;
    }
    return status == JXL_ENC_SUCCESS;
}

enum kiln_status kiln_jxl_encode(const struct kiln_bitmap *pixels,
                                 const struct kiln_encode_options *options, struct kiln_bytes *out,
                                 struct kiln_error *err)
{
    struct jxl_output output = {.options = options};
    if (kiln_libjxl_load(&output.lib, err) != KILN_OK)
        return err->status;
    output.encoder = output.lib.JxlEncoderCreate(NULL);
    if (!output.encoder)
        return kiln_fail_memory(err);
    bool written = add_metadata(&output) && describe(&output, pixels->shape) &&
                   add_pixels(&output, pixels) && collect(&output, out);
    JxlEncoderError cause = output.lib.JxlEncoderGetError(output.encoder);
    output.lib.JxlEncoderDestroy(output.encoder);
    if (written)
        return KILN_OK;
    if (out->failed || cause == JXL_ENC_ERR_OOM)
        return kiln_fail_memory(err);
    if (options->icc.size > 0)
        return kiln_fail_param(err, "color",
                               "The JPEG XL encoder cannot use the image's ICC profile. Add "
                               "color=srgb, or choose another format.");
    return kiln_fail(err, KILN_INTERNAL, "The JPEG XL encoder failed, with code %d.", (int)cause);
}
