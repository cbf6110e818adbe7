/* round() takes a half away from zero, and rint() takes it to the even side. */
#include "core/job/layout/geometry.h"

#include <math.h>

struct layout_scale {
    double x, y, dpr;
};

static struct kiln_layout_size turned(struct kiln_layout_size size, uint32_t quarter_turns)
{
    return quarter_turns % 2 ? (struct kiln_layout_size){size.height, size.width} : size;
}

static double offset_in(double outer, double offset, double dpr)
{
    return rint(offset * (fabs(offset) >= 1 ? dpr : outer));
}

static double start_of(enum kiln_alignment alignment, double inner, double outer, double offset)
{
    if (alignment == KILN_ALIGN_MIDDLE)
        return rint((outer - inner + 1) / 2) + offset;
    return alignment == KILN_ALIGN_START ? offset : outer - inner - offset;
}

/* The box may reach outside. */
static struct kiln_layout_box place(struct kiln_anchor anchor, struct kiln_layout_size inner,
                                    struct kiln_layout_size outer, double dpr)
{
    if (anchor.gravity == KILN_ANCHOR_FOCUS)
        return (struct kiln_layout_box){rint(outer.width * anchor.x) - floor(inner.width / 2),
                                        rint(outer.height * anchor.y) - floor(inner.height / 2),
                                        inner};
    return (struct kiln_layout_box){start_of(kiln_gravity_across(anchor.gravity), inner.width,
                                             outer.width, offset_in(outer.width, anchor.x, dpr)),
                                    start_of(kiln_gravity_down(anchor.gravity), inner.height,
                                             outer.height, offset_in(outer.height, anchor.y, dpr)),
                                    inner};
}

static double clamp(double value, double least, double most)
{
    return fmax(least, fmin(value, most));
}

static struct kiln_layout_box place_inside(struct kiln_anchor anchor, struct kiln_layout_size inner,
                                           struct kiln_layout_size outer, double dpr)
{
    struct kiln_layout_box box = place(anchor, inner, outer, dpr);
    box.x = clamp(box.x, 0, outer.width - inner.width);
    box.y = clamp(box.y, 0, outer.height - inner.height);
    return box;
}

static double cropped_side(double asked, double side)
{
    if (asked == 0)
        return side;
    return fmin(asked >= 1 ? trunc(asked) : fmax(round(side * asked), 1), side);
}

/* From the turned and flipped image, of size `whole`, back to the source. */
static struct kiln_layout_box unturned(const struct kiln_layout *layout, struct kiln_layout_box box,
                                       struct kiln_layout_size whole)
{
    if (layout->flips_x)
        box.x = whole.width - box.x - box.size.width;
    if (layout->flips_y)
        box.y = whole.height - box.y - box.size.height;
    for (uint32_t i = 0; i < layout->quarter_turns % 4; i++) {
        box = (struct kiln_layout_box){box.y, whole.width - box.x - box.size.width,
                                       turned(box.size, 1)};
        whole = turned(whole, 1);
    }
    return box;
}

/* The factors by which each side must shrink to have the size that is asked for. */
static struct layout_scale asked_shrink(const struct kiln_layout *layout,
                                        struct kiln_layout_size image)
{
    double width = layout->width ? layout->width : image.width;
    double height = layout->height ? layout->height : image.height;
    double x = image.width / width;
    double y = image.height / height;
    enum kiln_sizing sizing = layout->sizing;
    if (sizing == KILN_SIZING_AUTO)
        sizing =
            (image.width >= image.height) == (width >= height) ? KILN_SIZING_FILL : KILN_SIZING_FIT;
    if (sizing != KILN_SIZING_FORCE) {
        double of_both = sizing == KILN_SIZING_FIT ? fmax(x, y) : fmin(x, y);
        x = y = !layout->width ? y : !layout->height ? x : of_both;
    }
    return (struct layout_scale){x / layout->zoom_x, y / layout->zoom_y, layout->dpr};
}

static struct layout_scale scale_of(const struct kiln_layout *layout, struct kiln_layout_size image,
                                    bool is_drawing)
{
    struct layout_scale shrink = asked_shrink(layout, image);
    if (!layout->enlarges && !is_drawing) {
        double least = fmin(fmin(shrink.x, shrink.y), 1);
        shrink.x /= least;
        shrink.y /= least;
        if (!layout->extension.is_on)
            shrink.dpr /= least;
        shrink.dpr = fmin(shrink.dpr, fmin(shrink.x, shrink.y));
    }
    if (layout->min_width && image.width / layout->min_width < shrink.x) {
        shrink.y /= shrink.x / (image.width / layout->min_width);
        shrink.x = image.width / layout->min_width;
    }
    if (layout->min_height && image.height / layout->min_height < shrink.y) {
        shrink.x /= shrink.y / (image.height / layout->min_height);
        shrink.y = image.height / layout->min_height;
    }
    return (struct layout_scale){1 / fmin(shrink.x / shrink.dpr, image.width),
                                 1 / fmin(shrink.y / shrink.dpr, image.height), shrink.dpr};
}

/* fill-down keeps the target's proportions where the image is too small for its size. */
static struct kiln_layout_size window_size(const struct kiln_layout *layout,
                                           struct kiln_layout_size scaled,
                                           struct kiln_layout_size target)
{
    struct kiln_layout_size size = target;
    if (layout->sizing == KILN_SIZING_FILL_DOWN && !layout->enlarges) {
        double across = target.width / scaled.width;
        double down = target.height / scaled.height;
        if (across > down && across > 1)
            size = (struct kiln_layout_size){scaled.width,
                                             round(scaled.width * (target.height / target.width))};
        else if (down > across && down > 1)
            size = (struct kiln_layout_size){round(scaled.height * (target.width / target.height)),
                                             scaled.height};
    }
    return (struct kiln_layout_size){size.width > 0 ? fmin(size.width, scaled.width) : scaled.width,
                                     size.height > 0 ? fmin(size.height, scaled.height)
                                                     : scaled.height};
}

