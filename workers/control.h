/* Seeing and changing the devices and contexts of a live pool. */
#ifndef KILN_WORKERS_CONTROL_H
#define KILN_WORKERS_CONTROL_H

#include "core/base/bytes.h"
#include "core/device/context.h"
#include "workers/pool.h"

enum kiln_state {
    KILN_STATE_AVAILABLE, /* a device without contexts */
    KILN_STATE_READY,
    KILN_STATE_DRAINING,
    KILN_STATE_RECOVERING, /* being built, for the first time or again */
    KILN_STATE_FAILED,
    KILN_STATE_COUNT,
};

const char *kiln_state_name(enum kiln_state state);

/* Since the pool began. */
struct kiln_device_counters {
    uint64_t jobs_done;
    uint64_t faults;   /* hosts that crashed, hung or lost a context */
    uint64_t hangs;    /* of those faults */
    uint64_t retries;  /* jobs that were tried again after a fault */
    uint64_t recycles; /* contexts rebuilt on request, or for their jobs or age */
    uint64_t start_failures;
    uint64_t evictions;      /* jobs that were stopped because another tenant needed their memory */
    uint64_t memory_retries; /* jobs that ran again after the pools were trimmed */
};

struct kiln_device_view {
    struct kiln_device device;
    enum kiln_state state;
    char last_error[400];  /* empty if there was none */
    uint64_t pooled_bytes; /* device memory that its workers hold */
    struct kiln_device_counters counters;
};

struct kiln_context_view {
    char id[KILN_CONTEXT_ID_BYTES];
    uint64_t devices;                  /* the snapshot has the devices in the inventory's order */
    char tenant[KILN_TENANT_ID_BYTES]; /* empty unless it is dedicated */
    enum kiln_state state;
    uint32_t generation; /* 1 when first ready */
    int pid;             /* of its host; 0 while it has none */
    uint32_t workers;
    struct kiln_device_context_stats stats; /* summed over its workers */
    uint32_t jobs_running;
    uint64_t jobs_done; /* by all generations */
};

struct kiln_tenant_view {
    char id[KILN_TENANT_ID_BYTES];
    uint32_t queued;
    uint32_t running;
    uint64_t bytes; /* of bodies and replies in flight */
    uint64_t jobs_done;
    uint64_t cost_ns; /* workers' time that its jobs were charged */
    uint64_t faults;  /* jobs of its own that ended a host */
    bool slowed;      /* for those faults: its jobs run one at a time, in a host apart */
};

struct kiln_snapshot {
    uint32_t queued;
    uint32_t running;
    uint32_t hosts;
    uint64_t queued_bytes;
    uint64_t decoded_bytes; /* set aside for running jobs */

    uint32_t device_count;
    struct kiln_device_view devices[KILN_MAX_DEVICES];
    uint32_t context_count;
    struct kiln_context_view *contexts;
    uint32_t tenant_count; /* those that the pool has met, unless removed */
    struct kiln_tenant_view *tenants;
};

/* One consistent picture, or NULL without memory. The caller passes it to free(). */
struct kiln_snapshot *kiln_pool_snapshot(struct kiln_pool *pool);

/* All zero for a tenant that the pool has not met, or that was removed. */
struct kiln_tenant_view kiln_pool_view_tenant(struct kiln_pool *pool, const char *id);

struct kiln_tenant_cost {
    char id[KILN_TENANT_ID_BYTES];
    uint64_t cost_ns;
};

/* Appends a struct kiln_tenant_cost for each tenant that has been charged since the last call. */
void kiln_pool_collect_costs(struct kiln_pool *pool, struct kiln_bytes *out);

enum kiln_change_kind {
    KILN_ATTACH_DEVICE,
    KILN_DETACH_DEVICE, /* removes every context that includes it */
    KILN_RECYCLE_DEVICE,
    KILN_CREATE_CONTEXT,
    KILN_RECYCLE_CONTEXT,
    KILN_DELETE_CONTEXT,
};

/* Strings are copied. */
struct kiln_change {
    enum kiln_change_kind kind;
    const char *id; /* of the device or context; when creating, NULL or "" picks one */

    const char *const *devices; /* of a context to create */
    uint32_t device_count;
    const char *tenant; /* NULL, or whom to dedicate it to; the caller checks that it exists */
    uint32_t workers;   /* when attaching; 0 for the pool's setting */

    /* Called exactly once if the change is accepted, when it is done or has failed: with
     * KILN_NOT_FOUND, KILN_CONFLICT, KILN_DRAINING, or KILN_NO_DEVICE if a context could not be
     * built. `id` is the device's or context's. Both arguments last for the call only. */
    void (*done)(void *user, const struct kiln_error *err, const char *id);
    void *user;
};

/* Changes that touch the same contexts run in the order of their calls. Fails at once with
 * KILN_INVALID_REQUEST, KILN_NOT_FOUND, KILN_OVERLOADED or KILN_DRAINING. */
KILN_MUST_CHECK enum kiln_status
kiln_pool_change(struct kiln_pool *pool, const struct kiln_change *change, struct kiln_error *err);

struct kiln_dedicated_context {
    char id[KILN_CONTEXT_ID_BYTES];
    char tenant[KILN_TENANT_ID_BYTES];
    uint64_t devices;
};

/* Replaces the plan of dedicated contexts, all or nothing. From now on a tenant in it never runs on
 * a shared context: its jobs wait while its own start, and get KILN_NO_DEVICE if it has none that
 * works. A planned context is built unless one of its devices was detached, and is tried again if
 * it fails. One that exists under that id is taken over, and one that leaves the plan is removed.
 *
 * `needs_shared` says which contexts make the pool ready: the shared ones, or the dedicated. */
KILN_MUST_CHECK enum kiln_status kiln_pool_dedicate(struct kiln_pool *pool,
                                                    const struct kiln_dedicated_context *plan,
                                                    size_t count, bool needs_shared,
                                                    struct kiln_error *err);

/* Fails the tenant's waiting jobs with KILN_UNAUTHORIZED, removes its contexts, and leaves it out
 * of snapshots. Running jobs finish. Later jobs are taken only if it was not dedicated. */
void kiln_pool_remove_tenant(struct kiln_pool *pool, const char *id);

/* Gives a removed tenant's id to a new tenant, which inherits no usage, faults or dedication. */
void kiln_pool_revive_tenant(struct kiln_pool *pool, const char *id);

#endif
