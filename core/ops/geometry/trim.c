#include "kernels/trim/trim.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/ops/op.h"

struct trim_args {
    double threshold;
    struct kiln_optional_color color;
    bool equal_x, equal_y;
};

struct trim_state {
    const uint32_t *reaches;
};

extern const struct kiln_op kiln_op_crop;

static const struct kiln_param params[] = {
    {.name = "threshold",
     .help = "How much a border pixel may differ from the border's colour, on a scale of 0 to 255",
     .type = KILN_PARAM_FLOAT,
     .max = 255,
     .default_value = 10,
     .offset = offsetof(struct trim_args, threshold)},
    {.name = "color",
     .help = "The border's colour. Default: that of the top left pixel",
     .type = KILN_PARAM_COLOR,
     .presence = KILN_PARAM_OPTIONAL,
     .offset = offsetof(struct trim_args, color)},
    {.name = "equal_x",
     .help = "Whether to trim the left and right equally, by the narrower of their borders",
     .type = KILN_PARAM_BOOL,
     .offset = offsetof(struct trim_args, equal_x)},
    {.name = "equal_y",
     .help = "Whether to trim the top and bottom equally",
     .type = KILN_PARAM_BOOL,
     .offset = offsetof(struct trim_args, equal_y)},
};

/* Far below a level of a 16-bit image, but enough for the rounding of its scaling. */
#define ROUNDING_SLACK 0.001

static void measure(const struct kiln_op_run *run)
{
    const struct trim_args *args = run->args;
    struct kiln_color color = args->color.color;
    float opacity = (float)color.alpha / 255.0F;
    struct kiln_shape shape = run->input.shape;
    float levels[3];
    kiln_color_levels(color, shape.depth, levels);
    struct kiln_trim_params search = {
        .source = shape,
        .threshold = (float)(args->threshold + ROUNDING_SLACK),
        .has_border = args->color.is_set,
        .border = {levels[0] * opacity, levels[1] * opacity, levels[2] * opacity, color.alpha},
    };
    uint64_t bytes = KILN_REACH_COUNT * sizeof(uint32_t);
    struct kiln_buffer *reaches = kiln_stream_buffer(run->stream, bytes);
    kiln_stream_fill(run->stream, reaches, 0, bytes);
    kiln_stream_launch(
        run->stream,
        &(struct kiln_launch){
            .kernel = &kiln_kernel_find_content,
            .threads = {shape.width, (uint32_t)kiln_div_up(shape.height, KILN_TRIM_ROWS)},
            .params = &search,
            .params_bytes = sizeof search,
            .buffers = {{run->input.buffer}, {reaches}},
        });
    struct trim_state *state = run->state;
    state->reaches = kiln_stream_download(run->stream, reaches, 0, bytes);
}

static void gather(const struct kiln_op_run *run, void *summary)
{
    const struct trim_state *state = run->state;
    uint32_t *furthest = summary;
    for (int i = 0; i < KILN_REACH_COUNT; i++)
        furthest[i] = KILN_MAX(furthest[i], state->reaches[i]);
}

struct trimmed_axis {
    uint32_t start, length;
};

/* The content starts `back` pixels before the side's end, and ends `forth` after its start. */
static struct trimmed_axis trim_axis(uint32_t side, uint32_t back, uint32_t forth, bool is_equal)
{
    if (is_equal)
        back = forth = KILN_MAX(back, forth);
    return (struct trimmed_axis){side - back, forth - (side - back)};
}

static enum kiln_status resolve(const struct kiln_op_run *run, struct kiln_bytes *args,
                                struct kiln_error *err)
{
    const uint32_t *reaches =
        run->summary ? run->summary : ((const struct trim_state *)run->state)->reaches;
    if (reaches[KILN_REACH_DOWN] == 0)
        return KILN_OK; /* all is border, and `crop` keeps everything by default */
    const struct trim_args *own = run->args;
    struct trimmed_axis across = trim_axis(run->input.shape.width, reaches[KILN_REACH_LEFT],
                                           reaches[KILN_REACH_RIGHT], own->equal_x);
    struct trimmed_axis down = trim_axis(run->input.shape.height, reaches[KILN_REACH_UP],
                                         reaches[KILN_REACH_DOWN], own->equal_y);
    static const char *const names[] = {"x", "y", "width", "height"};
    const uint32_t box[] = {across.start, down.start, across.length, down.length};
    enum kiln_status status = KILN_OK;
    for (size_t i = 0; status == KILN_OK && i < KILN_COUNT(box); i++) {
        char text[16];
        (void)snprintf(text, sizeof text, "%" PRIu32, box[i]);
        status = kiln_args_set(kiln_op_crop.params, args, names[i], text, err);
    }
    return status;
}

static const struct kiln_known_answer answers[] = {
    {"trim u16 rgb", "pad top=2 right=7 left=3 background=blue | trim", 3, KILN_U16,
     0xbd227e56d4c9307f},
};

const struct kiln_op kiln_op_trim = {
    .name = "trim",
    .summary = "Removes a plain border.",
    .details = "A pixel is content if any of its channels, including alpha, differs from the "
               "border's colour by more than `threshold`. All transparent pixels count as the same "
               "colour. The result is the smallest rectangle that contains all the content, in "
               "every frame of an animation. An image with no content is unchanged. "
               "`Kiln-Transform` shows what was removed.",
    .params = KILN_PARAMS(params),
    .state_bytes = sizeof(struct trim_state),
    .measure = measure,
    .survey = measure,
    .gather = gather,
    .summary_bytes = KILN_REACH_COUNT * sizeof(uint32_t),
    .resolve = resolve,
    .becomes = &kiln_op_crop,
    .answers = KILN_ANSWERS(answers),
};
