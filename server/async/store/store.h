/* Where stored jobs, tenants and usage live: SQLite or Redis, behind one table of functions.
 * docs/contributing/store-formats.md describes both formats.
 *
 * Jobs, contexts, rates and usage are filed under the name of their tenant's account, and that is
 * what their `tenant` holds (see kiln_account_name).
 *
 * A struct kiln_store is one connection, for one thread at a time. Every call blocks, is atomic,
 * and moves at most one piece of a body or result (see pieces.h), so none takes long. It connects
 * first if need be, so a store that fails with KILN_STORE_UNAVAILABLE may simply be called again.
 * KILN_INVALID_REQUEST means that only an operator can help: the format is newer, or the password
 * is wrong. Those two errors may name paths and hosts, so they are only for the log. */
#ifndef KILN_SERVER_ASYNC_STORE_STORE_H
#define KILN_SERVER_ASYNC_STORE_STORE_H

#include "core/base/bytes.h"
#include "server/async/store/data_dir.h"
#include "workers/pool.h"

#define KILN_STORE_FORMAT 1
#define KILN_STORED_ID_BYTES 33 /* 128 bits in hexadecimal, and the NUL */
#define KILN_CONTENT_NAME_BYTES (KILN_STORED_ID_BYTES + 24)
#define KILN_ACCOUNT_BYTES (KILN_TENANT_ID_BYTES + 11)
#define KILN_STORED_KEY_ID_BYTES 16
#define KILN_ROUTE_BYTES 80
#define KILN_REPLICA_BYTES 96
#define KILN_OUTCOME_BYTES 4096

/* Of every piece of a body or result but the last. It is part of the format. */
#define KILN_PIECE_BYTES KILN_MIB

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

/* A job's body until it ends, and then its result. A name is never used for other bytes. */
struct kiln_content {
    char name[KILN_CONTENT_NAME_BYTES];
    int64_t bytes;
};

struct kiln_piece {
    struct kiln_content content;
    int64_t number; /* from 0 */
    struct kiln_span data;
    bool is_last;
};

struct kiln_stored_job {
    char id[KILN_STORED_ID_BYTES];
    enum kiln_stored_state state;
    int64_t sequence; /* rises with each job of its tenant */
    char route[KILN_ROUTE_BYTES];
    int64_t created_ms; /* since 1970, by the store's clock */
    int64_t finished_ms;
    int64_t expires_ms;
    int64_t attempts;                 /* claims so far */
    int64_t interruptions;            /* claims that ran out, rather than being given back */
    char replica[KILN_REPLICA_BYTES]; /* of the last claim */
    int64_t bytes;                    /* of its tenant's quota */
    struct kiln_content content;
    char outcome[KILN_OUTCOME_BYTES];      /* JSON, once it has succeeded or failed */
    char key_id[KILN_STORED_KEY_ID_BYTES]; /* only `claim` fills this in */
};

/* A request as its client sent it, which is the one form that every release understands. No text
 * is NULL. */
struct kiln_saved_request {
    const char *route;
    const char *query; /* percent-encoded, without the '?' */
    const char *content_type;
    const char *accept;
    struct kiln_span body;
};

struct kiln_new_job {
    const char *id;
    const char *tenant;
    struct kiln_saved_request request;
    const char *idempotency_key; /* "" for none */
    const char *fingerprint;     /* equal for requests that mean the same */
    int64_t quota_bytes;
    int64_t keep_ms;                       /* if it never ends */
    char key_id[KILN_STORED_KEY_ID_BYTES]; /* of the key that sent it, if any */
};

/* The right to run a job. A later claim of the same job voids this: it has a higher `attempt`, or,
 * if the store lost this one in a crash, another `replica`. */
struct kiln_claim {
    char tenant[KILN_ACCOUNT_BYTES];
    char id[KILN_STORED_ID_BYTES];
    int64_t attempt;
    char replica[KILN_REPLICA_BYTES];
};

