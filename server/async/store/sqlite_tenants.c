/* Tenants' records and usage in SQLite. Like the contexts' table, these are made by the first
 * write, and a release that does not know them leaves them alone. */
#include "server/async/store/sqlite.h"

static bool has_table(struct kiln_sqlite *self, const char *name)
{
    return kiln_sqlite_run(self, "SELECT 1 FROM sqlite_master WHERE name = ?", "t", name);
}

/* The statements that use the tables come later, as SQLite cannot prepare them before. */
static struct kiln_sqlite *begin_writing(struct kiln_store *store, enum kiln_sqlite_mode mode,
                                         struct kiln_error *err)
{
    static const char *const tables[] = {
        "CREATE TABLE tenant_records (id TEXT PRIMARY KEY, revision INTEGER NOT NULL UNIQUE, "
        "record TEXT NOT NULL)",
        "CREATE TABLE usage (account TEXT, day INTEGER, succeeded INTEGER NOT NULL, "
        "failed INTEGER NOT NULL, refused INTEGER NOT NULL, bytes_in INTEGER NOT NULL, "
        "bytes_out INTEGER NOT NULL, worker_ns INTEGER NOT NULL, PRIMARY KEY (account, day)) "
        "WITHOUT ROWID",
        "CREATE TABLE usage_writers (id TEXT PRIMARY KEY, sequence INTEGER NOT NULL, "
        "expires_ms INTEGER NOT NULL)",
        "CREATE TABLE key_uses (tenant TEXT, key_id TEXT, used_ms INTEGER NOT NULL, "
        "PRIMARY KEY (tenant, key_id)) WITHOUT ROWID",
    };
    struct kiln_sqlite *self = kiln_sqlite_begin(store, mode, err);
    if (!has_table(self, "tenant_records"))
        for (size_t i = 0; i < KILN_COUNT(tables); i++)
            kiln_sqlite_run(self, tables[i], "");
    return self;
}

/* NULL, with the outcome in *err, if there is nothing to read. */
static struct kiln_sqlite *begin_reading(struct kiln_store *store, struct kiln_error *err)
{
    err->status = KILN_OK;
    if (kiln_data_dir_has_no_store(store->options.data_dir))
        return NULL;
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    if (has_table(self, "tenant_records"))
        return self;
    kiln_sqlite_end(self);
    return NULL;
}

static int64_t last_revision(struct kiln_sqlite *self)
{
    return kiln_sqlite_number(self, "SELECT max(revision) FROM tenant_records");
}

static void read_page(struct kiln_sqlite *self, void *user)
{
    struct kiln_tenant_feed *feed = user;
    if (!has_table(self, "tenant_records"))
        return;
    feed->last_revision = last_revision(self);
    feed->total = kiln_sqlite_number(self, "SELECT count(*) FROM tenant_records");
    bool has_row = kiln_sqlite_run(self,
                                   "SELECT id, record, revision FROM tenant_records "
                                   "WHERE revision > ? ORDER BY revision LIMIT ?",
                                   "ii", feed->after, (int64_t)KILN_FEED_PAGE);
    for (; has_row; has_row = kiln_sqlite_next(self))
        kiln_tenant_feed_append(feed, kiln_sqlite_text(self, 0), kiln_sqlite_text(self, 1),
                                sqlite3_column_int64(self->row, 2), self->err);
}

enum kiln_status kiln_sqlite_read_tenants(struct kiln_store *store, struct kiln_tenant_feed *feed,
                                          struct kiln_error *err)
{
    struct kiln_sqlite *self = (struct kiln_sqlite *)store;
    feed->last_revision = feed->total = 0;
    err->status = KILN_OK;
    if (kiln_data_dir_has_no_store(store->options.data_dir))
        return KILN_OK;
    if (store->options.is_onlooker) {
        self->err = err;
        kiln_sqlite_peek(self, read_page, feed);
        return err->status;
    }
    read_page(kiln_sqlite_begin(store, KILN_SQLITE_READ, err), feed);
    return kiln_sqlite_end(self);
}

