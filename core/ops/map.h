/* A projective map between two images' coordinates. Pixel centres lie on whole numbers, as in the
 * results of analyses and in the matrix of `warp`. */
#ifndef KILN_CORE_OPS_MAP_H
#define KILN_CORE_OPS_MAP_H

#include <stdbool.h>

struct kiln_map {
    double rows[3][3];
};

#define KILN_IDENTITY_MAP ((struct kiln_map){{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}})

/* Takes (x, y) to (scale_x * x + shift_x, scale_y * y + shift_y). */
static inline struct kiln_map kiln_map_axes(double scale_x, double shift_x, double scale_y,
                                            double shift_y)
{
    return (struct kiln_map){{{scale_x, 0, shift_x}, {0, scale_y, shift_y}, {0, 0, 1}}};
}

static inline bool kiln_map_equals(const struct kiln_map *a, const struct kiln_map *b)
{
    bool equal = true;
    for (int i = 0; i < 9; i++)
        equal &= a->rows[i / 3][i % 3] == b->rows[i / 3][i % 3];
    return equal;
}

/* `first`, and then `second`. */
static inline struct kiln_map kiln_map_compose(const struct kiln_map *first,
                                               const struct kiln_map *second)
{
    struct kiln_map both = {0};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            for (int i = 0; i < 3; i++)
                both.rows[row][column] += second->rows[row][i] * first->rows[i][column];
    return both;
}

/* The inverse times the determinant. As a projective map ignores scale, it maps back. */
static inline struct kiln_map kiln_map_adjugate(const struct kiln_map *map)
{
    struct kiln_map back;
    for (int row = 0; row < 3; row++) {
        const double *next = map->rows[(row + 1) % 3];
        const double *last = map->rows[(row + 2) % 3];
        for (int column = 0; column < 3; column++)
            back.rows[column][row] = next[(column + 1) % 3] * last[(column + 2) % 3] -
                                     next[(column + 2) % 3] * last[(column + 1) % 3];
    }
    return back;
}

#endif
