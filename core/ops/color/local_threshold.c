#include "core/ops/color/local_threshold.h"

#include <math.h>

#include "core/image/levels.h"
#include "core/image/stretch.h"
#include "core/ops/filter/blur.h"
#include "kernels/blur/blur.h"
#include "kernels/threshold/threshold.h"

_Static_assert(KILN_MAX_THRESHOLD_BLOCK / 2 <= KILN_BOX_MAX_RADIUS, "The box must hold a block");
_Static_assert(KILN_MAX_THRESHOLD_BLOCK / 2 <= KILN_BLUR_MAX_RADIUS, "So must the blur");

struct block_weights_key {
    uint32_t radius, is_gaussian;
};

/* OpenCV's Gaussian of this size, before it is scaled to a sum of 1. The smallest are fixed. */
static double block_weight(const struct block_weights_key *key, uint32_t distance)
{
    static const double smallest[][5] = {
        {1}, {2, 1}, {6, 4, 1}, {18, 14, 7, 2}, {60, 51, 30, 13, 4}};
    if (!key->is_gaussian)
        return 1;
    if (key->radius < KILN_COUNT(smallest))
        return smallest[key->radius][distance];
    double sigma = 0.3 * key->radius + 0.5;
    return exp(-0.5 * distance * distance / (sigma * sigma));
}

static void fill_block_weights(const void *table_key, void *table)
{
    const struct block_weights_key *key = table_key;
    double total = -block_weight(key, 0);
    for (uint32_t distance = 0; distance <= key->radius; distance++)
        total += 2 * block_weight(key, distance);
    for (uint32_t distance = 0; distance <= key->radius; distance++)
        ((float *)table)[distance] = (float)(block_weight(key, distance) / total);
}

static struct kiln_image weighted_means(struct kiln_stream *stream, struct kiln_image gray,
                                        const struct kiln_local_threshold *how)
{
    struct block_weights_key key = {how->block / 2, how->is_gaussian};
    struct kiln_table weights = {fill_block_weights, &key, sizeof key,
                                 (key.radius + 1) * sizeof(float)};
    return kiln_blur_with(stream, gray, kiln_stream_table(stream, &weights), key.radius);
}

static struct kiln_image box_means(struct kiln_stream *stream, struct kiln_image gray,
                                   uint32_t radius)
{
    struct kiln_box_params p = {gray.shape, radius};
    struct kiln_image means = kiln_image_create(stream, gray.shape);
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_box_mean,
        .params = &p,
        .params_bytes = sizeof p,
        .buffers = {{gray.buffer}, {means.buffer}},
        .cpu_scratch_bytes = kiln_box_scratch_bytes(&p),
    };
    if (!kiln_stream_device(stream)->runs_gpu_kernels) {
        kiln_stream_launch(stream, &launch);
        return means;
    }
    struct kiln_buffer *sums =
        kiln_stream_buffer(stream, kiln_shape_pixels(p.shape) * sizeof(uint32_t));
    launch.kernel = &kiln_kernel_box_columns;
    launch.threads[0] = p.shape.width;
    launch.threads[1] = (uint32_t)kiln_div_up(p.shape.height, KILN_BOX_ROWS);
    launch.buffers[1].buffer = sums;
    kiln_stream_launch(stream, &launch);

    launch.kernel = &kiln_kernel_box_rows;
    launch.threads[0] = p.shape.height * KILN_BOX_GROUP;
    launch.threads[1] = (uint32_t)kiln_div_up(p.shape.width, KILN_BOX_GROUP * KILN_BOX_RUN);
    launch.buffers[0].buffer = sums;
    launch.buffers[1].buffer = means.buffer;
    kiln_stream_launch(stream, &launch);
    kiln_stream_release(stream, sums);
    return means;
}

/* Sums that slide are exact only in integers, and only those of bytes fit 32 bits. */
static bool uses_box(struct kiln_shape image, const struct kiln_local_threshold *how)
{
    return !how->is_gaussian && image.depth == KILN_U8;
}

/* OpenCV rounds a fractional offset up, or down if it inverts. */
static float limit_of(const struct kiln_local_threshold *how, uint32_t depth)
{
    return (float)-(depth == KILN_F32 ? how->offset
                    : how->invert     ? floor(how->offset)
                                      : ceil(how->offset));
}

struct kiln_image kiln_threshold_locally(struct kiln_stream *stream, struct kiln_image image,
                                         const struct kiln_local_threshold *how)
{
    image = kiln_image_with_channels(stream, image, kiln_gray_channels(image.shape));
    struct kiln_image gray = kiln_image_gray(stream, image);
    struct kiln_image means = uses_box(gray.shape, how) ? box_means(stream, gray, how->block / 2)
                                                        : weighted_means(stream, gray, how);
    struct kiln_contrast_params p = {image.shape, means.shape,
                                     image.shape, limit_of(how, image.shape.depth),
                                     how->invert, how->fits_offset};
    struct kiln_buffer *range = p.fits_limit ? kiln_image_range(stream, gray, false) : means.buffer;
    p.target.depth = KILN_U8;
    struct kiln_image result = kiln_image_create(stream, p.target);
    kiln_stream_launch(stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_threshold_contrast,
                           .threads = {p.target.width, p.target.height},
                           .params = &p,
                           .params_bytes = sizeof p,
                           .buffers = {{image.buffer}, {means.buffer}, {result.buffer}, {range}},
                       });
    return result;
}

struct kiln_op_cost kiln_local_threshold_cost(struct kiln_shape image,
                                              const struct kiln_local_threshold *how)
{
    struct kiln_shape gray = {image.width, image.height, 1, image.depth};
    struct kiln_box_params box = {gray, how->block / 2};
    struct kiln_op_cost cost = {0};
    if (uses_box(image, how))
        cost.scratch_bytes =
            KILN_MAX(kiln_shape_pixels(gray) * sizeof(uint32_t), kiln_box_scratch_bytes(&box));
    else
        cost = kiln_blur_cost(gray, box.radius);
    cost.work_ns += kiln_pass_ns(image);
    cost.scratch_bytes += kiln_channels_copy_bytes(image, kiln_gray_channels(image)) +
                          kiln_shape_bytes(gray) * kiln_gray_channels(image);
    return cost;
}
