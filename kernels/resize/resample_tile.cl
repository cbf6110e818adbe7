/* Both passes in one launch. A group filters columns into a tile of floats in shared memory, then
 * filters the tile's rows, so the image between the passes never reaches device memory. */
#include "kernels/common/four.h"
#include "kernels/resize/resample.h"

#define TILE_ROWS KILN_RESAMPLE_GROUP_Y
#define TAPS_AT_ONCE 3 /* whose loads are in flight together */

/* Where a sample lies in its row of the tile. Threads write up to 16 neighbours each, so the fours
 * are shuffled to keep those threads on different banks. */
KILN_INLINE uint32_t tile_slot(uint32_t sample)
{
    return sample ^ (sample >> 3 & 12);
}

/* Converting is slow, so the bytes become 2^23 + byte instead. The fused operation takes the
 * excess off exactly, and rounds once, as the plain product does. */
KILN_INLINE void add_bytes(float *sums, uint32_t word, float weight)
{
#pragma unroll
    for (uint32_t i = 0; i < 4; i++)
        sums[i] += fma(weight, kiln_byte_plus_2_to_23(word, i), weight * -0x1p23F);
}

/* Adds the 16, 8 or 4 samples of a quad to their sums. */
KILN_INLINE void add_quad(struct kiln_shape shape, float *sums, kiln_quad quad, float weight,
                          uint32_t sample_bytes)
{
    uint32_t words[4] = {quad.x, quad.y, quad.z, quad.w};
    if (sample_bytes == 1 && !kiln_has_alpha(shape)) {
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            add_bytes(sums + 4 * i, words[i], weight);
        return;
    }
#pragma unroll
    for (uint32_t four = 0; four < 4; four++) {
        if (four * sample_bytes >= 4)
            continue;
        struct kiln_four samples;
        kiln_four_unpack(words + four * sample_bytes, sample_bytes, shape.depth, &samples);
        if (kiln_has_alpha(shape))
            samples = kiln_four_weigh(samples, shape.channels, 1.0F);
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            sums[4 * four + i] += weight * samples.value[i];
    }
}

/* Filters the samples under one quad into a row of the tile, from its sample `place`. */
KILN_INLINE void filter_column(struct kiln_resample_tile_params p, KILN_SOURCE(source),
                               KILN_GLOBAL const struct kiln_taps *table, uint32_t column,
                               KILN_LOCAL kiln_quad *row, uint32_t place, uint32_t sample_bytes)
{
    uint32_t y = min((uint32_t)get_global_id(1), p.target.height - 1);
    struct kiln_taps taps = table[y];
    KILN_GLOBAL const float *weight = (KILN_GLOBAL const float *)(table + p.target.height) + y;
    uint32_t stride_quads = kiln_stride_bytes(p.source) / KILN_QUAD_BYTES;
    uint64_t top = (uint64_t)taps.first * stride_quads + column;
    float sums[KILN_QUAD_BYTES];
#pragma unroll
    for (uint32_t i = 0; i < KILN_QUAD_BYTES; i++)
        sums[i] = 0.0F;
    for (uint32_t t = 0; t < taps.count; t += TAPS_AT_ONCE) {
        kiln_quad quads[TAPS_AT_ONCE];
        float weights[TAPS_AT_ONCE];
#pragma unroll
        for (uint32_t i = 0; i < TAPS_AT_ONCE; i++) {
            uint32_t tap = min(t + i, taps.count - 1);
            quads[i] = kiln_source_quad(KILN_PASS(source), top + (uint64_t)tap * stride_quads);
            weights[i] = weight[tap * p.target.height];
        }
#pragma unroll
        for (uint32_t i = 0; i < TAPS_AT_ONCE; i++)
            if (t + i < taps.count)
                add_quad(p.source, sums, quads[i], weights[i], sample_bytes);
    }
#pragma unroll
    for (uint32_t i = 0; i < KILN_QUAD_BYTES; i += 4)
        if (i * sample_bytes < KILN_QUAD_BYTES)
            kiln_four_put(row + tile_slot(place + i) / 4, sums + i);
}

/* The sums for one channel of pixel `x`, in every row of the tile. */
KILN_INLINE void filter_rows(struct kiln_resample_tile_params p, KILN_LOCAL const float *tile,
                             KILN_GLOBAL const struct kiln_taps *table, uint32_t x, uint32_t offset,
                             float *sums)
{
    struct kiln_taps taps = table[x];
    KILN_GLOBAL const float *weight = (KILN_GLOBAL const float *)(table + p.target.width) + x;
    uint32_t place = taps.first * p.source.channels + offset;
#pragma unroll
    for (uint32_t y = 0; y < TILE_ROWS; y++)
        sums[y] = 0.0F;
#pragma unroll 3
    for (uint32_t t = 0; t < taps.count; t++, place += p.source.channels) {
        float factor = weight[t * p.target.width];
#pragma unroll
        for (uint32_t y = 0; y < TILE_ROWS; y++)
            sums[y] += factor * (tile + tile_slot(place))[y * KILN_RESAMPLE_TILE_SAMPLES];
    }
}

