/* A pixel's score rises with three signs of a subject: it is set apart from the picture's edges, it
 * has fine detail, and it has the colour of skin. The arithmetic is exactly rounded, so every host
 * gives the same answer. */
#include "core/ops/geometry/saliency.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/common/rgba.h"

enum {
    LUMA,
    BLUENESS,
    REDNESS,
    PLANES,
};

enum {
    BARRIER_SWEEPS = 3,
};

#define CHROMA_GAIN 2.0F /* as it spans less than luma in real pictures */
#define RIM_LOSS 0.5     /* of a pixel's score at the window's rim, which centres the subject */
#define END_LOSS 0.02    /* of a window's score at the picture's end, which settles close cases */

struct cell {
    float color[PLANES];
    float low[PLANES], high[PLANES]; /* along the best path from an edge so far */
    float score;
};

struct saliency_grid {
    int32_t width, height;
    struct cell *cells;
};

/* The edge repeats. */
static struct cell *cell_at(const struct saliency_grid *grid, int32_t x, int32_t y)
{
    return &grid->cells[(size_t)kiln_clamp_index(y, (uint32_t)grid->height) * (size_t)grid->width +
                        kiln_clamp_index(x, (uint32_t)grid->width)];
}

/* BT.601's YCbCr, over mid-grey where the pixel is not opaque. */
static void load_color(const uint8_t *at, struct kiln_shape shape, struct cell *cell)
{
    struct kiln_rgba pixel;
    kiln_rgba_load(at, shape.channels, shape.depth, &pixel);
    float red = kiln_unit_clip(kiln_unit_from_sample(pixel.red, shape.depth), KILN_U8);
    float green = kiln_unit_clip(kiln_unit_from_sample(pixel.green, shape.depth), KILN_U8);
    float blue = kiln_unit_clip(kiln_unit_from_sample(pixel.blue, shape.depth), KILN_U8);
    float luma = kiln_luma(red, green, blue, KILN_F32);
    float opacity = kiln_opacity(pixel.alpha, shape.depth);
    cell->color[LUMA] = kiln_lerp(0.5F, luma, opacity);
    cell->color[BLUENESS] = 0.564F * (blue - luma) * opacity;
    cell->color[REDNESS] = 0.713F * (red - luma) * opacity;
}

static float length_of(const float *difference)
{
    float chroma =
        difference[BLUENESS] * difference[BLUENESS] + difference[REDNESS] * difference[REDNESS];
    return sqrtf(difference[LUMA] * difference[LUMA] + CHROMA_GAIN * CHROMA_GAIN * chroma);
}

static void extend_path(struct cell *cell, const struct cell *from)
{
    for (int plane = 0; plane < PLANES; plane++) {
        float low = KILN_MIN(from->low[plane], cell->color[plane]);
        float high = KILN_MAX(from->high[plane], cell->color[plane]);
        if (high - low < cell->high[plane] - cell->low[plane]) {
            cell->low[plane] = low;
            cell->high[plane] = high;
        }
    }
}

/* A path starts at each pixel of the edge. The others get a range that any path improves on. */
static void start_paths(const struct saliency_grid *grid)
{
    for (int32_t y = 0; y < grid->height; y++) {
        for (int32_t x = 0; x < grid->width; x++) {
            struct cell *cell = cell_at(grid, x, y);
            bool is_edge = x == 0 || y == 0 || x == grid->width - 1 || y == grid->height - 1;
            for (int plane = 0; plane < PLANES; plane++) {
                cell->low[plane] = is_edge ? cell->color[plane] : -1;
                cell->high[plane] = is_edge ? cell->color[plane] : 1;
            }
        }
    }
}

/* Zhang et al., "Minimum barrier salient object detection at 80 FPS" (2015): sweeps in alternate
 * directions find for each pixel a path from the edge that spans few levels. Sky and walls have
 * such a path, even if they are shaded, and a subject has none. */
static void find_barriers(const struct saliency_grid *grid)
{
    start_paths(grid);
    for (int sweep = 0; sweep < BARRIER_SWEEPS; sweep++) {
        int32_t step = sweep % 2 ? -1 : 1;
        for (int32_t row = 1; row < grid->height - 1; row++) {
            int32_t y = step > 0 ? row : grid->height - 1 - row;
            for (int32_t column = 1; column < grid->width - 1; column++) {
                int32_t x = step > 0 ? column : grid->width - 1 - column;
                extend_path(cell_at(grid, x, y), cell_at(grid, x - step, y));
                extend_path(cell_at(grid, x, y), cell_at(grid, x, y - step));
            }
        }
    }
}

static float barrier_of(const struct cell *cell)
{
    float spread[PLANES];
    for (int plane = 0; plane < PLANES; plane++)
        spread[plane] = cell->high[plane] - cell->low[plane];
    return length_of(spread);
}

