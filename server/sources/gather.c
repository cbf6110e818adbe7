#include "server/sources/gather.h"

#include "api/problem.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_AT_ONCE = 16
};

struct kiln_gather *kiln_gather_create(const struct kiln_fetch_order *order,
                                       const struct kiln_uploads *urls)
{
    uint32_t count = urls ? urls->count : 1;
    struct kiln_gather *gather = calloc(1, sizeof *gather + count * sizeof *gather->fetches);
    if (gather) {
        gather->count = count;
        gather->order = *order;
        gather->urls = urls;
        gather->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
    return gather;
}

/* With the lock, once the error is set. */
static void cancel_fetches(struct kiln_gather *gather)
{
    for (uint32_t i = 0; i < gather->started; i++)
        kiln_fetch_cancel(gather->order.sources, &gather->fetches[i]);
}

/* Whether a failure is the request's, and not that of one source. */
static bool ends_all(const struct kiln_gather *gather, enum kiln_status status)
{
    if (status == KILN_DEADLINE_EXCEEDED)
        return kiln_now_ns() >= gather->order.wanted.deadline_ns;
    return status == KILN_TOO_LARGE || kiln_problem_kind(status)->is_transient;
}

/* With the lock. */
static void take_in(struct kiln_gather *gather, const struct kiln_source *source)
{
    uint64_t max_bytes = gather->order.caller->quota.max_body_bytes;
    if (source->body)
        gather->bytes += kiln_body_span(source->body).size;
    if (gather->error.status != KILN_OK)
        return;
    if (ends_all(gather, source->error.status))
        gather->error = source->error;
    else if (gather->bytes > max_bytes)
        kiln_fail_too_large(&gather->error, max_bytes, gather->bytes,
                            "Together the sources have more than %" PRIu64
                            " bytes, which is the limit on a body. Send fewer at once.",
                            max_bytes);
    if (gather->error.status != KILN_OK)
        cancel_fetches(gather);
}

/* Takes the lock over, and lets go of it. */
static void go_on(struct kiln_gather *gather)
{
    while (gather->error.status == KILN_OK && gather->started < gather->count &&
           gather->waiting < MAX_AT_ONCE) {
        if (gather->urls)
            gather->order.wanted.url = kiln_uploads_name(gather->urls, gather->started);
        struct kiln_fetch *fetch = &gather->fetches[gather->started++];
        if (kiln_fetch_start(fetch, &gather->order))
            gather->waiting++;
        else
            take_in(gather, &fetch->source);
    }
    bool is_done = gather->waiting == 0;
    gather->duration_ns = kiln_now_ns() - gather->started_ns;
    pthread_mutex_unlock(&gather->lock);
    if (is_done)
        gather->done(gather->user);
}

static void on_fetched(struct kiln_fetch *fetch)
{
    struct kiln_gather *gather = fetch->user;
    pthread_mutex_lock(&gather->lock);
    gather->waiting--;
    take_in(gather, &fetch->source);
    go_on(gather);
}

void kiln_gather_start(struct kiln_gather *gather, void (*done)(void *user), void *user)
{
    gather->done = done;
    gather->user = user;
    gather->started_ns = kiln_now_ns();
    for (uint32_t i = 0; i < gather->count; i++) {
        gather->fetches[i].done = on_fetched;
        gather->fetches[i].user = gather;
    }
    pthread_mutex_lock(&gather->lock);
    go_on(gather);
}

void kiln_gather_cancel(struct kiln_gather *gather)
{
    pthread_mutex_lock(&gather->lock);
    if (gather->waiting > 0 && gather->error.status == KILN_OK) {
        kiln_fail_stopped(&gather->error);
        cancel_fetches(gather);
    }
    pthread_mutex_unlock(&gather->lock);
}

void kiln_gather_destroy(struct kiln_gather **gather)
{
    for (uint32_t i = 0; *gather && i < (*gather)->count; i++)
        kiln_body_release(&(*gather)->fetches[i].source.body);
    free(*gather);
    *gather = NULL;
}
