#include "core/image/levels.h"
#include "core/ops/op.h"

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)err;
    output->channels = kiln_gray_channels(step->input);
    return KILN_OK;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    return kiln_image_with_channels(run->stream, run->input, run->output.channels);
}

static const struct kiln_known_answer answers[] = {
    {"gray s16 rgba", "gray", 4, KILN_S16, 0xbe4d8363b5b2e8d2},
};

const struct kiln_op kiln_op_gray = {
    .name = "gray",
    .summary = "Converts the image to grey.",
    .details = "Grey is 0.299 R + 0.587 G + 0.114 B (BT.601). For `u8` and `u16`, that equals "
               "OpenCV's `cvtColor`. Alpha is kept, and a grey image is unchanged.",
    .plan = plan,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
    .band_rule = KILN_BAND_WHOLE,
};
