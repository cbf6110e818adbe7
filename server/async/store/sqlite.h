/* A connection to SQLite. It keeps the first failure of a transaction and does nothing after it,
 * so an operation is a straight list of statements between a begin and an end. */
#ifndef KILN_SERVER_ASYNC_STORE_SQLITE_H
#define KILN_SERVER_ASYNC_STORE_SQLITE_H

#include "server/async/store/backend.h"

#include <sqlite3.h>

#define KILN_SQLITE_PAGE_BYTES 4096

enum kiln_sqlite_mode {
    KILN_SQLITE_READ,
    KILN_SQLITE_WRITE,   /* a power cut may undo it; for work that would simply be redone */
    KILN_SQLITE_DURABLE, /* on disk when it ends */
};

struct kiln_sqlite {
    struct kiln_store store;
    const char *path;
    sqlite3 *db;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[80];

    bool has_seen_no_free_pages;
    uint64_t empty_log_ns; /* when a long sweep next empties the log */

    /* Of the current transaction. */
    enum kiln_sqlite_mode mode;
    struct kiln_error *err;
    int64_t now_ms;
    sqlite3_stmt *row;
};

struct kiln_sqlite *kiln_sqlite_begin(struct kiln_store *store, enum kiln_sqlite_mode mode,
                                      struct kiln_error *err);

/* Commits, or after a failure rolls back. */
enum kiln_status kiln_sqlite_end(struct kiln_sqlite *self);

/* Runs `sql`, which must be a literal, and returns whether there is a row in self->row. Each letter
 * of `types` binds an argument: t for text, i for int64_t, b for struct kiln_span. */
bool kiln_sqlite_run(struct kiln_sqlite *self, const char *sql, const char *types, ...);
bool kiln_sqlite_next(struct kiln_sqlite *self);

static inline bool kiln_sqlite_ok(const struct kiln_sqlite *self)
{
    return self->err->status == KILN_OK;
}

/* A column of self->row; "" for NULL. */
const char *kiln_sqlite_text(const struct kiln_sqlite *self, int column);

/* Runs a literal without arguments, and returns its first value, or 0. */
int64_t kiln_sqlite_number(struct kiln_sqlite *self, const char *sql);

/* Outside a transaction: moves the log into the database and truncates it, unless a reader or
 * writer stays in the way. */
void kiln_sqlite_empty_log(struct kiln_sqlite *self);

/* Between the transactions of a long task: pauses so that a waiting writer gets the lock. */
void kiln_sqlite_yield(void);

/* For a store that is not connected: calls `read` with a read-only connection that takes no lock
 * on the folder. A failure is in self->err. */
void kiln_sqlite_peek(struct kiln_sqlite *self, void (*read)(struct kiln_sqlite *, void *user),
                      void *user);

void kiln_sqlite_destroy(struct kiln_store *store);

/* sqlite_space.c */

/* Fails the transaction unless the disk can take so many more bytes. */
void kiln_sqlite_need_room(struct kiln_sqlite *self, uint64_t bytes, bool is_new_job);

/* Before a transaction that writes: empties the log if the disk is nearly full. */
void kiln_sqlite_make_room(struct kiln_sqlite *self);

/* How many bytes of pieces one transaction may delete, as each is written to the log as zeros. */
int64_t kiln_sqlite_erase_budget(const struct kiln_sqlite *self);

/* After a batch of the sweep: gets deleted bytes out of the files. It may set *has_more. */
void kiln_sqlite_compact(struct kiln_sqlite *self, bool *has_more);

/* sqlite_removal.c, sqlite_contexts.c and sqlite_tenants.c, as in struct kiln_store_ops */

enum kiln_status kiln_sqlite_sweep(struct kiln_store *store, bool *has_more,
                                   struct kiln_error *err);
enum kiln_status kiln_sqlite_purge(struct kiln_store *store, const char *tenant,
                                   struct kiln_purge *purge, struct kiln_error *err);
enum kiln_status kiln_sqlite_put_context(struct kiln_store *store,
                                         const struct kiln_stored_context *context,
                                         struct kiln_error *err);
enum kiln_status kiln_sqlite_remove_context(struct kiln_store *store, const char *id,
                                            struct kiln_error *err);
enum kiln_status kiln_sqlite_list_contexts(struct kiln_store *store, struct kiln_bytes *out,
                                           struct kiln_error *err);
enum kiln_status kiln_sqlite_read_tenants(struct kiln_store *store, struct kiln_tenant_feed *feed,
                                          struct kiln_error *err);
enum kiln_status kiln_sqlite_put_tenant(struct kiln_store *store, const char *id,
                                        const char *record, int64_t *revision,
                                        struct kiln_error *err);
enum kiln_status kiln_sqlite_add_usage(struct kiln_store *store,
                                       const struct kiln_usage_batch *batch,
                                       struct kiln_error *err);
enum kiln_status kiln_sqlite_read_usage(struct kiln_store *store, const char *account,
                                        int64_t first_day, int64_t last_day, struct kiln_bytes *out,
                                        struct kiln_error *err);
enum kiln_status kiln_sqlite_read_key_uses(struct kiln_store *store, struct kiln_key_use *uses,
                                           size_t count, struct kiln_error *err);

#endif
