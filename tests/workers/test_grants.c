/* How tasks share the bound on decoded bytes. */
#include "sim.h"

enum {
    BOUND = 1600,
    RESERVE = BOUND / 16,
    MOST = BOUND - RESERVE,
    SLOTS = 5,
    ALLOWANCE = BOUND / 2 / SLOTS,
};

static struct sim *start(void **state)
{
    struct sim *sim = sim_start(state, (struct kiln_pool_options){.max_decoded_bytes = BOUND});
    sim_add_context(sim, (struct sim_context_options){.streams = SLOTS});
    return sim;
}

static struct sim_task *send_needing(struct sim *sim, const char *tenant, uint64_t bytes)
{
    struct sim_task *task = sim_send(sim, tenant);
    sim_request_memory(sim, task, bytes);
    return task;
}

/* What it may use now. A task that waits is on no worker. */
static uint64_t held_bytes(const struct sim_task *task)
{
    return sim_where(task) ? task->sched.attempt.granted_bytes : 0;
}

static void allowances_come_from_what_is_free(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *task = sim_send(sim, "a");
    assert_int_equal(held_bytes(task), ALLOWANCE);
    sim_request_memory(sim, task, MOST - 30);
    assert_int_equal(task->grants, 1);
    assert_int_equal(held_bytes(sim_send(sim, "a")), 30);
    assert_int_equal(held_bytes(sim_send(sim, "a")), 0);
}

static void a_task_waits_in_the_queue_and_pays_nothing_for_it(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *first = send_needing(sim, "a", 900);
    struct sim_task *second = send_needing(sim, "b", MOST - 899);
    assert_null(sim_where(second));
    assert_int_equal(sim_totals(sim).queued, 1);
    assert_int_equal(sim_totals(sim).decoded_bytes, 900);
    sim_advance(sim, 6 * SIM_SECOND);
    sim_finish(sim, first);
    assert_int_equal(held_bytes(second), MOST - 899);
    sim_advance(sim, SIM_MS);
    sim_finish(sim, second);
    assert_int_equal(second->sched.summary.attempts, 1);
    assert_int_equal(second->sched.summary.queue_ns, 6 * SIM_SECOND);
    assert_int_equal(second->sched.summary.run_ns, SIM_MS);
    assert_int_equal(sim_tenant(sim, "b")->usage.cost_ns, SIM_MS);
}

static void a_small_job_runs_whatever_another_tenant_holds_and_wants(void **state)
{
    struct sim *sim = start(state);
    send_needing(sim, "a", MOST);
    struct sim_task *waiting = send_needing(sim, "a", MOST);
    assert_int_equal(held_bytes(send_needing(sim, "b", RESERVE / 2)), RESERVE / 2);
    assert_int_equal(held_bytes(send_needing(sim, "b", 1)), 0); /* one at a time for each */
    assert_int_equal(held_bytes(send_needing(sim, "c", RESERVE / 2)), RESERVE / 2);
    assert_int_equal(sim_totals(sim).decoded_bytes, BOUND);
    assert_null(sim_where(waiting));
}

static void no_tenant_fills_the_reserve(void **state)
{
    struct sim *sim = start(state);
    send_needing(sim, "a", MOST);
    assert_int_equal(held_bytes(send_needing(sim, "a", 1)), 0);
    assert_int_equal(held_bytes(send_needing(sim, "b", RESERVE * 3 / 4 + 1)), 0);
    assert_int_equal(held_bytes(send_needing(sim, "c", RESERVE * 3 / 4)), RESERVE * 3 / 4);
    assert_int_equal(held_bytes(send_needing(sim, "d", RESERVE / 4)), RESERVE / 4);
}

static void others_pass_a_waiting_task_only_with_what_it_will_not_need(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *holder = send_needing(sim, "a", 600);
    struct sim_task *large = send_needing(sim, "b", 1000);
    struct sim_task *passing = send_needing(sim, "c", 300);
    struct sim_task *behind = send_needing(sim, "c", 300);
    assert_int_equal(held_bytes(passing), 300);
    assert_int_equal(held_bytes(behind), 0);
    sim_finish(sim, holder);
    assert_int_equal(held_bytes(large), 1000);
}

static void a_request_beyond_the_bound_fails_at_once(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *task = send_needing(sim, "a", MOST + 1);
    sim_assert_failed(task, KILN_TOO_LARGE);
    assert_int_equal(task->error.limit, MOST);
    assert_int_equal(task->cancels, 1);
    assert_int_equal(task->grants, 0);
}

static void a_second_request_gives_the_first_grant_back(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *task = send_needing(sim, "a", 600);
    sim_request_memory(sim, task, MOST);
    assert_int_equal(task->grants, 2);
    assert_int_equal(sim_totals(sim).decoded_bytes, MOST);
}

