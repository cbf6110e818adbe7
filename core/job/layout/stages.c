/* Completes the arguments of a layout's steps, each time that they are planned. */
#include <math.h>
#include <stdio.h>

#include "core/job/job_state.h"
#include "core/job/layout/geometry.h"

/* Sets one step's parameters until one fails. */
struct stage_writer {
    struct kiln_value *value;
    struct kiln_error *err;
    enum kiln_status status;
};

static void set_text(struct stage_writer *writer, const char *name, const char *text)
{
    if (writer->status == KILN_OK)
        writer->status = kiln_args_set(writer->value->op->params, &writer->value->laid_out_args,
                                       name, text, writer->err);
}

/* A size that is cut short here is still far beyond the limits, which the step then applies. */
static void set(struct stage_writer *writer, const char *name, double number)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%.17g", fmin(number, INT32_MAX));
    set_text(writer, name, text);
}

static void set_size(struct stage_writer *writer, struct kiln_layout_size size)
{
    set(writer, "width", size.width);
    set(writer, "height", size.height);
}

/* A smart crop finds its own place. */
static void set_region(struct stage_writer *writer, struct kiln_layout_box box,
                       struct kiln_anchor anchor)
{
    set_size(writer, box.size);
    if (anchor.gravity == KILN_GRAVITY_SMART)
        return;
    set(writer, "x", box.x);
    set(writer, "y", box.y);
}

/* An image that gains no border gains no alpha either. */
static void set_canvas(struct stage_writer *writer, const struct kiln_layout_geometry *geometry)
{
    struct kiln_layout_box canvas = geometry->canvas;
    double across = canvas.size.width - geometry->window.size.width;
    double down = canvas.size.height - geometry->window.size.height;
    set(writer, "left", canvas.x);
    set(writer, "top", canvas.y);
    set(writer, "right", across - canvas.x);
    set(writer, "bottom", down - canvas.y);
    if (across > 0 || down > 0)
        set_text(writer, "background", "00000000");
}

static void set_watermark(struct stage_writer *writer, const struct kiln_layout *layout, double dpr)
{
    struct kiln_shape image = writer->value->edges[KILN_PART_IMAGE]->shape;
    struct kiln_watermark_geometry watermark =
        kiln_layout_watermark(layout, dpr, writer->value->edges[KILN_PART_OVERLAY]->shape, image);
    if (layout->watermark_scale > 0)
        set(writer, "scale", watermark.box.size.width / image.width);
    set(writer, "x", watermark.box.x);
    set(writer, "y", watermark.box.y);
    set(writer, "margin", watermark.gap.width);
    set(writer, "margin_y", watermark.gap.height);
}

/* What the first stage after the trim reads. */
static struct kiln_shape source_of(const struct kiln_value *value)
{
    struct kiln_shape source = value->edges[KILN_PART_IMAGE]->shape;
    for (; value->node; value = value->edges[KILN_PART_IMAGE])
        if (value->node->stage > KILN_LAYOUT_TRIM)
            source = value->edges[KILN_PART_IMAGE]->shape;
    return source;
}

static void set_stage(const struct kiln_job *job, struct stage_writer *writer)
{
    const struct kiln_value *value = writer->value;
    const struct kiln_layout *layout = kiln_spec_layout(job->spec);
    struct kiln_shape source = source_of(value);
    struct kiln_layout_geometry geometry =
        kiln_layout_geometry_of(layout, source, job->inputs[0].header.layers > 0);
    switch (value->node->stage) {
    case KILN_LAYOUT_TRIM:
        if (layout->trims_alpha && kiln_has_alpha(source) &&
            kiln_value_is(value, KILN_NODE_MEASURE))
            set_text(writer, "color", "00000000");
        break;
    case KILN_LAYOUT_CROP:
        set_region(writer, geometry.crop, layout->crop_anchor);
        break;
    case KILN_LAYOUT_SCALE:
        set_size(writer, geometry.scaled);
        break;
    case KILN_LAYOUT_WINDOW:
        set_region(writer, geometry.window, layout->anchor);
        break;
    case KILN_LAYOUT_CANVAS:
        set_canvas(writer, &geometry);
        break;
    default:
        set_watermark(writer, layout, geometry.dpr);
    }
}

enum kiln_status kiln_value_lay_out(struct kiln_job *job, struct kiln_value *value)
{
    if (value->node->stage == KILN_LAYOUT_NONE)
        return KILN_OK;
    struct kiln_bytes *args = &value->laid_out_args;
    args->size = 0;
    kiln_bytes_append(args, value->given_args.data, value->given_args.size);
    if (args->failed)
        return kiln_fail_memory(&job->result.error);
    struct stage_writer writer = {value, &job->result.error};
    set_stage(job, &writer);
    value->args = args->data;
    value->args_bytes = args->size;
    return writer.status;
}
