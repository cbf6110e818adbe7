#include "kernels/common/four.h"
#include "kernels/pyramid/pyramid.h"

/* Source samples in a row of a group's tile, with those that the filter reaches on either side. */
#define DOWN_TILE_SAMPLES (4 * KILN_PYRAMID_GROUP)
#define DOWN_SOURCE_ROWS (2 * KILN_PYRAMID_ROWS + 3)
#define UP_TILE_SAMPLES (KILN_PYRAMID_UP_SAMPLES / 2 + 16)
#define UP_TILE_ROWS (KILN_PYRAMID_ROWS + 2)

KILN_INLINE struct kiln_four weighed(struct kiln_pyramid_params p, struct kiln_four samples)
{
    return kiln_has_alpha(p.source) ? kiln_four_weigh(samples, p.source.channels, p.opacity_scale)
                                    : samples;
}

KILN_INLINE struct kiln_four load_weighed(struct kiln_pyramid_params p, KILN_SOURCE(source),
                                          uint32_t first, uint32_t y)
{
    return weighed(
        p, kiln_four_load(KILN_PASS(source), kiln_four_word(p.source, first, y), p.source.depth));
}

KILN_INLINE void put_four(KILN_LOCAL kiln_quad *slot, struct kiln_four samples)
{
    kiln_four_put(slot, samples.value);
}

KILN_INLINE struct kiln_four down_four(struct kiln_four a, struct kiln_four b, struct kiln_four c,
                                       struct kiln_four d, struct kiln_four e)
{
    for (uint32_t i = 0; i < 4; i++)
        a.value[i] = KILN_PYRAMID_DOWN(a.value[i], b.value[i], c.value[i], d.value[i], e.value[i]);
    return a;
}

/* Slides five rows down this thread's four columns of the tile. */
KILN_INLINE void down_columns(struct kiln_pyramid_params p, KILN_SOURCE(source), uint32_t first,
                              KILN_LOCAL kiln_quad *column)
{
    int32_t y = (int32_t)get_group_id(1) * 2 * KILN_PYRAMID_ROWS;
    uint32_t height = p.source.height;
    struct kiln_four a =
        load_weighed(p, KILN_PASS(source), first, kiln_pyramid_mirror(y - 2, height));
    struct kiln_four b =
        load_weighed(p, KILN_PASS(source), first, kiln_pyramid_mirror(y - 1, height));
    struct kiln_four c = load_weighed(p, KILN_PASS(source), first, kiln_pyramid_mirror(y, height));
    for (uint32_t row = 0; row < KILN_PYRAMID_ROWS; row++) {
        struct kiln_four d =
            load_weighed(p, KILN_PASS(source), first, kiln_pyramid_mirror(++y, height));
        struct kiln_four e =
            load_weighed(p, KILN_PASS(source), first, kiln_pyramid_mirror(++y, height));
        put_four(column + row * KILN_PYRAMID_GROUP, down_four(a, b, c, d, e));
        a = c;
        b = d;
        c = e;
    }
}

/* Likewise for 8 bits. A word at a time would leave memory idle, so all are asked for at once. */
KILN_INLINE void down_u8_columns(struct kiln_pyramid_params p, KILN_SOURCE(source), uint32_t first,
                                 KILN_LOCAL kiln_quad *column)
{
    int32_t top = (int32_t)get_group_id(1) * 2 * KILN_PYRAMID_ROWS - 2;
    uint32_t words[DOWN_SOURCE_ROWS];
#pragma unroll
    for (int32_t y = 0; y < DOWN_SOURCE_ROWS; y++)
        words[y] = kiln_source_word(
            KILN_PASS(source),
            kiln_four_word(p.source, first, kiln_pyramid_mirror(top + y, p.source.height)));

    struct kiln_four rows[DOWN_SOURCE_ROWS];
#pragma unroll
    for (uint32_t y = 0; y < DOWN_SOURCE_ROWS; y++) {
        rows[y] = weighed(p, kiln_four_from_bytes(words[y]));
        if (y >= 4 && y % 2 == 0)
            put_four(column + (y - 4) / 2 * KILN_PYRAMID_GROUP,
                     down_four(rows[y - 4], rows[y - 3], rows[y - 2], rows[y - 1], rows[y]));
    }
}