static void two_tasks_that_both_grow_do_not_deadlock(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *first = send_needing(sim, "a", 700);
    struct sim_task *second = send_needing(sim, "b", 700);
    sim_request_memory(sim, first, 1400);
    sim_request_memory(sim, second, 1400);
    assert_int_equal(held_bytes(first), 1400);
    assert_int_equal(held_bytes(second), 0);
    sim_finish(sim, first);
    assert_int_equal(held_bytes(second), 1400);
}

static void a_quiet_tenant_goes_before_a_flood_that_waits_in_order(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *flood[3];
    for (size_t i = 0; i < KILN_COUNT(flood); i++)
        flood[i] = sim_send(sim, "flood");
    for (size_t i = 0; i < KILN_COUNT(flood); i++)
        sim_request_memory(sim, flood[i], MOST - 2 * ALLOWANCE);
    struct sim_task *quiet = send_needing(sim, "quiet", 1200);
    struct sim_task *expected[] = {flood[0], quiet, flood[1], flood[2]};
    for (size_t i = 0; i + 1 < KILN_COUNT(expected); i++) {
        assert_null(sim_where(expected[i + 1]));
        sim_advance(sim, SIM_SECOND);
        sim_finish(sim, expected[i]);
    }
}

static void a_cancel_frees_a_claim_but_not_yet_a_grant(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *holder = send_needing(sim, "a", 900);
    struct sim_task *large = send_needing(sim, "b", MOST);
    struct sim_task *small = send_needing(sim, "c", 600);
    sim_cancel(sim, holder);
    assert_int_equal(held_bytes(large) + held_bytes(small), 0);
    sim_cancel(sim, large);
    assert_int_equal(held_bytes(small), 600);
}

static void a_stored_job_has_no_deadline_while_it_waits(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *holder = send_needing(sim, "a", MOST);
    struct sim_task *stored = sim_submit(sim, (struct sim_job){{"b"}, .background_timeout_ms = 9});
    sim_request_memory(sim, stored, MOST);
    sim_advance(sim, SIM_SECOND);
    sim_finish(sim, holder);
    assert_int_equal(held_bytes(stored), MOST);
    assert_int_equal(stored->sched.deadline_ns, sim->now_ns + 9 * SIM_MS);
}

static void a_request_that_crosses_a_cancel_is_ignored(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *task = sim_send(sim, "a");
    sim_cancel(sim, task);
    sim_request_memory(sim, task, 600);
    assert_int_equal(task->grants, 0);
    assert_int_equal(task->cancels, 1);
}

static void a_task_that_is_cancelled_on_its_way_back_ends(void **state)
{
    struct sim *sim = start(state);
    send_needing(sim, "a", MOST);
    struct sim_task *task = sim_send(sim, "a");
    assert_true(kiln_scheduler_request_memory(sim->scheduler, &task->sched, MOST, 0, sim->now_ns));
    sim_cancel(sim, task);
    assert_int_equal(task->cancels, 1);
    assert_false(kiln_scheduler_put_back(sim->scheduler, &task->sched, sim->now_ns));
    sim_finish(sim, task);
    assert_int_equal(task->dones, 1);
}

static void an_empty_or_repeated_request_is_nonsense(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *holder = send_needing(sim, "a", MOST);
    struct sim_task *other = sim_send(sim, "a");
    assert_false(kiln_scheduler_request_memory(sim->scheduler, &holder->sched, 0, 0, sim->now_ns));
    assert_true(kiln_scheduler_request_memory(sim->scheduler, &other->sched, MOST, 0, sim->now_ns));
    assert_false(kiln_scheduler_request_memory(sim->scheduler, &other->sched, 1, 0, sim->now_ns));
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        SIM_CASE(allowances_come_from_what_is_free),
        SIM_CASE(a_task_waits_in_the_queue_and_pays_nothing_for_it),
        SIM_CASE(a_small_job_runs_whatever_another_tenant_holds_and_wants),
        SIM_CASE(no_tenant_fills_the_reserve),
        SIM_CASE(others_pass_a_waiting_task_only_with_what_it_will_not_need),
        SIM_CASE(a_request_beyond_the_bound_fails_at_once),
        SIM_CASE(a_second_request_gives_the_first_grant_back),
        SIM_CASE(two_tasks_that_both_grow_do_not_deadlock),
        SIM_CASE(a_quiet_tenant_goes_before_a_flood_that_waits_in_order),
        SIM_CASE(a_cancel_frees_a_claim_but_not_yet_a_grant),
        SIM_CASE(a_stored_job_has_no_deadline_while_it_waits),
        SIM_CASE(a_request_that_crosses_a_cancel_is_ignored),
        SIM_CASE(a_task_that_is_cancelled_on_its_way_back_ends),
        SIM_CASE(an_empty_or_repeated_request_is_nonsense),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
