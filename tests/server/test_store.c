/* The life of a job, in both stores. */
#include "store_rig.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RECORD KILN_STORE_RECORD_BYTES

static enum kiln_status hold(struct rig *rig, struct kiln_claim held, int64_t ms)
{
    return rig->a->ops->hold(rig->a, &held, KILN_HOLD_RUNNING, ms, &rig->err);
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
    const struct kiln_stored_backlog *backlog = (const void *)list.data;
    assert_int_equal(list.size, jobs > 0 ? sizeof *backlog : 0);
    if (jobs > 0) {
        assert_string_equal(backlog->tenant, "acme");
        assert_int_equal(backlog->jobs, jobs);
    }
    kiln_bytes_free(&list);
}

static void a_job_goes_from_request_to_result(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("x"));
    assert_int_equal(rig->job.state, KILN_STORED_QUEUED);
    assert_in_range(rig->job.created_ms / 1000, time(NULL) - 60, time(NULL) + 1);
    expect_backlog(rig, 1);
    struct kiln_claim held = rig_claim(rig, rig->a, "x");
    rig_expect_content(rig, rig_request.body);
    OK(hold(rig, held, HOUR_MS));
    OK(rig_get(rig, "x"));
    assert_int_equal(rig->job.state, KILN_STORED_RUNNING);
    OK(rig_finish(rig, held, 3, 0));
    assert_int_equal(rig_finish(rig, held, 2, 0), KILN_NOT_FOUND);
    expect_backlog(rig, 0);

    OK(rig_get(rig, "x"));
    assert_int_equal(rig->job.state, KILN_STORED_SUCCEEDED);
    assert_string_equal(rig->job.outcome, "{}");
    assert_string_equal(rig->job.replica, "a");
    assert_int_equal(rig->job.expires_ms, rig->job.finished_ms + HOUR_MS);
    rig_expect_content(rig, rig_large(rig, 3));
}

static void only_jobs_that_have_not_ended_are_pending(void **state)
{
    struct rig *rig = rig_begin(state);
    struct kiln_watched_job jobs[] = {{"ended"}, {"claimed"}, {"cancelled"}, {"queued"}, {"none"}};
    for (size_t i = 0; i < KILN_COUNT(jobs) - 1; i++)
        OK(ADD(jobs[i].id));
    OK(rig_finish(rig, rig_claim(rig, rig->a, "ended"), 3, ROOMY));
    rig_claim(rig, rig->a, "claimed");
    OK(rig_discard(rig, "acme", "cancelled"));
    OK(rig->b->ops->watch(rig->b, jobs, KILN_COUNT(jobs), &rig->err));
    for (size_t i = 0; i < KILN_COUNT(jobs); i++)
        assert_int_equal(jobs[i].is_pending, i % 2);
}

static void only_claims_that_run_out_are_interruptions(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("x"));
    const enum kiln_hold ends[] = {KILN_HOLD_GIVEN_BACK, KILN_HOLD_QUEUED, KILN_HOLD_GIVEN_BACK,
                                   KILN_HOLD_RUNNING};
    const int64_t interruptions[] = {0, 1, 1, 2};
    struct kiln_claim held = rig_claim(rig, rig->a, "x");
    for (size_t i = 0; i < KILN_COUNT(ends); i++) {
        OK(rig->a->ops->hold(rig->a, &held, ends[i], 0, &rig->err));
        held = rig_claim(rig, rig->a, "x");
        assert_int_equal(rig->job.interruptions, interruptions[i]);
    }
    assert_int_equal(held.attempt, 5);
}

