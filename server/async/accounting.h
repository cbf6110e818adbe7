/* Counts a stored job that has ended. Its request was counted when it got its 202. */
#ifndef KILN_SERVER_ASYNC_ACCOUNTING_H
#define KILN_SERVER_ASYNC_ACCOUNTING_H

#include "server/async/run.h"

/* Once its outcome is stored: in its tenant's usage and failures, the metrics and the log. */
void kiln_run_account(const struct kiln_run *run, const struct kiln_error *error);

#endif
