/* What an admin is shown of a tenant's configuration. */
#ifndef KILN_SERVER_CONFIG_PROFILE_H
#define KILN_SERVER_CONFIG_PROFILE_H

#include "api/json.h"

/* From a tenant's object, which may be NULL: its `settings` without their secrets, the names of
 * those `secrets`, and the other members as they are for a tenant of the config file. NULL without
 * memory. */
json_t *kiln_profile_create(const json_t *object);

#endif
