#include "server/async/ledger.h"

#include "server/async/ticker.h"
#include "server/config/calendar.h"
#include "workers/control.h"

#include <stdlib.h>
#include <string.h>

enum {
    SAVE_EVERY_MS = 2000,
    LAST_SAVE_MS = 1000,
    BATCH_ROWS = 500, /* of each kind, so that no write holds the store for long */
};

/* Arrays of struct kiln_usage_day and of struct kiln_key_use. */
struct ledger_rows {
    struct kiln_bytes days;
    struct kiln_bytes uses;
};

struct kiln_ledger {
    struct kiln_async *async;
    struct kiln_store *store; /* the thread's */
    struct kiln_ticker ticker;
    char writer[KILN_STORED_ID_BYTES];

    pthread_mutex_t saving;  /* taken first, and held over calls of the store; guards these two */
    struct ledger_rows sent; /* the batch that the store has yet to confirm */
    int64_t sequence;

    pthread_mutex_t lock;
    struct ledger_rows waiting;
};

static int compare_days(const void *first, const void *second)
{
    const struct kiln_usage_day *a = first;
    const struct kiln_usage_day *b = second;
    int order = strcmp(a->account, b->account);
    return order ? order : (a->day > b->day) - (a->day < b->day);
}

static void combine_days(void *sum, const void *more)
{
    for (size_t i = 0; i < KILN_USED_COUNT; i++)
        ((struct kiln_usage_day *)sum)->counts[i] +=
            ((const struct kiln_usage_day *)more)->counts[i];
}

static int compare_uses(const void *first, const void *second)
{
    const struct kiln_key_use *a = first;
    const struct kiln_key_use *b = second;
    int order = strcmp(a->tenant, b->tenant);
    return order ? order : strcmp(a->key_id, b->key_id);
}

static void combine_uses(void *latest, const void *other)
{
    struct kiln_key_use *use = latest;
    use->used_ms = KILN_MAX(use->used_ms, ((const struct kiln_key_use *)other)->used_ms);
}

/* Leaves one row of those that compare equal, so that a long outage takes little memory. */
static void condense(struct kiln_bytes *rows, size_t row_bytes,
                     int (*compare)(const void *, const void *),
                     void (*combine)(void *, const void *))
{
    rows->failed = false; /* the next row may fit */
    if (rows->size == 0)
        return;
    qsort(rows->data, rows->size / row_bytes, row_bytes, compare);
    uint8_t *kept = rows->data;
    for (const uint8_t *row = kept + row_bytes; row < rows->data + rows->size; row += row_bytes) {
        if (compare(kept, row) == 0)
            combine(kept, row);
        else
            memmove(kept += row_bytes, row, row_bytes);
    }
    rows->size = (size_t)(kept - rows->data) + row_bytes;
}

static void collect_worker_time(struct kiln_async *async)
{
    struct kiln_bytes list = {0};
    kiln_pool_collect_costs(async->pool, &list);
    const struct kiln_tenant_cost *costs = (const void *)list.data;
    for (size_t i = 0; i < list.size / sizeof *costs; i++) {
        struct kiln_tenant *tenant = kiln_tenants_find(async->tenants, costs[i].id).tenant;
        if (tenant)
            kiln_tenant_add_worker_time(tenant, costs[i].cost_ns, kiln_today());
    }
    kiln_bytes_free(&list);
}

void kiln_ledger_collect(struct kiln_ledger *self)
{
    struct kiln_tenants *tenants = self->async->tenants;
    struct ledger_rows *waiting = &self->waiting;
    pthread_mutex_lock(&self->lock);
    collect_worker_time(self->async);
    kiln_active_tenants_collect_usage(kiln_tenants_active(tenants), &waiting->days);
    kiln_tenants_collect_key_uses(tenants, &waiting->uses);
    condense(&waiting->days, sizeof(struct kiln_usage_day), compare_days, combine_days);
    condense(&waiting->uses, sizeof(struct kiln_key_use), compare_uses, combine_uses);
    pthread_mutex_unlock(&self->lock);
}

static void move_rows(struct kiln_bytes *to, struct kiln_bytes *from, size_t row_bytes)
{
    size_t bytes = KILN_MIN(from->size, BATCH_ROWS * row_bytes);
    to->failed = false;
    if (bytes > 0)
        kiln_bytes_append(to, from->data + from->size - bytes, bytes);
    from->size -= to->size;
}

/* With `saving`. Returns whether there is a batch to send: the last one again, or the next. */
static bool prepare_batch(struct kiln_ledger *self)
{
    struct ledger_rows *sent = &self->sent;
    if (sent->days.size + sent->uses.size > 0)
        return true;
    pthread_mutex_lock(&self->lock);
    move_rows(&sent->days, &self->waiting.days, sizeof(struct kiln_usage_day));
    move_rows(&sent->uses, &self->waiting.uses, sizeof(struct kiln_key_use));
    pthread_mutex_unlock(&self->lock);
    self->sequence++;
    return sent->days.size + sent->uses.size > 0;
}

