#include "core/ops/op.h"

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    (void)step;
    return (struct kiln_op_cost){.returns_input = true};
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    return run->input;
}

/* The operation has no kernel, so these test the JPEG decoder and encoder. */
static const struct kiln_known_answer answers[] = {
    {"jpeg rgb", "convert", 3, KILN_U8, 0xe8b2f93ab39e2cd6, .jpeg = true},
    {"jpeg progressive", "convert", 3, KILN_U8, 0xe8b2f93ab39e2cd6, .jpeg = true,
     .progressive = true},
    {"jpeg grey", "flip", 1, KILN_U8, 0x183a6705f96204ab, .jpeg = true},
    {"jpeg large", "pyr_down levels=3", 1, KILN_U8, 0x1a05239f911d2cca, .jpeg = true,
     .large = true},
};

const struct kiln_op kiln_op_convert = {
    .name = "convert",
    .summary = "Converts the image to another format.",
    .details =
        "Choose the format with the `format` option. The image is turned upright. Its pixels are "
        "otherwise unchanged, unless the format cannot hold their depth or alpha.",
    .cost = cost,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
