#include "core/ops/geometry/placing.h"

static bool has_position(const struct kiln_placing *placing)
{
    return placing->x != KILN_UNSET || placing->y != KILN_UNSET;
}

enum kiln_status kiln_placing_check(const struct kiln_placing *placing, struct kiln_error *err)
{
    if ((placing->margin > 0 || placing->margin_y > 0) && has_position(placing) && !placing->tile)
        return kiln_fail_param(err, placing->margin > 0 ? "margin" : "margin_y",
                               "x and y give the place exactly. Use margin with gravity or tile.");
    return kiln_gravity_check(placing->gravity, placing->x, placing->y, err);
}

/* Along one axis. */
struct overlap {
    int32_t in_layer;
    uint32_t layer_length;
    struct kiln_blend_span span;
};

static struct overlap single(int32_t start, int32_t layer, int32_t base)
{
    int32_t begin = KILN_MAX(start, 0);
    uint32_t length = (uint32_t)KILN_MAX(KILN_MIN(start + layer, base) - begin, 0);
    return (struct overlap){begin - start, length, {(uint32_t)begin, length, .period = length}};
}

static struct overlap repeated(int32_t start, int32_t layer, int32_t base, int32_t gap)
{
    int32_t period = layer + gap;
    int32_t phase = (-start % period + period) % period;
    int32_t first = phase < layer ? -phase : period - phase; /* of the copies that may show */
    if (first + period >= base)
        return single(first, layer, base);
    return (struct overlap){
        0, (uint32_t)layer, {0, (uint32_t)base, (uint32_t)phase, (uint32_t)period}};
}

static struct overlap overlap_of(const struct kiln_placing *placing, int32_t position,
                                 int32_t margin, enum kiln_alignment alignment, int32_t layer,
                                 int32_t base)
{
    int32_t inwards = (alignment == KILN_ALIGN_START) - (alignment == KILN_ALIGN_END);
    int32_t start = (int32_t)kiln_align(alignment, layer, base) + inwards * margin;
    if (has_position(placing))
        start = position == KILN_UNSET ? 0 : position;
    return placing->tile ? repeated(start, layer, base, margin) : single(start, layer, base);
}

struct kiln_layer_placing kiln_place(const struct kiln_placing *placing, struct kiln_shape layer,
                                     struct kiln_shape base)
{
    int32_t gravity = placing->gravity;
    if (gravity == KILN_UNSET)
        gravity = placing->tile ? KILN_GRAVITY_NORTHWEST : KILN_GRAVITY_CENTER;
    int32_t margin_y = placing->margin_y == KILN_UNSET ? placing->margin : placing->margin_y;
    struct overlap across =
        overlap_of(placing, placing->x, placing->margin, kiln_gravity_across(gravity),
                   (int32_t)layer.width, (int32_t)base.width);
    struct overlap down = overlap_of(placing, placing->y, margin_y, kiln_gravity_down(gravity),
                                     (int32_t)layer.height, (int32_t)base.height);
    return (struct kiln_layer_placing){
        .visible = {across.in_layer, down.in_layer, across.layer_length, down.layer_length},
        .across = across.span,
        .down = down.span,
    };
}
