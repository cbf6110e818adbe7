/* Locates a run of pixels, and splits it into stretches that lie inside the source, on its edge or
 * outside. Only those on the edge check each neighbour. */
#include "kernels/common/rows.h"
#include "kernels/common/words.h"
#include "kernels/warp/run.h"

enum {
    BAND_ROWS = 4, /* a rotated row crosses many source rows, which a band reuses from the cache */
};

enum place {
    OUTSIDE,
    ON_EDGE,
    INSIDE,
};

struct warp_source {
    const uint8_t *pixels;
    struct kiln_shape shape;
    kiln_pixel_vector background;
    uint32_t filter, border;
};

/* Some of a run's pixels, and where in the target they go. */
struct stretch {
    const int32_t *x, *y;
    const float *across, *down;
    size_t count;
    uint8_t *out;
};

KILN_INLINE kiln_pixel_vector weigh(kiln_pixel_vector pixel, uint32_t channels)
{
    return channels == 4   ? kiln_pixel_weigh(pixel, 4, 1.0F)
           : channels == 2 ? kiln_pixel_weigh(pixel, 2, 1.0F)
                           : pixel;
}

KILN_INLINE kiln_pixel_vector mix(kiln_pixel_vector a, kiln_pixel_vector b, float share)
{
    return KILN_WARP_MIX(a, b, share);
}

static void store_stretch(struct kiln_shape shape, struct stretch stretch, float *values)
{
    size_t count = stretch.count * shape.channels;
    if (kiln_has_alpha(shape))
        kiln_samples_divide_by_alpha(values, count, shape);
    kiln_samples_store(stretch.out, values, count, shape.depth);
}

static kiln_pixel_vector load_anywhere(const struct warp_source *source, int32_t column,
                                       int32_t row)
{
    struct kiln_shape shape = source->shape;
    uint32_t x = kiln_warp_fold(column, shape.width, source->border);
    uint32_t y = kiln_warp_fold(row, shape.height, source->border);
    if (x >= shape.width || y >= shape.height)
        return source->background;
    const uint8_t *in = source->pixels + kiln_pixel_offset(shape, x, y);
    kiln_pixel_vector pixel = {
        kiln_sample_load(in, 0, shape.depth),
        shape.channels > 1 ? kiln_sample_load(in, 1, shape.depth) : 0,
        shape.channels > 2 ? kiln_sample_load(in, 2, shape.depth) : 0,
        shape.channels > 3 ? kiln_sample_load(in, 3, shape.depth) : 0,
    };
    return weigh(pixel, shape.channels);
}

KILN_INLINE kiln_pixel_vector mix_cubic(const kiln_pixel_vector taps[4], float share)
{
    struct kiln_warp_cubic weights = kiln_warp_cubic_at(share);
    return KILN_WARP_MIX_CUBIC(taps[0], taps[1], taps[2], taps[3], share, weights);
}

KILN_INLINE kiln_pixel_vector mix_taps(const kiln_pixel_vector taps[4], int32_t count, float share)
{
    return count == 4 ? mix_cubic(taps, share) : mix(taps[0], taps[1], share);
}

static void sample_anywhere(const struct warp_source *source, struct stretch s, float *values)
{
    int32_t count = source->filter == KILN_WARP_CUBIC ? 4 : 2;
    int32_t before = count / 2 - 1;
    for (size_t i = 0; i < s.count; i++) {
        kiln_pixel_vector rows[4];
        for (int32_t row = 0; row < count; row++) {
            kiln_pixel_vector taps[4];
            for (int32_t tap = 0; tap < count; tap++)
                taps[tap] = load_anywhere(source, s.x[i] + tap - before, s.y[i] + row - before);
            rows[row] = mix_taps(taps, count, s.across[i]);
        }
        kiln_pixel_put(values + i * source->shape.channels, mix_taps(rows, count, s.down[i]));
    }
    store_stretch(source->shape, s, values);
}

