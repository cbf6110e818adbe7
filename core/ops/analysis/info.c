#include "core/ops/op.h"

struct info_result {
    const char *format;
    uint32_t channels;
    const char *depth;
    uint32_t orientation;
    uint32_t frames;
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct info_result, format), .type = KILN_FIELD_TEXT,
     .help = "The file's format, such as jpeg"},
    {KILN_FIELD(struct info_result, channels), .type = KILN_FIELD_UINT, .min = 1,
     .max = KILN_MAX_CHANNELS, .help = "1 grey, 2 grey and alpha, 3 RGB, 4 RGBA"},
    {KILN_FIELD(struct info_result, depth), .type = KILN_FIELD_TEXT, .choices = kiln_depth_names,
     .help = "The type of a sample"},
    {KILN_FIELD(struct info_result, orientation), .type = KILN_FIELD_UINT, .min = KILN_UPRIGHT,
     .max = KILN_TURN_270_CLOCKWISE, .help = "The file's EXIF orientation; 1 is upright"},
    {KILN_FIELD(struct info_result, frames), .type = KILN_FIELD_UINT,
     .help = "Number of frames or pages"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    struct info_result result = {
        .format = kiln_codec_get(run->header->format)->name,
        .channels = run->output.channels,
        .depth = kiln_depth_name(run->output.depth),
        .orientation = run->header->orientation,
        .frames = run->header->frames,
    };
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
}

const struct kiln_op kiln_op_info = {
    .name = "info",
    .summary = "Describes the image by reading only its header.",
    .details = "No pixels are decoded, so damage later in the file is not detected. `width` and "
               "`height` describe the upright image. In a pipeline, the size, channels and depth "
               "describe the result of the previous steps.",
    .results = KILN_FIELDS(results),
    .report = report,
    .band_rule = KILN_BAND_WHOLE,
};
