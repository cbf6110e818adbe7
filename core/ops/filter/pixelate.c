/* Averages each block, down and then across, and enlarges the means to the image's size again. */
#include "core/image/templates.h"
#include "core/ops/geometry/resize_passes.h"
#include "core/ops/op.h"
#include "kernels/pixelate/block_mean.kernel.h"

struct pixelate_args {
    int32_t size;
};

static const struct kiln_param params[] = {
    {.name = "size",
     .help = "Side of a block, in pixels",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = INT32_MAX,
     .default_value = 8,
     .offset = offsetof(struct pixelate_args, size)},
};

struct blocks {
    uint32_t width, height;   /* of one block */
    struct kiln_shape strips; /* the means down each block's columns */
    struct kiln_shape means;  /* a pixel for each block */
};

static struct blocks blocks_of(const struct pixelate_args *args, struct kiln_shape image)
{
    struct blocks blocks = {KILN_MIN((uint32_t)args->size, image.width),
                            KILN_MIN((uint32_t)args->size, image.height), image, image};
    blocks.strips.depth = KILN_F32;
    blocks.strips.height = blocks.means.height = (uint32_t)kiln_div_up(image.height, blocks.height);
    blocks.means.width = (uint32_t)kiln_div_up(image.width, blocks.width);
    return blocks;
}

/* Repeats each of `count` means `times` times, and stops after `side` pixels. */
static struct kiln_resize_axis repeat(uint32_t count, uint32_t times, uint32_t side)
{
    return (struct kiln_resize_axis){.scaled = (uint64_t)count * times,
                                     .extent = count,
                                     .inputs = count,
                                     .outputs = side,
                                     .filter = KILN_FILTER_NEAREST};
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_shape image = step->input;
    struct blocks blocks = blocks_of(step->args, image);
    struct kiln_op_cost total =
        kiln_resize_passes_cost(blocks.means, repeat(blocks.means.width, blocks.width, image.width),
                                repeat(blocks.means.height, blocks.height, image.height));
    total.work_ns = 2 * kiln_pass_ns(image);
    total.scratch_bytes += kiln_shape_bytes(blocks.strips) + kiln_shape_bytes(blocks.means);
    return total;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    struct kiln_shape shape = run->input.shape;
    struct blocks blocks = blocks_of(run->args, shape);
    if (blocks.width == 1 && blocks.height == 1)
        return run->input;
    struct kiln_block_mean_params passes[] = {
        {shape, blocks.strips, .window = {1, blocks.height, .step_x = 1, .step_y = blocks.height},
         .weigh_by_alpha = kiln_has_alpha(shape)},
        {blocks.strips, blocks.means,
         .window = {blocks.width, 1, .step_x = blocks.width, .step_y = 1},
         .divide_by_alpha = kiln_has_alpha(shape)},
    };
    struct kiln_image image = run->input;
    for (size_t i = 0; i < KILN_COUNT(passes); i++)
        image = kiln_image_compute(run->stream, &kiln_kernel_block_mean, image, &passes[i],
                                   sizeof passes[i]);
    return kiln_resize_passes(run->stream, image,
                              repeat(blocks.means.width, blocks.width, shape.width),
                              repeat(blocks.means.height, blocks.height, shape.height));
}

static const struct kiln_known_answer answers[] = {
    {"pixelate u8 rgba", "pixelate size=6", 4, KILN_U8, 0x77575cb0f1133853},
};

const struct kiln_op kiln_op_pixelate = {
    .name = "pixelate",
    .summary = "Replaces each square block with its mean colour.",
    .details = "Blocks start at the top left, so those at the right and bottom edges may be "
               "smaller. Colours are weighted by alpha. NaN or infinity in a visible pixel spreads "
               "to its whole block.",
    .params = KILN_PARAMS(params),
    .cost = cost,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
};
