/* Each step is a loop of its own over a run of pixels, and is compiled for each depth, so that it
 * vectorises. */
#include "kernels/yuv/yuv.h"

#include <string.h>

enum {
    RUN_PIXELS = 1024,
};

struct yuv_run {
    const struct kiln_yuv_params *p;
    void *const *planes;
    uint32_t x, y; /* in the luma plane */
    size_t count;
};

/* Room for a run, with a sample more at each end. */
union yuv_samples {
    _Alignas(KILN_BUFFER_ALIGN_BYTES) uint8_t u8[RUN_PIXELS + 2];
    uint16_t u16[RUN_PIXELS + 2];
    uint32_t u32[RUN_PIXELS + 2];
};

/* A sum of samples is twice as wide as they are. */
KILN_INLINE uint32_t sum_at(const union yuv_samples *sums, size_t i, uint32_t depth)
{
    return depth == KILN_U8 ? sums->u16[i] : sums->u32[i];
}

KILN_INLINE void set_sum(union yuv_samples *sums, size_t i, uint32_t depth, uint32_t sum)
{
    if (depth == KILN_U8)
        sums->u16[i] = (uint16_t)sum;
    else
        sums->u32[i] = sum;
}

KILN_INLINE uint32_t sample_at(const void *row, size_t i, uint32_t depth)
{
    return depth == KILN_U8 ? ((const uint8_t *)row)[i] : ((const uint16_t *)row)[i];
}

KILN_INLINE void set_sample(void *row, size_t i, uint32_t depth, uint32_t level)
{
    if (depth == KILN_U8)
        ((uint8_t *)row)[i] = (uint8_t)level;
    else
        ((uint16_t *)row)[i] = (uint16_t)level;
}

KILN_INLINE const uint8_t *row_of(const struct yuv_run *run, enum kiln_yuv_plane plane, uint32_t y)
{
    return (const uint8_t *)run->planes[plane] + kiln_yuv_row_offset(run->p->places[plane], y);
}

KILN_INLINE uint32_t blend_rows(const uint8_t *near, const uint8_t *far, size_t i, uint32_t depth)
{
    return 3 * sample_at(near, i, depth) + sample_at(far, i, depth);
}

/* Gives each pixel's chroma in sixteenths. Halved chroma starts with the even column at or before
 * the run's first. */
KILN_INLINE void load_chroma(const struct yuv_run *run, enum kiln_yuv_plane plane,
                             union yuv_samples *restrict sums, uint32_t depth)
{
    const struct kiln_yuv_params *p = run->p;
    const uint8_t *near = row_of(run, plane, run->y >> p->halves_y);
    const uint8_t *far =
        row_of(run, plane, kiln_yuv_second_nearest(run->y, p->halves_y, p->chroma_height));
    size_t first = run->x >> p->halves_x;
    if (!p->halves_x) {
        for (size_t i = 0; i < run->count; i++)
            set_sum(sums, i, depth, 4 * blend_rows(near, far, first + i, depth));
        return;
    }
    size_t pairs = (run->x % 2 + run->count + 1) / 2;
    size_t before = kiln_clamp_index((int32_t)first - 1, p->chroma_width);
    size_t after = kiln_clamp_index((int32_t)(first + pairs), p->chroma_width);
    union yuv_samples columns;
    set_sum(&columns, 0, depth, blend_rows(near, far, before, depth));
    for (size_t i = 0; i < pairs; i++)
        set_sum(&columns, i + 1, depth, blend_rows(near, far, first + i, depth));
    set_sum(&columns, pairs + 1, depth, blend_rows(near, far, after, depth));
    for (size_t i = 0; i < pairs; i++) {
        uint32_t nearest = 3 * sum_at(&columns, i + 1, depth);
        set_sum(sums, 2 * i, depth, nearest + sum_at(&columns, i, depth));
        set_sum(sums, 2 * i + 1, depth, nearest + sum_at(&columns, i + 2, depth));
    }
}

