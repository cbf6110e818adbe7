/* What `kiln run` tells its user: failures as they come, a progress bar on a terminal, and a
 * summary. Names and servers' messages are escaped, so they cannot command a terminal or forge a
 * line. */
#ifndef KILN_SERVER_CLI_RUN_REPORT_H
#define KILN_SERVER_CLI_RUN_REPORT_H

#include "server/cli/run/options.h"

#include <pthread.h>
#include <stdatomic.h>

/* Any thread may add to the counts, and call the functions but the first and the last. */
struct kiln_cli_report {
    _Atomic uint64_t found; /* inputs, with those that could not even be listed */
    _Atomic uint64_t done;
    _Atomic uint64_t up_to_date;
    _Atomic uint64_t failed;
    _Atomic uint64_t ignored;
    atomic_uint waiting; /* files that wait to be tried again */

    const struct kiln_cli_options *options;
    uint64_t started_ns;
    bool has_bar;

    pthread_mutex_t lock; /* guards the rest, and the output */
    uint64_t failures[KILN_STATUS_COUNT];
    uint64_t next_drawing_ns;
    bool is_bar_shown;
};

void kiln_cli_report_start(struct kiln_cli_report *report, const struct kiln_cli_options *options);

void kiln_cli_report_failure(struct kiln_cli_report *report, const char *path,
                             const struct kiln_error *failure);
void kiln_cli_report_ignored(struct kiln_cli_report *report, const char *path, const char *reason,
                             bool is_surprising);
void kiln_cli_report_result(struct kiln_cli_report *report, const char *path, const char *name);

/* A line for standard error. `subject` may be NULL. */
void kiln_cli_report_line(struct kiln_cli_report *report, const char *subject, const char *text);

/* Draws the bar, unless it has just been drawn. */
void kiln_cli_report_progress(struct kiln_cli_report *report);

void kiln_cli_report_summary(struct kiln_cli_report *report);

#endif
