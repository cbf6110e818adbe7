#include "kernels/transform/transform.h"

#include <string.h>

/* A turn reads down the source's columns; tiles keep those rows in the cache. */
enum {
    TURN_TILE_PIXELS = 64
};

struct remap_job {
    struct kiln_remap_params p;
    const uint8_t *source;
    uint8_t *target;
    _Alignas(uint32_t) uint8_t background[KILN_MAX_CHANNELS * sizeof(uint32_t)];
};

KILN_INLINE void remap_run(const struct remap_job *job, uint32_t first_x, uint32_t end_x,
                           uint32_t y, size_t pixel_bytes)
{
    const struct kiln_remap_params p = job->p;
    const uint8_t *source = job->source;
    size_t stride_bytes = kiln_stride_bytes(p.source);
    uint8_t *out = job->target + kiln_row_offset(p.target, y);
    for (uint32_t x = first_x; x < end_x; x++) {
        uint32_t from_x = p.origin_x + x * p.across_x + y * p.down_x;
        uint32_t from_y = p.origin_y + x * p.across_y + y * p.down_y;
        if (from_x >= p.source.width || from_y >= p.source.height) {
            memcpy(out + x * pixel_bytes, job->background, pixel_bytes);
            continue;
        }
        const uint8_t *in = source + from_y * stride_bytes + from_x * pixel_bytes;
        if (p.across_x == 1) {
            uint32_t left = p.source.width - from_x;
            uint32_t count = end_x - x < left ? end_x - x : left;
            memcpy(out + x * pixel_bytes, in, count * pixel_bytes);
            x += count - 1;
        } else {
            memcpy(out + x * pixel_bytes, in, pixel_bytes);
        }
    }
}

KILN_INLINE void remap_pixels(const struct remap_job *job, size_t pixel_bytes)
{
    uint32_t width = job->p.target.width;
    uint32_t tile = job->p.across_y != 0 ? TURN_TILE_PIXELS : width;
    for (uint32_t x = 0; x < width; x += tile)
        for (uint32_t y = 0; y < job->p.target.height; y++)
            remap_run(job, x, width - x < tile ? width : x + tile, y, pixel_bytes);
}

static void remap(const struct kiln_cpu_call *call)
{
    struct remap_job job = {*(const struct kiln_remap_params *)call->params, call->buffers[0],
                            call->buffers[1]};
    uint32_t sample_bytes = kiln_sample_bytes(job.p.source.depth);
    for (uint32_t i = 0; i < kiln_pixel_bytes(job.p.source); i++)
        job.background[i] =
            (uint8_t)(job.p.background_bits[i / sample_bytes] >> 8 * (i % sample_bytes));

    /* A constant size turns each pixel's copy into a move or two. */
    switch (kiln_pixel_bytes(job.p.source)) {
    case 1:
        remap_pixels(&job, 1);
        break;
    case 3:
        remap_pixels(&job, 3);
        break;
    case 4:
        remap_pixels(&job, 4);
        break;
    default:
        remap_pixels(&job, kiln_pixel_bytes(job.p.source));
    }
}

KILN_INLINE void convert_rows(struct kiln_convert_params p, const struct kiln_cpu_call *call)
{
    for (uint32_t y = 0; y < p.target.height; y++) {
        const uint8_t *restrict in =
            (const uint8_t *)call->buffers[0] + kiln_row_offset(p.source, y);
        uint8_t *restrict out = (uint8_t *)call->buffers[1] + kiln_row_offset(p.target, y);
        for (uint32_t x = 0; x < p.target.width; x++)
            kiln_convert_pixel(p, in, out, x);
    }
}

/* RGB to grey starts most analyses, so it has a loop that vectorises. */
static void rgb_to_grey(struct kiln_convert_params p, const struct kiln_cpu_call *call)
{
    for (uint32_t y = 0; y < p.target.height; y++) {
        const uint8_t *restrict in =
            (const uint8_t *)call->buffers[0] + kiln_row_offset(p.source, y);
        uint8_t *restrict out = (uint8_t *)call->buffers[1] + kiln_row_offset(p.target, y);
        for (size_t x = 0; x < p.target.width; x++)
            out[x] = (uint8_t)kiln_luma(in[3 * x], in[3 * x + 1], in[3 * x + 2], KILN_U8);
    }
}

static void convert(const struct kiln_cpu_call *call)
{
    struct kiln_convert_params p = *(const struct kiln_convert_params *)call->params;
    if (p.source.depth == KILN_U8 && p.target.depth == KILN_U8 && p.source.channels == 3 &&
        p.target.channels == 1)
        rgb_to_grey(p, call);
    else
        convert_rows(p, call);
}

KILN_CPU_KERNEL(remap);
KILN_CPU_KERNEL(convert);

extern const struct kiln_program kiln_program_transform;

const struct kiln_kernel kiln_kernel_remap = {
    "remap", &kiln_program_transform, {KILN_TRANSFORM_GROUP_X, KILN_TRANSFORM_GROUP_Y}, &remap_cpu};
const struct kiln_kernel kiln_kernel_remap_rows = {
    "remap_rows",
    &kiln_program_transform,
    {KILN_TRANSFORM_GROUP_X, KILN_REMAP_ROWS_GROUP_Y},
    &remap_cpu};
const struct kiln_kernel kiln_kernel_convert = {"convert",
                                                &kiln_program_transform,
                                                {KILN_TRANSFORM_GROUP_X, KILN_TRANSFORM_GROUP_Y},
                                                &convert_cpu};
