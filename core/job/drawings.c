/* Chooses the size at which a drawing, such as an SVG, becomes pixels. Steps are planned for its
 * own size, and those that scale it are then handed it at the size that they would give it. */
#include <math.h>

#include "core/job/job_state.h"

/* The largest that any step wants; or 0, if anything needs the drawing at its own size. */
static struct kiln_shape wanted_size(const struct kiln_job *job, const struct kiln_job_input *input)
{
    struct kiln_shape largest = {0};
    KILN_FOREACH_OUTPUT (output, job)
        if (kiln_output_shows_image(output) && kiln_output_image(output)->input == input)
            return (struct kiln_shape){0};
    KILN_FOREACH_VALUE (value, job) {
        for (enum kiln_part part = 0; value->needed && part < KILN_IMAGE_PART_COUNT; part++) {
            if (!value->edges[part] || value->edges[part]->input != input ||
                kiln_value_reads_no_pixels(value))
                continue;
            struct kiln_op_plan plan = kiln_value_plan(job, value);
            struct kiln_shape size = {0};
            if (!value->op->scaled_size || !value->op->scaled_size(&plan, part, &size))
                return (struct kiln_shape){0};
            largest.width = KILN_MAX(largest.width, size.width);
            largest.height = KILN_MAX(largest.height, size.height);
        }
    }
    return largest;
}

/* A step that crops may scale beyond the limits. It then does the rest of the scaling itself. */
static struct kiln_shape within_limits(struct kiln_shape size, const struct kiln_limits *limits)
{
    double side = KILN_MIN(limits->max_side, KILN_MAX_DRAWN_SIDE);
    double scale = fmin(side / KILN_MAX(size.width, size.height),
                        sqrt((double)limits->max_pixels / (double)kiln_shape_pixels(size)));
    if (scale >= 1)
        return size;
    return (struct kiln_shape){(uint32_t)fmax(size.width * scale, 1),
                               (uint32_t)fmax(size.height * scale, 1)};
}

bool kiln_job_size_drawings(struct kiln_job *job)
{
    bool any = false;
    KILN_FOREACH_INPUT (input, job) {
        if (input->header.layers == 0)
            continue;
        struct kiln_shape size = wanted_size(job, input);
        if (size.width > 0)
            size = within_limits(size, &job->spec->limits);
        input->header.drawn_width = size.width;
        input->header.drawn_height = size.height;
        any |= size.width > 0;
    }
    return any;
}
