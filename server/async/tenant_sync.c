#include "server/async/tenant_sync.h"

#include "server/async/cleanup.h"
#include "server/async/ticker.h"

#include <stdlib.h>

enum {
    POLL_MS = 500
};

struct kiln_tenant_sync {
    struct kiln_async *async;
    struct kiln_isolation *isolation;
    kiln_adopter *adopt;
    void *user;
    struct kiln_store *store; /* the thread's */
    struct kiln_ticker ticker;
    struct kiln_cleanup *cleanup;

    /* Taken first, and held over calls of the store, so that records arrive in their order. */
    pthread_mutex_t reading;
    int64_t revision; /* read up to */
    bool is_store_down;

    pthread_mutex_t lock; /* guards the rest; it is never held over a call of the store */
    struct kiln_catalog *catalog;
    bool has_read_store;
};

/* With the lock. */
static enum kiln_status publish(struct kiln_tenant_sync *self, struct kiln_error *err)
{
    enum kiln_status status = kiln_catalog_publish(self->catalog, self->adopt, self->user, err);
    if (status != KILN_OK)
        return status;
    bool are_unknown = !self->has_read_store && !kiln_catalog_is_open(self->catalog);
    self->async->are_tenants_unknown = are_unknown;
    self->async->are_all_tenants_unknown =
        are_unknown && kiln_catalog_file_has_only_admin(self->catalog);
    return KILN_OK;
}

static enum kiln_status take_page(struct kiln_tenant_sync *self,
                                  const struct kiln_tenant_feed *feed, struct kiln_error *err)
{
    bool ok = true;
    struct kiln_feed_entry entry;
    pthread_mutex_lock(&self->lock);
    for (size_t at = 0; ok && kiln_tenant_feed_next(feed, &at, &entry);) {
        struct kiln_account_name ended = {""};
        ok = kiln_catalog_take(self->catalog, entry.id, entry.record, &ended);
        if (ended.text[0])
            kiln_cleanup_add(self->cleanup, &ended);
    }
    pthread_mutex_unlock(&self->lock);
    return ok ? KILN_OK : kiln_fail_memory(err);
}

/* Reads to the end. Records are never removed and revisions only rise, so anything else means that
 * the store has lost data. */
static enum kiln_status read_changes(struct kiln_tenant_sync *self, struct kiln_store *store,
                                     bool *has_lost_data, struct kiln_error *err)
{
    struct kiln_tenant_feed feed = {.after = self->revision};
    do {
        feed.texts.size = 0;
        if (store->ops->read_tenants(store, &feed, err) == KILN_OK &&
            take_page(self, &feed, err) == KILN_OK)
            self->revision = feed.after;
    } while (err->status == KILN_OK && feed.texts.size > 0 && feed.after < feed.last_revision);
    kiln_bytes_free(&feed.texts);
    pthread_mutex_lock(&self->lock);
    *has_lost_data = feed.last_revision < feed.after ||
                     (size_t)feed.total < kiln_catalog_saved_count(self->catalog);
    pthread_mutex_unlock(&self->lock);
    return err->status;
}

static void start_over(struct kiln_tenant_sync *self)
{
    pthread_mutex_lock(&self->lock);
    kiln_catalog_doubt_store(self->catalog);
    pthread_mutex_unlock(&self->lock);
    self->revision = 0;
}

/* A store that was down may come back from a backup, and another replica's write would hide that.
 * So it is read whole after each outage. */
static enum kiln_status read_store(struct kiln_tenant_sync *self, struct kiln_store *store,
                                   struct kiln_error *err)
{
    bool has_lost_data = false;
    if (read_changes(self, store, &has_lost_data, err) == KILN_OK && has_lost_data) {
        start_over(self);
        read_changes(self, store, &has_lost_data, err);
    }
    if (err->status != KILN_OK && !self->is_store_down)
        start_over(self);
    self->is_store_down = err->status != KILN_OK;
    return err->status;
}

