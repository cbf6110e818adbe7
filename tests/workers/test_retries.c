/* Which tasks run again after a fault, where, and who is blamed. */
#include "sim.h"

#include <string.h>

static struct sim *start(void **state)
{
    struct sim *sim = sim_start(state, (struct kiln_pool_options){0});
    sim_add_context(sim, (struct sim_context_options){SIM_GPU, .streams = 2});
    return sim;
}

static void replace_host(struct sim *sim, struct sim_context *context, enum kiln_loss kind)
{
    sim_lose_host(sim, context, kind);
    sim_set_worker(sim, context, KILN_WORKER_OPEN);
}

static struct sim_context *add_wanted_trial(struct sim *sim)
{
    assert_non_null(sim->trial.beside);
    return sim_add_context(sim, (struct sim_context_options){sim->trial.device, .trial = true});
}

static uint64_t strikes(struct sim *sim, const char *tenant)
{
    return sim_tenant(sim, tenant)->strikes.total;
}

static void a_trial_tells_the_guilty_job_from_the_bystander(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *guilty = sim_send(sim, "guilty");
    struct sim_task *bystander = sim_send(sim, "bystander");
    replace_host(sim, &sim->contexts[0], KILN_LOSS_CRASH);
    assert_int_equal(sim_totals(sim).running, 0);
    assert_ptr_equal(sim_where(sim_send(sim, "guilty")), &sim->contexts[0]);

    struct sim_context *trial = add_wanted_trial(sim);
    assert_ptr_equal(sim_where(guilty), trial);
    assert_null(sim_where(bystander));
    assert_null(sim->trial.beside);
    replace_host(sim, trial, KILN_LOSS_CRASH);
    sim_assert_failed(guilty, KILN_DEVICE_FAULT);
    assert_non_null(strstr(guilty->error.detail, "met its end"));

    sim_finish(sim, bystander);
    assert_int_equal(bystander->sched.summary.attempts, 2);
    assert_int_equal(strikes(sim, "guilty"), 1);
    assert_int_equal(strikes(sim, "bystander"), 0);
    assert_int_equal(sim_totals(sim).devices[SIM_GPU].counters.retries, 2);
}

static void a_trial_is_held_on_the_device_that_crashed(void **state)
{
    struct sim *sim = start(state);
    struct sim_context *other = sim_add_context(sim, (struct sim_context_options){SIM_OTHER_GPU});
    sim_send(sim, "a");
    assert_ptr_equal(sim_where(sim_send(sim, "a")), other);
    sim_lose_host(sim, other, KILN_LOSS_CRASH);
    assert_ptr_equal(sim->trial.beside, &other->target);
    assert_int_equal(sim->trial.device, SIM_OTHER_GPU);
}

static void hanging_up_does_not_escape_the_blame(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *task = sim_submit(sim, (struct sim_job){{"a"}, .timeout_ns = SIM_MS});
    sim_advance(sim, SIM_SECOND);
    replace_host(sim, &sim->contexts[0], KILN_LOSS_CRASH);
    struct sim_context *trial = add_wanted_trial(sim);
    assert_int_equal(task->sched.state, KILN_TASK_REPLAYING);
    replace_host(sim, trial, KILN_LOSS_CRASH);
    assert_int_equal(strikes(sim, "a"), 1);
    sim_assert_failed(task, KILN_DEADLINE_EXCEEDED); /* its first answer stands */
    assert_int_equal(task->sched.summary.attempts, 1);
}

static void a_cancelled_job_is_dropped_if_its_host_did_not_crash(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *task = sim_send(sim, "a");
    sim_cancel(sim, task);
    replace_host(sim, &sim->contexts[0], KILN_LOSS_OUTSIDE);
    assert_int_equal(task->dones, 1);
    assert_int_equal(task->runs, 1);
    assert_int_equal(strikes(sim, "a"), 0);
}

static void a_job_whose_hosts_keep_being_killed_gets_eight_tries(void **state)
{
    struct sim *sim = start(state);
    struct sim_task *task = sim_send(sim, "a");
    replace_host(sim, &sim->contexts[0], KILN_LOSS_OUTSIDE);
    struct sim_context *trial = add_wanted_trial(sim);
    for (int i = 0; i < 20 && sim_where(task); i++)
        replace_host(sim, trial, KILN_LOSS_OUTSIDE);
    sim_assert_failed(task, KILN_DEVICE_FAULT);
    assert_int_equal(task->runs, 8);
}

static void without_a_trial_host_jobs_get_three_crashes_and_no_blame(void **state)
{
    struct sim *sim = start(state);
    struct sim_context *ordinary = &sim->contexts[0];
    struct sim_context *trial =
        sim_add_context(sim, (struct sim_context_options){SIM_GPU, .trial = true});
    sim_set_worker(sim, trial, KILN_WORKER_CLOSED);
    sim_set_target(sim, trial, KILN_TARGET_FAILED);
    struct sim_task *task = sim_send(sim, "a");
    sim_send(sim, "b");
    for (int i = 0; i < 3; i++) {
        assert_ptr_equal(sim_where(task), ordinary);
        replace_host(sim, ordinary, KILN_LOSS_CRASH);
    }
    sim_assert_failed(task, KILN_DEVICE_FAULT);
    assert_int_equal(strikes(sim, "a") + strikes(sim, "b"), 0);
}

