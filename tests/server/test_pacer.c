#include "support/support.h"

#include "server/http/pacer.h"

#include <semaphore.h>

static void bookings_keep_the_rate_up_to_the_longest_turn(void **state)
{
    (void)state;
    struct kiln_pacer *pacer = kiln_pacer_create(1000000);
    assert_non_null(pacer);
    /* The second round finds that the excess of the first has left no debt. */
    for (uint64_t now_ms = 1000; now_ms <= 4000; now_ms += 3000) {
        for (uint64_t i = 0; i < 9000; i++) {
            uint64_t due_ms = now_ms - 20 + KILN_MIN(i, 1020); /* 20 ms were saved up */
            assert_int_equal(kiln_pacer_book(pacer, 1000, now_ms * KILN_NS_PER_MS),
                             due_ms * KILN_NS_PER_MS);
        }
    }
    kiln_pacer_stop(pacer);
    kiln_pacer_destroy(&pacer);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static void turns_resume_when_due_or_at_the_stop(void **state)
{
    (void)state;
    sem_t resumed;
    sem_init(&resumed, 0, 0);
    struct kiln_pacer *pacer = kiln_pacer_create(1);
    assert_non_null(pacer);
    struct kiln_turn soon = {kiln_now_ns() + 20 * KILN_NS_PER_MS, post, &resumed};
    struct kiln_turn never = {UINT64_MAX, post, &resumed};
    kiln_pacer_hold(pacer, &soon);
    kiln_pacer_hold(pacer, &never);
    assert_int_equal(sem_wait(&resumed), 0);
    assert_true(kiln_now_ns() >= soon.due_ns);
    assert_int_equal(sem_trywait(&resumed), -1);

    kiln_pacer_stop(pacer);
    assert_int_equal(sem_trywait(&resumed), 0);
    kiln_pacer_hold(pacer, &never);
    assert_int_equal(sem_trywait(&resumed), 0);
    kiln_pacer_destroy(&pacer);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(bookings_keep_the_rate_up_to_the_longest_turn),
        cmocka_unit_test(turns_resume_when_due_or_at_the_stop),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
