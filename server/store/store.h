/* Where stored jobs live: SQLite or Redis, behind one table of functions. docs/stored-jobs.md
 * describes both formats.
 *
 * A struct kiln_store is one connection, for one thread at a time. Every call blocks, is atomic,
 * and connects first if need be, so a store that fails with KILN_STORE_UNAVAILABLE heals by being
 * called again. KILN_INVALID_REQUEST means that only an operator can help: the format is newer, or
 * the password is wrong. Errors may name paths and hosts, so those two are for the log alone. */
#ifndef KILN_SERVER_STORE_STORE_H
#define KILN_SERVER_STORE_STORE_H

#include "core/base/bytes.h"
#include "workers/pool.h"

#define KILN_STORE_FORMAT 1
#define KILN_STORED_ID_BYTES 33 /* 128 bits in hexadecimal, and the NUL */
#define KILN_REPLICA_BYTES 96
#define KILN_OUTCOME_BYTES 4096

/* The largest body or result. Redis takes no string beyond 512 MiB. */
#define KILN_STORE_MAX_CONTENT_BYTES (500 * KILN_MIB)

/* What a job's record counts for in the quota, so that empty jobs are bounded too. */
#define KILN_STORE_RECORD_BYTES 1024

enum kiln_stored_state {
    KILN_STORED_QUEUED,
    KILN_STORED_RUNNING,
    KILN_STORED_SUCCEEDED,
    KILN_STORED_FAILED,
    KILN_STORED_CANCELLED,
    KILN_STORED_STATE_COUNT,
};

struct kiln_stored_job {
    char id[KILN_STORED_ID_BYTES];
    enum kiln_stored_state state;
    int64_t sequence; /* rises with each job of its tenant */
    char route[80];
    int64_t created_ms; /* since 1970, by the store's clock */
    int64_t finished_ms;
    int64_t expires_ms;
    int64_t attempts;                 /* claims so far */
    char replica[KILN_REPLICA_BYTES]; /* of the last claim */
    int64_t bytes;                    /* of its tenant's quota */
    char outcome[KILN_OUTCOME_BYTES]; /* JSON, once it has succeeded or failed */
};

/* A request as its client sent it, which is the one form that every release understands. No text
 * is NULL. */
struct kiln_stored_request {
    const char *route;
    const char *query; /* percent-encoded, without the '?' */
    const char *content_type;
    const char *accept;
    struct kiln_span body;
};

struct kiln_new_job {
    const char *id;
    const char *tenant;
    struct kiln_stored_request request;
    const char *idempotency_key; /* "" for none */
    const char *fingerprint;     /* equal for requests that mean the same */
    int64_t quota_bytes;
    int64_t keep_ms; /* if it never ends */
};

/* The right to run a job. A later claim of the same job has a higher `attempt`, and voids this. */
struct kiln_claim {
    char tenant[KILN_TENANT_ID_BYTES];
    char id[KILN_STORED_ID_BYTES];
    int64_t attempt;
};

struct kiln_ending {
    enum kiln_stored_state state; /* succeeded or failed */
    const char *outcome;
    struct kiln_span result;
    int64_t quota_bytes;
    int64_t keep_ms;
};

struct kiln_job_page {
    int64_t before; /* a sequence number */
    size_t capacity;
    struct kiln_stored_job *jobs; /* filled newest first */
    size_t count;
    int64_t tenant_bytes;
};

/* A tenant's token bucket, which all replicas draw on. */
struct kiln_shared_rate {
    const char *tenant;
    double rate_per_second;
    uint64_t burst;
    uint64_t taken; /* by this replica, since it last said */
    double spent;   /* the answer: how far the bucket is from full; beyond `burst`, a debt */
};

struct kiln_store;

/* A job that has expired, or is another tenant's, is KILN_NOT_FOUND. So is a void claim. */
struct kiln_store_ops {
    /* Connects, and checks the format. */
    enum kiln_status (*check)(struct kiln_store *store, struct kiln_error *err);
    void (*destroy)(struct kiln_store *store);