static void a_store_that_is_told_to_give_up_does_not_wait(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("x"));
    sqlite3 *db = rig->is_redis ? NULL : rig_open_file(rig);
    if (db)
        assert_int_equal(sqlite3_exec(db, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    else
        assert_true(kill(rig->redis, SIGSTOP) == 0 && waitpid(rig->redis, NULL, WUNTRACED) > 0);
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
    struct rig *rig = rig_begin(state);
    OK(ADD("x", "other"));
    assert_int_equal(rig_get(rig, "x"), KILN_NOT_FOUND);
    assert_int_equal(rig_discard(rig, "acme", "x"), KILN_NOT_FOUND);
    assert_int_equal(expect_page(rig, INT64_MAX, ""), 0);
    rig_claim(rig, rig->a, "");
    OK(rig_discard(rig, "other", "x"));
}

static void only_a_lapsed_claim_passes_on(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("x"));
    OK(ADD("y"));
    OK(ADD("z"));
    struct kiln_claim first = rig_claim(rig, rig->a, "x");
    OK(hold(rig, first, 0));
    OK(hold(rig, first, HOUR_MS)); /* renewed before anyone noticed */
    rig_claim(rig, rig->b, "y");
    OK(hold(rig, first, 10));
    usleep(30000);
    struct kiln_claim second = rig_claim(rig, rig->b, "x");
    assert_int_equal(second.attempt, 2);
    assert_int_equal(hold(rig, first, HOUR_MS), KILN_NOT_FOUND);
    assert_int_equal(rig_finish(rig, first, 1, 0), KILN_NOT_FOUND);
    OK(rig_finish(rig, second, 1, 0));
    expect_backlog(rig, 2);
    rig_claim(rig, rig->a, "z");
    rig_claim(rig, rig->a, "");
}

static void discarding_cancels_and_then_removes(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("x"));
    OK(ADD("y"));
    struct kiln_claim held = rig_claim(rig, rig->a, "x");
    OK(rig_discard(rig, "acme", "y"));
    OK(rig_discard(rig, "acme", "x"));
    assert_int_equal(rig->job.state, KILN_STORED_CANCELLED);
    assert_int_equal(rig_finish(rig, held, 1, 0), KILN_NOT_FOUND);
    rig_claim(rig, rig->a, "");
    expect_backlog(rig, 0);
    OK(rig_discard(rig, "acme", "x"));
    assert_string_equal(rig->job.id, "");
    assert_int_equal(expect_page(rig, INT64_MAX, "y"), RECORD);
}

static void a_key_names_one_job_of_one_tenant(void **state)
{
    struct rig *rig = rig_begin(state);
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
    struct rig *rig = rig_begin(state);
    int64_t each = kiln_saved_request_bytes(&rig_request);
    OK(ADD("x", .quota_bytes = each));
    assert_int_equal(ADD("y", .quota_bytes = 2 * each - 1), KILN_QUOTA_EXCEEDED);
    OK(ADD("y", .quota_bytes = 2 * each));
    struct kiln_claim held = rig_claim(rig, rig->a, "x");
    assert_int_equal(rig_finish(rig, held, 5000, each + RECORD + 4999), KILN_QUOTA_EXCEEDED);
    OK(rig_finish(rig, held, 5000, each + RECORD + 5000));
    assert_int_equal(expect_page(rig, INT64_MAX, "yx"), each + RECORD + 5000);
}

static void pages_run_from_newest_to_oldest(void **state)
{
    struct rig *rig = rig_begin(state);
    for (char id[] = "a"; id[0] <= 'e'; id[0]++)
        OK(ADD(id));
    expect_page(rig, INT64_MAX, "edc");
    OK(rig_get(rig, "c"));
    expect_page(rig, rig->job.sequence, "ba");
}

static void expired_jobs_vanish_and_are_swept(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("x", .idempotency_key = "k", "old", .keep_ms = 1));
    for (int i = 0; i <= KILN_SWEEP_BATCH; i++) {
        char id[16];
        (void)snprintf(id, sizeof id, "n%d", i);
        OK(ADD(id, .keep_ms = 1));
    }
    usleep(10000);
    assert_int_equal(rig_get(rig, "x"), KILN_NOT_FOUND);
    OK(ADD("y", .idempotency_key = "k", "new"));
    expect_page(rig, INT64_MAX, "y");
    for (int round = 0; round < 2; round++) {
        bool has_more = false;
        OK(rig->a->ops->sweep(rig->a, &has_more, &rig->err));
        assert_int_equal(has_more, round == 0);
    }
    assert_int_equal(expect_page(rig, INT64_MAX, "y"), kiln_saved_request_bytes(&rig_request));
    assert_int_equal(ADD("z", .idempotency_key = "k", "newer"), KILN_CONFLICT);
    expect_backlog(rig, 1);
    rig_claim(rig, rig->a, "y");
}

