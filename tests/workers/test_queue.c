/* Jobs through the pool: replies, bounds, turns, deadlines and the end. */
#include "workers/pool/internal.h"

#include "rig.h"

#include <string.h>

static bool was_cancelled(const struct rig_job *job)
{
    return strstr(job->outcome.result.error.detail, "was cancelled") != NULL;
}

static void assert_nothing_is_held(const struct rig *rig)
{
    RIG_AWAIT(rig_totals(rig).queued_bytes == 0);
    struct kiln_snapshot totals = rig_totals(rig);
    assert_int_equal(totals.queued + totals.running + totals.decoded_bytes, 0);
}

static void replies_of_any_size_come_back(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){0});
    const uint32_t sides[] = {1, 255, 1000, 3000}; /* the last needs a mapping of its own */
    for (uint32_t i = 0; i < 2 * KILN_COUNT(sides); i++) {
        struct rig_job job = {.side = sides[i / 2], .seed = i, .unknown_size = i % 2};
        assert_int_equal(rig_run(rig, &job), KILN_OK);
        assert_string_equal(job.outcome.device, "cpu:0");
        assert_string_equal(job.outcome.context, rig_context(rig, 0).id);
        assert_int_equal(job.outcome.attempts, 1);
    }
    assert_int_equal(rig_context(rig, 0).jobs_done, 8);
    assert_nothing_is_held(rig);
}

static void run_on_three_streams(struct rig *rig, const char *device)
{
    struct rig_job jobs[24] = {0};
    for (uint32_t i = 0; i < KILN_COUNT(jobs); i++) {
        jobs[i] = (struct rig_job){.side = 60 + i, .seed = i, .device = device};
        assert_int_equal(rig_submit(rig, &jobs[i]), KILN_OK);
    }
    for (uint32_t i = 0; i < KILN_COUNT(jobs); i++) {
        assert_int_equal(rig_wait(&jobs[i]), KILN_OK);
        assert_string_equal(jobs[i].outcome.device, device);
    }
    struct kiln_device_context_stats stats = rig_context(rig, 0).stats;
    assert_int_equal(stats.streams, 3);
    assert_true(stats.device_bytes > 0 && stats.launches > 0);
}

static void a_gpu_worker_keeps_several_jobs_in_flight(void **state)
{
    struct rig *rig = *state;
    char device[16];
    rig_find_kernel_device(device);
    rig_start(rig, (struct kiln_pool_options){.devices = device, .streams = 3});
    run_on_three_streams(rig, device);
    assert_int_equal(rig_run(rig, &(struct rig_job){.device = "cpu"}), KILN_NO_DEVICE);
}

/* ThreadSanitizer cannot follow a vendor's driver, so here the CPU is driven as a GPU would be. */
static void workers_hand_jobs_to_codec_threads_and_back(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){.workers = 2, .streams = 3});
    struct kiln_inventory *inventory = &rig->pool->inventory;
    pthread_mutex_lock(&rig->pool->lock);
    inventory->devices[inventory->device_count - 1].runs_gpu_kernels = true;
    pthread_mutex_unlock(&rig->pool->lock);
    assert_int_equal(rig_change(rig, KILN_RECYCLE_DEVICE, "cpu:0"), KILN_OK);

    for (uint32_t i = 0; i < 24; i++) {
        struct rig_job job = {.side = 300};
        assert_int_equal(rig_submit(rig, &job), KILN_OK);
        kiln_task_cancel(job.task);
        enum kiln_status status = rig_wait(&job);
        assert_int_equal(status, was_cancelled(&job) ? KILN_DEADLINE_EXCEEDED : KILN_OK);
    }
    run_on_three_streams(rig, "cpu:0");
}

static void a_job_goes_only_to_the_device_that_it_names(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){0});
    assert_int_equal(rig_run(rig, &(struct rig_job){.device = "cpu"}), KILN_OK);
    assert_int_equal(rig_run(rig, &(struct rig_job){.device = "cpu:1"}), KILN_NO_DEVICE);
    assert_int_equal(rig_run(rig, &(struct rig_job){.device = "opencl"}), KILN_NO_DEVICE);
    assert_int_equal(rig_run(rig, &(struct rig_job){.device = "abacus"}), KILN_INVALID_REQUEST);
}

