/* A job's stages:
 *
 *     plan -> (decode) -> submit -> collect -> (write)
 *                ^           |         |
 *                +-----------+---------+   a JPEG that the kernels decline or doubt
 *
 * Those in brackets are CPU work, for any thread. A baseline JPEG in and out needs none of them,
 * and waits for the device once. */
#include <stdlib.h>

#include "core/job/job_state.h"

static enum kiln_job_next submit(struct kiln_job *job);

static enum kiln_job_next go(struct kiln_job *job,
                             enum kiln_job_next (*stage)(struct kiln_job *job),
                             enum kiln_job_next where)
{
    job->stage = stage;
    return where;
}

static enum kiln_job_next finish(struct kiln_job *job, enum kiln_status status)
{
    if (status == KILN_OK && job->reply.failed)
        status = kiln_fail_memory(&job->result.error);
    if (status == KILN_OK)
        job->result.error = (struct kiln_error){0};
    else
        kiln_bytes_free(&job->reply);
    return go(job, NULL, KILN_JOB_DONE);
}

static enum kiln_job_next write_reply(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_job_write_reply(job);
    job->result.encode_ns += kiln_now_ns() - start_ns;
    return finish(job, status);
}

static enum kiln_job_next decode(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_job_read_points(job);
    if (status == KILN_OK)
        status = kiln_job_decode_on_cpu(job);
    job->result.decode_ns += kiln_now_ns() - start_ns;
    return status == KILN_OK ? go(job, submit, KILN_JOB_ON_WORKER) : finish(job, status);
}

static enum kiln_status wait_for_device(struct kiln_job *job)
{
    enum kiln_status status = kiln_stream_wait(job->stream, &job->result.error);
    uint64_t now_ns = kiln_now_ns();
    job->result.device_ns += now_ns - job->submitted_ns;
    job->submitted_ns = now_ns;
    return status;
}

/* Drops all that was enqueued, because an input needs the CPU after all. */
static enum kiln_job_next start_over(struct kiln_job *job)
{
    enum kiln_status status = wait_for_device(job);
    if (status != KILN_OK)
        return finish(job, status);
    kiln_stream_reset(job->stream);
    return go(job, decode, KILN_JOB_ON_ANY_THREAD);
}

static enum kiln_job_next collect(struct kiln_job *job)
{
    enum kiln_status status = wait_for_device(job);
    if (status != KILN_OK)
        return finish(job, status);
    if (!kiln_job_inputs_trusted(job))
        return start_over(job);
    if (!job->encoding)
        return go(job, write_reply, KILN_JOB_ON_ANY_THREAD);
    if (kiln_jpeg_device_encode_collect(job->stream, job->encoding, &job->reply) ==
        KILN_JPEG_WAIT_AGAIN)
        return KILN_JOB_AFTER_STREAM;
    job->result.encode_ns = kiln_now_ns() - job->submitted_ns;
    return finish(job, KILN_OK);
}

static enum kiln_job_next submit(struct kiln_job *job)
{
    job->submitted_ns = kiln_now_ns();
    if (!kiln_job_enqueue_inputs(job))
        return go(job, start_over, KILN_JOB_AFTER_STREAM);
    kiln_job_enqueue_reply(job, kiln_job_enqueue_steps(job));
    return go(job, collect, KILN_JOB_AFTER_STREAM);
}

/* Codecs run one after another, so only the hungriest counts. */
static uint64_t codec_working_bytes(const struct kiln_job *job)
{
    uint64_t most = 0;
    if (job->writer && job->writer->encode_working_bytes)
        most = job->writer->encode_working_bytes(job->written);
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++)
        for (int view = 0; view < KILN_VIEW_COUNT; view++)
            if (job->inputs[part].views[view].needed)
                most = KILN_MAX(most, job->inputs[part].header.working_bytes);
    return most;
}

