#include "core/ops/color/layer.h"

enum {
    TILE_ROW_NS = 100, /* to start on one row of one tile, however narrow */
};

struct kiln_op_cost kiln_layer_cost(struct kiln_shape result, struct kiln_shape visible,
                                    const struct kiln_layer_placing *placement,
                                    struct kiln_color_conversion conversion)
{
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
                                   const struct kiln_layer_placing *placement,
                                   struct kiln_color_conversion conversion, double opacity)
{
    struct kiln_stream *stream = run->stream;
    struct kiln_image result = kiln_image_with_channels(stream, run->input, run->output.channels);
    if (!visible.buffer)
        return result;
    if (result.buffer == run->input.buffer)
        result = kiln_image_copy(stream, result);
    visible = kiln_image_convert_colors(stream, visible, conversion, result.shape.depth);
    kiln_image_blend(stream, result, visible, placement->across, placement->down, (float)opacity);
    return result;
}
