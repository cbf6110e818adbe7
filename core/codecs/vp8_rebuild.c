#include "core/codecs/vp8_rebuild.h"

enum {
    MAX_SIDE = 16383,
    MAX_MACROBLOCKS = 1 << 16,    /* which bounds the scratch to 74 MiB */
    AMPLE_MACROBLOCK_BYTES = 512, /* 2 bytes a pixel */
};

struct kiln_vp8_params kiln_vp8_params_of(struct kiln_shape shape)
{
    return (struct kiln_vp8_params){(uint32_t)kiln_div_up(shape.width, 16),
                                    (uint32_t)kiln_div_up(shape.height, 16)};
}

static uint64_t count_macroblocks(struct kiln_shape shape)
{
    struct kiln_vp8_params params = kiln_vp8_params_of(shape);
    return (uint64_t)params.columns * params.rows;
}

bool kiln_vp8_can_rebuild(struct kiln_shape shape)
{
    return shape.channels == 3 && shape.depth == KILN_U8 && shape.width <= MAX_SIDE &&
           shape.height <= MAX_SIDE && count_macroblocks(shape) <= MAX_MACROBLOCKS;
}

bool kiln_vp8_suits(const struct kiln_device *device)
{
    return device->is_gpu && device->max_group_threads >= KILN_VP8_GROUP_THREADS;
}

uint64_t kiln_vp8_ample_bytes(struct kiln_shape shape)
{
    return count_macroblocks(shape) * AMPLE_MACROBLOCK_BYTES;
}

uint64_t kiln_vp8_scratch_bytes(struct kiln_shape shape)
{
    return count_macroblocks(shape) * (sizeof(struct kiln_vp8_residue) + KILN_WEBP_PIXEL_BYTES);
}

/* The first step at which the band has nothing left. */
static int32_t end_of_band(struct kiln_vp8_params params, uint32_t band)
{
    uint32_t rows = KILN_MIN(params.rows - band * KILN_VP8_BAND_ROWS, KILN_VP8_BAND_ROWS);
    return (int32_t)(band * KILN_VP8_BAND_LAG + params.columns + 2 * (rows - 1));
}

/* No launch is long, so that other streams' kernels run between them. */
static void sweep(struct kiln_stream *stream, struct kiln_launch call,
                  struct kiln_vp8_params params)
{
    uint32_t bands = (uint32_t)kiln_div_up(params.rows, KILN_VP8_BAND_ROWS);
    call.params = &params;
    while (params.first_band < bands) {
        if (params.first_step >= end_of_band(params, params.first_band)) {
            params.first_band++;
            continue;
        }
        uint32_t begun = KILN_MIN((uint32_t)params.first_step / KILN_VP8_BAND_LAG + 1, bands);
        call.threads[0] = (begun - params.first_band) * KILN_VP8_GROUP_THREADS;
        if (call.threads[0] > 0)
            kiln_stream_launch(stream, &call);
        params.first_step += KILN_VP8_LAUNCH_STEPS;
    }
}

struct kiln_buffer *kiln_vp8_rebuild(struct kiln_stream *stream, struct kiln_shape shape,
                                     const void *parsed, uint32_t bytes)
{
    struct kiln_vp8_params params = kiln_vp8_params_of(shape);
    uint32_t count = params.columns * params.rows;
    params.level_count = (bytes - kiln_vp8_levels_offset(count)) / 2;
    struct kiln_buffer *frame = kiln_stream_import(stream, parsed, bytes);
    struct kiln_buffer *residues =
        kiln_stream_buffer(stream, count * sizeof(struct kiln_vp8_residue));
    struct kiln_buffer *planes =
        kiln_stream_buffer(stream, count * (uint64_t)KILN_WEBP_PIXEL_BYTES);
    struct kiln_launch call = {
        .kernel = &kiln_kernel_vp8_transform,
        .threads = {count * KILN_VP8_PIXEL_BLOCKS},
        .params = &params,
        .params_bytes = sizeof params,
        .buffers = {{frame}, {residues}},
    };
    kiln_stream_launch(stream, &call);
    call.buffers[2].buffer = planes;
    call.kernel = &kiln_kernel_vp8_predict;
    sweep(stream, call, params);
    call.kernel = &kiln_kernel_vp8_filter;
    sweep(stream, call, params);
    return planes;
}
