#include "core/ops/geometry/sampling.h"

const char *const kiln_warp_filter_names[] = {"linear", "cubic", "nearest", NULL};
const char *const kiln_warp_border_names[] = {"background", "replicate", "mirror", "wrap", NULL};

enum kiln_status kiln_sampling_check(const struct kiln_sampling_args *args, struct kiln_error *err)
{
    if (!args->background.is_set || args->border == KILN_BORDER_BACKGROUND)
        return KILN_OK;
    return kiln_fail_param(err, "background",
                           "border=%s shows no background. Leave out one of the two.",
                           kiln_warp_border_names[args->border]);
}

struct kiln_warp kiln_sampling_warp(const struct kiln_sampling_args *args, struct kiln_shape output)
{
    return (struct kiln_warp){.width = output.width,
                              .height = output.height,
                              .background = args->background.color,
                              .filter = (enum kiln_warp_filter)args->filter,
                              .border = (enum kiln_warp_border)args->border};
}
