/* One suite for both stores. Each case gets an empty store, and two connections to it. */
#include "support/support.h"

#include "server/store/pieces.h"
#include "server/store/redis.h"

#include <netinet/in.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOUR_MS INT64_C(3600000)
#define ROOMY (INT64_C(1) << 46)
#define RECORD KILN_STORE_RECORD_BYTES

struct rig {
    bool is_redis;
    pid_t redis; /* 0 if it is not installed */
    char url[64];
    char folder[32];
    struct kiln_store *a, *b;
    _Atomic uint64_t give_up_ns;
    struct kiln_error err;
    struct kiln_stored_job job;
    uint8_t large[2 * KILN_PIECE_BYTES + 1];
};

static const uint8_t body[] = {0, 255, '\r', '\n', '$', 0};
static const struct kiln_stored_request request = {
    "/v1/ops/flip", "axis=both", "image/\xff", "", {body, sizeof body}};

static struct kiln_store *open_store(struct rig *rig, const char *replica)
{
    struct kiln_store *store = NULL;
    struct kiln_store_options options = {rig->url, rig->folder, replica, HOUR_MS,
                                         .give_up_ns = &rig->give_up_ns};
    assert_int_equal(kiln_store_create(&options, &store, &rig->err), KILN_OK);
    return store;
}

static void run_script(struct rig *rig, const char *source)
{
    struct kiln_redis_call call = {0};
    kiln_redis_call_add(&call, "ttt", "EVAL", source, "0");
    freeReplyObject(kiln_redis_send(rig->a, &call, &rig->err));
    assert_int_equal(rig->err.status, KILN_OK);
}

static sqlite3 *open_file(const struct rig *rig)
{
    char path[64];
    sqlite3 *db = NULL;
    (void)snprintf(path, sizeof path, "%s/jobs.db", rig->folder);
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    return db;
}

