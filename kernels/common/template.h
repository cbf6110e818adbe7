/* What the kernel templates share: pixel_template.h, lookup_template.h and window_template.h.
 *
 * A file NAME.kernel.h holds a struct kiln_NAME_params, one or two inline functions, and a line
 * that applies a template to them. The build compiles it into the GPU program `templated`, and once
 * more as C with KILN_DEFINE_CPU_KERNELS, which defines the CPU loop and kiln_kernel_NAME. Any
 * other C file that includes it gets the declaration of kiln_kernel_NAME. No header may include it.
 *
 * All back ends run the same function, so they give the same bits if it keeps to the four basic
 * operations, comparisons, maths.h and power.h. For GCC 12 to vectorise the CPU loop, give each
 * loop in the function KILN_UNROLL, and branch on at most four tests of the parameters; work out
 * more on the host. -fopt-info-vec shows the outcome. core/image/templates.h launches the kernels.
 */
#ifndef KILN_KERNELS_COMMON_TEMPLATE_H
#define KILN_KERNELS_COMMON_TEMPLATE_H

#include "kernels/common/rgba.h"

#define KILN_TEMPLATE_GROUP_X 32
#define KILN_TEMPLATE_GROUP_Y 8

/* The parameters of every templated kernel start with these members. */
struct kiln_template_head {
    struct kiln_shape source, target;
};

#ifdef KILN_HOST_COMPILER

#include "kernels/common/kernel.h"

extern const struct kiln_program kiln_program_templated;

#define KILN_TEMPLATE_DECLARE(name)                                                                \
    _Static_assert(offsetof(struct kiln_##name##_params, source) == 0 &&                           \
                       offsetof(struct kiln_##name##_params, target) == sizeof(struct kiln_shape), \
                   "The parameters must start with `source` and `target`");                        \
    extern const struct kiln_kernel kiln_kernel_##name

/* From the CPU function `name`. */
#define KILN_TEMPLATE_DESCRIBE(name)                                                               \
    KILN_CPU_KERNEL(name);                                                                         \
    const struct kiln_kernel kiln_kernel_##name = {#name,                                          \
                                                   &kiln_program_templated,                        \
                                                   {KILN_TEMPLATE_GROUP_X, KILN_TEMPLATE_GROUP_Y}, \
                                                   &name##_cpu}

#else

#include "kernels/common/gpu.h"
#include "kernels/common/timer.h"

#define KILN_TEMPLATE_ENTRY KILN_KERNEL(KILN_TEMPLATE_GROUP_X, KILN_TEMPLATE_GROUP_Y) void

/* A kernel whose threads each store the pixel that NAME_at(p, source, x, y, &pixel) gives. */
#define KILN_TEMPLATE_PIXEL_ENTRY(name)                                                            \
    KILN_TEMPLATE_ENTRY name(struct kiln_##name##_params p, KILN_GLOBAL const uint8_t *source,     \
                             KILN_GLOBAL uint8_t *target KILN_TIMER_PARAMETERS)                    \
    {                                                                                              \
        KILN_TIMER_START;                                                                          \
        uint32_t x = get_global_id(0);                                                             \
        uint32_t y = get_global_id(1);                                                             \
        if (x < p.target.width && y < p.target.height) {                                           \
            struct kiln_rgba pixel;                                                                \
            name##_at(p, source, x, y, &pixel);                                                    \
            kiln_rgba_store(target + kiln_pixel_offset(p.target, x, y), p.target.channels,         \
                            p.target.depth, pixel);                                                \
        }                                                                                          \
        KILN_TIMER_STOP;                                                                           \
    }

#endif

#endif
