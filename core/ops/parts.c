/* The named parts of a request. */
#include "core/ops/op.h"

const char *kiln_part_name(enum kiln_part part)
{
    static const char *const names[KILN_PART_COUNT] = {"image",   "next",     "mask",
                                                       "overlay", "template", "points"};
    return names[part];
}

enum kiln_status kiln_fail_long_clip(struct kiln_error *err)
{
    kiln_fail_too_large(err, KILN_MAX_NEXT_PARTS, KILN_MAX_NEXT_PARTS + 1,
                        "The form has more than %d parts named 'next'. Send the rest in another "
                        "request, with this one's reply as 'points'.",
                        KILN_MAX_NEXT_PARTS);
    return kiln_error_blame(err, kiln_part_name(KILN_PART_NEXT));
}

void kiln_error_name_next(struct kiln_error *err, struct kiln_clip_pair pair)
{
    if (pair.count > 1)
        kiln_error_prefix(err, "Part 'next' %u of %u: ", pair.index + 1, pair.count);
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
