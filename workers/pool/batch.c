/* Feeds a batch's tasks to the scheduler, and gathers their replies. */
#include "workers/batch.h"

#include "workers/pool/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A shorter reply is copied, as its block would take far more pages and address space. */
    MIN_UNCOPIED_BYTES = 64 * 1024,
    /* Counted for each file, for its name and headers in the form or the tar. */
    FRAMING_BYTES = 1024,
};

struct batch_item {
    struct kiln_batch *batch;
    struct kiln_extent image;
    struct kiln_task *unanswered; /* under the pool's lock */

    /* Written by the pool's thread, and the caller's after `done`. */
    struct kiln_error *error;
    struct kiln_span reply;
    struct kiln_task *holder; /* of the reply; NULL if that is a copy */
};

struct kiln_batch {
    struct kiln_pool *pool;
    struct kiln_batch_submission submission; /* with its own spec, and a hold on the body */
    struct kiln_job_spec *spec;
    struct kiln_tenant_queue *tenant;
    uint64_t devices;
    uint64_t submitted_ns;

    /* Under the pool's lock. */
    struct kiln_outcome outcome;
    uint32_t wanted; /* how many images are to be queued; it falls if the batch ends early */
    uint32_t queued;
    uint32_t answered;
    bool has_started;
    uint64_t first_reply_bytes;
    uint64_t gathered_bytes;
    uint64_t counted_bytes; /* against the bounds */

    struct batch_item items[];
};

static void on_item_started(struct kiln_task *task);
static void on_item_done(void *user, const struct kiln_outcome *outcome);

/* NULL without memory. */
static struct kiln_task *create_next_task(struct kiln_batch *batch)
{
    struct batch_item *item = &batch->items[batch->queued];
    struct kiln_submission submission = batch->submission.job;
    submission.done = on_item_done;
    submission.user = item;
    ((struct kiln_input *)kiln_spec_inputs(batch->spec))->extent = item->image;
    struct kiln_task *task = kiln_task_create(batch->pool, &submission, batch->devices);
    if (!task)
        return NULL;
    task->started = on_item_started;
    task->is_gathered = true;
    task->sched.reply.credit_bytes = batch->submission.is_uniform ? batch->first_reply_bytes : 0;
    return task;
}

static void note_queued(struct kiln_batch *batch, struct kiln_task *task)
{
    kiln_body_hold(task->body);
    batch->items[batch->queued++].unanswered = task;
}

static bool has_failed(const struct kiln_batch *batch)
{
    return batch->outcome.result.error.status != KILN_OK;
}

/* With the lock. The caller dispatches. */
static void fail(struct kiln_batch *batch, const struct kiln_error *err)
{
    if (has_failed(batch))
        return;
    batch->outcome.result.error = *err;
    batch->wanted = batch->queued;
    uint64_t now_ns = kiln_now_ns();
    for (uint32_t i = 0; i < batch->queued; i++) {
        struct kiln_task *task = batch->items[i].unanswered;
        if (task && !kiln_task_is_answered(&task->sched))
            kiln_scheduler_abort(batch->pool->scheduler, &task->sched, err, now_ns);
    }
}

static void on_item_started(struct kiln_task *task)
{
    struct kiln_batch *batch = ((struct batch_item *)task->user)->batch;
    batch->has_started = true;
    if (batch->queued == batch->wanted)
        return;
    struct kiln_task *next = create_next_task(batch);
    if (next) {
        kiln_scheduler_submit_next(batch->pool->scheduler, &task->sched, &next->sched);
        note_queued(batch, next);
    } else {
        struct kiln_error err;
        kiln_fail_memory(&err);
        fail(batch, &err);
    }
}

/* Whether a task's failure says nothing about its image, so that the others would share it. */
static bool ends_batch(const struct kiln_batch *batch, enum kiln_status status)
{
    if (status == KILN_DEADLINE_EXCEEDED) /* in the background, each task has its own */
        return batch->submission.job.background_timeout_ms == 0;
    if (status == KILN_OUT_OF_MEMORY)
        return batch->submission.ends_without_memory;
    return status == KILN_NO_DEVICE || status == KILN_OVERLOADED || status == KILN_DRAINING ||
           status == KILN_UNAUTHORIZED;
}

