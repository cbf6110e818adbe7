#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/ops/analysis/alignment.h"
#include "core/ops/geometry/sampling.h"
#include "core/ops/geometry/warp_antialias.h"
#include "core/ops/geometry/warp_quad.h"

struct warp_args {
    struct kiln_numbers matrix;
    struct kiln_numbers quad;
    int32_t width;
    int32_t height;
    int32_t antialias;
    struct kiln_sampling_args sampling;
};

extern const struct kiln_op kiln_op_align;

static const struct kiln_param params[] = {
    {.name = "matrix",
     .help = "The transform from the input to the result, row by row: 6 numbers for affine, or 9 "
             "for perspective. The word `align` uses the result of an `align` step",
     .type = KILN_PARAM_NUMBERS,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e12,
     .max = 1e12,
     .max_count = 9,
     .word = "align",
     .offset = offsetof(struct warp_args, matrix)},
    {.name = "quad",
     .help = "The x and y of four points that become the result's corners, clockwise from the top "
             "left. Use it instead of `matrix`",
     .type = KILN_PARAM_NUMBERS,
     .presence = KILN_PARAM_OPTIONAL,
     .min = -1e6,
     .max = 1e6,
     .min_count = 8,
     .max_count = 8,
     .offset = offsetof(struct warp_args, quad)},
    {.name = "width",
     .help = "Width of the result. Default: that of the image or the quadrilateral",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct warp_args, width)},
    {.name = "height",
     .help = "Height of the result. Default: that of the image or the quadrilateral",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = INT32_MAX,
     .offset = offsetof(struct warp_args, height)},
    {.name = "antialias",
     .help = "Whether to antialias where the image shrinks. Default: true for `quad`, and false "
             "for `matrix`",
     .type = KILN_PARAM_BOOL,
     .presence = KILN_PARAM_OPTIONAL,
     .offset = offsetof(struct warp_args, antialias)},
    KILN_SAMPLING_PARAMS(offsetof(struct warp_args, sampling)),
};

static struct kiln_map map_of(const struct kiln_numbers *matrix)
{
    struct kiln_map map = KILN_IDENTITY_MAP;
    memcpy(map.rows, kiln_numbers_values(matrix), matrix->count * sizeof(double));
    return map;
}

/* Whether the determinant is lost in the rounding of its own terms. */
static bool is_singular(struct kiln_map map)
{
    struct kiln_map back = kiln_map_adjugate(&map);
    double determinant = 0;
    double terms = 0;
    for (uint32_t column = 0; column < 3; column++) {
        double term = map.rows[0][column] * back.rows[column][0];
        determinant += term;
        terms += fabs(term);
    }
    return fabs(determinant) <= 1e-14 * terms;
}

static struct kiln_map to_source(const struct warp_args *args, struct kiln_shape output)
{
    if (args->quad.count)
        return kiln_quad_from_rectangle(kiln_numbers_values(&args->quad), output);
    struct kiln_map forward = map_of(&args->matrix);
    return kiln_map_adjugate(&forward);
}

static struct kiln_warp_stages stages_of(const struct warp_args *args, struct kiln_shape input,
                                         struct kiln_shape output)
{
    struct kiln_warp warp = kiln_sampling_warp(&args->sampling, output);
    struct kiln_map back = to_source(args, output);
    memcpy(warp.to_source, back.rows, sizeof warp.to_source);
    bool antialias = args->antialias == KILN_UNSET ? args->quad.count > 0 : args->antialias;
    input.channels = output.channels;
    return kiln_warp_stages_plan(&warp, input, antialias && warp.filter != KILN_WARP_NEAREST);
}

static enum kiln_status check_matrix(const struct kiln_numbers *matrix, struct kiln_error *err)
{
    if (matrix->is_word)
        return KILN_OK;
    if (matrix->count == 0)
        return kiln_fail_param(err, "matrix",
                               "Give 'matrix', with 6 or 9 numbers, or 'quad', with the four "
                               "corners of what to flatten.");
    if (matrix->count != 6 && matrix->count != 9)
        return kiln_fail_param(err, "matrix",
                               "matrix has %" PRIu16 " numbers. Give 6 for an affine map, or 9 for "
                               "a perspective one.",
                               matrix->count);
    if (is_singular(map_of(matrix)))
        return kiln_fail_param(err, "matrix",
                               "matrix is singular: it flattens the image to a line or a point. "
                               "Give one that has an inverse.");
    return KILN_OK;
}

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct warp_args *args = arguments;
    if (args->quad.count && (args->matrix.count || args->matrix.is_word))
        return kiln_fail_param(err, "quad", "Give 'matrix' or 'quad', not both.");
    if (kiln_sampling_check(&args->sampling, err) != KILN_OK)
        return err->status;
    return args->quad.count ? kiln_quad_check(kiln_numbers_values(&args->quad), err)
                            : check_matrix(&args->matrix, err);
}

static const struct kiln_op *follows(const void *arguments)
{
    const struct warp_args *args = arguments;
    return args->matrix.is_word ? &kiln_op_align : NULL;
}

