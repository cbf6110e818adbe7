#include "support/support.h"

#include "server/http/pacer.h"

#include <semaphore.h>

static void bookings_keep_the_rate_and_end_at_the_longest_wait(void **state)
{
    (void)state;
    struct kiln_pacer *pacer = kiln_pacer_create(1000000);
    assert_non_null(pacer);
    for (uint64_t now_ns = 1000 * KILN_NS_PER_MS; now_ns <= 9000 * KILN_NS_PER_MS;
         now_ns += 8000 * KILN_NS_PER_MS) {
        int at_once = 0;
        int booked = 0;
        uint64_t due_ns = 0;
        for (; kiln_pacer_book(pacer, 1000, now_ns, &due_ns); booked++)
            at_once += due_ns <= now_ns;
        assert_int_equal(at_once, 21);
        assert_int_equal(booked, 271);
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
        cmocka_unit_test(bookings_keep_the_rate_and_end_at_the_longest_wait),
        cmocka_unit_test(turns_resume_when_due_or_at_the_stop),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
