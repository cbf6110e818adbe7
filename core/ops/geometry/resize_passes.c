#include "core/ops/geometry/resize_passes.h"

#include <math.h>

#include "core/ops/geometry/resize_tables.h"

enum {
    /* Rounding each weight to 14 bits could cost a longer filter over a quarter of a level. */
    MAX_FIXED_TAPS = 64,
    /* Without this cap, an enlargement would have too few groups to fill a GPU. */
    MAX_TILE_ENTRIES = 512,
};

static bool is_long(const struct kiln_resize_axis *axis)
{
    return kiln_resize_max_taps(axis) > KILN_RESAMPLE_RUN_TAPS;
}

static struct kiln_image run_pass(struct kiln_stream *stream, struct kiln_image image,
                                  const struct kiln_resize_axis *axis, bool vertical,
                                  struct kiln_resample_params params)
{
    struct kiln_buffer *table = kiln_resize_table(stream, axis);
    struct kiln_image result = kiln_image_create(stream, params.target);
    uint32_t samples = result.shape.width * result.shape.channels;
    params.in_runs = is_long(axis);
    kiln_stream_launch(
        stream,
        &(struct kiln_launch){
            .kernel = vertical ? &kiln_kernel_resample_vertical : &kiln_kernel_resample_horizontal,
            .threads = {vertical ? (samples + 3) / 4 : samples, result.shape.height},
            .params = &params,
            .params_bytes = sizeof params,
            .buffers = {{image.buffer, .sampled = true}, {table}, {result.buffer}},
            .cpu_scratch_bytes = kiln_resample_scratch_bytes(params.source),
        });
    return result;
}

/* The vertical pass reads memory faster, so it goes first and does most of a shrink's work. The
 * exception is when its result would be larger than both the source and the target. The other
 * order's is then smaller than both, since the product of the two sizes is source times target. */
static struct kiln_shape shape_between(struct kiln_shape source, uint32_t width, uint32_t height)
{
    uint64_t largest = KILN_MAX(kiln_shape_pixels(source), (uint64_t)width * height);
    if ((uint64_t)source.width * height <= largest)
        return (struct kiln_shape){source.width, height, source.channels, KILN_F32};
    return (struct kiln_shape){width, source.height, source.channels, KILN_F32};
}

static bool tiles_hold(const struct kiln_resize_axis *across, uint32_t channels, uint32_t entries)
{
    for (uint32_t left = 0; left < kiln_resize_across_entries(across); left += entries) {
        struct kiln_taps taps = kiln_resize_across_taps(across, left, entries);
        uint32_t end = (taps.first + taps.count) * channels;
        if (end - kiln_tile_start(taps.first, channels) > KILN_TILE_SAMPLES)
            return false;
    }
    return true;
}

/* How many entries across can share a tile; 0 if not even one fits. */
static uint32_t entries_per_tile(const struct kiln_resize_axis *across, uint32_t channels)
{
    uint32_t enough = 0;
    uint32_t too_many = MAX_TILE_ENTRIES + 1;
    while (enough + 1 < too_many) {
        uint32_t middle = (enough + too_many) / 2;
        if (tiles_hold(across, channels, middle))
            enough = middle;
        else
            too_many = middle;
    }
    return enough;
}

struct tiling {
    struct kiln_resize_axis across, down;
    struct kiln_resample_tile_params params;
};

static bool suits_fixed_point(struct kiln_shape source, const struct kiln_resize_axis *down)
{
    return source.depth == KILN_U8 && !kiln_has_alpha(source) &&
           kiln_resize_max_taps(down) <= MAX_FIXED_TAPS;
}

/* Neighbouring tiles overlap by the filter's length, and each filters the overlap again. Where that
 * is most of a tile, two passes are faster, and in floats they add the same numbers. */
static bool suits_tiles(struct kiln_shape source, const struct kiln_resize_axis *across,
                        const struct kiln_resize_axis *down)
{
    if (is_long(across) || is_long(down))
        return false;
    return suits_fixed_point(source, down) ||
           kiln_resize_max_taps(across) * source.channels <= KILN_TILE_SAMPLES / 2;
}

/* False if the filters are too long for tiles. */
static bool plan_tiles(struct tiling *tiling)
{
    struct kiln_resample_tile_params *p = &tiling->params;
    if (!suits_tiles(p->source, &tiling->across, &tiling->down))
        return false;
    p->fixed_point = suits_fixed_point(p->source, &tiling->down);
    if (p->fixed_point) {
        tiling->down.rounding = KILN_WEIGHTS_FIXED;
        tiling->across.rounding = KILN_WEIGHTS_SHORT;
    }
    p->row_entries = kiln_resize_across_entries(&tiling->across);
    p->tile_entries = entries_per_tile(&tiling->across, p->source.channels);
    p->down_quads = kiln_resize_down_quads(&tiling->down);
    p->across_quads = kiln_resize_across_quads(&tiling->across);
    return p->tile_entries > 0;
}

