/* Lists of tracks, the pyramids that they are followed through, and the kernels for both. search.h
 * has the method. */
#ifndef KILN_KERNELS_TRACK_TRACK_H
#define KILN_KERNELS_TRACK_TRACK_H

#include "kernels/corners/corners.h"

#define KILN_PYRAMID_GROUP_X 32
#define KILN_PYRAMID_GROUP_Y 8
#define KILN_TRACK_GROUP 32
#define KILN_START_GROUP 256
#define KILN_SMALL_WINDOW 21
#define KILN_MAX_WINDOW 63
#define KILN_MAX_LEVELS 10

/* A frame's pyramid is one buffer of floats, from 0 for black to 255 for white, with no gaps
 * between rows or levels. The CPU loads whole vectors, so the buffer has this many spare floats at
 * each end. */
#define KILN_PYRAMID_MARGIN 16

struct kiln_level {
    uint32_t width, height;
    uint32_t start; /* in floats */
};

struct kiln_track_params {
    uint32_t width, height;
    uint32_t window;
    uint32_t top_level;
    uint32_t adapts_levels; /* by kiln_retry_level and kiln_return_level */
    uint32_t iterations;
    float epsilon_squared;
    float coarse_epsilon_squared; /* above level 0 */
    float least_texture;          /* of the smaller eigenvalue, at level 0 */
    float max_back_error;         /* 0 for no way back */
    uint32_t list_word;           /* where the list of tracks starts in its buffer */
};

struct kiln_track {
    float x, y, to_x, to_y;
    uint32_t found;
    float error;
    uint32_t id;
};

/* Its tracks follow it. */
struct kiln_track_list {
    uint32_t next_id; /* above every id so far */
    struct kiln_list_head head;
};

/* A new list is the earlier list's found tracks, from where they ended, and then the corners. */
struct kiln_start_params {
    uint32_t has_earlier, has_corners;
    uint32_t earlier_word, list_word; /* where those lists start in their buffers */
    uint32_t capacity;                /* of the new list, whose unused records are zeroed */
};

#ifdef KILN_HOST_COMPILER
/* Takes the frame's struct kiln_shape, of one channel. Buffers: the frame, sampled, and its
 * pyramid. A thread writes a pixel. */
extern const struct kiln_kernel kiln_kernel_load_frame;
/* Takes the struct kiln_level to halve. Buffers: the pyramid. A thread writes a pixel. The CPU
 * needs scratch memory for the level's row and 4 floats. */
extern const struct kiln_kernel kiln_kernel_halve_frame;
/* Buffers: the earlier list, a list of struct kiln_corner, and the new list. One group. */
extern const struct kiln_kernel kiln_kernel_start_tracks;
/* Buffers: the pyramids of both frames, and the started list. A group follows a point. The first is
 * for windows up to KILN_SMALL_WINDOW, and needs less memory. */
extern const struct kiln_kernel kiln_kernel_track_small;
extern const struct kiln_kernel kiln_kernel_track_large;

uint64_t kiln_track_scratch_bytes(uint32_t capacity);
#endif

/* A track that is not found, or not followed yet, ends where it starts. */
KILN_INLINE struct kiln_track kiln_track_at(float x, float y, uint32_t id)
{
    struct kiln_track track = {x, y, x, y, 0, 0.0F, id};
    return track;
}

/* Writes the found ones of some earlier tracks from `place` on, and returns the next place. */
KILN_INLINE uint32_t kiln_continue_tracks(KILN_GLOBAL const struct kiln_track *earlier,
                                          uint32_t first, uint32_t end,
                                          KILN_GLOBAL struct kiln_track *tracks, uint32_t place)
{
    for (uint32_t i = first; i < end; i++)
        if (earlier[i].found)
            tracks[place++] = kiln_track_at(earlier[i].to_x, earlier[i].to_y, earlier[i].id);
    return place;
}

/* Does one lane's share of the list after its `continued` tracks, and lane 0 writes its head. */
KILN_INLINE void kiln_add_corners(struct kiln_start_params p,
                                  KILN_GLOBAL const struct kiln_track_list *earlier,
                                  KILN_GLOBAL const struct kiln_list_head *corners,
                                  KILN_GLOBAL struct kiln_track_list *list, uint32_t continued,
                                  uint32_t lane, uint32_t lanes)
{
    uint32_t first_id = p.has_earlier ? earlier->next_id : 0;
    uint32_t added = p.has_corners ? corners->count : 0;
    KILN_GLOBAL const struct kiln_corner *corner =
        (KILN_GLOBAL const struct kiln_corner *)(corners + 1);
    KILN_GLOBAL struct kiln_track *tracks = (KILN_GLOBAL struct kiln_track *)(list + 1) + continued;
    for (uint32_t i = lane; i < p.capacity - continued; i += lanes)
        tracks[i] = i < added ? kiln_track_at(corner[i].x, corner[i].y, first_id + i)
                              : kiln_track_at(0.0F, 0.0F, 0);
    if (lane == 0) {
        list->next_id = first_id + added;
        list->head.count = continued + added;
        list->head.truncated = p.has_corners ? corners->truncated : 0;
    }
}

KILN_INLINE float kiln_pyramid_value(float sample, uint32_t depth)
{
    return (sample - kiln_depth_min(depth)) * (depth == KILN_U8    ? 1.0F
                                               : depth == KILN_F32 ? 255.0F
                                                                   : 1.0F / 257.0F);
}

/* Burt and Adelson's weights, which add up to 1. */
KILN_INLINE float kiln_binomial(float a, float b, float c, float d, float e)
{
    return ((a + e) + 4.0F * (b + d) + 6.0F * c) * 0.0625F;
}

KILN_INLINE struct kiln_level kiln_level_above(struct kiln_level level)
{
    struct kiln_level above = {(level.width + 1) / 2, (level.height + 1) / 2,
                               level.start + level.width * level.height};
    return above;
}

KILN_INLINE struct kiln_level kiln_level_at(uint32_t width, uint32_t height, uint32_t number)
{
    struct kiln_level level = {width, height, KILN_PYRAMID_MARGIN};
    for (uint32_t i = 0; i < number; i++)
        level = kiln_level_above(level);
    return level;
}

/* From the frame's pixels to a level's. */
KILN_INLINE float kiln_level_scale(uint32_t number)
{
    return kiln_float_from_bits((127 - number) << 23);
}

/* Scharr's weights. With a difference over two pixels, they give this many times the gradient. */
#define KILN_SCHARR_GAIN 3.2F
#define KILN_SCHARR(before, middle, after) (((before) + (after)) * 0.3F + (middle))

#endif
