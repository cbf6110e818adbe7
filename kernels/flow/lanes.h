/* Eight columns of a patch, side by side. On the CPU a kiln_lanes is a vector of them. On a GPU it
 * is one column's value, and a team of eight threads runs the same code in step. */
#ifndef KILN_KERNELS_FLOW_LANES_H
#define KILN_KERNELS_FLOW_LANES_H

#include "kernels/common/maths.h"

#ifdef KILN_HOST_COMPILER
#include "kernels/common/vectors.h"
#else
#include "kernels/common/four.h"
#endif

#define KILN_LANES 8

/* A thread's place in its team. The CPU ignores it. */
struct kiln_lane_team {
    int32_t lane;
#ifndef KILN_HOST_COMPILER
    KILN_LOCAL kiln_quad *slots;
#endif
};

struct kiln_lane_sums {
    float a, b, c, d;
};

#ifdef KILN_HOST_COMPILER

typedef float kiln_lanes __attribute__((vector_size(KILN_LANES * sizeof(float))));

/* Whether to branch round work whose result is not needed. A GPU's teams share barriers. */
#define KILN_LANES_MAY_SKIP 1

/* The row from `x` on, with its ends repeated. `is_inside` promises that none is needed. */
KILN_INLINE kiln_lanes kiln_lanes_load(struct kiln_lane_team team, const float *row, int32_t x,
                                       uint32_t width, bool is_inside)
{
    (void)team;
    kiln_lanes lanes = {0};
    if (is_inside) {
        memcpy(&lanes, row + x, sizeof lanes);
        return lanes;
    }
    KILN_UNROLL
    for (int32_t i = 0; i < KILN_LANES; i++)
        lanes[i] = row[kiln_clamp_index(x + i, width)];
    return lanes;
}

KILN_INLINE void kiln_lanes_store(struct kiln_lane_team team, float *row, kiln_lanes lanes)
{
    (void)team;
    memcpy(row, &lanes, sizeof lanes);
}

/* 1 in the lanes from `first` up to but not including `end`, and 0 in the others. */
KILN_INLINE kiln_lanes kiln_lanes_between(struct kiln_lane_team team, int32_t first, int32_t end)
{
    (void)team;
    kiln_lanes lanes;
    for (int32_t i = 0; i < KILN_LANES; i++)
        lanes[i] = (float)((i >= first) & (i < end));
    return lanes;
}

KILN_INLINE kiln_pixel_vector kiln_lanes_fold(kiln_lanes v)
{
    return (kiln_pixel_vector){v[0], v[1], v[2], v[3]} +
           (kiln_pixel_vector){v[4], v[5], v[6], v[7]};
}

KILN_INLINE kiln_pixel_vector kiln_lanes_add_pairs(kiln_pixel_vector a, kiln_pixel_vector b)
{
    return KILN_SHUFFLE(a, b, 0, 2, 4, 6) + KILN_SHUFFLE(a, b, 1, 3, 5, 7);
}

KILN_INLINE struct kiln_lane_sums kiln_lanes_sum(struct kiln_lane_team team, const kiln_lanes *four)
{
    (void)team;
    kiln_pixel_vector sums = kiln_lanes_add_pairs(
        kiln_lanes_add_pairs(kiln_lanes_fold(four[0]), kiln_lanes_fold(four[1])),
        kiln_lanes_add_pairs(kiln_lanes_fold(four[2]), kiln_lanes_fold(four[3])));
    return (struct kiln_lane_sums){sums[0], sums[1], sums[2], sums[3]};
}

#else

typedef float kiln_lanes;

/* A quad for each lane, and one more, so that teams use different banks. */
#define KILN_LANE_TEAM_QUADS (KILN_LANES + 1)

#define KILN_LANES_MAY_SKIP 0

KILN_INLINE float kiln_lanes_load(struct kiln_lane_team team, KILN_GLOBAL const float *row,
                                  int32_t x, uint32_t width, bool is_inside)
{
    (void)is_inside;
    return row[kiln_clamp_index(x + team.lane, width)];
}

KILN_INLINE void kiln_lanes_store(struct kiln_lane_team team, KILN_GLOBAL float *row, float value)
{
    row[team.lane] = value;
}

KILN_INLINE float kiln_lanes_between(struct kiln_lane_team team, int32_t first, int32_t end)
{
    return team.lane >= first && team.lane < end ? 1.0F : 0.0F;
}

KILN_INLINE struct kiln_lane_sums kiln_lanes_add(struct kiln_lane_sums x, struct kiln_lane_sums y)
{
    struct kiln_lane_sums sums = {x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d};
    return sums;
}

KILN_INLINE struct kiln_lane_sums kiln_lanes_read(struct kiln_lane_team team, int32_t lane)
{
    kiln_quad bits = team.slots[lane];
    struct kiln_lane_sums sums = {kiln_float_from_bits(bits.x), kiln_float_from_bits(bits.y),
                                  kiln_float_from_bits(bits.z), kiln_float_from_bits(bits.w)};
    return sums;
}

KILN_INLINE struct kiln_lane_sums kiln_lanes_fold(struct kiln_lane_team team, int32_t lane)
{
    return kiln_lanes_add(kiln_lanes_read(team, lane), kiln_lanes_read(team, lane + 4));
}

/* Every thread of the group must call it. The order of the additions is the CPU's. */
KILN_INLINE struct kiln_lane_sums kiln_lanes_sum(struct kiln_lane_team team, const float *four)
{
    kiln_barrier();
    kiln_four_put(team.slots + team.lane, four);
    kiln_barrier();
    return kiln_lanes_add(kiln_lanes_add(kiln_lanes_fold(team, 0), kiln_lanes_fold(team, 1)),
                          kiln_lanes_add(kiln_lanes_fold(team, 2), kiln_lanes_fold(team, 3)));
}

#endif

#endif