enum kiln_hold {
    KILN_HOLD_QUEUED,
    KILN_HOLD_RUNNING,
    KILN_HOLD_GIVEN_BACK, /* only a pause before the next claim, whose end is no interruption */
};

struct kiln_ending {
    enum kiln_stored_state state; /* succeeded or failed */
    const char *outcome;
    int64_t quota_bytes;
    int64_t keep_ms;
    const struct kiln_span *result; /* one after another */
    size_t result_count;
};

struct kiln_job_page {
    int64_t before; /* a sequence number */
    size_t capacity;
    struct kiln_stored_job *jobs; /* filled newest first */
    size_t count;
    int64_t tenant_bytes;
};

struct kiln_watched_job {
    const char *id;
    bool is_pending; /* the answer: it is there, and has not ended */
};

struct kiln_stored_backlog {
    char tenant[KILN_ACCOUNT_BYTES];
    int64_t jobs; /* that have not ended */
};

/* The removal of all the jobs that a tenant had when it began. Starts zeroed. */
struct kiln_purge {
    int64_t last_sequence;
    int64_t removed;
    bool is_complete;
};

/* A context that was dedicated to a tenant through the API. */
struct kiln_stored_context {
    char id[KILN_CONTEXT_ID_BYTES];
    char tenant[KILN_ACCOUNT_BYTES];
    char devices[256]; /* ids, joined by commas */
};

/* What this replica has taken from a tenant's token bucket, which all replicas draw on. */
struct kiln_rate_draw {
    const char *tenant;
    double rate_per_second;
    uint64_t burst;
    uint64_t tokens;
};

/* Such a bucket, as its last draw left it. */
struct kiln_rate_bucket {
    char tenant[KILN_ACCOUNT_BYTES];
    double spent; /* how far from full; beyond `burst`, a debt */
    uint64_t burst;
    int64_t age_ms;
};

/* A reader's place among the tenants' records. Each write gets a higher revision. */
struct kiln_tenant_feed {
    int64_t after;           /* the revision that has been read up to */
    struct kiln_bytes texts; /* the id and the record of each that was read, each with its NUL */
    int64_t last_revision;   /* in the store; 0 if it has no record */
    int64_t total;           /* of records in the store */
};

struct kiln_feed_entry {
    const char *id;
    const char *record;
};

enum kiln_used {
    KILN_USED_SUCCEEDED,
    KILN_USED_FAILED,
    KILN_USED_REFUSED,
    KILN_USED_BYTES_IN,
    KILN_USED_BYTES_OUT,
    KILN_USED_WORKER_NS,
    KILN_USED_COUNT,
};

struct kiln_usage_day {
    char account[KILN_ACCOUNT_BYTES];
    int64_t day; /* since 1970, in UTC */
    int64_t counts[KILN_USED_COUNT];
};

struct kiln_key_use {
    char tenant[KILN_TENANT_ID_BYTES]; /* its id, as no two accounts have the same key */
    char key_id[KILN_STORED_KEY_ID_BYTES];
    int64_t used_ms; /* since 1970 */
};

struct kiln_usage_batch {
    const char *writer; /* no other process has this name, not even an earlier one */
    int64_t sequence;   /* from 1, and higher for each of the writer's batches */
    const struct kiln_usage_day *days;
    size_t day_count;
    const struct kiln_key_use *uses;
    size_t use_count;
};

struct kiln_store;

/* A job that has expired, or is another tenant's, is KILN_NOT_FOUND. So is a void claim. */
struct kiln_store_ops {
    /* Connects, and checks the format. */
    enum kiln_status (*check)(struct kiln_store *store, struct kiln_error *err);
    void (*destroy)(struct kiln_store *store);

