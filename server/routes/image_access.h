/* Finds the tenant of an image's URL, and checks its signature. */
#ifndef KILN_SERVER_ROUTES_IMAGE_ACCESS_H
#define KILN_SERVER_ROUTES_IMAGE_ACCESS_H

#include "server/routes/request.h"

/* Whether the request's Host is one at whose root a tenant's images are served. */
bool kiln_image_host_is_known(const struct kiln_exchange *exchange);

/* Sets the request's caller and its `signed_path`. A stranger's request leaves it without a caller,
 * so it costs the tenant nothing, and the reply does not say which tenants there are. */
KILN_MUST_CHECK enum kiln_status kiln_image_access_check(struct kiln_exchange *exchange);

#endif