static struct kiln_layout_size with_aspect_of(struct kiln_layout_size size,
                                              struct kiln_layout_size target)
{
    if (target.width == 0 || target.height == 0)
        return size;
    double across = target.width / size.width;
    double down = target.height / size.height;
    if (down > across)
        size.height = round(size.width * (target.height / target.width));
    else if (across > down)
        size.width = round(size.height * (target.width / target.height));
    return size;
}

static void extend(struct kiln_layout_box *canvas, const struct kiln_extension *extension,
                   struct kiln_layout_size size, double dpr)
{
    if (!extension->is_on)
        return;
    size.width = fmax(size.width, canvas->size.width);
    size.height = fmax(size.height, canvas->size.height);
    struct kiln_layout_box inner = place_inside(extension->anchor, canvas->size, size, dpr);
    *canvas = (struct kiln_layout_box){canvas->x + inner.x, canvas->y + inner.y, size};
}

static void pad(struct kiln_layout_box *canvas, const int32_t padding[4], double dpr)
{
    double top = rint(padding[0] * dpr);
    double left = rint(padding[3] * dpr);
    canvas->x += left;
    canvas->y += top;
    canvas->size.width += left + rint(padding[1] * dpr);
    canvas->size.height += top + rint(padding[2] * dpr);
}

/* All but the crop, which has left `image`. */
static struct kiln_layout_geometry frame(const struct kiln_layout *layout,
                                         struct kiln_layout_size image, struct layout_scale scale)
{
    struct kiln_layout_size scaled = {fmax(round(image.width * scale.x), 1),
                                      fmax(round(image.height * scale.y), 1)};
    struct kiln_layout_size target = {round(layout->width * (scale.dpr * layout->zoom_x)),
                                      round(layout->height * (scale.dpr * layout->zoom_y))};
    struct kiln_layout_size window = window_size(layout, scaled, target);
    struct kiln_layout_box canvas = {.size = window};
    extend(&canvas, &layout->extension, target, scale.dpr);
    extend(&canvas, &layout->aspect_extension, with_aspect_of(window, target), scale.dpr);
    pad(&canvas, layout->padding, scale.dpr);
    return (struct kiln_layout_geometry){
        .scaled = turned(scaled, layout->quarter_turns),
        .window = place_inside(layout->anchor, window, scaled, scale.dpr),
        .canvas = canvas,
        .dpr = scale.dpr,
    };
}

struct kiln_layout_geometry kiln_layout_geometry_of(const struct kiln_layout *layout,
                                                    struct kiln_shape source, bool is_drawing)
{
    struct kiln_layout_size whole =
        turned((struct kiln_layout_size){source.width, source.height}, layout->quarter_turns);
    struct kiln_layout_size image = {cropped_side(layout->crop_width, whole.width),
                                     cropped_side(layout->crop_height, whole.height)};
    struct layout_scale scale = scale_of(layout, image, is_drawing);
    struct kiln_layout_geometry geometry = frame(layout, image, scale);
    double longer = fmax(geometry.canvas.size.width, geometry.canvas.size.height);
    if (layout->max_side && longer > layout->max_side) {
        double less = layout->max_side / longer;
        geometry = frame(layout, image,
                         (struct layout_scale){scale.x * less, scale.y * less, scale.dpr * less});
    }
    geometry.crop = unturned(layout, place_inside(layout->crop_anchor, image, whole, 1), whole);
    return geometry;
}

/* The height follows from the width, as it does in `overlay`. */
static struct kiln_layout_size watermark_size(double scale, struct kiln_layout_size own,
                                              struct kiln_layout_size image)
{
    if (scale == 0)
        return own;
    double shrink = fmax(own.width / fmax(rint(image.width * scale), 1),
                         own.height / fmax(rint(image.height * scale), 1));
    double width = fmax(round(own.width / shrink), 1);
    return (struct kiln_layout_size){width, fmax(round(own.height * width / own.width), 1)};
}

/* An odd number of tiles covers the side, so that one is in the middle. Each has half of the gap
 * before it. */
static double first_tile(double tile, double gap, double side)
{
    double period = tile + gap;
    double count = ceil(side / period);
    count += fmod(count, 2) == 0;
    return floor(gap / 2) - floor((count * period - side) / 2);
}

struct kiln_watermark_geometry kiln_layout_watermark(const struct kiln_layout *layout, double dpr,
                                                     struct kiln_shape watermark,
                                                     struct kiln_shape image)
{
    struct kiln_anchor anchor = layout->watermark_anchor;
    struct kiln_layout_size outer = {image.width, image.height};
    struct kiln_layout_size size =
        watermark_size(layout->watermark_scale,
                       (struct kiln_layout_size){watermark.width, watermark.height}, outer);
    if (anchor.gravity == KILN_ANCHOR_TILED) {
        /* A wider gap would show the same single tile. */
        struct kiln_layout_size gap = {
            clamp(offset_in(outer.width, anchor.x, dpr), 0, outer.width),
            clamp(offset_in(outer.height, anchor.y, dpr), 0, outer.height)};
        return (struct kiln_watermark_geometry){{first_tile(size.width, gap.width, outer.width),
                                                 first_tile(size.height, gap.height, outer.height),
                                                 size},
                                                gap};
    }
    struct kiln_layout_box box = place(anchor, size, outer, dpr);
    box.x = clamp(box.x, 1 - size.width, outer.width - 1);
    box.y = clamp(box.y, 1 - size.height, outer.height - 1);
    return (struct kiln_watermark_geometry){box};
}
