/* The replies to an image's URL, with the headers that caches and browsers need. */
#ifndef KILN_SERVER_ROUTES_IMAGE_REPLY_H
#define KILN_SERVER_ROUTES_IMAGE_REPLY_H

#include "api/imgproxy/url.h"
#include "core/job/files.h"
#include "server/routes/request.h"

/* Once the source has been fetched. The reply borrows the file's content. */
void kiln_image_reply_file(struct kiln_exchange *exchange, const struct kiln_image_url *url,
                           const char *tag, const struct kiln_file *file);

/* Narrows that reply to the request's Range, if it asks for one run of bytes that the file has. */
void kiln_image_reply_range(struct kiln_exchange *exchange);

void kiln_image_reply_unmodified(struct kiln_exchange *exchange, const struct kiln_image_url *url,
                                 const char *tag);

/* Both give the exchange's error the status that imgproxy would, and return it. */
enum kiln_status kiln_image_fail_fetch(struct kiln_exchange *exchange);
enum kiln_status kiln_image_fail_job(struct kiln_exchange *exchange);

#endif
