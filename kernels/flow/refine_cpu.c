/* Each row is its two end pixels, and a loop between them that has constant offsets. */
#include <string.h>

#include "kernels/common/vectors.h"
#include "kernels/flow/refine.h"

enum {
    RUN_PIXELS = 64,
};

/* Planes of one buffer do not overlap, which the compiler cannot know. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

struct refine_row {
    struct kiln_flow_refine_params p;
    int32_t y;
    float *buffers[5]; /* at the row's start */
    float factor;      /* of a sweep */
};

/* A macro, as GCC 14 cannot inline `visit` through a pointer into the AVX2 copy. */
#define VISIT_ROW(row, visit)                                                                      \
    do {                                                                                           \
        int32_t last = (int32_t)(row)->p.level.width - 1;                                          \
        struct kiln_flow_cell first = kiln_flow_cell_at((row)->p.level, 0, (row)->y);              \
        visit(row, first);                                                                         \
        INDEPENDENT                                                                                \
        for (int32_t x = 1; x < last; x++)                                                         \
            visit(row, (struct kiln_flow_cell){x, (row)->y, -1, 1, first.up, first.down});         \
        visit(row, kiln_flow_cell_at((row)->p.level, last, (row)->y));                             \
    } while (0)

KILN_INLINE struct refine_row row_of(const struct kiln_cpu_call *call, size_t buffers, int32_t y)
{
    struct refine_row row = {*(const struct kiln_flow_refine_params *)call->params, y};
    KILN_UNROLL
    for (size_t i = 0; i < buffers; i++)
        row.buffers[i] = (float *)call->buffers[i] + (size_t)y * row.p.level.stride;
    return row;
}

static int32_t height_of(const struct kiln_cpu_call *call)
{
    return (int32_t)((const struct kiln_flow_refine_params *)call->params)->level.height;
}

KILN_INLINE void tie_pixel(const struct refine_row *row, struct kiln_flow_cell cell)
{
    ptrdiff_t plane = row->p.level.plane;
    const float *field = row->buffers[1] + cell.x;
    float *links = row->buffers[2] + cell.x;
    links[KILN_FLOW_TIE_RIGHT * plane] =
        kiln_flow_tie(field, (int32_t)plane, cell.right, row->p.softness);
    links[KILN_FLOW_TIE_DOWN * plane] =
        kiln_flow_tie(field, (int32_t)plane, cell.down, row->p.softness);
}

/* The taps of a run of pixels. */
struct warp_taps {
    int32_t corners[RUN_PIXELS]; /* the first tap's index, or -1 if any lies outside */
    float across[4][RUN_PIXELS], down[4][RUN_PIXELS];
};

KILN_INLINE void find_taps(const struct refine_row *row, int32_t left, int32_t count,
                           struct warp_taps *restrict taps)
{
    const struct kiln_flow_level level = row->p.level;
    const float *field = row->buffers[1] + left;
    for (int32_t i = 0; i < count; i++) {
        struct kiln_flow_taps x = kiln_flow_taps_at((float)(left + i) + field[i], level.width);
        struct kiln_flow_taps y =
            kiln_flow_taps_at((float)row->y + (field + level.plane)[i], level.height);
        int32_t is_inside = (x.first >= 0) & (y.first >= 0) &
                            (x.first + 4 <= (int32_t)level.width) &
                            (y.first + 4 <= (int32_t)level.height);
        taps->corners[i] = is_inside ? y.first * (int32_t)level.stride + x.first : -1;
        KILN_UNROLL
        for (size_t tap = 0; tap < 4; tap++) {
            taps->across[tap][i] = x.weights[tap];
            taps->down[tap][i] = y.weights[tap];
        }
    }
}

/* As kiln_flow_sample_cubic, with a pixel's four columns side by side. */
KILN_INLINE void warp_run(const struct refine_row *row, const float *next, int32_t left,
                          int32_t count)
{
    const struct kiln_flow_level level = row->p.level;
    struct warp_taps taps;
    find_taps(row, left, count, &taps);
    float columns[RUN_PIXELS][4];
    for (int32_t i = 0; i < count; i++) {
        const float *corner = next + kiln_greatest(taps.corners[i], 0);
        const float weights[4] = {taps.down[0][i], taps.down[1][i], taps.down[2][i],
                                  taps.down[3][i]};
        kiln_pixel_vector pixels[4];
        KILN_UNROLL
        for (size_t j = 0; j < 4; j++)
            pixels[j] = kiln_pixel_get(corner + j * level.stride);
        kiln_pixel_put(columns[i], KILN_FLOW_WEIGH(weights, pixels));
    }
    float *warped = row->buffers[2] + left;
    int32_t outside = 0;
    for (int32_t i = 0; i < count; i++) {
        const float weights[4] = {taps.across[0][i], taps.across[1][i], taps.across[2][i],
                                  taps.across[3][i]};
        warped[i] = KILN_FLOW_WEIGH(weights, columns[i]);
        outside |= taps.corners[i];
    }
    const float *field = row->buffers[1] + left;
    for (int32_t i = 0; outside < 0 && i < count; i++)
        if (taps.corners[i] < 0)
            warped[i] = kiln_flow_sample_cubic(level, next, (float)(left + i) + field[i],
                                               (float)row->y + (field + level.plane)[i]);
}

