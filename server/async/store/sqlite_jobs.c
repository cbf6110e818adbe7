/* The store's operations in SQL. `due_ms` is when a job may next be claimed; NULL once it ends. */
#include "server/async/store/sqlite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void read_texts(const struct kiln_sqlite *self, const char **out, int count)
{
    for (int i = 0; i < count; i++)
        out[i] = kiln_sqlite_text(self, i);
}

static void read_job(struct kiln_sqlite *self, struct kiln_stored_job *out)
{
    const char *fields[KILN_JOB_FIELD_COUNT];
    read_texts(self, fields, KILN_JOB_FIELD_COUNT);
    kiln_stored_job_read(fields, out, self->err);
}

/* Makes the lack of a row the failure, unless there is one already. */
static bool require(struct kiln_sqlite *self, bool has_row)
{
    if (!has_row && kiln_sqlite_ok(self))
        kiln_store_fail_missing(self->err);
    return has_row;
}

static bool find_job(struct kiln_sqlite *self, const char *tenant, const char *id,
                     struct kiln_stored_job *out)
{
    if (require(self, kiln_sqlite_run(self,
                                      "SELECT " KILN_JOB_FIELDS " FROM jobs "
                                      "WHERE id = ? AND tenant = ? AND expires_ms > ?",
                                      "tti", id, tenant, self->now_ms)))
        read_job(self, out);
    return kiln_sqlite_ok(self);
}

static int64_t tenant_bytes(struct kiln_sqlite *self, const char *tenant)
{
    bool is_known = kiln_sqlite_run(self, "SELECT bytes FROM tenants WHERE id = ?", "t", tenant);
    return is_known ? sqlite3_column_int64(self->row, 0) : 0;
}

static void need_quota(struct kiln_sqlite *self, const char *tenant, int64_t growth, int64_t quota)
{
    int64_t held = tenant_bytes(self, tenant);
    if (kiln_sqlite_ok(self) && growth > 0 && held + growth > quota)
        kiln_store_fail_quota(self->err, held, quota);
}

static void need_earlier_pieces(struct kiln_sqlite *self, const struct kiln_piece *piece)
{
    if (piece->number > 0 &&
        kiln_sqlite_run(self, "SELECT count(*) FROM pieces WHERE content = ? AND number < ?", "ti",
                        piece->content.name, piece->number) &&
        sqlite3_column_int64(self->row, 0) != piece->number)
        kiln_store_fail_pieces_lost(self->err);
}

/* Until its last piece, a content is loose, so that the sweep finds it if its writer dies. */
static void put_piece(struct kiln_sqlite *self, const struct kiln_piece *piece, bool is_new_job)
{
    const char *name = piece->content.name;
    uint64_t done_bytes = (uint64_t)piece->number * KILN_PIECE_BYTES;
    if (is_new_job || piece->data.size > 0)
        kiln_sqlite_need_room(self, (uint64_t)piece->content.bytes - done_bytes, is_new_job);
    if (piece->data.size == 0)
        return;
    need_earlier_pieces(self, piece);
    kiln_sqlite_run(self, "INSERT OR REPLACE INTO pieces VALUES (?, ?, ?)", "tib", name,
                    piece->number, piece->data);
    if (piece->is_last)
        kiln_sqlite_run(self, "DELETE FROM loose WHERE content = ?", "t", name);
    else
        kiln_sqlite_run(self, "INSERT OR REPLACE INTO loose VALUES (?, ?)", "ti", name,
                        self->now_ms + KILN_LOOSE_MS);
}

static void end_job(struct kiln_sqlite *self, const char *id, const struct kiln_ending *ending,
                    const struct kiln_content *result)
{
    kiln_sqlite_run(self,
                    "UPDATE jobs SET state = ?, outcome = ?, finished_ms = ?, expires_ms = ?, "
                    "bytes = ?, content = nullif(?, ''), content_bytes = ?, due_ms = NULL, "
                    "is_held = 0, query = NULL, content_type = NULL, accept = NULL WHERE id = ?",
                    "ttiiitit", kiln_stored_state_name(ending->state), ending->outcome,
                    self->now_ms, self->now_ms + ending->keep_ms,
                    KILN_STORE_RECORD_BYTES + result->bytes, result->bytes > 0 ? result->name : "",
                    result->bytes, id);
}

