#include "server/async/cleanup.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* By then every replica has dropped the tenant, so none runs it on a shared context. */
#define DELAY_NS (3 * KILN_NS_PER_SECOND)

struct ended_account {
    struct kiln_account_name name;
    uint64_t due_ns;
    struct kiln_purge purge;
    STAILQ_ENTRY(ended_account) link;
};

struct kiln_cleanup {
    struct kiln_async *async;
    pthread_mutex_t lock;
    STAILQ_HEAD(, ended_account) accounts;
};

struct kiln_cleanup *kiln_cleanup_create(struct kiln_async *async)
{
    struct kiln_cleanup *self = malloc(sizeof *self);
    if (self) {
        *self = (struct kiln_cleanup){.async = async, .lock = PTHREAD_MUTEX_INITIALIZER};
        STAILQ_INIT(&self->accounts);
    }
    return self;
}

static void drop_first(struct kiln_cleanup *self)
{
    pthread_mutex_lock(&self->lock);
    struct ended_account *account = STAILQ_FIRST(&self->accounts);
    STAILQ_REMOVE_HEAD(&self->accounts, link);
    pthread_mutex_unlock(&self->lock);
    free(account);
}

void kiln_cleanup_destroy(struct kiln_cleanup **cleanup)
{
    while (*cleanup && !STAILQ_EMPTY(&(*cleanup)->accounts))
        drop_first(*cleanup);
    free(*cleanup);
    *cleanup = NULL;
}

void kiln_cleanup_add(struct kiln_cleanup *self, const struct kiln_account_name *account)
{
    struct ended_account *ended = malloc(sizeof *ended);
    if (!ended)
        return;
    *ended = (struct ended_account){.name = *account, .due_ns = kiln_now_ns() + DELAY_NS};
    pthread_mutex_lock(&self->lock);
    STAILQ_INSERT_TAIL(&self->accounts, ended, link);
    pthread_mutex_unlock(&self->lock);
}

/* A context without devices is a tombstone (see tenants/dedications.h). */
static enum kiln_status end_contexts(struct kiln_store *store, const char *account,
                                     struct kiln_error *err)
{
    struct kiln_bytes list = {0};
    store->ops->list_contexts(store, &list, err);
    struct kiln_stored_context *contexts = (void *)list.data;
    for (size_t i = 0; i < list.size / sizeof *contexts && err->status == KILN_OK; i++) {
        if (!contexts[i].devices[0] || strcmp(contexts[i].tenant, account) != 0)
            continue;
        contexts[i].devices[0] = '\0';
        store->ops->put_context(store, &contexts[i], err);
    }
    kiln_bytes_free(&list);
    return err->status;
}

bool kiln_cleanup_step(struct kiln_cleanup *self, struct kiln_store *store)
{
    pthread_mutex_lock(&self->lock);
    struct ended_account *account = STAILQ_FIRST(&self->accounts);
    pthread_mutex_unlock(&self->lock);
    if (!account || kiln_now_ns() < account->due_ns)
        return false;
    struct kiln_error err;
    if (store->ops->purge(store, account->name.text, &account->purge, &err) == KILN_OK &&
        account->purge.is_complete && end_contexts(store, account->name.text, &err) == KILN_OK)
        drop_first(self);
    return kiln_async_report(self->async, &err) == KILN_OK;
}
