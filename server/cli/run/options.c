#include "server/cli/run/options.h"

#include "core/base/machine.h"
#include "core/base/suggest.h"
#include "core/ops/op.h"
#include "server/cli/commands.h"
#include "server/config/settings.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define EXAMPLE "kiln run 'resize?width=320' photos -o thumbs"

enum {
    MAX_PARALLEL = 128, /* each takes up to 6 descriptors, of the usual 1,024 */
    DEFAULT_RETRIES = 8,
    HELP_COLUMNS = 80,

    /* What getopt returns for an argument that is no flag, and for flags without a letter. */
    OPERAND = 1,
    FLAG_SERVER = 256,
    FLAG_CA_FILE,
    FLAG_RETRIES,
    FLAG_FORCE,
    FLAG_OVERWRITE,
};

static const struct run_flag {
    const char *name;
    int code;
    const char *value_name; /* empty if it takes no value */
    const char *help;
} flags[] = {
    {"output", 'o', "FOLDER", "Where the results go; it is made if need be"},
    {"form", 'F', "NAME=VALUE", "Add a file or a parameter: overlay=@logo.png"},
    {"server", FLAG_SERVER, "URL", "Send the files to this server"},
    {"ca-file", FLAG_CA_FILE, "FILE", "PEM file of the authorities to trust for HTTPS"},
    {"parallel", 'j', "N", "Files sent at once (six for each core)"},
    {"retries", FLAG_RETRIES, "N", "Retries if the server is busy or unreachable (8)"},
    {"force", FLAG_FORCE, "", "Make results again although they are up to date"},
    {"overwrite", FLAG_OVERWRITE, "", "Replace edited results and other files, but no input"},
    {"verbose", 'v', "", "Name each result, and each file that is ignored"},
    {"quiet", 'q', "", "Print nothing unless something fails"},
};

static void print_operations(void)
{
    int column = HELP_COLUMNS;
    for (uint32_t i = 0; i < kiln_op_count(); i++) {
        const char *name = kiln_op_at(i)->name;
        if (column + (int)strlen(name) >= HELP_COLUMNS)
            column = printf("\n ");
        column += printf(" %s", name);
    }
    putchar('\n');
}

void kiln_command_run_print_help(void)
{
    puts("Usage: kiln run JOB FILE_OR_FOLDER... -o FOLDER [FLAGS]\n\n"
         "Runs a job on each image, and keeps the folders' structure. JOB is an operation\n"
         "with its query, or a JSON list of steps:\n\n"
         "  " EXAMPLE "\n"
         "  kiln run '[{\"op\":\"trim\"},{\"op\":\"overlay\"}]' -F overlay=@logo.png *.jpg -o "
         "out\n\n"
         "The server is --server or KILN_SERVER, and its key is KILN_KEY. Without one, the\n"
         "command starts a private server, and stops it at the end.\n\nFlags of kiln run:");
    for (const struct run_flag *flag = flags; flag < flags + KILN_COUNT(flags); flag++) {
        printf("  --%s %-*s %s", flag->name, (int)(15 - strlen(flag->name)), flag->value_name,
               flag->help);
        if (flag->code < FLAG_SERVER)
            printf(" (-%c)", flag->code);
        putchar('\n');
    }
    printf("\nOperations:");
    print_operations();
}

static enum kiln_status fail_unknown(const char *typed, struct kiln_error *err)
{
    char name[32];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(typed, "="), typed);
    struct kiln_suggestion suggestion = {.typed = name + strspn(name, "-")};
    for (size_t i = 0; i < KILN_COUNT(flags); i++)
        kiln_suggestion_offer(&suggestion, flags[i].name);
    if (strcmp(name, "--key") == 0)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "Put the key in KILN_KEY, as other users can see a command's arguments.");
    if (suggestion.nearest)
        return kiln_fail(err, KILN_INVALID_REQUEST, "There is no flag %s. Did you mean --%s?", name,
                         suggestion.nearest);
    return kiln_fail(err, KILN_INVALID_REQUEST,
                     "There is no flag %s. Put -- before files whose names start with a dash, or "
                     "see kiln run --help.",
                     name);
}

