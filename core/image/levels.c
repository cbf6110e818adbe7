#include "core/image/levels.h"

#include <float.h>
#include <math.h>

#include "core/image/stretch.h"
#include "core/image/templates.h"
#include "kernels/levels/curve.h"
#include "kernels/levels/curve_apply.kernel.h"
#include "kernels/levels/deep_apply.kernel.h"

/* A sample's bin is floor(sample * scale + offset) in double precision, which devices lack. That
 * never falls as the sample rises, so bisection finds the first float of each bin. */
static void fill_edges(const void *key, void *table)
{
    const struct kiln_binning *binning = key;
    double scale = binning->bins / ((double)binning->max - binning->min);
    double offset = -scale * binning->min;
    float *edges = table;
    edges[0] = binning->min;
    edges[binning->bins] = binning->counts_max ? nextafterf(binning->max, INFINITY) : binning->max;
    for (uint32_t bin = 1; bin < binning->bins; bin++) {
        uint32_t low = kiln_float_rank(edges[bin - 1]);
        uint32_t high = kiln_float_rank(binning->max);
        while (low < high) {
            uint32_t middle = low + (high - low) / 2;
            if (kiln_float_at_rank(middle) * scale + offset >= bin)
                high = middle;
            else
                low = middle + 1;
        }
        edges[bin] = kiln_float_at_rank(low);
    }
    /* Kernels would take a subnormal edge for zero, and so put zero on its wrong side. */
    for (uint32_t bin = 0; bin <= binning->bins; bin++)
        if (edges[bin] > 0 && edges[bin] < FLT_MIN)
            edges[bin] = FLT_MIN;
}

enum kiln_status kiln_histogram_check_size(struct kiln_shape shape, struct kiln_error *err)
{
    uint64_t pixels = kiln_shape_pixels(shape);
    if (pixels <= UINT32_MAX)
        return KILN_OK;
    return kiln_fail_too_large(err, UINT32_MAX, pixels,
                               "The image has more pixels than a histogram can count. Shrink or "
                               "crop it first.");
}

struct kiln_buffer *kiln_image_histogram(struct kiln_stream *stream, struct kiln_image image,
                                         const struct kiln_image *mask,
                                         const struct kiln_binning *binning)
{
    struct kiln_shape shape = image.shape;
    struct kiln_histogram_params params = {
        .source = shape,
        .mask = mask ? mask->shape : (struct kiln_shape){0},
        .bins = binning->bins,
        .bins_per_unit = (float)binning->bins / (binning->max - binning->min),
    };
    struct kiln_buffer *edges =
        kiln_stream_table(stream, &(struct kiln_table){fill_edges, binning, sizeof *binning,
                                                       (binning->bins + 1) * sizeof(float)});
    uint64_t bytes = (uint64_t)shape.channels * binning->bins * sizeof(uint32_t);
    struct kiln_buffer *counts = kiln_stream_buffer(stream, bytes);
    kiln_stream_fill(stream, counts, 0, bytes);
    uint32_t bands = (uint32_t)kiln_div_up(shape.height, KILN_HISTOGRAM_ROWS);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_histogram,
                                   .threads = {(shape.width * shape.channels + 3) / 4,
                                               bands * KILN_HISTOGRAM_GROUP_Y},
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .buffers = {{image.buffer, .sampled = true},
                                               {edges},
                                               {mask ? mask->buffer : edges},
                                               {counts}},
                               });
    return counts;
}

static struct kiln_image to_gray(struct kiln_stream *stream, struct kiln_image image)
{
    return kiln_image_with_channels(stream, image, kiln_gray_channels(image.shape));
}

/* By the table, or by the threshold if that is NULL. */
static struct kiln_image map_levels(struct kiln_stream *stream, struct kiln_image gray,
                                    struct kiln_buffer *table, float threshold, bool invert)
{
    struct kiln_curve_apply_params params = {gray.shape, gray.shape, table != NULL, threshold,
                                             invert};
    params.target.depth = KILN_U8;
    return kiln_image_look_up(stream, &kiln_kernel_curve_apply, gray, &params, sizeof params,
                              table);
}

static struct kiln_buffer *count_levels(struct kiln_stream *stream, struct kiln_image gray,
                                        const struct kiln_level_counts *known)
{
    struct kiln_binning levels = {.bins = KILN_U8_LEVELS, .max = KILN_U8_LEVELS};
    if (!known)
        return kiln_image_histogram(stream, gray, NULL, &levels);
    struct kiln_buffer *counts = kiln_stream_buffer(stream, KILN_U8_LEVELS * sizeof(uint32_t));
    kiln_stream_upload(stream, counts, 0, known->counts, KILN_U8_LEVELS * sizeof(uint32_t));
    return counts;
}

