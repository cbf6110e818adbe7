#include "core/job/spec.h"

static bool node_is_sound(const struct kiln_job_spec *spec, uint32_t index)
{
    const struct kiln_node *node = &kiln_spec_nodes(spec)[index];
    const struct kiln_op *op = kiln_op_at(node->op);
    if (!op ||
        kiln_spec_args_offset(spec) + node->args_offset_bytes + node->args_bytes > spec->bytes)
        return false;
    if (node->stage >= (spec->has_layout ? KILN_LAYOUT_STAGE_COUNT : 1) ||
        (node->stage == KILN_LAYOUT_WATERMARK && node->edges[KILN_PART_OVERLAY] == KILN_ABSENT))
        return false;
    uint32_t required = op->required_parts | KILN_PART_BIT(KILN_PART_IMAGE);
    for (uint32_t edge = 0; edge < KILN_EDGE_COUNT; edge++) {
        uint32_t value = node->edges[edge];
        if (value == KILN_ABSENT ? required & KILN_PART_BIT(edge)
                                 : value >= spec->input_count + index)
            return false;
    }
    return node->output == KILN_ABSENT || node->output < spec->output_count;
}

static bool order_is_sound(const struct kiln_format_order *order)
{
    for (size_t i = 0; i < KILN_COUNT(order->preferred); i++)
        if (order->preferred[i] >= KILN_FORMAT_COUNT)
            return false;
    return order->preferred_count <= KILN_COUNT(order->preferred);
}

bool kiln_spec_is_sound(const struct kiln_job_spec *spec, uint64_t body_bytes)
{
    size_t layout_bytes = spec->has_layout ? sizeof(struct kiln_layout) : 0;
    if (spec->input_count == 0 || spec->output_count == 0 ||
        spec->output_count > KILN_MAX_OUTPUTS || spec->bytes > KILN_MAX_SPEC_BYTES ||
        kiln_spec_args_offset(spec) + layout_bytes > spec->bytes)
        return false;
    for (uint32_t i = 0; i < spec->input_count; i++) {
        struct kiln_extent extent = kiln_spec_inputs(spec)[i].extent;
        if (extent.offset > body_bytes || extent.size > body_bytes - extent.offset)
            return false;
    }
    for (uint32_t i = 0; i < spec->node_count; i++)
        if (!node_is_sound(spec, i))
            return false;
    uint32_t value_count = spec->input_count + spec->node_count;
    for (uint32_t i = 0; i < spec->output_count; i++) {
        const struct kiln_output *output = &kiln_spec_outputs(spec)[i];
        if (output->image >= value_count || !order_is_sound(&output->encoding.order) ||
            output->encoding.metadata >= KILN_METADATA_LEVEL_COUNT ||
            output->encoding.color >= KILN_COLOR_MODE_COUNT ||
            (uint32_t)output->first_report + output->report_count > value_count)
            return false;
    }
    return true;
}

enum kiln_status kiln_error_name_output(struct kiln_error *err, const char *name)
{
    return name[0] ? kiln_error_prefix(err, "Output '%s': ", name) : err->status;
}
