#include "server/stored/clerks.h"

#include "core/base/system.h"
#include "server/stored/ticker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLERK_COUNT = 4,
    POLL_MS = 200,   /* only other replicas' news needs polling for */
    STALL_MS = 1000, /* a failure this slow is not repeated for the errands behind it */
};

struct clerk {
    struct kiln_clerks *team;
    struct kiln_store *store;
    pthread_t thread;
};

struct kiln_clerks {
    struct kiln_stored *stored;
    struct clerk members[CLERK_COUNT];
    size_t started;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, kiln_errand) errands;
    uint64_t stalled_ns;
    bool is_stopping;
};

static enum kiln_status fail_stopping(struct kiln_error *err)
{
    return kiln_fail(err, KILN_DRAINING,
                     "The server is shutting down. Send the request again, to another if you can.");
}

/* With the lock. NULL once there will be no more. */
static struct kiln_errand *await_errand(struct kiln_clerks *clerks)
{
    for (;;) {
        struct kiln_errand *first = NULL;
        struct kiln_errand *errand = NULL;
        TAILQ_FOREACH (errand, &clerks->errands, link)
            if (!errand->is_taken && (!first || errand->due_ns < first->due_ns))
                first = errand;
        if (clerks->is_stopping || (first && first->due_ns <= kiln_now_ns()))
            return first;
        if (first)
            kiln_wait_until(&clerks->changed, &clerks->lock, first->due_ns);
        else
            pthread_cond_wait(&clerks->changed, &clerks->lock);
    }
}

/* With the lock, which it lets go of meanwhile. Returns whether the errand is done. */
static bool run_errand(struct clerk *clerk, struct kiln_errand *errand)
{
    struct kiln_clerks *clerks = clerk->team;
    uint64_t started_ns = kiln_now_ns();
    uint64_t errors = clerks->stored->store_errors;
    errand->is_taken = true;
    errand->due_ns = started_ns + POLL_MS * KILN_NS_PER_MS; /* unless news comes meanwhile */
    pthread_mutex_unlock(&clerks->lock);
    enum kiln_errand_next next = errand->run(errand, clerk->store);
    pthread_mutex_lock(&clerks->lock);
    errand->is_taken = false;
    uint64_t now_ns = kiln_now_ns();
    if (clerks->stored->store_errors != errors && now_ns - started_ns >= STALL_MS * KILN_NS_PER_MS)
        clerks->stalled_ns = now_ns;
    if (next == KILN_ERRAND_CONTINUES)
        errand->due_ns = now_ns;
    return next == KILN_ERRAND_DONE;
}

static void *run_clerk(void *argument)
{
    struct clerk *clerk = argument;
    struct kiln_clerks *clerks = clerk->team;
    pthread_setname_np(pthread_self(), "kiln-clerk");
    pthread_mutex_lock(&clerks->lock);
    for (struct kiln_errand *errand; (errand = await_errand(clerks));) {
        struct kiln_error refusal = {KILN_OK};
        if (clerks->is_stopping) {
            fail_stopping(&refusal);
        } else if (errand->due_ns >= clerks->stalled_ns) {
            if (!run_errand(clerk, errand))
                continue;
        } else if (kiln_now_ns() < errand->patient_until_ns) {
            errand->due_ns = kiln_now_ns() + POLL_MS * KILN_NS_PER_MS;
            continue;
        } else {
            kiln_stored_fail_unavailable(&refusal);
        }
        TAILQ_REMOVE(&clerks->errands, errand, link);
        pthread_mutex_unlock(&clerks->lock);
        errand->end(errand, refusal.status == KILN_OK ? NULL : &refusal);
        pthread_mutex_lock(&clerks->lock);
    }
    pthread_mutex_unlock(&clerks->lock);
    return NULL;
}

enum kiln_status kiln_clerks_start(struct kiln_stored *stored, struct kiln_error *err)
{
    struct kiln_clerks *clerks = stored->clerks = malloc(sizeof *clerks);
    if (!clerks)
        return kiln_fail_memory(err);
    *clerks = (struct kiln_clerks){
        .stored = stored, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&clerks->errands);
    for (; clerks->started < CLERK_COUNT; clerks->started++) {
        struct clerk *clerk = &clerks->members[clerks->started];
        clerk->team = clerks;
        if (kiln_store_create(&stored->options, &clerk->store, err) != KILN_OK ||
            kiln_thread_start(&clerk->thread, run_clerk, clerk, err) != KILN_OK)
            return err->status;
    }
    return KILN_OK;
}

void kiln_clerks_stop(struct kiln_clerks *clerks)
{
    if (!clerks)
        return;
    pthread_mutex_lock(&clerks->lock);
    clerks->is_stopping = true;
    pthread_cond_broadcast(&clerks->changed);
    pthread_mutex_unlock(&clerks->lock);
    while (clerks->started > 0)
        pthread_join(clerks->members[--clerks->started].thread, NULL);
}

void kiln_clerks_destroy(struct kiln_clerks **clerks)
{
    kiln_clerks_stop(*clerks);
    for (size_t i = 0; *clerks && i < CLERK_COUNT; i++)
        kiln_store_destroy(&(*clerks)->members[i].store);
    free(*clerks);
    *clerks = NULL;
}

void kiln_clerks_send(struct kiln_clerks *clerks, struct kiln_errand *errand, uint64_t max_errands)
{
    struct kiln_error refusal = {KILN_OK};
    uint64_t count = 0;
    const struct kiln_errand *other = NULL;
    pthread_mutex_lock(&clerks->lock);
    TAILQ_FOREACH (other, &clerks->errands, link)
        count += other->tenant == errand->tenant;
    if (clerks->is_stopping) {
        fail_stopping(&refusal);
    } else if (max_errands > 0 && count >= max_errands) {
        kiln_fail(&refusal, KILN_QUEUE_FULL,
                  "You have %" PRIu64 " requests about stored jobs in flight, which is your limit. "
                  "Wait for one to finish.",
                  count);
    } else {
        errand->due_ns = kiln_now_ns();
        errand->is_taken = false;
        TAILQ_INSERT_TAIL(&clerks->errands, errand, link);
        pthread_cond_broadcast(&clerks->changed);
    }
    pthread_mutex_unlock(&clerks->lock);
    if (refusal.status != KILN_OK)
        errand->end(errand, &refusal);
}

void kiln_clerks_notify(struct kiln_clerks *clerks, const char *job_id)
{
    struct kiln_errand *errand = NULL;
    pthread_mutex_lock(&clerks->lock);
    TAILQ_FOREACH (errand, &clerks->errands, link) {
        if (strcmp(errand->job_id, job_id) == 0) {
            errand->due_ns = kiln_now_ns();
            pthread_cond_broadcast(&clerks->changed);
        }
    }
    pthread_mutex_unlock(&clerks->lock);
}