    /* Writes a piece of the body, and with the last the job, which is durable on return. Until then
     * out->id is empty. If the key is in use, nothing is written: *out is the job that has it, or
     * the failure is KILN_CONFLICT for another fingerprint. Else it may be KILN_QUOTA_EXCEEDED. */
    enum kiln_status (*add)(struct kiln_store *store, const struct kiln_new_job *job,
                            const struct kiln_piece *piece, struct kiln_stored_job *out,
                            struct kiln_error *err);

    enum kiln_status (*get)(struct kiln_store *store, const char *tenant, const char *id,
                            struct kiln_stored_job *out, struct kiln_error *err);
    enum kiln_status (*list)(struct kiln_store *store, const char *tenant,
                             struct kiln_job_page *page, struct kiln_error *err);

    /* Looks at many jobs at once, whoever's they are. */
    enum kiln_status (*watch)(struct kiln_store *store, struct kiln_watched_job *jobs, size_t count,
                              struct kiln_error *err);

    /* Cancels a job that has not ended, and keeps its record for `keep_ms`. One that has ended is
     * removed, and out->id is then empty. */
    enum kiln_status (*discard)(struct kiln_store *store, const char *tenant, const char *id,
                                int64_t keep_ms, struct kiln_stored_job *out,
                                struct kiln_error *err);

    /* Appends a struct kiln_stored_backlog for each tenant that has one. */
    enum kiln_status (*backlogs)(struct kiln_store *store, struct kiln_bytes *out,
                                 struct kiln_error *err);

    /* Takes the oldest job that nobody holds, for a lease, or fails with KILN_NOT_FOUND. The
     * request lacks its body, and lies in `text`, which the caller frees whatever the outcome. */
    enum kiln_status (*claim)(struct kiln_store *store, const char *tenant,
                              struct kiln_stored_job *out, struct kiln_saved_request *request,
                              struct kiln_bytes *text, struct kiln_error *err);

    /* Makes the claim last `hold_ms` from now, which is at most a lease. */
    enum kiln_status (*hold)(struct kiln_store *store, const struct kiln_claim *claim,
                             enum kiln_hold kind, int64_t hold_ms, struct kiln_error *err);

    /* Writes a piece of the result, and with the last ends the job and drops its request.
     * KILN_QUOTA_EXCEEDED is never the answer to an empty result. */
    enum kiln_status (*finish)(struct kiln_store *store, const struct kiln_claim *claim,
                               const struct kiln_ending *ending, const struct kiln_piece *piece,
                               struct kiln_error *err);

    /* Appends a piece, if it is there. */
    enum kiln_status (*read_piece)(struct kiln_store *store, const char *content, int64_t number,
                                   struct kiln_bytes *out, struct kiln_error *err);

    /* Drops the pieces of a content unless it has its last. Left alone, they go after a minute. */
    enum kiln_status (*abandon)(struct kiln_store *store, const char *content,
                                struct kiln_error *err);

    /* Removes a batch of what has expired, and says whether there may be more. */
    enum kiln_status (*sweep)(struct kiln_store *store, bool *has_more, struct kiln_error *err);

    /* Removes a batch of the tenant's jobs, in any state. Call it until the purge is complete. */
    enum kiln_status (*purge)(struct kiln_store *store, const char *tenant,
                              struct kiln_purge *purge, struct kiln_error *err);

    /* Both are durable on return. Removing a context that is not there succeeds. */
    enum kiln_status (*put_context)(struct kiln_store *store,
                                    const struct kiln_stored_context *context,
                                    struct kiln_error *err);
    enum kiln_status (*remove_context)(struct kiln_store *store, const char *id,
                                       struct kiln_error *err);

    /* Appends each struct kiln_stored_context, in the order of their ids. It never makes a store,
     * and appends nothing if there is none, or the default folder was refused. */
    enum kiln_status (*list_contexts)(struct kiln_store *store, struct kiln_bytes *out,
                                      struct kiln_error *err);

