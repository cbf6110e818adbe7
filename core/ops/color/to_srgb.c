#include "core/ops/color/to_srgb.h"

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_color_conversion conversion = {step->spaces[KILN_PART_IMAGE], NULL};
    return (struct kiln_op_cost){.work_ns = kiln_conversion_ns(conversion, step->input),
                                 .table_bytes = kiln_conversion_table_bytes(conversion)};
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    struct kiln_color_conversion conversion = {run->spaces[KILN_PART_IMAGE], NULL};
    return kiln_image_convert_colors(run->stream, run->input, conversion, run->output.depth);
}

const struct kiln_op kiln_op_to_srgb = {.name = "to_srgb", .cost = cost, .apply = apply};
