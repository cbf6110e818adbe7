#include "kernels/components/components.h"

#include <stdlib.h>

#include "core/image/draw.h"
#include "core/image/levels.h"
#include "core/ops/analysis/sort.h"
#include "core/ops/op.h"

enum {
    /* Otsu's method splits even an empty background, into two sides of its grain this near. */
    GRAIN_LEVELS = 12,
};

static const char *const foregrounds[] = {"nonzero", "light", "dark", "auto", NULL};

struct components_args {
    int32_t connectivity, min_area, max_components, foreground;
};

struct components_state {
    struct kiln_components_params params;
    struct kiln_buffer *list;
    const struct kiln_components_head *downloaded;
};

static const struct kiln_param params[] = {
    {.name = "connectivity",
     .help = "8 connects pixels that touch diagonally, and 4 only those that share a side",
     .type = KILN_PARAM_INT,
     .min = 4,
     .max = 8,
     .default_value = 8,
     .offset = offsetof(struct components_args, connectivity)},
    {.name = "min_area",
     .help = "Minimum number of pixels in a component",
     .type = KILN_PARAM_INT,
     .min = 0,
     .max = KILN_MAX_COMPONENT_PIXELS,
     .default_value = 1,
     .offset = offsetof(struct components_args, min_area)},
    {.name = "max_components",
     .help = "Maximum number of components to list; the largest are kept",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = 100000,
     .default_value = 10000,
     .offset = offsetof(struct components_args, max_components)},
    {.name = "foreground",
     .help = "Which pixels make up the components",
     .type = KILN_PARAM_CHOICE,
     .choices = foregrounds,
     .default_value = KILN_FOREGROUND_AUTO,
     .offset = offsetof(struct components_args, foreground)},
};

static enum kiln_status check(const void *args, struct kiln_error *err)
{
    int32_t connectivity = ((const struct components_args *)args)->connectivity;
    if (connectivity == 4 || connectivity == 8)
        return KILN_OK;
    return kiln_fail_param(err, "connectivity", "connectivity is %d, but must be 4 or 8.",
                           connectivity);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)output;
    struct kiln_limits limits = {KILN_MAX_COMPONENT_PIXELS, KILN_MAX_SIDE};
    return kiln_limits_check(&limits, step->input.width, step->input.height, "The image to label",
                             err);
}

static uint32_t node_count(const struct kiln_components_params *p)
{
    return p->row_nodes * p->image.height;
}

static struct kiln_components_params kernel_params(const struct components_args *args,
                                                   struct kiln_shape image)
{
    struct kiln_components_params p = {
        .image = {image.width, image.height, kiln_gray_channels(image), image.depth},
        .row_words = (uint32_t)kiln_div_up(image.width, KILN_MASK_WORD_PIXELS),
        .row_nodes = (image.width + 1) / 2,
        .foreground = (uint32_t)args->foreground,
        .diagonal = args->connectivity == 8,
        .min_area = (uint32_t)KILN_MAX(args->min_area, 1),
    };
    p.capacity = KILN_MIN((uint32_t)args->max_components, node_count(&p));
    return p;
}

static uint64_t masks_bytes(const struct kiln_components_params *p)
{
    return (uint64_t)kiln_mask_words(*p) * sizeof(uint32_t) * KILN_FOREGROUND_AUTO;
}

static uint64_t list_bytes(const struct kiln_components_params *p)
{
    return sizeof(struct kiln_components_head) + p->capacity * sizeof(struct kiln_component_record);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const uint64_t node_ns = 60, item_bytes = 2 * KILN_REPORT_ITEM_BYTES;
    /* A label, a value, a key, and room to sort that into. */
    const uint64_t node_bytes = 2 * sizeof(uint32_t) + 2 * sizeof(uint64_t);
    struct kiln_components_params p = kernel_params(step->args, step->input);
    struct kiln_shape split = {p.image.width, p.image.height, p.image.channels, KILN_U8};
    uint64_t masking_bytes = kiln_levels_scratch_bytes(step->input) + kiln_shape_bytes(split);
    return (struct kiln_op_cost){
        .work_ns = kiln_pass_ns(step->input) + node_count(&p) * node_ns,
        .scratch_bytes =
            masks_bytes(&p) + list_bytes(&p) + KILN_MAX(masking_bytes, node_count(&p) * node_bytes),
        .report_bytes = p.capacity * item_bytes,
    };
}