/* Changes the store behind its back. */
static void meddle(struct rig *rig, const char *sql, const char *lua)
{
    if (rig->is_redis) {
        run_script(rig, lua);
        return;
    }
    sqlite3 *db = open_file(rig);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static int free_port(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    close(fd);
    return ntohs(address.sin_port);
}

static int choose_sqlite(void **state)
{
    struct rig *rig = *state = calloc(1, sizeof *rig);
    for (size_t i = 0; rig && i < sizeof rig->large; i++)
        rig->large[i] = (uint8_t)(i % 251);
    return rig ? 0 : -1;
}

static int start_redis(void **state)
{
    if (choose_sqlite(state) != 0)
        return -1;
    struct rig *rig = *state;
    char port[8];
    (void)snprintf(port, sizeof port, "%d", free_port());
    (void)snprintf(rig->url, sizeof rig->url, "redis://:p%%40ss@127.0.0.1:%s/3", port);
    rig->is_redis = true;
    if ((rig->redis = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
               "--requirepass", "p@ss", "--logfile", "/dev/null", (char *)NULL);
        _exit(127);
    }
    struct kiln_store *store = open_store(rig, "probe");
    for (int i = 0; i < 3000 && rig->redis > 0 && store->ops->check(store, &rig->err); i++) {
        if (waitpid(rig->redis, NULL, WNOHANG) == rig->redis)
            rig->redis = 0;
        usleep(10000);
    }
    kiln_store_destroy(&store);
    return rig->redis < 0 ? -1 : 0;
}

static int end_group(void **state)
{
    struct rig *rig = *state;
    if (rig->redis > 0 && kill(rig->redis, SIGKILL) == 0)
        waitpid(rig->redis, NULL, 0);
    free(rig);
    return 0;
}

static struct rig *begin(void **state)
{
    struct rig *rig = *state;
    (void)snprintf(rig->folder, sizeof rig->folder, "/tmp/kiln-store-XXXXXX");
    assert_non_null(mkdtemp(rig->folder));
    if (rig->is_redis && !rig->redis)
        skip(); /* redis-server is not installed */
    rig->give_up_ns = 0;
    rig->a = open_store(rig, "a");
    rig->b = open_store(rig, "b");
    if (rig->is_redis)
        run_script(rig, "redis.call('FLUSHDB') return {}");
    return rig;
}

static int end_case(void **state)
{
    struct rig *rig = *state;
    kiln_store_destroy(&rig->a);
    kiln_store_destroy(&rig->b);
    static const char *const files[] = {"jobs.db", "jobs.db-wal", "jobs.db-shm", "jobs.lock"};
    for (size_t i = 0; i < KILN_COUNT(files); i++) {
        char path[64];
        (void)snprintf(path, sizeof path, "%s/%s", rig->folder, files[i]);
        (void)unlink(path);
    }
    return rmdir(rig->folder);
}

#define OK(call) assert_int_equal(call, KILN_OK)

static struct kiln_span large(const struct rig *rig, size_t bytes)
{
    return (struct kiln_span){rig->large, bytes};
}

/* Fields that are left out get roomy defaults. */
static enum kiln_status add_piece(struct rig *rig, struct kiln_progress *progress,
                                  struct kiln_new_job job)
{
    struct kiln_span given = job.request.body;
    job.tenant = job.tenant ? job.tenant : "acme";
    job.request = request;
    job.request.body = given.data ? given : request.body;
    job.idempotency_key = job.idempotency_key ? job.idempotency_key : "";
    job.fingerprint = job.fingerprint ? job.fingerprint : "";
    job.quota_bytes = job.quota_bytes ? job.quota_bytes : ROOMY;
    job.keep_ms = job.keep_ms ? job.keep_ms : HOUR_MS;
    return kiln_pieces_add(progress, rig->a, &job, &rig->job, &rig->err);
}

static enum kiln_status add(struct rig *rig, struct kiln_new_job job)
{
    struct kiln_progress progress = {0};
    while (add_piece(rig, &progress, job) == KILN_OK && !progress.is_complete)
        continue;
    return rig->err.status;
}

#define ADD(...) add(rig, (struct kiln_new_job){__VA_ARGS__})

static enum kiln_status get(struct rig *rig, const char *id)
{
    return rig->b->ops->get(rig->b, "acme", id, &rig->job, &rig->err);
}

/* Of the job that was seen last. */
static void expect_content(struct rig *rig, struct kiln_span wanted)
{
    struct kiln_bytes piece = {0};
    size_t done = 0;
    for (struct kiln_progress progress = {0}; !progress.is_complete; done += piece.size) {
        OK(kiln_pieces_read(&progress, rig->b, &rig->job.content, &piece, &rig->err));
        assert_true(piece.size <= KILN_MIN(KILN_PIECE_BYTES, wanted.size - done));
        assert_memory_equal(piece.data, wanted.data + done, piece.size);
    }
    assert_int_equal(done, wanted.size);
    kiln_bytes_free(&piece);
}

/* After sweeping all that is due. */
static size_t count_pieces(struct rig *rig, const char *content)
{
    for (bool has_more = true; has_more;)
        OK(rig->a->ops->sweep(rig->a, &has_more, &rig->err));
    size_t count = 0;
    for (int64_t number = 0; number < 3; number++) {
        struct kiln_bytes piece = {0};
        OK(rig->b->ops->read_piece(rig->b, content, number, &piece, &rig->err));
        count += piece.size > 0;
        kiln_bytes_free(&piece);
    }
    return count;
}

static enum kiln_status discard(struct rig *rig, const char *tenant, const char *id)
{
    return rig->b->ops->discard(rig->b, tenant, id, HOUR_MS, &rig->job, &rig->err);
}

/* Requires the job to be the next one, or with "" that there is none. */
static struct kiln_claim claim(struct rig *rig, struct kiln_store *store, const char *id)
{
    struct kiln_stored_request got;
    struct kiln_bytes text = {0};
    assert_int_equal(store->ops->claim(store, "acme", &rig->job, &got, &text, &rig->err),
                     id[0] ? KILN_OK : KILN_NOT_FOUND);
    if (id[0]) {
        assert_string_equal(rig->job.id, id);
        assert_string_equal(got.route, request.route);
        assert_string_equal(got.query, request.query);
        assert_string_equal(got.content_type, request.content_type);
        assert_string_equal(got.accept, request.accept);
    }
    kiln_bytes_free(&text);
    return kiln_claim_make("acme", &rig->job);
}

static enum kiln_status hold(struct rig *rig, struct kiln_claim held, int64_t ms)
{
    return rig->a->ops->hold(rig->a, &held, KILN_HOLD_RUNNING, ms, &rig->err);
}

static enum kiln_status finish_piece(struct rig *rig, struct kiln_progress *progress,
                                     struct kiln_claim held, size_t bytes, int64_t quota)
{
    struct kiln_ending ending = {KILN_STORED_SUCCEEDED, "{}", large(rig, bytes), quota, HOUR_MS};
    return kiln_pieces_finish(progress, rig->a, &held, &ending, &rig->err);
}

static enum kiln_status finish(struct rig *rig, struct kiln_claim held, size_t bytes, int64_t quota)
{
    struct kiln_progress progress = {0};
    while (finish_piece(rig, &progress, held, bytes, quota) == KILN_OK && !progress.is_complete)
        continue;
    return rig->err.status;
}

/* Returns the tenant's bytes. Each letter of `ids` is a job. */
static int64_t expect_page(struct rig *rig, int64_t before, const char *ids)
{
    struct kiln_stored_job jobs[3];
    struct kiln_job_page page = {before, KILN_COUNT(jobs), jobs};
    OK(rig->b->ops->list(rig->b, "acme", &page, &rig->err));
    assert_int_equal(page.count, strlen(ids));
    for (size_t i = 0; i < page.count; i++)
        assert_int_equal(jobs[i].id[0], ids[i]);
    return page.tenant_bytes;
}

/* Of the only tenant. */
static void expect_backlog(struct rig *rig, int64_t jobs)
{
    struct kiln_bytes list = {0};
    OK(rig->b->ops->backlogs(rig->b, &list, &rig->err));
    const struct kiln_backlog *backlog = (const void *)list.data;
    assert_int_equal(list.size, jobs > 0 ? sizeof *backlog : 0);
    if (jobs > 0) {
        assert_string_equal(backlog->tenant, "acme");
        assert_int_equal(backlog->jobs, jobs);
    }
    kiln_bytes_free(&list);
}

static void a_job_goes_from_request_to_result(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x"));
    assert_int_equal(rig->job.state, KILN_STORED_QUEUED);
    assert_in_range(rig->job.created_ms / 1000, time(NULL) - 60, time(NULL) + 1);
    expect_backlog(rig, 1);
    struct kiln_claim held = claim(rig, rig->a, "x");
    expect_content(rig, request.body);
    OK(hold(rig, held, HOUR_MS));
    OK(get(rig, "x"));
    assert_int_equal(rig->job.state, KILN_STORED_RUNNING);
    OK(finish(rig, held, 3, 0));
    assert_int_equal(finish(rig, held, 2, 0), KILN_NOT_FOUND);
    expect_backlog(rig, 0);

    OK(get(rig, "x"));
    assert_int_equal(rig->job.state, KILN_STORED_SUCCEEDED);
    assert_string_equal(rig->job.outcome, "{}");
    assert_string_equal(rig->job.replica, "a");
    assert_int_equal(rig->job.expires_ms, rig->job.finished_ms + HOUR_MS);
    expect_content(rig, large(rig, 3));
}

static void content_of_any_size_comes_back_and_leaves_nothing(void **state)
{
    struct rig *rig = begin(state);
    const size_t sizes[] = {KILN_PIECE_BYTES, KILN_PIECE_BYTES + 1, sizeof rig->large};
    for (size_t i = 0; i < KILN_COUNT(sizes); i++) {
        size_t result_bytes = sizes[KILN_COUNT(sizes) - 1 - i];
        OK(ADD("x", .request.body = large(rig, sizes[i])));
        struct kiln_claim held = claim(rig, rig->a, "x");
        expect_content(rig, large(rig, sizes[i]));
        OK(finish(rig, held, result_bytes, ROOMY));
        assert_int_equal(count_pieces(rig, "x.0"), 0);
        OK(get(rig, "x"));
        expect_content(rig, large(rig, result_bytes));
        OK(discard(rig, "acme", "x"));
        assert_int_equal(count_pieces(rig, "x.1"), 0);
    }
}

static void a_job_is_not_there_until_its_last_piece(void **state)
{
    struct rig *rig = begin(state);
    struct kiln_new_job job = {"x", .request.body = large(rig, sizeof rig->large)};
    struct kiln_progress progress = {0};
    OK(add_piece(rig, &progress, job));
    OK(add_piece(rig, &progress, job));
    assert_int_equal(count_pieces(rig, "x.0"), 2);
    assert_int_equal(get(rig, "x"), KILN_NOT_FOUND);
    OK(ADD("y"));
    claim(rig, rig->b, "y");
    OK(add_piece(rig, &progress, job));
    assert_true(progress.is_complete);

    /* As after a reply that was lost. */
    OK(rig->a->ops->abandon(rig->a, "x.0", &rig->err));
    assert_int_equal(count_pieces(rig, "x.0"), 3);
}

static void pieces_that_come_to_nothing_are_dropped(void **state)
{
    struct rig *rig = begin(state);
    struct kiln_new_job job = {"x", .request.body = large(rig, sizeof rig->large),
                               .idempotency_key = "k"};
    struct kiln_progress progress = {0};
    OK(add_piece(rig, &progress, job));
    OK(ADD("y", .idempotency_key = "k")); /* a resend overtakes it */
    OK(add_piece(rig, &progress, job));
    assert_true(progress.is_complete);
    assert_string_equal(rig->job.id, "y");
    assert_int_equal(count_pieces(rig, "x.0"), 0);

    struct kiln_claim held = claim(rig, rig->a, "y");
    progress = (struct kiln_progress){0};
    OK(finish_piece(rig, &progress, held, sizeof rig->large, ROOMY));
    assert_int_equal(count_pieces(rig, "y.1"), 1);
    OK(discard(rig, "acme", "y"));
    assert_int_equal(finish_piece(rig, &progress, held, sizeof rig->large, ROOMY), KILN_NOT_FOUND);
    assert_int_equal(count_pieces(rig, "y.1"), 0);
}

static void the_pieces_of_a_silent_writer_lapse_and_are_missed(void **state)
{
    struct rig *rig = begin(state);
    struct kiln_new_job job = {"x", .request.body = large(rig, KILN_PIECE_BYTES + 1)};
    struct kiln_progress progress = {0};
    OK(add_piece(rig, &progress, job));
    meddle(rig, "UPDATE loose SET expires_ms = expires_ms - " KILN_STORE_NUMBER(KILN_LOOSE_MS),
           "local key = 'kiln:content:x.0' "
           "if redis.call('PTTL', key) > 0 then redis.call('DEL', key) end return {}");
    assert_int_equal(count_pieces(rig, "x.0"), 0);
    assert_int_equal(add_piece(rig, &progress, job), KILN_STORE_UNAVAILABLE);
    assert_int_equal(get(rig, "x"), KILN_NOT_FOUND);

    /* Those of a whole content do not lapse. */
    OK(add(rig, job));
    meddle(rig, "UPDATE loose SET expires_ms = 0",
           "assert(redis.call('PTTL', 'kiln:content:x.0') == -1) return {}");
    assert_int_equal(count_pieces(rig, "x.0"), 2);
}

static void set_redis_memory(struct rig *rig, const char *bytes)
{
    struct kiln_redis_call call = {0};
    kiln_redis_call_add(&call, "tttt", "CONFIG", "SET", "maxmemory", bytes);
    assert_null(kiln_redis_send(rig->a, &call, &rig->err)); /* as its "OK" is not a list */
}

static void a_full_redis_takes_a_result_that_makes_room(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x", .request.body = large(rig, sizeof rig->large)));
    OK(ADD("y"));
    set_redis_memory(rig, "1");
    enum kiln_status added = ADD("z");
    enum kiln_status shrunk = finish(rig, claim(rig, rig->a, "x"), KILN_PIECE_BYTES + 1, ROOMY);
    enum kiln_status grown = finish(rig, claim(rig, rig->a, "y"), KILN_PIECE_BYTES + 1, ROOMY);
    set_redis_memory(rig, "0");
    assert_int_equal(added, KILN_STORE_UNAVAILABLE);
    assert_int_equal(shrunk, KILN_OK);
    assert_int_equal(grown, KILN_STORE_UNAVAILABLE);
}

static void only_claims_that_run_out_are_interruptions(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x"));
    const enum kiln_hold ends[] = {KILN_HOLD_GIVEN_BACK, KILN_HOLD_QUEUED, KILN_HOLD_GIVEN_BACK,
                                   KILN_HOLD_RUNNING};
    const int64_t interruptions[] = {0, 1, 1, 2};
    struct kiln_claim held = claim(rig, rig->a, "x");
    for (size_t i = 0; i < KILN_COUNT(ends); i++) {
        OK(rig->a->ops->hold(rig->a, &held, ends[i], 0, &rig->err));
        held = claim(rig, rig->a, "x");
        assert_int_equal(rig->job.interruptions, interruptions[i]);
    }
    assert_int_equal(held.attempt, 5);
}

static void a_store_that_is_told_to_give_up_does_not_wait(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x"));
    sqlite3 *db = rig->is_redis ? NULL : open_file(rig);
    if (db)
        assert_int_equal(sqlite3_exec(db, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    else
        assert_int_equal(kill(rig->redis, SIGSTOP), 0);
    rig->give_up_ns = kiln_now_ns() + 20 * KILN_NS_PER_MS;
    enum kiln_status status = ADD("y");
    if (!db)
        assert_int_equal(kill(rig->redis, SIGCONT), 0);
    sqlite3_close(db);
    assert_int_equal(status, KILN_STORE_UNAVAILABLE);
    assert_non_null(strstr(rig->err.detail, "stopping"));
}

static void tenants_see_only_their_own(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x", "other"));
    assert_int_equal(get(rig, "x"), KILN_NOT_FOUND);
    assert_int_equal(discard(rig, "acme", "x"), KILN_NOT_FOUND);
    assert_int_equal(expect_page(rig, INT64_MAX, ""), 0);
    claim(rig, rig->a, "");
    OK(discard(rig, "other", "x"));
}

static void only_a_lapsed_claim_passes_on(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x"));
    OK(ADD("y"));
    OK(ADD("z"));
    struct kiln_claim first = claim(rig, rig->a, "x");
    OK(hold(rig, first, 0));
    OK(hold(rig, first, HOUR_MS)); /* renewed before anyone noticed */
    claim(rig, rig->b, "y");
    OK(hold(rig, first, 10));
    usleep(30000);
    struct kiln_claim second = claim(rig, rig->b, "x");
    assert_int_equal(second.attempt, 2);
    assert_int_equal(hold(rig, first, HOUR_MS), KILN_NOT_FOUND);
    assert_int_equal(finish(rig, first, 1, 0), KILN_NOT_FOUND);
    OK(finish(rig, second, 1, 0));
    expect_backlog(rig, 2);
    claim(rig, rig->a, "z");
    claim(rig, rig->a, "");
}

static void discarding_cancels_and_then_removes(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x"));
    OK(ADD("y"));
    struct kiln_claim held = claim(rig, rig->a, "x");
    OK(discard(rig, "acme", "y"));
    OK(discard(rig, "acme", "x"));
    assert_int_equal(rig->job.state, KILN_STORED_CANCELLED);
    assert_int_equal(finish(rig, held, 1, 0), KILN_NOT_FOUND);
    claim(rig, rig->a, "");
    expect_backlog(rig, 0);
    OK(discard(rig, "acme", "x"));
    assert_string_equal(rig->job.id, "");
    assert_int_equal(expect_page(rig, INT64_MAX, "y"), RECORD);
}

static void a_key_names_one_job_of_one_tenant(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x", .idempotency_key = "k'", "same"));
    OK(ADD("y", .idempotency_key = "k'", "same", .quota_bytes = 1));
    assert_string_equal(rig->job.id, "x");
    assert_int_equal(ADD("y", .idempotency_key = "k'", "different"), KILN_CONFLICT);
    OK(ADD("z", "other", .idempotency_key = "k'", "same"));
    assert_string_equal(rig->job.id, "z");
    expect_page(rig, INT64_MAX, "x");
}

static void the_quota_bounds_requests_and_results(void **state)
{
    struct rig *rig = begin(state);
    int64_t each = kiln_stored_request_bytes(&request);
    OK(ADD("x", .quota_bytes = each));
    assert_int_equal(ADD("y", .quota_bytes = 2 * each - 1), KILN_QUOTA_EXCEEDED);
    OK(ADD("y", .quota_bytes = 2 * each));
    struct kiln_claim held = claim(rig, rig->a, "x");
    assert_int_equal(finish(rig, held, 5000, each + RECORD + 4999), KILN_QUOTA_EXCEEDED);
    OK(finish(rig, held, 5000, each + RECORD + 5000));
    assert_int_equal(expect_page(rig, INT64_MAX, "yx"), each + RECORD + 5000);
}

static void pages_run_from_newest_to_oldest(void **state)
{
    struct rig *rig = begin(state);
    for (char id[] = "a"; id[0] <= 'e'; id[0]++)
        OK(ADD(id));
    expect_page(rig, INT64_MAX, "edc");
    OK(get(rig, "c"));
    expect_page(rig, rig->job.sequence, "ba");
}

static void expired_jobs_vanish_and_are_swept(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x", .idempotency_key = "k", "old", .keep_ms = 1));
    for (int i = 0; i <= KILN_SWEEP_BATCH; i++) {
        char id[16];
        (void)snprintf(id, sizeof id, "n%d", i);
        OK(ADD(id, .keep_ms = 1));
    }
    usleep(10000);
    assert_int_equal(get(rig, "x"), KILN_NOT_FOUND);
    OK(ADD("y", .idempotency_key = "k", "new"));
    expect_page(rig, INT64_MAX, "y");
    for (int round = 0; round < 2; round++) {
        bool has_more = false;
        OK(rig->a->ops->sweep(rig->a, &has_more, &rig->err));
        assert_int_equal(has_more, round == 0);
    }
    assert_int_equal(expect_page(rig, INT64_MAX, "y"), kiln_stored_request_bytes(&request));
    assert_int_equal(ADD("z", .idempotency_key = "k", "newer"), KILN_CONFLICT);
    expect_backlog(rig, 1);
    claim(rig, rig->a, "y");
}

static void a_newer_format_is_refused(void **state)
{
    struct rig *rig = begin(state);
    OK(ADD("x"));
    meddle(rig, "PRAGMA user_version = 2", "redis.call('INCR', 'kiln:format') return {}");
    assert_int_equal(ADD("y"), KILN_INVALID_REQUEST); /* it was connected before the change */
    assert_int_equal(rig->b->ops->check(rig->b, &rig->err), KILN_INVALID_REQUEST);
    assert_non_null(strstr(rig->err.detail, "have format 2"));
}

static void urls_are_read_or_refused(void **state)
{
    (void)state;
    struct kiln_redis_address address;
    struct kiln_error err;
    OK(kiln_redis_address_read("redis://me:a:b%2F@c@[::1]:7/12", &address, &err));
    assert_string_equal(address.user, "me");
    assert_string_equal(address.password, "a:b/@c");
    assert_string_equal(address.host, "::1");
    assert_true(address.port == 7 && address.database == 12);
    OK(kiln_redis_address_read("valkey://cache/", &address, &err));
    assert_true(address.port == 6379 && address.database == 0 && !address.password[0]);
    static const char *const bad[] = {"cache:6379",   "rediss://h",     "redis://",
                                      "redis://h:",   "redis://h:0",    "redis://h:65536",
                                      "redis://h/1x", "redis://h?db=1", "redis://[::1"};
    for (size_t i = 0; i < KILN_COUNT(bad); i++)
        assert_int_equal(kiln_redis_address_read(bad[i], &address, &err), KILN_INVALID_REQUEST);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test_teardown(a_job_goes_from_request_to_result, end_case),
        cmocka_unit_test_teardown(content_of_any_size_comes_back_and_leaves_nothing, end_case),
        cmocka_unit_test_teardown(a_job_is_not_there_until_its_last_piece, end_case),
        cmocka_unit_test_teardown(pieces_that_come_to_nothing_are_dropped, end_case),
        cmocka_unit_test_teardown(the_pieces_of_a_silent_writer_lapse_and_are_missed, end_case),
        cmocka_unit_test_teardown(only_claims_that_run_out_are_interruptions, end_case),
        cmocka_unit_test_teardown(a_store_that_is_told_to_give_up_does_not_wait, end_case),
        cmocka_unit_test_teardown(tenants_see_only_their_own, end_case),
        cmocka_unit_test_teardown(only_a_lapsed_claim_passes_on, end_case),
        cmocka_unit_test_teardown(discarding_cancels_and_then_removes, end_case),
        cmocka_unit_test_teardown(a_key_names_one_job_of_one_tenant, end_case),
        cmocka_unit_test_teardown(the_quota_bounds_requests_and_results, end_case),
        cmocka_unit_test_teardown(pages_run_from_newest_to_oldest, end_case),
        cmocka_unit_test_teardown(expired_jobs_vanish_and_are_swept, end_case),
        cmocka_unit_test_teardown(a_newer_format_is_refused, end_case),
    };
    const struct CMUnitTest redis_cases[] = {
        cmocka_unit_test_teardown(a_full_redis_takes_a_result_that_makes_room, end_case),
        cmocka_unit_test(urls_are_read_or_refused),
    };
    int failures = cmocka_run_group_tests_name("sqlite", cases, choose_sqlite, end_group);
    failures += cmocka_run_group_tests_name("redis", cases, start_redis, end_group);
    return failures + cmocka_run_group_tests(redis_cases, start_redis, end_group) > 0;
}
