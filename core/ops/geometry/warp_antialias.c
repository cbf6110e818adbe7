#include "core/ops/geometry/warp_antialias.h"

#include <math.h>
#include <string.h>

#define HARMLESS_STEP 1.2   /* interpolation alone damps what would alias at this step */
#define MAX_STEP_SPREAD 4.0 /* beside the centre's; toward a horizon the step has no bound */
#define MAX_GRID_GROWTH 4.0 /* the grid's pixels, over those of the source or the result */
#define FAR_STEP 1e9

/* The source pixels that one step along the result's x (axis 0) or y passes at a point. */
static double step_at(const struct kiln_warp *warp, size_t axis, double x, double y)
{
    const double(*rows)[3] = warp->to_source;
    double w = rows[2][0] * x + rows[2][1] * y + rows[2][2];
    double square = 0;
    for (size_t i = 0; i < 2; i++) {
        double position = (rows[i][0] * x + rows[i][1] * y + rows[i][2]) / w;
        double slope = (rows[i][axis] - position * rows[2][axis]) / w;
        square += slope * slope;
    }
    return fmin(sqrt(square), FAR_STEP); /* also for NaN */
}

static double largest_step(const struct kiln_warp *warp, size_t axis)
{
    double right = warp->width - 1;
    double bottom = warp->height - 1;
    double largest = fmax(fmax(step_at(warp, axis, 0, 0), step_at(warp, axis, right, 0)),
                          fmax(step_at(warp, axis, 0, bottom), step_at(warp, axis, right, bottom)));
    return fmin(largest, MAX_STEP_SPREAD * step_at(warp, axis, right / 2, bottom / 2));
}

static struct kiln_resize_axis axis_between(uint32_t inputs, uint32_t outputs)
{
    return kiln_resize_whole_axis(inputs, outputs, KILN_FILTER_LANCZOS);
}

/* From the grid to the result. Their first and last pixels have the same centres, so nothing from
 * beyond a quad shows in its edge. */
static struct kiln_resize_axis axis_from_grid(uint32_t outputs, double step)
{
    if (step <= HARMLESS_STEP)
        return axis_between(outputs, outputs);
    double inputs = outputs == 1 ? ceil(step) : round((outputs - 1) * step) + 1;
    struct kiln_resize_axis axis = axis_between((uint32_t)fmin(inputs, KILN_MAX_SIDE), outputs);
    if (outputs > 1) {
        double spacing = (axis.inputs - 1.0) / (outputs - 1);
        axis.start = (1 - spacing) / 2;
        axis.extent = spacing * outputs;
    }
    return axis;
}

static bool resizes(const struct kiln_warp_resize *resize)
{
    return resize->across.inputs != resize->across.outputs ||
           resize->down.inputs != resize->down.outputs;
}

/* From a resize's input to its result. */
static struct kiln_map map_of(const struct kiln_warp_resize *resize)
{
    double x = resize->across.outputs / resize->across.extent;
    double y = resize->down.outputs / resize->down.extent;
    return kiln_map_axes(x, (0.5 - resize->across.start) * x - 0.5, y,
                         (0.5 - resize->down.start) * y - 0.5);
}

/* Makes the warp lead from the grid to the shrunken source. */
static void connect(struct kiln_warp_stages *stages)
{
    struct kiln_map from_grid = map_of(&stages->after);
    struct kiln_map to_shrunken = map_of(&stages->before);
    struct kiln_map map;
    memcpy(map.rows, stages->warp.to_source, sizeof map.rows);
    map = kiln_map_compose(&from_grid, &map);
    map = kiln_map_compose(&map, &to_shrunken);
    memcpy(stages->warp.to_source, map.rows, sizeof map.rows);
    stages->warp.width = stages->after.across.inputs;
    stages->warp.height = stages->after.down.inputs;
}

static struct kiln_resize_axis axis_shrunk_by(uint32_t inputs, double factor)
{
    return axis_between(inputs, (uint32_t)ceil(inputs / factor));
}

struct kiln_warp_stages kiln_warp_stages_plan(const struct kiln_warp *warp,
                                              struct kiln_shape source, bool antialias)
{
    double across = antialias ? fmax(largest_step(warp, 0), 1) : 1;
    double down = antialias ? fmax(largest_step(warp, 1), 1) : 1;
    double pixels = (double)warp->width * warp->height;
    double room = MAX_GRID_GROWTH * fmax((double)kiln_shape_pixels(source) / pixels, 1);
    /* The least factor on both steps that fits the grid in its room. No step goes below 1. */
    double excess = fmax(fmax(sqrt(across * down / room), fmax(across, down) / room), 1);
    struct kiln_warp_stages stages = {
        .source = source,
        .before = {axis_shrunk_by(source.width, excess), axis_shrunk_by(source.height, excess)},
        .warp = *warp,
        .after = {axis_from_grid(warp->width, across / excess),
                  axis_from_grid(warp->height, down / excess)},
    };
    if (resizes(&stages.before) || resizes(&stages.after))
        connect(&stages);
    return stages;
}

static struct kiln_shape sized(struct kiln_shape shape, uint32_t width, uint32_t height)
{
    return (struct kiln_shape){width, height, shape.channels, shape.depth};
}

/* `held` is the image between this resize and the warp. */
static void add_resize(const struct kiln_warp_resize *resize, struct kiln_shape held,
                       struct kiln_op_cost *total)
{
    if (!resizes(resize))
        return;
    struct kiln_shape input = sized(held, resize->across.inputs, resize->down.inputs);
    struct kiln_op_cost passes = kiln_resize_passes_cost(input, resize->across, resize->down);
    total->work_ns += kiln_pass_ns(input);
    total->scratch_bytes += passes.scratch_bytes + kiln_shape_bytes(held);
    total->table_bytes += passes.table_bytes;
}

struct kiln_op_cost kiln_warp_stages_cost(const struct kiln_warp_stages *stages)
{
    struct kiln_shape source = stages->source;
    struct kiln_shape grid = sized(source, stages->warp.width, stages->warp.height);
    struct kiln_op_cost total = {KILN_MAX(kiln_pass_ns(source), kiln_warp_ns(&stages->warp, grid))};
    add_resize(&stages->before,
               sized(source, stages->before.across.outputs, stages->before.down.outputs), &total);
    add_resize(&stages->after, grid, &total);
    return total;
}

static struct kiln_image run_resize(struct kiln_stream *stream, struct kiln_image image,
                                    const struct kiln_warp_resize *resize)
{
    return resizes(resize) ? kiln_resize_passes(stream, image, resize->across, resize->down)
                           : image;
}

struct kiln_image kiln_warp_stages_run(struct kiln_stream *stream, struct kiln_image image,
                                       const struct kiln_warp_stages *stages)
{
    struct kiln_image shrunken = run_resize(stream, image, &stages->before);
    return run_resize(stream, kiln_image_warp(stream, shrunken, &stages->warp), &stages->after);
}
