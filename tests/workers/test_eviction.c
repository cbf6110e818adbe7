/* No tenant keeps another from memory for long, and no job is repeated without end. */
#include "sim.h"

enum {
    BOUND = 1600,
    MOST = BOUND - BOUND / 16,
    SLOTS = 8,
};

#define STEP_NS (100 * SIM_MS)

static struct sim *start(void **state)
{
    struct sim *sim = sim_start(state, (struct kiln_pool_options){.max_decoded_bytes = BOUND});
    sim_add_context(sim, (struct sim_context_options){.streams = SLOTS});
    return sim;
}

static struct sim_task *submit_needing(struct sim *sim, struct sim_job job, uint64_t bytes)
{
    struct sim_task *task = sim_submit(sim, job);
    sim_request_memory(sim, task, bytes);
    return task;
}

static struct sim_task *send_needing(struct sim *sim, const char *tenant, uint64_t bytes)
{
    return submit_needing(sim, (struct sim_job){{tenant}}, bytes);
}

/* Plays the worker of a task that was told to stop. */
static void stop(struct sim *sim, struct sim_task *task)
{
    if (kiln_scheduler_put_back(sim->scheduler, &task->sched, sim->now_ns))
        sim_settle(sim);
    else
        sim_finish(sim, task);
}

/* Lets time pass, with workers that obey at once, until the task starts or a minute is over.
 * Returns how long that took. */
static uint64_t wait_for_start(struct sim *sim, const struct sim_task *awaited)
{
    uint64_t start_ns = sim->now_ns;
    while (!sim_where(awaited) && sim->now_ns < start_ns + 60 * SIM_SECOND) {
        sim_advance(sim, STEP_NS);
        for (struct sim_task *task = sim->tasks; task < sim->tasks + sim->task_count; task++)
            if (sim_where(task) && task->sched.attempt.is_evicted)
                stop(sim, task);
    }
    return sim->now_ns - start_ns;
}

static void assert_waits_in_vain(struct sim *sim, const struct sim_task *task)
{
    wait_for_start(sim, task);
    assert_null(sim_where(task));
    for (uint32_t i = 0; i < sim->task_count; i++)
        assert_int_equal(sim->tasks[i].sched.evictions, 0);
}

static void a_job_that_holds_everything_gives_way_and_runs_again(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *large = send_needing(sim, "a", MOST);
    sim_advance(sim, 20 * SIM_SECOND);
    struct sim_task *other = send_needing(sim, "b", 300);
    assert_int_equal(wait_for_start(sim, other), SIM_SECOND);
    assert_int_equal(large->cancels, 1);
    assert_null(sim_where(large));
    sim_finish(sim, other);
    assert_int_equal(large->sched.attempt.granted_bytes, MOST);
    sim_advance(sim, SIM_SECOND);
    sim_finish(sim, large);
    assert_int_equal(large->error.status, KILN_OK);
    assert_int_equal(large->sched.summary.attempts, 1);
    assert_int_equal(sim_tenant(sim, "a")->usage.cost_ns, SIM_SECOND);
}

static void each_run_is_protected_for_longer_and_the_third_is_the_last(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *large = send_needing(sim, "a", MOST);
    const uint64_t waits_s[] = {1, 3, 9};
    for (size_t i = 0; i < KILN_COUNT(waits_s); i++) {
        assert_int_equal(large->answers, 0);
        struct sim_task *other = send_needing(sim, "b", 300);
        assert_int_equal(wait_for_start(sim, other), waits_s[i] * SIM_SECOND);
        sim_finish(sim, other);
    }
    sim_assert_failed(large, KILN_OUT_OF_MEMORY);
    assert_int_equal(large->runs, 3);
    assert_int_equal(sim_tenant(sim, "a")->strikes.total, 0);
}

static void a_tenant_does_not_evict_its_own_jobs(void **state)
{
    struct sim *sim = start(state);
    send_needing(sim, "a", 1400);
    assert_waits_in_vain(sim, send_needing(sim, "a", 200));
}

