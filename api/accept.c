#include "api/accept.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum match {
    MATCH_NONE,
    MATCH_ANY,
    MATCH_SUBTYPES,
    MATCH_EXACT,
    MATCH_COUNT,
};

static bool is_text(const char *text, size_t length, const char *other)
{
    return strlen(other) == length && strncasecmp(text, other, length) == 0;
}

static enum match match_range(const char *range, const char *media_type)
{
    size_t length = strcspn(range, ",; \t");
    size_t prefix = strcspn(media_type, "/") + 1;
    if (is_text(range, length, "image/jpg"))
        return strcmp(media_type, "image/jpeg") == 0 ? MATCH_EXACT : MATCH_NONE;
    if (is_text(range, length, media_type))
        return MATCH_EXACT;
    if (length == prefix + 1 && range[prefix] == '*' && strncasecmp(range, media_type, prefix) == 0)
        return MATCH_SUBTYPES;
    return is_text(range, length, "*/*") ? MATCH_ANY : MATCH_NONE;
}

/* In thousandths. */
static int read_weight(const char *range)
{
    while (*(range += strcspn(range, ",;")) == ';') {
        range += 1 + strspn(range + 1, " \t");
        if (strncasecmp(range, "q=", 2) == 0) {
            double weight = strtod(range + 2, NULL);
            return weight > 0 ? (int)(KILN_MIN(weight, 1) * 1000) : 0;
        }
    }
    return 1000;
}

/* Higher is better, and 0 is refused. The most specific range gives the weight. */
static int rank(const char *header, const char *media_type)
{
    enum match best = MATCH_NONE;
    int weight = 0;
    while (*(header += strspn(header, ", \t"))) {
        enum match match = match_range(header, media_type);
        if (match > best) {
            best = match;
            weight = read_weight(header);
        }
        header += strcspn(header, ",");
    }
    return weight > 0 ? weight * MATCH_COUNT + (int)best : 0;
}

/* Older browsers name PNG and SVG to say that they can show them, and leave JPEG to a wildcard, as
 * every browser shows it. That is no wish for photos as PNG. */
static bool takes_jpeg_for_granted(const char *header, struct kiln_accepted accepted)
{
    int of_jpeg = rank(header, "image/jpeg");
    return accepted.best == 1U << KILN_FORMAT_PNG &&
           rank(header, "image/svg+xml") % MATCH_COUNT == MATCH_EXACT && of_jpeg > 0 &&
           of_jpeg % MATCH_COUNT != MATCH_EXACT;
}

struct kiln_accepted kiln_accept_formats(const char *header)
{
    struct kiln_accepted accepted = {0};
    if (!header || strcmp(header, "*/*") == 0)
        return accepted;
    int best = 1;
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++) {
        const struct kiln_codec *codec = kiln_codec_get(format);
        int format_rank = codec && codec->encode ? rank(header, codec->media_type) : 0;
        if (format_rank > 0)
            accepted.allowed |= 1U << format;
        if (format_rank > best)
            accepted.best = 0;
        if (format_rank >= best) {
            best = format_rank;
            accepted.best |= 1U << format;
        }
    }
    accepted.names_best = best % MATCH_COUNT == MATCH_EXACT;
    if (takes_jpeg_for_granted(header, accepted))
        accepted.best |= 1U << KILN_FORMAT_JPEG;
    return accepted;
}

bool kiln_accept_prefers(const char *header, const char *media_type, const char *other)
{
    return header && rank(header, media_type) > rank(header, other);
}
