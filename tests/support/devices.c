/* Runs a suite once on each device. */
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICE_POISON = 0xa5,
    CPU_POISON = 0x5a, /* unlike the device's, so that reading either shows in a comparison */
    MAX_CASES = 128,
};

struct drivers {
    struct kiln_driver *open[KILN_BACKEND_COUNT];
    struct kiln_error errors[KILN_BACKEND_COUNT];
};

static struct kiln_driver *driver_for(struct drivers *drivers, enum kiln_backend_id backend)
{
    if (!drivers->open[backend] && drivers->errors[backend].status == KILN_OK &&
        kiln_driver_open(backend, &drivers->open[backend], &drivers->errors[backend]) != KILN_OK)
        return NULL;
    return drivers->open[backend];
}

static int reset_streams(void **state)
{
    struct test_device *test = *state;
    kiln_stream_reset(test->stream);
    kiln_stream_reset(test->cpu_stream);
    return 0;
}

static int run_cases(const char *suite, struct test_device *test, const struct CMUnitTest *cases,
                     size_t count)
{
    struct CMUnitTest bound[MAX_CASES];
    if (count > MAX_CASES) {
        printf("%s: has more than %d cases.\n", suite, MAX_CASES);
        return 1;
    }
    for (size_t i = 0; i < count; i++) {
        bound[i] = cases[i];
        bound[i].initial_state = test;
        if (!bound[i].teardown_func)
            bound[i].teardown_func = reset_streams;
    }
    printf("%s on %s (%s)\n", suite, test->device->id, test->device->name);
    return _cmocka_run_group_tests(suite, bound, count, NULL, NULL);
}

static int run_on_device(const char *suite, struct drivers *drivers, enum kiln_backend_id backend,
                         uint32_t index, const struct CMUnitTest *cases, size_t count)
{
    struct test_device test = {.driver = driver_for(drivers, backend)};
    test.device = test.driver ? kiln_driver_device(test.driver, index) : NULL;
    struct kiln_driver *cpu = driver_for(drivers, KILN_BACKEND_CPU);
    if (!test.device || !cpu) {
        printf("%s: expected %s:%u, which is missing. %s\n", suite, kiln_backend_name(backend),
               index, test.driver ? "" : drivers->errors[backend].detail);
        return 1;
    }
    /* Compared with itself, the CPU checks its AVX2 kernels against the portable ones. */
    struct kiln_device_context_options options = {.device = index, .poison = DEVICE_POISON};
    struct kiln_device_context_options cpu_options = {.poison = CPU_POISON,
                                                      .portable_cpu = backend == KILN_BACKEND_CPU};
    struct kiln_device_context *cpu_context = NULL;
    struct kiln_error err;
    int failures = 1;
    if (kiln_device_context_create(test.driver, &options, &test.context, &err) == KILN_OK &&
        kiln_stream_create(test.context, &test.stream, &err) == KILN_OK &&
        kiln_device_context_create(cpu, &cpu_options, &cpu_context, &err) == KILN_OK &&
        kiln_stream_create(cpu_context, &test.cpu_stream, &err) == KILN_OK)
        failures = run_cases(suite, &test, cases, count);
    else
        printf("%s: %s has no context. %s\n", suite, test.device->id, err.detail);
    kiln_device_context_destroy(&cpu_context);
    kiln_device_context_destroy(&test.context);
    return failures;
}

static int run_on_listed(const char *suite, struct drivers *drivers, const char *list,
                         const struct CMUnitTest *cases, size_t count)
{
    int failures = 0;
    while (*list) {
        char id[32];
        size_t length = strcspn(list, ",");
        (void)snprintf(id, sizeof id, "%.*s", (int)length, list);
        list += length + (list[length] == ',');
        enum kiln_backend_id backend;
        int index;
        if (!kiln_device_id_parse(id, &backend, &index) || index < 0) {
            printf("%s: KILN_TEST_DEVICES has '%s', which is no device id.\n", suite, id);
            return 1;
        }
        failures += run_on_device(suite, drivers, backend, (uint32_t)index, cases, count);
    }
    return failures;
}

static int run_on_all(const char *suite, struct drivers *drivers, const struct CMUnitTest *cases,
                      size_t count)
{
    int failures = 0;
    for (int backend = 0; backend < KILN_BACKEND_COUNT; backend++) {
        const struct kiln_driver *driver = driver_for(drivers, backend);
        if (!driver)
            printf("%s: skipped on %s. %s\n", suite, kiln_backend_name(backend),
                   drivers->errors[backend].detail);
        for (uint32_t index = 0; driver && index < kiln_driver_device_count(driver); index++) {
            const struct kiln_device *device = kiln_driver_device(driver, index);
            if (device->fitness == KILN_DEVICE_UNUSABLE)
                printf("%s: skipped on %s. %s\n", suite, device->id, device->flaw);
            else
                failures += run_on_device(suite, drivers, backend, index, cases, count);
        }
    }
    return failures;
}

int test_run_on_devices(const char *suite, const struct CMUnitTest *cases, size_t count)
{
    const char *filter = getenv("KILN_TEST_FILTER");
    if (filter)
        cmocka_set_test_filter(filter);
    struct drivers drivers = {0};
    const char *list = getenv("KILN_TEST_DEVICES");
    int failures = list && *list ? run_on_listed(suite, &drivers, list, cases, count)
                                 : run_on_all(suite, &drivers, cases, count);
    for (int backend = 0; backend < KILN_BACKEND_COUNT; backend++)
        kiln_driver_close(&drivers.open[backend]);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

bool test_small_inputs(void)
{
    return is_set("KILN_TEST_SMALL");
}

bool test_long_run(void)
{
    return is_set("KILN_TEST_LONG");
}

struct test_device *test_device_with_kernels(void **state)
{
    struct test_device *test = *state;
    if (!test->device->runs_gpu_kernels)
        skip();
    return test;
}

void test_wait(struct kiln_stream *stream)
{
    struct kiln_error err;
    if (kiln_stream_wait(stream, &err) != KILN_OK)
        fail_msg("%s: %s", kiln_stream_device(stream)->id, err.detail);
}
