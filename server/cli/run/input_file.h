/* An input that is open, and how to tell this version of it from any other. */
#ifndef KILN_SERVER_CLI_RUN_INPUT_FILE_H
#define KILN_SERVER_CLI_RUN_INPUT_FILE_H

#include "server/cli/run/inputs.h"
#include "server/cli/run/manifest.h"

struct kiln_input_file {
    int fd;
    struct stat about;
    struct kiln_provenance provenance;
};

/* On success the caller closes `fd`. */
KILN_MUST_CHECK enum kiln_status kiln_input_file_open(const struct kiln_cli_input *input,
                                                      const struct kiln_fingerprint *job,
                                                      struct kiln_input_file *out,
                                                      struct kiln_error *err);

/* Fails if the file has been written to since it was opened. */
KILN_MUST_CHECK enum kiln_status kiln_input_file_check_unchanged(const struct kiln_input_file *file,
                                                                 struct kiln_error *err);

#endif
