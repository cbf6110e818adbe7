/* What workers say. A host runs drivers and decoders on untrusted bytes, so nothing that it sends
 * is used unchecked, and one that talks nonsense is replaced. */
#include "workers/front/front.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Unsealed, the file could shrink, and reading it would then kill this process. */
static struct kiln_span map_reply(int fd, uint64_t bytes)
{
    struct stat file;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) != 0 ||
        (uint64_t)file.st_size != bytes)
        return (struct kiln_span){0};
    void *data = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    return data == MAP_FAILED ? (struct kiln_span){0} : (struct kiln_span){data, bytes};
}

static void take_reply(struct kiln_task *task, const struct kiln_report *report,
                       const struct kiln_fds *fds)
{
    struct kiln_outcome *outcome = &task->outcome;
    outcome->result = report->result;
    if (outcome->result.error.status != KILN_OK)
        return;
    if (task->offered_block && report->bytes <= task->offered_block->capacity) {
        task->reply_block = task->offered_block;
        task->offered_block = NULL;
        outcome->reply = (struct kiln_span){task->reply_block->data, report->bytes};
    } else if (fds->count == 1) {
        outcome->reply = map_reply(fds->items[0], report->bytes);
    }
    if (!outcome->reply.data)
        kiln_fail(&outcome->result.error, KILN_OVERLOADED,
                  "The server had no room for the reply of %" PRIu64 " bytes. Try again soon.",
                  report->bytes);
    kiln_bytes_held_add(task->pool, task->account, outcome->reply.size);
    task->pool->reply_bytes += outcome->reply.size;
    task->account->reply_bytes += outcome->reply.size;
}

/* Every pool on the device, whichever host it is in. */
static void trim_device(struct kiln_pool *pool, uint32_t device)
{
    struct kiln_crew *crew;
    TAILQ_FOREACH (crew, &pool->crews, link) {
        for (uint32_t i = 0; kiln_crew_can_work(crew) && i < crew->worker_count; i++) {
            struct kiln_worker *worker = &crew->workers[i];
            if (worker->device == device && !worker->trimming) {
                worker->trimming = true;
                pool->trims_pending++;
                kiln_worker_order(pool, worker, KILN_ORDER_TRIM, 0);
            }
        }
    }
}

static void retry_after_trim(struct kiln_pool *pool, struct kiln_task *task)
{
    pool->devices[task->device].counters.memory_retries++;
    kiln_task_unseat(task, NULL, kiln_now_ns());
    task->ran_out_of_memory = true;
    kiln_task_enqueue(task);
    trim_device(pool, task->device);
    kiln_supervisor_poke(pool);
}

static void on_result(struct kiln_pool *pool, struct kiln_task *task,
                      const struct kiln_report *report, const struct kiln_fds *fds)
{
    if (report->result.error.status == KILN_OUT_OF_MEMORY && !task->ran_out_of_memory &&
        !task->answered) {
        retry_after_trim(pool, task);
        return;
    }

    struct kiln_crew *crew = task->worker->crew;
    crew->jobs_done++;
    crew->post->jobs_done++;
    task->account->jobs_done++;
    pool->devices[task->device].counters.jobs_done++;
    if (crew->state != KILN_CREW_READY || crew->jobs_done == pool->options.recycle_after_jobs)
        kiln_supervisor_poke(pool);

    if (!task->answered) {
        take_reply(task, report, fds);
        kiln_task_answer(task);
    } else if (task->offered_block && report->bytes <= task->offered_block->capacity) {
        kiln_block_release(&task->offered_block, report->bytes);
    }
    kiln_task_unseat(task, report, kiln_now_ns());
    TAILQ_INSERT_TAIL(&pool->spent, task, link);
}

/* Ahead of tenants that have more jobs in slots, or a flood of large jobs would run one by one
 * before it. The first in line keeps its place, so that small jobs cannot keep a large one out. */
static void join_the_needy(struct kiln_pool *pool, struct kiln_task *task)
{
    struct kiln_task *other;
    TAILQ_FOREACH (other, &pool->needy, link) {
        if (other != TAILQ_FIRST(&pool->needy) &&
            other->account->running > task->account->running) {
            TAILQ_INSERT_BEFORE(other, task, link);
            return;
        }
    }
    TAILQ_INSERT_TAIL(&pool->needy, task, link);
}

