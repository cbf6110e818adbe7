#include "kernels/blur/blur.h"
#include "kernels/common/four.h"

KILN_INLINE struct kiln_four load_weighed(struct kiln_blur_params p, KILN_SOURCE(source),
                                          uint32_t first, int32_t y, bool plain)
{
    struct kiln_shape shape = p.shape;
    uint64_t word = kiln_four_word(shape, first, kiln_blur_index(p, y, shape.height));
    if (plain)
        return kiln_four_load(KILN_PASS(source), word, KILN_U8);
    struct kiln_four samples = kiln_four_load(KILN_PASS(source), word, shape.depth);
    return kiln_has_alpha(shape) ? kiln_four_weigh(samples, shape.channels, 1.0F) : samples;
}

KILN_INLINE struct kiln_four sum_columns(struct kiln_blur_params p, KILN_SOURCE(source),
                                         KILN_GLOBAL const float *weights, uint32_t first,
                                         int32_t y, bool plain)
{
    struct kiln_four sums = {{0.0F, 0.0F, 0.0F, 0.0F}};
    for (int32_t distance = (int32_t)p.radius; distance > 0; distance--) {
        struct kiln_four a = load_weighed(p, KILN_PASS(source), first, y - distance, plain);
        struct kiln_four b = load_weighed(p, KILN_PASS(source), first, y + distance, plain);
        for (uint32_t i = 0; i < 4; i++)
            sums.value[i] += weights[distance] * (a.value[i] + b.value[i]);
    }
    struct kiln_four centre = load_weighed(p, KILN_PASS(source), first, y, plain);
    for (uint32_t i = 0; i < 4; i++)
        sums.value[i] += weights[0] * centre.value[i];
    return sums;
}

/* The sums for one sample of each of the tile's rows, which share the weights and the indices. */
KILN_INLINE struct kiln_four sum_rows(struct kiln_blur_params p, KILN_LOCAL const float *tile,
                                      KILN_GLOBAL const float *weights, int32_t x, uint32_t offset)
{
    struct kiln_four sums = {{0.0F, 0.0F, 0.0F, 0.0F}};
    for (int32_t distance = (int32_t)p.radius; distance > 0; distance--) {
        uint32_t left = kiln_blur_index(p, x - distance, p.shape.width) * p.shape.channels + offset;
        uint32_t right =
            kiln_blur_index(p, x + distance, p.shape.width) * p.shape.channels + offset;
        for (uint32_t row = 0; row < KILN_BLUR_ROWS; row++)
            sums.value[row] += weights[distance] * (tile[row * KILN_BLUR_TILE_SAMPLES + left] +
                                                    tile[row * KILN_BLUR_TILE_SAMPLES + right]);
    }
    uint32_t centre = x * p.shape.channels + offset;
    for (uint32_t row = 0; row < KILN_BLUR_ROWS; row++)
        sums.value[row] += weights[0] * tile[row * KILN_BLUR_TILE_SAMPLES + centre];
    return sums;
}

/* The unsharp mask for an image with alpha. `color` is the blurred, alpha-weighted colour, and
 * `alpha` the blurred alpha. */
KILN_INLINE float unsharp_weighed(float original, float color, float alpha, float amount)
{
    return alpha > 0.0F ? kiln_unsharp(original, color / alpha, amount) : original;
}

KILN_INLINE void write_samples(struct kiln_blur_params p, KILN_SOURCE(source),
                               KILN_GLOBAL const float *weights, KILN_LOCAL const float *tile,
                               uint32_t tile_first, uint32_t index, KILN_GLOBAL uint8_t *target)
{
    struct kiln_shape shape = p.shape;
    uint32_t x = kiln_pixel_of_sample(shape, index);
    uint32_t channel = index - x * shape.channels;
    bool is_alpha = kiln_has_alpha(shape) && channel == shape.channels - 1;
    bool weighed = kiln_has_alpha(shape) && !is_alpha;
    struct kiln_four sums = sum_rows(p, tile, weights, (int32_t)x, channel - tile_first);
    struct kiln_four alphas = sums;
    if (weighed)
        alphas = sum_rows(p, tile, weights, (int32_t)x, shape.channels - 1 - tile_first);

#pragma unroll
    for (uint32_t row = 0; row < KILN_BLUR_ROWS; row++) {
        uint32_t y = get_group_id(1) * KILN_BLUR_ROWS + row;
        if (y >= shape.height)
            break;
        uint64_t row_offset = kiln_row_offset(shape, y);
        float value = sums.value[row];
        if (p.sharpen) {
            float original = kiln_source_sample(KILN_PASS(source),
                                                row_offset + index * kiln_sample_bytes(shape.depth),
                                                shape.depth);
            value = is_alpha  ? original
                    : weighed ? unsharp_weighed(original, value, alphas.value[row], p.amount)
                              : kiln_unsharp(original, value, p.amount);
        } else if (weighed) {
            value = kiln_alpha_divide(value, alphas.value[row], shape.depth);
        }
        kiln_sample_store(target + row_offset, index, shape.depth, value);
    }
}

KILN_KERNEL(KILN_BLUR_GROUP, 1)
void blur(struct kiln_blur_params p, KILN_SOURCE(source), KILN_GLOBAL const float *weights,
          KILN_GLOBAL uint8_t *target)
{
    KILN_SHARED float tile[KILN_BLUR_ROWS * KILN_BLUR_TILE_SAMPLES];
    uint32_t thread = get_local_id(0);
    uint32_t row_samples = p.shape.width * p.shape.channels;
    uint32_t begin = get_group_id(0) * p.group_samples;
    uint32_t end = min(begin + p.group_samples, row_samples);
    uint32_t tile_first = begin - min(begin, p.reach_samples);
    uint32_t tile_end = min(end + p.reach_samples, row_samples);

    bool plain = p.shape.depth == KILN_U8 && !kiln_has_alpha(p.shape);
    for (uint32_t first = tile_first + 4 * thread; first < tile_end; first += 4 * KILN_BLUR_GROUP) {
        for (uint32_t row = 0; row < KILN_BLUR_ROWS; row++) {
            int32_t y = (int32_t)(get_group_id(1) * KILN_BLUR_ROWS + row);
            struct kiln_four sums =
                plain ? sum_columns(p, KILN_PASS(source), weights, first, y, true)
                      : sum_columns(p, KILN_PASS(source), weights, first, y, false);
            for (uint32_t i = 0; i < 4; i++)
                tile[row * KILN_BLUR_TILE_SAMPLES + first - tile_first + i] = sums.value[i];
        }
    }
    kiln_barrier();

    for (uint32_t index = begin + thread; index < end; index += KILN_BLUR_GROUP)
        write_samples(p, KILN_PASS(source), weights, tile, tile_first, index, target);
}
