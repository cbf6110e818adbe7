#include "kernels/warp/warp.h"

#include <string.h>

#include "kernels/common/rows.h"

typedef float pixel_vector __attribute__((vector_size(KILN_MAX_CHANNELS * sizeof(float))));
typedef int32_t pixel_integers __attribute__((vector_size(KILN_MAX_CHANNELS * sizeof(int32_t))));

/* A turned row runs across the source's rows; tiles keep those in the cache. */
enum {
    TILE_PIXELS = 128,
};

/* Lanes past the last channel are ignored. */
KILN_INLINE pixel_vector weigh(pixel_vector pixel, struct kiln_shape shape)
{
    if (!kiln_has_alpha(shape))
        return pixel;
    float alpha = kiln_alpha_weight(shape.channels == 2 ? pixel[1] : pixel[3]);
    pixel *= alpha;
    if (shape.channels == 2)
        pixel[1] = alpha;
    else
        pixel[3] = alpha;
    return pixel;
}

KILN_INLINE pixel_vector load_anywhere(const uint8_t *source, struct kiln_shape shape, uint32_t x,
                                       uint32_t y, pixel_vector background)
{
    if (x >= shape.width || y >= shape.height)
        return background;
    const uint8_t *in = source + kiln_pixel_offset(shape, x, y);
    pixel_vector pixel = {
        kiln_sample_load(in, 0, shape.depth),
        shape.channels > 1 ? kiln_sample_load(in, 1, shape.depth) : 0,
        shape.channels > 2 ? kiln_sample_load(in, 2, shape.depth) : 0,
        shape.channels > 3 ? kiln_sample_load(in, 3, shape.depth) : 0,
    };
    return weigh(pixel, shape);
}

/* Reads four bytes. */
KILN_INLINE pixel_vector load_u8(const uint8_t *in, struct kiln_shape shape)
{
    int32_t word;
    memcpy(&word, in, sizeof word);
    pixel_integers levels = ((pixel_integers){0} + word) >> (pixel_integers){0, 8, 16, 24} & 0xff;
    return weigh(__builtin_convertvector(levels, pixel_vector), shape);
}

KILN_INLINE pixel_vector mix(pixel_vector a, pixel_vector b, float share)
{
    return KILN_WARP_MIX(a, b, share);
}

KILN_INLINE pixel_vector sample(const uint8_t *source, struct kiln_shape shape,
                                struct kiln_warp_position at, pixel_vector background)
{
    uint32_t x = (uint32_t)at.x;
    uint32_t y = (uint32_t)at.y;
    /* With one more row below, reading past a pixel stays inside the image. */
    if (shape.depth == KILN_U8 && at.x >= 0 && at.y >= 0 && x + 1 < shape.width &&
        y + 2 < shape.height) {
        const uint8_t *top = source + kiln_pixel_offset(shape, x, y);
        const uint8_t *bottom = top + kiln_stride_bytes(shape);
        return mix(mix(load_u8(top, shape), load_u8(top + shape.channels, shape), at.across),
                   mix(load_u8(bottom, shape), load_u8(bottom + shape.channels, shape), at.across),
                   at.down);
    }
    return mix(mix(load_anywhere(source, shape, x, y, background),
                   load_anywhere(source, shape, x + 1, y, background), at.across),
               mix(load_anywhere(source, shape, x, y + 1, background),
                   load_anywhere(source, shape, x + 1, y + 1, background), at.across),
               at.down);
}

static void locate_run(const struct kiln_warp_params *params, int64_t left, int64_t y,
                       int64_t count, struct kiln_warp_position *restrict positions)
{
    const struct kiln_warp_params p = *params;
    for (int64_t i = 0; i < count; i++)
        positions[i] = kiln_warp_locate(p, left + i, y);
}

KILN_INLINE void warp_tiles(struct kiln_warp_params p, const struct kiln_cpu_call *call,
                            uint32_t channels, uint32_t depth)
{
    const struct kiln_shape shape = {p.source.width, p.source.height, channels, depth};
    const uint8_t *source = call->buffers[0];
    pixel_vector background;
    memcpy(&background, p.background, sizeof background);
    struct kiln_warp_position positions[TILE_PIXELS];
    float values[TILE_PIXELS * KILN_MAX_CHANNELS];
    for (uint32_t left = 0; left < p.target.width; left += TILE_PIXELS) {
        struct kiln_shape run = shape;
        run.width = p.target.width - left < TILE_PIXELS ? p.target.width - left : TILE_PIXELS;
        for (uint32_t y = 0; y < p.target.height; y++) {
            locate_run(&p, left, y, run.width, positions);
            for (uint32_t i = 0; i < run.width; i++) {
                pixel_vector pixel = sample(source, shape, positions[i], background);
                memcpy(values + (size_t)i * run.channels, &pixel, sizeof pixel);
            }
            if (kiln_has_alpha(run))
                kiln_row_divide_by_alpha(values, run);
            kiln_row_store((uint8_t *)call->buffers[1] + kiln_pixel_offset(p.target, left, y),
                           values, run);
        }
    }
}

static void warp(const struct kiln_cpu_call *call)
{
    struct kiln_warp_params p = *(const struct kiln_warp_params *)call->params;
    /* Common layouts get a copy of the loops in which they are constant. */
    if (p.source.depth == KILN_U8 && p.source.channels == 1)
        warp_tiles(p, call, 1, KILN_U8);
    else if (p.source.depth == KILN_U8 && p.source.channels == 3)
        warp_tiles(p, call, 3, KILN_U8);
    else if (p.source.depth == KILN_U8 && p.source.channels == 4)
        warp_tiles(p, call, 4, KILN_U8);
    else
        warp_tiles(p, call, p.source.channels, p.source.depth);
}

KILN_CPU_KERNEL(warp);

extern const struct kiln_program kiln_program_warp;

const struct kiln_kernel kiln_kernel_warp = {
    "warp", &kiln_program_warp, {KILN_WARP_GROUP_X, KILN_WARP_GROUP_Y}, &warp_cpu};