static void a_tenant_that_would_hold_as_much_waits_its_turn(void **state)
{
    struct sim *sim = start(state);
    send_needing(sim, "a", 800);
    send_needing(sim, "b", 400);
    assert_waits_in_vain(sim, send_needing(sim, "b", 400));
}

static void nothing_is_evicted_unless_that_frees_enough(void **state)
{
    struct sim *sim = start(state);
    for (int i = 0; i < 3; i++)
        send_needing(sim, "a", 220);
    send_needing(sim, "c", 400);
    send_needing(sim, "d", 400);
    assert_waits_in_vain(sim, send_needing(sim, "b", 600));
}

static void a_stored_job_evicts_nothing(void **state)
{
    struct sim *sim = start(state);
    send_needing(sim, "a", MOST);
    struct sim_job stored = {{"b"}, .background_timeout_ms = 5000};
    assert_waits_in_vain(sim, submit_needing(sim, stored, 300));
}

static void an_evicted_stored_job_has_its_whole_time_again(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *stored =
        submit_needing(sim, (struct sim_job){{"a"}, .background_timeout_ms = 5000}, MOST);
    struct sim_task *other = send_needing(sim, "b", 300);
    wait_for_start(sim, other);
    sim_advance(sim, 30 * SIM_SECOND);
    sim_finish(sim, other);
    assert_int_equal(stored->runs, 2);
    assert_int_equal(stored->sched.deadline_ns, sim->now_ns + 5 * SIM_SECOND);
}

static void the_tenant_that_holds_most_loses_as_few_jobs_as_will_do(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *kept[] = {send_needing(sim, "c", 500), send_needing(sim, "a", 200),
                               send_needing(sim, "a", 400)};
    sim_advance(sim, SIM_MS);
    struct sim_task *youngest = send_needing(sim, "a", 400);
    assert_int_equal(wait_for_start(sim, send_needing(sim, "b", 300)), SIM_SECOND);
    assert_int_equal(youngest->cancels, 1);
    for (size_t i = 0; i < KILN_COUNT(kept); i++)
        assert_int_equal(kept[i]->cancels, 0);
}

/* As the images of a batch do, more jobs stand ready to take each byte that comes free. */
static void freed_memory_goes_to_the_waiter_even_out_of_turn(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *debt = sim_send(sim, "b");
    sim_advance(sim, 600 * SIM_SECOND);
    sim_finish(sim, debt);
    struct sim_task *flood[SLOTS - 1];
    for (size_t i = 0; i < KILN_COUNT(flood); i++)
        flood[i] = sim_send(sim, "a");
    for (size_t i = 0; i < KILN_COUNT(flood); i++)
        sim_request_memory(sim, flood[i], 300);
    struct sim_task *other = send_needing(sim, "b", 700);
    assert_int_equal(wait_for_start(sim, other), SIM_SECOND);
    assert_int_equal(sim_tenant(sim, "a")->granted_bytes, 600);
}

static void a_promise_ends_with_its_task(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *large = send_needing(sim, "a", MOST);
    struct sim_task *other = send_needing(sim, "b", 300);
    sim_advance(sim, SIM_SECOND);
    sim_cancel(sim, other);
    stop(sim, large);
    assert_int_equal(large->runs, 2);
}

static void a_promise_to_a_task_without_a_worker_lapses(void **state)
{
    struct sim *sim = start(state);
    struct sim_context *own = sim_add_context(sim, (struct sim_context_options){.owner = "b"});
    struct sim_task *large = send_needing(sim, "a", MOST);
    send_needing(sim, "b", 300);
    sim_set_worker(sim, own, KILN_WORKER_CLOSED);
    sim_advance(sim, SIM_SECOND);
    stop(sim, large);
    assert_int_equal(wait_for_start(sim, large), SIM_SECOND);
}

