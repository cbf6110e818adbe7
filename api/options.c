#include "api/options.h"

static const char *const formats[] = {
    [KILN_FORMAT_JPEG] = "jpeg", [KILN_FORMAT_PNG] = "png",
    [KILN_FORMAT_WEBP] = "webp", [KILN_FORMAT_TIFF] = "tiff",
    [KILN_FORMAT_AVIF] = "avif", [KILN_FORMAT_NPY] = "npy",
    [KILN_FORMAT_JXL] = "jxl",   [KILN_FORMAT_PNM] = "pnm",
    [KILN_FORMAT_GIF] = "gif",   NULL,
};

static const char *const subsamplings[] = {[KILN_SUBSAMPLING_420] = "420",
                                           [KILN_SUBSAMPLING_422] = "422",
                                           [KILN_SUBSAMPLING_444] = "444",
                                           NULL};

static const char *const colors[] = {
    [KILN_COLOR_KEEP] = "keep", [KILN_COLOR_SRGB] = "srgb", [KILN_COLOR_IGNORE] = "ignore", NULL};

static const char *const metadata_levels[] = {[KILN_METADATA_NONE] = "none",
                                              [KILN_METADATA_COPYRIGHT] = "copyright",
                                              [KILN_METADATA_ALL] = "all",
                                              NULL};

#define OPTIONAL .presence = KILN_PARAM_OPTIONAL
#define OPTION(field) .name = #field, .offset = offsetof(struct kiln_job_options, field)

static const struct kiln_param params[] = {
    {OPTION(format), .type = KILN_PARAM_CHOICE, .choices = formats, OPTIONAL,
     .help = "The reply's format. By default it is chosen from Accept and the input's format"},
    {OPTION(quality), .type = KILN_PARAM_INT, .min = 1, .max = 100, OPTIONAL,
     .help = "Quality of a lossy format. Each format has its own default, chosen so that all look "
             "about the same"},
    {OPTION(lossless), .type = KILN_PARAM_BOOL, OPTIONAL,
     .help = "Write WebP, AVIF or JPEG XL without loss. It is the default for a lossless file that "
             "keeps its format"},
    {OPTION(effort), .type = KILN_PARAM_INT, .min = 0, .max = 9, OPTIONAL,
     .help = "A higher effort is slower, and gives a smaller PNG, TIFF, WebP, AVIF or JPEG XL"},
    {OPTION(max_bytes), .type = KILN_PARAM_INT, .min = 1, .max = INT32_MAX, OPTIONAL,
     .help = "Lower the quality until the file fits in this many bytes"},
    {OPTION(subsampling), .type = KILN_PARAM_CHOICE, .choices = subsamplings, OPTIONAL,
     .help = "Chroma subsampling of JPEG and AVIF replies; 420 by default"},
    {OPTION(progressive), .type = KILN_PARAM_BOOL, .help = "Write a progressive JPEG"},
    {OPTION(palette), .type = KILN_PARAM_BOOL, OPTIONAL,
     .help = "Write a PNG with at most 256 colours"},
    {OPTION(metadata), .type = KILN_PARAM_CHOICE, .choices = metadata_levels,
     .help = "The EXIF and XMP to keep: none, the author and copyright, or all except GPS. GIF, "
             "PNM and npy never carry any"},
    {OPTION(frame), .type = KILN_PARAM_INT, .min = 0, .max = INT32_MAX, OPTIONAL,
     .help = "Select one frame or page, counting from 0"},
    {OPTION(background), .type = KILN_PARAM_COLOR, .default_value = 0xffffffff,
     .help = "The colour that replaces transparency if the format has no alpha"},
    {OPTION(color), .type = KILN_PARAM_CHOICE, .choices = colors,
     .help = "Keep the colour space if the format allows, convert to sRGB, or ignore it and treat "
             "the samples as sRGB"},
    {OPTION(draw), .type = KILN_PARAM_BOOL,
     .help = "Return a picture of the result of an analysis or of flow"},
    /* Those of the whole job come last. */
    {OPTION(exact), .type = KILN_PARAM_BOOL,
     .help = "Make the reply identical on every device, which can be slower"},
    {OPTION(alpha), .type = KILN_PARAM_BOOL, OPTIONAL,
     .help =
         "Whether the last channel of a 2- or 4-channel npy is alpha. Default: true only for u8"},
    {OPTION(lenient), .type = KILN_PARAM_BOOL,
     .help = "Decode as much of a damaged file as possible, and fill the rest with grey"},
    {OPTION(timeout_ms), .type = KILN_PARAM_INT, .min = 1, .max = KILN_MAX_TIMEOUT_MS,
     .default_value = 30000,
     .help = "The job's deadline, counted from the end of the upload and including time in the "
             "queue. It is capped at the tenant's `max_timeout_ms`"},
    {OPTION(device), .type = KILN_PARAM_TEXT, OPTIONAL, .min_count = 1, .max_count = 100,
     .help = "The device to use, such as cuda:0, or a back end, such as cuda"},
};

