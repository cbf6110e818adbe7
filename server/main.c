#include "core/base/suggest.h"
#include "server/cli/commands.h"
#include "server/cli/printable.h"
#include "server/process/init.h"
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
    (void)fflush(stdout);
    struct kiln_bytes text = {0};
    kiln_printable_append(&text, err->detail);
    if (err->detail[0])
        (void)fprintf(stderr, "kiln: %s\n", text.failed ? err->detail : (const char *)text.data);
    kiln_bytes_free(&text);
    return err->status == KILN_INVALID_REQUEST ? EXIT_USAGE : EXIT_FAILURE;
}

static enum kiln_status serve(char *const *arguments, struct kiln_error *err)
{
    return kiln_serve(&(struct kiln_invocation){.flags = arguments, .environment = environ}, err);
}

static const struct command {
    const char *name;
    const char *usage;
    const char *help;
    int max_arguments;
    enum kiln_status (*run)(char *const *arguments, struct kiln_error *err);
} commands[] = {
    {"serve", "serve [FLAGS]", "Run the service", INT32_MAX, serve},
    {"run", "run JOB FILE... -o FOLDER", "Run a job on files and folders; see kiln run --help",
     INT32_MAX, kiln_command_run},
    {"check", "check [FLAGS]", "Check the flags, variables and config file, as serve would",
     INT32_MAX, kiln_command_check},
    {"devices", "devices", "List devices, and say why a back end is unavailable", 0,
     kiln_command_devices},
    {"selftest", "selftest [DEVICE]", "Run the known-answer tests on one device, or on all", 1,
     kiln_command_selftest},
    {"health", "health [FLAGS]", "Exit 0 if the server that has these flags is ready", INT32_MAX,
     kiln_command_health},
    {"keygen", "keygen [--hash]", "Print a new key and its hash, or hash the key on standard input",
     INT32_MAX, kiln_command_keygen},
    {"sign", "sign TENANT PATH [FLAGS]",
     "Print the signed URL of an image, such as w:300/plain/SOURCE", INT32_MAX, kiln_command_sign},
    {"import-imgproxy", "import-imgproxy [TENANT]",
     "Print a tenant made from the IMGPROXY_* variables", 1, kiln_command_import_imgproxy},
};

static void print_help(FILE *out)
{
    (void)fputs("Kiln runs image and vision jobs on a pool of GPU workers, over HTTP.\n\nUsage:\n",
                out);
    for (size_t i = 0; i < KILN_COUNT(commands); i++)
        (void)fprintf(out, "  kiln %-27s %s\n", commands[i].usage, commands[i].help);
    (void)fputs("  kiln --help | --version\n\nFlags of kiln serve (default):\n", out);
    kiln_settings_print_help(out);
    (void)fputs("\nEach flag is also a variable (KILN_MAX_QUEUED) and a key of the config file\n"
                "(\"max_queued\"). A flag beats a variable, which beats the file.\n",
                out);
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return true;
    return strcmp(argv[1], "help") == 0;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (asks_for_help(argc, argv)) {
        const char *topic = argc > 2 && strcmp(argv[1], "help") == 0 ? argv[2] : argv[1];
        if (strcmp(topic, "run") == 0)
            kiln_command_run_print_help();
        else if (strcmp(topic, "sign") == 0)
            kiln_command_sign_print_help();
        else
            print_help(stdout);
        return EXIT_SUCCESS;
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
            return commands[i].run(argv + 2, &err) == KILN_OK ? EXIT_SUCCESS : report(&err);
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
    kiln_init_fork_if_first();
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
