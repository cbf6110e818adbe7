/* A Gaussian scale space, as in Lowe, "Distinctive Image Features from Scale-Invariant Keypoints".
 *
 * The image is first doubled, copied or shrunk to a base of floats. Each octave is half the size of
 * the one before, and has six levels, whose blur doubles every three. All six are blurred straight
 * from the octave's source, so an octave is one launch. That source is the base, or every second
 * pixel of level 1 of the octave before, which has a blur of one of the new pixels. */
#ifndef KILN_KERNELS_FEATURES_SCALE_SPACE_H
#define KILN_KERNELS_FEATURES_SCALE_SPACE_H

#include "kernels/common/maths.h"
#include "kernels/common/mirror.h"

#define KILN_OCTAVE_LEVELS 6
#define KILN_OCTAVE_LAYERS 3  /* levels 1 to 3 hold features */
#define KILN_LEVEL_SIGMA 1.6F /* of level 0, in its octave's pixels */
#define KILN_SOURCE_LEVEL 1
#define KILN_MAX_LEVEL_RADIUS 16
#define KILN_MIN_OCTAVE_SIDE 16

#define KILN_BASE_GROUP_X 32
#define KILN_BASE_GROUP_Y 8
#define KILN_OCTAVE_TILE 32
#define KILN_OCTAVE_GROUP 256

struct kiln_scale_space {
    uint32_t width, height; /* of the base */
    uint32_t octaves;
    float unit; /* the side of a pixel of the base, in the image's: a half, or a whole number */
};

/* Counts and offsets are in floats. */
struct kiln_octave {
    uint32_t width, height;
    uint32_t stride;
    uint32_t start;
};

struct kiln_base_params {
    struct kiln_shape image; /* one channel */
    struct kiln_scale_space space;
};

