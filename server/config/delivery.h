/* A tenant's "delivery" object: where its images may come from, and how its URLs are served. */
#ifndef KILN_SERVER_CONFIG_DELIVERY_H
#define KILN_SERVER_CONFIG_DELIVERY_H

#include "api/imgproxy/rules.h"
#include "api/imgproxy/signature.h"
#include "server/config/source_url.h"

#include <stdatomic.h>

struct kiln_s3_config {
    struct kiln_source_url endpoint;
    bool path_style; /* the bucket is in the path, and not in the host */
    const char *region;
    const char *access_key; /* NULL for public buckets, whose requests are not signed */
    const char *secret_key_file;
    char *secret_key; /* from that file, or given in the object */
    const char *session_token;
};

/* It never changes, so any thread that holds it may read it. A text that was not given is NULL. */
struct kiln_delivery {
    struct kiln_signing_pair *signing;
    size_t signing_count;
    uint64_t signature_bytes;
    json_t *trusted_signatures; /* a list of texts that pass for any URL's, or NULL */
    bool allows_unsigned;       /* without any of these, no URL is served */

    struct kiln_source_url *sources;
    size_t source_count;
    const char *local_root;
    struct kiln_s3_config s3;
    const char *ca_file;
    uint64_t fetch_timeout_ms;
    uint64_t max_redirects;

    json_t *hosts;           /* a list of names without a port, or NULL */
    const char *path_prefix; /* of the URLs under those */
    struct kiln_url_rules urls;
    struct kiln_bytes watermark; /* the file's bytes; empty for none */
    bool passes_cache_control;   /* the origin's, in place of ttl_seconds */
    uint64_t ttl_seconds;

    json_t *object; /* a copy of what was read, which the texts above lie in */
    atomic_uint refcount;
};

/* Checks the object, and reads the files that it names. Errors name the key at fault, and quote no
 * secret. On success the caller releases *out. */
KILN_MUST_CHECK enum kiln_status
kiln_delivery_read(const json_t *object, struct kiln_delivery **out, struct kiln_error *err);

/* Whether a Host header, with any port, is among `hosts`. `delivery` may be NULL. */
bool kiln_delivery_has_host(const struct kiln_delivery *delivery, const char *host);

/* Both take NULL. */
struct kiln_delivery *kiln_delivery_hold(struct kiln_delivery *delivery);
void kiln_delivery_release(struct kiln_delivery **delivery);

#endif