/* Reads four samples. */
KILN_INLINE kiln_pixel_vector load_inside(const uint8_t *in, uint32_t channels, uint32_t depth)
{
    if (depth == KILN_F32)
        return weigh(kiln_pixel_get((const float *)in), channels);
    const uint16_t *u = (const uint16_t *)in;
    const int16_t *s = (const int16_t *)in;
    kiln_pixel_bits levels = depth == KILN_U8    ? (kiln_pixel_bits){in[0], in[1], in[2], in[3]}
                             : depth == KILN_U16 ? (kiln_pixel_bits){u[0], u[1], u[2], u[3]}
                                                 : (kiln_pixel_bits){s[0], s[1], s[2], s[3]};
    return weigh(__builtin_convertvector(levels, kiln_pixel_vector), channels);
}

/* A pixel at a time, with its channels side by side. */
KILN_INLINE void sample_pixels(const struct warp_source *source, struct stretch s, float *values,
                               uint32_t depth)
{
    uint32_t channels = source->shape.channels;
    size_t pixel_bytes = channels * kiln_sample_bytes(depth);
    size_t stride_bytes = kiln_stride_bytes(source->shape);
    for (size_t i = 0; i < s.count; i++) {
        const uint8_t *upper = source->pixels + s.y[i] * stride_bytes + s.x[i] * pixel_bytes;
        const uint8_t *lower = upper + stride_bytes;
        kiln_pixel_put(values + i * channels,
                       mix(mix(load_inside(upper, channels, depth),
                               load_inside(upper + pixel_bytes, channels, depth), s.across[i]),
                           mix(load_inside(lower, channels, depth),
                               load_inside(lower + pixel_bytes, channels, depth), s.across[i]),
                           s.down[i]));
    }
}

KILN_INLINE void sample_cubic_as(const struct warp_source *source, struct stretch s, float *values,
                                 uint32_t depth)
{
    uint32_t channels = source->shape.channels;
    size_t pixel_bytes = channels * kiln_sample_bytes(depth);
    size_t stride_bytes = kiln_stride_bytes(source->shape);
    for (size_t i = 0; i < s.count; i++) {
        const uint8_t *in =
            source->pixels + (s.y[i] - 1) * stride_bytes + (s.x[i] - 1) * pixel_bytes;
        kiln_pixel_vector rows[4];
        KILN_UNROLL
        for (size_t row = 0; row < 4; row++, in += stride_bytes) {
            kiln_pixel_vector taps[4];
            KILN_UNROLL
            for (size_t tap = 0; tap < 4; tap++)
                taps[tap] = load_inside(in + tap * pixel_bytes, channels, depth);
            rows[row] = mix_cubic(taps, s.across[i]);
        }
        kiln_pixel_put(values + i * channels, mix_cubic(rows, s.down[i]));
    }
}

static void sample_cubic_inside(const struct warp_source *source, struct stretch s, float *values)
{
    if (source->shape.depth == KILN_U8)
        sample_cubic_as(source, s, values, KILN_U8);
    else
        sample_cubic_as(source, s, values, source->shape.depth);
    store_stretch(source->shape, s, values);
}

/* One channel of the pixel in a word, weighed by its alpha. */
KILN_INLINE float channel_of(uint32_t word, uint32_t channel, struct kiln_shape shape)
{
    float value = kiln_sample_value(word >> 8 * channel, shape.depth);
    uint32_t last = shape.channels - 1;
    if (kiln_has_alpha(shape) && channel < last)
        value *= kiln_sample_value(word >> 8 * last, shape.depth);
    return value;
}

/* Integer samples are finite, so a neighbour without weight does no harm. */
KILN_INLINE float mix_samples(float a, float b, float share, uint32_t depth)
{
    return depth == KILN_F32 ? KILN_WARP_MIX(a, b, share) : kiln_lerp(a, b, share);
}

/* `corners` are the upper pair and then the lower. */
KILN_INLINE uint32_t mix_words(const uint32_t corners[4], float across, float down,
                               struct kiln_shape shape)
{
    uint32_t word = 0;
    float alpha = 0;
#pragma GCC unroll 4
    for (uint32_t c = shape.channels; c-- > 0;) {
        float upper = mix_samples(channel_of(corners[0], c, shape),
                                  channel_of(corners[1], c, shape), across, shape.depth);
        float lower = mix_samples(channel_of(corners[2], c, shape),
                                  channel_of(corners[3], c, shape), across, shape.depth);
        float value = mix_samples(upper, lower, down, shape.depth);
        if (c == shape.channels - 1)
            alpha = value;
        else if (kiln_has_alpha(shape))
            value = kiln_alpha_divide(value, alpha, shape.depth);
        word |= shape.depth == KILN_U8 ? kiln_word_from_mean(value, c)
                                       : kiln_sample_round(value, shape.depth);
    }
    return word;
}

