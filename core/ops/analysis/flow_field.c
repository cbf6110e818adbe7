#include "core/ops/analysis/flow_field.h"

#include <string.h>

#include "core/base/util.h"
#include "kernels/flow/contrast.h"
#include "kernels/flow/patches.h"
#include "kernels/flow/refine.h"

enum {
    MAX_LEVELS = 16, /* enough to take the longest side down to a patch */
    LEAST_HALVED_SIDE = 20,
    TOP_STEPS = 6, /* of a search that has no guess to trust */
    STEPS = 2,
    SCRATCH_PLANES = 2 * 2 + 2 + KILN_FLOW_LINK_PLANES + KILN_FLOW_SYSTEM_PLANES,
};

/* A level's first round of refinement smooths the seams between patches. Later ones keep edges. */
#define FIRST_SOFTNESS 0.4F
#define SOFTNESS 0.05F

/* Where white is 1. Deep frames may hold detail far fainter than their usual contrast. */
#define NOISE_OF_BYTES (0.8F / 255)
#define NOISE_OF_DEEP_FRAMES (NOISE_OF_BYTES / 8)

/* All but the frames are sized for the finest level, and serve every level in turn. */
struct flow_work {
    struct kiln_stream *stream;
    enum kiln_flow_scaling scaling; /* of the two images */
    float noise;
    uint32_t count; /* of levels, from the frames' first halving or their own size up */
    struct kiln_flow_level levels[MAX_LEVELS];
    struct kiln_buffer *contrasts;
    struct kiln_buffer *frames[MAX_LEVELS];
    struct kiln_buffer *field, *other_field, *light, *links;
    struct kiln_buffer *system; /* holds the patches' votes until they are blended */
    struct kiln_buffer *patches[2];
};

/* A level repeats its last pixels to hold at least one patch. */
struct kiln_flow_level kiln_flow_level_at(struct kiln_shape frame, uint32_t halvings)
{
    return kiln_flow_level_of(
        KILN_MAX((uint32_t)kiln_div_up(frame.width, 1U << halvings), KILN_PATCH_SIDE),
        KILN_MAX((uint32_t)kiln_div_up(frame.height, 1U << halvings), KILN_PATCH_SIDE));
}

static struct kiln_buffer *create_planes(struct kiln_stream *stream, struct kiln_flow_level level,
                                         uint64_t count)
{
    return kiln_stream_buffer(stream, count * level.plane * sizeof(float));
}

static void add_level(struct flow_work *w, struct kiln_flow_shrink_params p,
                      struct kiln_buffer *first, struct kiln_buffer *next)
{
    /* Both damp detail that is too fine to interpolate, which would bias the motion. */
    const float smoothing[] = {0.125F, 0.75F, 0.125F, 0};
    const float halving[] = {5 / 32.0F, 11 / 32.0F, 11 / 32.0F, 5 / 32.0F};
    memcpy(p.weights, p.step == 1 ? smoothing : halving, sizeof p.weights);
    struct kiln_buffer *frames = create_planes(w->stream, p.level, 2);
    kiln_stream_launch(w->stream, &(struct kiln_launch){
                                      .kernel = &kiln_kernel_flow_shrink,
                                      .threads = {p.level.width, 2 * p.level.height},
                                      .params = &p,
                                      .params_bytes = sizeof p,
                                      .buffers = {{first}, {next}, {frames}, {w->contrasts}},
                                      .cpu_scratch_bytes = kiln_flow_shrink_scratch_bytes(&p),
                                  });
    w->levels[w->count] = p.level;
    w->frames[w->count++] = frames;
}

/* Frames of one depth share their unit. Others may not, as when floats hold 0 to 255. */
static enum kiln_flow_scaling scaling_for(struct kiln_shape first, struct kiln_shape next)
{
    if (first.depth != next.depth)
        return KILN_FLOW_SCALE_APART;
    return first.depth == KILN_U8 ? KILN_FLOW_SCALE_FIXED : KILN_FLOW_SCALE_TOGETHER;
}

