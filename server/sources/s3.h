/* Requests to S3, and to stores that speak its protocol. */
#ifndef KILN_SERVER_SOURCES_S3_H
#define KILN_SERVER_SOURCES_S3_H

#include "server/config/delivery.h"

#include <curl/curl.h>

/* Appends the HTTP URL of an object, and a NUL. */
void kiln_s3_write_url(struct kiln_bytes *out, const struct kiln_s3_config *s3,
                       const struct kiln_source_url *object);

/* Has libcurl sign the request. The caller must also send the header below. False without memory.
 */
KILN_MUST_CHECK bool kiln_s3_sign(CURL *easy, const struct kiln_s3_config *s3);

/* The hash of an empty body. S3 requires it, and libcurl 7.88 does not add it. */
#define KILN_S3_HASH_HEADER "x-amz-content-sha256"
#define KILN_S3_EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

#endif