KILN_INLINE uint32_t second_pixel(const uint32_t *pair, uint32_t pixel_bytes)
{
    return pixel_bytes == 4   ? pair[1]
           : pixel_bytes == 3 ? pair[0] >> 24 | pair[1] << 8
                              : pair[0] >> 8 * pixel_bytes;
}

/* For bytes and for one float, where a pixel fits a word. Once the pairs of neighbours are fetched,
 * many pixels are mixed side by side. */
KILN_INLINE void sample_words(const struct warp_source *source, struct stretch s, uint32_t channels,
                              uint32_t depth)
{
    const struct kiln_shape shape = {source->shape.width, source->shape.height, channels, depth};
    const uint32_t pixel_bytes = kiln_pixel_bytes(shape);
    const size_t pair_words = (pixel_bytes + 1) / 2;
    uint64_t offsets[KILN_RUN_PIXELS];
    for (size_t i = 0; i < s.count; i++)
        offsets[i] = kiln_row_offset(shape, (uint32_t)s.y[i]) + (uint32_t)s.x[i] * pixel_bytes;

    const uint8_t *pixels = source->pixels;
    const uint8_t *below = pixels + kiln_stride_bytes(shape);
    uint32_t upper[2 * KILN_RUN_PIXELS];
    uint32_t lower[2 * KILN_RUN_PIXELS];
#pragma GCC unroll 4
    for (size_t i = 0; i < s.count; i++) {
        memcpy(upper + i * pair_words, pixels + offsets[i], pair_words * sizeof *upper);
        memcpy(lower + i * pair_words, below + offsets[i], pair_words * sizeof *lower);
    }

    uint32_t words[KILN_RUN_PIXELS];
    for (size_t i = 0; i < s.count; i++) {
        const uint32_t corners[4] = {
            upper[i * pair_words], second_pixel(upper + i * pair_words, pixel_bytes),
            lower[i * pair_words], second_pixel(lower + i * pair_words, pixel_bytes)};
        words[i] = mix_words(corners, s.across[i], s.down[i], shape);
    }
    kiln_words_store(s.out, words, s.count, pixel_bytes);
}

/* Each layout gets a copy of the loops in which it is constant. */
static void sample_inside(const struct warp_source *source, struct stretch s, float *values)
{
    struct kiln_shape shape = source->shape;
    if (source->filter == KILN_WARP_CUBIC) {
        sample_cubic_inside(source, s, values);
    } else if (shape.depth == KILN_U8 && shape.channels == 1) {
        sample_words(source, s, 1, KILN_U8);
    } else if (shape.depth == KILN_U8 && shape.channels == 2) {
        sample_words(source, s, 2, KILN_U8);
    } else if (shape.depth == KILN_U8 && shape.channels == 3) {
        sample_words(source, s, 3, KILN_U8);
    } else if (shape.depth == KILN_U8) {
        sample_words(source, s, 4, KILN_U8);
    } else if (shape.depth == KILN_F32 && shape.channels == 1) {
        sample_words(source, s, 1, KILN_F32);
    } else {
        if (shape.depth == KILN_U16)
            sample_pixels(source, s, values, KILN_U16);
        else if (shape.depth == KILN_S16)
            sample_pixels(source, s, values, KILN_S16);
        else
            sample_pixels(source, s, values, KILN_F32);
        store_stretch(shape, s, values);
    }
}

/* Samples inside the source have another row below them, so reading past a pixel stays in the
 * image. */