/* An array is data, whose zeros mean what they say. A lossy file has blurred any that it had. */
static void tell_masks_from_photos(struct kiln_components_params *p, const struct kiln_header *file)
{
    if (p->foreground == KILN_FOREGROUND_AUTO && file->format == KILN_FORMAT_NPY)
        p->foreground = KILN_FOREGROUND_NONZERO;
    p->mask_zeros =
        file->is_lossless ? (uint32_t)kiln_div_up(kiln_shape_pixels(p->image), 100) : UINT32_MAX;
}

static struct kiln_buffer *make_masks(const struct kiln_op_run *run,
                                      const struct components_state *state)
{
    const struct kiln_components_params *p = &state->params;
    struct kiln_buffer *masks = kiln_stream_buffer(run->stream, masks_bytes(p));
    uint64_t mark = kiln_stream_mark(run->stream);
    struct kiln_image gray = kiln_image_with_channels(run->stream, run->input, p->image.channels);
    uint32_t least_gap = p->foreground == KILN_FOREGROUND_AUTO ? GRAIN_LEVELS : 0;
    struct kiln_image split = p->foreground == KILN_FOREGROUND_NONZERO
                                  ? gray
                                  : kiln_image_split(run->stream, gray, least_gap);
    kiln_stream_launch(run->stream,
                       &(struct kiln_launch){
                           .kernel = &kiln_kernel_mask_components,
                           .threads = {kiln_mask_words(*p)},
                           .params = p,
                           .params_bytes = sizeof *p,
                           .buffers = {{gray.buffer}, {split.buffer}, {masks}, {state->list}},
                       });
    kiln_stream_release_since(run->stream, mark, NULL);
    return masks;
}

static void label(struct kiln_stream *stream, struct kiln_components_params p,
                  struct kiln_buffer *masks, struct kiln_buffer *list)
{
    uint32_t nodes = node_count(&p);
    struct kiln_buffer *labels = kiln_stream_buffer(stream, nodes * sizeof(uint32_t));
    struct kiln_buffer *values = kiln_stream_buffer(stream, nodes * sizeof(uint32_t));
    struct kiln_buffer *keys = kiln_stream_buffer(stream, nodes * sizeof(uint64_t));
    for (p.stage = KILN_COMPONENTS_START; p.stage <= KILN_COMPONENTS_GATHER; p.stage++) {
        bool selects = p.stage == KILN_COMPONENTS_SELECT;
        if (selects)
            keys =
                kiln_sort_descending(stream, &(struct kiln_sort){keys, list, 0, nodes, p.capacity});
        kiln_stream_launch(stream, &(struct kiln_launch){
                                       .kernel = &kiln_kernel_label_components,
                                       .threads = {selects ? p.capacity : kiln_mask_words(p)},
                                       .params = &p,
                                       .params_bytes = sizeof p,
                                       .buffers = {{masks}, {labels}, {values}, {keys}, {list}},
                                   });
    }
}

static void analyse(const struct kiln_op_run *run)
{
    struct components_state *state = run->state;
    struct kiln_stream *stream = run->stream;
    state->params = kernel_params(run->args, run->input.shape);
    tell_masks_from_photos(&state->params, run->header);
    state->list = kiln_stream_buffer(stream, list_bytes(&state->params));
    kiln_stream_fill(stream, state->list, 0, sizeof(struct kiln_components_head));
    uint64_t mark = kiln_stream_mark(stream);
    label(stream, state->params, make_masks(run, state), state->list);
    kiln_stream_release_since(stream, mark, NULL);
    state->downloaded = kiln_stream_download(stream, state->list, 0, list_bytes(&state->params));
}

struct component {
    uint32_t x, y, width, height, area;
    float center_x, center_y;
};

struct components_result {
    struct kiln_field_list components;
    uint32_t count, truncated;
    const char *foreground;
};