static void a_purge_takes_one_tenants_jobs_and_spares_later_ones(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("ended", .idempotency_key = "k"));
    OK(rig_finish(rig, rig_claim(rig, rig->a, "ended"), 3, ROOMY));
    OK(ADD("theirs", .tenant = "acme2"));
    for (int i = 0; i < KILN_SWEEP_BATCH; i++) {
        char id[16];
        (void)snprintf(id, sizeof id, "n%d", i);
        OK(ADD(id));
    }
    struct kiln_claim held = rig_claim(rig, rig->a, "n0");
    struct kiln_purge purge = {0};
    OK(rig->b->ops->purge(rig->b, "acme", &purge, &rig->err));
    assert_false(purge.is_complete);
    OK(ADD("y", .idempotency_key = "k", "another"));
    OK(rig->b->ops->purge(rig->b, "acme", &purge, &rig->err));
    assert_true(purge.is_complete);
    assert_int_equal(purge.removed, KILN_SWEEP_BATCH + 1);
    assert_int_equal(rig_finish(rig, held, 3, ROOMY), KILN_NOT_FOUND);
    assert_int_equal(expect_page(rig, INT64_MAX, "y"), kiln_saved_request_bytes(&rig_request));
    rig_claim(rig, rig->a, "y");
    OK(rig->b->ops->get(rig->b, "acme2", "theirs", &rig->job, &rig->err));

    purge = (struct kiln_purge){0};
    OK(rig->b->ops->purge(rig->b, "nobody", &purge, &rig->err));
    assert_true(purge.is_complete && purge.removed == 0);
}

static void expect_contexts(struct rig *rig, const struct kiln_stored_context *wanted, size_t count)
{
    struct kiln_bytes found = {0};
    OK(rig->b->ops->list_contexts(rig->b, &found, &rig->err));
    assert_int_equal(found.size, count * sizeof *wanted);
    assert_memory_equal(found.data, wanted, found.size);
    kiln_bytes_free(&found);
}

static void contexts_are_kept_in_order(void **state)
{
    static const struct kiln_stored_context contexts[] = {{"ctx-1", "acme", "cuda:0,cuda:1"},
                                                          {"ctx-2", "other", ""}};
    struct rig *rig = rig_begin(state);
    expect_contexts(rig, contexts, 0);
    assert_int_equal(kiln_data_dir_state(rig->data_dir), KILN_DATA_DIR_UNUSED);
    OK(rig->a->ops->remove_context(rig->a, "ctx-1", &rig->err));
    expect_contexts(rig, contexts, 0);
    OK(rig->a->ops->put_context(rig->a, &contexts[1], &rig->err));
    OK(rig->a->ops->put_context(rig->a, &contexts[0], &rig->err));
    OK(rig->a->ops->put_context(rig->a, &contexts[0], &rig->err));
    expect_contexts(rig, contexts, 2);
    OK(rig->a->ops->remove_context(rig->a, "ctx-1", &rig->err));
    expect_contexts(rig, contexts + 1, 1);
}

static void a_newer_format_is_refused(void **state)
{
    struct rig *rig = rig_begin(state);
    OK(ADD("x"));
    rig_meddle(rig, "PRAGMA user_version = 2", "redis.call('INCR', 'kiln:format') return {}");
    assert_int_equal(ADD("y"), KILN_INVALID_REQUEST); /* it was connected before the change */
    assert_int_equal(rig->b->ops->check(rig->b, &rig->err), KILN_INVALID_REQUEST);
    assert_non_null(strstr(rig->err.detail, "have format 2"));
}

static void a_record_is_written_only_over_the_latest_revision(void **state)
{
    struct rig *rig = rig_begin(state);
    int64_t revision = 0;
    int64_t stale = 0;
    OK(rig->a->ops->put_tenant(rig->a, "x", "first", &revision, &rig->err));
    assert_int_equal(rig->b->ops->put_tenant(rig->b, "y", "lost", &stale, &rig->err),
                     KILN_CONFLICT);
    struct kiln_tenant_feed feed = {.after = revision};
    OK(rig->b->ops->put_tenant(rig->b, "y", "2", &revision, &rig->err));
    OK(rig->b->ops->put_tenant(rig->b, "x", "3", &revision, &rig->err));
    OK(rig->a->ops->read_tenants(rig->a, &feed, &rig->err));
    static const char wanted[] = {'y', 0, '2', 0, 'x', 0, '3', 0};
    assert_int_equal(feed.texts.size, sizeof wanted);
    assert_memory_equal(feed.texts.data, wanted, sizeof wanted);
    assert_true(feed.total == 2 && feed.after == revision && feed.last_revision == revision);
    kiln_bytes_free(&feed.texts);
}

