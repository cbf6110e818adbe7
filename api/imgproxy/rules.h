/* What a tenant's "delivery" says about the meaning of its URLs. */
#ifndef KILN_API_IMGPROXY_RULES_H
#define KILN_API_IMGPROXY_RULES_H

#include "api/json.h"
#include "core/job/spec.h"

#define KILN_URL_RULE_KEYS                                                                         \
    "base_url", "url_replacements", "base64_includes_filename", "presets", "only_presets",         \
        "allowed_options", "allow_security_options", "auto_formats", "enforced_formats",           \
        "preferred_formats", "client_hints", "watermark_opacity", "progressive", "palette"

struct kiln_url_replacement;

/* It borrows from the object that it was read from, and from the watermark. */
struct kiln_url_rules {
    const char *base_url; /* or NULL */
    struct kiln_url_replacement *replacements;
    size_t replacement_count;
    bool base64_includes_filename;

    json_t *presets;         /* an object of strings, or NULL */
    json_t *allowed_options; /* a list of names, or NULL for all */
    bool only_presets;
    bool allow_security_options;

    uint32_t auto_formats; /* this and the next have a bit for each format */
    uint32_t enforced_formats;
    struct kiln_format_order order; /* with only the preferred formats filled in */
    bool client_hints;
    bool progressive, palette;

    struct kiln_span watermark; /* its file; empty for none */
    double watermark_opacity;

    uint8_t digest[16]; /* of all the above */
};

/* Reads KILN_URL_RULE_KEYS, and tries every preset. Destroy the rules whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_url_rules_read(const json_t *object,
                                                     struct kiln_span watermark,
                                                     struct kiln_url_rules *rules,
                                                     struct kiln_error *err);
void kiln_url_rules_destroy(struct kiln_url_rules *rules);

/* Appends the URL to fetch: the source after the replacements and the base URL. A NUL follows. */
void kiln_url_rules_locate(const struct kiln_url_rules *rules, const char *source,
                           struct kiln_bytes *out);

#endif