enum kiln_status kiln_sqlite_put_tenant(struct kiln_store *store, const char *id,
                                        const char *record, int64_t *revision,
                                        struct kiln_error *err)
{
    struct kiln_sqlite *self = begin_writing(store, KILN_SQLITE_DURABLE, err);
    int64_t next = KILN_MAX(*revision + 1, self->now_ms);
    if (last_revision(self) != *revision && kiln_sqlite_ok(self))
        kiln_store_fail_outdated(err);
    kiln_sqlite_run(self, "INSERT OR REPLACE INTO tenant_records VALUES (?, ?, ?)", "tit", id, next,
                    record);
    kiln_sqlite_run(self, "DELETE FROM key_uses WHERE tenant = ? AND NOT instr(?, key_id)", "tt",
                    id, record);
    if (kiln_sqlite_end(self) == KILN_OK)
        *revision = next;
    return err->status;
}

static void add_day(struct kiln_sqlite *self, const struct kiln_usage_day *day)
{
    kiln_sqlite_run(self,
                    "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO "
                    "UPDATE SET succeeded = succeeded + ?3, failed = failed + ?4, "
                    "refused = refused + ?5, bytes_in = bytes_in + ?6, bytes_out = bytes_out + ?7, "
                    "worker_ns = worker_ns + ?8",
                    "tiiiiiii", day->account, day->day, day->counts[KILN_USED_SUCCEEDED],
                    day->counts[KILN_USED_FAILED], day->counts[KILN_USED_REFUSED],
                    day->counts[KILN_USED_BYTES_IN], day->counts[KILN_USED_BYTES_OUT],
                    day->counts[KILN_USED_WORKER_NS]);
}

enum kiln_status kiln_sqlite_add_usage(struct kiln_store *store,
                                       const struct kiln_usage_batch *batch, struct kiln_error *err)
{
    struct kiln_sqlite *self = begin_writing(store, KILN_SQLITE_WRITE, err);
    if (kiln_sqlite_run(self, "SELECT 1 FROM usage_writers WHERE id = ? AND sequence >= ?", "ti",
                        batch->writer, batch->sequence))
        return kiln_sqlite_end(self);
    kiln_sqlite_run(self, "DELETE FROM usage_writers WHERE expires_ms <= ?", "i", self->now_ms);
    kiln_sqlite_run(self, "INSERT OR REPLACE INTO usage_writers VALUES (?, ?, ?)", "tii",
                    batch->writer, batch->sequence, self->now_ms + KILN_WRITER_KEEP_MS);
    for (size_t i = 0; i < batch->day_count; i++)
        add_day(self, &batch->days[i]);
    for (const struct kiln_key_use *use = batch->uses; use < batch->uses + batch->use_count; use++)
        kiln_sqlite_run(self,
                        "INSERT INTO key_uses VALUES (?1, ?2, ?3) ON CONFLICT DO "
                        "UPDATE SET used_ms = max(used_ms, ?3)",
                        "tti", use->tenant, use->key_id, use->used_ms);
    return kiln_sqlite_end(self);
}

enum kiln_status kiln_sqlite_read_usage(struct kiln_store *store, const char *account,
                                        int64_t first_day, int64_t last_day, struct kiln_bytes *out,
                                        struct kiln_error *err)
{
    struct kiln_sqlite *self = begin_reading(store, err);
    if (!self)
        return err->status;
    bool has_row = kiln_sqlite_run(
        self,
        "SELECT succeeded, failed, refused, bytes_in, bytes_out, worker_ns, day FROM usage "
        "WHERE account = ? AND day BETWEEN ? AND ? ORDER BY day",
        "tii", account, first_day, last_day);
    for (; has_row; has_row = kiln_sqlite_next(self)) {
        struct kiln_usage_day day = {.day = sqlite3_column_int64(self->row, KILN_USED_COUNT)};
        for (int i = 0; i < KILN_USED_COUNT; i++)
            day.counts[i] = sqlite3_column_int64(self->row, i);
        kiln_bytes_append(out, &day, sizeof day);
    }
    if (out->failed)
        kiln_fail_memory(err);
    return kiln_sqlite_end(self);
}

enum kiln_status kiln_sqlite_read_key_uses(struct kiln_store *store, struct kiln_key_use *uses,
                                           size_t count, struct kiln_error *err)
{
    struct kiln_sqlite *self = begin_reading(store, err);
    if (!self)
        return err->status;
    for (struct kiln_key_use *use = uses; use < uses + count; use++)
        if (kiln_sqlite_run(self, "SELECT used_ms FROM key_uses WHERE tenant = ? AND key_id = ?",
                            "tt", use->tenant, use->key_id))
            use->used_ms = sqlite3_column_int64(self->row, 0);
    return kiln_sqlite_end(self);
}