static void a_lone_job_goes_to_an_idle_worker(void **state)
{
    rig_need_faults();
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){.workers = 2});
    struct rig_job held = {0};
    rig_hold_worker(rig, &held);
    assert_int_equal(rig_run(rig, &(struct rig_job){0}), KILN_OK);
    assert_true(kiln_task_running(held.task));
    rig_set_fault(rig, "");
    assert_int_equal(rig_wait(&held), KILN_OK);
}

static void a_flood_fills_the_queue_but_shuts_nobody_out(void **state)
{
    rig_need_faults();
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){.max_queued = 4, .no_spare_slots = true});
    struct rig_job held = {.limits.tenant = "flood"};
    rig_hold_worker(rig, &held);
    struct rig_job flood[4];
    for (size_t i = 0; i < KILN_COUNT(flood); i++) {
        flood[i] = (struct rig_job){.limits.tenant = "flood"};
        assert_int_equal(rig_submit(rig, &flood[i]), KILN_OK);
    }
    assert_int_equal(rig_submit(rig, &(struct rig_job){.limits.tenant = "flood"}), KILN_OVERLOADED);

    struct rig_job quiet = {.limits = {.tenant = "quiet", .max_queued = 1}};
    assert_int_equal(rig_submit(rig, &quiet), KILN_OK);
    assert_int_equal(rig_submit(rig, &(struct rig_job){.limits = quiet.limits}), KILN_QUEUE_FULL);
    assert_int_equal(rig_wait(&flood[3]), KILN_OVERLOADED);
    assert_int_equal(rig_totals(rig).queued, 4);

    rig_set_fault(rig, "");
    assert_int_equal(rig_wait(&held), KILN_OK);
    assert_int_equal(rig_wait(&quiet), KILN_OK);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(rig_wait(&flood[i]), KILN_OK);
        assert_true(quiet.place < flood[i].place);
    }
    assert_nothing_is_held(rig);
}

static void bodies_are_bounded_for_each_tenant_and_for_all(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){.max_queued_bytes = 800000});
    struct kiln_tenant_limits capped = {.tenant = "capped", .max_bytes = 50000};
    struct rig_job first = {.limits = capped, .side = 200};
    assert_int_equal(rig_upload(rig, &first), KILN_OK);
    struct rig_job second = {.limits = capped, .side = 200, .unknown_size = true};
    assert_int_equal(rig_upload(rig, &second), KILN_QUEUE_FULL);
    assert_int_equal(rig_upload(rig, &(struct rig_job){.side = 900}), KILN_TOO_LARGE);

    struct rig_job large = {.side = 800};
    assert_int_equal(rig_upload(rig, &large), KILN_OK);
    assert_int_equal(rig_upload(rig, &(struct rig_job){.side = 200}), KILN_OVERLOADED);
    struct rig_job newcomer = {.limits.tenant = "new", .side = 200};
    assert_int_equal(rig_run(rig, &newcomer), KILN_OK);
    assert_int_equal(rig_run(rig, &large), KILN_OK);
    assert_int_equal(rig_run(rig, &first), KILN_OK);
    assert_nothing_is_held(rig);
}

static void decoded_bytes_stay_within_their_bound(void **state)
{
    struct rig *rig = *state;
    const uint64_t bound = 2000000; /* room for one of these jobs, not for two */
    rig_start(rig, (struct kiln_pool_options){.workers = 3, .max_decoded_bytes = bound});
    struct rig_job jobs[12];
    for (uint32_t i = 0; i < KILN_COUNT(jobs); i++) {
        jobs[i] = (struct rig_job){.side = 512, .seed = i};
        assert_int_equal(rig_upload(rig, &jobs[i]), KILN_OK);
    }
    for (uint32_t i = 0; i < KILN_COUNT(jobs); i++)
        assert_int_equal(rig_submit(rig, &jobs[i]), KILN_OK);
    while (atomic_load(&rig->finished_jobs) < KILN_COUNT(jobs))
        assert_in_range(rig_totals(rig).decoded_bytes, 0, bound);
    for (uint32_t i = 0; i < KILN_COUNT(jobs); i++)
        assert_int_equal(rig_wait(&jobs[i]), KILN_OK);

    struct rig_job huge = {.side = 1024};
    assert_int_equal(rig_run(rig, &huge), KILN_TOO_LARGE);
    assert_int_equal(huge.outcome.result.error.limit, bound - bound / 16);
    assert_nothing_is_held(rig);
}

