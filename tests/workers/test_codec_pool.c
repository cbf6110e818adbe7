/* How many work items a host's codec threads run at once. */
#include "support/support.h"
#include "workers/host/codec_pool.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    CORES = 2,
    ITEMS = 12,
    PAUSE_US = 2000,
};

struct item_tally {
    unsigned wanted; /* no item ends before this many have started */
    atomic_uint started;
    atomic_uint running;
    atomic_bool too_many;
};

static void run_item(void *user)
{
    struct item_tally *tally = user;
    if (atomic_fetch_add(&tally->running, 1) >= tally->wanted)
        atomic_store(&tally->too_many, true);
    atomic_fetch_add(&tally->started, 1);
    do
        usleep(PAUSE_US);
    while (atomic_load(&tally->started) < tally->wanted);
    atomic_fetch_sub(&tally->running, 1);
}

static void expect_at_once(unsigned wanted, bool calls_process)
{
    struct item_tally tally = {.wanted = wanted};
    struct kiln_work_item items[ITEMS];
    struct kiln_codec_pool *pool = kiln_codec_pool_create(CORES);
    assert_non_null(pool);
    for (size_t i = 0; i < ITEMS; i++) {
        items[i] = (struct kiln_work_item){run_item, &tally, calls_process};
        kiln_codec_pool_submit(pool, &items[i]);
    }
    kiln_codec_pool_destroy(&pool);
    assert_int_equal(atomic_load(&tally.started), ITEMS);
    assert_false(atomic_load(&tally.too_many));
}

static void work_in_the_host_takes_a_core_each(void **state)
{
    (void)state;
    expect_at_once(CORES, false);
}

static void calls_of_codec_processes_outnumber_the_cores(void **state)
{
    (void)state;
    expect_at_once(CORES * 3 / 2, true);
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(work_in_the_host_takes_a_core_each),
        cmocka_unit_test(calls_of_codec_processes_outnumber_the_cores),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