static enum kiln_status count_up_to(struct kiln_batch *batch, uint64_t bytes,
                                    struct kiln_error *err)
{
    if (bytes <= batch->counted_bytes)
        return KILN_OK;
    const struct kiln_body *body = batch->submission.job.body;
    enum kiln_status status = kiln_bytes_add_gathered(
        &batch->pool->bytes, &batch->tenant->bytes, body->max_tenant_bytes,
        body->counted_bytes + batch->counted_bytes, body->counted_bytes + bytes, err);
    if (status == KILN_OK)
        batch->counted_bytes = bytes;
    if (status != KILN_TOO_LARGE)
        return status;
    return kiln_fail_too_large(err, err->limit, err->actual,
                               "The batch and its reply take at least %" PRIu64 " bytes, and all "
                               "requests in flight may hold %" PRIu64 ". Send fewer images, or "
                               "ask for smaller ones.",
                               err->actual, err->limit);
}

/* The first reply of a uniform batch tells the size of all, so they are counted at once. */
static enum kiln_status count_reply(struct kiln_batch *batch, uint64_t reply_bytes,
                                    struct kiln_error *err)
{
    bool is_uniform = batch->submission.is_uniform;
    uint64_t bytes = reply_bytes + (is_uniform ? 0 : batch->spec->output_count * FRAMING_BYTES);
    batch->gathered_bytes += bytes;
    if (batch->answered == 0)
        batch->first_reply_bytes = reply_bytes;
    if (is_uniform && (reply_bytes == 0 || reply_bytes != batch->first_reply_bytes))
        batch->wanted = batch->queued;
    return count_up_to(
        batch, KILN_MAX(batch->gathered_bytes, is_uniform ? bytes * batch->wanted : 0), err);
}

static void add_to_outcome(struct kiln_outcome *sum, const struct kiln_outcome *outcome)
{
    if (!sum->device[0]) {
        memcpy(sum->device, outcome->device, sizeof sum->device);
        memcpy(sum->context, outcome->context, sizeof sum->context);
        sum->queue_ns = outcome->queue_ns;
    }
    if (sum->result.decoder != KILN_CODER_CPU && outcome->result.decoder)
        sum->result.decoder = outcome->result.decoder;
    if (sum->result.encoder != KILN_CODER_CPU && outcome->result.encoder)
        sum->result.encoder = outcome->result.encoder;
    sum->result.decode_ns += outcome->result.decode_ns;
    sum->result.device_ns += outcome->result.device_ns;
    sum->result.encode_ns += outcome->result.encode_ns;
    sum->attempts = KILN_MAX(sum->attempts, outcome->attempts);
}

static void *duplicate(const void *data, size_t size)
{
    void *copy = malloc(KILN_MAX(size, 1));
    return copy && size > 0 ? memcpy(copy, data, size) : copy;
}

/* False without memory. */
static bool keep_outcome(struct batch_item *item, struct kiln_task *task)
{
    const struct kiln_outcome *outcome = &task->outcome;
    if (outcome->result.error.status != KILN_OK) {
        item->error = duplicate(&outcome->result.error, sizeof *item->error);
        return item->error != NULL;
    }
    item->reply = outcome->reply;
    if (item->reply.size >= MIN_UNCOPIED_BYTES)
        item->holder = task;
    else
        item->reply.data = duplicate(item->reply.data, item->reply.size);
    return item->reply.data != NULL;
}

static void drop_replies(struct kiln_batch *batch)
{
    for (uint32_t i = 0; i < batch->queued; i++) {
        struct batch_item *item = &batch->items[i];
        if (!item->holder)
            free((void *)item->reply.data);
        kiln_task_release(&item->holder);
        item->reply = (struct kiln_span){0};
    }
    if (batch->counted_bytes > 0)
        kiln_bytes_remove_body(&batch->pool->bytes, &batch->tenant->bytes, batch->counted_bytes);
    batch->counted_bytes = 0;
}

/* With the lock. */
static void note_answered(struct kiln_batch *batch, const struct kiln_outcome *outcome,
                          bool is_kept)
{
    struct kiln_error err;
    uint64_t reply_bytes = KILN_MAX(outcome->reply.size, outcome->result.refused_reply_bytes);
    add_to_outcome(&batch->outcome, outcome);
    if (outcome->attempts == 0 /* so no task follows it */ ||
        ends_batch(batch, outcome->result.error.status)) {
        fail(batch, &outcome->result.error);
    } else if (!is_kept) {
        kiln_fail_memory(&err);
        fail(batch, &err);
    } else if (!has_failed(batch) && count_reply(batch, reply_bytes, &err) != KILN_OK) {
        fail(batch, &err);
    }
    batch->answered++;
}