KILN_INLINE float down_mean(KILN_LOCAL const float *row, const uint32_t *taps, uint32_t channel)
{
    return KILN_PYRAMID_DOWN(row[taps[0] + channel], row[taps[1] + channel], row[taps[2] + channel],
                             row[taps[3] + channel], row[taps[4] + channel]) *
           KILN_PYRAMID_DOWN_SCALE;
}

/* Writes sample `index` of each of the group's rows. */
KILN_INLINE void down_rows(struct kiln_pyramid_params p, KILN_LOCAL const float *tile,
                           uint32_t tile_first, uint32_t index, KILN_GLOBAL uint8_t *target)
{
    uint32_t channels = p.source.channels;
    uint32_t channel = index - kiln_pixel_of_sample(p.source, index) * channels;
    uint32_t taps[5];
    kiln_pyramid_down_taps(p.source, index, taps);
    for (uint32_t t = 0; t < 5; t++)
        taps[t] -= tile_first + channel;

    uint32_t top = get_group_id(1) * KILN_PYRAMID_ROWS;
    uint32_t rows = min(p.target.height - top, (uint32_t)KILN_PYRAMID_ROWS);
    target += kiln_row_offset(p.target, top);
    for (uint32_t row = 0; row < rows; row++) {
        float mean = down_mean(tile, taps, channel);
        if (kiln_has_alpha(p.source))
            mean = kiln_pyramid_unweigh(mean, down_mean(tile, taps, channels - 1),
                                        channel == channels - 1, p.target.depth);
        kiln_bits_store(target, index, p.target.depth, kiln_pyramid_round(mean, p.target.depth));
        tile += DOWN_TILE_SAMPLES;
        target += kiln_stride_bytes(p.target);
    }
}

KILN_KERNEL(KILN_PYRAMID_GROUP, 1)
void pyramid_down(struct kiln_pyramid_params p, KILN_SOURCE(source), KILN_GLOBAL uint8_t *target)
{
    KILN_SHARED kiln_quad tile[KILN_PYRAMID_ROWS * DOWN_TILE_SAMPLES / 4];
    uint32_t thread = get_local_id(0);
    uint32_t begin = get_group_id(0) * KILN_PYRAMID_DOWN_SAMPLES;
    /* The filter reaches back three pixels at most; four are whole words. */
    uint32_t tile_first = begin == 0 ? 0 : 2 * begin - 4 * p.source.channels;
    uint32_t first = tile_first + 4 * thread;
    if (first < p.source.width * p.source.channels) {
        if (p.source.depth == KILN_U8)
            down_u8_columns(p, KILN_PASS(source), first, tile + thread);
        else
            down_columns(p, KILN_PASS(source), first, tile + thread);
    }
    kiln_barrier();

    uint32_t end = min(begin + KILN_PYRAMID_DOWN_SAMPLES, p.target.width * p.target.channels);
    for (uint32_t index = begin + thread; index < end; index += KILN_PYRAMID_GROUP)
        down_rows(p, (KILN_LOCAL const float *)tile, tile_first, index, target);
}

KILN_INLINE void up_load_tile(struct kiln_pyramid_params p, KILN_SOURCE(source),
                              uint32_t tile_first, KILN_LOCAL kiln_quad *tile)
{
    uint32_t first = tile_first + 4 * get_local_id(0);
    if (first >= min(tile_first + UP_TILE_SAMPLES, p.source.width * p.source.channels))
        return;
    int32_t above = (int32_t)get_group_id(1) * KILN_PYRAMID_ROWS - 1;
    tile += get_local_id(0);
    if (p.source.depth != KILN_U8) {
        for (int32_t y = 0; y < UP_TILE_ROWS; y++)
            put_four(tile + y * (UP_TILE_SAMPLES / 4),
                     load_weighed(p, KILN_PASS(source), first,
                                  kiln_pyramid_up_index(above + y, p.source.height)));
        return;
    }
    uint32_t words[UP_TILE_ROWS];
#pragma unroll
    for (int32_t y = 0; y < UP_TILE_ROWS; y++)
        words[y] = kiln_source_word(
            KILN_PASS(source),
            kiln_four_word(p.source, first, kiln_pyramid_up_index(above + y, p.source.height)));
#pragma unroll
    for (uint32_t y = 0; y < UP_TILE_ROWS; y++)
        put_four(tile + y * (UP_TILE_SAMPLES / 4), weighed(p, kiln_four_from_bytes(words[y])));
}

