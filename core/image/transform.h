/* Changes of layout that jobs and operations share. Each enqueues on the stream, and returns the
 * image itself when there is nothing to change. */
#ifndef KILN_CORE_IMAGE_TRANSFORM_H
#define KILN_CORE_IMAGE_TRANSFORM_H

#include "core/image/image.h"

/* EXIF's values, named for what makes the stored pixels upright. */
enum kiln_orientation {
    KILN_UPRIGHT = 1,
    KILN_MIRROR_HORIZONTAL,
    KILN_TURN_180,
    KILN_MIRROR_VERTICAL,
    KILN_TRANSPOSE,
    KILN_TURN_90_CLOCKWISE,
    KILN_TRANSVERSE,
    KILN_TURN_270_CLOCKWISE,
};

#define KILN_COLOR_FRACTIONS 128

/* 0 to 255, whatever the image's depth. A client gives it in sRGB, and the job converts it to the
 * image's colour space before an operation sees it. */
struct kiln_color {
    uint8_t red, green, blue, alpha;
    int8_t fractions[3]; /* of a level, that converting left over; deep images need them */
};

static inline bool kiln_color_is_gray(struct kiln_color color)
{
    return color.red == color.green && color.green == color.blue;
}

struct kiln_shape kiln_shape_orient(struct kiln_shape shape, enum kiln_orientation orientation);

/* Whether the upright image's x, or y, runs against the stored axis that it lies along. */
bool kiln_orientation_reverses_x(enum kiln_orientation orientation);
bool kiln_orientation_reverses_y(enum kiln_orientation orientation);

struct kiln_image kiln_image_orient(struct kiln_stream *stream, struct kiln_image image,
                                    enum kiln_orientation orientation);

/* Always a new image, which the caller may write. */
struct kiln_image kiln_image_copy(struct kiln_stream *stream, struct kiln_image image);

/* Red, green and blue from 0 to 255, as finely as the depth holds them. */
void kiln_color_levels(struct kiln_color color, enum kiln_depth depth, float levels[3]);

/* The colour as a pixel of this shape, in the depth's own units. */
void kiln_color_samples(struct kiln_color color, struct kiln_shape shape,
                        float samples[KILN_MAX_CHANNELS]);

/* Changes depth and channel count.
 * - Depth maps black to black and white to white: 0..255, 0..65535, -32768..32767 and 0..1.
 * - Colour becomes grey by BT.601, in OpenCV's fixed point for integer depths.
 * - New alpha is opaque. Lost alpha is flattened on `background`, or dropped if that is NULL. */
struct kiln_image kiln_image_convert(struct kiln_stream *stream, struct kiln_image image,
                                     uint32_t channels, enum kiln_depth depth,
                                     const struct kiln_color *background);

/* With that many channels, at its own depth. */
struct kiln_image kiln_image_with_channels(struct kiln_stream *stream, struct kiln_image image,
                                           uint32_t channels);

/* Of the copy that this makes; 0 if it makes none. */
static inline uint64_t kiln_channels_copy_bytes(struct kiln_shape image, uint32_t channels)
{
    struct kiln_shape copy = {image.width, image.height, channels, image.depth};
    return channels == image.channels ? 0 : kiln_shape_bytes(copy);
}

/* One channel at the image's own depth; alpha is dropped. */
struct kiln_image kiln_image_gray(struct kiln_stream *stream, struct kiln_image image);

/* A new image of `count` of its channels, from `first` on, with their very bits. */
struct kiln_image kiln_image_take_channels(struct kiln_stream *stream, struct kiln_image image,
                                           uint32_t first, uint32_t count);

/* A new image with one more channel: the only one of `band`, which has the same size and depth. */
struct kiln_image kiln_image_add_channel(struct kiln_stream *stream, struct kiln_image image,
                                         struct kiln_image band);

/* A width by height window whose top left corner is at (x, y) of the image. What lies outside the
 * image is `background`, so this both crops and pads. */
struct kiln_window {
    int32_t x, y;
    uint32_t width, height;
    struct kiln_color background;
};

struct kiln_image kiln_image_window(struct kiln_stream *stream, struct kiln_image image,
                                    const struct kiln_window *window);

#endif