static struct kiln_image run_tiles(struct kiln_stream *stream, struct kiln_image image,
                                   const struct tiling *tiling)
{
    const struct kiln_resample_tile_params *p = &tiling->params;
    const struct kiln_kernel *kernel = kiln_resample_tile_kernel(p);
    bool on_gpu = kiln_stream_device(stream)->runs_gpu_kernels;
    struct kiln_buffer *down = on_gpu ? kiln_resize_down_table(stream, &tiling->down)
                                      : kiln_resize_table(stream, &tiling->down);
    struct kiln_buffer *across = on_gpu ? kiln_resize_across_table(stream, &tiling->across)
                                        : kiln_resize_table(stream, &tiling->across);
    struct kiln_image result = kiln_image_create(stream, p->target);
    uint32_t tiles = (uint32_t)kiln_div_up(p->row_entries, p->tile_entries);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = kernel,
                                   .threads = {tiles * kernel->group[0],
                                               (uint32_t)kiln_div_up(p->target.height, 4)},
                                   .params = p,
                                   .params_bytes = sizeof *p,
                                   .buffers = {{image.buffer}, {down}, {across}, {result.buffer}},
                                   .cpu_scratch_bytes = kiln_resample_scratch_bytes(p->source),
                               });
    return result;
}

static struct tiling tiling_of(struct kiln_shape source, struct kiln_resize_axis across,
                               struct kiln_resize_axis down)
{
    struct kiln_shape target = {across.outputs, down.outputs, source.channels, source.depth};
    return (struct tiling){across, down, {source, target}};
}

static bool is_vertical_first(struct kiln_shape source, struct kiln_shape target)
{
    struct kiln_shape between = shape_between(source, target.width, target.height);
    return between.width == source.width && between.height == target.height;
}

/* The choice of passes decides the arithmetic, so it must not depend on the device. */
struct kiln_image kiln_resize_passes(struct kiln_stream *stream, struct kiln_image image,
                                     struct kiln_resize_axis across, struct kiln_resize_axis down)
{
    struct kiln_shape source = image.shape;
    struct tiling tiling = tiling_of(source, across, down);
    struct kiln_shape target = tiling.params.target;
    struct kiln_shape between = shape_between(source, target.width, target.height);
    bool vertical_first = is_vertical_first(source, target);
    if (vertical_first && plan_tiles(&tiling))
        return run_tiles(stream, image, &tiling);

    bool alpha = kiln_has_alpha(source);
    struct kiln_image half =
        run_pass(stream, image, vertical_first ? &down : &across, vertical_first,
                 (struct kiln_resample_params){source, between, .weigh_by_alpha = alpha});
    struct kiln_image result =
        run_pass(stream, half, vertical_first ? &across : &down, !vertical_first,
                 (struct kiln_resample_params){between, target, .divide_by_alpha = alpha});
    kiln_stream_release(stream, half.buffer);
    return result;
}

void kiln_resize_allow_for_shrinkage(const struct kiln_shrinkage *shrunk,
                                     struct kiln_resize_axis *across, struct kiln_resize_axis *down)
{
    if (shrunk->halvings == 0)
        return;
    int exponent = -(int)shrunk->halvings;
    across->start = ldexp(shrunk->overhang_x, exponent);
    across->extent = ldexp(shrunk->width, exponent);
    down->start = ldexp(shrunk->overhang_y, exponent);
    down->extent = ldexp(shrunk->height, exponent);
}

/* The region is made alone only if it and the whole both run as tiles, and so round alike. */
struct kiln_image kiln_resize_region(struct kiln_stream *stream, struct kiln_image image,
                                     struct kiln_resize_axis across, struct kiln_resize_axis down,
                                     const struct kiln_window *region)
{
    struct tiling whole = tiling_of(image.shape, across, down);
    struct tiling part =
        tiling_of(image.shape, kiln_resize_axis_part(across, region->x, region->width),
                  kiln_resize_axis_part(down, region->y, region->height));
    bool is_smaller = region->width < across.outputs || region->height < down.outputs;
    if (is_smaller && is_vertical_first(image.shape, whole.params.target) && plan_tiles(&whole) &&
        plan_tiles(&part))
        return run_tiles(stream, image, &part);
    return kiln_image_window(stream, kiln_resize_passes(stream, image, across, down), region);
}

/* Whether plan_tiles is sure to succeed. Asking it would take longer than all other planning. */
static bool surely_tiles(struct kiln_shape source, const struct kiln_resize_axis *across,
                         const struct kiln_resize_axis *down)
{
    return suits_tiles(source, across, down) &&
           kiln_resize_max_reach(across) * source.channels + KILN_QUAD_BYTES <= KILN_TILE_SAMPLES;
}

struct kiln_op_cost kiln_resize_passes_cost(struct kiln_shape source,
                                            struct kiln_resize_axis across,
                                            struct kiln_resize_axis down)
{
    struct kiln_shape between = shape_between(source, across.outputs, down.outputs);
    bool is_tiled = between.width == source.width && between.height == down.outputs &&
                    surely_tiles(source, &across, &down);
    return (struct kiln_op_cost){
        .scratch_bytes =
            kiln_resample_scratch_bytes(source) + (is_tiled ? 0 : kiln_shape_bytes(between)),
        .table_bytes = kiln_resize_most_table_bytes(&across, &down),
    };
}
