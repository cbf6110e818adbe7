/* Carries an image's density through its steps.
 *
 * Scaling leaves the density alone, so a smaller image prints smaller. Scaling one axis more than
 * the other changes the shape of a pixel, and the density follows, so that a circle prints round.
 */
#include <math.h>

#include "core/job/job_state.h"

/* In pixels per inch: about what PNG can state. */
#define MIN_DENSITY 0.05
#define MAX_DENSITY 5e7

/* Formats state a bare ratio in whole numbers, of 16 bits in JPEG. */
#define RATIO_SCALE 10000.0

static bool is_plausible(struct kiln_density density)
{
    return density.x >= MIN_DENSITY && density.x <= MAX_DENSITY && density.y >= MIN_DENSITY &&
           density.y <= MAX_DENSITY;
}

static uint32_t least_side(struct kiln_shape shape)
{
    return KILN_MIN(shape.width, shape.height);
}

/* Whether the scales differ by no more than rounding a size to whole pixels explains. The smaller
 * an image is on its way, the more that is. */
static bool scales_alike(double scale_x, double scale_y, const struct kiln_value *image)
{
    uint32_t side = least_side(image->shape);
    for (; image->node; image = image->edges[KILN_PART_IMAGE])
        side = KILN_MIN(side, least_side(image->edges[KILN_PART_IMAGE]->shape));
    return fabs(log(scale_x / scale_y)) * side <= 1;
}

/* The inverse of the map says where a step along each of the reply's axes leads in the input. */
static struct kiln_density transform(struct kiln_density density, const struct kiln_value *image)
{
    const double(*m)[3] = image->map.rows;
    double area = fabs(m[0][0] * m[1][1] - m[0][1] * m[1][0]);
    double scale_x = area / hypot(m[1][1], m[1][0]);
    double scale_y = area / hypot(m[0][1], m[0][0]);
    density = (struct kiln_density){area / hypot(m[1][1] / density.x, m[1][0] / density.y),
                                    area / hypot(m[0][1] / density.x, m[0][0] / density.y),
                                    density.is_ratio};

    /* The axis that was scaled least keeps its density. Both do if they differ only by rounding. */
    bool is_uniform = scales_alike(scale_x, scale_y, image);
    double least = fabs(log(scale_x)) <= fabs(log(scale_y)) ? scale_x : scale_y;
    density.x /= is_uniform ? scale_x : least;
    density.y /= is_uniform ? scale_y : least;
    return density;
}

/* Square pixels of no stated size need no mention. */
static struct kiln_density tidy_ratio(struct kiln_density ratio)
{
    double larger = KILN_MAX(ratio.x, ratio.y);
    ratio.x = round(ratio.x / larger * RATIO_SCALE);
    ratio.y = round(ratio.y / larger * RATIO_SCALE);
    return ratio.x == ratio.y ? (struct kiln_density){0} : ratio;
}

struct kiln_density kiln_output_density(const struct kiln_job *job,
                                        const struct kiln_job_output *output)
{
    const struct kiln_header *source = &job->inputs[0].header;
    struct kiln_density density = source->density;
    if (output->plot || !is_plausible(density) || (density.is_ratio && density.x == density.y))
        return (struct kiln_density){0};
    if (source->orientation >= KILN_TRANSPOSE)
        density = (struct kiln_density){density.y, density.x, density.is_ratio};
    const struct kiln_value *image = kiln_output_image(output);
    if (image->has_map && image->map.rows[2][0] == 0 && image->map.rows[2][1] == 0)
        density = transform(density, image);
    if (density.is_ratio)
        density = tidy_ratio(density);
    return is_plausible(density) ? density : (struct kiln_density){0};
}
