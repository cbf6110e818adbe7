#include "kernels/flow/contrast.h"
#include "kernels/flow/refine.h"
#include "kernels/flow/result.h"
#include "kernels/flow/search.h"

#define SOLVE_ROWS (KILN_SOLVE_TILE / KILN_FLOW_GROUP_Y) /* of each thread */

KILN_KERNEL(KILN_CONTRAST_CELLS, 1)
void flow_contrast(struct kiln_flow_contrast_params p, KILN_GLOBAL const uint8_t *first,
                   KILN_GLOBAL const uint8_t *next, KILN_GLOBAL float *contrasts)
{
    KILN_SHARED float ranges[KILN_CONTRAST_CELLS];
    uint32_t frame = get_group_id(0);
    uint32_t cell = get_local_id(0);
    struct kiln_shape shape = p.sources[0];
    shape.depth = frame ? p.sources[1].depth : shape.depth;
    ranges[cell] = kiln_contrast_of_cell(shape, frame ? next : first, cell);
    kiln_barrier();
    if (kiln_contrast_cell_decides(ranges, cell, p.rank_divisor))
        contrasts[frame] = ranges[cell];
}

KILN_INLINE float weigh_column(struct kiln_flow_shrink_params p, KILN_GLOBAL const uint8_t *source,
                               struct kiln_shape shape, float gain, int32_t x, int32_t top)
{
    float samples[4];
#pragma unroll
    for (int32_t i = 0; i < 4; i++)
        samples[i] = kiln_flow_tame(
            gain * kiln_sample_load(
                       source + kiln_row_offset(shape, kiln_clamp_index(top + i, shape.height)),
                       kiln_clamp_index(x, shape.width), shape.depth));
    return KILN_FLOW_WEIGH(p.weights, samples);
}

/* The threads of the second frame's rows follow those of the first's. */
KILN_KERNEL(KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y)
void flow_shrink(struct kiln_flow_shrink_params p, KILN_GLOBAL const float *first,
                 KILN_GLOBAL const float *next, KILN_GLOBAL float *frames,
                 KILN_GLOBAL const float *contrasts)
{
    uint32_t x = get_global_id(0);
    uint32_t row = get_global_id(1);
    if (x >= p.level.width || row >= 2 * p.level.height)
        return;
    bool is_next = row >= p.level.height;
    uint32_t y = is_next ? row - p.level.height : row;
    struct kiln_shape shape = p.sources[0];
    shape.depth = is_next ? p.sources[1].depth : shape.depth;
    KILN_GLOBAL const float *source = is_next ? next + p.next_offset : first;
    float gain = kiln_flow_gain(p.scaling, contrasts, is_next);
    float columns[4];
#pragma unroll
    for (int32_t i = 0; i < 4; i++)
        columns[i] = weigh_column(p, (KILN_GLOBAL const uint8_t *)source, shape, gain,
                                  (int32_t)(p.step * x) - 1 + i, (int32_t)(p.step * y) - 1);
    frames[(is_next ? p.level.plane : 0) + y * p.level.stride + x] =
        p.scale * KILN_FLOW_WEIGH(p.weights, columns);
}

/* A team past the last patch repeats that one, to keep to the barriers, and writes nothing. */
KILN_KERNEL(KILN_SEARCH_GROUP, 1)
void flow_search(struct kiln_flow_search_params p, KILN_GLOBAL const float *restrict frames,
                 KILN_GLOBAL const float *restrict guesses,
                 KILN_GLOBAL struct kiln_flow_patch *patches, KILN_GLOBAL float *votes)
{
    KILN_SHARED kiln_quad slots[KILN_SEARCH_GROUP / KILN_LANES * KILN_LANE_TEAM_QUADS];
    uint32_t team = (uint32_t)get_global_id(0) / KILN_LANES;
    uint32_t index = min(team, p.columns * p.rows - 1);
    struct kiln_search search;
    search.team.lane = (int32_t)get_local_id(0) % KILN_LANES;
    search.team.slots = slots + (uint32_t)get_local_id(0) / KILN_LANES * KILN_LANE_TEAM_QUADS;
    search.level = p.level;
    search.frames = frames;
    search.noise = p.noise;
    search.x = (int32_t)(index % p.columns) * KILN_PATCH_STEP;
    search.y = (int32_t)(index / p.columns) * KILN_PATCH_STEP;
    struct kiln_search_fit best = {{{0}}};
    struct kiln_flow_patch patch =
        kiln_search_patch(&search, p, guesses, &best,
                          p.is_last && team == index ? votes + index * KILN_PATCH_PIXELS : 0);
    if (team == index && search.team.lane == 0)
        patches[index] = patch;
}

KILN_KERNEL(KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y)
void flow_blend(struct kiln_flow_search_params p, KILN_GLOBAL const struct kiln_flow_patch *patches,
                KILN_GLOBAL const float *votes, KILN_GLOBAL float *field, KILN_GLOBAL float *light)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= p.level.width || y >= p.level.height)
        return;
    float total = 0.0F;
    struct kiln_flow_patch sums = {{0.0F, 0.0F}, 0.0F, 0.0F};
