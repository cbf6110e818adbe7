/* The ETag of an image's URL. It is weak, since devices may round differently.
 *
 * It holds the URL's variant, and then the origin's own validator. So a client's If-None-Match can
 * be put to the origin, and an unchanged source costs neither a download nor a job. */
#ifndef KILN_API_IMGPROXY_ENTITY_TAG_H
#define KILN_API_IMGPROXY_ENTITY_TAG_H

#include "api/imgproxy/url.h"

/* In the order of preference. The values are the letters that mark them in a tag. */
enum kiln_validator_kind {
    KILN_VALIDATOR_ETAG = 'e',
    KILN_VALIDATOR_DATE = 'd',
    KILN_VALIDATOR_HASH = 'h', /* of the source's bytes */
};

struct kiln_validator {
    enum kiln_validator_kind kind;
    char text[256]; /* printable ASCII */
};

/* The origin's headers are empty if it sent none. */
struct kiln_validator kiln_validator_of(const char *etag, const char *last_modified,
                                        struct kiln_span source);

/* Appends the header's value. A NUL follows. */
void kiln_entity_tag_write(struct kiln_bytes *out, const struct kiln_image_url *url,
                           const struct kiln_validator *validator);

/* The validator in the first tag that is of this variant, if any. The header may be NULL. */
bool kiln_entity_tag_read(const char *if_none_match, const struct kiln_image_url *url,
                          struct kiln_validator *out);

/* By the weak comparison. The header may be NULL. */
bool kiln_entity_tag_is_among(const char *tag, const char *if_none_match);

#endif
