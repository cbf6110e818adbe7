/* The device adds up the image's light in a grid of blocks. The host weighs those by cosines. */
#include <math.h>
#include <stdio.h>

#include "core/image/templates.h"
#include "core/ops/analysis/blurhash.h"
#include "core/ops/op.h"
#include "kernels/placeholder/light_sum.kernel.h"

enum {
    MAX_BLOCKS = 64, /* along a side */
};

struct placeholder_state {
    struct kiln_bitmap sums;
};

struct grid {
    uint32_t block_width, block_height;
    struct kiln_shape strips; /* the sums down each block's columns */
    struct kiln_shape sums;   /* a pixel for each block */
};

static struct grid grid_of(struct kiln_shape image)
{
    uint32_t width = (uint32_t)kiln_div_up(image.width, MAX_BLOCKS);
    uint32_t height = (uint32_t)kiln_div_up(image.height, MAX_BLOCKS);
    uint32_t rows = (uint32_t)kiln_div_up(image.height, height);
    return (struct grid){width,
                         height,
                         {image.width, rows, 3, KILN_F32},
                         {(uint32_t)kiln_div_up(image.width, width), rows, 3, KILN_F32}};
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct grid grid = grid_of(step->input);
    return (struct kiln_op_cost){
        .work_ns = kiln_shape_pixels(step->input) * KILN_MAX_CHANNELS * KILN_PASS_NS_PER_SAMPLE,
        .scratch_bytes = kiln_shape_bytes(grid.strips),
        .report_bytes = kiln_shape_bytes(grid.sums),
    };
}

static void analyse(const struct kiln_op_run *run)
{
    struct kiln_shape shape = run->input.shape;
    struct grid grid = grid_of(shape);
    struct kiln_color under = run->background;
    struct kiln_light_sum_params passes[] = {
        {shape, grid.strips,
         .window = {1, grid.block_height, .step_x = 1, .step_y = grid.block_height},
         .is_srgb = true, .black = kiln_depth_min(shape.depth),
         .range = kiln_depth_max(shape.depth) - kiln_depth_min(shape.depth),
         .opaque = kiln_depth_max(shape.depth),
         .background = {under.red / 255.0F, under.green / 255.0F, under.blue / 255.0F}},
        {grid.strips, grid.sums,
         .window = {grid.block_width, 1, .step_x = grid.block_width, .step_y = 1}},
    };
    struct kiln_image image = run->input;
    for (size_t i = 0; i < KILN_COUNT(passes); i++)
        image = kiln_image_compute(run->stream, &kiln_kernel_light_sum, image, &passes[i],
                                   sizeof passes[i]);
    struct placeholder_state *state = run->state;
    state->sums = kiln_image_download(run->stream, image);
}

/* Each block's cosine, taken at its middle, as a share of a mean along the side. */
static void weigh_blocks(int half_waves, uint32_t side, uint32_t block, double weights[MAX_BLOCKS])
{
    for (uint32_t first = 0; first < side; first += block) {
        uint32_t last = KILN_MIN(first + block, side) - 1;
        weights[first / block] = cos(M_PI * half_waves * (first + last) / 2 / side) / side;
    }
}

static struct kiln_cosine_means means_of(const struct kiln_bitmap *sums, struct kiln_shape image)
{
    struct grid grid = grid_of(image);
    struct kiln_cosine_means means = {0};
    for (int i = 0; i < KILN_BLURHASH_COMPONENTS; i++) {
        double across[MAX_BLOCKS] = {0};
        double down[MAX_BLOCKS] = {0};
        weigh_blocks(i % KILN_BLURHASH_ACROSS, image.width, grid.block_width, across);
        weigh_blocks(i / KILN_BLURHASH_ACROSS, image.height, grid.block_height, down);
        for (uint32_t y = 0; y < sums->shape.height; y++) {
            const float *row = (const float *)kiln_bitmap_row(sums, y);
            for (size_t x = 0; x < sums->shape.width; x++)
                for (size_t c = 0; c < 3; c++)
                    means.rgb[i][c] += across[x] * down[y] * row[3 * x + c];
        }
    }
    return means;
}

struct placeholder_result {
    const char *blurhash;
    const char *color;
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct placeholder_result, blurhash), .type = KILN_FIELD_TEXT,
     .help = "A BlurHash of 4 by 3 components, in 28 characters"},
    {KILN_FIELD(struct placeholder_result, color), .type = KILN_FIELD_TEXT,
     .help = "The mean colour, as #rrggbb"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct placeholder_state *state = run->state;
    struct kiln_cosine_means means = means_of(&state->sums, run->output);
    char blurhash[KILN_BLURHASH_BYTES];
    kiln_blurhash_write(&means, blurhash);
    char color[sizeof "#rrggbb"];
    (void)snprintf(color, sizeof color, "#%06x", kiln_blurhash_color(&means) & 0xffffff);
    struct placeholder_result result = {blurhash, color};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
}

static const struct kiln_known_answer answers[] = {
    {"placeholder u16 rgba", "placeholder", 4, KILN_U16, 0x0657be5e32ffc48e},
};

const struct kiln_op kiln_op_placeholder = {
    .name = "placeholder",
    .summary = "Computes a BlurHash and a mean colour, to show while the image loads.",
    .details =
        "Any [BlurHash](https://blurha.sh) decoder can draw the result. Both fields are computed "
        "from every pixel, in linear light. Transparency is flattened onto the job's `background`. "
        "`f32` values are clamped to the range 0 to 1, and NaN is black.\n\n"
        "The colours are in sRGB, so this step implies `color=srgb` for its pipeline, but not for "
        "other `outputs`.",
    .cost = cost,
    .state_bytes = sizeof(struct placeholder_state),
    .reads_srgb = true,
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .answers = KILN_ANSWERS(answers),
};