static void add_operand(struct kiln_cli_options *out, const char *text)
{
    if (out->job)
        out->inputs[out->input_count++] = text;
    else
        out->job = text;
}

static enum kiln_status take(int code, const char *typed, struct kiln_cli_options *out,
                             struct kiln_error *err)
{
    switch (code) {
    case OPERAND:
        add_operand(out, optarg);
        return KILN_OK;
    case 'o':
        if (out->output) /* as when *.jpg holds a file named -old.jpg */
            return kiln_fail(
                err, KILN_INVALID_REQUEST,
                "-o is given twice. Put -- before files whose names start with a dash.");
        out->output = optarg;
        return KILN_OK;
    case 'F':
        out->parts[out->part_count++] = optarg;
        return KILN_OK;
    case FLAG_SERVER:
        out->server = optarg;
        return KILN_OK;
    case FLAG_CA_FILE:
        out->ca_file = optarg;
        return KILN_OK;
    case 'j':
        return kiln_count_read(optarg, false, 1, MAX_PARALLEL, "--parallel", &out->parallel, err);
    case FLAG_RETRIES:
        return kiln_count_read(optarg, false, 0, 1000000, "--retries", &out->retries, err);
    case ':':
        return kiln_fail(err, KILN_INVALID_REQUEST, "%.30s needs a value.", typed);
    case '?':
        return fail_unknown(typed, err);
    default:
        out->force |= code == FLAG_FORCE;
        out->overwrite |= code == FLAG_OVERWRITE;
        out->verbose |= code == 'v';
        out->quiet |= code == 'q';
        return KILN_OK;
    }
}

static enum kiln_status read_arguments(int argc, char *const *argv, struct kiln_cli_options *out,
                                       struct kiln_error *err)
{
    struct option names[KILN_COUNT(flags) + 1] = {0};
    for (size_t i = 0; i < KILN_COUNT(flags); i++)
        names[i] =
            (struct option){flags[i].name, flags[i].value_name[0] ? required_argument : no_argument,
                            NULL, flags[i].code};
    for (;;) {
        const char *typed = argv[optind];
        int code = getopt_long(argc, argv, "-:o:F:j:vq", names, NULL);
        if (code == -1)
            break;
        if (take(code, typed, out, err) != KILN_OK)
            return err->status;
    }
    while (optind < argc)
        add_operand(out, argv[optind++]);
    return KILN_OK;
}

enum kiln_status kiln_cli_options_read(char *const *arguments, struct kiln_cli_options *out,
                                       struct kiln_error *err)
{
    char *const *argv = arguments - 1; /* getopt passes over the first, which is "run" */
    int argc = 1;
    while (argv[argc])
        argc++;
    *out = (struct kiln_cli_options){
        .inputs = calloc((size_t)argc, sizeof(char *)),
        .parts = calloc((size_t)argc, sizeof(char *)),
        .server = getenv("KILN_SERVER"),
        .key = getenv("KILN_KEY"),
        .parallel = KILN_MIN(6 * kiln_usable_cores(), 96),
        .retries = DEFAULT_RETRIES,
    };
    if (!out->inputs || !out->parts)
        return kiln_fail_memory(err);
    if (read_arguments(argc, argv, out, err) != KILN_OK)
        return err->status;
    if (out->server && !out->server[0])
        out->server = NULL;
    if (out->input_count == 0 || !out->output || !out->output[0])
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "Give a job, its files or folders, and an output folder, as in: " EXAMPLE);
    return KILN_OK;
}

void kiln_cli_options_destroy(struct kiln_cli_options *options)
{
    free((void *)options->inputs);
    free((void *)options->parts);
    *options = (struct kiln_cli_options){0};
}
