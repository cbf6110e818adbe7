/* What an image's URL asks for: /OPTION/OPTION/…/SOURCE, after the signature. */
#ifndef KILN_API_IMGPROXY_URL_H
#define KILN_API_IMGPROXY_URL_H

#include "api/imgproxy/options.h"

/* The request's headers that can change the picture. Each may be NULL. */
struct kiln_url_headers {
    const char *accept;
    const char *dpr;
    const char *width;
};

/* It borrows from the path and the rules. */
struct kiln_image_url {
    const struct kiln_url_rules *rules;
    struct kiln_url_options options;
    struct kiln_bytes source; /* the URL to fetch, with a NUL after it */
    uint32_t accepted;        /* of the formats that the rules offer or enforce */

    /* A digest of all that the reply depends on, but for the source's bytes. */
    uint8_t variant[12];
};

/* `path` has been repaired. Errors are as in options.h. Destroy the URL whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_image_url_parse(const struct kiln_url_rules *rules,
                                                      struct kiln_span path,
                                                      const struct kiln_url_headers *headers,
                                                      struct kiln_image_url *url,
                                                      struct kiln_error *err);
void kiln_image_url_destroy(struct kiln_image_url *url);

#endif