#pragma unroll
    for (uint32_t i = 0; i < 4; i++) {
        struct kiln_patch_cover cover = kiln_patch_cover_of(p, x, y, i);
        float vote = votes[cover.vote];
        struct kiln_flow_patch patch = patches[cover.patch];
        total += vote;
        sums.motion.x += vote * patch.motion.x;
        sums.motion.y += vote * patch.motion.y;
        sums.gain += vote * patch.gain;
        sums.bias += vote * patch.bias;
    }
    uint32_t at = y * p.level.stride + x;
    field[at] = sums.motion.x / total;
    field[p.level.plane + at] = sums.motion.y / total;
    light[at] = sums.gain / total;
    light[p.level.plane + at] = sums.bias / total;
}

KILN_KERNEL(KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y)
void flow_warp(struct kiln_flow_refine_params p, KILN_GLOBAL const float *restrict frames,
               KILN_GLOBAL const float *restrict field, KILN_GLOBAL float *restrict links)
{
    if (get_global_id(0) >= p.level.width || get_global_id(1) >= p.level.height)
        return;
    struct kiln_flow_cell cell = kiln_flow_cell_at(p.level, get_global_id(0), get_global_id(1));
    int32_t plane = (int32_t)p.level.plane;
    field += kiln_flow_index(p.level, cell);
    links += kiln_flow_index(p.level, cell);
    links[KILN_FLOW_WARPED] = kiln_flow_sample_cubic(
        p.level, frames + plane, (float)cell.x + field[0], (float)cell.y + field[plane]);
    links[KILN_FLOW_TIE_RIGHT * plane] = kiln_flow_tie(field, plane, cell.right, p.softness);
    links[KILN_FLOW_TIE_DOWN * plane] = kiln_flow_tie(field, plane, cell.down, p.softness);
}

KILN_KERNEL(KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y)
void flow_linearise(struct kiln_flow_refine_params p, KILN_GLOBAL const float *frames,
                    KILN_GLOBAL const float *field, KILN_GLOBAL const float *links,
                    KILN_GLOBAL const float *light, KILN_GLOBAL float *system)
{
    if (get_global_id(0) >= p.level.width || get_global_id(1) >= p.level.height)
        return;
    struct kiln_flow_cell cell = kiln_flow_cell_at(p.level, get_global_id(0), get_global_id(1));
    uint32_t at = kiln_flow_index(p.level, cell);
    struct kiln_flow_inputs in = {frames + at, field + at, links + at, light + at};
    kiln_flow_equations_store(system + at, p.level.plane, kiln_flow_linearise(p, in, cell));
}

/* One pixel of a tile. `slot` has its place in the tile, and the offsets to its neighbours. */
struct solve_pixel {
    struct kiln_flow_cell slot;
    struct kiln_flow_ties ties;
    struct kiln_flow_equations equations;
    struct kiln_flow_motion motion, older;
};

KILN_INLINE int32_t solve_position(int32_t group, int32_t slot)
{
    return group * KILN_SOLVE_KEPT - KILN_FLOW_SWEEPS + slot;
}

/* A slot outside the level repeats the nearest pixel. No pixel inside reads it. */
KILN_INLINE void load_pixel(struct kiln_flow_level level, struct kiln_flow_inputs in,
                            KILN_GLOBAL const float *system, int32_t row, struct solve_pixel *pixel)
{
    int32_t column = (int32_t)get_local_id(0);
    struct kiln_flow_cell cell = kiln_flow_cell_at(
        level, (int32_t)kiln_clamp_index(solve_position(get_group_id(0), column), level.width),
        (int32_t)kiln_clamp_index(solve_position(get_group_id(1), row), level.height));
    struct kiln_flow_cell slot = {column,
                                  row,
                                  column > 0 ? cell.left : 0,
                                  column + 1 < KILN_SOLVE_TILE ? cell.right : 0,
                                  row > 0 && cell.up ? -KILN_SOLVE_TILE : 0,
                                  row + 1 < KILN_SOLVE_TILE && cell.down ? KILN_SOLVE_TILE : 0};
    uint32_t at = kiln_flow_index(level, cell);
    pixel->slot = slot;
    pixel->ties = kiln_flow_ties_at(in.links + at, level.plane, cell);
    pixel->equations = kiln_flow_equations_load(system + at, level.plane);
    pixel->motion.x = in.field[at];
    pixel->motion.y = in.field[level.plane + at];
    pixel->older = pixel->motion;
}

