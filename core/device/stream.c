/* A stream's life, its failure and its waits. */
#include <stdlib.h>

#include "core/device/buffer_pool.h"
#include "core/device/stream_state.h"

/* A stream is looked at ever more rarely, so a job learns of its end at most a sixteenth late. */
enum {
    PAUSES_IN_AN_AGE = 16,
    SHORTEST_PAUSE_NS = 30000,
    LONGEST_PAUSE_NS = 2000000, /* and the time between thorough looks */
};

static void queue_finished(struct kiln_queue *queue, bool succeeded)
{
    struct kiln_stream *stream = (struct kiln_stream *)queue;
    if (succeeded)
        atomic_store(&stream->ended, stream->enqueued);
    stream->done(stream->done_user);
}

static enum kiln_status create(struct kiln_device_context *context, bool urgent,
                               struct kiln_stream **out, struct kiln_error *err)
{
    struct kiln_stream *stream = calloc(1, sizeof *stream);
    *out = stream;
    if (!stream)
        return kiln_fail_memory(err);
    stream->queue =
        (struct kiln_queue){.context = context, .urgent = urgent, .finished = queue_finished};
    stream->next = context->streams;
    context->streams = stream;
    context->stats.streams++;

    enum kiln_status status = context->backend->queue_create(&stream->queue, err);
    if (status == KILN_OK)
        status = kiln_stream_meter_create(stream, err);
    if (status != KILN_OK)
        kiln_stream_destroy(out);
    return status;
}

enum kiln_status kiln_stream_create(struct kiln_device_context *context, struct kiln_stream **out,
                                    struct kiln_error *err)
{
    return create(context, false, out, err);
}

enum kiln_status kiln_stream_create_urgent(struct kiln_device_context *context,
                                           struct kiln_stream **out, struct kiln_error *err)
{
    return create(context, true, out, err);
}

void kiln_stream_destroy(struct kiln_stream **stream_pointer)
{
    struct kiln_stream *stream = *stream_pointer;
    if (!stream)
        return;
    struct kiln_device_context *context = stream->queue.context;
    kiln_stream_reset(stream);
    kiln_stream_forget_tables(stream);
    kiln_stream_meter_destroy(stream);
    context->backend->queue_destroy(&stream->queue);

    struct kiln_stream **link = &context->streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    context->stats.streams--;
    free(stream);
    *stream_pointer = NULL;
}

const struct kiln_device *kiln_stream_device(const struct kiln_stream *stream)
{
    return stream->queue.context->device;
}

void kiln_stream_set_stop(struct kiln_stream *stream, const struct kiln_stop *stop)
{
    stream->queue.stop = stop;
}

const struct kiln_stop *kiln_stream_stop(const struct kiln_stream *stream)
{
    return stream->queue.stop;
}

bool kiln_stream_maps(const struct kiln_stream *stream)
{
    return stream->queue.context->maps;
}

void kiln_stream_fail(struct kiln_stream *stream, const struct kiln_error *err)
{
    /* A lost device outranks an earlier, milder failure: the worker must hear of it. */
    if (stream->error.status == KILN_OK ||
        (err->status == KILN_DEVICE_FAULT && stream->error.status != KILN_DEVICE_FAULT))
        stream->error = *err;
}

bool kiln_stream_failed(const struct kiln_stream *stream)
{
    return stream->error.status != KILN_OK;
}

bool kiln_stream_usable(struct kiln_stream *stream)
{
    if (!kiln_stream_failed(stream) &&
        !pthread_equal(stream->queue.context->thread, pthread_self()))
        kiln_fail(&stream->error, KILN_INTERNAL, "A stream was used outside its worker's thread.");
    return !kiln_stream_failed(stream);
}

bool kiln_stream_enqueued(struct kiln_stream *stream, enum kiln_status status,
                          const struct kiln_error *err)
{
    stream->enqueued++;
    if (status != KILN_OK)
        kiln_stream_fail(stream, err);
    return status == KILN_OK;
}

static bool is_idle(struct kiln_stream *stream)
{
    return atomic_load(&stream->ended) == stream->enqueued;
}

void kiln_stream_notify(struct kiln_stream *stream, void (*done)(void *user), void *user)
{
    stream->done = done;
    stream->done_user = user;
    kiln_stream_meter_fetch(stream);
    if (is_idle(stream)) {
        done(user);
        return;
    }
    const struct kiln_backend *backend = stream->queue.context->backend;
    struct kiln_error err;
    if (backend->notify(&stream->queue, &err) != KILN_OK) {
        kiln_stream_fail(stream, &err);
        done(user);
    } else if (backend->progress) {
        stream->awaited_since_ns = stream->checked_ns = kiln_now_ns();
    }
}

/* False if it is still running. */
static bool report_end(struct kiln_stream *stream, uint64_t now_ns)
{
    bool thorough = now_ns - stream->checked_ns >= LONGEST_PAUSE_NS;
    if (thorough)
        stream->checked_ns = now_ns;
    enum kiln_progress progress =
        stream->queue.context->backend->progress(&stream->queue, thorough);
    if (progress == KILN_PROGRESS_RUNNING)
        return false;
    stream->awaited_since_ns = 0;
    queue_finished(&stream->queue, progress == KILN_PROGRESS_ENDED);
    return true;
}

uint64_t kiln_device_context_poll(struct kiln_device_context *context)
{
    uint64_t now_ns = kiln_now_ns();
    uint64_t youngest_ns = UINT64_MAX;
    for (struct kiln_stream *stream = context->streams; stream; stream = stream->next)
        if (stream->awaited_since_ns && !report_end(stream, now_ns))
            youngest_ns = KILN_MIN(youngest_ns, now_ns - stream->awaited_since_ns);
    if (youngest_ns == UINT64_MAX)
        return 0;
    return KILN_CLAMP(youngest_ns / PAUSES_IN_AN_AGE, SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
}

void kiln_stream_drain(struct kiln_stream *stream)
{
    kiln_stream_meter_fetch(stream);
    struct kiln_error err;
    if (!is_idle(stream) && stream->queue.context->backend->wait(&stream->queue, &err) != KILN_OK)
        kiln_stream_fail(stream, &err);
    atomic_store(&stream->ended, stream->enqueued);
    kiln_stream_meter_read(stream);
}

enum kiln_status kiln_stream_wait(struct kiln_stream *stream, struct kiln_error *err)
{
    kiln_stream_drain(stream);
    kiln_stream_shed(stream); /* an encoder may allocate next */
    if (kiln_stream_failed(stream))
        *err = stream->error;
    return stream->error.status;
}

void kiln_stream_reset(struct kiln_stream *stream)
{
    kiln_stream_unmap_all(stream);
    kiln_stream_drain(stream);
    if (kiln_stream_failed(stream))
        kiln_stream_forget_tables(stream); /* an upload may not have happened */
    while (stream->held) {
        struct kiln_buffer *buffer = stream->held;
        stream->held = buffer->next;
        kiln_buffer_pool_give(buffer);
    }
    kiln_buffer_pool_bound(stream->queue.context, 0);
    stream->error.status = KILN_OK;
}
