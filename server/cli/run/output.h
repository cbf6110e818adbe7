/* The output folder, and the names of results in it. Any thread may save. */
#ifndef KILN_SERVER_CLI_RUN_OUTPUT_H
#define KILN_SERVER_CLI_RUN_OUTPUT_H

#include "server/cli/run/inputs.h"
#include "server/cli/run/manifest.h"
#include "server/cli/run/options.h"

struct kiln_cli_output {
    int fd;
    struct stat folder;
    struct kiln_manifest *manifest;
    struct kiln_inputs *inputs; /* borrowed */
    bool overwrites;            /* files that are not results as they were written */
};

/* Makes the folder if need be, and waits for any other run that is using it. Close *out whatever
 * the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_cli_output_open(const struct kiln_cli_options *options,
                                                      struct kiln_inputs *inputs,
                                                      struct kiln_cli_output *out,
                                                      struct kiln_error *err);
void kiln_cli_output_close(struct kiln_cli_output *output);

struct kiln_cli_result {
    const struct kiln_cli_input *input;
    const struct kiln_provenance *from;
    const char *output_name; /* of one of several outputs, or empty */
    const char *extension;
    struct kiln_span content;
};

/* Writes the result whole or not at all, and gives its name. KILN_CONFLICT means that a file is in
 * its way, and KILN_STORE_UNAVAILABLE that no other result can be written either. */
KILN_MUST_CHECK enum kiln_status kiln_cli_output_save(const struct kiln_cli_output *output,
                                                      const struct kiln_cli_result *result,
                                                      char name[PATH_MAX], struct kiln_error *err);

#endif
