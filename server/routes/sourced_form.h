/* Turns a job with sources into the form that its client would have sent with the files. A job
 * reads one body, and the store keeps a request as it was sent, so neither knows of sources. */
#ifndef KILN_SERVER_ROUTES_SOURCED_FORM_H
#define KILN_SERVER_ROUTES_SOURCED_FORM_H

#include "server/routes/request.h"
#include "server/sources/gather.h"

/* Appends to `body` the fetched sources, whose own bodies it releases, and the other parts of the
 * call's form. A source that failed becomes an empty part that says why. */
KILN_MUST_CHECK enum kiln_status kiln_sourced_form_write(const struct kiln_job_call *call,
                                                         struct kiln_gather *gather,
                                                         struct kiln_body *body,
                                                         char content_type[KILN_FORM_TYPE_BYTES],
                                                         struct kiln_error *err);

#endif