KILN_INLINE void mix_colors(const struct yuv_run *run, union yuv_samples *restrict rgb,
                            uint32_t depth)
{
    const struct kiln_yuv_params p = *run->p;
    const uint8_t *luma =
        row_of(run, KILN_YUV_Y, run->y) + run->x * (size_t)kiln_sample_bytes(depth);
    size_t count = run->count;
    if (p.chroma_width == 0) {
        for (size_t i = 0; i < count; i++) {
            int32_t y = 16 * (int32_t)sample_at(luma, i, depth) - p.black;
            set_sample(&rgb[0], i, depth, kiln_yuv_mix(p.weights[0], y, 0, 0, depth));
        }
        for (size_t c = 1; c < 3 && p.target.channels >= 3; c++)
            memcpy(&rgb[c], &rgb[0], count * kiln_sample_bytes(depth));
        return;
    }
    union yuv_samples cb;
    union yuv_samples cr;
    load_chroma(run, KILN_YUV_CB, &cb, depth);
    load_chroma(run, KILN_YUV_CR, &cr, depth);
    size_t skip = run->x & p.halves_x;
    if (depth == KILN_U8 && p.is_webp) {
        for (size_t i = 0; i < count; i++) {
            KILN_UNROLL
            for (uint32_t c = 0; c < 3; c++)
                rgb[c].u8[i] = kiln_webp_mix(c, luma[i], cb.u16[skip + i], cr.u16[skip + i]);
        }
        return;
    }
    for (size_t i = 0; i < count; i++) {
        int32_t y = 16 * (int32_t)sample_at(luma, i, depth) - p.black;
        int32_t blue = (int32_t)sum_at(&cb, skip + i, depth) - p.neutral;
        int32_t red = (int32_t)sum_at(&cr, skip + i, depth) - p.neutral;
        KILN_UNROLL
        for (uint32_t c = 0; c < 3; c++)
            set_sample(&rgb[c], i, depth, kiln_yuv_mix(p.weights[c], y, blue, red, depth));
    }
}

KILN_INLINE void load_alpha(const struct yuv_run *run, union yuv_samples *restrict alpha,
                            uint32_t depth)
{
    uint32_t weight = run->p->alpha_weight;
    uint32_t stored = run->p->alpha_depth;
    if (weight == 0) {
        memset(alpha, 0xff, run->count * kiln_sample_bytes(depth));
        return;
    }
    const uint8_t *row =
        row_of(run, KILN_YUV_ALPHA, run->y) + run->x * (size_t)kiln_sample_bytes(stored);
    if (stored == KILN_U8 && depth == KILN_U8)
        memcpy(alpha, row, run->count);
    else
        for (size_t i = 0; i < run->count; i++)
            set_sample(alpha, i, depth, kiln_yuv_alpha(sample_at(row, i, stored), weight, depth));
}

KILN_INLINE void unpremultiply(union yuv_samples *color, const union yuv_samples *alpha,
                               size_t count, uint32_t depth)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t level = sample_at(color, i, depth);
        set_sample(color, i, depth,
                   kiln_yuv_unpremultiply(level, sample_at(alpha, i, depth), depth));
    }
}

KILN_INLINE void interleave(const union yuv_samples *restrict from, uint8_t *restrict to,
                            size_t count, size_t channels, uint32_t depth)
{
    for (size_t i = 0; i < count; i++) {
        KILN_UNROLL
        for (size_t c = 0; c < channels; c++)
            set_sample(to, i * channels + c, depth, sample_at(&from[c], i, depth));
    }
}

KILN_INLINE void convert_run(const struct yuv_run *run, union yuv_samples *levels, uint8_t *to,
                             uint32_t depth)
{
    uint32_t channels = run->p->target.channels;
    mix_colors(run, levels, depth);
    if (kiln_has_alpha(run->p->target)) {
        load_alpha(run, &levels[channels - 1], depth);
        for (uint32_t c = 0; run->p->is_premultiplied && c < channels - 1; c++)
            unpremultiply(&levels[c], &levels[channels - 1], run->count, depth);
    }
    if (channels == 1)
        interleave(levels, to, run->count, 1, depth);
    else if (channels == 2)
        interleave(levels, to, run->count, 2, depth);
    else if (channels == 3)
        interleave(levels, to, run->count, 3, depth);
    else
        interleave(levels, to, run->count, 4, depth);
}

static void convert_planes(const struct kiln_cpu_call *call)
{
    const struct kiln_yuv_params *p = call->params;
    uint8_t *target = call->buffers[KILN_YUV_PLANE_COUNT];
    union yuv_samples levels[KILN_MAX_CHANNELS] = {0};
    for (uint32_t y = 0; y < p->target.height && !kiln_should_stop(call->stop); y++) {
        for (uint32_t x = 0; x < p->target.width; x += RUN_PIXELS) {
            struct yuv_run run = {p, call->buffers, p->left + x, p->top + y,
                                  (size_t)kiln_least((int32_t)(p->target.width - x), RUN_PIXELS)};
            uint8_t *to = target + kiln_pixel_offset(p->target, x, y);
            if (p->target.depth == KILN_U8)
                convert_run(&run, levels, to, KILN_U8);
            else
                convert_run(&run, levels, to, KILN_U16);
        }
    }
}

KILN_CPU_KERNEL(convert_planes);

extern const struct kiln_program kiln_program_yuv;

const struct kiln_kernel kiln_kernel_convert_planes = {
    "convert_planes", &kiln_program_yuv, {KILN_YUV_GROUP_X, KILN_YUV_GROUP_Y}, &convert_planes_cpu};