/* Writes the records that the store has lost. Each counts as saved only once it has been read back.
 * A conflict means that another replica is writing too, so the rest waits for the next poll. */
static void write_back(struct kiln_tenant_sync *self, struct kiln_store *store)
{
    struct kiln_error err = {0};
    int64_t revision = self->revision;
    const char *id = NULL;
    const char *record = NULL;
    for (size_t place = 0; err.status == KILN_OK;) {
        pthread_mutex_lock(&self->lock);
        bool is_found = kiln_catalog_next_unsaved(self->catalog, &place, &id, &record);
        pthread_mutex_unlock(&self->lock);
        if (!is_found)
            break;
        store->ops->put_tenant(store, id, record, &revision, &err);
    }
    kiln_async_report(self->async, &err);
    if (revision != self->revision)
        kiln_log(self->async->log, KILN_LOG_WARNING, "tenants_restored",
                 "The store had lost tenants, or changes of them. This server wrote them back.");
}

static bool is_open(struct kiln_tenant_sync *self)
{
    pthread_mutex_lock(&self->lock);
    bool has_no_keys = kiln_catalog_is_open(self->catalog);
    pthread_mutex_unlock(&self->lock);
    return has_no_keys;
}

/* With `reading`. It waits until the dedicated contexts have been read, or a dedicated tenant's
 * first jobs could run on a shared one. A default folder that another server keeps is not read, as
 * its tenants are that server's. */
static enum kiln_status refresh(struct kiln_tenant_sync *self, struct kiln_store *store,
                                struct kiln_error *err)
{
    err->status = KILN_OK;
    if (is_open(self))
        return KILN_OK;
    enum kiln_data_dir_state folder = kiln_data_dir_state(self->async->data_dir);
    if (folder == KILN_DATA_DIR_WAITING || !kiln_isolation_has_read_store(self->isolation))
        return kiln_async_fail_unavailable(self->async, err);
    if (folder != KILN_DATA_DIR_REFUSED && read_store(self, store, err) != KILN_OK)
        return kiln_async_report(self->async, err);
    pthread_mutex_lock(&self->lock);
    self->has_read_store = true;
    enum kiln_status status = publish(self, err);
    pthread_mutex_unlock(&self->lock);
    if (status == KILN_OK)
        write_back(self, store);
    return status;
}

enum kiln_status kiln_tenant_sync_refresh(struct kiln_tenant_sync *self, struct kiln_store *store,
                                          struct kiln_error *err)
{
    pthread_mutex_lock(&self->reading);
    enum kiln_status status = refresh(self, store, err);
    pthread_mutex_unlock(&self->reading);
    return status;
}

/* Gives the edited record, and the revision of the store that the edit was checked against. */
static enum kiln_status prepare(struct kiln_tenant_sync *self, struct kiln_store *store,
                                const struct kiln_tenant_edit *edit, json_t **record,
                                int64_t *revision, struct kiln_error *err)
{
    pthread_mutex_lock(&self->reading);
    enum kiln_status status = refresh(self, store, err);
    *revision = self->revision;
    if (status == KILN_OK) {
        pthread_mutex_lock(&self->lock);
        status = kiln_catalog_edit(self->catalog, edit, record, err);
        pthread_mutex_unlock(&self->lock);
    }
    pthread_mutex_unlock(&self->reading);
    return status;
}

/* The write depends on the revision of the whole store, and not of one record, as two tenants must
 * not get the same host. */
static enum kiln_status put(struct kiln_tenant_sync *self, struct kiln_store *store, const char *id,
                            const json_t *record, int64_t revision, struct kiln_error *err)
{
    struct kiln_bytes text = {0};
    kiln_json_append_plain(&text, record);
    if (text.failed)
        kiln_fail_memory(err);
    else
        store->ops->put_tenant(store, id, (const char *)text.data, &revision, err);
    kiln_bytes_free(&text);
    return kiln_async_report(self->async, err);
}