KILN_INLINE struct kiln_four up_across(KILN_LOCAL const float *row, const struct kiln_up_taps *taps)
{
    struct kiln_four sums;
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        float left = row[taps[i].left];
        float right = row[taps[i].right];
        float on = KILN_PYRAMID_UP_ON(left, row[taps[i].middle], right);
        sums.value[i] = taps[i].between ? KILN_PYRAMID_UP_BETWEEN(left, right) : on;
    }
    return sums;
}

KILN_INLINE kiln_quad up_finish(struct kiln_shape shape, struct kiln_four sums)
{
    uint32_t bits[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        float mean = sums.value[i] * KILN_PYRAMID_UP_SCALE;
        if (kiln_has_alpha(shape)) {
            float alpha = shape.channels == 2 ? sums.value[i | 1] : sums.value[3];
            mean = kiln_pyramid_unweigh(mean, alpha * KILN_PYRAMID_UP_SCALE,
                                        i == 3 || i == shape.channels - 1, shape.depth);
        }
        bits[i] = kiln_pyramid_round(mean, shape.depth);
    }
    kiln_quad quad;
    quad.x = bits[0];
    quad.y = bits[1];
    quad.z = bits[2];
    quad.w = bits[3];
    return quad;
}

/* Writes four samples of two target rows for each of the group's source rows. */
KILN_INLINE void up_rows(struct kiln_pyramid_params p, KILN_LOCAL const float *tile,
                         uint32_t tile_first, KILN_GLOBAL uint32_t *target)
{
    uint32_t first = 4 * get_global_id(0);
    struct kiln_up_taps taps[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++)
        kiln_pyramid_up_taps(p.source, tile_first, first + i, &taps[i]);

    uint32_t top = get_group_id(1) * KILN_PYRAMID_ROWS;
    uint32_t end = min(top + KILN_PYRAMID_ROWS, p.source.height);
    uint32_t stride_words = kiln_stride_bytes(p.target) / 4;
    uint64_t word = kiln_four_word(p.target, first, 2 * top);
    struct kiln_four before = up_across(tile, taps);
    struct kiln_four at = up_across(tile + UP_TILE_SAMPLES, taps);
    kiln_quad on;
    for (uint32_t y = top; y < end; y++, word += 2 * stride_words) {
        struct kiln_four after = up_across(tile + (y - top + 2) * UP_TILE_SAMPLES, taps);
        struct kiln_four between;
        for (uint32_t i = 0; i < 4; i++) {
            before.value[i] = KILN_PYRAMID_UP_ON(before.value[i], at.value[i], after.value[i]);
            between.value[i] = KILN_PYRAMID_UP_BETWEEN(at.value[i], after.value[i]);
        }
        on = up_finish(p.target, before);
        kiln_four_store(target, word, p.target.depth, on);
        if (2 * y + 1 < p.target.height)
            kiln_four_store(target, word + stride_words, p.target.depth,
                            up_finish(p.target, between));
        before = at;
        at = after;
    }
    if (end == p.source.height && p.target.height > 2 * end)
        kiln_four_store(target, word, p.target.depth, on);
}

KILN_KERNEL(KILN_PYRAMID_GROUP, 1)
void pyramid_up(struct kiln_pyramid_params p, KILN_SOURCE(source), KILN_GLOBAL uint32_t *target)
{
    KILN_SHARED kiln_quad tile[UP_TILE_ROWS * UP_TILE_SAMPLES / 4];
    /* The filter reaches fewer than 8 samples either way. */
    uint32_t middle = get_group_id(0) * (KILN_PYRAMID_UP_SAMPLES / 2);
    uint32_t tile_first = middle == 0 ? 0 : middle - 8;
    up_load_tile(p, KILN_PASS(source), tile_first, tile);
    kiln_barrier();

    if (4 * get_global_id(0) < p.target.width * p.target.channels)
        up_rows(p, (KILN_LOCAL const float *)tile, tile_first, target);
}
