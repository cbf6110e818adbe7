#include "core/ops/geometry/resize_weights.h"

#include <math.h>

#include "core/base/util.h"

/* Source pixels for each output pixel. */
static double step(const struct kiln_resize_axis *axis)
{
    return axis->extent / (double)axis->scaled;
}

static double stretch(const struct kiln_resize_axis *axis)
{
    return axis->antialias ? fmax(step(axis), 1) : 1;
}

static double lobes(const struct kiln_resize_axis *axis)
{
    if (axis->filter == KILN_FILTER_LANCZOS)
        return axis->antialias ? 3 : 4;
    return axis->filter == KILN_FILTER_CUBIC ? 2 : 1;
}

/* A source pixel counts if its centre is nearer than this to the output's. */
static double radius(const struct kiln_resize_axis *axis)
{
    return axis->filter == KILN_FILTER_AREA ? (step(axis) + 1) / 2 : lobes(axis) * stretch(axis);
}

static bool takes_one_pixel(const struct kiln_resize_axis *axis)
{
    return axis->filter == KILN_FILTER_NEAREST || (double)axis->scaled == axis->extent;
}

uint32_t kiln_resize_max_taps(const struct kiln_resize_axis *axis)
{
    return takes_one_pixel(axis) ? 1 : (uint32_t)fmin(ceil(2 * radius(axis)) + 1, axis->inputs);
}

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

/* Keys, "Cubic convolution interpolation for digital image processing" (1981). */
static double cubic(double x, double a)
{
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

static double weight_at(const struct kiln_resize_axis *axis, double distance)
{
    double x = distance / stretch(axis);
    switch (axis->filter) {
    case KILN_FILTER_LANCZOS:
        return sinc(x) * sinc(x / lobes(axis));
    case KILN_FILTER_CUBIC:
        return cubic(x, axis->antialias ? -0.5 : -0.75);
    case KILN_FILTER_LINEAR:
        return 1 - x;
    default:
        return fmin(radius(axis) - distance, fmin(step(axis), 1));
    }
}

static uint32_t nearest(const struct kiln_resize_axis *axis, uint64_t output)
{
    return (uint32_t)((2 * output + axis->antialias) * axis->inputs / (2 * axis->scaled));
}

static double centre_of(const struct kiln_resize_axis *axis, uint32_t output)
{
    return axis->start + ((double)(axis->skipped + output) + 0.5) * step(axis) - 0.5;
}

/* The pixels under the filter, some perhaps outside the image. */
struct support {
    int64_t low, high;
};

static struct support support_of(const struct kiln_resize_axis *axis, uint32_t output)
{
    double centre = centre_of(axis, output);
    return (struct support){(int64_t)floor(centre - radius(axis)) + 1,
                            (int64_t)ceil(centre + radius(axis)) - 1};
}

struct kiln_taps kiln_resize_taps(const struct kiln_resize_axis *axis, uint32_t output)
{
    if (takes_one_pixel(axis))
        return (struct kiln_taps){nearest(axis, axis->skipped + output), 1};
    struct support support = support_of(axis, output);
    int64_t first = KILN_MAX(support.low, 0);
    int64_t last = KILN_MIN(support.high, (int64_t)axis->inputs - 1);
    return (struct kiln_taps){(uint32_t)first, (uint32_t)(last - first + 1)};
}

/* Rounds the running total, so that errors cancel and a flat image stays flat. */
static void round_to_fixed(float *weights, size_t count, size_t stride)
{
    double total = 0;
    double given = 0;
    for (size_t i = 0; i < count * stride; i += stride) {
        total += weights[i];
        double due = floor(total * KILN_FIXED_ONE + 0.5) / KILN_FIXED_ONE;
        weights[i] = (float)(due - given);
        given = due;
    }
}

static void round_to_short(float *weights, size_t count, size_t stride)
{
    for (size_t i = 0; i < count * stride; i += stride)
        weights[i] = kiln_float_from_bits((kiln_bits_from_float(weights[i]) + 0x800U) & ~0xfffU);
}

void kiln_resize_weigh(const struct kiln_resize_axis *axis, uint32_t output, float *weights,
                       size_t stride)
{
    if (takes_one_pixel(axis)) {
        *weights = 1;
        return;
    }
    struct kiln_taps taps = kiln_resize_taps(axis, output);
    struct support support = {taps.first, taps.first + taps.count - 1};
    if (!axis->antialias && axis->filter != KILN_FILTER_AREA)
        support = support_of(axis, output);
    for (size_t tap = 0; tap < taps.count; tap++)
        weights[tap * stride] = 0;
    double centre = centre_of(axis, output);
    double total = 0;
    for (int64_t input = support.low; input <= support.high; input++) {
        double weight = weight_at(axis, fabs((double)input - centre));
        size_t tap = KILN_MIN((size_t)KILN_MAX(input - taps.first, 0), taps.count - 1);
        weights[tap * stride] += (float)weight;
        total += weight;
    }
    for (size_t tap = 0; tap < taps.count; tap++)
        weights[tap * stride] = (float)(weights[tap * stride] / total);
    if (axis->rounding == KILN_WEIGHTS_FIXED)
        round_to_fixed(weights, taps.count, stride);
    else if (axis->rounding == KILN_WEIGHTS_SHORT)
        round_to_short(weights, taps.count, stride);
}