static void on_item_done(void *user, const struct kiln_outcome *outcome)
{
    struct batch_item *item = user;
    struct kiln_batch *batch = item->batch;
    struct kiln_pool *pool = batch->pool;
    struct kiln_task *task = item->unanswered; /* only this thread clears it */
    bool is_kept = keep_outcome(item, task);

    pthread_mutex_lock(&pool->lock);
    item->unanswered = NULL;
    note_answered(batch, outcome, is_kept);
    bool is_failure = has_failed(batch);
    bool is_last = batch->answered == batch->queued;
    kiln_pool_dispatch(pool, kiln_now_ns());
    kiln_pool_unlock_and_wake(pool);

    if (!item->holder)
        kiln_task_release(&task);
    if (is_failure) /* at once, so that of batches which do not fit together, one goes on */
        drop_replies(batch);
    if (!is_last)
        return;
    batch->outcome.run_ns = kiln_now_ns() - batch->submitted_ns - batch->outcome.queue_ns;
    kiln_body_release(&batch->submission.job.body);
    batch->submission.job.done(batch->submission.job.user, &batch->outcome);
}

/* NULL without memory. */
static struct kiln_batch *create(struct kiln_pool *pool,
                                 const struct kiln_batch_submission *submission, uint64_t devices)
{
    struct kiln_batch *batch = malloc(sizeof *batch + submission->count * sizeof batch->items[0]);
    struct kiln_job_spec *spec =
        duplicate(submission->job.spec, kiln_job_spec_bytes(submission->job.spec));
    if (!batch || !spec) {
        free(batch);
        free(spec);
        return NULL;
    }
    *batch = (struct kiln_batch){.pool = pool,
                                 .submission = *submission,
                                 .spec = spec,
                                 .tenant = submission->job.body->tenant,
                                 .devices = devices,
                                 .submitted_ns = kiln_now_ns(),
                                 .wanted = submission->count};
    batch->submission.job.spec = spec;
    kiln_body_hold(submission->job.body);
    for (uint32_t i = 0; i < submission->count; i++)
        batch->items[i] = (struct batch_item){.batch = batch, .image = submission->images[i]};
    return batch;
}

enum kiln_status kiln_pool_submit_batch(struct kiln_pool *pool,
                                        const struct kiln_batch_submission *submission,
                                        struct kiln_batch **out, struct kiln_error *err)
{
    *out = NULL;
    uint64_t devices;
    enum kiln_status status = kiln_pool_select_devices(pool, submission->job.device, &devices, err);
    if (status != KILN_OK)
        return status;
    struct kiln_batch *batch = *out = create(pool, submission, devices);
    struct kiln_task *first = batch ? create_next_task(batch) : NULL;
    if (!first) {
        kiln_batch_release(out);
        return kiln_fail_memory(err);
    }

    pthread_mutex_lock(&pool->lock);
    kiln_body_give_up_place(first->body);
    status = kiln_scheduler_submit(pool->scheduler, &submission->job.limits, &first->sched, err);
    if (status == KILN_OK) {
        note_queued(batch, first);
        kiln_pool_dispatch(pool, kiln_now_ns());
    }
    kiln_pool_unlock_and_wake(pool);
    if (status != KILN_OK) {
        free(first);
        kiln_batch_release(out);
    }
    return status;
}

void kiln_batch_cancel(struct kiln_batch *batch)
{
    struct kiln_pool *pool = batch->pool;
    pthread_mutex_lock(&pool->lock);
    if (batch->answered < batch->queued && !has_failed(batch)) {
        struct kiln_error err;
        kiln_fail(&err, KILN_DEADLINE_EXCEEDED, "The batch was cancelled.");
        fail(batch, &err);
        kiln_pool_dispatch(pool, kiln_now_ns());
    }
    kiln_pool_unlock_and_wake(pool);
}

bool kiln_batch_has_started(const struct kiln_batch *batch)
{
    pthread_mutex_lock(&batch->pool->lock);
    bool has_started = batch->has_started;
    pthread_mutex_unlock(&batch->pool->lock);
    return has_started;
}

enum kiln_status kiln_batch_reply(const struct kiln_batch *batch, uint32_t index,
                                  struct kiln_span *reply, struct kiln_error *err)
{
    if (index >= batch->queued)
        return kiln_fail(err, KILN_INTERNAL, "The batch ended before this image's turn.");
    const struct batch_item *item = &batch->items[index];
    *reply = item->reply;
    if (item->error)
        *err = *item->error;
    return item->error ? err->status : KILN_OK;
}

void kiln_batch_release(struct kiln_batch **batch_pointer)
{
    struct kiln_batch *batch = *batch_pointer;
    *batch_pointer = NULL;
    if (!batch)
        return;
    drop_replies(batch);
    for (uint32_t i = 0; i < batch->queued; i++)
        free(batch->items[i].error);
    kiln_body_release(&batch->submission.job.body);
    free(batch->spec);
    free(batch);
}
