/* What the scheduler keeps for each tenant, and the table that finds it by id. */
#ifndef KILN_WORKERS_SCHEDULER_TENANT_H
#define KILN_WORKERS_SCHEDULER_TENANT_H

#include "workers/pool.h"
#include "workers/scheduler/accounting.h"
#include "workers/scheduler/blame.h"
#include "workers/scheduler/bytes.h"
#include "workers/scheduler/fair.h"

/* Each group of fields has one writer, which is named. It lives as long as its table. */
struct kiln_tenant_queue {
    /* queue.c */
    struct kiln_flow flow; /* first, so that a flow can be cast to its tenant */
    struct kiln_task_list tasks;
    uint32_t waiting; /* queued or deferred */
    uint32_t waiting_in_background;

    /* admission.c */
    atomic_uint uploads; /* bodies on their way, which count as places in the queue */
    uint64_t max_bytes;  /* from its latest limits; 0 for none */

    /* placement.c */
    uint32_t running;
    bool dedicated; /* its jobs run only in contexts of its own */
    uint32_t pins;  /* reasons to stay dedicated even without a context */

    /* memory.c */
    uint64_t granted_bytes;
    uint32_t long_grants;
    bool uses_reserve;

    uint64_t staying_bytes;         /* eviction.c, while it chooses */
    uint64_t trims_again_ns;        /* lifecycle.c; until then its tasks cause no trim */
    struct kiln_byte_count bytes;   /* bytes.c */
    struct kiln_tenant_usage usage; /* accounting.c */
    struct kiln_strikes strikes;    /* blame.c */
    struct kiln_arena *bodies;      /* the supervisor, while the tenant has contexts of its own */

    /* membership.c */
    bool removed;
    bool was_dedicated; /* when it was removed; that holds a pin */

    /* tenant.c */
    char id[KILN_TENANT_ID_BYTES];
    uint64_t serial; /* no other tenant has it, not even an earlier one with this id */
    struct kiln_tenant_queue *next_in_bucket;
    struct kiln_tenant_queue *next_charged;
    bool is_charged; /* in that list */
    TAILQ_ENTRY(kiln_tenant_queue) link;
};

struct kiln_tenant_table {
    struct kiln_tenant_queue *buckets[256];
    TAILQ_HEAD(, kiln_tenant_queue) all;
    struct kiln_tenant_queue *first_charged;
    uint32_t count;
    uint64_t last_serial;
};

void kiln_tenant_table_init(struct kiln_tenant_table *table);
void kiln_tenant_table_free(struct kiln_tenant_table *table);

/* NULL if there is none. */
struct kiln_tenant_queue *kiln_tenant_table_find(const struct kiln_tenant_table *table,
                                                 const char *id);

/* Finds the tenant, or adds it. An id of NULL is "". */
KILN_MUST_CHECK enum kiln_status kiln_tenant_table_get(struct kiln_tenant_table *table,
                                                       const char *id,
                                                       struct kiln_tenant_queue **out,
                                                       struct kiln_error *err);

/* The set of tenants whose costs are to be collected. Taking from an empty one gives NULL. */
void kiln_tenant_table_mark_charged(struct kiln_tenant_table *table,
                                    struct kiln_tenant_queue *tenant);
struct kiln_tenant_queue *kiln_tenant_table_take_charged(struct kiln_tenant_table *table);

#endif
