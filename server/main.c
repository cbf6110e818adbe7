#include "core/base/suggest.h"
#include "server/server.h"
#include "workers/child.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

static int report(const struct kiln_error *err)
{
    (void)fprintf(stderr, "kiln: %s\n", err->detail);
    return err->status == KILN_INVALID_REQUEST ? EXIT_USAGE : EXIT_FAILURE;
}

static int serve(char **arguments)
{
    struct kiln_error err;
    struct kiln_invocation invocation = {.flags = arguments, .environment = environ};
    return kiln_serve(&invocation, &err) == KILN_OK ? EXIT_SUCCESS : report(&err);
}

static int list_devices(char **arguments)
{
    (void)arguments;
    struct kiln_inventory inventory;
    struct kiln_error err;
    uint64_t automatic = 0;
    kiln_discover(&inventory);
    enum kiln_status status = kiln_inventory_select(&inventory, "auto", &automatic, &err);
    for (uint32_t i = 0; i < inventory.device_count; i++) {
        const struct kiln_device *device = &inventory.devices[i];
        printf("%-9s %s, %u compute units, %.1f GiB", device->id, device->name,
               device->compute_units, (double)device->memory_bytes / 0x1p30);
        const char *details[] = {device->driver, device->pci_address, device->uuid};
        for (size_t k = 0; k < KILN_COUNT(details); k++)
            if (details[k][0])
                printf(", %s", details[k]);
        puts(automatic >> i & 1 ? " (auto)" : "");
    }
    for (enum kiln_backend_id backend = 0; backend < KILN_BACKEND_COUNT; backend++)
        if (inventory.backends[backend].status != KILN_OK)
            printf("%-9s unavailable: %s\n", kiln_backend_name(backend),
                   inventory.backends[backend].detail);
    return status == KILN_OK ? EXIT_SUCCESS : report(&err);
}

static int generate_key(char **arguments)
{
    (void)arguments;
    struct kiln_new_key made = kiln_key_generate();
    printf("key:  %s\nhash: %s\n", made.key, made.hash);
    (void)fflush(stdout);
    (void)fputs("\nGive the key to the client, for \"Authorization: Bearer KEY\".\n"
                "Put the hash in the config file, in \"admin_keys\" or a tenant's \"keys\".\n",
                stderr);
    return EXIT_SUCCESS;
}

static const struct command {
    const char *name;
    const char *usage;
    const char *help;
    int max_arguments;
    int (*run)(char **arguments);
} commands[] = {
    {"serve", "serve [FLAGS]", "Run the service", INT32_MAX, serve},
    {"devices", "devices", "List devices, and say why a back end is unavailable", 0, list_devices},
    {"keygen", "keygen", "Print a new key and its hash", 0, generate_key},
};

static void print_help(FILE *out)
{
    (void)fputs("Kiln runs image and vision jobs on a pool of GPU workers, over HTTP.\n\nUsage:\n",
                out);
    for (size_t i = 0; i < KILN_COUNT(commands); i++)
        (void)fprintf(out, "  kiln %-23s %s\n", commands[i].usage, commands[i].help);
    (void)fputs("  kiln --help | --version\n\nFlags of kiln serve (default):\n", out);
    kiln_settings_print_help(out);
    (void)fputs("\nEach flag is also a variable (KILN_MAX_QUEUED) and a key of the config file\n"
                "(\"max_queued\"). A flag beats a variable, which beats the file.\n",
                out);
}

static int dispatch(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0 ||
            (i == 1 && strcmp(argv[i], "help") == 0)) {
            print_help(stdout);
            return EXIT_SUCCESS;
        }
    }
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0) {
        puts("kiln " KILN_VERSION);
        return EXIT_SUCCESS;
    }

    struct kiln_error err;
    struct kiln_suggestion suggestion = {.typed = argv[1]};
    for (size_t i = 0; i < KILN_COUNT(commands); i++) {
        kiln_suggestion_offer(&suggestion, commands[i].name);
        if (strcmp(argv[1], commands[i].name) != 0)
            continue;
        if (argc - 2 <= commands[i].max_arguments)
            return commands[i].run(argv + 2);
        kiln_fail(&err, KILN_INVALID_REQUEST, "Too many arguments. Usage: kiln %s",
                  commands[i].usage);
        return report(&err);
    }
    kiln_fail(&err, KILN_INVALID_REQUEST, "There is no command '%.60s'. %s", argv[1],
              kiln_suggestion_advice(&suggestion));
    return report(&err);
}

int main(int argc, char **argv)
{
    kiln_child_run_if_asked(argc, argv);
    if (sodium_init() < 0) {
        (void)fputs("kiln: libsodium cannot start.\n", stderr);
        return EXIT_FAILURE;
    }
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("kiln: cannot write the output");
        return EXIT_FAILURE;
    }
    return status;
}
