/* An operation: its parameter table, the shape that it gives, and the work that it enqueues. */
#ifndef KILN_CORE_OPS_OP_H
#define KILN_CORE_OPS_OP_H

#include "core/codecs/codec.h"
#include "core/color/convert.h"
#include "core/image/transform.h"
#include "core/ops/answer.h"
#include "core/ops/field.h"
#include "core/ops/map.h"
#include "core/ops/param.h"

/* The named parts of a request. All but the points are images. */
enum kiln_part {
    KILN_PART_IMAGE,
    KILN_PART_NEXT,
    KILN_PART_MASK,
    KILN_PART_OVERLAY,
    KILN_PART_TEMPLATE,
    KILN_PART_POINTS,
    KILN_PART_COUNT,
};

#define KILN_IMAGE_PART_COUNT KILN_PART_POINTS
#define KILN_PART_BIT(part) (1U << (part))

/* A clip is the image and the parts named `next`, of which there may be this many. */
#define KILN_MAX_NEXT_PARTS 64

/* Which two frames of a clip are a step's input and its part `next`. */
struct kiln_clip_pair {
    uint32_t index; /* from 0 */
    uint32_t count; /* of the parts named `next` */
};

/* The time that one core takes for a sample in a pass over an image, allowing for slow layouts. */
#define KILN_PASS_NS_PER_SAMPLE 8

struct kiln_codec_calls;
struct kiln_points;

/* What is known before any pixel is decoded. */
struct kiln_op_plan {
    const void *args;
    const struct kiln_limits *limits;
    struct kiln_shape input;
    struct kiln_shape parts[KILN_IMAGE_PART_COUNT]; /* upright; the width is 0 if absent */
    const struct kiln_color_space *spaces[KILN_IMAGE_PART_COUNT]; /* of the parts */
    struct kiln_shape drawn;  /* the input as it will arrive, after `scaled_size` */
    struct kiln_shape output; /* as `plan` gave it; set only for `cost` */
    bool has_points;
    uint32_t most_points; /* an upper bound, from the brackets in that part */
    struct kiln_clip_pair pair;
};

/* Roughly what a step takes on the hardest pixels, whichever device runs it. */
struct kiln_op_cost {
    uint64_t work_ns;       /* of one core */
    uint64_t scratch_bytes; /* beside its input and its result; later steps reuse them */
    uint64_t report_bytes;  /* the most that it downloads, and the most that it adds to the reply */
    uint64_t table_bytes;   /* of kiln_stream_table, held until the job ends */
    uint64_t layer_bytes;   /* of `draw_layer`, likewise */
    uint64_t carried_bytes; /* of the scratch: what a clip's pair leaves for the next to release */
    bool returns_input;
};

/* An item of a reply's list, as a record or as JSON. */
#define KILN_REPORT_ITEM_BYTES ((uint64_t)128)

/* How an input that was scaled as it was decoded relates to the planned one. */
struct kiln_shrinkage {
    uint32_t halvings;      /* 0 for a drawing, which fills any size exactly */
    uint32_t width, height; /* as planned; 0 if the input is a step's result */
    uint32_t overhang_x;    /* planned pixels by which the first column and row reach outside */
    uint32_t overhang_y;
};

struct kiln_layer {
    struct kiln_shape whole;    /* the width is 0 until it is drawn */
    struct kiln_bitmap visible; /* of kiln_bitmap_create; it has no pixels if nothing shows */
};

struct kiln_op_run {
    struct kiln_stream *stream;
    const void *args;
    const struct kiln_header *header; /* of the request's image */
    struct kiln_image input;
    struct kiln_shrinkage shrinkage;
    struct kiln_image parts[KILN_IMAGE_PART_COUNT];
    /* Of the parts. The colours in `args` are already in the image's. */
    const struct kiln_color_space *spaces[KILN_IMAGE_PART_COUNT];
    const struct kiln_points *points; /* NULL if absent */
    struct kiln_clip_pair pair;
    const struct kiln_layer *layer;
    struct kiln_shape output;     /* as planned; set even where an analysis needs no pixels */
    struct kiln_color background; /* the reply's, for an analysis or a step that writes it */
    void *state;                  /* the step's own, zeroed: `state_bytes` long */
    const void *summary;  /* of an animation's frames, if the step has surveyed them; else NULL */
    const void *findings; /* for the `report` and `draw` of an analysis that has `conclude` */
};

