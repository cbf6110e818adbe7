#include "core/ops/geometry/smart.h"

#include <math.h>

#include "core/ops/geometry/resize_passes.h"

enum {
    THUMBNAIL_PIXELS = 4096,
};

static uint32_t thumbnail_side(uint32_t side, uint32_t other)
{
    uint32_t length = (uint32_t)lround(sqrt((double)THUMBNAIL_PIXELS * side / other));
    return KILN_CLAMP(length, 1, KILN_MIN(side, KILN_SALIENCY_MAX_SIDE));
}

static struct kiln_shape thumbnail_of(struct kiln_shape image)
{
    return (struct kiln_shape){thumbnail_side(image.width, image.height),
                               thumbnail_side(image.height, image.width), image.channels,
                               image.depth};
}

static struct kiln_resize_axis axis_of(uint32_t inputs, uint32_t outputs)
{
    return kiln_resize_whole_axis(inputs, outputs, KILN_FILTER_AREA);
}

void kiln_smart_add_cost(struct kiln_shape input, struct kiln_op_cost *total)
{
    struct kiln_shape small = thumbnail_of(input);
    struct kiln_op_cost passes = kiln_resize_passes_cost(input, axis_of(input.width, small.width),
                                                         axis_of(input.height, small.height));
    total->scratch_bytes = KILN_MAX(total->scratch_bytes, passes.scratch_bytes);
    total->table_bytes += passes.table_bytes;
    total->report_bytes += kiln_shape_bytes(small);
}

uint32_t kiln_smart_max_shrink_on_load(struct kiln_shape input)
{
    struct kiln_shape small = thumbnail_of(input);
    uint32_t ratio = KILN_MIN(input.width / small.width, input.height / small.height);
    uint32_t halvings = 0;
    for (; ratio >= 4; ratio /= 2) /* which leaves two pixels each way for one of the thumbnail */
        halvings++;
    return halvings;
}

void kiln_smart_measure(const struct kiln_op_run *run)
{
    struct kiln_shape small = thumbnail_of(kiln_planned_input(run));
    struct kiln_resize_axis across = axis_of(run->input.shape.width, small.width);
    struct kiln_resize_axis down = axis_of(run->input.shape.height, small.height);
    kiln_resize_allow_for_shrinkage(&run->shrinkage, &across, &down);
    struct kiln_smart_state *state = run->state;
    state->thumbnail =
        kiln_image_download(run->stream, kiln_resize_passes(run->stream, run->input, across, down));
}
