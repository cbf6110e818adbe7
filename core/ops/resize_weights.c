#include "core/ops/resize_weights.h"

#include <math.h>
#include <string.h>

#include "core/image/resample.h"

/* In source pixels to an output pixel. */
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

static uint32_t max_taps(const struct kiln_resize_axis *axis)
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

/* `weights` are zero, and `axis->outputs` apart. */
static struct kiln_taps weigh(const struct kiln_resize_axis *axis, uint64_t output, float *weights)
{
    double centre = axis->start + ((double)output + 0.5) * step(axis) - 0.5;
    int64_t low = (int64_t)floor(centre - radius(axis)) + 1;
    int64_t high = (int64_t)ceil(centre + radius(axis)) - 1;
    int64_t first = KILN_MAX(low, 0);
    int64_t last = KILN_MIN(high, (int64_t)axis->inputs - 1);
    if (axis->antialias || axis->filter == KILN_FILTER_AREA) {
        low = first;
        high = last;
    }
    double total = 0;
    for (int64_t input = low; input <= high; input++) {
        double weight = weight_at(axis, fabs((double)input - centre));
        weights[(KILN_MIN(KILN_MAX(input, first), last) - first) * axis->outputs] += (float)weight;
        total += weight;
    }
    for (int64_t tap = 0; tap <= last - first; tap++)
        weights[tap * axis->outputs] = (float)(weights[tap * axis->outputs] / total);
    return (struct kiln_taps){(uint32_t)first, (uint32_t)(last - first + 1)};
}

static void fill(const void *key, void *table)
{
    const struct kiln_resize_axis *axis = key;
    struct kiln_taps *taps = table;
    float *weights = (float *)(taps + axis->outputs);
    memset(table, 0, kiln_taps_table_bytes(axis->outputs, max_taps(axis)));
    for (uint32_t i = 0; i < axis->outputs; i++) {
        if (takes_one_pixel(axis)) {
            taps[i] = (struct kiln_taps){nearest(axis, axis->skipped + i), 1};
            weights[i] = 1;
        } else {
            taps[i] = weigh(axis, axis->skipped + i, weights + i);
        }
    }
}

struct kiln_table kiln_resize_table(const struct kiln_resize_axis *axis)
{
    return (struct kiln_table){fill, axis, sizeof *axis,
                               kiln_taps_table_bytes(axis->outputs, max_taps(axis))};
}
