/* Antialiased marks with a dark outline, which shows them on any background.
 *
 * Marks are first traced into a layer that keeps, for each pixel, how deep it lies inside the
 * nearest stroke. That is a maximum, so the order of the marks cannot matter. A second kernel
 * turns depth into outline and ink. */
#ifndef KILN_KERNELS_DRAW_DRAW_H
#define KILN_KERNELS_DRAW_DRAW_H

#include "kernels/common/atomics.h"
#include "kernels/common/maths.h"

#define KILN_TRACE_GROUP 64
#define KILN_INK_GROUP_X 32
#define KILN_INK_GROUP_Y 4
#define KILN_DEPTH_STEPS 64 /* a pixel */
#define KILN_NO_WORD 0xffffffffU

enum kiln_mark {
    KILN_MARK_RING,
    KILN_MARK_LINE,
    KILN_MARK_ARROW,
    KILN_MARK_BOX,
    KILN_MARK_DIAL, /* a line, and the circle that has it as a radius */
};

/* trace_marks takes the records, the count and the zeroed layer, which has a word for each pixel:
 * twice the depth, plus 1 unless the mark has failed. A group traces a mark.
 * ink_marks takes the layer and the canvas. A thread writes a pixel. */
struct kiln_draw_params {
    struct kiln_shape canvas;
    uint32_t mark; /* enum kiln_mark */
    uint32_t capacity;
    uint32_t count_word; /* or KILN_NO_WORD, when the list is full */
    uint32_t first_word, record_words;
    uint32_t flag_word; /* or KILN_NO_WORD */
    uint32_t packed;
    uint32_t ink, failed_ink; /* 0xBBGGRR */
    float scale;              /* the outline's width in pixels; other sizes follow it */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_trace_marks;
extern const struct kiln_kernel kiln_kernel_ink_marks;
#endif

/* A stroke: the points at distance `radius` from the line between two ends. */
struct kiln_stroke {
    float x, y, to_x, to_y;
    float radius;
    uint32_t succeeded;
};

/* NaN gives `low`. */
KILN_INLINE float kiln_draw_limit(float value, float low, float high)
{
    return value > low ? (value < high ? value : high) : low;
}

KILN_INLINE uint32_t kiln_mark_count(struct kiln_draw_params p, KILN_GLOBAL const uint32_t *count)
{
    return p.count_word != KILN_NO_WORD && count[p.count_word] < p.capacity ? count[p.count_word]
                                                                            : p.capacity;
}

/* Traces this lane's share of a stroke. It steps along the longer axis, u, and covers a band of the
 * other, so a slanted line costs its length and not the area of its bounding box. */
KILN_INLINE void kiln_trace_stroke(struct kiln_draw_params p, struct kiln_stroke s,
                                   KILN_GLOBAL uint32_t *layer, uint32_t lane, uint32_t lanes)
{
    bool steep = kiln_abs(s.to_y - s.y) > kiln_abs(s.to_x - s.x);
    float u0 = steep ? s.y : s.x;
    float v0 = steep ? s.x : s.y;
    float du = (steep ? s.to_y : s.to_x) - u0;
    float dv = (steep ? s.to_x : s.to_y) - v0;
    float u_size = (float)(steep ? p.canvas.height : p.canvas.width);
    float v_size = (float)(steep ? p.canvas.width : p.canvas.height);
    float square = du * du + dv * dv;
    bool is_point = square < 1e-6F;
    float slope = is_point ? 0.0F : dv / du;
    float inverse_square = is_point ? 0.0F : 1.0F / square;
    float reach = 1.75F * p.scale + 0.5F;
    float margin = s.radius + reach + 1.0F;

    uint32_t first_u = (uint32_t)kiln_draw_limit(u0 + (du < 0.0F ? du : 0.0F) - margin, 0, u_size);
    uint32_t end_u = (uint32_t)kiln_draw_limit(u0 + (du > 0.0F ? du : 0.0F) + margin, 0, u_size);
    for (uint32_t u = first_u + lane; u < end_u; u += lanes) {
        float along = (float)u - u0;
        float middle = v0 + along * slope;
        uint32_t end_v = (uint32_t)kiln_draw_limit(middle + 1.5F * margin, 0, v_size);
        for (uint32_t v = (uint32_t)kiln_draw_limit(middle - 1.5F * margin, 0, v_size); v < end_v;
             v++) {
            float across = (float)v - v0;
            float part = kiln_draw_limit((along * du + across * dv) * inverse_square, 0, 1);
            float off_u = along - part * du;
            float off_v = across - part * dv;
            float distance = kiln_sqrt(off_u * off_u + off_v * off_v);
            float depth = (reach - kiln_abs(distance - s.radius)) * KILN_DEPTH_STEPS;
            uint64_t pixel = (uint64_t)(steep ? u : v) * p.canvas.width + (steep ? v : u);
            if (depth >= 1.0F)
                kiln_atomic_raise(layer + pixel, (uint32_t)depth * 2 + s.succeeded);
        }
    }
}

KILN_INLINE float kiln_mark_coordinate(struct kiln_draw_params p,
                                       KILN_GLOBAL const uint32_t *record, uint32_t index)
{
    return p.packed ? (float)(record[index / 2] >> index % 2 * 16 & 0xffffU)
                    : kiln_float_from_bits(record[index]);
}

/* Stroke 1 or 2 of an arrow's head, which is at most half as long as its shaft. */
KILN_INLINE struct kiln_stroke kiln_arrow_barb(struct kiln_stroke shaft, float scale, uint32_t side)
{
    float dx = shaft.to_x - shaft.x;
    float dy = shaft.to_y - shaft.y;
    float length = kiln_sqrt(dx * dx + dy * dy);
    float back = length > 12.0F * scale ? 6.0F * scale / length : 0.5F;
    float aside = side == 1 ? 0.55F * back : -0.55F * back;
    shaft.x = shaft.to_x - dx * back + dy * aside;
    shaft.y = shaft.to_y - dy * back - dx * aside;
    return shaft;
}

/* Side 0 to 3 of the box that has this diagonal. It runs just outside the corners' pixels. */
KILN_INLINE struct kiln_stroke kiln_box_side(struct kiln_stroke box, float scale, uint32_t side)
{
    float left = box.x - scale;
    float top = box.y - scale;
    float right = box.to_x + scale;
    float bottom = box.to_y + scale;
    box.x = side < 2 ? left : right;
    box.y = side < 2 ? top : bottom;
    box.to_x = side % 2 ? left : right;
    box.to_y = side % 2 ? bottom : top;
    return box;
}

KILN_INLINE struct kiln_stroke kiln_dial_circle(struct kiln_stroke hand)
{
    float dx = hand.to_x - hand.x;
    float dy = hand.to_y - hand.y;
    hand.radius = kiln_sqrt(dx * dx + dy * dy);
    hand.to_x = hand.x;
    hand.to_y = hand.y;
    return hand;
}

KILN_INLINE uint32_t kiln_mark_strokes(uint32_t mark)
{
    return mark == KILN_MARK_BOX ? 4 : mark == KILN_MARK_ARROW ? 3 : mark == KILN_MARK_DIAL ? 2 : 1;
}

KILN_INLINE void kiln_trace_mark(struct kiln_draw_params p, KILN_GLOBAL const uint32_t *record,
                                 KILN_GLOBAL uint32_t *layer, uint32_t lane, uint32_t lanes)
{
    struct kiln_stroke s;
    s.succeeded = p.flag_word == KILN_NO_WORD || record[p.flag_word] != 0;
    bool is_ring = p.mark == KILN_MARK_RING || !s.succeeded;
    s.x = kiln_mark_coordinate(p, record, 0);
    s.y = kiln_mark_coordinate(p, record, 1);
    s.to_x = is_ring ? s.x : kiln_mark_coordinate(p, record, 2);
    s.to_y = is_ring ? s.y : kiln_mark_coordinate(p, record, 3);
    s.radius = is_ring ? 3.5F * p.scale : 0.0F;
    float extent = kiln_abs(s.x) + kiln_abs(s.y) + kiln_abs(s.to_x) + kiln_abs(s.to_y);
    if (!(extent < 4e6F)) /* NaN too */
        return;
    uint32_t strokes = is_ring ? 1 : kiln_mark_strokes(p.mark);
    for (uint32_t i = 0; i < strokes; i++) {
        struct kiln_stroke stroke = s;
        if (strokes == 4)
            stroke = kiln_box_side(s, p.scale, i);
        else if (i > 0 && p.mark == KILN_MARK_DIAL)
            stroke = kiln_dial_circle(s);
        else if (i > 0)
            stroke = kiln_arrow_barb(s, p.scale, i);
        kiln_trace_stroke(p, stroke, layer, lane, lanes);
    }
}

KILN_INLINE void kiln_ink_pixel(struct kiln_draw_params p, uint32_t traced,
                                KILN_GLOBAL uint8_t *pixel)
{
    if (traced == 0)
        return;
    float depth = (float)(traced >> 1) * (1.0F / KILN_DEPTH_STEPS);
    float shade = 1.0F - 0.75F * kiln_draw_limit(depth, 0, 1);
    float cover = kiln_draw_limit(depth - p.scale, 0, 1);
    uint32_t ink = traced & 1 ? p.ink : p.failed_ink;
    for (uint32_t c = 0; c < 3; c++)
        kiln_sample_store(pixel, c, KILN_U8,
                          (float)pixel[c] * shade * (1.0F - cover) +
                              (float)(ink >> 8 * c & 0xffU) * cover);
}

#endif