static void a_batch_of_usage_counts_once(void **state)
{
    struct rig *rig = rig_begin(state);
    const int64_t large = INT64_C(1000000000000001);
    const struct kiln_usage_day days[] = {
        {"x", 7, {1, 2, 3, 4, 5, large}}, {"x#1", 7, {9}}, {"x", 6, {8}}, {"x", 9, {9}}};
    const struct kiln_usage_batch batches[] = {{"a", 1, days, 4},
                                               {"a", 1, days, 4},
                                               {"b", 1, days, 1},
                                               {"a", 2, days, 1},
                                               {"a", 1, days, 4}};
    for (size_t i = 0; i < KILN_COUNT(batches); i++)
        OK(rig->a->ops->add_usage(rig->a, &batches[i], &rig->err));
    struct kiln_bytes read = {0};
    OK(rig->b->ops->read_usage(rig->b, "x", 6, 8, &read, &rig->err));
    const struct kiln_usage_day *sums = (const void *)read.data;
    assert_int_equal(read.size, 2 * sizeof *sums);
    assert_true(sums[0].day == 6 && sums[0].counts[0] == 8 && sums[1].day == 7);
    for (size_t i = 0; i < KILN_USED_COUNT; i++)
        assert_int_equal(sums[1].counts[i], 3 * days[0].counts[i]);
    kiln_bytes_free(&read);
}

static void a_keys_latest_use_is_kept_until_the_key_goes(void **state)
{
    struct rig *rig = rig_begin(state);
    const struct kiln_key_use uses[] = {{"x", "k1", 1800000000001}, {"x", "k1", 5}, {"x", "k2", 6}};
    const struct kiln_usage_batch batch = {"a", 1, .uses = uses, .use_count = 3};
    int64_t revision = 0;
    OK(rig->a->ops->add_usage(rig->a, &batch, &rig->err));
    OK(rig->a->ops->put_tenant(rig->a, "x", "has k1", &revision, &rig->err));
    struct kiln_key_use read[] = {{"x", "k1"}, {"x", "k2"}, {"y", "k1"}};
    OK(rig->b->ops->read_key_uses(rig->b, read, 3, &rig->err));
    assert_true(read[0].used_ms == uses[0].used_ms && read[1].used_ms == 0 && read[2].used_ms == 0);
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
        RIG_CASE(a_job_goes_from_request_to_result),
        RIG_CASE(only_jobs_that_have_not_ended_are_pending),
        RIG_CASE(only_claims_that_run_out_are_interruptions),
        RIG_CASE(a_store_that_is_told_to_give_up_does_not_wait),
        RIG_CASE(tenants_see_only_their_own),
        RIG_CASE(only_a_lapsed_claim_passes_on),
        RIG_CASE(discarding_cancels_and_then_removes),
        RIG_CASE(a_key_names_one_job_of_one_tenant),
        RIG_CASE(the_quota_bounds_requests_and_results),
        RIG_CASE(pages_run_from_newest_to_oldest),
        RIG_CASE(expired_jobs_vanish_and_are_swept),
        RIG_CASE(a_purge_takes_one_tenants_jobs_and_spares_later_ones),
        RIG_CASE(contexts_are_kept_in_order),
        RIG_CASE(a_record_is_written_only_over_the_latest_revision),
        RIG_CASE(a_batch_of_usage_counts_once),
        RIG_CASE(a_keys_latest_use_is_kept_until_the_key_goes),
        RIG_CASE(a_newer_format_is_refused),
    };
    const struct CMUnitTest urls[] = {cmocka_unit_test(urls_are_read_or_refused)};
    return rig_run(cases, KILN_COUNT(cases)) + cmocka_run_group_tests(urls, NULL, NULL) > 0;
}