/* How far a pixel is from the mean of its neighbours. */
static float detail_at(const struct saliency_grid *grid, int32_t x, int32_t y)
{
    const struct cell *cell = cell_at(grid, x, y);
    const struct cell *around[] = {cell_at(grid, x - 1, y), cell_at(grid, x + 1, y),
                                   cell_at(grid, x, y - 1), cell_at(grid, x, y + 1)};
    float contrast[PLANES] = {0};
    for (int plane = 0; plane < PLANES; plane++)
        for (size_t i = 0; i < KILN_COUNT(around); i++)
            contrast[plane] += (cell->color[plane] - around[i]->color[plane]) / 4;
    return length_of(contrast);
}

/* From 0 to 1. Light and dark skin have much the same chroma in proportion to their luma. */
static float likeness_to_skin(const struct cell *cell)
{
    const float usual_blueness = -0.15F;
    const float usual_redness = 0.19F;
    const float reach = 0.12F;
    float luma = KILN_MAX(cell->color[LUMA], 0.2F); /* below that, chroma is mostly noise */
    float blueness = (cell->color[BLUENESS] / luma - usual_blueness) / reach;
    float redness = (cell->color[REDNESS] / luma - usual_redness) / reach;
    return KILN_MAX(1 - blueness * blueness - redness * redness, 0);
}

/* Squaring lets a small clear subject outweigh a wide, mildly busy background. */
static void score_cells(const struct saliency_grid *grid)
{
    for (int32_t y = 0; y < grid->height; y++) {
        for (int32_t x = 0; x < grid->width; x++) {
            struct cell *cell = cell_at(grid, x, y);
            float interest =
                barrier_of(cell) * (1 + likeness_to_skin(cell)) + detail_at(grid, x, y);
            cell->score = interest * interest;
        }
    }
}

/* How much one of `count` columns or rows counts in the window. */
static double weight_in(struct kiln_slide window, int32_t index, int32_t count)
{
    double half = window.length * count / 2;
    double away = fabs(index + 0.5 - half - window.place * (count - 2 * half));
    double inside = KILN_CLAMP(half - away + 0.5, 0, 1);
    double outwards = KILN_MIN(away / half, 1);
    return inside * (1 - RIM_LOSS * outwards * outwards);
}

static double best_place(const double *scores, int32_t count, double length)
{
    double best = 0.5;
    double best_total = 0;
    for (int32_t step = -count; step <= count; step++) {
        double outwards = (double)step / count;
        struct kiln_slide window = {length, (1 + outwards) / 2};
        int32_t first = (int32_t)(window.place * (1 - length) * count);
        int32_t end = KILN_MIN(first + (int32_t)(length * count) + 2, count);
        double total = 0;
        for (int32_t i = first; i < end; i++)
            total += scores[i] * weight_in(window, i, count);
        total *= 1 - END_LOSS * outwards * outwards;
        if (total > best_total) {
            best_total = total;
            best = window.place;
        }
    }
    return best;
}

/* Moves the window along one axis, counting only what lies within it along the other. */
static void slide(const struct saliency_grid *grid, bool is_vertical, struct kiln_slide *moving,
                  struct kiln_slide other)
{
    if (moving->length >= 1)
        return;
    int32_t count = is_vertical ? grid->height : grid->width;
    int32_t lines = is_vertical ? grid->width : grid->height;
    double scores[KILN_SALIENCY_MAX_SIDE] = {0};
    for (int32_t line = 0; line < lines; line++) {
        double weight = other.length < 1 ? weight_in(other, line, lines) : 1;
        for (int32_t i = 0; i < count; i++)
            scores[i] +=
                weight * (is_vertical ? cell_at(grid, line, i) : cell_at(grid, i, line))->score;
    }
    moving->place = best_place(scores, count, moving->length);
}

enum kiln_status kiln_saliency_place(const struct kiln_bitmap *thumbnail, struct kiln_slide *across,
                                     struct kiln_slide *down, struct kiln_error *err)
{
    struct kiln_shape shape = thumbnail->shape;
    struct saliency_grid grid = {(int32_t)shape.width, (int32_t)shape.height,
                                 calloc(kiln_shape_pixels(shape), sizeof(struct cell))};
    if (!grid.cells)
        return kiln_fail_memory(err);
    for (uint32_t y = 0; y < shape.height; y++)
        for (uint32_t x = 0; x < shape.width; x++)
            load_color(thumbnail->pixels + kiln_pixel_offset(shape, x, y), shape,
                       cell_at(&grid, (int32_t)x, (int32_t)y));
    find_barriers(&grid);
    score_cells(&grid);

    across->place = down->place = 0.5;
    slide(&grid, false, across, (struct kiln_slide){1, 0.5});
    slide(&grid, true, down, *across);
    if (down->length < 1)
        slide(&grid, false, across, *down);
    free(grid.cells);
    return KILN_OK;
}