static enum kiln_status check(struct kiln_store *store, struct kiln_error *err)
{
    return kiln_sqlite_end(kiln_sqlite_begin(store, KILN_SQLITE_READ, err));
}

static bool find_by_key(struct kiln_sqlite *self, const struct kiln_new_job *job,
                        struct kiln_stored_job *out)
{
    kiln_sqlite_run(self,
                    "DELETE FROM jobs WHERE tenant = ? AND idempotency_key = ? AND expires_ms <= ?",
                    "tti", job->tenant, job->idempotency_key, self->now_ms);
    if (!kiln_sqlite_run(self,
                         "SELECT " KILN_JOB_FIELDS ", fingerprint FROM jobs "
                         "WHERE tenant = ? AND idempotency_key = ?",
                         "tt", job->tenant, job->idempotency_key))
        return false;
    if (strcmp(kiln_sqlite_text(self, KILN_JOB_FIELD_COUNT), job->fingerprint) == 0)
        read_job(self, out);
    else
        kiln_store_fail_key_reused(self->err);
    return true;
}

static void insert_job(struct kiln_sqlite *self, const struct kiln_new_job *job,
                       const struct kiln_content *body)
{
    const struct kiln_saved_request *request = &job->request;
    kiln_sqlite_run(self, "INSERT OR IGNORE INTO tenants VALUES (?, 0, 0, 0)", "t", job->tenant);
    kiln_sqlite_run(self,
                    "INSERT INTO jobs (id, tenant, sequence, state, route, query, content_type, "
                    "accept, idempotency_key, fingerprint, created_ms, expires_ms, due_ms, bytes, "
                    "content, content_bytes) "
                    "SELECT ?1, id, sequence + 1, 'queued', ?3, ?4, ?5, ?6, nullif(?7, ''), ?8, "
                    "?9, ?10, 0, ?11, ?12, ?13 FROM tenants WHERE id = ?2",
                    "ttttttttiiiti", job->id, job->tenant, request->route, request->query,
                    request->content_type, request->accept, job->idempotency_key, job->fingerprint,
                    self->now_ms, self->now_ms + job->keep_ms, kiln_saved_request_bytes(request),
                    body->name, body->bytes);
}

static bool has_key_ids(struct kiln_sqlite *self)
{
    return kiln_sqlite_run(self, "SELECT 1 FROM pragma_table_info('jobs') WHERE name = 'key_id'",
                           "");
}

/* The column is added with its first value. A release that does not know it leaves it alone. */
static void write_key_id(struct kiln_sqlite *self, const struct kiln_new_job *job)
{
    if (!job->key_id[0])
        return;
    if (!has_key_ids(self))
        kiln_sqlite_run(self, "ALTER TABLE jobs ADD COLUMN key_id TEXT", "");
    kiln_sqlite_run(self, "UPDATE jobs SET key_id = ? WHERE id = ?", "tt", job->key_id, job->id);
}

static void read_key_id(struct kiln_sqlite *self, struct kiln_stored_job *job)
{
    bool has_row = has_key_ids(self) &&
                   kiln_sqlite_run(self, "SELECT key_id FROM jobs WHERE id = ?", "t", job->id);
    (void)snprintf(job->key_id, sizeof job->key_id, "%s", has_row ? kiln_sqlite_text(self, 0) : "");
}

/* Syncing the log for the last piece syncs the earlier ones too. */
static enum kiln_status add(struct kiln_store *store, const struct kiln_new_job *job,
                            const struct kiln_piece *piece, struct kiln_stored_job *out,
                            struct kiln_error *err)
{
    struct kiln_sqlite *self =
        kiln_sqlite_begin(store, piece->is_last ? KILN_SQLITE_DURABLE : KILN_SQLITE_WRITE, err);
    out->id[0] = '\0';
    if (job->idempotency_key[0] && find_by_key(self, job, out))
        return kiln_sqlite_end(self);
    need_quota(self, job->tenant, kiln_saved_request_bytes(&job->request), job->quota_bytes);
    put_piece(self, piece, true);
    if (piece->is_last) {
        insert_job(self, job, &piece->content);
        write_key_id(self, job);
        find_job(self, job->tenant, job->id, out);
    }
    return kiln_sqlite_end(self);
}

