/* What a finished request leaves behind: its tenant's usage and list of failures, the metrics and a
 * line of the log. */
#ifndef KILN_SERVER_ROUTES_RECORD_H
#define KILN_SERVER_ROUTES_RECORD_H

#include "server/http/handler.h"

void kiln_record(const struct kiln_exchange *exchange, enum kiln_exchange_end ending);

#endif
