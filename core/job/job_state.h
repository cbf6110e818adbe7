/* The inside of a job, for the files that implement job.h. Each function that fails leaves the
 * reason in the job's result. */
#ifndef KILN_CORE_JOB_JOB_STATE_H
#define KILN_CORE_JOB_JOB_STATE_H

#include "core/job/files.h"
#include "core/job/job.h"
#include "core/job/sequence.h"
#include "core/ops/points.h"

/* The forms in which an input can be decoded. A job may need several. */
enum kiln_view {
    KILN_VIEW_STORED, /* the file's own samples */
    KILN_VIEW_LUMA,
    KILN_VIEW_COUNT,
};

struct kiln_job_input {
    enum kiln_part part;
    uint32_t pair; /* of a clip, in which it is `next` */
    struct kiln_span file;
    struct kiln_points_outline outline; /* of the part `points`, in place of a header */
    struct kiln_points *points;         /* once it is read */

    struct kiln_header header;
    struct kiln_color_space *space;        /* NULL for sRGB */
    const struct kiln_device_coder *coder; /* NULL if the CPU decodes it */
    uint64_t preparation_bytes;            /* 0 unless the coder needs a pass on the CPU first */
    struct kiln_bytes prepared;            /* by that pass */
    uint32_t halvings;                     /* if the CPU decodes it */
    uint64_t plane_bytes;                  /* 0 unless the CPU decodes it only as far as planes */
    bool may_be_parsed;                    /* or only as far as a parsed VP8 frame */
    struct kiln_input_view {
        struct kiln_value *value;             /* NULL unless some node or output names it */
        struct kiln_bitmap bitmap;            /* if the CPU decoded it */
        bool is_detached;                     /* the job owns that bitmap, not a codec */
        struct kiln_yuv_format planes;        /* if that bitmap is a block of planes */
        struct kiln_device_decoding decoding; /* if the device did */
    } views[KILN_VIEW_COUNT];
};

/* A view of an input, the result of a node, or one of those converted to sRGB. A node has several
 * values if the outputs that want it treat colour differently. */
struct kiln_value {
    struct kiln_job_input *input; /* or NULL, and then: */
    const struct kiln_node *node;
    const struct kiln_op *op; /* the node's, until a measurement replaces both */
    const void *args;
    size_t args_bytes;
    struct kiln_span given_args;     /* by the spec or a measurement */
    struct kiln_bytes laid_out_args; /* those, as a stage of the layout has completed them */
    struct kiln_value *edges[KILN_EDGE_COUNT];
    uint32_t pair; /* of a clip, that it analyses */

    bool ignores_space;         /* of its image, for the colours that it adds */
    struct kiln_value *in_srgb; /* its conversion, if it has one */

    /* The plan. */
    struct kiln_shape shape;
    const struct kiln_color_space *space;
    struct kiln_op_cost cost;
    bool has_map;
    struct kiln_map map; /* from the coordinates of the upright input that it is made from */
    bool provisional;    /* it waits for a measurement, so its plan is a guess */
    bool awaits_survey;  /* it is enqueued only to look at each frame, and gives no image yet */
    bool needed;
    uint32_t planned_uses; /* as `uses`, while memory.c goes through the plan */

    /* The run. */
    bool enqueued;
    uint32_t uses; /* by outputs, and by nodes that are yet to be enqueued */
    struct kiln_image image;
    void *state;
    struct kiln_bytes measured_args;
    void *findings;                    /* of a measurement, once it is concluded */
    const struct kiln_value *reported; /* the measurement whose findings it reports */
    struct kiln_layer layer;
    void *summary; /* of its survey */
    bool is_surveyed;
};

struct kiln_job_output {
    const struct kiln_output *spec;
    struct kiln_output_progress progress;
    enum kiln_color_mode color;
    struct kiln_value **values; /* by their numbers in the spec */

