#include "core/ops/op.h"

static struct kiln_image apply(const struct kiln_op_run *run)
{
    return run->input;
}

const struct kiln_op kiln_op_convert = {
    .name = "convert",
    .summary = "Decodes the image and encodes it again, in the format asked for.",
    .apply = apply,
};