struct kiln_params kiln_job_option_params(void)
{
    return (struct kiln_params)KILN_PARAMS(params);
}

static const struct kiln_param batch_params[] = {
    {.name = "stack",
     .offset = offsetof(struct kiln_batch_options, stack),
     .type = KILN_PARAM_BOOL,
     .help = "Answer with one npy array, with the images along a new first axis"},
    {.name = "transforms",
     .offset = offsetof(struct kiln_batch_options, transforms),
     .type = KILN_PARAM_BOOL,
     .help = "Add each file's Kiln-Transform to a tar, as .transforms.json, or to a stack, as a "
             "second array"},
};

struct kiln_params kiln_batch_option_params(void)
{
    return (struct kiln_params)KILN_PARAMS(batch_params);
}

struct kiln_params kiln_pipeline_option_params(void)
{
    return (struct kiln_params){kiln_params_find(kiln_batch_option_params(), "transforms"), 1};
}

struct kiln_params kiln_output_option_params(void)
{
    const struct kiln_param *exact = kiln_params_find(kiln_job_option_params(), "exact");
    return (struct kiln_params){params, (size_t)(exact - params)};
}

enum kiln_wish kiln_wish_of(int32_t flag)
{
    if (flag == KILN_UNSET)
        return KILN_WISH_NONE;
    return flag ? KILN_WISH_YES : KILN_WISH_NO;
}

static int32_t or_zero(int32_t value)
{
    return value == KILN_UNSET ? 0 : value;
}

enum kiln_status kiln_job_options_apply(const struct kiln_job_options *options,
                                        struct kiln_encoding *encoding, struct kiln_error *err)
{
    if (options->format != KILN_UNSET) {
        const struct kiln_codec *codec = kiln_codec_get((enum kiln_format)options->format);
        if (!codec || !codec->encode)
            return kiln_fail_param(err, "format",
                                   "This build of Kiln cannot write %s. Use jpeg, png or npy.",
                                   formats[options->format]);
    }
    encoding->format = options->format;
    encoding->quality = or_zero(options->quality);
    encoding->has_subsampling = options->subsampling != KILN_UNSET;
    encoding->subsampling = or_zero(options->subsampling);
    encoding->has_effort = options->effort != KILN_UNSET;
    encoding->effort = or_zero(options->effort);
    encoding->has_frame = options->frame != KILN_UNSET;
    encoding->frame = (uint32_t)or_zero(options->frame);
    encoding->max_bytes = (uint32_t)or_zero(options->max_bytes);
    encoding->lossless = kiln_wish_of(options->lossless);
    encoding->palette = kiln_wish_of(options->palette);
    encoding->metadata = (enum kiln_metadata_level)options->metadata;
    encoding->progressive = options->progressive;
    encoding->background = options->background;
    encoding->color = (enum kiln_color_mode)options->color;
    encoding->draw = options->draw;
    return KILN_OK;
}
