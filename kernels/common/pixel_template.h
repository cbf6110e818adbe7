/* The template for a kernel that makes each pixel from the source's pixel at the same place. The
 * images have one size, and any depths and channels. KILN_PIXEL_KERNEL(NAME) needs:
 *
 *     KILN_INLINE void kiln_NAME_pixel(struct kiln_NAME_params p, struct kiln_rgba *pixel);
 *
 * Buffers: the source and the target. A thread writes one pixel. See also template.h. */
#ifndef KILN_KERNELS_COMMON_PIXEL_TEMPLATE_H
#define KILN_KERNELS_COMMON_PIXEL_TEMPLATE_H

#include "kernels/common/template.h"

#if !defined(KILN_HOST_COMPILER)

#define KILN_PIXEL_KERNEL(name)                                                                    \
    KILN_INLINE void name##_at(struct kiln_##name##_params p, KILN_GLOBAL const uint8_t *source,   \
                               uint32_t x, uint32_t y, struct kiln_rgba *pixel)                    \
    {                                                                                              \
        kiln_rgba_load(source + kiln_pixel_offset(p.source, x, y), p.source.channels,              \
                       p.source.depth, pixel);                                                     \
        kiln_##name##_pixel(p, pixel);                                                             \
    }                                                                                              \
    KILN_TEMPLATE_PIXEL_ENTRY(name)

#elif defined(KILN_DEFINE_CPU_KERNELS)

#include "kernels/common/planes.h"

#define KILN_PIXEL_KERNEL(name)                                                                    \
    static void name(const struct kiln_cpu_call *call)                                             \
    {                                                                                              \
        const struct kiln_##name##_params p = *(const struct kiln_##name##_params *)call->params;  \
        struct kiln_planes planes;                                                                 \
        for (uint32_t y = 0; y < p.target.height && !kiln_should_stop(call->stop); y++) {          \
            for (uint32_t x = 0; x < p.target.width; x += KILN_PLANE_PIXELS) {                     \
                struct kiln_plane_run in = kiln_plane_run_at(call, 0, p.source, x, y);             \
                struct kiln_plane_run out = kiln_plane_run_at(call, 1, p.target, x, y);            \
                kiln_planes_load(&planes, &in);                                                    \
                for (size_t i = 0; i < out.count; i++) {                                           \
                    struct kiln_rgba pixel = kiln_planes_get(&planes, i);                          \
                    kiln_##name##_pixel(p, &pixel);                                                \
                    kiln_planes_put(&planes, i, pixel);                                            \
                }                                                                                  \
                kiln_planes_store(&planes, &out);                                                  \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    KILN_TEMPLATE_DESCRIBE(name)

#else

#define KILN_PIXEL_KERNEL KILN_TEMPLATE_DECLARE

#endif

#endif