KILN_INLINE void relax_pixel(KILN_LOCAL const float *tile, float factor, struct solve_pixel *pixel)
{
    struct kiln_flow_cell c = pixel->slot;
    KILN_LOCAL const float *x = tile + (c.y * KILN_SOLVE_TILE + c.x);
    KILN_LOCAL const float *y = x + KILN_SOLVE_TILE * KILN_SOLVE_TILE;
    struct kiln_flow_motion pull = {
        kiln_flow_pull(pixel->ties, x[c.left], x[c.right], x[c.up], x[c.down]),
        kiln_flow_pull(pixel->ties, y[c.left], y[c.right], y[c.up], y[c.down])};
    struct kiln_flow_motion relaxed = kiln_flow_relax(pixel->equations, pull, pixel->older, factor);
    pixel->older = pixel->motion;
    pixel->motion = relaxed;
}

KILN_INLINE void store_pixel(struct kiln_flow_level level, const struct solve_pixel *pixel,
                             KILN_GLOBAL float *field)
{
    uint32_t x = (uint32_t)solve_position(get_group_id(0), pixel->slot.x);
    uint32_t y = (uint32_t)solve_position(get_group_id(1), pixel->slot.y);
    if ((uint32_t)(pixel->slot.x - KILN_FLOW_SWEEPS) < KILN_SOLVE_KEPT && x < level.width &&
        (uint32_t)(pixel->slot.y - KILN_FLOW_SWEEPS) < KILN_SOLVE_KEPT && y < level.height) {
        field[y * level.stride + x] = pixel->motion.x;
        field[level.plane + y * level.stride + x] = pixel->motion.y;
    }
}

KILN_KERNEL(KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y)
void flow_solve(struct kiln_flow_refine_params p, KILN_GLOBAL const float *field,
                KILN_GLOBAL const float *links, KILN_GLOBAL const float *system,
                KILN_GLOBAL float *refined)
{
    KILN_SHARED float tile[2 * KILN_SOLVE_TILE * KILN_SOLVE_TILE];
    struct kiln_flow_inputs in = {0, field, links, 0};
    struct solve_pixel pixels[SOLVE_ROWS];
#pragma unroll
    for (int32_t i = 0; i < SOLVE_ROWS; i++)
        load_pixel(p.level, in, system, (int32_t)get_local_id(1) * SOLVE_ROWS + i, &pixels[i]);
    float factor = 1.0F;
#pragma unroll 1
    for (int32_t sweep = 0; sweep < KILN_FLOW_SWEEPS; sweep++) {
#pragma unroll
        for (int32_t i = 0; i < SOLVE_ROWS; i++) {
            int32_t at = pixels[i].slot.y * KILN_SOLVE_TILE + pixels[i].slot.x;
            tile[at] = pixels[i].motion.x;
            tile[KILN_SOLVE_TILE * KILN_SOLVE_TILE + at] = pixels[i].motion.y;
        }
        kiln_barrier();
#pragma unroll
        for (int32_t i = 0; i < SOLVE_ROWS; i++)
            relax_pixel(tile, factor, &pixels[i]);
        factor = kiln_flow_next_factor(factor, sweep);
        kiln_barrier();
    }
#pragma unroll
    for (int32_t i = 0; i < SOLVE_ROWS; i++)
        store_pixel(p.level, &pixels[i], refined);
}

KILN_KERNEL(KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y)
void flow_expand(struct kiln_flow_result_params p, KILN_GLOBAL const float *field,
                 KILN_GLOBAL struct kiln_flow_motion *motions)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x < p.picture.width && y < p.picture.height)
        motions[y * p.picture.width + x] = kiln_flow_motion_at(p, field, (int32_t)x, (int32_t)y);
}

KILN_KERNEL(KILN_GAUGE_PROBES, 1)
void flow_gauge(struct kiln_flow_result_params p, KILN_GLOBAL const float *field,
                KILN_GLOBAL float *reading)
{
    KILN_SHARED float squares[KILN_GAUGE_PROBES];
    uint32_t probe = get_local_id(0);
    squares[probe] = kiln_flow_probe(p.level, field, probe);
    kiln_barrier();
    uint32_t rank = 0;
    for (uint32_t other = 0; other < KILN_GAUGE_PROBES; other++)
        rank += kiln_flow_outranks(squares[other], other, squares[probe], probe);
    if (rank == KILN_GAUGE_RANK)
        *reading = kiln_flow_gauge_reading(p, squares[probe]);
}

KILN_KERNEL(KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y)
void flow_paint(struct kiln_flow_result_params p, KILN_GLOBAL const float *field,
                KILN_GLOBAL const float *reading, KILN_GLOBAL uint8_t *picture)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x >= p.picture.width || y >= p.picture.height)
        return;
    uint32_t color = kiln_flow_color(kiln_flow_motion_at(p, field, (int32_t)x, (int32_t)y),
                                     p.max_motion > 0.0F ? p.max_motion : *reading);
    for (uint32_t c = 0; c < 3; c++)
        picture[kiln_row_offset(p.picture, y) + 3 * x + c] = (uint8_t)(color >> 8 * c);
}
