/* Finds the images among the files and folders that the user named. */
#ifndef KILN_SERVER_CLI_RUN_SCAN_H
#define KILN_SERVER_CLI_RUN_SCAN_H

#include "server/cli/run/output.h"
#include "server/cli/run/report.h"

/* Adds them to the output's list of inputs, and reports what it cannot read or ignores. */
void kiln_cli_scan(const struct kiln_cli_options *options, const struct kiln_cli_output *output,
                   struct kiln_cli_report *report);

#endif
