/* What follows a fault: which jobs are tried again, who is to blame, and how long to back off. */
#include "workers/front/front.h"

#include <stdio.h>

enum {
    /* A job is to blame once it has been through a crash before and then crashes a host alone.
     * The other two bounds end jobs that are never alone, or that get their hosts killed. */
    CRASHES_ALONE = 2,
    MAX_CRASHES = 3,
    MAX_ATTEMPTS = 8,

    /* Failed starts in a row that make a post count as failed. */
    FAILURES_AFTER_SUCCESS = 2,
    FAILURES_FROM_OUTSIDE = 8,
};

#define STABLE_AFTER_NS (10 * KILN_NS_PER_SECOND)

static uint64_t back_off_ns(uint32_t count, uint64_t first_ns, uint64_t most_ns)
{
    return count == 0 ? 0 : KILN_MIN(first_ns << KILN_MIN(count - 1, 16), most_ns);
}

static void record_error(struct kiln_pool *pool, uint64_t devices, const struct kiln_error *err)
{
    KILN_FOREACH_DEVICE (device, devices) {
        struct kiln_device_record *record = &pool->devices[device];
        snprintf(record->last_error, sizeof record->last_error, "%s", err->detail);
    }
}

void kiln_post_note_start_failure(struct kiln_pool *pool, struct kiln_post *post,
                                  const struct kiln_error *err, bool from_outside)
{
    post->error = *err;
    post->recycling = false;
    post->start_failures++;
    uint32_t allowed = post->generation > 0 ? FAILURES_AFTER_SUCCESS : 1;
    post->failed |= post->start_failures >= (from_outside ? FAILURES_FROM_OUTSIDE : allowed);
    uint64_t wait_ns = back_off_ns(post->start_failures, (from_outside ? 25 : 250) * KILN_NS_PER_MS,
                                   30 * KILN_NS_PER_SECOND);
    post->retry_ns = kiln_now_ns() + wait_ns;
    kiln_supervisor_poke(pool);

    if (!post->trial) {
        record_error(pool, post->devices, err);
        KILN_FOREACH_DEVICE (device, post->devices)
            pool->devices[device].counters.start_failures++;
    }
    struct kiln_device_names names = kiln_inventory_name(&pool->inventory, post->devices);
    kiln_pool_log(pool, KILN_LOG_ERROR, "context_failed", "The %s %s on %s did not start: %s",
                  post->trial ? "trial context beside" : "context", post->id, names.text,
                  err->detail);
}

static void judge(struct kiln_task *task, const struct kiln_host *host, bool alone, uint64_t now_ns)
{
    struct kiln_pool *pool = task->pool;
    bool crashed = host->loss == KILN_LOSS_CRASH;
    kiln_task_unseat(task, NULL, now_ns);
    task->crashes += crashed;

    bool to_blame = alone && crashed && task->crashes >= CRASHES_ALONE;
    bool worn_out = task->crashes >= MAX_CRASHES || task->attempts >= MAX_ATTEMPTS;
    if (to_blame || (alone && worn_out))
        kiln_account_strike(pool, task->account, now_ns);
    if (to_blame || worn_out) {
        struct kiln_error err;
        kiln_fail(&err, KILN_DEVICE_FAULT,
                  "The job was tried %u times and ended its worker's process each time, so it "
                  "would fail again. The last one %s",
                  task->attempts, alone ? host->cause : "ran other jobs too.");
        kiln_task_fail(task, &err);
    }
    if (to_blame || worn_out || (task->answered && !crashed)) {
        TAILQ_INSERT_TAIL(&pool->spent, task, link);
        return;
    }
    /* A job that nobody waits for is tried too, or hanging up would escape the blame. */
    if (task->answered)
        task->deadline_ns = now_ns + pool->options.hang_timeout_ms * KILN_NS_PER_MS;
    pool->devices[task->device].counters.retries++;
    task->suspect |= host->loss != KILN_LOSS_HANG;
    kiln_task_enqueue(task);
}

static void end_crew(struct kiln_pool *pool, struct kiln_crew *crew, const struct kiln_error *err,
                     uint64_t now_ns)
{
    struct kiln_post *post = crew->post;
    if (crew == post->crew && !pool->stopping) {
        if (crew->state == KILN_CREW_STARTING) {
            kiln_post_note_start_failure(pool, post, err, crew->host->loss == KILN_LOSS_OUTSIDE);
        } else if (crew->state == KILN_CREW_READY) {
            post->losses = now_ns < crew->since_ns + STABLE_AFTER_NS ? post->losses + 1 : 1;
            post->retry_ns =
                now_ns + back_off_ns(post->losses - 1, 25 * KILN_NS_PER_MS, KILN_NS_PER_SECOND);
        }
    }
    kiln_crew_advance(pool, crew, KILN_CREW_GONE);
}

void kiln_recover_from_loss(struct kiln_pool *pool, struct kiln_host *host, uint64_t now_ns)
{
    struct kiln_error err;
    kiln_fail(&err, KILN_DEVICE_FAULT, "The host %s", host->cause);
    record_error(pool, host->devices, &err);
    KILN_FOREACH_DEVICE (device, host->devices) {
        pool->devices[device].counters.faults++;
        pool->devices[device].counters.hangs += host->loss == KILN_LOSS_HANG;
    }

    uint32_t aboard = 0;
    struct kiln_crew *crew;
    TAILQ_FOREACH (crew, &pool->crews, link)
        aboard += crew->host == host ? kiln_crew_running(crew) : 0;
    TAILQ_FOREACH (crew, &pool->crews, link) {
        if (crew->host != host)
            continue;
        for (uint32_t i = 0; i < crew->worker_count * crew->streams; i++) {
            struct kiln_task *task = crew->workers[i / crew->streams].slots[i % crew->streams];
            if (task)
                judge(task, host, aboard == 1, now_ns);
        }
        end_crew(pool, crew, &err, now_ns);
    }
}
