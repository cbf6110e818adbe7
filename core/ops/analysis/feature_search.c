#include "core/ops/analysis/feature_search.h"

#include "core/ops/analysis/sort.h"

/* An image is doubled if the result has no more pixels than this, or else shrunk until it fits. */
#define MAX_BASE_PIXELS (1U << 22)

/* In 8-bit or 16-bit levels. Quantising a smooth slope gives false extrema of a third of this. */
#define LEAST_CONTRAST 0.2F

enum kiln_status kiln_features_check(const struct kiln_op_plan *step, int32_t max_features,
                                     struct kiln_error *err)
{
    if ((uint32_t)max_features > step->limits->max_points)
        return kiln_fail_param(
            err, "max_features",
            "max_features is %d, but this server allows %u points. Ask for fewer.", max_features,
            step->limits->max_points);
    return kiln_part_check_size(step, KILN_PART_MASK, err);
}

static struct kiln_scale_space scale_space_for(struct kiln_shape image)
{
    struct kiln_scale_space space = {2 * image.width, 2 * image.height, .unit = 0.5F};
    for (uint32_t unit = 1; (uint64_t)space.width * space.height > MAX_BASE_PIXELS; unit++)
        space =
            (struct kiln_scale_space){image.width / unit, image.height / unit, .unit = (float)unit};
    for (struct kiln_octave octave = kiln_octave_at(space, 0);
         KILN_MIN(octave.width, octave.height) >= KILN_MIN_OCTAVE_SIDE;
         octave = kiln_octave_after(octave))
        space.octaves++;
    return space;
}

static uint32_t count_cells(struct kiln_scale_space space)
{
    uint32_t cells = 0;
    for (uint32_t number = 0; number < space.octaves; number++)
        cells += kiln_octave_cells(kiln_octave_at(space, number));
    return cells;
}

struct kiln_feature_params kiln_features_params(struct kiln_shape image, int32_t max_features)
{
    struct kiln_scale_space space = scale_space_for(image);
    return (struct kiln_feature_params){
        .space = space,
        .least_contrast = image.depth == KILN_U8 ? LEAST_CONTRAST : LEAST_CONTRAST / 257,
        .capacity = KILN_CLAMP(count_cells(space), 1, (uint32_t)max_features),
    };
}

static uint64_t base_bytes(struct kiln_scale_space space)
{
    return (uint64_t)space.width * space.height * sizeof(float);
}

/* No buffer may be empty, so an image too small for an octave has one float. */
static uint64_t levels_bytes(struct kiln_scale_space space)
{
    return KILN_MAX(kiln_octave_at(space, space.octaves).start, 1) * sizeof(float);
}

struct kiln_op_cost kiln_features_cost(struct kiln_shape image, struct kiln_shape mask,
                                       int32_t max_features)
{
    const uint64_t base_pixel_ns = 120;
    const uint64_t feature_ns = 30000;
    const uint64_t sorted_key_bytes = 2 * sizeof(uint64_t);
    struct kiln_feature_params p = kiln_features_params(image, max_features);
    uint64_t loading_bytes = base_bytes(p.space) + kiln_gray_copy_bytes(image);
    uint64_t searching_bytes = count_cells(p.space) * sorted_key_bytes + kiln_gray_copy_bytes(mask);
    return (struct kiln_op_cost){
        .work_ns = kiln_pass_ns(image) + (uint64_t)p.space.width * p.space.height * base_pixel_ns +
                   p.capacity * feature_ns,
        .scratch_bytes = levels_bytes(p.space) + KILN_MAX(loading_bytes, searching_bytes) +
                         p.capacity * (sizeof(struct kiln_keypoint) + sizeof(struct kiln_feature)),
    };
}

/* The source is already blurred by one pixel, so each level adds only the rest of its variance. */
static void set_weights(struct kiln_octave_params *p)
{
    const float log2_e = 1.44269504F;
    for (int32_t level = 0; level < KILN_OCTAVE_LEVELS; level++) {
        float sigma = KILN_LEVEL_SIGMA * kiln_exp2((float)level / KILN_OCTAVE_LAYERS);
        float *weights = p->weights[level];
        float total = 0;
        for (int32_t tap = 0; tap <= kiln_level_radius(level); tap++) {
            weights[tap] = kiln_exp2(-0.5F * log2_e * (float)(tap * tap) / (sigma * sigma - 1));
            total += tap > 0 ? 2 * weights[tap] : weights[tap];
        }
        for (int32_t tap = 0; tap <= kiln_level_radius(level); tap++)
            weights[tap] /= total;
    }
}

