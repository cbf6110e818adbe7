/* Threads for the slow CPU stages of jobs, so that those use every core and stall no worker. */
#ifndef KILN_WORKERS_HOST_CODEC_POOL_H
#define KILN_WORKERS_HOST_CODEC_POOL_H

#include <stdint.h>
#include <sys/queue.h>

/* The caller's, and in the pool's hands until `run` is called. */
struct kiln_chore {
    void (*run)(void *user);
    void *user;
    STAILQ_ENTRY(kiln_chore) link;
};

struct kiln_codec_pool;

/* NULL on failure. */
struct kiln_codec_pool *kiln_codec_pool_create(uint32_t threads);

/* Any thread. Chores start in the order of their posting; the workers' slots bound their number. */
void kiln_codec_pool_post(struct kiln_codec_pool *pool, struct kiln_chore *chore);

/* Runs the chores that are left first. */
void kiln_codec_pool_destroy(struct kiln_codec_pool **pool);

#endif
