/* The inside of a job, for the files that implement job.h. Each function that fails leaves the
 * reason in the job's result. */
#ifndef KILN_CORE_JOB_JOB_STATE_H
#define KILN_CORE_JOB_JOB_STATE_H

#include "core/codecs/jpeg/device_decode.h"
#include "core/codecs/jpeg/device_encode.h"
#include "core/job/job.h"

/* A JPEG can be decoded whole, as its luma alone, or both. */
enum kiln_view {
    KILN_VIEW_WHOLE,
    KILN_VIEW_LUMA,
    KILN_VIEW_COUNT,
};

struct kiln_input_view {
    bool needed;
    struct kiln_bitmap bitmap;          /* if the CPU decoded it */
    struct kiln_jpeg_decoding decoding; /* if the device did */
    struct kiln_image image;            /* upright; then as the image operations leave it */
};

/* One image part of the request. */
struct kiln_input {
    struct kiln_span file; /* NULL if absent */
    struct kiln_header header;
    bool on_cpu;       /* not for the JPEG kernels, or declined or doubted by them */
    bool to_srgb;      /* from its profile, once the CPU has decoded it */
    uint32_t halvings; /* if the CPU decodes it */
    struct kiln_input_view views[KILN_VIEW_COUNT];
};

struct kiln_planned_step {
    const struct kiln_op *op;
    struct kiln_shape next_output; /* of an image operation, on the part `next` */
    struct kiln_op_run run;
};

struct kiln_job {
    struct kiln_stream *stream;
    const struct kiln_job_spec *spec;
    enum kiln_job_next (*stage)(struct kiln_job *job);
    uint64_t submitted_ns;
    uint64_t memory_bytes;
    struct kiln_op_cost cost;      /* of all steps */
    struct kiln_shape picture;     /* for the reply, as planned */
    struct kiln_shape written;     /* the same, as its format holds it */
    const struct kiln_op *plotter; /* the analysis whose plot that is; or NULL */

    struct kiln_input inputs[KILN_IMAGE_PART_COUNT];
    struct kiln_span points_text; /* NULL if absent */
    struct kiln_points *points;
    bool in_srgb;                        /* the reply carries no profile */
    const struct kiln_codec *writer;     /* NULL if the reply is JSON */
    struct kiln_jpeg_encoding *encoding; /* if the device writes the reply */
    struct kiln_bitmap output;           /* if the CPU does; the stream owns the pixels */
    struct kiln_encode_options encode_options;

    struct kiln_job_result result;
    struct kiln_bytes reply;
    struct kiln_planned_step steps[];
};

/* inputs.c */
enum kiln_status kiln_job_read_headers(struct kiln_job *job);
enum kiln_status kiln_job_read_points(struct kiln_job *job);
enum kiln_status kiln_job_decode_on_cpu(struct kiln_job *job);
/* False if an input must be decoded on the CPU first. */
bool kiln_job_enqueue_inputs(struct kiln_job *job);
/* After the wait. False if the kernels doubted an input, which the CPU must now decode. */
bool kiln_job_inputs_trusted(struct kiln_job *job);

/* steps.c */
/* Gives every step its shapes, and marks the views that the steps need. */
enum kiln_status kiln_job_plan_steps(struct kiln_job *job);
/* Once the writer is chosen too. */
enum kiln_status kiln_job_check_work(struct kiln_job *job);
/* Returns the picture for the reply, if it has one. */
struct kiln_image kiln_job_enqueue_steps(struct kiln_job *job);
bool kiln_job_ends_in_analysis(const struct kiln_job *job);

/* color.c */
/* Once the steps are planned and the writer is chosen. */
void kiln_job_plan_color(struct kiln_job *job);

/* reply.c */
enum kiln_status kiln_job_choose_writer(struct kiln_job *job);
void kiln_job_enqueue_reply(struct kiln_job *job, struct kiln_image image);
/* After the wait, for a reply that the device did not encode. */
enum kiln_status kiln_job_write_reply(struct kiln_job *job);

#endif