/* A job of this side fits the bound only if no other job holds any of it. */
enum {
    WHOLE_BOUND_SIDE = 640,
    /* Its input, its result, its file and that file's copy, and what every job plans. */
    WHOLE_BOUND_BYTES = (4 * WHOLE_BOUND_SIDE * WHOLE_BOUND_SIDE + KILN_MIB / 2 + 4096) * 16 / 15,
};

static void a_flood_that_waits_for_memory_lets_others_pass(void **state)
{
    rig_need_faults();
    struct rig *rig = *state;
    rig_start(rig,
              (struct kiln_pool_options){.workers = 5, .max_decoded_bytes = WHOLE_BOUND_BYTES});
    struct rig_job held = {0};
    rig_hold_worker(rig, &held);
    struct rig_job flood[3];
    for (uint32_t i = 0; i < KILN_COUNT(flood); i++) {
        flood[i] = (struct rig_job){.limits.tenant = "flood", .side = WHOLE_BOUND_SIDE};
        assert_int_equal(rig_submit(rig, &flood[i]), KILN_OK);
    }
    RIG_AWAIT(rig_totals(rig).queued == 3);
    assert_int_equal(rig_totals(rig).running, 1);
    assert_int_equal(rig_run(rig, &(struct rig_job){.limits.tenant = "quiet"}), KILN_OK);

    rig_set_fault(rig, "");
    assert_int_equal(rig_wait(&held), KILN_OK);
    for (uint32_t i = 0; i < KILN_COUNT(flood); i++) {
        assert_int_equal(rig_wait(&flood[i]), KILN_OK);
        assert_int_equal(flood[i].outcome.attempts, 1);
    }
    assert_nothing_is_held(rig);
}

static void a_quiet_tenant_runs_beside_a_job_that_holds_the_only_worker(void **state)
{
    rig_need_faults();
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){0});
    struct rig_job held = {.limits.tenant = "heavy"};
    rig_hold_worker(rig, &held);
    struct rig_job next = {.limits.tenant = "heavy"};
    assert_int_equal(rig_submit(rig, &next), KILN_OK);
    assert_int_equal(rig_run(rig, &(struct rig_job){.limits.tenant = "quiet"}), KILN_OK);
    assert_true(kiln_task_running(held.task) && !kiln_task_running(next.task));
    rig_set_fault(rig, "");
    assert_int_equal(rig_wait(&held), KILN_OK);
    assert_int_equal(rig_wait(&next), KILN_OK);
}

static void deadlines_and_cancelling_reach_waiting_and_running_jobs(void **state)
{
    rig_need_faults();
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){0});
    int pid = rig_context(rig, 0).pid;
    struct rig_job held = {0};
    rig_hold_worker(rig, &held);

    struct rig_job late = {.timeout_ms = 20};
    uint64_t before_ns = kiln_now_ns();
    assert_int_equal(rig_run(rig, &late), KILN_DEADLINE_EXCEEDED);
    assert_in_range(kiln_now_ns() - before_ns, KILN_MAX(20 * KILN_NS_PER_MS, late.outcome.queue_ns),
                    UINT64_MAX);
    assert_int_equal(late.outcome.attempts, 0);
    assert_true(late.outcome.queue_ns > 0 && !was_cancelled(&late));

    struct rig_job waiting = {0};
    assert_int_equal(rig_submit(rig, &waiting), KILN_OK);
    kiln_task_cancel(waiting.task);
    kiln_task_cancel(held.task);
    kiln_task_cancel(held.task);
    assert_int_equal(rig_wait(&waiting), KILN_DEADLINE_EXCEEDED);
    assert_int_equal(rig_wait(&held), KILN_DEADLINE_EXCEEDED);
    assert_true(was_cancelled(&waiting) && was_cancelled(&held));
    rig_set_fault(rig, "");
    assert_nothing_is_held(rig);

    struct rig_job slow = {.fault = "stall=300", .timeout_ms = 30};
    assert_int_equal(rig_run(rig, &slow), KILN_DEADLINE_EXCEEDED);
    assert_int_equal(rig_run(rig, &(struct rig_job){0}), KILN_OK);
    assert_int_equal(rig_context(rig, 0).pid, pid); /* impatience ends no host */
}