KILN_INLINE int32_t place_of(const struct warp_source *source, int32_t x, int32_t y)
{
    int32_t width = (int32_t)source->shape.width;
    int32_t height = (int32_t)source->shape.height;
    int32_t more = source->filter == KILN_WARP_CUBIC; /* pixels that it reads on each side */
    int32_t inside = (x >= more) & (y >= more) & (x < width - 1 - more) & (y < height - 2 - more);
    int32_t touches =
        (x >= -1 - more) & (y >= -1 - more) & (x < width + more) & (y < height + more);
    return OUTSIDE + (touches | (source->border != KILN_BORDER_BACKGROUND)) + inside;
}

struct warper {
    struct warp_source source;
    struct kiln_warp_run run;
    float values[KILN_RUN_PIXELS * KILN_MAX_CHANNELS];
    uint32_t outside[KILN_RUN_PIXELS * KILN_MAX_CHANNELS]; /* a run of the background */
};

static void sample_run(struct warper *w, uint8_t *out)
{
    const struct kiln_warp_run *run = &w->run;
    const struct kiln_shape shape = w->source.shape;
    int32_t places[KILN_RUN_PIXELS];
    int32_t first_place = place_of(&w->source, run->x.whole[0], run->y.whole[0]);
    int32_t varies = 0;
    for (size_t i = 0; i < run->count; i++) {
        places[i] = place_of(&w->source, run->x.whole[i], run->y.whole[i]);
        varies |= places[i] ^ first_place;
    }
    for (size_t first = 0, end; first < run->count; first = end) {
        for (end = varies ? first + 1 : run->count;
             end < run->count && places[end] == places[first];)
            end++;
        struct stretch stretch = {
            run->x.whole + first,    run->y.whole + first, run->x.fraction + first,
            run->y.fraction + first, end - first,          out + first * kiln_pixel_bytes(shape)};
        if (places[first] == INSIDE)
            sample_inside(&w->source, stretch, w->values);
        else if (places[first] == ON_EDGE)
            sample_anywhere(&w->source, stretch, w->values);
        else
            memcpy(stretch.out, w->outside, stretch.count * kiln_pixel_bytes(shape));
    }
}

static void locate(const struct kiln_warp_params *p, struct kiln_warp_run *run)
{
    if (p->has_lens)
        kiln_run_locate_by_lens(p->lens, run);
    else
        kiln_run_locate(p, run);
    for (size_t i = 0; p->filter == KILN_WARP_NEAREST && i < run->count; i++) {
        kiln_warp_snap(&run->x.whole[i], &run->x.fraction[i]);
        kiln_warp_snap(&run->y.whole[i], &run->y.fraction[i]);
    }
}

static void warp(const struct kiln_cpu_call *call)
{
    const struct kiln_warp_params p = *(const struct kiln_warp_params *)call->params;
    struct warper w = {
        {call->buffers[0], p.source, kiln_pixel_get(p.background), p.filter, p.border}};
    for (size_t i = 0; i < KILN_RUN_PIXELS; i++)
        kiln_pixel_put(w.values + i * p.source.channels, w.source.background);
    store_stretch(p.source, (struct stretch){.count = KILN_RUN_PIXELS, .out = (uint8_t *)w.outside},
                  w.values);

    struct kiln_warp_run *run = &w.run;
    for (uint32_t top = 0; top < p.target.height && !kiln_should_stop(call->stop);
         top += BAND_ROWS) {
        uint32_t bottom = (uint32_t)kiln_least((int32_t)top + BAND_ROWS, (int32_t)p.target.height);
        for (run->left = 0; run->left < p.target.width; run->left += KILN_RUN_PIXELS) {
            run->count =
                (uint32_t)kiln_least((int32_t)(p.target.width - run->left), KILN_RUN_PIXELS);
            for (run->row = top; run->row < bottom; run->row++) {
                locate(&p, run);
                sample_run(&w, (uint8_t *)call->buffers[1] +
                                   kiln_pixel_offset(p.target, run->left, run->row));
            }
        }
    }
}

KILN_CPU_KERNEL(warp);

extern const struct kiln_program kiln_program_warp;

const struct kiln_kernel kiln_kernel_warp = {
    "warp", &kiln_program_warp, {KILN_WARP_GROUP_X, KILN_WARP_GROUP_Y}, &warp_cpu};