/* The median cell is the safest from stray values. But frames that are scaled apart must agree, and
 * only their strongest cells are alike however each was rounded. */
static void measure_contrasts(struct flow_work *w, struct kiln_image first, struct kiln_image next)
{
    struct kiln_flow_contrast_params p = {{first.shape, next.shape},
                                          w->scaling == KILN_FLOW_SCALE_APART ? 64 : 2};
    kiln_stream_launch(w->stream, &(struct kiln_launch){
                                      .kernel = &kiln_kernel_flow_contrast,
                                      .threads = {2 * KILN_CONTRAST_CELLS},
                                      .params = &p,
                                      .params_bytes = sizeof p,
                                      .buffers = {{first.buffer}, {next.buffer}, {w->contrasts}},
                                  });
}

/* A strip goes on halving, or it could follow only short motion along itself. */
static bool is_top(struct kiln_flow_level level)
{
    return KILN_MIN(level.width, level.height) < LEAST_HALVED_SIDE &&
           KILN_MAX(level.width, level.height) < 3 * LEAST_HALVED_SIDE;
}

static void build_pyramid(struct flow_work *w, struct kiln_image first, struct kiln_image next,
                          uint32_t halvings)
{
    uint32_t lowest = KILN_MIN(halvings, 1);
    add_level(w,
              (struct kiln_flow_shrink_params){
                  .sources = {first.shape, next.shape},
                  .scaling = w->scaling,
                  .scale = w->scaling == KILN_FLOW_SCALE_FIXED ? 1.0F / UINT8_MAX : 1,
                  .step = 1 + lowest,
                  .level = kiln_flow_level_at(first.shape, lowest)},
              first.buffer, next.buffer);
    for (uint32_t number = lowest + 1;; number++) {
        struct kiln_flow_level below = w->levels[w->count - 1];
        if (number > halvings && is_top(below))
            break;
        struct kiln_shape shape = {below.width, below.height, 1, KILN_F32};
        struct kiln_buffer *frames = w->frames[w->count - 1];
        add_level(
            w,
            (struct kiln_flow_shrink_params){.sources = {shape, shape},
                                             .scale = 1,
                                             .next_offset = below.plane,
                                             .step = 2,
                                             .level = kiln_flow_level_at(first.shape, number)},
            frames, frames);
    }
}

static void search(struct flow_work *w, uint32_t index, int passes)
{
    bool is_first = index + 1 == w->count;
    struct kiln_flow_level level = w->levels[index];
    struct kiln_flow_search_params p = {
        .level = level,
        .above = w->levels[is_first ? index : index + 1],
        .columns = kiln_patches_along(level.width),
        .rows = kiln_patches_along(level.height),
        .guesses = is_first ? KILN_GUESS_AROUND_REST : KILN_GUESS_FROM_ABOVE,
        .steps = is_first ? TOP_STEPS : STEPS,
        .noise = w->noise,
    };
    struct kiln_buffer *guesses = w->field;
    for (int pass = 0; pass < passes; pass++) {
        p.is_last = pass + 1 == passes;
        kiln_stream_launch(
            w->stream,
            &(struct kiln_launch){
                .kernel = &kiln_kernel_flow_search,
                .threads = {p.columns * p.rows * KILN_PATCH_SIDE},
                .params = &p,
                .params_bytes = sizeof p,
                .buffers = {{w->frames[index]}, {guesses}, {w->patches[pass % 2]}, {w->system}},
            });
        guesses = w->patches[pass % 2];
        p.guesses = KILN_GUESS_FROM_PATCHES;
    }
    kiln_stream_launch(w->stream, &(struct kiln_launch){
                                      .kernel = &kiln_kernel_flow_blend,
                                      .threads = {level.width, level.height},
                                      .params = &p,
                                      .params_bytes = sizeof p,
                                      .buffers = {{guesses}, {w->system}, {w->field}, {w->light}},
                                  });
}

