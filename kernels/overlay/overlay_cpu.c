#include "kernels/overlay/overlay.h"

#include "kernels/common/rows.h"

enum {
    RUN_PIXELS = 256,
};

/* Vectorises when `channels`, the base's, is a constant. */
KILN_INLINE void blend_run(struct kiln_overlay_params p, const float *restrict over,
                           float *restrict under, size_t pixels, size_t channels)
{
    size_t colours = channels < 3 ? 1 : 3;
    p.base.channels = channels;
    float shares[RUN_PIXELS];
    for (size_t x = 0; x < pixels; x++) {
        float *alpha = &under[x * channels + channels - 1];
        struct kiln_blend blend = kiln_overlay_blend(p, over[x * (colours + 1) + colours], *alpha);
        shares[x] = blend.share;
        if (channels > colours)
            *alpha = blend.alpha;
    }
    for (size_t x = 0; x < pixels; x++, over += colours + 1, under += channels)
        for (size_t c = 0; c < colours; c++)
            under[c] = kiln_overlay_colour(over[c], under[c], shares[x]);
}

struct run_samples {
    float over[RUN_PIXELS * KILN_MAX_CHANNELS];
    float under[RUN_PIXELS * KILN_MAX_CHANNELS];
};

static void overlay_run(struct kiln_overlay_params p, const uint8_t *layer, uint8_t *base,
                        uint32_t pixels, struct run_samples *samples)
{
    float *over = samples->over;
    float *under = samples->under;
    p.layer.width = p.base.width = pixels;
    kiln_row_load(layer, over, p.layer);
    kiln_row_load(base, under, p.base);
    if (p.base.channels == 1)
        blend_run(p, over, under, pixels, 1);
    else if (p.base.channels == 2)
        blend_run(p, over, under, pixels, 2);
    else if (p.base.channels == 3)
        blend_run(p, over, under, pixels, 3);
    else
        blend_run(p, over, under, pixels, 4);
    kiln_row_store(base, under, p.base);
}

static void overlay(const struct kiln_cpu_call *call)
{
    struct kiln_overlay_params p = *(const struct kiln_overlay_params *)call->params;
    const uint8_t *layer = call->buffers[0];
    uint8_t *base = call->buffers[1];
    struct run_samples samples = {0};
    for (uint32_t y = 0; y < p.layer.height; y++)
        for (uint32_t x = 0; x < p.layer.width; x += RUN_PIXELS)
            overlay_run(p, layer + kiln_pixel_offset(p.layer, x, y),
                        base + kiln_pixel_offset(p.base, p.left + x, p.top + y),
                        p.layer.width - x < RUN_PIXELS ? p.layer.width - x : RUN_PIXELS, &samples);
}

KILN_CPU_KERNEL(overlay);

extern const struct kiln_program kiln_program_overlay;

const struct kiln_kernel kiln_kernel_overlay = {
    "overlay", &kiln_program_overlay, {KILN_OVERLAY_GROUP_X, KILN_OVERLAY_GROUP_Y}, &overlay_cpu};