static void draining_finishes_accepted_jobs(void **state)
{
    struct rig *rig = *state;
    rig_create(rig, (struct kiln_pool_options){0});
    struct rig_job jobs[8] = {0};
    for (size_t i = 0; i < KILN_COUNT(jobs); i++)
        assert_int_equal(rig_submit(rig, &jobs[i]), KILN_OK);
    kiln_pool_drain(rig->pool);
    assert_false(kiln_pool_ready(rig->pool));
    assert_int_equal(rig_change(rig, KILN_RECYCLE_DEVICE, "cpu:0"), KILN_DRAINING);
    for (size_t i = 0; i < KILN_COUNT(jobs); i++)
        assert_int_equal(rig_wait(&jobs[i]), KILN_OK);
    kiln_pool_stop(rig->pool);
    assert_int_equal(rig_totals(rig).hosts, 0);
    assert_int_equal(rig_submit(rig, &(struct rig_job){0}), KILN_DRAINING);
}

static void stopping_ends_unfinished_jobs_and_changes(void **state)
{
    rig_need_faults();
    struct rig *rig = *state;
    rig_start(rig, (struct kiln_pool_options){0});
    struct rig_job held = {0};
    struct rig_job waiting = {0};
    rig_hold_worker(rig, &held);
    assert_int_equal(rig_submit(rig, &waiting), KILN_OK);
    struct rig_change recycle = {.change = {.kind = KILN_RECYCLE_CONTEXT, .id = "ctx-1"}};
    rig_change_begin(rig, &recycle);
    kiln_pool_stop(rig->pool);
    assert_int_equal(rig_wait(&held), KILN_DRAINING);
    assert_int_equal(rig_wait(&waiting), KILN_DRAINING);
    assert_int_equal(rig_change_wait(&recycle), KILN_DRAINING);
}

static void bad_options_are_refused_with_the_reason(void **state)
{
    struct rig *rig = *state;
    struct kiln_error err;
    struct kiln_pool_options options = {.devices = "cpu:0, cpu:7"};
    assert_int_equal(kiln_pool_create(&options, &rig->pool, &err), KILN_NO_DEVICE);
    assert_non_null(strstr(err.detail, "cpu:7"));
    options = (struct kiln_pool_options){.streams = KILN_MAX_WORKER_STREAMS + 1};
    assert_int_equal(kiln_pool_create(&options, &rig->pool, &err), KILN_INVALID_REQUEST);
    assert_string_equal(err.param, "streams");
    assert_null(rig->pool);
}

int main(int argc, char **argv)
{
    rig_begin(argc, argv);
    const struct CMUnitTest cases[] = {
        RIG_CASE(replies_of_any_size_come_back),
        RIG_CASE(a_gpu_worker_keeps_several_jobs_in_flight),
        RIG_CASE(workers_hand_jobs_to_codec_threads_and_back),
        RIG_CASE(a_job_goes_only_to_the_device_that_it_names),
        RIG_CASE(a_lone_job_goes_to_an_idle_worker),
        RIG_CASE(a_flood_fills_the_queue_but_shuts_nobody_out),
        RIG_CASE(bodies_are_bounded_for_each_tenant_and_for_all),
        RIG_CASE(decoded_bytes_stay_within_their_bound),
        RIG_CASE(a_flood_that_waits_for_memory_lets_others_pass),
        RIG_CASE(a_quiet_tenant_runs_beside_a_job_that_holds_the_only_worker),
        RIG_CASE(deadlines_and_cancelling_reach_waiting_and_running_jobs),
        RIG_CASE(draining_finishes_accepted_jobs),
        RIG_CASE(stopping_ends_unfinished_jobs_and_changes),
        RIG_CASE(bad_options_are_refused_with_the_reason),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