    /* Durable on return. If the key is in use, *out is the job that has it, or the failure is
     * KILN_CONFLICT for another fingerprint. Otherwise it may be KILN_QUOTA_EXCEEDED. */
    enum kiln_status (*add)(struct kiln_store *store, const struct kiln_new_job *job,
                            struct kiln_stored_job *out, struct kiln_error *err);

    /* Unless `result` is NULL, a job that has succeeded appends its result there. */
    enum kiln_status (*get)(struct kiln_store *store, const char *tenant, const char *id,
                            struct kiln_stored_job *out, struct kiln_bytes *result,
                            struct kiln_error *err);
    enum kiln_status (*list)(struct kiln_store *store, const char *tenant,
                             struct kiln_job_page *page, struct kiln_error *err);

    /* Cancels a job that has not ended, and keeps its record for `keep_ms`. One that has ended is
     * removed, and out->id is then empty. */
    enum kiln_status (*discard)(struct kiln_store *store, const char *tenant, const char *id,
                                int64_t keep_ms, struct kiln_stored_job *out,
                                struct kiln_error *err);

    /* Appends the id, with its NUL, of each tenant that has jobs to run or being run. */
    enum kiln_status (*busy_tenants)(struct kiln_store *store, struct kiln_bytes *ids,
                                     struct kiln_error *err);

    /* Takes the oldest job that nobody holds, for a lease, or fails with KILN_NOT_FOUND. The
     * request lies in `buffer`, which the caller frees whatever the outcome. */
    enum kiln_status (*claim)(struct kiln_store *store, const char *tenant, struct kiln_claim *out,
                              struct kiln_stored_request *request, struct kiln_bytes *buffer,
                              struct kiln_error *err);

    /* Sets the job's state to queued or running, and makes the claim last `hold_ms` from now, at
     * most a lease. A hold that is not renewed gives the job back. */
    enum kiln_status (*hold)(struct kiln_store *store, const struct kiln_claim *claim,
                             enum kiln_stored_state state, int64_t hold_ms, struct kiln_error *err);

    /* Replaces the request with the result. KILN_QUOTA_EXCEEDED changes nothing, and is never the
     * answer to an empty result. */
    enum kiln_status (*finish)(struct kiln_store *store, const struct kiln_claim *claim,
                               const struct kiln_ending *ending, struct kiln_error *err);

    /* Removes a batch of expired jobs, and says whether there may be more. */
    enum kiln_status (*sweep)(struct kiln_store *store, bool *has_more, struct kiln_error *err);

    /* NULL in a store that replicas do not share. */
    enum kiln_status (*share_rates)(struct kiln_store *store, struct kiln_shared_rate *rates,
                                    size_t count, struct kiln_error *err);
};

/* The texts must outlive the store. */
struct kiln_store_options {
    const char *url;    /* redis://..., or "" or "sqlite" */
    const char *folder; /* SQLite's; "" if there is none to be had */
    const char *replica;
    int64_t lease_ms;
    bool never_creates; /* calls fail with KILN_NOT_FOUND until SQLite's file exists */
};

struct kiln_store {
    const struct kiln_store_ops *ops;
    struct kiln_store_options options;
};

/* Touches neither disk nor network. KILN_INVALID_REQUEST for a malformed URL. */
KILN_MUST_CHECK enum kiln_status kiln_store_create(const struct kiln_store_options *options,
                                                   struct kiln_store **out, struct kiln_error *err);
void kiln_store_destroy(struct kiln_store **store);

const char *kiln_stored_state_name(enum kiln_stored_state state);

/* KILN_STORED_STATE_COUNT if there is none. */
enum kiln_stored_state kiln_stored_state_find(const char *name);

static inline bool kiln_stored_job_has_ended(const struct kiln_stored_job *job)
{
    return job->state > KILN_STORED_RUNNING;
}

/* What the request counts for in the quota, until its job ends. */
int64_t kiln_stored_request_bytes(const struct kiln_stored_request *request);

#endif
