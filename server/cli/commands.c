#include "server/cli/commands.h"

#include "core/device/clock.h"
#include "core/job/selftest.h"
#include "server/sandbox.h"
#include "workers/discovery.h"
#include "workers/ipc/environment.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_unavailable(const struct kiln_inventory *inventory)
{
    for (enum kiln_backend_id backend = 0; backend < KILN_BACKEND_COUNT; backend++)
        if (inventory->backends[backend].status != KILN_OK)
            printf("%-9s unavailable: %s\n", kiln_backend_name(backend),
                   inventory->backends[backend].detail);
}

static void print_device(const struct kiln_device *device, bool is_automatic)
{
    printf("%-9s %s, %u compute units, %.1f GiB", device->id, device->name, device->compute_units,
           (double)device->memory_bytes / 0x1p30);
    const char *details[] = {device->driver, device->pci_address, device->uuid};
    for (size_t k = 0; k < KILN_COUNT(details); k++)
        if (details[k][0])
            printf(", %s", details[k]);
    if (device->fitness == KILN_DEVICE_FIT)
        puts(is_automatic ? " (auto)" : "");
    else
        printf(" (%s)\n%-9s %s\n", kiln_fitness_name(device->fitness), "", device->flaw);
}

/* These commands take no flags, but KILN_UNCONFINED_HOSTS counts as it does for a server. */
static void discover(struct kiln_inventory *inventory)
{
    struct kiln_invocation invocation = {.flags = (char *[]){NULL}, .environment = environ};
    struct kiln_settings settings;
    struct kiln_error unusable;
    struct kiln_sandbox_options sandbox = {0};
    if (kiln_settings_read(&invocation, NULL, (const char *[]){NULL}, &settings, &unusable) ==
        KILN_OK)
        kiln_sandbox_options_fill(&settings, &sandbox);
    kiln_discover(&sandbox, inventory);
}

enum kiln_status kiln_command_devices(char *const *arguments, struct kiln_error *err)
{
    (void)arguments;
    struct kiln_inventory inventory;
    uint64_t automatic = 0;
    discover(&inventory);
    enum kiln_status status = kiln_inventory_select(&inventory, "auto", &automatic, err);
    for (uint32_t i = 0; i < inventory.device_count; i++)
        print_device(&inventory.devices[i], automatic & kiln_device_bit(i));
    print_unavailable(&inventory);
    if (status == KILN_OK || inventory.device_count == 0)
        return status;
    printf("%-9s would not start: %s\n", "auto", err->detail);
    return KILN_OK;
}

/* A bad clock fails nothing: a server estimates instead. */
static bool run_clock_check(struct kiln_stream *stream, const char *id)
{
    struct kiln_clock_trial trial;
    struct kiln_error err;
    printf("%-9s %-28s ", id, "clock");
    (void)fflush(stdout);
    if (kiln_clock_check(stream, &trial, &err) != KILN_OK) {
        printf("FAILED: %s\n", err.detail);
        return false;
    }
    printf("%s: counted %" PRIu32 " ns in %" PRIu64 " to %" PRIu64 ", by steps of %" PRIu32 "\n",
           kiln_clock_is_sound(&trial) ? "sound" : "unsound", trial.counted_ns, trial.least_ns,
           trial.most_ns, trial.step_ns == UINT32_MAX ? 0 : trial.step_ns);
    return true;
}

static bool run_cases(struct kiln_stream *stream, const char *id)
{
    uint32_t count = 0;
    uint32_t passed = 0;
    for (uint32_t i = 0; i < kiln_selftest_count(); i++) {
        if (!kiln_selftest_applies(stream, i))
            continue;
        count++;
        struct kiln_error err;
        printf("%-9s %-28s ", id, kiln_selftest_name(i));
        (void)fflush(stdout); /* should the driver crash, the last line names the case */
        if (kiln_selftest_case(stream, i, &err) == KILN_OK) {
            puts("ok");
            passed++;
        } else {
            printf("FAILED: %s\n", err.detail);
        }
    }
    bool ran_clock = !kiln_stream_device(stream)->times_groups || run_clock_check(stream, id);
    printf("%-9s passed %u of %u\n", id, passed, count);
    return passed == count && ran_clock;
}

/* With a host's variables and its order of devices, so that the result holds for a server. */
static enum kiln_status open_as_host(const struct kiln_inventory *inventory,
                                     enum kiln_backend_id backend, struct kiln_driver **driver,
                                     struct kiln_error *err)
{
    char **variables = kiln_child_environment();
    bool is_set = variables && clearenv() == 0;
    for (size_t i = 0; is_set && variables[i]; i++)
        is_set = putenv(variables[i]) == 0;
    free((void *)variables);
    if (!is_set)
        return kiln_fail_memory(err);

    uint32_t count = 0;
    const struct kiln_device *known = kiln_inventory_backend(inventory, backend, &count);
    enum kiln_status status = kiln_driver_open(backend, driver, err);
    if (status == KILN_OK)
        kiln_driver_arrange(*driver, known, count);
    return status;
}

static bool test_device(const struct kiln_inventory *inventory, const struct kiln_device *device)
{
    struct kiln_device_context_options options = {.device = device->index};
    struct kiln_driver *driver = NULL;
    struct kiln_device_context *context = NULL;
    struct kiln_stream *stream = NULL;
    struct kiln_error err;
    bool passed = false;
    if (open_as_host(inventory, device->backend, &driver, &err) == KILN_OK &&
        kiln_device_context_create(driver, &options, &context, &err) == KILN_OK &&
        kiln_stream_create(context, &stream, &err) == KILN_OK)
        passed = run_cases(stream, device->id);
    else
        printf("%-9s FAILED: %s\n", device->id, err.detail);
    kiln_device_context_destroy(&context);
    kiln_driver_close(&driver);
    return passed;
}

/* In a process of its own, so that one device's fault spoils no other's result. */
static bool test_device_apart(const struct kiln_inventory *inventory,
                              const struct kiln_device *device)
{
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        exit(test_device(inventory, device) ? EXIT_SUCCESS : EXIT_FAILURE);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        printf("%-9s FAILED: cannot run a process: %s.\n", device->id, strerror(errno));
        return false;
    }
    if (WIFSIGNALED(status))
        printf("\n%-9s FAILED: the test crashed: %s.\n", device->id, strsignal(WTERMSIG(status)));
    return WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS;
}

enum kiln_status kiln_command_selftest(char *const *arguments, struct kiln_error *err)
{
    struct kiln_inventory inventory;
    uint64_t wanted = UINT64_MAX;
    discover(&inventory);
    if (!arguments[0])
        print_unavailable(&inventory);
    else if (kiln_inventory_select(&inventory, arguments[0], &wanted, err) != KILN_OK)
        return err->status;
    if (inventory.device_count == 0)
        return kiln_fail(err, KILN_NO_DEVICE, "There is no device to test.");

    enum kiln_status status = KILN_OK;
    for (uint32_t i = 0; i < inventory.device_count; i++)
        if ((wanted & kiln_device_bit(i)) && !test_device_apart(&inventory, &inventory.devices[i]))
            status = kiln_fail(err, KILN_DEVICE_FAULT, "%s failed, and a server would not use it.",
                               inventory.devices[i].id);
    return status;
}
