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
     .help = "The reply's format; by default from Accept, else the input's, else JPEG or PNG"},
    {OPTION(quality), .type = KILN_PARAM_INT, .min = 1, .max = 100, OPTIONAL,
     .help = "Quality of a lossy reply. Each format has its own default, and all look alike"},
    {OPTION(lossless), .type = KILN_PARAM_BOOL, OPTIONAL,
     .help = "Keep every pixel in WebP, AVIF and JPEG XL; the default for a lossless file that "
             "keeps its format"},
    {OPTION(effort), .type = KILN_PARAM_INT, .min = 0, .max = 9, OPTIONAL,
     .help = "More takes longer, and gives a smaller PNG, TIFF, WebP, AVIF or JPEG XL"},
    {OPTION(max_bytes), .type = KILN_PARAM_INT, .min = 1, .max = INT32_MAX, OPTIONAL,
     .help = "Lower the quality until the file has at most so many bytes"},
    {OPTION(subsampling), .type = KILN_PARAM_CHOICE, .choices = subsamplings, OPTIONAL,
     .help = "Chroma subsampling of JPEG and AVIF replies; 420 by default"},
    {OPTION(progressive), .type = KILN_PARAM_BOOL, .help = "Write a JPEG as a progressive one"},
    {OPTION(palette), .type = KILN_PARAM_BOOL, OPTIONAL,
     .help = "Write a PNG with at most 256 colours"},
    {OPTION(metadata), .type = KILN_PARAM_CHOICE, .choices = metadata_levels,
     .help = "The EXIF and XMP to keep: none, the author and copyright, or all but GPS. GIF, PNM "
             "and npy hold none"},
    {OPTION(frame), .type = KILN_PARAM_INT, .min = 0, .max = INT32_MAX, OPTIONAL,
     .help = "Take one frame or page, from 0"},
    {OPTION(background), .type = KILN_PARAM_COLOR, .default_value = 0xffffffff,
     .help = "The colour under transparency that the reply's format cannot hold"},
    {OPTION(color), .type = KILN_PARAM_CHOICE, .choices = colors,
     .help = "Keep the image's colour space where the reply can state it, convert to sRGB, or "
             "ignore it and take the samples as sRGB"},
    {OPTION(draw), .type = KILN_PARAM_BOOL, .help = "Answer an analysis with a picture"},
    /* Those of the whole job come last. */
    {OPTION(exact), .type = KILN_PARAM_BOOL,
     .help = "Take no shortcut, so that the reply's bytes are the same on every device"},
    {OPTION(alpha), .type = KILN_PARAM_BOOL, OPTIONAL,
     .help = "Whether the last of 2 or 4 channels of an npy is alpha; by default only in u8"},
    {OPTION(lenient), .type = KILN_PARAM_BOOL,
     .help = "Show what a damaged file has, with grey for the missing pixels"},
    {OPTION(timeout_ms), .type = KILN_PARAM_INT, .min = 1, .max = KILN_MAX_TIMEOUT_MS,
     .default_value = 30000,
     .help = "The job's deadline, from the end of the upload, queue included. One beyond the "
             "tenant's `max_timeout_ms` is shortened to that"},
    {OPTION(device), .type = KILN_PARAM_TEXT, OPTIONAL, .min_count = 1, .max_count = 100,
     .help = "A device's id, such as cuda:0, or a back end's name"},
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
