#include "kernels/common/gpu.h"
#include "kernels/resize/resample.h"

struct four {
    float value[4];
};

/* `word` is where four samples start. */
KILN_INLINE struct four load_four(KILN_SOURCE(source), uint64_t word, uint32_t depth)
{
    struct four samples;
    uint32_t sample_bytes = kiln_sample_bytes(depth);
    uint32_t bits = 0;
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t byte = i * sample_bytes;
        if (byte % 4 == 0)
            bits = kiln_source_word(KILN_PASS(source), word + byte / 4);
        samples.value[i] = kiln_sample_value(bits >> byte % 4 * 8, depth);
    }
    return samples;
}

KILN_INLINE struct four weigh_four(struct four samples, uint32_t channels)
{
    float last = kiln_alpha_weight(samples.value[3]);
    float first = channels == 2 ? kiln_alpha_weight(samples.value[1]) : last;
    samples.value[0] *= first;
    samples.value[1] = channels == 2 ? first : samples.value[1] * last;
    samples.value[2] *= last;
    samples.value[3] = last;
    return samples;
}

KILN_INLINE struct four divide_four(struct four sums, struct kiln_shape shape)
{
    float last = sums.value[3];
    float first = shape.channels == 2 ? sums.value[1] : last;
    sums.value[0] = kiln_alpha_divide(sums.value[0], first, shape.depth);
    if (shape.channels == 4)
        sums.value[1] = kiln_alpha_divide(sums.value[1], last, shape.depth);
    sums.value[2] = kiln_alpha_divide(sums.value[2], last, shape.depth);
    return sums;
}

KILN_INLINE struct four sum_column(struct kiln_resample_params p, KILN_SOURCE(source),
                                   KILN_GLOBAL const struct kiln_taps *table, uint32_t depth)
{
    uint32_t y = get_global_id(1);
    struct kiln_taps taps = table[y];
    KILN_GLOBAL const float *weight = (KILN_GLOBAL const float *)(table + p.target.height) + y;
    uint32_t stride_words = kiln_stride_bytes(p.source) / 4;
    uint64_t word =
        (uint64_t)taps.first * stride_words + (uint32_t)get_global_id(0) * kiln_sample_bytes(depth);
    struct four sums = {{0.0F, 0.0F, 0.0F, 0.0F}};
#pragma unroll 4
    for (uint32_t t = 0; t < taps.count; t++) {
        struct four samples = load_four(KILN_PASS(source), word, depth);
        if (p.weigh_by_alpha)
            samples = weigh_four(samples, p.source.channels);
        for (uint32_t i = 0; i < 4; i++)
            sums.value[i] += *weight * samples.value[i];
        word += stride_words;
        weight += p.target.height;
    }
    return sums;
}

KILN_KERNEL(KILN_RESAMPLE_GROUP_X, KILN_RESAMPLE_GROUP_Y)
void resample_vertical(struct kiln_resample_params p, KILN_SOURCE(source),
                       KILN_GLOBAL const struct kiln_taps *table, KILN_GLOBAL uint8_t *target)
{
    uint32_t first = get_global_id(0) * 4;
    uint32_t y = get_global_id(1);
    if (first >= p.target.width * p.target.channels || y >= p.target.height)
        return;
    struct four sums = p.source.depth == KILN_U8
                           ? sum_column(p, KILN_PASS(source), table, KILN_U8)
                           : sum_column(p, KILN_PASS(source), table, p.source.depth);
    if (p.divide_by_alpha)
        sums = divide_four(sums, p.target);

    KILN_GLOBAL uint8_t *row = target + kiln_row_offset(p.target, y);
    if (p.target.depth == KILN_F32) {
        kiln_quad bits;
        bits.x = kiln_sample_round(sums.value[0], KILN_F32);
        bits.y = kiln_sample_round(sums.value[1], KILN_F32);
        bits.z = kiln_sample_round(sums.value[2], KILN_F32);
        bits.w = kiln_sample_round(sums.value[3], KILN_F32);
        ((KILN_GLOBAL kiln_quad *)row)[first / 4] = bits;
    } else {
        for (uint32_t i = 0; i < 4; i++)
            kiln_sample_store(row, first + i, p.target.depth, sums.value[i]);
    }
}

/* The sum for one channel of this thread's pixel. */
KILN_INLINE float sum_row(struct kiln_resample_params p, KILN_SOURCE(source),
                          KILN_GLOBAL const struct kiln_taps *table, uint32_t x, uint32_t channel,
                          uint32_t depth)
{
    struct kiln_taps taps = table[x];
    KILN_GLOBAL const float *weight = (KILN_GLOBAL const float *)(table + p.target.width) + x;
    uint32_t sample_bytes = kiln_sample_bytes(depth);
    uint32_t to_alpha_bytes = (p.source.channels - 1 - channel) * sample_bytes;
    uint64_t offset = kiln_row_offset(p.source, get_global_id(1)) +
                      (taps.first * p.source.channels + channel) * sample_bytes;
    float sum = 0.0F;
#pragma unroll 4
    for (uint32_t t = 0; t < taps.count; t++) {
        float value = kiln_source_sample(KILN_PASS(source), offset, depth);
        if (p.weigh_by_alpha) {
            float alpha = kiln_alpha_weight(
                kiln_source_sample(KILN_PASS(source), offset + to_alpha_bytes, depth));
            value = to_alpha_bytes ? value * alpha : alpha;
        }
        sum += *weight * value;
        offset += p.source.channels * sample_bytes;
        weight += p.target.width;
    }
    return sum;
}

KILN_KERNEL(KILN_RESAMPLE_GROUP_X, KILN_RESAMPLE_GROUP_Y)
void resample_horizontal(struct kiln_resample_params p, KILN_SOURCE(source),
                         KILN_GLOBAL const struct kiln_taps *table, KILN_GLOBAL uint8_t *target)
{
    uint32_t index = get_global_id(0);
    uint32_t y = get_global_id(1);
    uint32_t x = index / p.target.channels;
    uint32_t channel = index % p.target.channels;
    uint32_t last = p.target.channels - 1;
    if (x >= p.target.width || y >= p.target.height)
        return;
    float sum = p.source.depth == KILN_F32
                    ? sum_row(p, KILN_PASS(source), table, x, channel, KILN_F32)
                    : sum_row(p, KILN_PASS(source), table, x, channel, p.source.depth);
    if (p.divide_by_alpha && channel != last)
        sum = kiln_alpha_divide(sum, sum_row(p, KILN_PASS(source), table, x, last, p.source.depth),
                                p.target.depth);
    kiln_sample_store(target + kiln_row_offset(p.target, y), index, p.target.depth, sum);
}
