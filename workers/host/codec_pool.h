/* Threads for the slow CPU stages of jobs, so that those use every core and stall no worker. */
#ifndef KILN_WORKERS_HOST_CODEC_POOL_H
#define KILN_WORKERS_HOST_CODEC_POOL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* The caller's, and in the pool's hands until `run` is called. */
struct kiln_work_item {
    void (*run)(void *user);
    void *user;
    bool calls_process; /* so the thread mostly waits for a codec process */
    STAILQ_ENTRY(kiln_work_item) link;
};

struct kiln_codec_pool;

/* NULL on failure. It keeps that many cores busy, at a lower priority. The single thread of a spare
 * slot has the normal one. */
struct kiln_codec_pool *kiln_codec_pool_create(uint32_t cores);
struct kiln_codec_pool *kiln_codec_pool_create_spare(void);

/* Any thread. Work items start in the order of their arrival; the workers' slots bound their
 * number. */
void kiln_codec_pool_submit(struct kiln_codec_pool *pool, struct kiln_work_item *work_item);

/* Runs the work items that are left first. */
void kiln_codec_pool_destroy(struct kiln_codec_pool **pool);

#endif
