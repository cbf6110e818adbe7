#include "core/device/opencl/opencl_watcher.h"

#include <stdlib.h>

enum {
    PAUSE_NS = 50000
};

struct watch {
    cl_event event;
    struct kiln_queue *queue;
    struct watch *next;
};

struct kiln_opencl_watcher {
    const struct kiln_opencl *cl;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct watch *arrivals;
    bool stopping;
};

/* Adds the arrivals to the thread's own list. False when it is time to stop. */
static bool await_work(struct kiln_opencl_watcher *watcher, struct watch **pending)
{
    pthread_mutex_lock(&watcher->lock);
    while (!*pending && !watcher->arrivals && !watcher->stopping)
        pthread_cond_wait(&watcher->changed, &watcher->lock);
    struct watch **end = pending;
    while (*end)
        end = &(*end)->next;
    *end = watcher->arrivals;
    watcher->arrivals = NULL;
    pthread_mutex_unlock(&watcher->lock);
    return *pending != NULL;
}

static void report_ended(const struct kiln_opencl *cl, struct watch **link)
{
    while (*link) {
        struct watch *watch = *link;
        cl_int state = CL_QUEUED;
        cl_int result = cl->clGetEventInfo(watch->event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                           sizeof state, &state, NULL);
        if (result == CL_SUCCESS && state > CL_COMPLETE) {
            link = &watch->next;
            continue;
        }
        *link = watch->next;
        (void)cl->clReleaseEvent(watch->event);
        watch->queue->finished(watch->queue, result == CL_SUCCESS && state == CL_COMPLETE);
        free(watch);
    }
}

static void *run(void *argument)
{
    struct kiln_opencl_watcher *watcher = argument;
    struct watch *pending = NULL;
    while (await_work(watcher, &pending)) {
        report_ended(watcher->cl, &pending);
        if (pending)
            (void)nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return NULL;
}

enum kiln_status kiln_opencl_watcher_create(const struct kiln_opencl *cl,
                                            struct kiln_opencl_watcher **out,
                                            struct kiln_error *err)
{
    struct kiln_opencl_watcher *watcher = malloc(sizeof *watcher);
    *out = NULL;
    if (!watcher)
        return kiln_fail_memory(err);
    *watcher = (struct kiln_opencl_watcher){
        .cl = cl, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&watcher->thread, NULL, run, watcher) != 0) {
        free(watcher);
        return kiln_fail(err, KILN_INTERNAL,
                         "A thread could not start. Check the limit on threads.");
    }
    *out = watcher;
    return KILN_OK;
}

void kiln_opencl_watcher_destroy(struct kiln_opencl_watcher **watcher_pointer)
{
    struct kiln_opencl_watcher *watcher = *watcher_pointer;
    if (!watcher)
        return;
    pthread_mutex_lock(&watcher->lock);
    watcher->stopping = true;
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    pthread_join(watcher->thread, NULL);
    pthread_cond_destroy(&watcher->changed);
    pthread_mutex_destroy(&watcher->lock);
    free(watcher);
    *watcher_pointer = NULL;
}

enum kiln_status kiln_opencl_watch(struct kiln_opencl_watcher *watcher, cl_event event,
                                   struct kiln_queue *queue, struct kiln_error *err)
{
    struct watch *watch = malloc(sizeof *watch);
    if (!watch)
        return kiln_fail_memory(err);
    pthread_mutex_lock(&watcher->lock);
    *watch = (struct watch){event, queue, watcher->arrivals};
    watcher->arrivals = watch;
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    return KILN_OK;
}
