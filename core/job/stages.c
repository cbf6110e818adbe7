/* A job's stages:
 *
 *     plan -> (decode) -> submit -> collect -> (write)
 *                ^         ^ |        | |
 *                |         +-|--------+ |   a measurement has become arguments, or steps are left
 *                +-----------+----------+   the device declines or doubts an input
 *
 * Those in brackets are CPU work, for any thread. So is planning, where it takes a codec that is
 * not trusted, or lcms2, and concluding a measurement. A job whose files the device decodes and
 * encodes needs none of them, and waits for the device once.
 *
 * A job of several frames goes from writing to `advance`, and from there to decoding the next frame
 * or planning the next page, as sequence.h describes. It changes threads on the way, so it can be
 * stopped there, and other jobs get their turns. */
#include "core/job/job_state.h"

/* What has been enqueued cannot be stopped, so a job waits for its stream each time that its steps
 * amount to this much, as estimated for one core. A GPU is hundreds of times faster than that. */
#define GPU_WORK_AT_ONCE_NS (2 * KILN_NS_PER_SECOND)
#define CPU_WORK_AT_ONCE_NS (100 * KILN_NS_PER_MS)

static enum kiln_job_next submit(struct kiln_job *job);
static enum kiln_job_next begin(struct kiln_job *job);
static enum kiln_job_next plan_anew(struct kiln_job *job);
static enum kiln_job_next advance(struct kiln_job *job);
static enum kiln_job_next write_next(struct kiln_job *job);

static enum kiln_job_next go(struct kiln_job *job,
                             enum kiln_job_next (*stage)(struct kiln_job *job),
                             enum kiln_job_next where)
{
    job->stage = stage;
    return where;
}

static enum kiln_job_next fail(struct kiln_job *job)
{
    return go(job, NULL, KILN_JOB_DONE);
}

static enum kiln_job_next succeed(struct kiln_job *job)
{
    job->result.error = (struct kiln_error){0};
    KILN_FOREACH_OUTPUT_OF_JOB (output, job)
        if (output->head.failed)
            kiln_fail_memory(&job->result.error);
    if (job->result.error.status == KILN_OK)
        kiln_job_check_reply(job);
    return go(job, NULL, KILN_JOB_DONE);
}

/* Every output of this round has had the picture. */
static enum kiln_job_next end_picture(struct kiln_job *job)
{
    if (job->sequence.is_used)
        return go(job, advance, KILN_JOB_ON_WORKER);
    KILN_FOREACH_OUTPUT (output, job)
        job->entries[output - job->outputs] = kiln_output_entry(job, output);
    return succeed(job);
}

static struct kiln_job_output *find_output(const struct kiln_job *job, enum kiln_output_state state)
{
    KILN_FOREACH_OUTPUT (output, job)
        if (output->state == state)
            return output;
    return NULL;
}

/* One output at a time, so that the job can be stopped between them. */
static enum kiln_job_next write_output(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_output_write(job, find_output(job, KILN_OUTPUT_FOR_CPU));
    job->result.encode_ns += kiln_now_ns() - start_ns;
    if (status != KILN_OK || kiln_job_check_reply(job) != KILN_OK)
        return fail(job);
    return write_next(job);
}

/* Whether it only reports on a header, which takes less time than waking another thread. */
static bool is_brief(const struct kiln_job_output *output)
{
    for (uint32_t i = 0; i < output->spec->report_count; i++)
        if (kiln_output_report(output, i)->op->analyse)
            return false;
    return !output->codec;
}

static enum kiln_job_next write_next(struct kiln_job *job)
{
    const struct kiln_job_output *output = find_output(job, KILN_OUTPUT_FOR_CPU);
    if (!output)
        return end_picture(job);
    return go(job, write_output, is_brief(output) ? KILN_JOB_ON_WORKER : KILN_JOB_ON_ANY_THREAD);
}

static enum kiln_job_next decode(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_job_decode_on_cpu(job);
    job->result.decode_ns += kiln_now_ns() - start_ns;
    if (status != KILN_OK)
        return fail(job);
    return go(job, kiln_job_is_seeking(job) ? begin : submit, KILN_JOB_ON_WORKER);
}

/* The memory never falls, so that a job which starts again with its grant need not ask. */
static void estimate(struct kiln_job *job)
{
    if (job->sequence.is_used) {
        kiln_sequence_estimate(job);
        return;
    }
    uint64_t memory_bytes = kiln_job_estimate_memory(job);
    job->memory_bytes = KILN_MAX(job->memory_bytes, memory_bytes);
    job->reply_bytes = kiln_job_estimate_reply(job);
}

static bool is_allowed(const struct kiln_job *job)
{
    return job->memory_bytes <= job->allowance.memory_bytes &&
           job->reply_bytes <= job->allowance.reply_bytes;
}

/* A grant replaces the allowance. */
static enum kiln_job_next ask(struct kiln_job *job,
                              enum kiln_job_next (*stage)(struct kiln_job *job))
{
    job->allowance.memory_bytes = job->memory_bytes;
    job->allowance.reply_bytes = job->reply_bytes;
    return go(job, stage, KILN_JOB_AFTER_GRANT);
}

