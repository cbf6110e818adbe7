/* The signature of an image's URL: an HMAC-SHA256 of a salt and the rest of the path. */
#ifndef KILN_API_IMGPROXY_SIGNATURE_H
#define KILN_API_IMGPROXY_SIGNATURE_H

#include "core/base/bytes.h"

struct kiln_signing_pair {
    struct kiln_bytes key;
    struct kiln_bytes salt;
};

struct kiln_signature {
    char text[sizeof "1234567890123456789012345678901234567890123"];
};

/* Appends the path, up to any query, without the harm that proxies do: escaped colons among the
 * options, and merged slashes after a plain source's scheme. A NUL follows. Signatures are of the
 * repaired path. */
void kiln_imgproxy_repair(struct kiln_bytes *out, const char *target);

/* `path` is all that follows the signature, from its slash on. The HMAC is cut to `bytes`. */
struct kiln_signature kiln_imgproxy_sign(const struct kiln_signing_pair *pair, size_t bytes,
                                         struct kiln_span path);

/* The time taken does not depend on how nearly they match. */
bool kiln_signature_matches(struct kiln_span given, const char *expected);

#endif
