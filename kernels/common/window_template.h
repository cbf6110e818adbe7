/* The template for a kernel that makes each pixel from a window of the source. The images may have
 * any sizes, depths and channels. KILN_WINDOW_KERNEL(NAME) needs `struct kiln_footprint window`
 * among the parameters, and:
 *
 *     KILN_INLINE void kiln_NAME_add(struct kiln_NAME_params p, struct kiln_rgba *total,
 *                                    struct kiln_rgba pixel, uint32_t column, uint32_t row);
 *     KILN_INLINE void kiln_NAME_finish(struct kiln_NAME_params p, struct kiln_rgba *total);
 *
 * The total starts at 0. The window's pixels are added in reading order, and those outside the
 * source are left out. What `finish` leaves is stored.
 *
 * Buffers: the source and the target. A thread writes one pixel. See also template.h. */
#ifndef KILN_KERNELS_COMMON_WINDOW_TEMPLATE_H
#define KILN_KERNELS_COMMON_WINDOW_TEMPLATE_H

#include "kernels/common/template.h"

/* The window of target pixel (x, y) starts at source pixel (left + x * step_x, top + y * step_y).
 */
struct kiln_footprint {
    uint32_t width, height;
    uint32_t step_x, step_y;
    int32_t left, top;
};

#if !defined(KILN_HOST_COMPILER)

/* Coordinates are unsigned, so that a negative one fails the same test as a large one. */
#define KILN_WINDOW_KERNEL(name)                                                                   \
    KILN_INLINE void name##_at(struct kiln_##name##_params p, KILN_GLOBAL const uint8_t *source,   \
                               uint32_t x, uint32_t y, struct kiln_rgba *total)                    \
    {                                                                                              \
        total->red = total->green = total->blue = total->alpha = 0.0F;                             \
        for (uint32_t row = 0; row < p.window.height; row++) {                                     \
            uint32_t from_y = p.window.top + y * p.window.step_y + row;                            \
            for (uint32_t column = 0; column < p.window.width; column++) {                         \
                uint32_t from_x = p.window.left + x * p.window.step_x + column;                    \
                if (from_x >= p.source.width || from_y >= p.source.height)                         \
                    continue;                                                                      \
                struct kiln_rgba pixel;                                                            \
                kiln_rgba_load(source + kiln_pixel_offset(p.source, from_x, from_y),               \
                               p.source.channels, p.source.depth, &pixel);                         \
                kiln_##name##_add(p, total, pixel, column, row);                                   \
            }                                                                                      \
        }                                                                                          \
        kiln_##name##_finish(p, total);                                                            \
    }                                                                                              \
    KILN_TEMPLATE_PIXEL_ENTRY(name)

#elif defined(KILN_DEFINE_CPU_KERNELS)

#include <string.h>

#include "kernels/common/planes.h"

/* Loads `count` source pixels, `step` apart, from (from_x, from_y) on. The result's `first` and
 * `count` say which of them are inside the source; that may be none. */
KILN_INLINE struct kiln_plane_run kiln_window_load(const struct kiln_cpu_call *call,
                                                   struct kiln_planes *planes, int32_t from_x,
                                                   int32_t from_y, int32_t step, int32_t count)
{
    struct kiln_shape source = ((const struct kiln_template_head *)call->params)->source;
    int32_t first = from_x < 0 ? (step - 1 - from_x) / step : 0;
    int32_t end = kiln_least(((int32_t)source.width - from_x + step - 1) / step, count);
    if ((uint32_t)from_y >= source.height || first >= end)
        return (struct kiln_plane_run){0};
    struct kiln_plane_run run = kiln_plane_run_at(call, 0, source, from_x + first * step, from_y);
    run.first = first;
    run.count = end - first;
    uint32_t gathered[KILN_PLANE_PIXELS * KILN_MAX_CHANNELS];
    if (step > 1) {
        size_t pixel_bytes = kiln_pixel_bytes(source);
        for (size_t i = 0; i < run.count; i++)
            memcpy((uint8_t *)gathered + i * pixel_bytes, run.pixels + i * step * pixel_bytes,
                   pixel_bytes);
        run.pixels = (uint8_t *)gathered;
    }
    kiln_planes_load(planes, &run);
    return (struct kiln_plane_run){.first = run.first, .count = run.count};
}

/* The innermost loops run along the target's row, where no pixel depends on another. */
#define KILN_WINDOW_KERNEL(name)                                                                   \
    static void name##_run(const struct kiln_cpu_call *call, uint32_t x, uint32_t y)               \
    {                                                                                              \
        const struct kiln_##name##_params p = *(const struct kiln_##name##_params *)call->params;  \
        struct kiln_plane_run out = kiln_plane_run_at(call, 1, p.target, x, y);                    \
        struct kiln_planes totals = {0};                                                           \
        struct kiln_planes pixels;                                                                 \
        for (uint32_t row = 0; row < p.window.height && !kiln_should_stop(call->stop); row++) {    \
            for (uint32_t column = 0; column < p.window.width; column++) {                         \
                struct kiln_plane_run in = kiln_window_load(                                       \
                    call, &pixels, p.window.left + (int32_t)(x * p.window.step_x + column),        \
                    p.window.top + (int32_t)(y * p.window.step_y + row), (int32_t)p.window.step_x, \
                    (int32_t)out.count);                                                           \
                for (size_t i = in.first; i < in.first + in.count; i++) {                          \
                    struct kiln_rgba total = kiln_planes_get(&totals, i);                          \
                    kiln_##name##_add(p, &total, kiln_planes_get(&pixels, i), column, row);        \
                    kiln_planes_put(&totals, i, total);                                            \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        for (size_t i = 0; i < out.count; i++) {                                                   \
            struct kiln_rgba total = kiln_planes_get(&totals, i);                                  \
            kiln_##name##_finish(p, &total);                                                       \
            kiln_planes_put(&totals, i, total);                                                    \
        }                                                                                          \
        kiln_planes_store(&totals, &out);                                                          \
    }                                                                                              \
    static void name(const struct kiln_cpu_call *call)                                             \
    {                                                                                              \
        struct kiln_shape target = ((const struct kiln_template_head *)call->params)->target;      \
        for (uint32_t y = 0; y < target.height && !kiln_should_stop(call->stop); y++)              \
            for (uint32_t x = 0; x < target.width; x += KILN_PLANE_PIXELS)                         \
                name##_run(call, x, y);                                                            \
    }                                                                                              \
    KILN_TEMPLATE_DESCRIBE(name)

#else

#define KILN_WINDOW_KERNEL KILN_TEMPLATE_DECLARE

#endif

#endif