    /* The plan. */
    const struct kiln_codec *codec; /* that encodes its picture; NULL if it has none */
    enum kiln_format format;
    struct kiln_value *plot; /* the analysis whose plot that picture is, or NULL */
    struct kiln_shape picture;
    struct kiln_shape written;    /* the picture as its format holds it */
    struct kiln_encode_cost cost; /* of its file, whether or not that is a picture */

    /* The run. */
    enum kiln_output_state {
        KILN_OUTPUT_PLANNED,
        KILN_OUTPUT_ON_DEVICE, /* the device encodes it */
        KILN_OUTPUT_FOR_CPU,   /* the CPU encodes or finishes it, or writes its JSON */
        KILN_OUTPUT_WRITTEN,
    } state;
    struct kiln_encode_options options;
    void *encoding;            /* on the device */
    struct kiln_bitmap pixels; /* for the CPU; the stream owns them */
    struct kiln_bytes head;    /* the file, or its start */
    struct kiln_span tail;     /* the rest, which the stream owns */
};

struct kiln_job {
    struct kiln_stream *stream;
    const struct kiln_codec_calls *codecs;
    const struct kiln_job_spec *spec;
    enum kiln_job_next (*stage)(struct kiln_job *job);
    uint64_t submitted_ns;
    uint64_t memory_bytes;
    uint64_t reply_bytes;
    struct kiln_job_allowance allowance; /* it grows with each grant */
    struct kiln_job_result result;
    uint32_t frames; /* or pages of the image; 0 until its first header is read */
    struct kiln_sequence sequence;
    uint32_t pair_count; /* of its clip: the parts named `next` */

    struct kiln_metadata metadata[KILN_METADATA_LEVEL_COUNT]; /* of the image, as outputs keep it */
    struct kiln_job_input *inputs;
    struct kiln_job_output *outputs;
    struct kiln_file_entry *entries; /* one for each output */
    uint32_t value_count;
    struct kiln_value *values;                            /* each after those that it reads */
    struct kiln_value **by_number[KILN_COLOR_MODE_COUNT]; /* the spec's values, in each mode */
};

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them
#define KILN_FOREACH_INPUT(input, job)                                                             \
    for (struct kiln_job_input *input = (job)->inputs;                                             \
         (input) < (job)->inputs + (job)->spec->input_count; (input)++)

/* Those that are being planned or made: all, unless the job has several rounds or passes. */
#define KILN_FOREACH_OUTPUT(output, job)                                                           \
    for (struct kiln_job_output *output = kiln_job_output_from(job, (job)->outputs); (output);     \
         (output) = kiln_job_output_from(job, (output) + 1))

#define KILN_FOREACH_OUTPUT_OF_JOB(output, job)                                                    \
    for (struct kiln_job_output *output = (job)->outputs;                                          \
         (output) < (job)->outputs + (job)->spec->output_count; (output)++)

#define KILN_FOREACH_VALUE(value, job)                                                             \
    for (struct kiln_value *value = (job)->values; (value) < (job)->values + (job)->value_count;   \
         (value)++)
// NOLINTEND(bugprone-macro-parentheses)

/* The first from there on that is being planned or made, or NULL. */
static inline struct kiln_job_output *kiln_job_output_from(const struct kiln_job *job,
                                                           struct kiln_job_output *output)
{
    for (; output < job->outputs + job->spec->output_count; output++)
        if (output->progress.pick == job->sequence.pick && !output->progress.is_done)
            return output;
    return NULL;
}

/* The calls through which the job runs a codec. */
static inline const struct kiln_codec_calls *kiln_job_codecs(const struct kiln_job *job,
                                                             bool is_trusted)
{
    return is_trusted ? &kiln_direct_codec_calls : job->codecs;
}

static inline bool kiln_value_is(const struct kiln_value *value, enum kiln_node_kind kind)
{
    return value->node && value->node->kind == kind;
}

