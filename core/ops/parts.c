/* The named parts of a request. */
#include "core/ops/op.h"

const char *kiln_part_name(enum kiln_part part)
{
    static const char *const names[KILN_PART_COUNT] = {"image",   "next",     "mask",
                                                       "overlay", "template", "points"};
    return names[part];
}

enum kiln_status kiln_part_check_size(const struct kiln_op_plan *step, enum kiln_part part,
                                      struct kiln_error *err)
{
    struct kiln_shape image = step->input;
    struct kiln_shape other = step->parts[part];
    if (other.width == 0 || (other.width == image.width && other.height == image.height))
        return KILN_OK;
    return kiln_fail_param(
        err, kiln_part_name(part),
        "The part '%s' is %ux%u, but the image is %ux%u. Send one of the image's size.",
        kiln_part_name(part), other.width, other.height, image.width, image.height);
}
