/* The Content-Disposition of an image's URL (RFC 6266). */
#ifndef KILN_API_IMGPROXY_DISPOSITION_H
#define KILN_API_IMGPROXY_DISPOSITION_H

#include "api/imgproxy/url.h"

/* Appends the header's value, in printable ASCII whatever the name holds. A NUL follows. */
void kiln_disposition_write(struct kiln_bytes *out, const struct kiln_image_url *url,
                            const char *extension);

#endif