static struct kiln_buffer *count_deep_levels(struct kiln_stream *stream, struct kiln_image gray,
                                             const struct kiln_level_counts *known)
{
    struct kiln_buffer *curve = kiln_stream_buffer(stream, sizeof(struct kiln_deep_curve));
    kiln_stream_fill(stream, curve, 0, sizeof(struct kiln_deep_curve));
    if (known) {
        kiln_stream_upload(stream, curve, offsetof(struct kiln_deep_curve, counts), known->counts,
                           sizeof known->counts);
        return curve;
    }
    struct kiln_deep_params params = {gray.shape};
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_deep_count,
        .threads = {gray.shape.width, (uint32_t)kiln_div_up(gray.shape.height, KILN_DEEP_ROWS)},
        .params = &params,
        .params_bytes = sizeof params,
        .buffers = {{gray.buffer}, {curve}},
    };
    if (gray.shape.depth == KILN_F32)
        kiln_image_widen_range(stream, gray, false, curve);
    kiln_stream_launch(stream, &launch);
    return curve;
}

static struct kiln_image apply_deep_curve(struct kiln_stream *stream, struct kiln_image gray,
                                          struct kiln_curve_params params,
                                          const struct kiln_level_counts *known, bool invert)
{
    struct kiln_buffer *curve = count_deep_levels(stream, gray, known);
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_deep_sum,
        .threads = {KILN_DEEP_BLOCKS},
        .params = &params,
        .params_bytes = sizeof params,
        .buffers = {{curve}},
    };
    kiln_stream_launch(stream, &launch);
    launch.kernel = &kiln_kernel_deep_curve;
    kiln_stream_launch(stream, &launch);
    if (params.kind == KILN_CURVE_OTSU) {
        launch.kernel = &kiln_kernel_deep_pick;
        launch.threads[0] = 1;
        kiln_stream_launch(stream, &launch);
    }
    struct kiln_deep_apply_params mapping = {gray.shape, gray.shape, params.kind, invert};
    mapping.target.depth = KILN_U8;
    return kiln_image_look_up(stream, &kiln_kernel_deep_apply, gray, &mapping, sizeof mapping,
                              curve);
}

/* Each f32 image would otherwise have levels of its own. */
static struct kiln_image to_common_gray(struct kiln_stream *stream, struct kiln_image image)
{
    return kiln_image_convert(stream, image, kiln_gray_channels(image.shape),
                              image.shape.depth == KILN_F32 ? KILN_U16 : image.shape.depth, NULL);
}

const uint32_t *kiln_image_count_levels(struct kiln_stream *stream, struct kiln_image image)
{
    struct kiln_image gray = to_common_gray(stream, image);
    if (gray.shape.depth == KILN_U8)
        return kiln_stream_download(stream, count_levels(stream, gray, NULL), 0,
                                    KILN_U8_LEVELS * sizeof(uint32_t));
    return kiln_stream_download(stream, count_deep_levels(stream, gray, NULL),
                                offsetof(struct kiln_deep_curve, counts),
                                KILN_DEEP_LEVELS * sizeof(uint32_t));
}

void kiln_level_counts_add(struct kiln_level_counts *total, struct kiln_shape image,
                           const uint32_t *counts)
{
    total->pixels += image.width * image.height;
    for (uint32_t level = 0; level < (image.depth == KILN_U8 ? KILN_U8_LEVELS : KILN_DEEP_LEVELS);
         level++)
        total->counts[level] += counts[level];
}

static struct kiln_image apply_curve(struct kiln_stream *stream, struct kiln_image image,
                                     struct kiln_curve_params params,
                                     const struct kiln_level_counts *known, bool invert)
{
    struct kiln_image gray = known ? to_common_gray(stream, image) : to_gray(stream, image);
    params.pixels = known ? known->pixels : gray.shape.width * gray.shape.height;
    if (gray.shape.depth != KILN_U8)
        return apply_deep_curve(stream, gray, params, known, invert);
    struct kiln_buffer *counts = count_levels(stream, gray, known);
    struct kiln_buffer *table = kiln_stream_buffer(stream, KILN_U8_LEVELS);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_curve_make,
                                   .threads = {1},
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .buffers = {{counts}, {table}},
                               });
    return map_levels(stream, gray, table, 0, invert);
}

uint64_t kiln_levels_scratch_bytes(struct kiln_shape image)
{
    return kiln_channels_copy_bytes(image, kiln_gray_channels(image)) +
           (image.depth == KILN_U8 ? 0 : sizeof(struct kiln_deep_curve)) +
           kiln_lookup_scratch_bytes(image);
}

struct kiln_image kiln_image_equalize(struct kiln_stream *stream, struct kiln_image image,
                                      const struct kiln_level_counts *known)
{
    return apply_curve(stream, image, (struct kiln_curve_params){KILN_CURVE_EQUALIZE}, known,
                       false);
}

struct kiln_image kiln_image_threshold_otsu(struct kiln_stream *stream, struct kiln_image image,
                                            const struct kiln_level_counts *known, bool invert)
{
    return apply_curve(stream, image, (struct kiln_curve_params){KILN_CURVE_OTSU}, known, invert);
}

struct kiln_image kiln_image_split(struct kiln_stream *stream, struct kiln_image image,
                                   uint32_t least_gap)
{
    struct kiln_curve_params params = {KILN_CURVE_OTSU, .least_gap = least_gap};
    return apply_curve(stream, image, params, NULL, false);
}

struct kiln_image kiln_image_threshold(struct kiln_stream *stream, struct kiln_image image,
                                       float value, bool invert)
{
    return map_levels(stream, to_gray(stream, image), NULL, value, invert);
}