static void refine(struct flow_work *w, uint32_t index, float softness)
{
    struct kiln_flow_refine_params p = {w->levels[index], w->noise, softness};
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_flow_warp,
        .threads = {p.level.width, p.level.height},
        .params = &p,
        .params_bytes = sizeof p,
        .buffers = {{w->frames[index]}, {w->field}, {w->links}},
    };
    kiln_stream_launch(w->stream, &launch);
    launch.kernel = &kiln_kernel_flow_linearise;
    launch.buffers[3].buffer = w->light;
    launch.buffers[4].buffer = w->system;
    kiln_stream_launch(w->stream, &launch);

    struct kiln_buffer *refined = w->other_field;
    kiln_stream_launch(
        w->stream,
        &(struct kiln_launch){
            .kernel = &kiln_kernel_flow_solve,
            .threads = {(uint32_t)kiln_div_up(p.level.width, KILN_SOLVE_KEPT) * KILN_FLOW_GROUP_X,
                        (uint32_t)kiln_div_up(p.level.height, KILN_SOLVE_KEPT) * KILN_FLOW_GROUP_Y},
            .params = &p,
            .params_bytes = sizeof p,
            .buffers = {{w->field}, {w->links}, {w->system}, {refined}},
        });
    w->other_field = w->field;
    w->field = refined;
}

static uint64_t patch_bytes(struct kiln_flow_level level)
{
    return (uint64_t)kiln_patches_along(level.width) * kiln_patches_along(level.height) *
           sizeof(struct kiln_flow_patch);
}

static void create_scratch(struct flow_work *w, struct kiln_flow_level finest)
{
    w->field = create_planes(w->stream, finest, 2);
    w->other_field = create_planes(w->stream, finest, 2);
    w->light = create_planes(w->stream, finest, 2);
    w->links = create_planes(w->stream, finest, KILN_FLOW_LINK_PLANES);
    w->system = create_planes(w->stream, finest, KILN_FLOW_SYSTEM_PLANES);
    for (size_t i = 0; i < KILN_COUNT(w->patches); i++)
        w->patches[i] = kiln_stream_buffer(w->stream, patch_bytes(finest));
}

uint64_t kiln_flow_field_bytes(struct kiln_shape frame, uint32_t halvings)
{
    struct kiln_flow_level finest = kiln_flow_level_at(frame, halvings);
    uint64_t floats = (uint64_t)SCRATCH_PLANES * finest.plane;
    for (uint32_t number = KILN_MIN(halvings, 1); number < MAX_LEVELS; number++)
        floats += 2 * (uint64_t)kiln_flow_level_at(frame, number).plane;
    return floats * sizeof(float) + 2 * patch_bytes(finest);
}

struct kiln_buffer *kiln_flow_field_find(struct kiln_stream *stream, struct kiln_image first,
                                         struct kiln_image next, uint32_t halvings)
{
    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_flow_level finest = kiln_flow_level_at(first.shape, halvings);
    struct flow_work w = {.stream = stream,
                          .scaling = scaling_for(first.shape, next.shape),
                          .contrasts = kiln_stream_buffer(stream, 2 * sizeof(float))};
    w.noise = w.scaling == KILN_FLOW_SCALE_FIXED ? NOISE_OF_BYTES : NOISE_OF_DEEP_FRAMES;
    if (w.scaling != KILN_FLOW_SCALE_FIXED)
        measure_contrasts(&w, first, next);
    build_pyramid(&w, first, next, halvings);
    create_scratch(&w, finest);
    /* By the last level, good guesses have spread, and what is left to gain is precision. */
    uint32_t last = halvings - KILN_MIN(halvings, 1);
    for (uint32_t index = w.count; index-- > last;) {
        search(&w, index, index == last ? 1 : 2);
        for (int round = 0; round < (index == last ? 3 : 2); round++)
            refine(&w, index, round == 0 ? FIRST_SOFTNESS : SOFTNESS);
    }
    kiln_stream_release_since(stream, mark, w.field);
    return w.field;
}
