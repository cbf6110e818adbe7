/* Every processing option, by name. */
#ifndef KILN_API_IMGPROXY_CATALOG_H
#define KILN_API_IMGPROXY_CATALOG_H

#include "api/imgproxy/arguments.h"

struct kiln_url_option {
    const char *names[3]; /* the full one, and then any aliases */
    void (*read)(struct kiln_option_reader *reader);
    bool is_security; /* it can raise a limit */
};

/* NULL for an unknown name, and for `preset`, which its caller expands. */
const struct kiln_url_option *kiln_url_option_find(struct kiln_span name);

/* Fails the reader, and says whether its name is of imgproxy Pro or near a known one. */
void kiln_option_fail_unknown(struct kiln_option_reader *reader);

#endif