static enum kiln_job_next begin(struct kiln_job *job)
{
    return kiln_job_inputs_need_cpu(job) ? go(job, decode, KILN_JOB_ON_ANY_THREAD)
                                         : go(job, submit, KILN_JOB_ON_WORKER);
}

static enum kiln_status wait_for_device(struct kiln_job *job)
{
    enum kiln_status status = kiln_stream_wait(job->stream, &job->result.error);
    uint64_t now_ns = kiln_now_ns();
    job->result.device_ns += now_ns - job->submitted_ns;
    job->submitted_ns = now_ns;
    return status;
}

static void drop_enqueued_work(struct kiln_job *job)
{
    kiln_stream_reset(job->stream);
    KILN_FOREACH_VALUE (value, job) {
        value->enqueued = false;
        value->image.buffer = NULL; /* one that is no longer needed is not made again */
    }
    KILN_FOREACH_OUTPUT (output, job)
        output->state = KILN_OUTPUT_PLANNED;
    kiln_job_mark_needed(job);
}

/* Because an input needs the CPU after all. */
static enum kiln_job_next start_over(struct kiln_job *job)
{
    if (wait_for_device(job) != KILN_OK)
        return fail(job);
    drop_enqueued_work(job);
    return begin(job);
}

static enum kiln_job_next next_frame(struct kiln_job *job)
{
    drop_enqueued_work(job);
    kiln_job_free_frame(job);
    return begin(job);
}

/* Lets go of everything and asks for more. A job of frames starts from the first, since its reader
 * and writers go with its codec process. Any other keeps its measurements. */
static enum kiln_job_next ask_again(struct kiln_job *job)
{
    if (!job->sequence.is_used) {
        drop_enqueued_work(job);
        kiln_job_free_pixels(job);
        return ask(job, begin);
    }
    kiln_stream_reset(job->stream);
    kiln_job_free_pixels(job);
    kiln_sequence_restart(job);
    return ask(job, plan_anew);
}

static enum kiln_job_next advance(struct kiln_job *job)
{
    if (kiln_sequence_grow_rooms(job))
        estimate(job);
    if (!is_allowed(job))
        return ask_again(job);
    enum kiln_sequence_step step = kiln_sequence_advance(job);
    if (step == KILN_SEQUENCE_END)
        return succeed(job);
    return step == KILN_SEQUENCE_RUN ? next_frame(job) : plan_anew(job);
}

/* The rest of a job nearly always fits the memory that its guessed sizes were granted. One that
 * does not lets go of everything before it asks for more, so that two cannot wait for each other.
 */
static enum kiln_job_next resolve(struct kiln_job *job,
                                  enum kiln_job_next (*then)(struct kiln_job *job))
{
    if (kiln_job_resolve(job) != KILN_OK)
        return fail(job);
    estimate(job);
    return is_allowed(job) ? go(job, then, KILN_JOB_ON_WORKER) : ask_again(job);
}

static enum kiln_job_next gather(struct kiln_job *job)
{
    bool is_last = ++job->sequence.frame == job->frames;
    if (kiln_job_gather(job, is_last) != KILN_OK)
        return fail(job);
    if (!is_last)
        return next_frame(job);
    kiln_sequence_rewind(job);
    return resolve(job, next_frame);
}

static enum kiln_job_next resolve_and_submit(struct kiln_job *job)
{
    return resolve(job, submit);
}

static enum kiln_job_next conclude(struct kiln_job *job)
{
    if (kiln_value_conclude(job, kiln_job_next_conclusion(job)) != KILN_OK)
        return fail(job);
    return kiln_job_next_conclusion(job) ? KILN_JOB_ON_ANY_THREAD
                                         : go(job, resolve_and_submit, KILN_JOB_ON_WORKER);
}

static enum kiln_job_next collect(struct kiln_job *job)
{
    if (wait_for_device(job) != KILN_OK)
        return fail(job);
    if (!kiln_job_inputs_trusted(job))
        return start_over(job);
    if (kiln_job_next_conclusion(job))
        return go(job, conclude, KILN_JOB_ON_ANY_THREAD);
    if (kiln_job_has_measured(job))
        return resolve(job, submit);
    if (find_output(job, KILN_OUTPUT_PLANNED))
        return gather(job);
    bool complete = true;
    KILN_FOREACH_OUTPUT (output, job)
        if (output->state == KILN_OUTPUT_ON_DEVICE)
            complete &= kiln_output_collect(job, output);
    if (!complete)
        return KILN_JOB_AFTER_STREAM;
    job->result.encode_ns += kiln_now_ns() - job->submitted_ns;
    return write_next(job);
}

static enum kiln_job_next submit_more(struct kiln_job *job)
{
    return wait_for_device(job) == KILN_OK ? go(job, submit, KILN_JOB_ON_WORKER) : fail(job);
}