static void a_slowed_tenant_runs_in_the_trial_host_for_a_while(void **state)
{
    struct sim *sim = start(state);
    struct sim_context *ordinary = &sim->contexts[0];
    struct sim_context *trial =
        sim_add_context(sim, (struct sim_context_options){SIM_GPU, .trial = true});
    for (int i = 0; i < 3; i++) {
        assert_ptr_equal(sim_where(sim_send(sim, "reckless")), ordinary);
        replace_host(sim, ordinary, KILN_LOSS_CRASH);
        replace_host(sim, trial, KILN_LOSS_CRASH);
    }
    assert_ptr_equal(sim_where(sim_send(sim, "reckless")), trial);
    struct sim_task *next = sim_send(sim, "reckless");
    assert_ptr_equal(sim_where(sim_send(sim, "other")), ordinary);
    sim_advance(sim, 5 * SIM_SECOND - 1);
    assert_null(sim_where(next));
    sim_advance(sim, 1);
    assert_ptr_equal(sim_where(next), ordinary);
}

static void slowing_doubles_with_each_strike_and_strikes_lapse(void **state)
{
    (void)state;
    struct kiln_strikes record = {0};
    const uint64_t seconds[] = {0, 0, 5, 10, 20, 40, 80, 160, 320, 320};
    for (size_t i = 0; i < KILN_COUNT(seconds); i++)
        assert_int_equal(kiln_strikes_add(&record, i * SIM_SECOND, i * SIM_SECOND),
                         seconds[i] * SIM_SECOND);
    assert_int_equal(kiln_strikes_add(&record, 3600 * SIM_SECOND, 3600 * SIM_SECOND), 0);
    assert_int_equal(record.total, KILN_COUNT(seconds) + 1);
}

static bool run_out_of_memory(struct sim *sim, struct sim_task *task)
{
    bool retried = kiln_scheduler_retry_after_trim(sim->scheduler, &task->sched, sim->now_ns);
    sim_settle(sim);
    return retried;
}

static void out_of_memory_is_retried_once_after_every_trim(void **state)
{
    struct sim *sim = start(state);
    struct sim_context *first = &sim->contexts[0];
    struct sim_context *own =
        sim_add_context(sim, (struct sim_context_options){SIM_GPU, .owner = "own"});
    struct sim_context *elsewhere = sim_add_context(sim, (struct sim_context_options){SIM_CPU});
    struct sim_task *task = sim_send(sim, "a");
    assert_true(run_out_of_memory(sim, task));
    assert_true(first->trims == 1 && own->trims == 1 && elsewhere->trims == 0);

    kiln_scheduler_trimmed(sim->scheduler, &first->worker);
    sim_settle(sim);
    assert_int_equal(task->runs, 1);
    kiln_scheduler_remove_worker(sim->scheduler, &own->worker); /* which frees its pool too */
    sim_settle(sim);
    assert_int_equal(task->runs, 2);
    assert_false(run_out_of_memory(sim, task));

    struct sim_task *cancelled = sim_send(sim, "a");
    sim_cancel(sim, cancelled);
    assert_false(run_out_of_memory(sim, cancelled));
}

static void a_trim_that_did_not_help_is_not_repeated_for_a_minute(void **state)
{
    struct sim *sim = start(state);
    struct sim_context *context = &sim->contexts[0];
    const struct {
        const char *tenant;
        uint64_t pause_s;
        uint32_t trims;
    } rounds[] = {{"a", 0, 1}, {"a", 59, 1}, {"b", 0, 2}, {"a", 60, 3}};
    for (size_t i = 0; i < KILN_COUNT(rounds); i++) {
        sim_advance(sim, rounds[i].pause_s * SIM_SECOND);
        struct sim_task *task = sim_send(sim, rounds[i].tenant);
        assert_true(run_out_of_memory(sim, task));
        assert_int_equal(context->trims, rounds[i].trims);
        kiln_scheduler_trimmed(sim->scheduler, &context->worker);
        sim_settle(sim);
        assert_false(run_out_of_memory(sim, task));
        sim_finish(sim, task);
    }
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        SIM_CASE(a_trial_tells_the_guilty_job_from_the_bystander),
        SIM_CASE(a_trial_is_held_on_the_device_that_crashed),
        SIM_CASE(hanging_up_does_not_escape_the_blame),
        SIM_CASE(a_cancelled_job_is_dropped_if_its_host_did_not_crash),
        SIM_CASE(a_job_whose_hosts_keep_being_killed_gets_eight_tries),
        SIM_CASE(without_a_trial_host_jobs_get_three_crashes_and_no_blame),
        SIM_CASE(a_slowed_tenant_runs_in_the_trial_host_for_a_while),
        cmocka_unit_test(slowing_doubles_with_each_strike_and_strikes_lapse),
        SIM_CASE(out_of_memory_is_retried_once_after_every_trim),
        SIM_CASE(a_trim_that_did_not_help_is_not_repeated_for_a_minute),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
