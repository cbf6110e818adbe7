/* The store's operations in SQL. `due_ms` is when a job may next be claimed; NULL once it ends. */
#include "server/store/sqlite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *text_at(const struct kiln_sqlite *self, int column)
{
    const char *text = (const char *)sqlite3_column_text(self->row, column);
    return text ? text : "";
}

static struct kiln_span span_at(struct kiln_sqlite *self, int column)
{
    const uint8_t *data = sqlite3_column_blob(self->row, column);
    if (!data && sqlite3_errcode(self->db) == SQLITE_NOMEM)
        kiln_fail_memory(self->err);
    return (struct kiln_span){data, data ? (size_t)sqlite3_column_bytes(self->row, column) : 0};
}

static void read_job(struct kiln_sqlite *self, struct kiln_stored_job *out)
{
    const char *fields[KILN_JOB_FIELD_COUNT];
    for (int i = 0; i < KILN_JOB_FIELD_COUNT; i++)
        fields[i] = text_at(self, i);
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

static void put_content(struct kiln_sqlite *self, const char *id, struct kiln_span content)
{
    kiln_sqlite_run(self, "INSERT INTO contents VALUES (?, ?)", "tb", id, content);
}

static void end_job(struct kiln_sqlite *self, const char *id, const struct kiln_ending *ending)
{
    kiln_sqlite_run(self, "DELETE FROM contents WHERE id = ?", "t", id);
    kiln_sqlite_run(self,
                    "UPDATE jobs SET state = ?, outcome = ?, finished_ms = ?, expires_ms = ?, "
                    "bytes = ?, due_ms = NULL, query = NULL, content_type = NULL, accept = NULL "
                    "WHERE id = ?",
                    "ttiiit", kiln_stored_state_name(ending->state), ending->outcome, self->now_ms,
                    self->now_ms + ending->keep_ms,
                    (int64_t)(KILN_STORE_RECORD_BYTES + ending->result.size), id);
    if (ending->result.size > 0) {
        kiln_sqlite_need_room(self, ending->result.size, false);
        put_content(self, id, ending->result);
    }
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
    if (strcmp(text_at(self, KILN_JOB_FIELD_COUNT), job->fingerprint) == 0)
        read_job(self, out);
    else
        kiln_store_fail_key_reused(self->err);
    return true;
}

static enum kiln_status add(struct kiln_store *store, const struct kiln_new_job *job,
                            struct kiln_stored_job *out, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_DURABLE, err);
    if (job->idempotency_key[0] && find_by_key(self, job, out))
        return kiln_sqlite_end(self);
    const struct kiln_stored_request *request = &job->request;
    int64_t bytes = kiln_stored_request_bytes(request);
    need_quota(self, job->tenant, bytes, job->quota_bytes);
    kiln_sqlite_need_room(self, (uint64_t)bytes, true);
    kiln_sqlite_run(self, "INSERT OR IGNORE INTO tenants VALUES (?, 0, 0)", "t", job->tenant);
    kiln_sqlite_run(self,
                    "INSERT INTO jobs (id, tenant, sequence, state, route, query, content_type, "
                    "accept, idempotency_key, fingerprint, created_ms, expires_ms, due_ms, bytes) "
                    "SELECT ?1, id, sequence + 1, 'queued', ?3, ?4, ?5, ?6, nullif(?7, ''), ?8, "
                    "?9, ?10, 0, ?11 FROM tenants WHERE id = ?2",
                    "ttttttttiii", job->id, job->tenant, request->route, request->query,
                    request->content_type, request->accept, job->idempotency_key, job->fingerprint,
                    self->now_ms, self->now_ms + job->keep_ms, bytes);
    put_content(self, job->id, request->body);
    find_job(self, job->tenant, job->id, out);
    return kiln_sqlite_end(self);
}

static enum kiln_status get(struct kiln_store *store, const char *tenant, const char *id,
                            struct kiln_stored_job *out, struct kiln_bytes *result,
                            struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    if (find_job(self, tenant, id, out) && result && out->state == KILN_STORED_SUCCEEDED &&
        kiln_sqlite_run(self, "SELECT data FROM contents WHERE id = ?", "t", id)) {
        struct kiln_span data = span_at(self, 0);
        kiln_bytes_append(result, data.data, data.size);
        if (result->failed)
            kiln_fail_memory(err);
    }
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
        end_job(self, id, &(struct kiln_ending){KILN_STORED_CANCELLED, .keep_ms = keep_ms});
        find_job(self, tenant, id, out);
    }
    return kiln_sqlite_end(self);
}

static enum kiln_status busy_tenants(struct kiln_store *store, struct kiln_bytes *ids,
                                     struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_READ, err);
    bool has_row = kiln_sqlite_run(self,
                                   "SELECT id FROM tenants WHERE EXISTS (SELECT 1 FROM jobs "
                                   "INDEXED BY jobs_to_run "
                                   "WHERE tenant = tenants.id AND due_ms IS NOT NULL)",
                                   "");
    for (; has_row; has_row = kiln_sqlite_next(self))
        kiln_bytes_append(ids, text_at(self, 0), strlen(text_at(self, 0)) + 1);
    if (ids->failed)
        kiln_fail_memory(err);
    return kiln_sqlite_end(self);
}

