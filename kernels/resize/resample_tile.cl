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

KILN_INLINE uint32_t target_row(struct kiln_resample_tile_params p)
{
    return min((uint32_t)get_global_id(1), p.target.height - 1);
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
                          uint32_t sample_bytes, bool has_alpha)
{
    uint32_t words[4] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
    for (uint32_t four = 0; four < 4; four++) {
        if (sample_bytes == 1 && !has_alpha) {
            add_bytes(sums + 4 * four, words[four], weight);
        } else if (four * sample_bytes < 4) {
            struct kiln_four samples;
            kiln_four_unpack(words + four * sample_bytes, sample_bytes, shape.depth, &samples);
            if (has_alpha)
                samples = kiln_four_weigh(samples, shape.channels, 1.0F);
#pragma unroll
            for (uint32_t i = 0; i < 4; i++)
                sums[4 * four + i] += weight * samples.value[i];
        }
    }
}

/* The weights of output `i` from tap `t` on. The bound is the table's, not the output's own count,
 * so that these loads need not wait for that one. */
KILN_INLINE void load_weights(KILN_GLOBAL const struct kiln_taps *table, uint32_t outputs,
                              uint32_t i, uint32_t t, uint32_t max_taps, float *weights)
{
    uint32_t first = outputs * (uint32_t)(sizeof *table / sizeof(float)) + i;
#pragma unroll
    for (uint32_t ahead = 0; ahead < TAPS_AT_ONCE; ahead++)
        weights[ahead] =
            ((KILN_GLOBAL const float *)table)[first + min(t + ahead, max_taps - 1) * outputs];
}

/* Filters the samples under one quad into a row of the tile, from its sample `place`. */
KILN_INLINE void filter_column(struct kiln_resample_tile_params p, KILN_SOURCE(source),
                               KILN_GLOBAL const struct kiln_taps *table, struct kiln_taps taps,
                               uint32_t column, KILN_LOCAL kiln_quad *row, uint32_t place,
                               uint32_t sample_bytes, bool has_alpha)
{
    uint32_t stride_quads = kiln_stride_bytes(p.source) / KILN_QUAD_BYTES;
    float sums[KILN_QUAD_BYTES];
#pragma unroll
    for (uint32_t i = 0; i < KILN_QUAD_BYTES; i++)
        sums[i] = 0.0F;
    uint32_t t = 0;
#pragma unroll 1
    do {
        kiln_quad quads[TAPS_AT_ONCE];
        float weights[TAPS_AT_ONCE];
#pragma unroll
        for (uint32_t i = 0; i < TAPS_AT_ONCE; i++) {
            uint32_t from_y = taps.first + min(t + i, taps.count - 1);
            quads[i] =
                kiln_source_quad(KILN_PASS(source), (uint64_t)from_y * stride_quads + column);
        }
        load_weights(table, p.target.height, target_row(p), t, p.max_taps_down, weights);
#pragma unroll
        for (uint32_t i = 0; i < TAPS_AT_ONCE; i++)
            if (i == 0 || t + i < taps.count)
                add_quad(p.source, sums, quads[i], weights[i], sample_bytes, has_alpha);
        t += TAPS_AT_ONCE;
    } while (t < taps.count);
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
    uint32_t place = taps.first * p.source.channels + offset;
#pragma unroll
    for (uint32_t y = 0; y < TILE_ROWS; y++)
        sums[y] = 0.0F;
    uint32_t t = 0;
#pragma unroll 1
    do {
        float weights[TAPS_AT_ONCE];
        load_weights(table, p.target.width, x, t, p.max_taps_across, weights);
#pragma unroll
        for (uint32_t i = 0; i < TAPS_AT_ONCE; i++, place += p.source.channels) {
            if (i > 0 && t + i >= taps.count)
                continue;
            KILN_LOCAL const float *column = tile + tile_slot(place);
#pragma unroll
            for (uint32_t y = 0; y < TILE_ROWS; y++)
                sums[y] += weights[i] * column[y * KILN_RESAMPLE_TILE_SAMPLES];
        }
        t += TAPS_AT_ONCE;
    } while (t < taps.count);
}

/* Rows of the tile past the image's last are copies of it, so storing them again is harmless. */
KILN_INLINE void store_column(struct kiln_shape shape, KILN_GLOBAL uint8_t *target, uint32_t index,
                              const float *sums, uint32_t depth)
{
    uint32_t top = get_group_id(1) * TILE_ROWS;
    target += kiln_row_offset(shape, top) + index * kiln_sample_bytes(depth);
#pragma unroll
    for (uint32_t y = 0; y < TILE_ROWS; y++)
        kiln_sample_store(target + min(y, shape.height - 1 - top) * kiln_stride_bytes(shape), 0,
                          depth, sums[y]);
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
                           KILN_GLOBAL const struct kiln_taps *table, struct kiln_taps taps,
                           uint32_t first, uint32_t end, KILN_LOCAL kiln_quad *tile,
                           uint32_t sample_bytes, bool has_alpha)
{
    uint32_t quad_samples = KILN_QUAD_BYTES / sample_bytes;
    tile += get_local_id(1) * (KILN_RESAMPLE_TILE_SAMPLES / 4);
#pragma unroll 1
    for (uint32_t sample = first + get_local_id(0) * quad_samples; sample < end;
         sample += KILN_RESAMPLE_GROUP_X * quad_samples)
        filter_column(p, KILN_PASS(source), table, taps, sample / quad_samples, tile,
                      sample - first, sample_bytes, has_alpha);
}

KILN_DENSE_KERNEL(KILN_RESAMPLE_GROUP_X, KILN_RESAMPLE_GROUP_Y)
void resample_tile(struct kiln_resample_tile_params p, KILN_SOURCE(source),
                   KILN_GLOBAL const struct kiln_taps *down,
                   KILN_GLOBAL const struct kiln_taps *across, KILN_GLOBAL uint8_t *target)
{
    KILN_SHARED kiln_quad tile[TILE_ROWS * KILN_RESAMPLE_TILE_SAMPLES / 4];
    struct kiln_taps taps = down[target_row(p)];
    uint32_t channels = p.source.channels;
    uint32_t left = get_group_id(0) * p.group_pixels;
    uint32_t right = min(left + p.group_pixels, p.target.width);
    uint32_t first = across[left].first * channels / KILN_QUAD_BYTES * KILN_QUAD_BYTES;
    uint32_t end = (across[right - 1].first + across[right - 1].count) * channels;
    /* Constants let the compiler drop branches from its copies of the inner loop. */
    bool has_alpha = kiln_has_alpha(p.source);
    if (p.source.depth == KILN_U8 && !has_alpha)
        fill_tile(p, KILN_PASS(source), down, taps, first, end, tile, 1, false);
    else if (p.source.depth == KILN_U8)
        fill_tile(p, KILN_PASS(source), down, taps, first, end, tile, 1, true);
    else if (p.source.depth == KILN_F32)
        fill_tile(p, KILN_PASS(source), down, taps, first, end, tile, 4, has_alpha);
    else
        fill_tile(p, KILN_PASS(source), down, taps, first, end, tile, 2, has_alpha);
    kiln_barrier();

    uint32_t thread = get_local_id(1) * KILN_RESAMPLE_GROUP_X + get_local_id(0);
    for (uint32_t index = left * channels + thread; index < right * channels;
         index += KILN_RESAMPLE_GROUP_X * KILN_RESAMPLE_GROUP_Y)
        write_sample(p, (KILN_LOCAL const float *)tile, across, first, index, target);
}
