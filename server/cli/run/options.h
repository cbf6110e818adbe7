/* The arguments and variables of `kiln run`. */
#ifndef KILN_SERVER_CLI_RUN_OPTIONS_H
#define KILN_SERVER_CLI_RUN_OPTIONS_H

#include "core/base/error.h"

/* The texts are borrowed from the arguments and the environment. */
struct kiln_cli_options {
    const char *job;
    const char **inputs; /* files and folders */
    size_t input_count;
    const char **parts; /* each NAME=VALUE or NAME=@FILE */
    size_t part_count;
    const char *output;

    const char *server;  /* NULL for a private one */
    const char *key;     /* or NULL */
    const char *ca_file; /* or NULL */
    uint64_t parallel;
    uint64_t retries;
    bool force;
    bool overwrite;
    bool verbose;
    bool quiet;
};

/* `arguments` must lie in main's argv. Destroy *out whatever the outcome. */
KILN_MUST_CHECK enum kiln_status
kiln_cli_options_read(char *const *arguments, struct kiln_cli_options *out, struct kiln_error *err);
void kiln_cli_options_destroy(struct kiln_cli_options *options);

#endif
