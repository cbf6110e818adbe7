/* Content negotiation (RFC 9110, section 12.5.1). */
#ifndef KILN_API_ACCEPT_H
#define KILN_API_ACCEPT_H

#include "core/job/spec.h"

/* Of the formats that Kiln writes. At equal weight, a type that the client names beats a wildcard.
 * A header that is NULL, or allows none, leaves the choice to the job. */
struct kiln_accepted kiln_accept_formats(const char *header);

/* Whether the client likes the first type better than the second. `header` may be NULL. */
bool kiln_accept_prefers(const char *header, const char *media_type, const char *other);

#endif