static enum kiln_status claim(struct kiln_store *store, const char *tenant, struct kiln_claim *out,
                              struct kiln_stored_request *request, struct kiln_bytes *buffer,
                              struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    if (!require(self, kiln_sqlite_run(self,
                                       "SELECT route, query, content_type, accept, "
                                       "(SELECT data FROM contents WHERE id = jobs.id), id, "
                                       "attempts FROM jobs INDEXED BY jobs_to_run "
                                       "WHERE tenant = ?1 AND due_ms <= ?2 AND expires_ms > ?2 "
                                       "ORDER BY sequence LIMIT 1",
                                       "ti", tenant, self->now_ms)))
        return kiln_sqlite_end(self);
    struct kiln_span fields[KILN_REQUEST_FIELD_COUNT];
    for (int i = 0; i < KILN_REQUEST_FIELD_COUNT; i++)
        fields[i] = span_at(self, i);
    kiln_stored_request_read(fields, request, buffer, err);
    *out = kiln_claim_make(tenant, text_at(self, KILN_REQUEST_FIELD_COUNT),
                           sqlite3_column_int64(self->row, KILN_REQUEST_FIELD_COUNT + 1) + 1);
    kiln_sqlite_run(
        self,
        "UPDATE jobs SET state = 'queued', attempts = ?, replica = ?, due_ms = ? WHERE id = ?",
        "itit", out->attempt, store->options.replica, self->now_ms + store->options.lease_ms,
        out->id);
    return kiln_sqlite_end(self);
}

/* The job's bytes, if the claim stands. */
static int64_t require_claim(struct kiln_sqlite *self, const struct kiln_claim *held)
{
    bool stands = kiln_sqlite_run(
        self, "SELECT bytes FROM jobs WHERE id = ? AND attempts = ? AND due_ms IS NOT NULL", "ti",
        held->id, held->attempt);
    return require(self, stands) ? sqlite3_column_int64(self->row, 0) : 0;
}

static enum kiln_status hold(struct kiln_store *store, const struct kiln_claim *held,
                             enum kiln_stored_state state, int64_t hold_ms, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    require_claim(self, held);
    kiln_sqlite_run(self, "UPDATE jobs SET state = ?, due_ms = ? WHERE id = ?", "tit",
                    kiln_stored_state_name(state), self->now_ms + hold_ms, held->id);
    return kiln_sqlite_end(self);
}

static enum kiln_status finish(struct kiln_store *store, const struct kiln_claim *held,
                               const struct kiln_ending *ending, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    int64_t bytes = (int64_t)(KILN_STORE_RECORD_BYTES + ending->result.size);
    need_quota(self, held->tenant, bytes - require_claim(self, held), ending->quota_bytes);
    end_job(self, held->id, ending);
    return kiln_sqlite_end(self);
}

static enum kiln_status sweep(struct kiln_store *store, bool *has_more, struct kiln_error *err)
{
    struct kiln_sqlite *self = kiln_sqlite_begin(store, KILN_SQLITE_WRITE, err);
    kiln_sqlite_run(
        self, "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE expires_ms <= ? LIMIT ?)",
        "ii", self->now_ms, (int64_t)KILN_SWEEP_BATCH);
    *has_more = kiln_sqlite_ok(self) && sqlite3_changes(self->db) == KILN_SWEEP_BATCH;
    if (kiln_sqlite_end(self) == KILN_OK)
        kiln_sqlite_shrink(self);
    return err->status;
}

static const struct kiln_store_ops ops = {
    .check = check,
    .destroy = kiln_sqlite_destroy,
    .add = add,
    .get = get,
    .list = list,
    .discard = discard,
    .busy_tenants = busy_tenants,
    .claim = claim,
    .hold = hold,
    .finish = finish,
    .sweep = sweep,
};

enum kiln_status kiln_sqlite_create(const struct kiln_store_options *options,
                                    struct kiln_store **out, struct kiln_error *err)
{
    if (strlen(options->folder) > PATH_MAX - 32)
        return kiln_fail(err, KILN_INVALID_REQUEST, "--data-dir is too long for a path.");
    struct kiln_sqlite *self = calloc(1, sizeof *self);
    if (!self)
        return kiln_fail_memory(err);
    self->store = (struct kiln_store){&ops, *options};
    self->lock_fd = -1;
    /* SQLite would take a folder named "file:x" for a URI. */
    (void)snprintf(self->path, sizeof self->path, "%s%s/jobs.db",
                   options->folder[0] == '/' ? "" : "./", options->folder);
    *out = &self->store;
    return KILN_OK;
}