static void flow_warp(const struct kiln_cpu_call *call)
{
    for (int32_t y = 0; y < height_of(call) && !kiln_should_stop(call->stop); y++) {
        const struct refine_row row = row_of(call, 3, y);
        VISIT_ROW(&row, tie_pixel);
        const float *next = (const float *)call->buffers[0] + row.p.level.plane;
        int32_t width = (int32_t)row.p.level.width;
        for (int32_t left = 0; left < width; left += RUN_PIXELS)
            warp_run(&row, next, left, kiln_least(width - left, RUN_PIXELS));
    }
}

KILN_INLINE void linearise_pixel(const struct refine_row *row, struct kiln_flow_cell cell)
{
    struct kiln_flow_inputs in = {row->buffers[0] + cell.x, row->buffers[1] + cell.x,
                                  row->buffers[2] + cell.x, row->buffers[3] + cell.x};
    kiln_flow_equations_store(row->buffers[4] + cell.x, (int32_t)row->p.level.plane,
                              kiln_flow_linearise(row->p, in, cell));
}

static void flow_linearise(const struct kiln_cpu_call *call)
{
    for (int32_t y = 0; y < height_of(call) && !kiln_should_stop(call->stop); y++) {
        const struct refine_row row = row_of(call, 5, y);
        VISIT_ROW(&row, linearise_pixel);
    }
}

/* Reads the field in buffer 0, and replaces the older one in buffer 3. */
KILN_INLINE void relax_pixel(const struct refine_row *row, struct kiln_flow_cell c)
{
    int32_t plane = (int32_t)row->p.level.plane;
    const float *x = row->buffers[0] + c.x;
    const float *y = x + plane;
    float *older = row->buffers[3] + c.x;
    struct kiln_flow_ties ties = kiln_flow_ties_at(row->buffers[1] + c.x, plane, c);
    struct kiln_flow_motion pull = {
        kiln_flow_pull(ties, x[c.left], x[c.right], x[c.up], x[c.down]),
        kiln_flow_pull(ties, y[c.left], y[c.right], y[c.up], y[c.down])};
    struct kiln_flow_motion motion =
        kiln_flow_relax(kiln_flow_equations_load(row->buffers[2] + c.x, plane), pull,
                        (struct kiln_flow_motion){older[0], older[plane]}, row->factor);
    older[0] = motion.x;
    older[plane] = motion.y;
}

static void sweep_row(const struct kiln_cpu_call *call, int32_t sweep, int32_t y, float factor)
{
    struct refine_row row = row_of(call, 4, y);
    float *given = row.buffers[0];
    float *result = row.buffers[3];
    for (size_t i = 0; sweep == 0 && i < 2; i++)
        memcpy(result + i * row.p.level.plane, given + i * row.p.level.plane,
               row.p.level.width * sizeof(float));
    row.buffers[0] = sweep % 2 ? result : given;
    row.buffers[3] = sweep % 2 ? given : result;
    row.factor = factor;
    VISIT_ROW(&row, relax_pixel);
}

_Static_assert(KILN_FLOW_SWEEPS % 2 == 1, "The last sweep must write the new field");

/* Each sweep follows a row behind the one before, so all work on rows that are in the cache. */
static void flow_solve(const struct kiln_cpu_call *call)
{
    int32_t height = height_of(call);
    for (int32_t lead = 0; lead < height + KILN_FLOW_SWEEPS && !kiln_should_stop(call->stop);
         lead++) {
        float factor = 1;
        for (int32_t sweep = 0; sweep < KILN_FLOW_SWEEPS; sweep++) {
            if (lead >= sweep && lead - sweep < height)
                sweep_row(call, sweep, lead - sweep, factor);
            factor = kiln_flow_next_factor(factor, sweep);
        }
    }
}

KILN_CPU_KERNEL(flow_warp);
KILN_CPU_KERNEL(flow_linearise);
KILN_CPU_KERNEL(flow_solve);

const struct kiln_kernel kiln_kernel_flow_warp = {
    "flow_warp", &kiln_program_flow, {KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y}, &flow_warp_cpu};
const struct kiln_kernel kiln_kernel_flow_linearise = {"flow_linearise",
                                                       &kiln_program_flow,
                                                       {KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y},
                                                       &flow_linearise_cpu};
const struct kiln_kernel kiln_kernel_flow_solve = {
    "flow_solve", &kiln_program_flow, {KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y}, &flow_solve_cpu};
