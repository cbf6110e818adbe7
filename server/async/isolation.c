#include "server/async/isolation.h"

#include "server/async/store/data_dir.h"
#include "server/async/ticker.h"
#include "server/tenants/dedications.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    POLL_MS = 1000 /* how soon a change that another replica made holds here */
};

/* A change of a dedicated context, on its way between the pool and the store. */
struct request {
    struct kiln_isolation *isolation;
    bool is_deletion;
    struct kiln_stored_context context;
    struct kiln_error outcome; /* of the store's part */
    void (*done)(void *user, const struct kiln_error *err, const char *id);
    void *user;
    STAILQ_ENTRY(request) link;
};

struct kiln_isolation {
    struct kiln_async *async;
    struct kiln_store *store; /* the thread's */
    struct kiln_ticker ticker;

    pthread_mutex_t lock; /* guards the rest; it is never held over a call of the store */
    struct kiln_dedications *dedications;
    struct kiln_bytes plan; /* as the pool last took it */
    bool needs_shared;
    STAILQ_HEAD(, request) requests;
    bool is_stopped;
};

static bool is_as_planned(const struct kiln_isolation *self, const struct kiln_bytes *plan,
                          bool needs_shared)
{
    return needs_shared == self->needs_shared && plan->size == self->plan.size &&
           (plan->size == 0 || memcmp(plan->data, self->plan.data, plan->size) == 0);
}

/* Call with the lock. After a failure the pool keeps the old plan, until the next poll. */
static enum kiln_status apply_plan(struct kiln_isolation *self, struct kiln_error *err)
{
    struct kiln_bytes plan = {0};
    bool needs_shared = kiln_dedications_plan(self->dedications, &plan);
    enum kiln_status status = plan.failed ? kiln_fail_memory(err) : KILN_OK;
    if (status == KILN_OK && !is_as_planned(self, &plan, needs_shared))
        status = kiln_pool_dedicate(self->async->pool, (const void *)plan.data,
                                    plan.size / sizeof(struct kiln_dedicated_context), needs_shared,
                                    err);
    if (status != KILN_OK) {
        kiln_bytes_free(&plan);
        return status;
    }
    kiln_bytes_free(&self->plan);
    self->plan = plan;
    self->needs_shared = needs_shared;
    self->async->are_dedications_unknown = kiln_dedications_are_unknown(self->dedications);
    return KILN_OK;
}

/* Whatever fails here is planned again at the next poll. */
static void write_all(struct kiln_isolation *self, const struct kiln_dedication_writes *writes)
{
    struct kiln_store *store = self->store;
    struct kiln_error err = {0};
    const struct kiln_stored_context *puts = (const void *)writes->to_put.data;
    const struct kiln_stored_context *removals = (const void *)writes->to_remove.data;
    for (size_t i = 0; i < writes->to_put.size / sizeof *puts && err.status == KILN_OK; i++)
        store->ops->put_context(store, &puts[i], &err);
    for (size_t i = 0; i < writes->to_remove.size / sizeof *removals && err.status == KILN_OK; i++)
        store->ops->remove_context(store, removals[i].id, &err);
    kiln_async_report(self->async, &err);
}

/* Returns false if the store could not be read. */
static bool poll_store(struct kiln_isolation *self)
{
    struct kiln_bytes listed = {0};
    struct kiln_dedication_writes writes = {0};
    struct kiln_error err = {0};
    self->store->ops->list_contexts(self->store, &listed, &err);
    bool is_read = kiln_async_report(self->async, &err) == KILN_OK;
    const struct kiln_data_dir *dir = self->store->options.data_dir;

    pthread_mutex_lock(&self->lock);
    if (is_read && dir && kiln_data_dir_state(dir) == KILN_DATA_DIR_REFUSED)
        kiln_dedications_forget(self->dedications);
    is_read = is_read && kiln_dedications_merge(self->dedications, kiln_bytes_span(&listed),
                                                kiln_now_ns(), &writes);
    apply_plan(self, &err);
    pthread_mutex_unlock(&self->lock);

    write_all(self, &writes);
    kiln_bytes_free(&listed);
    kiln_bytes_free(&writes.to_put);
    kiln_bytes_free(&writes.to_remove);
    return is_read;
}

static void answer(struct request *request, const struct kiln_error *err)
{
    request->done(request->user, err, request->context.id);
    free(request);
}

/* The context may never have run here, or the plan may have removed it first. */
static void on_removed(void *user, const struct kiln_error *err, const char *id)
{
    (void)err;
    (void)id;
    struct request *request = user;
    answer(request, &request->outcome);
}

/* Answers with the request's outcome, once the pool has no such context. */
static void remove_from_pool(struct request *request)
{
    const struct kiln_change change = {.kind = KILN_DELETE_CONTEXT,
                                       .id = request->context.id,
                                       .done = on_removed,
                                       .user = request};
    struct kiln_error err;
    if (kiln_pool_change(request->isolation->async->pool, &change, &err) != KILN_OK)
        answer(request, &request->outcome);
}