enum kiln_status kiln_tenant_sync_edit(struct kiln_tenant_sync *self, struct kiln_store *store,
                                       const struct kiln_tenant_edit *edit, json_t **record,
                                       struct kiln_error *err)
{
    int64_t revision = 0;
    *record = NULL;
    if (prepare(self, store, edit, record, &revision, err) == KILN_OK) {
        if (put(self, store, edit->id, *record, revision, err) == KILN_CONFLICT)
            err->status = KILN_OK;
        else if (err->status == KILN_OK && kiln_tenant_sync_refresh(self, store, err) == KILN_OK)
            return KILN_OK;
    }
    json_decref(*record);
    *record = NULL;
    return err->status;
}

enum kiln_status kiln_tenant_sync_describe_keys(struct kiln_tenant_sync *self, const char *id,
                                                json_t **out, struct kiln_error *err)
{
    pthread_mutex_lock(&self->lock);
    enum kiln_status status = kiln_catalog_describe_keys(self->catalog, id, out, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

uint32_t kiln_tenant_sync_last_account(struct kiln_tenant_sync *self, const char *id)
{
    pthread_mutex_lock(&self->lock);
    uint32_t account = kiln_catalog_last_account(self->catalog, id);
    pthread_mutex_unlock(&self->lock);
    return account;
}

enum kiln_status kiln_tenant_sync_set_file(struct kiln_tenant_sync *self,
                                           struct kiln_tenant_config *file, struct kiln_error *err)
{
    pthread_mutex_lock(&self->lock);
    enum kiln_status status = kiln_catalog_set_file(self->catalog, file, err);
    if (status == KILN_OK)
        status = publish(self, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static uint32_t tick(void *user)
{
    struct kiln_tenant_sync *self = user;
    struct kiln_error err;
    if (kiln_tenant_sync_refresh(self, self->store, &err) != KILN_OK)
        return POLL_MS;
    return kiln_cleanup_step(self->cleanup, self->store) ? 0 : POLL_MS;
}

enum kiln_status kiln_tenant_sync_start(struct kiln_tenant_sync *self, struct kiln_error *err)
{
    tick(self);
    if (self->async->are_tenants_unknown)
        kiln_log(self->async->log, KILN_LOG_WARNING, "tenants_unknown",
                 "The store cannot be read. Until it can, the keys and URLs of any tenants that "
                 "POST /v1/tenants made get 503.");
    return kiln_ticker_start(&self->ticker, err);
}

enum kiln_status kiln_tenant_sync_create(struct kiln_async *async, struct kiln_isolation *isolation,
                                         kiln_adopter *adopt, void *user,
                                         struct kiln_tenant_sync **out, struct kiln_error *err)
{
    struct kiln_tenant_sync *self = *out = malloc(sizeof *self);
    if (!self)
        return kiln_fail_memory(err);
    *self = (struct kiln_tenant_sync){
        .async = async,
        .isolation = isolation,
        .adopt = adopt,
        .user = user,
        .ticker = {.name = "kiln-tenants", .tick = tick, .user = self},
        .cleanup = kiln_cleanup_create(async),
        .reading = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .catalog =
            kiln_catalog_create(async->settings, kiln_pool_inventory(async->pool), async->log),
    };
    if (!self->cleanup || !self->catalog)
        return kiln_fail_memory(err);
    return kiln_store_create(&async->store_options, &self->store, err);
}

void kiln_tenant_sync_stop(struct kiln_tenant_sync *self)
{
    if (self)
        kiln_ticker_stop(&self->ticker);
}

void kiln_tenant_sync_destroy(struct kiln_tenant_sync **sync)
{
    if (!*sync)
        return;
    kiln_tenant_sync_stop(*sync);
    kiln_store_destroy(&(*sync)->store);
    kiln_cleanup_destroy(&(*sync)->cleanup);
    kiln_catalog_destroy(&(*sync)->catalog);
    free(*sync);
    *sync = NULL;
}