struct kiln_octave_params {
    struct kiln_octave octave;
    uint32_t source_start, source_stride;
    uint32_t source_step;                                         /* 1 or 2, along both axes */
    float weights[KILN_OCTAVE_LEVELS][KILN_MAX_LEVEL_RADIUS + 1]; /* from the middle outwards */
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"

/* Buffers: the image and the base. A thread writes a pixel. */
extern const struct kiln_kernel kiln_kernel_load_base;
/* Buffers: the source and the levels, which may be the same. A group writes a tile of each level.
 */
extern const struct kiln_kernel kiln_kernel_blur_octave;

uint64_t kiln_blur_octave_scratch_bytes(const struct kiln_octave_params *p);
#endif

/* A little over three times the blur that the level adds to its source. */
KILN_INLINE int32_t kiln_level_radius(int32_t level)
{
    return 4 + 2 * level + kiln_greatest(level - 3, 0);
}

KILN_INLINE struct kiln_octave kiln_octave_of(uint32_t width, uint32_t height, uint32_t start)
{
    struct kiln_octave octave = {width, height, (width + 3) / 4 * 4, start};
    return octave;
}

KILN_INLINE uint32_t kiln_level_start(struct kiln_octave octave, uint32_t level)
{
    return octave.start + level * octave.stride * octave.height;
}

KILN_INLINE struct kiln_octave kiln_octave_after(struct kiln_octave octave)
{
    return kiln_octave_of((octave.width + 1) / 2, (octave.height + 1) / 2,
                          kiln_level_start(octave, KILN_OCTAVE_LEVELS));
}

KILN_INLINE struct kiln_octave kiln_octave_at(struct kiln_scale_space space, uint32_t number)
{
    struct kiln_octave octave = kiln_octave_of(space.width, space.height, 0);
    for (uint32_t i = 0; i < number; i++)
        octave = kiln_octave_after(octave);
    return octave;
}

/* In 8-bit levels, and black in place of NaN and infinity. The offset keeps the tails of blurs from
 * becoming subnormal, and the limit keeps squares finite without clipping 32-bit counts. */
KILN_INLINE float kiln_base_sample(KILN_GLOBAL const uint8_t *image, struct kiln_shape shape,
                                   int32_t x, int32_t y)
{
    const float offset = 16.0F;
    const float limit = 1e10F;
    float black = kiln_depth_min(shape.depth);
    float value =
        kiln_sample_load(image + kiln_row_offset(shape, kiln_clamp_index(y, shape.height)),
                         kiln_clamp_index(x, shape.width), shape.depth);
    bool is_finite = (kiln_bits_from_float(value) & KILN_EXPONENT_BITS) != KILN_EXPONENT_BITS;
    value = is_finite ? (value < -limit ? -limit : value < limit ? value : limit) : black;
    return (value - black) * (255.0F / (kiln_depth_max(shape.depth) - black)) + offset;
}

/* Doubling is bilinear, and shrinking takes the mean of a square. */
KILN_INLINE float kiln_base_pixel(KILN_GLOBAL const uint8_t *image, struct kiln_base_params p,
                                  int32_t x, int32_t y)
{
    if (p.space.unit < 1.0F) {
        float rows[2];
        for (int32_t i = 0; i < 2; i++) {
            int32_t row = y / 2 + i * (y % 2 * 2 - 1);
            rows[i] =
                kiln_lerp(kiln_base_sample(image, p.image, x / 2, row),
                          kiln_base_sample(image, p.image, x / 2 + x % 2 * 2 - 1, row), 0.25F);
        }
        return kiln_lerp(rows[0], rows[1], 0.25F);
    }
    int32_t side = (int32_t)p.space.unit;
    float sum = 0.0F;
    for (int32_t down = 0; down < side; down++)
        for (int32_t across = 0; across < side; across++)
            sum += kiln_base_sample(image, p.image, x * side + across, y * side + down);
    return sum / (float)(side * side);
}

/* One level, addressed in the image's coordinates. */
struct kiln_level_view {
    struct kiln_octave level; /* `start` is the level's own */
    float scale, shift;       /* from the image's coordinates to the level's */
};

/* `index` counts levels through all octaves. */
KILN_INLINE struct kiln_level_view kiln_level_view_at(struct kiln_scale_space space, uint32_t index)
{
    uint32_t number = index / KILN_OCTAVE_LEVELS;
    struct kiln_level_view view;
    view.level = kiln_octave_at(space, number);
    view.level.start = kiln_level_start(view.level, index % KILN_OCTAVE_LEVELS);
    view.scale = 1.0F / (space.unit * (float)(1U << number));
    view.shift = (0.5F - 0.5F * space.unit) * view.scale;
    return view;
}

/* NaN gives 0. */
KILN_INLINE float kiln_level_coordinate(struct kiln_level_view view, float in_image, uint32_t side)
{
    float place = in_image * view.scale + view.shift;
    return place > 0.0F ? (place < (float)(side - 1) ? place : (float)(side - 1)) : 0.0F;
}

KILN_INLINE bool kiln_level_holds(struct kiln_level_view view, float x, float y)
{
    x = x * view.scale + view.shift;
    y = y * view.scale + view.shift;
    return x >= 1.0F && y >= 1.0F && x <= (float)(view.level.width - 2) &&
           y <= (float)(view.level.height - 2);
}

/* Bilinear. The edge repeats. */
KILN_INLINE float kiln_level_sample(KILN_GLOBAL const float *levels, struct kiln_level_view view,
                                    float x, float y)
{
    x = kiln_level_coordinate(view, x, view.level.width);
    y = kiln_level_coordinate(view, y, view.level.height);
    int32_t left = kiln_least((int32_t)x, (int32_t)view.level.width - 2);
    int32_t top = kiln_least((int32_t)y, (int32_t)view.level.height - 2);
    int32_t at = (int32_t)view.level.start + top * (int32_t)view.level.stride + left;
    int32_t below = at + (int32_t)view.level.stride;
    return kiln_lerp(kiln_lerp(levels[at], levels[at + 1], x - (float)left),
                     kiln_lerp(levels[below], levels[below + 1], x - (float)left), y - (float)top);
}

#endif
