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
    FACTOR(brightness, 0, "Brightness factor; 0 gives black"),
    FACTOR(contrast, 0, "Contrast factor; 0 gives plain grey"),
    FACTOR(saturation, 0, "Saturation factor; 0 removes all colour"),
    FACTOR(gamma, 0.01, "Raises values to the power 1 / gamma; above 1, mid-tones get lighter"),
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
    .details = "The adjustments apply in the order listed, on a scale where black is 0 and white "
               "is 1. A value of 1 changes nothing, and alpha is kept. Integer depths are clipped "
               "after each adjustment, and rounded at the end. `f32` is never clipped, and `gamma` "
               "keeps the sign of a negative value.\n\n"
               "`brightness`, `contrast` and `invert` match the CSS filters. `brightness` and "
               "`saturation` match Pillow's `ImageEnhance`, but its contrast pivots on the image's "
               "mean instead of mid-grey.",
    .params = KILN_PARAMS(params),
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
