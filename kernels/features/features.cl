#include "kernels/common/shortcuts.h"
#include "kernels/features/describe.h"

KILN_KERNEL(KILN_BASE_GROUP_X, KILN_BASE_GROUP_Y)
void load_base(struct kiln_base_params p, KILN_GLOBAL const uint8_t *image, KILN_GLOBAL float *base)
{
    uint32_t x = get_global_id(0);
    uint32_t y = get_global_id(1);
    if (x < p.space.width && y < p.space.height)
        base[y * p.space.width + x] = kiln_base_pixel(image, p, (int32_t)x, (int32_t)y);
}

#define SPAN (KILN_OCTAVE_TILE + 2 * KILN_MAX_LEVEL_RADIUS) /* a tile with its margins */
#define ROWS_EACH (KILN_OCTAVE_TILE * SPAN / KILN_OCTAVE_GROUP)
#define BAND_STRIDE (SPAN + 1) /* odd, to avoid shared-memory bank conflicts */

/* Blurs `count` neighbouring pixels along one axis. Unrolled, they share most of their loads. */
KILN_INLINE void blur_run(KILN_LOCAL const float *first, int32_t step, const float *weights,
                          int32_t radius, int32_t count, float *sums)
{
    KILN_UNROLL
    for (int32_t i = 0; i < count; i++)
        sums[i] = weights[0] * first[i * step];
    KILN_UNROLL_IN_CUDA(KILN_MAX_LEVEL_RADIUS)
    for (int32_t tap = 1; tap <= KILN_MAX_LEVEL_RADIUS; tap++) {
        if (tap > radius) /* as the loop's bound, it would keep CUDA from unrolling it whole */
            continue;
        KILN_UNROLL
        for (int32_t i = 0; i < count; i++)
            sums[i] += weights[tap] * (first[(i - tap) * step] + first[(i + tap) * step]);
    }
}

KILN_KERNEL(KILN_OCTAVE_GROUP, 1)
void blur_octave(struct kiln_octave_params p, KILN_GLOBAL const float *source,
                 KILN_GLOBAL float *levels)
{
    KILN_SHARED float tile[SPAN * SPAN];
    KILN_SHARED float band[KILN_OCTAVE_TILE * BAND_STRIDE];
    int32_t left = (int32_t)get_group_id(0) * KILN_OCTAVE_TILE;
    int32_t top = (int32_t)get_group_id(1) * KILN_OCTAVE_TILE;
    int32_t column = (int32_t)KILN_LANE % SPAN;
    int32_t part = (int32_t)KILN_LANE / SPAN;
    source += p.source_start +
              kiln_mirror(left - KILN_MAX_LEVEL_RADIUS + column, p.octave.width) * p.source_step;
    KILN_UNROLL_IN_CUDA(8)
    for (int32_t row = part; row < SPAN; row += KILN_OCTAVE_GROUP / SPAN)
        tile[row * SPAN + column] =
            source[kiln_mirror(top - KILN_MAX_LEVEL_RADIUS + row, p.octave.height) * p.source_step *
                   p.source_stride];

    uint32_t across = KILN_LANE % (KILN_OCTAVE_TILE / 4) * 4;
    uint32_t down = KILN_LANE / (KILN_OCTAVE_TILE / 4);
    KILN_UNROLL_IN_CUDA(KILN_OCTAVE_LEVELS)
    for (int32_t level = 0; level < KILN_OCTAVE_LEVELS; level++) {
        float sums[ROWS_EACH];
        kiln_barrier();
        blur_run(tile + (KILN_MAX_LEVEL_RADIUS + part * ROWS_EACH) * SPAN + column, SPAN,
                 p.weights[level], kiln_level_radius(level), ROWS_EACH, sums);
        KILN_UNROLL
        for (int32_t i = 0; i < ROWS_EACH; i++)
            band[(part * ROWS_EACH + i) * BAND_STRIDE + column] = sums[i];
        kiln_barrier();
        blur_run(band + down * BAND_STRIDE + KILN_MAX_LEVEL_RADIUS + across, 1, p.weights[level],
                 kiln_level_radius(level), 4, sums);
        kiln_quad quad;
        quad.x = kiln_bits_from_float(sums[0]);
        quad.y = kiln_bits_from_float(sums[1]);
        quad.z = kiln_bits_from_float(sums[2]);
        quad.w = kiln_bits_from_float(sums[3]);
        uint32_t at = kiln_level_start(p.octave, level) + (top + down) * p.octave.stride + left;
        if (left + across < p.octave.width && top + down < p.octave.height)
            *(KILN_GLOBAL kiln_quad *)(levels + at + across) = quad;
    }
}

KILN_KERNEL(KILN_EXTREMA_GROUP, 1)
void find_extrema(struct kiln_feature_params p, KILN_GLOBAL const float *restrict levels,
                  KILN_GLOBAL const uint8_t *mask, KILN_GLOBAL uint32_t *tally,
                  KILN_GLOBAL uint64_t *keys)
{
    uint32_t cell = get_global_id(0);
    struct kiln_octave octave = kiln_octave_at(p.space, 0);
    for (uint32_t number = 1; cell >= kiln_octave_cells(octave); number++) {
        if (number == p.space.octaves)
            return;
        cell -= kiln_octave_cells(octave);
        octave = kiln_octave_after(octave);
    }
    uint32_t columns = kiln_cells_along(octave.width);
    uint64_t key = kiln_cell_key(p, levels, mask, octave, cell % columns, cell / columns);
    if (key)
        keys[kiln_atomic_next(tally + KILN_FEATURE_WORD_EXTREMA)] = key;
}

KILN_KERNEL(KILN_ORIENT_GROUP, 1)
void orient_keypoints(struct kiln_feature_params p, KILN_GLOBAL const float *restrict levels,
                      KILN_GLOBAL const uint64_t *keys, KILN_GLOBAL uint32_t *tally,
                      KILN_GLOBAL struct kiln_keypoint *points)
{
    KILN_SHARED struct kiln_orient_work work;
    uint32_t number = get_group_id(0);
    if (number < tally[KILN_FEATURE_WORD_EXTREMA])
        kiln_orient_keypoint(p.space, levels, keys[number], number, tally, points, &work);
}

KILN_KERNEL(KILN_DESCRIBE_GROUP, 1)
void describe_keypoints(struct kiln_feature_params p, KILN_GLOBAL const float *restrict levels,
                        KILN_GLOBAL const struct kiln_keypoint *points, KILN_GLOBAL uint32_t *tally,
                        KILN_GLOBAL struct kiln_feature *features)
{
    KILN_SHARED struct kiln_describe_work work;
    uint32_t number = get_group_id(0) / 2;
    uint32_t twin = get_group_id(0) % 2;
    if (number < tally[KILN_FEATURE_WORD_EXTREMA] && twin <= kiln_has_twin(tally, number))
        kiln_describe_keypoint(p, levels, points[number], number, twin, tally, features, &work);
}
