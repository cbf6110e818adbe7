#include "core/image/templates.h"
#include "core/ops/op.h"
#include "kernels/adjust/adjust.kernel.h"

struct adjust_args {
    double brightness, contrast, saturation, gamma;
    bool invert;
};

#define FACTOR(field, least, text)                                                                 \
    {                                                                                              \
        .name = #field, .help = (text), .type = KILN_PARAM_FLOAT, .min = (least), .max = 100,      \
        .default_value = 1, .offset = offsetof(struct adjust_args, field)                          \
    }

static const struct kiln_param params[] = {
    FACTOR(brightness, 0, "Multiplies the colours: 0 gives black"),
    FACTOR(contrast, 0, "Multiplies their distance from mid-grey: 0 gives flat grey"),
    FACTOR(saturation, 0, "Multiplies their distance from the pixel's own grey: 0 removes colour"),
    FACTOR(gamma, 0.01, "Raises them to the power 1 / gamma: above 1, mid-tones get lighter"),
    {.name = "invert",
     .help = "Makes a negative",
     .type = KILN_PARAM_BOOL,
     .offset = offsetof(struct adjust_args, invert)},
};

static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct adjust_args *args = run->args;
    struct kiln_adjust_params p = {
        .source = run->input.shape,
        .target = run->input.shape,
        .brightness = (float)args->brightness,
        .contrast = (float)args->contrast,
        .saturation = run->input.shape.channels < 3 ? 1 : (float)args->saturation,
        .exponent = (float)(1 / args->gamma),
        .invert = args->invert,
    };
    return kiln_image_compute(run->stream, &kiln_kernel_adjust, run->input, &p, sizeof p);
}

static const struct kiln_known_answer answers[] = {
    {"adjust f32 rgba", "adjust brightness=1.1 contrast=1.3 saturation=0.6 gamma=2.2 invert", 4,
     KILN_F32, 0xd9b2e22b01faf593},
};

const struct kiln_op kiln_op_adjust = {
    .name = "adjust",
    .summary = "Changes brightness, contrast, saturation and gamma, or inverts the colours.",
    .details = "They apply in the table's order, with black as 0 and white as 1. A factor of 1 "
               "changes nothing, and alpha is kept. Integer depths clip after each, and round "
               "once. `f32` never clips, and `gamma` keeps a negative value's sign.\n\n"
               "`brightness`, `contrast` and `invert` are those of CSS filters. `brightness` and "
               "`saturation` are those of Pillow's `ImageEnhance`, whose contrast turns about the "
               "image's mean instead. A pixel's grey is that of `gray`.",
    .params = KILN_PARAMS(params),
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
