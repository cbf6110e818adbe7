/* Puts a set of tenants in force in every part of a server. */
#ifndef KILN_SERVER_ADOPT_H
#define KILN_SERVER_ADOPT_H

#include "server/server.h"

/* A kiln_adopter, whose `user` is the server. It completes the config with its defaults. */
KILN_MUST_CHECK enum kiln_status
kiln_adopt_tenants(void *user, struct kiln_tenant_config *tenant_config, struct kiln_error *err);

#endif