static void build_levels(struct kiln_stream *stream, struct kiln_image image,
                         const struct kiln_feature_set *set)
{
    struct kiln_scale_space space = set->params.space;
    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_image gray = kiln_image_gray(stream, image);
    struct kiln_base_params loading = {gray.shape, space};
    struct kiln_buffer *base = kiln_stream_buffer(stream, base_bytes(space));
    kiln_stream_launch(stream, &(struct kiln_launch){.kernel = &kiln_kernel_load_base,
                                                     .threads = {space.width, space.height},
                                                     .params = &loading,
                                                     .params_bytes = sizeof loading,
                                                     .buffers = {{gray.buffer}, {base}}});
    struct kiln_octave_params p = {kiln_octave_at(space, 0), 0, space.width, 1};
    set_weights(&p);
    for (uint32_t number = 0; number < space.octaves; number++) {
        uint32_t tiles_across = (uint32_t)kiln_div_up(p.octave.width, KILN_OCTAVE_TILE);
        uint32_t tiles_down = (uint32_t)kiln_div_up(p.octave.height, KILN_OCTAVE_TILE);
        kiln_stream_launch(stream,
                           &(struct kiln_launch){
                               .kernel = &kiln_kernel_blur_octave,
                               .threads = {tiles_across * KILN_OCTAVE_GROUP, tiles_down},
                               .params = &p,
                               .params_bytes = sizeof p,
                               .buffers = {{number == 0 ? base : set->levels}, {set->levels}},
                               .cpu_scratch_bytes = kiln_blur_octave_scratch_bytes(&p),
                           });
        p.source_start = kiln_level_start(p.octave, KILN_SOURCE_LEVEL);
        p.source_stride = p.octave.stride;
        p.source_step = 2;
        p.octave = kiln_octave_after(p.octave);
    }
    kiln_stream_release_since(stream, mark, NULL);
}

/* Returns their keys, sorted. */
static struct kiln_buffer *find_extrema(struct kiln_stream *stream, struct kiln_image mask,
                                        const struct kiln_feature_set *set)
{
    struct kiln_feature_params p = set->params;
    mask = mask.shape.width ? kiln_image_gray(stream, mask)
                            : (struct kiln_image){.buffer = set->levels};
    p.mask = mask.shape;
    uint32_t cells = count_cells(p.space);
    struct kiln_buffer *keys = kiln_stream_buffer(stream, cells * sizeof(uint64_t));
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_find_extrema,
                                   .threads = {cells},
                                   .params = &p,
                                   .params_bytes = sizeof p,
                                   .buffers = {{set->levels}, {mask.buffer}, {set->tally}, {keys}},
                               });
    return kiln_sort_descending(
        stream,
        &(struct kiln_sort){keys, set->tally, KILN_FEATURE_WORD_EXTREMA, cells, p.capacity});
}

static void describe(struct kiln_stream *stream, struct kiln_buffer *keys,
                     const struct kiln_feature_set *set)
{
    uint32_t capacity = set->params.capacity;
    struct kiln_buffer *points =
        kiln_stream_buffer(stream, capacity * sizeof(struct kiln_keypoint));
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_orient_keypoints,
                                   .threads = {capacity * KILN_ORIENT_GROUP},
                                   .params = &set->params,
                                   .params_bytes = sizeof set->params,
                                   .buffers = {{set->levels}, {keys}, {set->tally}, {points}},
                               });
    kiln_stream_launch(stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_describe_keypoints,
                           .threads = {2 * capacity * KILN_DESCRIBE_GROUP},
                           .params = &set->params,
                           .params_bytes = sizeof set->params,
                           .buffers = {{set->levels}, {points}, {set->tally}, {set->features}},
                       });
}

struct kiln_feature_set kiln_features_find(struct kiln_stream *stream, struct kiln_image image,
                                           struct kiln_image mask, int32_t max_features)
{
    struct kiln_feature_set set = {.params = kiln_features_params(image.shape, max_features)};
    uint64_t tally_bytes =
        (KILN_FEATURE_WORD_TWINS + kiln_div_up(set.params.capacity, 32)) * sizeof(uint32_t);
    set.levels = kiln_stream_buffer(stream, levels_bytes(set.params.space));
    set.tally = kiln_stream_buffer(stream, tally_bytes);
    set.features = kiln_stream_buffer(stream, set.params.capacity * sizeof(struct kiln_feature));
    kiln_stream_fill(stream, set.tally, 0, tally_bytes);
    if (set.params.space.octaves == 0)
        return set;
    build_levels(stream, image, &set);
    uint64_t mark = kiln_stream_mark(stream);
    describe(stream, find_extrema(stream, mask, &set), &set);
    kiln_stream_release_since(stream, mark, NULL);
    return set;
}
