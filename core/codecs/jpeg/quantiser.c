/* A step is 2 to the power of a level plus a curve. The level depends on the quality and the
 * layout. The curve depends on the coefficient's frequency, and changes its shape slowly with the
 * quality. tuning.h gives each at a few points, between which they are linear. */
#include "core/codecs/jpeg/quantiser.h"

#include <math.h>

#include "core/base/util.h"

enum {
    KNOT_COUNT = 5
};

struct quantiser_curve {
    double octaves[KNOT_COUNT]; /* at the `knots`, which are distances from DC in a block */
    double diagonal_octaves;    /* added in full on the block's diagonal, and not at its edges */
    double low_dead_zone;       /* at the first knot, though DC has none */
    double high_dead_zone;      /* at the last */
};

#include "core/codecs/jpeg/tuning.h"

/* Lies `share` of the way from point `index` to the next. */
struct tuning_place {
    size_t index;
    double share;
};

static struct tuning_place place_among(const double *points, size_t count, double value)
{
    size_t index = 0;
    while (index + 2 < count && value > points[index + 1])
        index++;
    double share = (value - points[index]) / (points[index + 1] - points[index]);
    return (struct tuning_place){index, KILN_MAX(share, 0)};
}

static double mix(double from, double to, double share)
{
    return from + (to - from) * share;
}

static double value_at(const double *values, struct tuning_place place)
{
    return mix(values[place.index], values[place.index + 1], place.share);
}

static struct quantiser_curve mix_curves(struct quantiser_curve from, struct quantiser_curve to,
                                         double share)
{
    struct quantiser_curve curve = {
        .diagonal_octaves = mix(from.diagonal_octaves, to.diagonal_octaves, share),
        .low_dead_zone = mix(from.low_dead_zone, to.low_dead_zone, share),
        .high_dead_zone = mix(from.high_dead_zone, to.high_dead_zone, share),
    };
    for (size_t i = 0; i < KNOT_COUNT; i++)
        curve.octaves[i] = mix(from.octaves[i], to.octaves[i], share);
    return curve;
}

static struct quantiser_curve curve_at(const struct quantiser_curve *curves, int quality)
{
    struct tuning_place place = place_among(curve_qualities, KILN_COUNT(curve_qualities), quality);
    return mix_curves(curves[place.index], curves[place.index + 1], place.share);
}

/* The chroma of 4:2:2 lies halfway between that of 4:2:0 and that of 4:4:4. */
static struct quantiser_curve curve_for(int quality, enum kiln_jpeg_layout layout,
                                        uint32_t component)
{
    if (component == 0)
        return curve_at(luma_curves, quality);
    return mix_curves(curve_at(component == 1 ? blue_420_curves : red_420_curves, quality),
                      curve_at(component == 1 ? blue_444_curves : red_444_curves, quality),
                      layout == KILN_JPEG_420   ? 0
                      : layout == KILN_JPEG_422 ? 0.5
                                                : 1);
}

static double level_for(int quality, enum kiln_jpeg_layout layout)
{
    static const double *const levels[] = {[KILN_JPEG_420] = levels_420,
                                           [KILN_JPEG_422] = levels_422,
                                           [KILN_JPEG_444] = levels_444,
                                           [KILN_JPEG_GRAY] = levels_grey};
    return value_at(levels[layout],
                    place_among(level_qualities, KILN_COUNT(level_qualities), quality));
}

/* Whether a DC of this magnitude is rounded up, or else loses no more than `slack`. */
static bool keeps_dc(uint32_t step, uint32_t dc, uint32_t slack)
{
    return dc % step <= slack || 2 * (dc % step) > step;
}

/* A white or black background must decode as exactly that, or it shows against the page. */
static uint8_t dc_step_near(uint8_t step)
{
    while (!keeps_dc(step, 127 * 8, 4) || !keeps_dc(step, 128 * 8, 3))
        step--;
    return step;
}

void kiln_jpeg_steps_for(int quality, enum kiln_jpeg_layout layout, uint32_t component,
                         struct kiln_jpeg_steps *out)
{
    const struct quantiser_curve curve = curve_for(quality, layout, component);
    double level = level_for(quality, layout);
    for (uint32_t down = 0; down < 8; down++) {
        for (uint32_t across = down; across < 8; across++) {
            uint32_t square = across * across + down * down;
            double radius = sqrt(square);
            double slant = 2.0 * across * down / KILN_MAX(square, 1);
            double step = exp2(level + curve.diagonal_octaves * slant +
                               value_at(curve.octaves, place_among(knots, KNOT_COUNT, radius)));
            out->steps[8 * down + across] = out->steps[8 * across + down] =
                (uint8_t)lrint(KILN_CLAMP(step, 1, 255));
            out->dead_zones[8 * down + across] = out->dead_zones[8 * across + down] = (float)mix(
                curve.low_dead_zone, curve.high_dead_zone, radius / knots[KNOT_COUNT - 1]);
        }
    }
    out->dead_zones[0] = 0.5F;
    if (component == 0)
        out->steps[0] = dc_step_near(out->steps[0]);
}

double kiln_jpeg_typical_step(int quality, enum kiln_jpeg_layout layout)
{
    return exp2(level_for(quality, layout));
}