/* True for an analysis that only describes the header, or reports a measurement's findings. */
static inline bool kiln_value_reads_no_pixels(const struct kiln_value *value)
{
    return kiln_op_is_analysis(value->op) && !value->op->analyse &&
           !kiln_value_is(value, KILN_NODE_MEASURE);
}

static inline struct kiln_value *kiln_output_image(const struct kiln_job_output *output)
{
    return output->values[output->spec->image];
}

static inline struct kiln_value *kiln_output_report(const struct kiln_job_output *output,
                                                    uint32_t index)
{
    return output->values[output->spec->first_report + index];
}

static inline bool kiln_output_has_frames(const struct kiln_job_output *output)
{
    return output->progress.pick == KILN_PICK_ALL;
}

/* Whether its picture is its image, perhaps with marks drawn on it. */
static inline bool kiln_output_shows_image(const struct kiln_job_output *output)
{
    return output->codec && !output->plot;
}

/* stages.c */

/* The first stage. Each stage sets the next, and says where that must run. */
enum kiln_job_next kiln_job_start(struct kiln_job *job);

/* graph.c: from the spec's nodes to the job's values */

/* Fills in `by_number[mode]`. Any other mode comes after KILN_COLOR_KEEP is bound and planned. */
void kiln_job_bind(struct kiln_job *job, enum kiln_color_mode mode);
/* Forgets every value, so that the job can be planned again. */
void kiln_job_unbind(struct kiln_job *job);
/* Whether an output that is being planned comes from the node. */
bool kiln_job_wants_node(const struct kiln_job *job, const struct kiln_node *node);
/* Marks the values that the outputs need, and counts the uses that each has left. */
void kiln_job_mark_needed(struct kiln_job *job);

/* color.c */

/* Once the headers are read, either of these gives every input its space. The first never waits,
 * and is false if a space is new. The second is for any thread, and the third gives the memory that
 * it takes. */
bool kiln_job_recall_spaces(struct kiln_job *job);
enum kiln_status kiln_job_find_spaces(struct kiln_job *job);
uint64_t kiln_job_find_spaces_bytes(const struct kiln_job *job);

/* A node's value *paints* if it adds colours that must be converted to its image's space. */
bool kiln_value_only_moves_pixels(const struct kiln_value *value);
bool kiln_value_paints(const struct kiln_value *value);
/* Fills the empty `args` with its arguments, the colours among them converted. */
void kiln_value_convert_args(const struct kiln_value *value, struct kiln_bytes *args);

/* Once the output is planned with its colours kept. */
enum kiln_color_mode kiln_output_color_mode(const struct kiln_job *job,
                                            const struct kiln_job_output *output);
/* These two once it is planned in its own mode: the space of its image, and what its file says. */
const struct kiln_color_space *kiln_output_space(const struct kiln_job_output *output);
void kiln_output_state_color(const struct kiln_job *job, const struct kiln_job_output *output,
                             struct kiln_encode_options *options);

/* drawings.c */

/* Once the needed values are marked. True if a drawing is not to have its own size. */
bool kiln_job_size_drawings(struct kiln_job *job);

/* layout/stages.c */

/* Before a node's value is planned, and after those that it reads: sets its `args`. */
enum kiln_status kiln_value_lay_out(struct kiln_job *job, struct kiln_value *value);

/* plan.c */

/* What a node's functions are called with, while it is planned. */
struct kiln_op_plan kiln_value_plan(const struct kiln_job *job, const struct kiln_value *value);
/* Once the headers are read. */
enum kiln_status kiln_job_plan(struct kiln_job *job);
/* After the wait: turns the measurements, if there are any, into arguments, and plans again. */
enum kiln_status kiln_job_resolve(struct kiln_job *job);

/* measurements.c */