static const struct kiln_result_field component_fields[] = {
    {KILN_FIELD(struct component, x), .type = KILN_FIELD_UINT, .help = "Leftmost column"},
    {KILN_FIELD(struct component, y), .type = KILN_FIELD_UINT, .help = "Top row"},
    {KILN_FIELD(struct component, width), .type = KILN_FIELD_UINT,
     .help = "Width of the bounding box"},
    {KILN_FIELD(struct component, height), .type = KILN_FIELD_UINT,
     .help = "Height of the bounding box"},
    {KILN_FIELD(struct component, area), .type = KILN_FIELD_UINT, .help = "Number of pixels"},
    {KILN_FIELD(struct component, center_x), .type = KILN_FIELD_FLOAT,
     .help = "Column of the centroid"},
    {KILN_FIELD(struct component, center_y), .type = KILN_FIELD_FLOAT,
     .help = "Row of the centroid"},
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct components_result, components),
     KILN_LIST_OF(struct component, component_fields), .figure = KILN_FIGURE_BOXES,
     .help = "The components, largest first. Ties are in the reading order of their first pixels"},
    {KILN_FIELD(struct components_result, count), .type = KILN_FIELD_UINT,
     .help = "Total number of components that reach min_area, including any that are not listed"},
    {KILN_FIELD(struct components_result, truncated), .type = KILN_FIELD_FLAG,
     .help = "Whether there were more than max_components"},
    {KILN_FIELD(struct components_result, foreground), .type = KILN_FIELD_TEXT,
     .help = "The foreground that was used: nonzero, light or dark"},
};

static float mean_of(const uint32_t sum[2], uint32_t area)
{
    return (float)((double)((uint64_t)sum[1] << 32 | sum[0]) / area);
}

static struct component component_of(const struct kiln_component_record *record)
{
    uint32_t x = (uint32_t)kiln_float_from_bits(record->left);
    uint32_t y = (uint32_t)kiln_float_from_bits(record->top);
    return (struct component){
        .x = x,
        .y = y,
        .width = (uint32_t)kiln_float_from_bits(record->right) - x + 1,
        .height = (uint32_t)kiln_float_from_bits(record->bottom) - y + 1,
        .area = record->area,
        .center_x = mean_of(record->x_sum, record->area),
        .center_y = mean_of(record->y_sum, record->area),
    };
}

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct components_state *state = run->state;
    const struct kiln_components_head *head = state->downloaded;
    uint32_t listed = KILN_MIN(head->count, state->params.capacity);
    struct component *components = malloc((listed + 1) * sizeof *components);
    if (!components) {
        json->failed = true;
        return;
    }
    for (uint32_t i = 0; i < listed; i++)
        components[i] = component_of((const struct kiln_component_record *)(head + 1) + i);
    struct components_result result = {{components, listed},
                                       head->count,
                                       listed < head->count,
                                       foregrounds[kiln_foreground_of(state->params, head)]};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
    free(components);
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct components_state *state = run->state;
    kiln_image_draw(run->stream, canvas,
                    &(struct kiln_marks){
                        .mark = KILN_MARK_BOX,
                        .color = {255, 200, 40, 255},
                        .records = state->list,
                        .first_word = sizeof(struct kiln_components_head) / sizeof(uint32_t),
                        .record_words = sizeof(struct kiln_component_record) / sizeof(uint32_t),
                        .capacity = state->params.capacity,
                        .count = state->list,
                    });
    return canvas;
}

static const struct kiln_known_answer answers[] = {
    {"components u8 grey", "components foreground=dark connectivity=4", 1, KILN_U8,
     0x3c5db402588abeac},
    {"components drawn", "threshold value=60000 | components min_area=2", 1, KILN_U16,
     0xd97d6bdc2cd0863a, .draw = true},
};

const struct kiln_op kiln_op_components = {
    .name = "components",
    .summary = "Counts and measures the separate objects in a mask, or on a plain background.",
    .details = "`foreground` decides which pixels belong to objects. NaN and fully transparent "
               "pixels never do.\n\n"
               "- `nonzero` takes every pixel whose grey value is not 0. The components equal "
               "those of OpenCV's `connectedComponentsWithStats`, without the background.\n"
               "- `light` and `dark` take one side of Otsu's [`threshold`](#threshold).\n"
               "- `auto` means `nonzero` if the image looks like a mask. Otherwise the image is "
               "treated as a photo, whose background is the side of the threshold that covers most "
               "of its border.\n\n"
               "An image looks like a mask if it is an npy array, if Otsu's threshold separates "
               "pure black from everything else, or if it is a lossless file in which at least 1% "
               "of the pixels are black or transparent. With `auto`, a `u8` photo has no objects "
               "if the means of its light and dark sides are less than 12 levels apart. "
               "Black shapes on transparency count as `dark`.\n\n"
               "`draw=true` draws a box around each listed component.",
    .params = KILN_PARAMS(params),
    .check = check,
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct components_state),
    .reads_luma = true,
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
