#include "core/ops/geometry/warp_quad.h"

#include <math.h>

#define LEAST_SIDE 1e-3 /* in pixels */
#define LEAST_SINE 1e-4 /* of the angle at a corner */
#define ORDER "top left, top right, bottom right, bottom left"

struct quad_side {
    double x, y;
};

/* From a corner to the next. */
static struct quad_side side_of(const double *quad, size_t corner)
{
    const double *from = quad + corner % 4 * 2;
    const double *to = quad + (corner + 1) % 4 * 2;
    return (struct quad_side){to[0] - from[0], to[1] - from[1]};
}

static double length_of(const double *quad, size_t corner)
{
    struct quad_side side = side_of(quad, corner);
    return sqrt(side.x * side.x + side.y * side.y);
}

/* Positive for a clockwise turn, as y points down. */
static double cross(struct quad_side a, struct quad_side b)
{
    return a.x * b.y - a.y * b.x;
}

enum kiln_status kiln_quad_check(const double *quad, struct kiln_error *err)
{
    static const char *const faults[] = {"runs anticlockwise, which would mirror the result",
                                         "is not convex", "has sides that cross", "is not convex"};
    size_t clockwise_turns = 0;
    for (size_t corner = 0; corner < 4; corner++) {
        double turn = cross(side_of(quad, corner), side_of(quad, corner + 1));
        double length = length_of(quad, corner);
        if (length < LEAST_SIDE || fabs(turn) <= LEAST_SINE * length * length_of(quad, corner + 1))
            return kiln_fail_param(err, "quad",
                                   "quad has two corners in one place, or three on one line. Give "
                                   "x and y of four distinct corners: " ORDER ".");
        clockwise_turns += turn > 0;
    }
    if (clockwise_turns == 4)
        return KILN_OK;
    return kiln_fail_param(err, "quad",
                           "quad %s. Give x and y of each corner in this order: " ORDER ".",
                           faults[clockwise_turns]);
}

static uint32_t whole_pixels(double length)
{
    return (uint32_t)fmin(fmax(round(length), 1), UINT32_MAX);
}

void kiln_quad_size(const double *quad, int32_t width, int32_t height, struct kiln_shape *shape)
{
    double across = fmax(length_of(quad, 0), length_of(quad, 2)) + 1;
    double down = fmax(length_of(quad, 1), length_of(quad, 3)) + 1;
    double scale = width != KILN_UNSET ? width / across : height != KILN_UNSET ? height / down : 1;
    shape->width = whole_pixels(across * scale);
    shape->height = whole_pixels(down * scale);
}

/* Heckbert, "Fundamentals of texture mapping and image warping" (1989), section 2.2.3. */
static struct kiln_map from_unit_square(const double *quad)
{
    struct quad_side top = side_of(quad, 0);
    struct quad_side right = side_of(quad, 1);
    struct quad_side bottom = side_of(quad, 2);
    struct quad_side left = side_of(quad, 3);
    struct quad_side skew = {top.x + bottom.x, top.y + bottom.y}; /* 0 for a parallelogram */
    double g = cross(skew, bottom) / cross(right, bottom);
    double h = cross(skew, right) / cross(right, bottom);
    return (struct kiln_map){{{top.x + g * quad[2], h * quad[6] - left.x, quad[0]},
                              {top.y + g * quad[3], h * quad[7] - left.y, quad[1]},
                              {g, h, 1}}};
}

/* A side of one pixel has no two centres, so the quad spans that pixel. */
struct kiln_map kiln_quad_from_rectangle(const double *quad, struct kiln_shape rectangle)
{
    struct kiln_map to_square =
        kiln_map_axes(1 / fmax(rectangle.width - 1, 1), rectangle.width == 1 ? 0.5 : 0,
                      1 / fmax(rectangle.height - 1, 1), rectangle.height == 1 ? 0.5 : 0);
    struct kiln_map to_quad = from_unit_square(quad);
    return kiln_map_compose(&to_square, &to_quad);
}

struct kiln_map kiln_quad_to_rectangle(const double *quad, struct kiln_shape rectangle)
{
    struct kiln_map back = kiln_quad_from_rectangle(quad, rectangle);
    struct kiln_map map = kiln_map_adjugate(&back);
    double divisor = map.rows[2][2]; /* 0 if the source's origin lies on the horizon */
    for (size_t i = 0; divisor != 0 && i < 9; i++)
        map.rows[i / 3][i % 3] /= divisor;
    return map;
}