/* After the wait: whether a measurement is ready for kiln_job_resolve. */
bool kiln_job_has_measured(const struct kiln_job *job);
/* After the wait: a measurement that has yet to be concluded, or NULL. */
struct kiln_value *kiln_job_next_conclusion(const struct kiln_job *job);
/* On any thread. */
enum kiln_status kiln_value_conclude(struct kiln_job *job, struct kiln_value *measurement);
/* Hands each measurement that is ready to the values that wait for it. */
enum kiln_status kiln_job_use_measurements(struct kiln_job *job);

/* surveys.c */

/* For a node's value, as it is planned. */
bool kiln_value_needs_survey(const struct kiln_job *job, const struct kiln_value *value);
/* The passes that surveys have yet to take, once the needed values are marked. */
uint32_t kiln_job_count_surveys(const struct kiln_job *job);
/* After the wait: adds a frame to the summaries, which the last completes. */
enum kiln_status kiln_job_gather(struct kiln_job *job, bool is_last_frame);

/* layers.c */

/* A value whose layer can be drawn now, and is not; or NULL. */
struct kiln_value *kiln_job_next_layer(const struct kiln_job *job);
enum kiln_status kiln_value_draw_layer(struct kiln_job *job, struct kiln_value *value);
void kiln_job_free_layers(struct kiln_job *job);

/* memory.c */

/* What reading the headers takes; 0 if that is slight. */
uint64_t kiln_job_estimate_header_memory(const struct kiln_job *job);
/* Once the job is planned: its peak, from decoding until its reply has been copied. */
uint64_t kiln_job_estimate_memory(struct kiln_job *job);

/* reply_size.c */

/* Once the job is planned: the size for the hardest pixels, up to the allowance's maximum. */
uint64_t kiln_job_estimate_reply(const struct kiln_job *job);
/* Fails if the files that are written, and those whose size is certain, exceed that maximum. */
enum kiln_status kiln_job_check_reply(struct kiln_job *job);

/* headers.c */

bool kiln_job_keeps_metadata(const struct kiln_job *job);
/* Whether the headers are quick and safe to read on the context's thread. */
bool kiln_job_headers_are_trusted(const struct kiln_job *job);
/* Whether the part `points` is too long to scan on the context's thread. */
bool kiln_job_has_long_points(const struct kiln_job *job);
enum kiln_status kiln_job_read_headers(struct kiln_job *job);
/* Replaces the image's header by that of the page that the job is at. */
enum kiln_status kiln_job_read_page_header(struct kiln_job *job);

/* inputs.c */

/* Names the part in the job's error, and returns that error's status. */
enum kiln_status kiln_job_blame_input(struct kiln_job *job, const struct kiln_job_input *input);
/* Once the needed values are marked. */
void kiln_job_choose_decoders(struct kiln_job *job);
bool kiln_job_inputs_need_cpu(const struct kiln_job *job);
/* Reads one frame of an animation. Call it again while the job is seeking a later frame. */
enum kiln_status kiln_job_decode_on_cpu(struct kiln_job *job);
bool kiln_job_is_seeking(const struct kiln_job *job);
/* False if the device declines the input, which the CPU must now decode. */
bool kiln_job_enqueue_view(struct kiln_job *job, struct kiln_value *value);
/* After the wait. False if the device doubted an input, which the CPU must now decode. */
bool kiln_job_inputs_trusted(struct kiln_job *job);
void kiln_job_free_pixels(struct kiln_job *job);
/* Only those of the part `image`. */
void kiln_job_free_frame(struct kiln_job *job);

/* bands.c: for an array whose last channel is not alpha, as enum kiln_band_rule describes */

bool kiln_value_has_band(const struct kiln_job *job, const struct kiln_value *value);
/* Whether the node's operation must not see its input's band. */
bool kiln_value_splits_band(const struct kiln_job *job, const struct kiln_value *value);
/* Adds what that costs to the node's plan. */
void kiln_value_plan_band(const struct kiln_job *job, struct kiln_value *value);
void kiln_run_drop_band(struct kiln_op_run *run);
struct kiln_image kiln_run_apply_with_band(const struct kiln_op *op,
                                           const struct kiln_op_run *whole);