KILN_INLINE void store_column(struct kiln_shape shape, KILN_GLOBAL uint8_t *target, uint32_t index,
                              const float *sums, uint32_t depth)
{
    uint32_t top = get_group_id(1) * TILE_ROWS;
    target += kiln_row_offset(shape, top) + index * kiln_sample_bytes(depth);
#pragma unroll
    for (uint32_t y = 0; y < TILE_ROWS; y++)
        if (top + y < shape.height)
            kiln_sample_store(target + y * kiln_stride_bytes(shape), 0, depth, sums[y]);
}

/* Writes sample `index` of each of the group's rows. */
KILN_INLINE void write_sample(struct kiln_resample_tile_params p, KILN_LOCAL const float *tile,
                              KILN_GLOBAL const struct kiln_taps *table, uint32_t tile_first,
                              uint32_t index, KILN_GLOBAL uint8_t *target)
{
    uint32_t last = p.target.channels - 1;
    uint32_t x = kiln_pixel_of_sample(p.target, index);
    uint32_t channel = index - x * p.target.channels;
    float sums[TILE_ROWS];
    filter_rows(p, tile, table, x, channel - tile_first, sums);
    if (kiln_has_alpha(p.target) && channel != last) {
        float alphas[TILE_ROWS];
        filter_rows(p, tile, table, x, last - tile_first, alphas);
#pragma unroll
        for (uint32_t y = 0; y < TILE_ROWS; y++)
            sums[y] = kiln_alpha_divide(sums[y], alphas[y], p.target.depth);
    }
    if (p.target.depth == KILN_U8)
        store_column(p.target, target, index, sums, KILN_U8);
    else
        store_column(p.target, target, index, sums, p.target.depth);
}

KILN_INLINE void fill_tile(struct kiln_resample_tile_params p, KILN_SOURCE(source),
                           KILN_GLOBAL const struct kiln_taps *table, uint32_t first, uint32_t end,
                           KILN_LOCAL kiln_quad *tile, uint32_t sample_bytes)
{
    uint32_t quad_samples = KILN_QUAD_BYTES / sample_bytes;
    tile += get_local_id(1) * (KILN_RESAMPLE_TILE_SAMPLES / 4);
    for (uint32_t sample = first + get_local_id(0) * quad_samples; sample < end;
         sample += KILN_RESAMPLE_GROUP_X * quad_samples)
        filter_column(p, KILN_PASS(source), table, sample / quad_samples, tile, sample - first,
                      sample_bytes);
}

KILN_KERNEL(KILN_RESAMPLE_GROUP_X, KILN_RESAMPLE_GROUP_Y)
void resample_tile(struct kiln_resample_tile_params p, KILN_SOURCE(source),
                   KILN_GLOBAL const struct kiln_taps *down,
                   KILN_GLOBAL const struct kiln_taps *across, KILN_GLOBAL uint8_t *target)
{
    KILN_SHARED kiln_quad tile[TILE_ROWS * KILN_RESAMPLE_TILE_SAMPLES / 4];
    uint32_t channels = p.source.channels;
    uint32_t left = get_group_id(0) * p.group_pixels;
    uint32_t right = min(left + p.group_pixels, p.target.width);
    uint32_t first = across[left].first * channels / KILN_QUAD_BYTES * KILN_QUAD_BYTES;
    uint32_t end = (across[right - 1].first + across[right - 1].count) * channels;
    if (p.source.depth == KILN_U8)
        fill_tile(p, KILN_PASS(source), down, first, end, tile, 1);
    else if (p.source.depth == KILN_F32)
        fill_tile(p, KILN_PASS(source), down, first, end, tile, 4);
    else
        fill_tile(p, KILN_PASS(source), down, first, end, tile, 2);
    kiln_barrier();

    uint32_t thread = get_local_id(1) * KILN_RESAMPLE_GROUP_X + get_local_id(0);
    for (uint32_t index = left * channels + thread; index < right * channels;
         index += KILN_RESAMPLE_GROUP_X * KILN_RESAMPLE_GROUP_Y)
        write_sample(p, (KILN_LOCAL const float *)tile, across, first, index, target);
}