static enum kiln_status fail_unsaved(const struct request *request, struct kiln_error *err)
{
    return kiln_fail(
        err, KILN_STORE_UNAVAILABLE,
        "The context was not %s, as dedicated contexts are kept in the store, which is "
        "full or out of reach; the server's log says which. Try again shortly%s.",
        request->is_deletion ? "deleted" : "created",
        request->is_deletion ? "" : ", or use \"dedicated\" in the config file");
}

/* Writes the request's record to the store, and then puts it in force. */
static enum kiln_status save(struct kiln_isolation *self, struct request *request)
{
    struct kiln_error *err = &request->outcome;
    if (self->store->ops->put_context(self->store, &request->context, err) != KILN_OK) {
        kiln_async_report(self->async, err);
        return fail_unsaved(request, err);
    }
    /* It is durable now. Without memory for the rest, the next poll catches up. */
    struct kiln_error ignored;
    pthread_mutex_lock(&self->lock);
    if (kiln_dedications_put(self->dedications, &request->context, kiln_now_ns()))
        apply_plan(self, &ignored);
    pthread_mutex_unlock(&self->lock);
    return KILN_OK;
}

static void finish_creation(struct kiln_isolation *self, struct request *request)
{
    if (save(self, request) == KILN_OK)
        answer(request, &request->outcome);
    else
        remove_from_pool(request);
}

/* Turns the request's context into the tombstone of its record. */
static enum kiln_status find_record(struct kiln_isolation *self, struct request *request,
                                    bool is_store_read)
{
    struct kiln_error *err = &request->outcome;
    struct kiln_stored_context *context = &request->context;
    pthread_mutex_lock(&self->lock);
    enum kiln_dedication_source source =
        kiln_dedications_find(self->dedications, context->id, context);
    pthread_mutex_unlock(&self->lock);
    context->devices[0] = '\0';

    if (source == KILN_DEDICATED_IN_CONFIG)
        return kiln_fail(err, KILN_CONFLICT,
                         "%s comes from its tenant's \"dedicated\". Change that in the config file "
                         "and reload, or with PATCH if the tenant was made over HTTP.",
                         context->id);
    if (source == KILN_DEDICATED_AS_PRECAUTION)
        return kiln_fail(err, KILN_CONFLICT,
                         "%s keeps its tenant apart until the store can be read, and then goes by "
                         "itself.",
                         context->id);
    if (!is_store_read)
        return fail_unsaved(request, err);
    if (source == KILN_DEDICATED_NOWHERE)
        return kiln_fail(err, KILN_NOT_FOUND,
                         "There is no context \"%s\". /v1/contexts lists them.", context->id);
    return KILN_OK;
}

static void finish_deletion(struct kiln_isolation *self, struct request *request,
                            bool is_store_read)
{
    if (find_record(self, request, is_store_read) == KILN_OK && save(self, request) == KILN_OK)
        remove_from_pool(request);
    else
        answer(request, &request->outcome);
}

static struct request *take_request(struct kiln_isolation *self)
{
    pthread_mutex_lock(&self->lock);
    struct request *request = STAILQ_FIRST(&self->requests);
    if (request)
        STAILQ_REMOVE_HEAD(&self->requests, link);
    pthread_mutex_unlock(&self->lock);
    return request;
}

/* It polls after taking the request, so a deletion finds what another replica has just created. */
static uint32_t tick(void *user)
{
    struct kiln_isolation *self = user;
    struct request *request = take_request(self);
    bool is_store_read = poll_store(self);
    if (!request)
        return POLL_MS;
    if (request->is_deletion)
        finish_deletion(self, request, is_store_read);
    else
        finish_creation(self, request);
    return 0;
}

static enum kiln_status fail_stopped(struct kiln_error *err)
{
    return kiln_fail(err, KILN_DRAINING, "The server is shutting down, so it changes nothing.");
}

static void enqueue(struct request *request)
{
    struct kiln_isolation *self = request->isolation;
    pthread_mutex_lock(&self->lock);
    bool is_stopped = self->is_stopped;
    if (!is_stopped)
        STAILQ_INSERT_TAIL(&self->requests, request, link);
    pthread_mutex_unlock(&self->lock);
    if (is_stopped) {
        fail_stopped(&request->outcome);
        answer(request, &request->outcome);
    } else {
        kiln_ticker_wake(&self->ticker);
    }
}

/* A context is built before it is saved, so that one that cannot be built leaves no record. */
static void on_built(void *user, const struct kiln_error *err, const char *id)
{
    (void)id;
    if (err->status == KILN_OK)
        enqueue(user);
    else
        answer(user, err);
}

static enum kiln_status start_creation(struct request *request, const struct kiln_tenant *tenant,
                                       struct kiln_change change, struct kiln_error *err)
{
    struct kiln_stored_context *context = &request->context;
    kiln_dedicated_id_generate(context->id);
    (void)snprintf(context->tenant, sizeof context->tenant, "%s", kiln_tenant_account_name(tenant));
    for (uint32_t i = 0; i < change.device_count; i++) {
        size_t used = strlen(context->devices);
        (void)snprintf(context->devices + used, sizeof context->devices - used, "%s%s",
                       i > 0 ? "," : "", change.devices[i]);
    }
    change.id = context->id;
    change.done = on_built;
    change.user = request;
    if (kiln_pool_change(request->isolation->async->pool, &change, err) == KILN_OK)
        return KILN_OK;
    free(request);
    return err->status;
}

