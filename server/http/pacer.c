#include "server/http/pacer.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    BURST_NS = 20000000, /* of reading that is saved up, so a lull or a lone refusal never waits */
};

struct kiln_pacer {
    double ns_per_byte;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t filled;
    uint64_t booked_until_ns;
    STAILQ_HEAD(, kiln_turn) held;
    bool stopping;
};

/* Waits until the first turn is due. NULL when it is time to end. */
static struct kiln_turn *next_turn(struct kiln_pacer *pacer)
{
    pthread_mutex_lock(&pacer->lock);
    while (STAILQ_EMPTY(&pacer->held) && !pacer->stopping)
        pthread_cond_wait(&pacer->filled, &pacer->lock);
    struct kiln_turn *turn = STAILQ_FIRST(&pacer->held);
    if (turn) {
        struct timespec due = kiln_timespec(turn->due_ns);
        while (!pacer->stopping && kiln_now_ns() < turn->due_ns)
            pthread_cond_clockwait(&pacer->filled, &pacer->lock, CLOCK_MONOTONIC, &due);
        STAILQ_REMOVE_HEAD(&pacer->held, link);
    }
    pthread_mutex_unlock(&pacer->lock);
    return turn;
}

static void *run_pacer(void *pacer)
{
    pthread_setname_np(pthread_self(), "kiln-pacer");
    for (struct kiln_turn *turn; (turn = next_turn(pacer));)
        turn->resume(turn->user);
    return NULL;
}

struct kiln_pacer *kiln_pacer_create(uint64_t bytes_per_second)
{
    struct kiln_pacer *pacer = malloc(sizeof *pacer);
    if (!pacer)
        return NULL;
    *pacer = (struct kiln_pacer){.ns_per_byte = 1e9 / (double)bytes_per_second,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .filled = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&pacer->held);
    if (pthread_create(&pacer->thread, NULL, run_pacer, pacer) == 0)
        return pacer;
    free(pacer);
    return NULL;
}

uint64_t kiln_pacer_book(struct kiln_pacer *pacer, uint64_t bytes, uint64_t now_ns)
{
    pthread_mutex_lock(&pacer->lock);
    uint64_t due_ns = KILN_MAX(pacer->booked_until_ns, now_ns - KILN_MIN(now_ns, BURST_NS));
    due_ns = KILN_MIN(due_ns, now_ns + KILN_LONGEST_TURN_NS);
    pacer->booked_until_ns = due_ns + (uint64_t)((double)bytes * pacer->ns_per_byte);
    pthread_mutex_unlock(&pacer->lock);
    return due_ns;
}

void kiln_pacer_hold(struct kiln_pacer *pacer, struct kiln_turn *turn)
{
    pthread_mutex_lock(&pacer->lock);
    bool is_held = !pacer->stopping;
    if (is_held) {
        STAILQ_INSERT_TAIL(&pacer->held, turn, link);
        pthread_cond_signal(&pacer->filled);
    }
    pthread_mutex_unlock(&pacer->lock);
    if (!is_held)
        turn->resume(turn->user);
}

void kiln_pacer_stop(struct kiln_pacer *pacer)
{
    pthread_mutex_lock(&pacer->lock);
    pacer->stopping = true;
    pthread_cond_signal(&pacer->filled);
    pthread_mutex_unlock(&pacer->lock);
    pthread_join(pacer->thread, NULL);
}

void kiln_pacer_destroy(struct kiln_pacer **pacer)
{
    free(*pacer);
    *pacer = NULL;
}