/* The last of an array's 2 or 4 channels may be a band: data, and not alpha. An operation never
 * knows, as the job then runs it in one of these ways. */
enum kiln_band_rule {
    KILN_BAND_APART,  /* on the other channels, and an image operation on the band too, as grey */
    KILN_BAND_SPARED, /* on the other channels, and the band stays as it is */
    KILN_BAND_WHOLE,  /* on all channels, as alpha affects no other in this operation */
};

/* Inputs are read-only. Every function is free of side effects beyond its arguments. */
struct kiln_op {
    const char *name;
    const char *summary; /* one sentence */
    const char *details; /* Markdown: the rules and units; may be NULL */
    struct kiln_params params;
    uint32_t required_parts; /* KILN_PART_BIT of each, besides the image */
    uint32_t optional_parts;
    struct kiln_result_fields results; /* of an analysis: what its `report` writes */
    struct kiln_known_answers answers;
    enum kiln_band_rule band_rule;
    bool gives_two_levels; /* which a lossy format would blur, so the default is a lossless one */

    /* Optional: rules between parameters. Runs before the job is queued. */
    enum kiln_status (*check)(const void *args, struct kiln_error *err);

    /* Optional: rules that need sizes. *output starts as the input's shape; the job checks it
     * against the limits afterwards. */
    enum kiln_status (*plan)(const struct kiln_op_plan *plan, struct kiln_shape *output,
                             struct kiln_error *err);

    /* Optional, after `plan`. Without it, a step counts as one pass over its input or its result,
     * whichever is larger. */
    struct kiln_op_cost (*cost)(const struct kiln_op_plan *plan);

    /* For an operation that moves pixels, after `plan`: from the input's coordinates to the
     * result's. False if no such map describes it. */
    bool (*map)(const struct kiln_op_plan *plan, struct kiln_shape output, struct kiln_map *out);

    /* Optional: how often the decoder may halve the input before this operation sees it. */
    uint32_t (*max_shrink_on_load)(const void *args, struct kiln_shape input);

    /* Optional: whether it adds no colour of its own, and only moves or averages pixels. A
     * conversion to sRGB may then come after it, where there are fewer pixels to convert. */
    bool (*only_moves_pixels)(const void *args);

    /* Optional: the width and height to which the step scales a part, or false if it does not. A
     * drawing may then arrive at that size, or at another. */
    bool (*scaled_size)(const struct kiln_op_plan *plan, enum kiln_part part,
                        struct kiln_shape *size);

    /* Optional, on any thread before `apply`: has a codec draw a layer in sRGB. */
    enum kiln_status (*draw_layer)(const struct kiln_op_plan *plan,
                                   const struct kiln_codec_calls *codecs, struct kiln_layer *layer,
                                   struct kiln_error *err);

    /* Optional: whether an image operation needs only grey, and takes what `reads_luma` would. */
    bool (*applies_to_luma)(const void *args);

    /* An image operation enqueues its work and returns the result, which may be its input. */
    struct kiln_image (*apply)(const struct kiln_op_run *run);

    /* Optional. An operation that only cuts out a region of its input says which. The one before it
     * may then make that region alone, with the bits that it has in the whole. */
    struct kiln_window (*region)(const void *args, struct kiln_shape input,
                                 struct kiln_shape output);
    struct kiln_image (*apply_to_region)(const struct kiln_op_run *run,
                                         const struct kiln_window *region);

    /* An operation whose size or place depends on pixels enqueues a measurement and its download in
     * `measure`. After the wait, `resolve` turns that into arguments of the operation `becomes`,
     * which start as its defaults, and that operation runs in this one's place. It may be the same
     * one, if `measures` says which arguments need a measurement; without that, all do. */
    bool (*measures)(const void *args);
    void (*measure)(const struct kiln_op_run *run);
    enum kiln_status (*resolve)(const struct kiln_op_run *run, struct kiln_bytes *args,
                                struct kiln_error *err);
    const struct kiln_op *becomes;

    /* Optional, for a step that must treat all frames of an animation alike. It first sees each:
     * `survey` enqueues a measurement and its download, and after the wait `gather` adds that to
     * the summary, which starts zeroed. `apply` or `resolve` then works from the summary. Without
     * `surveys`, all arguments need that. Any other measurement is made on the first frame. */
    bool (*surveys)(const void *args);
    void (*survey)(const struct kiln_op_run *run);
    void (*gather)(const struct kiln_op_run *run, void *summary);
    size_t summary_bytes;

