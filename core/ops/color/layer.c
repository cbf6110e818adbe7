#include "core/ops/color/layer.h"

enum {
    TILE_ROW_NS = 100, /* to start on one row of one tile, however narrow */
};

/* A layer that a step draws itself has no part `overlay`, and so counts as sRGB. */
static struct kiln_color_conversion
conversion_of(const struct kiln_color_space *const spaces[KILN_IMAGE_PART_COUNT])
{
    return (struct kiln_color_conversion){spaces[KILN_PART_OVERLAY], spaces[KILN_PART_IMAGE]};
}

struct kiln_op_cost kiln_layer_cost(const struct kiln_op_plan *step, struct kiln_shape visible,
                                    const struct kiln_layer_placing *placement)
{
    struct kiln_shape result = step->output;
    struct kiln_color_conversion conversion = conversion_of(step->spaces);
    uint64_t tile_rows =
        (uint64_t)placement->down.length * (placement->across.length / placement->across.period);
    struct kiln_op_cost cost = {
        .work_ns = KILN_MAX(kiln_pass_ns(result), kiln_pass_ns(visible)) + tile_rows * TILE_ROW_NS,
        .scratch_bytes = kiln_blend_scratch_bytes(result, visible),
    };
    if (conversion.from != conversion.to) {
        visible.depth = result.depth;
        cost.work_ns += kiln_conversion_ns(conversion, visible);
        cost.scratch_bytes += kiln_shape_bytes(visible);
        cost.table_bytes = kiln_conversion_table_bytes(conversion);
    }
    return cost;
}

struct kiln_image kiln_layer_apply(const struct kiln_op_run *run, struct kiln_image visible,
                                   const struct kiln_layer_placing *placement, double opacity)
{
    struct kiln_stream *stream = run->stream;
    struct kiln_image result = kiln_image_with_channels(stream, run->input, run->output.channels);
    if (!visible.buffer)
        return result;
    if (result.buffer == run->input.buffer)
        result = kiln_image_copy(stream, result);
    visible =
        kiln_image_convert_colors(stream, visible, conversion_of(run->spaces), result.shape.depth);
    kiln_image_blend(stream, result, visible, placement->across, placement->down, (float)opacity);
    return result;
}