enum kiln_status kiln_isolation_change(struct kiln_isolation *self,
                                       const struct kiln_change *change, struct kiln_error *err)
{
    bool is_creation = change->kind == KILN_CREATE_CONTEXT && change->tenant;
    bool is_deletion =
        change->kind == KILN_DELETE_CONTEXT && kiln_context_id_is_dedicated(change->id);
    if (!is_creation && !is_deletion)
        return kiln_pool_change(self->async->pool, change, err);

    const struct kiln_tenant *tenant =
        is_creation ? kiln_tenants_find(self->async->tenants, change->tenant).tenant : NULL;
    if (is_creation && !tenant)
        return kiln_fail_param(err, "tenant",
                               "There is no tenant '%.64s'. GET /v1/tenants lists them.",
                               change->tenant);
    struct request *request = malloc(sizeof *request);
    if (!request)
        return kiln_fail_memory(err);
    *request = (struct request){
        .isolation = self, .is_deletion = is_deletion, .done = change->done, .user = change->user};
    if (is_creation)
        return start_creation(request, tenant, *change, err);
    (void)snprintf(request->context.id, sizeof request->context.id, "%s", change->id);
    enqueue(request);
    return KILN_OK;
}

/* Call with the lock. */
static void log_if_unknown(const struct kiln_isolation *self)
{
    if (kiln_dedications_keep_all_apart(self->dedications))
        kiln_log(self->async->log, KILN_LOG_WARNING, "dedications_unknown",
                 "The store says which tenants are dedicated, and cannot be read. Until it can, "
                 "each tenant has contexts of its own.");
    else if (kiln_dedications_are_unknown(self->dedications))
        kiln_log(self->async->log, KILN_LOG_ERROR, "dedications_unknown",
                 "The store cannot be read, and more than %d tenants are too many to keep apart. "
                 "Until it can, any that POST /v1/contexts dedicated run their direct jobs on "
                 "shared contexts. \"dedicated\" in the config file holds without the store.",
                 KILN_MAX_TENANTS_KEPT_APART);
}

enum kiln_status kiln_isolation_set_tenants(struct kiln_isolation *self,
                                            const struct kiln_tenant_config *tenant_config,
                                            struct kiln_error *err)
{
    pthread_mutex_lock(&self->lock);
    enum kiln_status status = kiln_dedications_set_tenants(self->dedications, tenant_config)
                                  ? apply_plan(self, err)
                                  : kiln_fail_memory(err);
    log_if_unknown(self);
    pthread_mutex_unlock(&self->lock);
    return status;
}

bool kiln_isolation_has_read_store(struct kiln_isolation *self)
{
    pthread_mutex_lock(&self->lock);
    bool has_read = kiln_dedications_have_read_store(self->dedications);
    pthread_mutex_unlock(&self->lock);
    return has_read;
}

/* NULL without memory. */
static struct kiln_dedications *create_dedications(struct kiln_pool *pool)
{
    struct kiln_snapshot *snapshot = kiln_pool_snapshot(pool);
    uint64_t *shared = snapshot ? calloc(snapshot->context_count, sizeof *shared) : NULL;
    struct kiln_dedications *dedications = NULL;
    if (shared) {
        for (uint32_t i = 0; i < snapshot->context_count; i++)
            shared[i] = snapshot->contexts[i].devices;
        dedications =
            kiln_dedications_create(kiln_pool_inventory(pool), shared, snapshot->context_count);
    }
    free(shared);
    free(snapshot);
    return dedications;
}

enum kiln_status kiln_isolation_create(struct kiln_async *async, struct kiln_isolation **out,
                                       struct kiln_error *err)
{
    struct kiln_isolation *self = *out = malloc(sizeof *self);
    if (!self)
        return kiln_fail_memory(err);
    *self =
        (struct kiln_isolation){.async = async,
                                .ticker = {.name = "kiln-isolation", .tick = tick, .user = self},
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .dedications = create_dedications(async->pool),
                                .needs_shared = true};
    STAILQ_INIT(&self->requests);
    if (!self->dedications)
        return kiln_fail_memory(err);
    if (kiln_store_create(&async->store_options, &self->store, err) != KILN_OK)
        return err->status;
    poll_store(self);
    return kiln_ticker_start(&self->ticker, err);
}

void kiln_isolation_stop(struct kiln_isolation *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_stopped = true;
    pthread_mutex_unlock(&self->lock);
    kiln_ticker_stop(&self->ticker);
    for (struct request *request; (request = take_request(self));) {
        fail_stopped(&request->outcome);
        answer(request, &request->outcome);
    }
}

void kiln_isolation_destroy(struct kiln_isolation **isolation)
{
    if (!*isolation)
        return;
    kiln_store_destroy(&(*isolation)->store);
    kiln_dedications_destroy(&(*isolation)->dedications);
    kiln_bytes_free(&(*isolation)->plan);
    free(*isolation);
    *isolation = NULL;
}