    /* An operation that writes the reply itself is a last step. It appends the start of a file in
     * `format` to `head`, enqueues the rest, and returns where that will be after the wait. If it
     * has `draw`, `draw=true` calls that alone. */
    struct kiln_span (*write)(const struct kiln_op_run *run, struct kiln_bytes *head);
    enum kiln_format format;

    /* An analysis enqueues its work and its downloads in `analyse`. After the wait, on any thread,
     * `report` appends its JSON members, by kiln_fields_write. With `draw=true`, `draw` follows
     * `analyse` in place of `report`; the canvas is an RGB u8 copy of the image, for it to change
     * or replace. */
    struct kiln_shape plot; /* what `draw` returns, if it ignores the canvas; else the width is 0 */
    bool
        plots_each_pixel; /* it ignores the canvas too, and returns a picture of the input's size */
    size_t state_bytes;
    bool reads_luma; /* given a JPEG's own luma, when no image operation came before */
    bool reads_srgb; /* its output is made as with `color=srgb` */
    void (*analyse)(const struct kiln_op_run *run);
    void (*report)(const struct kiln_op_run *run, struct kiln_bytes *json);
    struct kiln_image (*draw)(const struct kiln_op_run *run, struct kiln_image canvas);

    /* An analysis that the host must finish before anything is drawn, or that later steps can use,
     * has `measure` in place of `analyse`. After the wait, on any thread, `conclude` fills in its
     * findings, which start zeroed. Its `cost` is that of measuring. */
    void (*conclude)(const struct kiln_op_run *run, void *findings);
    size_t findings_bytes;

    /* Optional, for an image operation: the analysis whose findings these arguments ask for, or
     * NULL. Until `adopt` has completed the arguments from those, its plan is a guess. */
    const struct kiln_op *(*follows)(const void *args);
    enum kiln_status (*adopt)(const void *findings, struct kiln_bytes *args,
                              struct kiln_error *err);

    /* An analysis that lets `next` repeat. `plan`, `cost` and `analyse` see each pair of
     * neighbouring frames in turn, with one state, and `analyse` releases its own buffers. The last
     * pair then reports or draws. Its `band_rule` must be KILN_BAND_WHOLE. */
    bool takes_clip;
};

/* For `only_moves_pixels`. */
static inline bool kiln_for_any_args(const void *args)
{
    (void)args;
    return true;
}

/* The input's shape as planned, whatever size the decoder gave it. */
static inline struct kiln_shape kiln_planned_input(const struct kiln_op_run *run)
{
    struct kiln_shape shape = run->input.shape;
    if (run->shrinkage.width) {
        shape.width = run->shrinkage.width;
        shape.height = run->shrinkage.height;
    }
    return shape;
}

static inline uint64_t kiln_pass_ns(struct kiln_shape shape)
{
    return kiln_shape_pixels(shape) * shape.channels * KILN_PASS_NS_PER_SAMPLE;
}

/* Of an image's grey copy, at its own depth. */
static inline uint64_t kiln_gray_copy_bytes(struct kiln_shape shape)
{
    return kiln_channels_copy_bytes(shape, 1);
}

/* KILN_PART_BIT of each part that it reads, if the request has it. */
static inline uint32_t kiln_op_parts(const struct kiln_op *op)
{
    return KILN_PART_BIT(KILN_PART_IMAGE) | op->required_parts | op->optional_parts;
}

static inline bool kiln_op_is_analysis(const struct kiln_op *op)
{
    return op->report != NULL;
}

static inline bool kiln_op_takes_draw(const struct kiln_op *op)
{
    return kiln_op_is_analysis(op) || op->draw;
}

/* The registry. An index is the same in every process of one binary. */
uint32_t kiln_op_count(void);
const struct kiln_op *kiln_op_at(uint32_t index);
bool kiln_op_find(const char *name, uint32_t *index);

const char *kiln_part_name(enum kiln_part part);

/* For a request with more than KILN_MAX_NEXT_PARTS. */
enum kiln_status kiln_fail_long_clip(struct kiln_error *err);

/* In a clip of several pairs, starts the error's detail with the place of this pair's `next`. */
void kiln_error_name_next(struct kiln_error *err, struct kiln_clip_pair pair);

/* Blames an image part that is present, but not of the size of the step's input. */
KILN_MUST_CHECK enum kiln_status kiln_part_check_size(const struct kiln_op_plan *step,
                                                      enum kiln_part part, struct kiln_error *err);

#endif
