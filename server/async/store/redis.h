/* A connection to Redis or Valkey, which runs one command at a time. */
#ifndef KILN_SERVER_ASYNC_STORE_REDIS_H
#define KILN_SERVER_ASYNC_STORE_REDIS_H

#include "server/async/store/backend.h"

#include <hiredis.h>

struct kiln_redis_address {
    char host[256];
    int port;
    int database;
    char user[256];
    char password[1024];
};

struct kiln_redis {
    struct kiln_store store;
    struct kiln_redis_address address;
    char name[280]; /* for messages; it holds no password */
    redisContext *context;
    int64_t rates_seen_ms; /* by Redis's clock; 0 asks for every bucket */
};

/* A command in Redis's wire format, being built. Starts zeroed. */
struct kiln_redis_call {
    struct kiln_bytes arguments;
    size_t count;
};

/* redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]. The error quotes none of it. */
KILN_MUST_CHECK enum kiln_status
kiln_redis_address_read(const char *url, struct kiln_redis_address *out, struct kiln_error *err);

/* Each letter of `types` adds an argument: t for text, i for int64_t, f for double, and b for
 * struct kiln_span. */
void kiln_redis_call_add(struct kiln_redis_call *call, const char *types, ...);

/* Sends the call and frees it. The reply is an array, which the caller frees with freeReplyObject;
 * NULL after a failure. */
redisReply *kiln_redis_send(struct kiln_store *store, struct kiln_redis_call *call,
                            struct kiln_error *err);

void kiln_redis_destroy(struct kiln_store *store);

/* redis_tenants.c, as in struct kiln_store_ops */

enum kiln_status kiln_redis_read_tenants(struct kiln_store *store, struct kiln_tenant_feed *feed,
                                         struct kiln_error *err);
enum kiln_status kiln_redis_put_tenant(struct kiln_store *store, const char *id, const char *record,
                                       int64_t *revision, struct kiln_error *err);
enum kiln_status kiln_redis_add_usage(struct kiln_store *store,
                                      const struct kiln_usage_batch *batch, struct kiln_error *err);
enum kiln_status kiln_redis_read_usage(struct kiln_store *store, const char *account,
                                       int64_t first_day, int64_t last_day, struct kiln_bytes *out,
                                       struct kiln_error *err);
enum kiln_status kiln_redis_read_key_uses(struct kiln_store *store, struct kiln_key_use *uses,
                                          size_t count, struct kiln_error *err);

#endif