/* Everything that can be refused is refused here, before any pixel is allocated. */
static enum kiln_job_next plan(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_job_read_headers(job);
    if (status == KILN_OK)
        status = kiln_job_plan_steps(job);
    if (status == KILN_OK)
        status = kiln_job_choose_writer(job);
    if (status == KILN_OK)
        status = kiln_job_check_work(job);
    if (status == KILN_OK)
        kiln_job_plan_color(job);
    job->result.decode_ns += kiln_now_ns() - start_ns;
    if (status != KILN_OK)
        return finish(job, status);
    bool needs_cpu = job->points_text.data != NULL;
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++)
        needs_cpu |= job->inputs[part].on_cpu;
    return needs_cpu ? go(job, decode, KILN_JOB_ON_ANY_THREAD)
                     : go(job, submit, KILN_JOB_ON_WORKER);
}

/* The spec came from another process: a fault there must not become a bad access here. */
static bool is_sound(const struct kiln_job_spec *spec, struct kiln_span body)
{
    if (spec->step_count == 0 || spec->step_count > KILN_MAX_STEPS)
        return false;
    uint32_t required = KILN_PART_BIT(KILN_PART_IMAGE);
    for (uint32_t i = 0; i < spec->step_count; i++) {
        const struct kiln_op *op = kiln_op_at(spec->steps[i].op);
        if (!op)
            return false;
        required |= op->required_parts;
    }
    for (int part = 0; part < KILN_PART_COUNT; part++) {
        struct kiln_extent extent = spec->parts[part];
        if (extent.present ? extent.offset > body.size || extent.size > body.size - extent.offset
                           : required & KILN_PART_BIT(part))
            return false;
    }
    return true;
}

static struct kiln_span part_of(struct kiln_span body, struct kiln_extent extent)
{
    if (!extent.present)
        return (struct kiln_span){0};
    return (struct kiln_span){extent.size ? body.data + extent.offset : (const uint8_t *)"",
                              extent.size};
}

enum kiln_status kiln_job_create(struct kiln_stream *stream, const struct kiln_job_spec *spec,
                                 struct kiln_span body, struct kiln_job **out,
                                 struct kiln_error *err)
{
    *out = NULL;
    if (!is_sound(spec, body))
        return kiln_fail(err, KILN_INTERNAL, "The job's description does not match its body.");
    struct kiln_job *job = calloc(1, sizeof *job + spec->step_count * sizeof job->steps[0]);
    if (!job)
        return kiln_fail_memory(err);
    job->stream = stream;
    job->spec = spec;
    job->stage = plan;
    job->result.format = KILN_UNSET;
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++)
        job->inputs[part].file = part_of(body, spec->parts[part]);
    job->points_text = part_of(body, spec->parts[KILN_PART_POINTS]);
    for (uint32_t i = 0; i < spec->step_count; i++)
        job->steps[i] = (struct kiln_planned_step){
            .op = kiln_op_at(spec->steps[i].op),
            .run = {.stream = stream,
                    .args = spec->steps[i].args,
                    .header = &job->inputs[KILN_PART_IMAGE].header},
        };
    *out = job;
    return KILN_OK;
}

enum kiln_job_next kiln_job_advance(struct kiln_job *job)
{
    return job->stage ? job->stage(job) : KILN_JOB_DONE;
}

void kiln_job_run(struct kiln_job *job)
{
    while (job->stage)
        job->stage(job);
}

uint64_t kiln_job_memory_bytes(const struct kiln_job *job)
{
    return job->memory_bytes + codec_working_bytes(job);
}

const struct kiln_job_result *kiln_job_result(const struct kiln_job *job)
{
    return &job->result;
}

struct kiln_span kiln_job_reply(const struct kiln_job *job)
{
    return kiln_bytes_span(&job->reply);
}

void kiln_job_destroy(struct kiln_job **job_pointer)
{
    struct kiln_job *job = *job_pointer;
    if (!job)
        return;
    kiln_stream_reset(job->stream); /* first: pending work may read the bitmaps */
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        kiln_header_destroy(&job->inputs[part].header);
        for (int view = 0; view < KILN_VIEW_COUNT; view++)
            kiln_bitmap_destroy(&job->inputs[part].views[view].bitmap);
    }
    for (uint32_t i = 0; i < job->spec->step_count; i++)
        free(job->steps[i].run.state);
    free(job->points);
    kiln_bytes_free(&job->reply);
    free(job);
    *job_pointer = NULL;
}