static enum kiln_job_next draw_layer(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_value_draw_layer(job, kiln_job_next_layer(job));
    job->result.decode_ns += kiln_now_ns() - start_ns;
    return status == KILN_OK ? go(job, submit, KILN_JOB_ON_WORKER) : fail(job);
}

/* Enqueues all that waits for no measurement. Each output follows its last value at once, so that
 * the values which only it needed are soon released. */
static enum kiln_job_next submit(struct kiln_job *job)
{
    if (kiln_job_next_layer(job))
        return go(job, draw_layer, KILN_JOB_ON_ANY_THREAD);
    job->submitted_ns = kiln_now_ns();
    uint64_t most_ns =
        kiln_stream_device(job->stream)->is_gpu ? GPU_WORK_AT_ONCE_NS : CPU_WORK_AT_ONCE_NS;
    uint64_t work_ns = 0;
    bool surveys = kiln_sequence_is_animated(job) && kiln_job_count_surveys(job) > 0;
    KILN_FOREACH_VALUE (value, job) {
        bool is_due = value->needed && !value->enqueued && !value->provisional;
        if (is_due && work_ns >= most_ns)
            return go(job, submit_more, KILN_JOB_AFTER_STREAM);
        work_ns += is_due ? value->cost.work_ns : 0;
        if (is_due && value->input && !kiln_job_enqueue_view(job, value))
            return go(job, start_over, KILN_JOB_AFTER_STREAM);
        if (is_due && value->node && !kiln_value_is(value, KILN_NODE_REPORT))
            kiln_value_enqueue(job, value);
        KILN_FOREACH_OUTPUT (output, job)
            if (!surveys && output->state == KILN_OUTPUT_PLANNED &&
                !kiln_stream_failed(job->stream) && kiln_output_last_value(output) == value)
                kiln_output_enqueue(job, output);
    }
    return go(job, collect, KILN_JOB_AFTER_STREAM);
}

/* Everything that can be refused is refused here, before any pixel is allocated. */
static enum kiln_job_next plan(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_job_plan(job);
    job->result.decode_ns += kiln_now_ns() - start_ns;
    if (status != KILN_OK)
        return fail(job);
    estimate(job);
    if (!job->sequence.is_used)
        return is_allowed(job) ? begin(job) : ask(job, begin);
    if (job->sequence.is_rehearsal) {
        kiln_sequence_rehearse_next(job);
        return go(job, plan_anew, KILN_JOB_ON_WORKER);
    }
    return is_allowed(job) ? begin(job) : go(job, ask_again, KILN_JOB_ON_WORKER);
}

static enum kiln_job_next find_spaces(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    enum kiln_status status = kiln_job_find_spaces(job);
    job->result.decode_ns += kiln_now_ns() - start_ns;
    return status == KILN_OK ? plan(job) : fail(job);
}

static enum kiln_job_next seek_spaces(struct kiln_job *job)
{
    uint64_t memory_bytes = kiln_job_estimate_header_memory(job) + kiln_job_find_spaces_bytes(job);
    job->memory_bytes = KILN_MAX(job->memory_bytes, memory_bytes);
    if (is_allowed(job))
        return go(job, find_spaces, KILN_JOB_ON_ANY_THREAD);
    bool has_begun = job->sequence.is_used && !job->sequence.is_rehearsal;
    return has_begun ? go(job, ask_again, KILN_JOB_ON_WORKER) : ask(job, seek_spaces);
}

static enum kiln_job_next take_spaces(struct kiln_job *job)
{
    return kiln_job_recall_spaces(job) ? plan(job) : seek_spaces(job);
}

static bool needs_other_page(const struct kiln_job *job)
{
    return kiln_sequence_page(job) != job->inputs[0].header.reading.frame;
}

static enum kiln_job_next read_headers(struct kiln_job *job)
{
    uint64_t start_ns = kiln_now_ns();
    bool is_first = job->frames == 0;
    enum kiln_status status =
        is_first ? kiln_job_read_headers(job) : kiln_job_read_page_header(job);
    if (status == KILN_OK && is_first)
        status = kiln_job_pick_frames(job);
    job->result.decode_ns += kiln_now_ns() - start_ns;
    if (status != KILN_OK)
        return fail(job);
    if (needs_other_page(job))
        return go(job, plan_anew, KILN_JOB_ON_WORKER);
    return take_spaces(job);
}

/* For another round or page. */
static enum kiln_job_next plan_anew(struct kiln_job *job)
{
    kiln_stream_reset(job->stream);
    kiln_job_free_pixels(job);
    kiln_job_unbind(job);
    return needs_other_page(job) ? go(job, read_headers, KILN_JOB_ON_ANY_THREAD) : take_spaces(job);
}

enum kiln_job_next kiln_job_start(struct kiln_job *job)
{
    job->memory_bytes = kiln_job_estimate_header_memory(job);
    if (!is_allowed(job))
        return ask(job, kiln_job_start);
    return kiln_job_headers_are_trusted(job) && !kiln_job_has_long_points(job)
               ? read_headers(job)
               : go(job, read_headers, KILN_JOB_ON_ANY_THREAD);
}
