#include "server/sources/lane.h"

#include "core/base/system.h"
#include "server/sources/local.h"
#include "server/sources/loop.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    IDLE_MS = 30000
};

void kiln_lane_init(struct kiln_lane *lane, bool reads_files,
                    void (*finished)(struct kiln_source_transfer *transfer))
{
    *lane = (struct kiln_lane){.reads_files = reads_files,
                               .finished = finished,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .wake_fd = -1};
    TAILQ_INIT(&lane->queue);
}

static void finish(void *user, struct kiln_source_transfer *transfer)
{
    struct kiln_lane *lane = user;
    lane->load--; /* first, so that a client's next request finds this lane free */
    lane->finished(transfer);
}

/* The next transfer that anyone waits for, or NULL. */
static struct kiln_source_transfer *take(struct kiln_lane *lane)
{
    for (;;) {
        pthread_mutex_lock(&lane->lock);
        struct kiln_source_transfer *transfer = TAILQ_FIRST(&lane->queue);
        if (transfer)
            TAILQ_REMOVE(&lane->queue, transfer, in_lane);
        pthread_mutex_unlock(&lane->lock);
        if (!transfer || !transfer->is_abandoned)
            return transfer;
        finish(lane, transfer);
    }
}

static void clear_wake(const struct kiln_lane *lane)
{
    eventfd_t count;
    (void)eventfd_read(lane->wake_fd, &count);
}

static void read_files(struct kiln_lane *lane)
{
    struct pollfd wake = {.fd = lane->wake_fd, .events = POLLIN};
    do {
        clear_wake(lane);
        for (struct kiln_source_transfer *transfer; (transfer = take(lane));) {
            kiln_local_read(transfer);
            finish(lane, transfer);
        }
    } while (!lane->is_stopping && poll(&wake, 1, IDLE_MS) != 0);
}

static void run_downloads(struct kiln_lane *lane, struct kiln_download_loop *loop)
{
    uint64_t busy_ns = kiln_now_ns();
    while (!lane->is_stopping && kiln_now_ns() - busy_ns < IDLE_MS * KILN_NS_PER_MS) {
        for (struct kiln_source_transfer *next;
             kiln_download_loop_has_room(loop) && (next = take(lane));)
            kiln_download_loop_add(loop, next);
        if (atomic_exchange(&lane->has_abandoned, false))
            kiln_download_loop_sweep(loop);
        bool was_busy = lane->load > 0;
        bool is_woken = kiln_download_loop_turn(loop, IDLE_MS);
        if (is_woken)
            clear_wake(lane);
        if (was_busy || is_woken)
            busy_ns = kiln_now_ns();
    }
}

static enum kiln_status fail_exhausted(struct kiln_error *err)
{
    return kiln_fail(err, KILN_OVERLOADED,
                     "The server has no thread or descriptor left to fetch with. Try again soon.");
}

static void download(struct kiln_lane *lane)
{
    struct kiln_download_loop *loop = kiln_download_loop_create(lane->wake_fd, finish, lane);
    if (loop)
        run_downloads(lane, loop);
    for (struct kiln_source_transfer *transfer;
         (!loop || lane->is_stopping) && (transfer = take(lane));) {
        fail_exhausted(&transfer->result.error);
        finish(lane, transfer);
    }
    kiln_download_loop_destroy(&loop);
}

/* False if a transfer has come meanwhile. */
static bool retire(struct kiln_lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    bool is_idle = TAILQ_EMPTY(&lane->queue);
    if (is_idle)
        kiln_fd_close(&lane->wake_fd);
    pthread_mutex_unlock(&lane->lock);
    return is_idle;
}

static void *run(void *argument)
{
    struct kiln_lane *lane = argument;
    pthread_setname_np(pthread_self(), lane->reads_files ? "kiln-files" : "kiln-download");
    do
        (lane->reads_files ? read_files : download)(lane);
    while (!retire(lane));
    return NULL;
}

static void join(struct kiln_lane *lane)
{
    if (lane->is_joinable)
        pthread_join(lane->thread, NULL);
    lane->is_joinable = false;
}

/* With the lock. A thread that has retired needs it no more, so it can be joined. */
static enum kiln_status start(struct kiln_lane *lane, struct kiln_error *err)
{
    join(lane);
    lane->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    lane->is_joinable =
        lane->wake_fd >= 0 && kiln_thread_start(&lane->thread, run, lane, err) == KILN_OK;
    if (lane->is_joinable)
        return KILN_OK;
    kiln_fd_close(&lane->wake_fd);
    return fail_exhausted(err);
}

enum kiln_status kiln_lane_submit(struct kiln_lane *lane, struct kiln_source_transfer *transfer,
                                  struct kiln_error *err)
{
    pthread_mutex_lock(&lane->lock);
    enum kiln_status status = lane->wake_fd < 0 ? start(lane, err) : KILN_OK;
    if (status == KILN_OK) {
        if (TAILQ_EMPTY(&lane->queue))
            (void)eventfd_write(lane->wake_fd, 1);
        TAILQ_INSERT_TAIL(&lane->queue, transfer, in_lane);
        lane->load++;
    }
    pthread_mutex_unlock(&lane->lock);
    return status;
}

static void raise_flag(struct kiln_lane *lane, atomic_bool *flag)
{
    pthread_mutex_lock(&lane->lock);
    if (!atomic_exchange(flag, true) && lane->wake_fd >= 0)
        (void)eventfd_write(lane->wake_fd, 1);
    pthread_mutex_unlock(&lane->lock);
}

void kiln_lane_abandon(struct kiln_lane *lane, struct kiln_source_transfer *transfer)
{
    transfer->is_abandoned = true;
    raise_flag(lane, &lane->has_abandoned);
}

void kiln_lane_stop(struct kiln_lane *lane)
{
    raise_flag(lane, &lane->is_stopping);
    join(lane);
}
