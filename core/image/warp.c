#include "core/image/warp.h"

#include <assert.h>
#include <math.h>

enum {
    FORM_BITS = 61,
    NS_PER_SAMPLE = 8,
    NS_PER_CHECKED_TAP = 8, /* where a border folds each position back into the image */
};

/* Bounds a row of the matrix over the result. */
static double largest_value(const double row[3], const struct kiln_warp *warp)
{
    return fabs(row[0]) * warp->width + fabs(row[1]) * warp->height + fabs(row[2]);
}

/* The power of two that takes a value to just within FORM_BITS. */
static int headroom_bits(double value)
{
    int exponent;
    (void)frexp(value, &exponent);
    return FORM_BITS - exponent;
}

static struct kiln_warp_int64 split(int64_t value)
{
    return (struct kiln_warp_int64){(uint32_t)value, (uint32_t)((uint64_t)value >> 32)};
}

static struct kiln_warp_form form_of(const double row[3], double divisor, int bits, int64_t bias)
{
    return (struct kiln_warp_form){split(llround(ldexp(row[0] / divisor, bits))),
                                   split(llround(ldexp(row[1] / divisor, bits))),
                                   split(llround(ldexp(row[2] / divisor, bits)) + bias)};
}

static bool set_positions(const struct kiln_warp *warp, struct kiln_warp_params *params)
{
    const double(*rows)[3] = warp->to_source;
    params->projective = rows[2][0] != 0 || rows[2][1] != 0;
    double largest_w = largest_value(rows[2], warp);
    double divisor = params->projective ? 1 : rows[2][2];
    /* W is the size of one pixel in the units of X and Y. Including it in the maximum puts a lower
     * bound on the shift. */
    double largest =
        fmax(fmax(largest_value(rows[0], warp), largest_value(rows[1], warp)), largest_w) /
        fabs(divisor);
    if (!isfinite(largest))
        return false;
    int bits = headroom_bits(largest);
    int w_bits = params->projective ? headroom_bits(largest_w) : 0;
    params->shift = KILN_WARP_FRACTION_BITS + w_bits - bits;
    if (params->shift > (params->projective ? KILN_WARP_MAX_SHIFT : -1))
        return false;

    /* An affine position is rounded by adding half before the shift. */
    int64_t half = params->projective ? 0 : (int64_t)1 << (-params->shift - 1);
    params->x = form_of(rows[0], divisor, bits, half);
    params->y = form_of(rows[1], divisor, bits, half);
    params->w = form_of(rows[2], divisor, w_bits, 0);
    return true;
}

bool kiln_warp_is_computable(const struct kiln_warp *warp)
{
    struct kiln_warp_params params;
    return set_positions(warp, &params);
}

uint64_t kiln_warp_ns(const struct kiln_warp *warp, struct kiln_shape result)
{
    uint64_t taps = warp->filter == KILN_WARP_CUBIC ? 16 : 4;
    uint64_t tap_ns = warp->border == KILN_BORDER_BACKGROUND ? 0 : taps * NS_PER_CHECKED_TAP;
    return kiln_shape_pixels(result) * (result.channels * NS_PER_SAMPLE * taps / 4 + tap_ns);
}

struct kiln_image kiln_image_warp(struct kiln_stream *stream, struct kiln_image image,
                                  const struct kiln_warp *warp)
{
    struct kiln_shape source = image.shape;
    struct kiln_warp_params params = {
        .source = source,
        .target = {warp->width, warp->height, source.channels, source.depth},
        .has_lens = warp->lens != NULL,
        .lens = warp->lens ? *warp->lens : (struct kiln_lens){0},
        .filter = warp->filter,
        .border = warp->border,
    };
    bool computable = warp->lens || set_positions(warp, &params);
    assert(computable);
    kiln_color_samples(warp->background, source, params.background);
    for (uint32_t c = 0; kiln_has_alpha(source) && c < source.channels - 1; c++)
        params.background[c] *= params.background[source.channels - 1];

    struct kiln_image result = kiln_image_create(stream, params.target);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_warp,
                                   .threads = {warp->width, warp->height},
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .buffers = {{image.buffer, .sampled = true}, {result.buffer}},
                               });
    return result;
}