static void a_request_for_more_that_crosses_an_eviction_is_ignored(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *large = send_needing(sim, "a", 1400);
    struct sim_task *other = send_needing(sim, "b", 300);
    sim_advance(sim, SIM_SECOND);
    sim_request_memory(sim, large, MOST);
    assert_int_equal(large->grants, 1);
    assert_int_equal(large->cancels, 1);
    assert_non_null(sim_where(other));
}

static void a_claim_behind_a_long_job_binds_only_that_jobs_tenant(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *long_job = send_needing(sim, "c", 200);
    struct sim_task *large = send_needing(sim, "a", MOST);
    sim_advance(sim, SIM_MS);
    struct sim_task *bound = send_needing(sim, "c", 200);
    struct sim_task *other = send_needing(sim, "b", 300);
    assert_in_range(wait_for_start(sim, other), 8 * SIM_SECOND, 9 * SIM_SECOND);
    assert_null(sim_where(bound));
    sim_finish(sim, long_job);
    sim_finish(sim, other);
    assert_non_null(sim_where(large));
}

static uint32_t roll(uint32_t *seed, uint32_t sides)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) % sides;
}

static void play_step(struct sim *sim, uint32_t *seed)
{
    static const char *const tenants[] = {"a", "b", "c", "d"};
    struct sim_context *context = &sim->contexts[0];
    struct sim_task *task = (struct sim_task *)context->worker.slots[roll(seed, SLOTS)];
    uint32_t choice = roll(seed, 100);
    if (choice < 8) {
        sim_submit(sim, (struct sim_job){{tenants[roll(seed, 4)]},
                                         .timeout_ns = (1 + roll(seed, 60)) * SIM_SECOND,
                                         .background_timeout_ms = roll(seed, 4) ? 0 : 20000});
    } else if (choice < 30) {
        sim_advance(sim, roll(seed, 1000) * SIM_MS);
    } else if (choice < 31) {
        sim_lose_host(sim, context, KILN_LOSS_HANG);
        sim_set_worker(sim, context, KILN_WORKER_OPEN);
    } else if (task && task->sched.needed_bytes == 0) {
        sim_request_memory(sim, task, 1 + roll(seed, MOST));
    } else if (task && (task->sched.attempt.is_evicted || choice < 45)) {
        stop(sim, task);
    }
}

static void any_order_of_events_keeps_to_the_bound(void **state)
{
    struct sim *sim = start(state);
    uint32_t evictions = 0;
    for (uint32_t seed = 1; sim->task_count < KILN_COUNT(sim->tasks);) {
        play_step(sim, &seed);
        assert_in_range(sim_totals(sim).decoded_bytes, 0, BOUND);
    }
    for (uint32_t i = 0; i < sim->task_count; i++)
        evictions += sim->tasks[i].sched.evictions;
    assert_true(evictions > 20);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        SIM_CASE(a_job_that_holds_everything_gives_way_and_runs_again),
        SIM_CASE(each_run_is_protected_for_longer_and_the_third_is_the_last),
        SIM_CASE(a_tenant_does_not_evict_its_own_jobs),
        SIM_CASE(a_tenant_that_would_hold_as_much_waits_its_turn),
        SIM_CASE(nothing_is_evicted_unless_that_frees_enough),
        SIM_CASE(a_stored_job_evicts_nothing),
        SIM_CASE(an_evicted_stored_job_has_its_whole_time_again),
        SIM_CASE(the_tenant_that_holds_most_loses_as_few_jobs_as_will_do),
        SIM_CASE(freed_memory_goes_to_the_waiter_even_out_of_turn),
        SIM_CASE(a_promise_ends_with_its_task),
        SIM_CASE(a_promise_to_a_task_without_a_worker_lapses),
        SIM_CASE(a_request_for_more_that_crosses_an_eviction_is_ignored),
        SIM_CASE(a_claim_behind_a_long_job_binds_only_that_jobs_tenant),
        SIM_CASE(any_order_of_events_keeps_to_the_bound),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
