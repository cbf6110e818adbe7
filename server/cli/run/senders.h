/* The threads of `kiln run`. Each takes the next input, sends it until it has an answer, and saves
 * the results. */
#ifndef KILN_SERVER_CLI_RUN_SENDERS_H
#define KILN_SERVER_CLI_RUN_SENDERS_H

#include "server/cli/run/client.h"
#include "server/cli/run/output.h"
#include "server/cli/run/report.h"

/* All is borrowed, and must outlive the senders. */
struct kiln_senders_options {
    const struct kiln_cli_options *options;
    const struct kiln_cli_job *job;
    const struct kiln_cli_output *output;
    struct kiln_cli_report *report;
};

struct kiln_senders;

/* Starts no thread. Destroy *out whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_senders_create(const struct kiln_senders_options *options,
                                                     struct kiln_senders **out,
                                                     struct kiln_error *err);

/* Passes over the inputs that are up to date, until one is not. False if there is none, so that no
 * server is needed. */
bool kiln_senders_find_work(struct kiln_senders *senders);

/* Once work has been found. The destination must last until the finish. */
KILN_MUST_CHECK enum kiln_status kiln_senders_start(struct kiln_senders *senders,
                                                    const struct kiln_destination *destination,
                                                    struct kiln_error *err);

/* It becomes readable once all is done, or once a failure has ended the run. */
int kiln_senders_end_fd(const struct kiln_senders *senders);

/* Abandons the requests in flight, and waits for the threads. Fails with what ended the run early.
 */
enum kiln_status kiln_senders_finish(struct kiln_senders *senders, struct kiln_error *err);

/* Not between the start and the finish. */
void kiln_senders_destroy(struct kiln_senders **senders);

#endif