    /* Appends the next page of records, oldest write first, and moves `after` past it. This and the
     * other reads below never make a store. */
    enum kiln_status (*read_tenants)(struct kiln_store *store, struct kiln_tenant_feed *feed,
                                     struct kiln_error *err);

    /* Writes a record durably, and forgets the uses of keys whose ids are not in its text. It is
     * KILN_CONFLICT unless *revision is the store's last, which it is again after a success. */
    enum kiln_status (*put_tenant)(struct kiln_store *store, const char *id, const char *record,
                                   int64_t *revision, struct kiln_error *err);

    /* Adds the days' counts to the totals. A batch that was added before changes nothing. */
    enum kiln_status (*add_usage)(struct kiln_store *store, const struct kiln_usage_batch *batch,
                                  struct kiln_error *err);

    /* Appends a struct kiln_usage_day, without its account, for each day with use, in order. */
    enum kiln_status (*read_usage)(struct kiln_store *store, const char *account, int64_t first_day,
                                   int64_t last_day, struct kiln_bytes *out,
                                   struct kiln_error *err);

    /* Fills in `used_ms`, which starts as 0, of the keys that have been used. */
    enum kiln_status (*read_key_uses)(struct kiln_store *store, struct kiln_key_use *uses,
                                      size_t count, struct kiln_error *err);

    /* Applies the draws, and appends a struct kiln_rate_bucket for each bucket that any replica has
     * drawn on since this connection last asked. NULL in a store that replicas do not share. */
    enum kiln_status (*share_rates)(struct kiln_store *store, const struct kiln_rate_draw *draws,
                                    size_t count, struct kiln_bytes *buckets,
                                    struct kiln_error *err);
};

/* What these point to must outlive the store. */
struct kiln_store_options {
    const char *url;                /* redis://..., or "" or "sqlite" */
    struct kiln_data_dir *data_dir; /* SQLite's */
    const char *replica;
    int64_t lease_ms;
    bool never_creates; /* calls fail with KILN_NOT_FOUND until SQLite's file exists */
    bool is_onlooker;   /* read_tenants leaves the folder to its server, and works beside it */

    /* Optional. Any thread may set it to an instant of kiln_now_ns, after which no call waits for a
     * server or a lock, not even one that is under way. */
    const _Atomic uint64_t *give_up_ns;
};

struct kiln_store {
    const struct kiln_store_ops *ops;
    struct kiln_store_options options;
};

/* These touch neither disk nor network. KILN_INVALID_REQUEST for a malformed URL. */
KILN_MUST_CHECK enum kiln_status kiln_store_check_url(const char *url, struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_store_create(const struct kiln_store_options *options,
                                                   struct kiln_store **out, struct kiln_error *err);
void kiln_store_destroy(struct kiln_store **store);

/* 128 random bits. Call sodium_init() first. */
void kiln_stored_id_generate(char id[KILN_STORED_ID_BYTES]);

/* Steps through the feed's `texts` from *at, which starts as 0. False at their end. */
bool kiln_tenant_feed_next(const struct kiln_tenant_feed *feed, size_t *at,
                           struct kiln_feed_entry *out);

/* A count's name in the API, and its value there, in which worker time is in seconds. */
const char *kiln_used_name(enum kiln_used used);
void kiln_used_write(struct kiln_bytes *out, const struct kiln_usage_day *day, enum kiln_used used);

const char *kiln_stored_state_name(enum kiln_stored_state state);

/* KILN_STORED_STATE_COUNT if there is none. */
enum kiln_stored_state kiln_stored_state_find(const char *name);

static inline bool kiln_stored_job_has_ended(const struct kiln_stored_job *job)
{
    return job->state > KILN_STORED_RUNNING;
}

/* Of a job that `claim` has just given. */
struct kiln_claim kiln_claim_make(const char *tenant, const struct kiln_stored_job *job);

/* What the request counts for in the quota, until its job ends. */
int64_t kiln_saved_request_bytes(const struct kiln_saved_request *request);

#endif
