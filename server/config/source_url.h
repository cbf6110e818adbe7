/* The URLs of sources in one normal form, and the rules that allow them. No call here does I/O.
 *
 * What is fetched is always rebuilt from these parts, so no other parser can read another host or
 * path into it. Errors never quote userinfo or a query. */
#ifndef KILN_SERVER_CONFIG_SOURCE_URL_H
#define KILN_SERVER_CONFIG_SOURCE_URL_H

#include "core/base/bytes.h"
#include "core/base/error.h"

enum kiln_scheme {
    KILN_SCHEME_HTTP,
    KILN_SCHEME_HTTPS,
    KILN_SCHEME_S3,
    KILN_SCHEME_LOCAL,
    KILN_SCHEME_COUNT,
};

const char *kiln_scheme_name(enum kiln_scheme scheme);

/* No part is NULL. In HTTP, the parts are escaped. An S3 key or a local path is taken as it is
 * written, so a percent sign is itself. */
struct kiln_source_url {
    enum kiln_scheme scheme;
    const char *userinfo;
    const char *host;  /* in lower case; or the bucket; empty for a local file */
    uint16_t port;     /* 0 for the scheme's own */
    const char *path;  /* starts with a slash, and has no dot segments */
    const char *query; /* without the question mark; in S3, the version */
    char *storage;
};

static inline bool kiln_source_url_is_http(const struct kiln_source_url *url)
{
    return url->scheme == KILN_SCHEME_HTTP || url->scheme == KILN_SCHEME_HTTPS;
}

/* KILN_INVALID_REQUEST for a malformed URL, and KILN_SOURCE_NOT_ALLOWED for one of another scheme
 * or that climbs out of its folder. Destroy *out whatever the outcome. */
KILN_MUST_CHECK enum kiln_status
kiln_source_url_parse(const char *text, struct kiln_source_url *out, struct kiln_error *err);

/* Likewise for a prefix in `sources`, where `*` stands for any part of a host or of one segment. */
KILN_MUST_CHECK enum kiln_status
kiln_source_rule_parse(const char *text, struct kiln_source_url *out, struct kiln_error *err);

void kiln_source_url_destroy(struct kiln_source_url *url);

/* Appends the whole URL, secrets included, and a NUL. */
void kiln_source_url_write(struct kiln_bytes *out, const struct kiln_source_url *url);

enum kiln_source_reach {
    KILN_REACH_NONE,
    KILN_REACH_PUBLIC, /* only a rule with a wildcard in its host allows it */
    KILN_REACH_ANY,
};

/* A rule matches whole hosts and whole segments of a path. */
enum kiln_source_reach kiln_source_rules_reach(const struct kiln_source_url *rules, size_t count,
                                               const struct kiln_source_url *url);

#endif