static enum kiln_status get(struct kiln_store *store, const char *tenant, const char *id,
                            struct kiln_stored_job *out, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    find_job(self, tenant, id, out);
    return kiln_sqlite_end(self);
}

static enum kiln_status list(struct kiln_store *store, const char *tenant,
                             struct kiln_job_page *page, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    page->tenant_bytes = tenant_bytes(self, tenant);
    bool has_row =
        kiln_sqlite_run(self,
                        "SELECT " KILN_JOB_FIELDS " FROM jobs WHERE tenant = ? AND sequence < ? "
                        "AND expires_ms > ? ORDER BY sequence DESC LIMIT ?",
                        "tiii", tenant, page->before, self->now_ms, (int64_t)page->capacity);
    for (page->count = 0; has_row; has_row = kiln_sqlite_next(self))
        read_job(self, &page->jobs[page->count++]);
    return kiln_sqlite_end(self);
}

static enum kiln_status watch(struct kiln_store *store, struct kiln_watched_job *jobs, size_t count,
                              struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    for (size_t i = 0; i < count; i++)
        jobs[i].is_pending = kiln_sqlite_run(
            self, "SELECT 1 FROM jobs WHERE id = ? AND due_ms IS NOT NULL", "t", jobs[i].id);
    return kiln_sqlite_end(self);
}

static enum kiln_status discard(struct kiln_store *store, const char *tenant, const char *id,
                                int64_t keep_ms, struct kiln_stored_job *out,
                                struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_DURABLE, err);
    if (!find_job(self, tenant, id, out))
        return kiln_sqlite_end(self);
    if (kiln_stored_job_has_ended(out)) {
        kiln_sqlite_run(self, "DELETE FROM jobs WHERE id = ?", "t", id);
        out->id[0] = '\0';
    } else {
        end_job(self, id, &(struct kiln_ending){KILN_STORED_CANCELLED, .keep_ms = keep_ms},
                &(struct kiln_content){0});
        find_job(self, tenant, id, out);
    }
    return kiln_sqlite_end(self);
}

/* Steps from tenant to tenant in the index of jobs that have not ended, so idle ones cost nothing.
 */
static enum kiln_status backlogs(struct kiln_store *store, struct kiln_bytes *out,
                                 struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    bool has_row = kiln_sqlite_run(
        self,
        "WITH RECURSIVE busy (id) AS (SELECT '' UNION ALL "
        "SELECT (SELECT tenant FROM jobs INDEXED BY jobs_to_run WHERE due_ms IS NOT NULL "
        "AND tenant > busy.id ORDER BY tenant LIMIT 1) FROM busy WHERE id IS NOT NULL) "
        "SELECT id, backlog FROM busy CROSS JOIN tenants USING (id)",
        "");
    for (; has_row; has_row = kiln_sqlite_next(self))
        kiln_backlog_append(out, kiln_sqlite_text(self, 0), sqlite3_column_int64(self->row, 1),
                            err);
    return kiln_sqlite_end(self);
}

static enum kiln_status claim(struct kiln_store *store, const char *tenant,
                              struct kiln_stored_job *out, struct kiln_saved_request *request,
                              struct kiln_bytes *text, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    if (!require(self, kiln_sqlite_run(self,
                                       "SELECT route, query, content_type, accept, id "
                                       "FROM jobs INDEXED BY jobs_to_run "
                                       "WHERE tenant = ?1 AND due_ms <= ?2 AND expires_ms > ?2 "
                                       "ORDER BY sequence LIMIT 1",
                                       "ti", tenant, self->now_ms)))
        return kiln_sqlite_end(self);
    const char *fields[KILN_REQUEST_FIELD_COUNT];
    char id[KILN_STORED_ID_BYTES];
    read_texts(self, fields, KILN_REQUEST_FIELD_COUNT);
    kiln_saved_request_read(fields, request, text, err);
    (void)snprintf(id, sizeof id, "%s", kiln_sqlite_text(self, KILN_REQUEST_FIELD_COUNT));
    kiln_sqlite_run(self,
                    "UPDATE jobs SET state = 'queued', attempts = attempts + 1, "
                    "interruptions = interruptions + is_held, is_held = 1, replica = ?, due_ms = ? "
                    "WHERE id = ?",
                    "tit", store->options.replica, self->now_ms + store->options.lease_ms, id);
    if (find_job(self, tenant, id, out))
        read_key_id(self, out);
    return kiln_sqlite_end(self);
}