/* The matrix passes through the text that `align` reports, so the result is the very one that a
 * client gets by sending that back. */
static enum kiln_status adopt(const void *findings, struct kiln_bytes *arguments,
                              struct kiln_error *err)
{
    const struct kiln_align_findings *alignment = findings;
    if (!alignment->found) {
        kiln_fail(
            err, KILN_INVALID_IMAGE,
            "'align' found no transform from the image to 'next', so there is nothing to warp "
            "by. The pictures must overlap, have detail, and suit its model.");
        return kiln_error_blame(err, "matrix");
    }
    struct warp_args *args = (struct warp_args *)arguments->data;
    if (args->width == KILN_UNSET)
        args->width = (int32_t)alignment->next.width;
    if (args->height == KILN_UNSET)
        args->height = (int32_t)alignment->next.height;
    char text[KILN_COUNT(alignment->matrix) * (KILN_NUMBER_BYTES + 1) + 1];
    char *end = text;
    for (size_t i = 0; i < KILN_COUNT(alignment->matrix); i++)
        end = kiln_put_text(kiln_put_float(end, alignment->matrix[i]), " ");
    *end = 0;
    return kiln_args_set((struct kiln_params)KILN_PARAMS(params), arguments, "matrix", text, err);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    const struct warp_args *args = step->args;
    if (args->quad.count)
        kiln_quad_size(kiln_numbers_values(&args->quad), args->width, args->height, output);
    if (args->width != KILN_UNSET)
        output->width = (uint32_t)args->width;
    if (args->height != KILN_UNSET)
        output->height = (uint32_t)args->height;
    output->channels = kiln_background_channels(args->sampling.background, step->input);
    if (kiln_limits_check(step->limits, output->width, output->height, "The result", err) !=
        KILN_OK)
        return err->status;
    struct kiln_warp_stages stages = stages_of(args, step->input, *output);
    if (kiln_warp_is_computable(&stages.warp))
        return KILN_OK;
    const char *name = args->quad.count ? "quad" : "matrix";
    return kiln_fail_param(err, name,
                           "%s takes the result from more than 10^11 pixels away. Give one "
                           "that shrinks or moves the image less.",
                           name);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_warp_stages stages = stages_of(step->args, step->input, step->output);
    struct kiln_op_cost total = kiln_warp_stages_cost(&stages);
    total.scratch_bytes += kiln_channels_copy_bytes(step->input, step->output.channels);
    return total;
}

static bool map(const struct kiln_op_plan *step, struct kiln_shape output, struct kiln_map *out)
{
    const struct warp_args *args = step->args;
    *out = args->quad.count ? kiln_quad_to_rectangle(kiln_numbers_values(&args->quad), output)
                            : map_of(&args->matrix);
    return true;
}

static struct kiln_image apply(const struct kiln_op_run *run)
{
    struct kiln_warp_stages stages = stages_of(run->args, run->input.shape, run->output);
    struct kiln_image image =
        kiln_image_with_channels(run->stream, run->input, run->output.channels);
    return kiln_warp_stages_run(run->stream, image, &stages);
}

static const struct kiln_known_answer answers[] = {
    {"warp u16 rgba", "rotate angle=20 | warp matrix=1,0.1,2,0,1.1,-3,0.002,0.001,1 | overlay x=9",
     4, KILN_U16, 0x77a8192fa3a5fb67, .paired = true},
    {"warp quad", "warp quad=5,-3,60,4,55,40,-4,30 width=21 filter=cubic border=mirror", 3, KILN_U8,
     0x0a1f685318aa7618},
};

const struct kiln_op kiln_op_warp = {
    .name = "warp",
    .summary = "Applies an affine or perspective transform, or flattens a quadrilateral.",
    .details =
        "`matrix=a,b,c,d,e,f,g,h,i` moves the pixel at (x, y) to `(ax + by + c, dx + ey + f) / (gx "
        "+ hy + i)`, as OpenCV's `warpPerspective` does. With six numbers, the divisor is 1. The "
        "matrix must be invertible.\n\n"
        "`matrix=align` applies the result of the latest [`align`](#align) step, which may be in "
        "an earlier output. The result lines up with the part `next`, and has its size. No step "
        "between the two may move pixels. If `align` found no transform, the job fails with "
        "422.\n\n"
        "`quad` lists four points, which become the centres of the result's corner pixels. They "
        "must run clockwise around a convex shape, and may lie outside the image. By default, the "
        "result is as wide as the longer of the top and bottom sides, and as high as the longer of "
        "the other two. If you give only `width` or `height`, that aspect ratio is kept.\n\n"
        "`antialias` takes effect where the transform shrinks the image by a factor of more than "
        "1.2, and never with `filter=nearest`. Positions have a precision of 2^-22 pixels, up to "
        "2^19 pixels from the origin.\n\n" KILN_SAMPLING_DETAILS,
    .params = KILN_PARAMS(params),
    .check = check,
    .follows = follows,
    .adopt = adopt,
    .plan = plan,
    .cost = cost,
    .map = map,
    .apply = apply,
    .answers = KILN_ANSWERS(answers),
};