/* Whether nobody has asked for the usage: the server has no keys, and so nobody to bill, and has
 * only the default folder, which it has never been able to use. That is no fault to report. */
static bool is_unwanted(const struct kiln_async *async)
{
    return !async->is_store_shared && !async->settings->data_dir[0] &&
           kiln_data_dir_state(async->data_dir) != KILN_DATA_DIR_OPEN &&
           kiln_tenants_identify(async->tenants, NULL, 0).is_anonymous;
}

/* With `saving`. An outage is logged only as it begins, since it may never end. */
static bool send_batch(struct kiln_ledger *self, struct kiln_store *store)
{
    struct ledger_rows *sent = &self->sent;
    const struct kiln_usage_batch batch = {
        .writer = self->writer,
        .sequence = self->sequence,
        .days = (const void *)sent->days.data,
        .day_count = sent->days.size / sizeof *batch.days,
        .uses = (const void *)sent->uses.data,
        .use_count = sent->uses.size / sizeof *batch.uses,
    };
    struct kiln_error err;
    bool is_saved = store->ops->add_usage(store, &batch, &err) == KILN_OK;
    if (is_saved)
        sent->days.size = sent->uses.size = 0;
    bool is_failing = !is_saved && !is_unwanted(self->async);
    bool was_failing = atomic_exchange(&self->async->is_usage_unsaved, is_failing);
    if (is_failing && !was_failing)
        kiln_log(self->async->log, KILN_LOG_WARNING, "usage_unsaved",
                 "Usage waits in memory until the store can be written. %s", err.detail);
    return is_saved;
}

bool kiln_ledger_save(struct kiln_ledger *self, struct kiln_store *store)
{
    kiln_ledger_collect(self);
    pthread_mutex_lock(&self->saving);
    bool is_saved = true;
    while (is_saved && prepare_batch(self))
        is_saved = send_batch(self, store);
    pthread_mutex_unlock(&self->saving);
    return is_saved;
}

static uint32_t tick(void *user)
{
    struct kiln_ledger *self = user;
    kiln_ledger_save(self, self->store);
    return SAVE_EVERY_MS;
}

enum kiln_status kiln_ledger_create(struct kiln_async *async, struct kiln_error *err)
{
    struct kiln_ledger *self = async->ledger = malloc(sizeof *self);
    if (!self)
        return kiln_fail_memory(err);
    *self = (struct kiln_ledger){.async = async,
                                 .ticker = {.name = "kiln-ledger", .tick = tick, .user = self},
                                 .saving = PTHREAD_MUTEX_INITIALIZER,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    kiln_stored_id_generate(self->writer);
    enum kiln_status status = kiln_store_create(&async->store_options, &self->store, err);
    return status == KILN_OK ? kiln_ticker_start(&self->ticker, err) : status;
}

/* `is_in_doubt` marks a batch that the store may have taken without saying so. */
static void log_lost(struct kiln_log *log, const struct kiln_bytes *rows, bool is_in_doubt)
{
    const struct kiln_usage_day *days = (const void *)rows->data;
    for (size_t i = 0; i < rows->size / sizeof *days; i++) {
        struct kiln_bytes line = kiln_log_begin(KILN_LOG_WARNING, "usage_lost");
        kiln_log_member(&line, "account", days[i].account);
        kiln_log_member(&line, "date", kiln_date_format(days[i].day).text);
        for (enum kiln_used used = 0; used < KILN_USED_COUNT; used++) {
            kiln_bytes_printf(&line, ",\"%s\":", kiln_used_name(used));
            kiln_used_write(&line, &days[i], used);
        }
        kiln_bytes_printf(&line, ",\"in_doubt\":%s", is_in_doubt ? "true" : "false");
        kiln_log_end(log, &line);
    }
}

static void free_rows(struct ledger_rows *rows)
{
    kiln_bytes_free(&rows->days);
    kiln_bytes_free(&rows->uses);
}

void kiln_ledger_destroy(struct kiln_ledger **ledger)
{
    struct kiln_ledger *self = *ledger;
    if (!self)
        return;
    kiln_ticker_stop(&self->ticker);
    /* The stored jobs may have used up the time that the stop gave the store. */
    self->async->give_up_ns = kiln_now_ns() + LAST_SAVE_MS * KILN_NS_PER_MS;
    if (self->store)
        kiln_ledger_save(self, self->store);
    if (!is_unwanted(self->async)) {
        /* Only a store across a network can take a write and then fail to say so. */
        log_lost(self->async->log, &self->sent.days, self->async->is_store_shared);
        log_lost(self->async->log, &self->waiting.days, false);
    }
    kiln_store_destroy(&self->store);
    free_rows(&self->sent);
    free_rows(&self->waiting);
    free(self);
    *ledger = NULL;
}