/* Once its format is chosen. */
bool kiln_output_drops_band(const struct kiln_job *job, const struct kiln_job_output *output);

/* nodes.c */

/* The colour space of each part, as a node's operation is to see it. */
void kiln_value_spaces(const struct kiln_value *value,
                       const struct kiln_color_space *spaces[KILN_IMAGE_PART_COUNT]);
/* What a node's functions are called with. */
struct kiln_op_run kiln_value_run(const struct kiln_job *job, const struct kiln_value *value);
/* Names the node's output in the job's error, unless several share it. Returns the status. */
enum kiln_status kiln_value_blame(struct kiln_job *job, const struct kiln_value *value);
/* Before it is enqueued: gives it a clear state, or that of the earlier pair. False if the stream
 * has failed. */
bool kiln_value_begin(const struct kiln_job *job, struct kiln_value *value);
/* Once it is enqueued: lets later work reuse the memory of values that it was the last to read. */
void kiln_value_end(const struct kiln_job *job, struct kiln_value *value);
/* Enqueues a node that is no report. */
void kiln_value_enqueue(const struct kiln_job *job, struct kiln_value *value);

/* format.c and density.c: once the output's picture is planned */

/* Whether its encoding admits a format that holds all frames or pages of the image. */
bool kiln_output_can_keep_frames(const struct kiln_job *job, const struct kiln_job_output *output);
enum kiln_format kiln_output_choose_format(const struct kiln_job *job,
                                           const struct kiln_job_output *output);
bool kiln_output_is_lossless(const struct kiln_job *job, const struct kiln_job_output *output);
/* Fails if the client asks for `lossless`, and the format cannot keep every sample. */
enum kiln_status kiln_output_check_lossless(const struct kiln_job_output *output,
                                            struct kiln_error *err);
struct kiln_density kiln_output_density(const struct kiln_job *job,
                                        const struct kiln_job_output *output);

/* encoding.c: once the output's colours are decided */

struct kiln_encode_options kiln_output_options(const struct kiln_job *job,
                                               const struct kiln_job_output *output);
struct kiln_encode_cost kiln_output_encode_cost(const struct kiln_job *job,
                                                const struct kiln_job_output *output);
/* From its `pixels` and `options` to its `head`. */
enum kiln_status kiln_output_encode(struct kiln_job *job, struct kiln_job_output *output);
/* The most passes that its encoder needs over the frames. */
uint32_t kiln_output_passes(const struct kiln_job *job, const struct kiln_job_output *output);

/* outputs.c */

/* Chooses the format and the picture's shape, once the output's values are planned. */
enum kiln_status kiln_output_plan(struct kiln_job *job, struct kiln_job_output *output);
/* Sets its cost, once it is planned and its colours are decided. */
void kiln_output_plan_cost(const struct kiln_job *job, struct kiln_job_output *output);
/* NULL if only the CPU may encode it. */
const struct kiln_device_coder *kiln_output_device_coder(const struct kiln_job *job,
                                                         const struct kiln_job_output *output);
/* The last of the job's values that it reads; NULL if one of them waits for a measurement. */
const struct kiln_value *kiln_output_last_value(const struct kiln_job_output *output);
void kiln_output_enqueue(struct kiln_job *job, struct kiln_job_output *output);
/* After the wait, for an output on the device. False if it needs another wait. */
bool kiln_output_collect(struct kiln_job *job, struct kiln_job_output *output);
/* After the wait, on any thread, for an output that is for the CPU. */
enum kiln_status kiln_output_write(struct kiln_job *job, struct kiln_job_output *output);
struct kiln_file_entry kiln_output_entry(const struct kiln_job *job,
                                         const struct kiln_job_output *output);

#endif
