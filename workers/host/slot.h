/* A worker's slots. Each has a stream, and takes one job at a time through its stages. */
#ifndef KILN_WORKERS_HOST_SLOT_H
#define KILN_WORKERS_HOST_SLOT_H

#include "workers/codec/lease.h"
#include "workers/host/codec_pool.h"
#include "workers/host/worker.h"
#include "workers/ipc/wire.h"
#include "workers/pool.h"

#ifdef KILN_FAULT_INJECTION
#include "core/device/backend.h"
#endif

#include <pthread.h>
#include <stdatomic.h>

/* While a codec thread has the job, the worker touches only `cancelled`. */
struct kiln_slot {
    struct kiln_host_worker *worker;
    uint8_t index;
    struct kiln_stream *stream;
    struct kiln_codec_pool *codec_pool; /* NULL where the worker runs every stage itself */
    struct kiln_run_request run;
    struct kiln_job *job;
    struct kiln_codec_lease lease;
    enum kiln_job_next next;
    bool awaits_grant;
    atomic_bool cancelled;
    struct kiln_stop stop;
    uint64_t next_look_ns; /* for a cancel, where the job occupies the worker's thread */
    struct kiln_work_item work_item;

    struct kiln_job_usage usage;
    uint64_t worked_since_ns; /* or, in a codec pool's queue, waited since */
};

struct kiln_host_worker {
    struct kiln_worker_setup setup;
    pthread_t thread;
    struct kiln_device_context *context;
    struct kiln_codec_pool *spare_codec_pool; /* one thread, so the spare slot waits for none */
    int resume[2];  /* a pipe, on which other threads give the index of a slot that can go on */
    uint32_t ready; /* a bit for each slot that the worker itself has found able to go on */
    uint32_t busy;  /* a bit for each slot with a job */
    bool trim_wanted;
    uint32_t trim_after; /* a bit for each slot whose job must end before that trim */
    uint64_t trims;
#ifdef KILN_FAULT_INJECTION
    struct kiln_backend faulty_backend;
#endif
    struct kiln_run_request incoming;
    struct kiln_slot slots[];
};

/* Adds the context's figures. If the front is gone, or the context is lost, the process ends. */
void kiln_host_worker_send(struct kiln_host_worker *worker, struct kiln_worker_event *event,
                           const struct kiln_fds *fds);

/* Takes the requests that have arrived, without waiting. For a worker with one slot, from inside
 * that slot's job. */
void kiln_host_worker_take_pending(struct kiln_host_worker *worker);

/* Starts the job of `run`. */
void kiln_slot_start(struct kiln_slot *slot);

/* Takes the job as far as it can go without waiting. */
void kiln_slot_resume(struct kiln_slot *slot);

#endif