/* The job's bytes, if the claim stands. */
static int64_t require_claim(struct kiln_sqlite *self, const struct kiln_claim *held)
{
    bool stands = kiln_sqlite_run(self,
                                  "SELECT bytes FROM jobs WHERE id = ? AND attempts = ? "
                                  "AND replica = ? AND due_ms IS NOT NULL",
                                  "tit", held->id, held->attempt, held->replica);
    return require(self, stands) ? sqlite3_column_int64(self->row, 0) : 0;
}

static enum kiln_status hold(struct kiln_store *store, const struct kiln_claim *held,
                             enum kiln_hold kind, int64_t hold_ms, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    require_claim(self, held);
    kiln_sqlite_run(self, "UPDATE jobs SET state = ?, is_held = ?, due_ms = ? WHERE id = ?", "tiit",
                    kiln_hold_state_name(kind), (int64_t)(kind != KILN_HOLD_GIVEN_BACK),
                    self->now_ms + hold_ms, held->id);
    return kiln_sqlite_end(self);
}

static enum kiln_status finish(struct kiln_store *store, const struct kiln_claim *held,
                               const struct kiln_ending *ending, const struct kiln_piece *piece,
                               struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    int64_t bytes = KILN_STORE_RECORD_BYTES + piece->content.bytes;
    need_quota(self, held->tenant, bytes - require_claim(self, held), ending->quota_bytes);
    if (piece->is_last) /* first, so that the result can take the body's pages */
        end_job(self, held->id, ending, &piece->content);
    put_piece(self, piece, false);
    return kiln_sqlite_end(self);
}

static enum kiln_status read_piece(struct kiln_store *store, const char *content, int64_t number,
                                   struct kiln_bytes *out, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    if (kiln_sqlite_run(self, "SELECT data FROM pieces WHERE content = ? AND number = ?", "ti",
                        content, number)) {
        const void *data = sqlite3_column_blob(self->row, 0);
        if (data)
            kiln_bytes_append(out, data, (size_t)sqlite3_column_bytes(self->row, 0));
        if (out->failed || sqlite3_errcode(self->db) == SQLITE_NOMEM)
            kiln_fail_memory(err);
    }
    return kiln_sqlite_end(self);
}

static enum kiln_status abandon(struct kiln_store *store, const char *content,
                                struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    kiln_sqlite_run(self, "UPDATE loose SET expires_ms = 0 WHERE content = ?", "t", content);
    return kiln_sqlite_end(self);
}

static const struct kiln_store_ops ops = {
    KILN_STORE_JOB_OPS,
    .destroy = kiln_sqlite_destroy,
    .sweep = kiln_sqlite_sweep,
    .purge = kiln_sqlite_purge,
    .put_context = kiln_sqlite_put_context,
    .remove_context = kiln_sqlite_remove_context,
    .list_contexts = kiln_sqlite_list_contexts,
    .read_tenants = kiln_sqlite_read_tenants,
    .put_tenant = kiln_sqlite_put_tenant,
    .add_usage = kiln_sqlite_add_usage,
    .read_usage = kiln_sqlite_read_usage,
    .read_key_uses = kiln_sqlite_read_key_uses,
};

enum kiln_status kiln_sqlite_create(const struct kiln_store_options *options,
                                    struct kiln_store **out, struct kiln_error *err)
{
    struct kiln_sqlite *self = calloc(1, sizeof *self);
    if (!self)
        return kiln_fail_memory(err);
    self->store = (struct kiln_store){&ops, *options};
    self->path = kiln_data_dir_database(options->data_dir);
    *out = &self->store;
    return KILN_OK;
}
