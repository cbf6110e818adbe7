/* Reads one stored tenant, for a command that runs beside the servers or without them. */
#ifndef KILN_SERVER_ASYNC_TENANT_LOOKUP_H
#define KILN_SERVER_ASYNC_TENANT_LOOKUP_H

#include "server/config/tenant_config.h"

/* Gives the id's record in the store that the settings name, which the caller releases. *record is
 * NULL if there is no such record, or no store. It makes no store, and changes none. */
KILN_MUST_CHECK enum kiln_status kiln_tenant_lookup(const struct kiln_settings *settings,
                                                    const char *id, json_t **record,
                                                    struct kiln_error *err);

#endif
