/* The request that `kiln run` sends for each file. */
#ifndef KILN_SERVER_CLI_RUN_JOB_H
#define KILN_SERVER_CLI_RUN_JOB_H

#include "server/cli/run/fingerprint.h"
#include "server/cli/run/inputs.h"
#include "server/cli/run/options.h"

struct kiln_cli_job {
    struct kiln_bytes target; /* the path and query */
    char content_type[96];

    /* The body is the head, the file and the tail. Both are empty unless it is a form. */
    struct kiln_bytes head;
    struct kiln_bytes tail;

    bool has_outputs;      /* so the reply is a form */
    bool has_analysis;     /* so a result may be JSON */
    uint32_t result_count; /* for each file */
    uint32_t timeout_ms;
    struct kiln_fingerprint fingerprint; /* of the target and the parts' contents */
};

/* Checks the job as a server would, so that a slip is one error and not one for each file. The
 * parts' files become protected among the inputs. Destroy *out whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_cli_job_read(const struct kiln_cli_options *options,
                                                   struct kiln_inputs *inputs,
                                                   struct kiln_cli_job *out,
                                                   struct kiln_error *err);
void kiln_cli_job_destroy(struct kiln_cli_job *job);

#endif