static void on_need(struct kiln_pool *pool, struct kiln_task *task, uint64_t bytes)
{
    uint64_t bound = pool->options.max_decoded_bytes;
    if (bytes > bound) {
        struct kiln_error err;
        kiln_fail_too_large(&err, bound, bytes,
                            "The job needs %" PRIu64 " bytes for its pixels, and the server "
                            "allows %" PRIu64 ". Use a smaller image.",
                            bytes, bound);
        kiln_task_fail(task, &err);
    }
    if (task->called_off)
        return;
    pool->decoded_bytes -= task->decoded_bytes;
    task->decoded_bytes = 0;
    task->need_bytes = bytes;
    join_the_needy(pool, task);
}

static void on_ready(struct kiln_pool *pool, struct kiln_worker *worker)
{
    struct kiln_crew *crew = worker->crew;
    worker->ready = true;
    for (uint32_t i = 0; i < crew->worker_count; i++) {
        if (!crew->workers[i].ready)
            return;
    }
    if (crew->state == KILN_CREW_STARTING) {
        kiln_crew_advance(pool, crew, KILN_CREW_READY);
        kiln_post_crew_ready(pool, crew->post);
    }
}

static void on_not_started(struct kiln_pool *pool, struct kiln_crew *crew,
                           const struct kiln_error *err)
{
    if (crew->state != KILN_CREW_STARTING)
        return;
    kiln_crew_advance(pool, crew, KILN_CREW_STOPPING);
    kiln_post_note_start_failure(pool, crew->post, err, false);
}

/* False if the report makes no sense. */
static bool act_on(struct kiln_pool *pool, struct kiln_worker *worker, struct kiln_report *report,
                   const struct kiln_fds *fds)
{
    if (!kiln_report_vet(report, worker->crew->streams))
        return false;
    struct kiln_task *task = worker->slots[report->slot];
    worker->stats = report->stats;
    switch (report->kind) {
    case KILN_REPORT_READY:
        on_ready(pool, worker);
        return true;
    case KILN_REPORT_NOT_STARTED:
        on_not_started(pool, worker->crew, &report->result.error);
        return !worker->ready;
    case KILN_REPORT_NEED:
        if (!task || task->need_bytes > 0 || report->bytes == 0)
            return false;
        on_need(pool, task, report->bytes);
        return true;
    case KILN_REPORT_RESULT:
        if (task)
            on_result(pool, task, report, fds);
        return task != NULL;
    case KILN_REPORT_TRIMMED:
        pool->trims_pending -= worker->trimming;
        worker->trimming = false;
        return true;
    case KILN_REPORT_LOST:
        kiln_host_lose(pool, worker->endpoint.host, KILN_LOSS_CRASH, "lost a context: %s",
                       report->result.error.detail);
        return true;
    }
    return false;
}

static void on_closed(struct kiln_pool *pool, struct kiln_worker *worker)
{
    struct kiln_crew *crew = worker->crew;
    kiln_endpoint_close(pool, &worker->endpoint);
    if (crew->state < KILN_CREW_STOPPING) {
        kiln_host_lose(pool, crew->host, KILN_LOSS_UNKNOWN, "closed a worker's socket");
        return;
    }
    for (uint32_t i = 0; i < crew->worker_count; i++) {
        if (crew->workers[i].endpoint.socket >= 0)
            return;
    }
    kiln_crew_advance(pool, crew, KILN_CREW_GONE);
}

void kiln_worker_listen(struct kiln_pool *pool, struct kiln_worker *worker)
{
    struct kiln_report report;
    struct kiln_fds fds;
    ssize_t size = kiln_wire_receive(worker->endpoint.socket, &report, sizeof report, &fds);
    if (size < 0)
        return;

    pthread_mutex_lock(&pool->lock);
    struct kiln_host *host = worker->endpoint.host;
    host->silent_checks = 0;
    if (size == 0)
        on_closed(pool, worker);
    else if (host->loss == KILN_LOSS_CRASH) /* what it computed since then is not to be trusted */
        kiln_endpoint_close(pool, &worker->endpoint);
    else if (size != sizeof report || !act_on(pool, worker, &report, &fds))
        kiln_host_lose(pool, host, KILN_LOSS_CRASH, "sent a report that makes no sense");
    kiln_dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
    kiln_fds_close(&fds);
}
