#include "server/config/source_url.h"

#include "api/batch/uploads.h"
#include "api/percent.h"
#include "api/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NAME_LETTERS KILN_ALPHANUMERICS "-._"

enum {
    MAX_HOST_BYTES = 255,
    ESCAPE_BYTES = 3,
    STORAGE_SLACK = 64, /* for the NULs, a slash, and an IPv6 address that grows */
};

struct url_parser {
    struct kiln_source_url *url;
    char *end; /* of what the storage holds so far */
    bool is_rule;
    struct kiln_error *err;
};

const char *kiln_scheme_name(enum kiln_scheme scheme)
{
    static const char names[KILN_SCHEME_COUNT][8] = {"http", "https", "s3", "local"};
    return names[scheme];
}

static enum kiln_status fail_malformed(const struct url_parser *parser, const char *cause)
{
    return kiln_fail_param(parser->err, "source", "The URL %s.", cause);
}

static char *keep(struct url_parser *parser, const char *text, size_t length)
{
    char *start = parser->end;
    memcpy(start, text, length);
    start[length] = '\0';
    parser->end += length + 1;
    return start;
}

/* Escapes what a URL cannot hold. With `normalises`, it also gives each escape one spelling, as in
 * RFC 3986, section 6.2.2. A query goes without that, since its signature may cover the spelling.
 */
static char *keep_escaped(struct url_parser *parser, const char *text, size_t length,
                          bool normalises)
{
    char *start = parser->end;
    for (size_t i = 0; i < length; i++) {
        int byte = (unsigned char)text[i];
        bool is_escape = byte == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
                         isxdigit((unsigned char)text[i + 2]);
        bool is_plain = byte < 128 && !strchr(" \"<>\\^`{|}%", byte);
        if (is_escape && normalises) {
            byte = (int)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            is_plain = byte > 0 && strchr(NAME_LETTERS "~", byte);
            i += 2;
        }
        if (is_plain || (is_escape && !normalises))
            *parser->end++ = (char)byte;
        else
            parser->end += snprintf(parser->end, ESCAPE_BYTES + 1, "%%%02X", (unsigned)byte);
    }
    *parser->end++ = '\0';
    return start;
}

static enum kiln_status read_ipv6(struct url_parser *parser, const char *text, size_t length)
{
    char address_text[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (length > 2 && length - 2 < sizeof address_text && text[length - 1] == ']')
        memcpy(address_text, text + 1, length - 2);
    if (inet_pton(AF_INET6, address_text, &address) != 1)
        return fail_malformed(parser, "has a malformed IPv6 address");
    char host[INET6_ADDRSTRLEN + 2];
    (void)snprintf(host, sizeof host, "[%s]",
                   inet_ntop(AF_INET6, &address, address_text, sizeof address_text));
    parser->url->host = keep(parser, host, strlen(host));
    return KILN_OK;
}

static enum kiln_status read_host(struct url_parser *parser, const char *text, size_t length)
{
    if (length == 0 && parser->is_rule && !*text) { /* as in "https://" */
        parser->url->host = "*";
        return KILN_OK;
    }
    if (*text == '[' && kiln_source_url_is_http(parser->url))
        return read_ipv6(parser, text, length);
    char *host = keep(parser, text, length);
    if (length == 0 || length > MAX_HOST_BYTES || host[strspn(host, ".")] == '\0' ||
        host[strspn(host, parser->is_rule ? NAME_LETTERS "*" : NAME_LETTERS)])
        return fail_malformed(parser, "needs a host or bucket of ASCII letters, digits, '-', '_' "
                                      "and '.'. Write other names in Punycode");
    for (size_t i = 0; i < length && kiln_source_url_is_http(parser->url); i++)
        host[i] = (char)tolower((unsigned char)host[i]);
    parser->url->host = host;
    return KILN_OK;
}

static enum kiln_status read_authority(struct url_parser *parser, const char *text, const char *end)
{
    struct kiln_source_url *url = parser->url;
    const char *at_sign = memchr(text, '@', (size_t)(end - text));
    if (at_sign) {
        url->userinfo = keep_escaped(parser, text, (size_t)(at_sign - text), false);
        text = at_sign + 1;
    }
    const char *bracket = memchr(text, ']', (size_t)(end - text));
    const char *after_address = bracket ? bracket : text;
    const char *colon = memchr(after_address, ':', (size_t)(end - after_address));
    if (colon && colon + 1 < end) {
        unsigned long port = strtoul(colon + 1, NULL, 10);
        if (colon + 1 + strspn(colon + 1, "0123456789") != end || port == 0 || port > UINT16_MAX)
            return fail_malformed(parser, "has a port that is not from 1 to 65535");
        url->port = port == (url->scheme == KILN_SCHEME_HTTP ? 80 : 443) ? 0 : (uint16_t)port;
    }
    return read_host(parser, text, (size_t)((colon ? colon : end) - text));
}

/* In place. Returns false if a ".." found nothing to remove. */
static bool remove_dot_segments(char *path, bool drops_empty_segments)
{
    bool stays_inside = true;
    char *end = path;
    for (const char *at = path; *at;) {
        size_t length = strcspn(at + 1, "/");
        bool is_dots = length <= 2 && strspn(at + 1, ".") == length;
        bool is_dropped = is_dots && (length > 0 || drops_empty_segments);
        bool is_last = !at[length + 1];
        if (is_dots && length == 2) {
            stays_inside &= end > path;
            while (end > path && *--end != '/')
                continue;
        }
        size_t kept = is_dropped ? is_last : length + 1;
        memmove(end, at, kept);
        end += kept;
        at += length + 1;
    }
    *end = '\0';
    return stays_inside;
}

/* Servers differ on whether a backslash parts segments, and on whether a semicolon ends one. */
static bool has_dot_segment(const char *path)
{
    for (const char *at = path; (at = strpbrk(at, "/\\")); at++) {
        size_t length = strcspn(at + 1, "/\\;");
        if (length > 0 && length <= 2 && strspn(at + 1, ".") == length)
            return true;
    }
    return false;
}

static enum kiln_status fail_climbing(const struct url_parser *parser)
{
    kiln_fail(parser->err, KILN_SOURCE_NOT_ALLOWED,
              "The URL's path could lead out of its folder. Write it without '.' and '..'.");
    return kiln_error_blame(parser->err, "source");
}

static enum kiln_status read_http(struct url_parser *parser, const char *text)
{
    struct kiln_source_url *url = parser->url;
    if (memchr(text, '\\', strcspn(text, "?#")))
        return fail_malformed(parser, "has a backslash. Use '/', or write it as %5C");
    const char *rest = text + strcspn(text, "/?#");
    if (read_authority(parser, text, rest) != KILN_OK)
        return parser->err->status;
    size_t length = strcspn(rest, "?#");
    char *path = length > 0 ? keep_escaped(parser, rest, length, true) : keep(parser, "/", 1);
    (void)remove_dot_segments(path, false);
    url->path = path;
    if (rest[length] == '?')
        url->query =
            keep_escaped(parser, rest + length + 1, strcspn(rest + length + 1, "#"), false);

    /* Many servers decode "..%2F" before they resolve it. */
    char *decoded = keep(parser, path, strlen(path));
    if (kiln_percent_decode(decoded) != strlen(decoded))
        return fail_malformed(parser, "has an escaped NUL in its path");
    return has_dot_segment(decoded) ? fail_climbing(parser) : KILN_OK;
}

/* Some stores resolve the dots in a key and some do not, so a key may have none. */
static enum kiln_status read_s3(struct url_parser *parser, const char *text)
{
    const char *rest = text + strcspn(text, "/");
    size_t length = strcspn(rest, "?");
    if (read_host(parser, text, (size_t)(rest - text)) != KILN_OK)
        return parser->err->status;
    if (length <= 1 && !parser->is_rule)
        return fail_malformed(parser, "needs a key, as in s3://BUCKET/KEY");
    parser->url->path = length > 0 ? keep(parser, rest, length) : "/";
    if (rest[length])
        parser->url->query = keep(parser, rest + length + 1, strlen(rest + length + 1));
    return has_dot_segment(parser->url->path) ? fail_climbing(parser) : KILN_OK;
}

/* A query is dropped, as it can only be there to get past a cache. */
static enum kiln_status read_local(struct url_parser *parser, const char *text)
{
    char *path = parser->end++;
    *path = '/';
    keep(parser, text, strcspn(text, "?"));
    parser->url->path = path;
    return remove_dot_segments(path, true) ? KILN_OK : fail_climbing(parser);
}

static enum kiln_status parse(struct url_parser *parser, const char *text)
{
    struct kiln_source_url *url = parser->url;
    *url = (struct kiln_source_url){.userinfo = "", .host = "", .path = "/", .query = ""};
    size_t length = strlen(text);
    if (length >= KILN_MAX_SOURCE_URL_BYTES)
        return fail_malformed(parser, "has 8,192 bytes or more");
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f')
            return fail_malformed(parser, "has a control character, such as a line break");
    const char *rest = strstr(text, "://");
    if (!rest)
        return fail_malformed(parser, "must start with https://, http://, s3:// or local:///");
    while (url->scheme < KILN_SCHEME_COUNT &&
           (strlen(kiln_scheme_name(url->scheme)) != (size_t)(rest - text) ||
            strncasecmp(text, kiln_scheme_name(url->scheme), (size_t)(rest - text)) != 0))
        url->scheme++;
    if (url->scheme == KILN_SCHEME_COUNT) {
        kiln_fail(parser->err, KILN_SOURCE_NOT_ALLOWED,
                  "The URL's scheme must be https, http, s3 or local.");
        return kiln_error_blame(parser->err, "source");
    }
    /* Every byte may become an escape, and the path is kept twice. */
    parser->end = url->storage = malloc(length * ESCAPE_BYTES * 2 + STORAGE_SLACK);
    if (!url->storage)
        return kiln_fail_memory(parser->err);
    rest += strlen("://");
    if (kiln_source_url_is_http(url))
        return read_http(parser, rest);
    return url->scheme == KILN_SCHEME_S3 ? read_s3(parser, rest) : read_local(parser, rest);
}

enum kiln_status kiln_source_url_parse(const char *text, struct kiln_source_url *out,
                                       struct kiln_error *err)
{
    return parse(&(struct url_parser){.url = out, .err = err}, text);
}

enum kiln_status kiln_source_rule_parse(const char *text, struct kiln_source_url *out,
                                        struct kiln_error *err)
{
    struct url_parser parser = {.url = out, .is_rule = true, .err = err};
    if (parse(&parser, text) != KILN_OK)
        return err->status;
    if (out->userinfo[0] || strchr(text, '?'))
        return fail_malformed(&parser, "is a prefix, so it takes no user, password or query");
    return KILN_OK;
}

void kiln_source_url_destroy(struct kiln_source_url *url)
{
    free(url->storage);
    url->storage = NULL;
}

void kiln_source_url_write(struct kiln_bytes *out, const struct kiln_source_url *url)
{
    char port[8] = "";
    if (url->port)
        (void)snprintf(port, sizeof port, ":%u", url->port);
    kiln_bytes_printf(out, "%s://%s%s%s%s%s%s%s", kiln_scheme_name(url->scheme), url->userinfo,
                      url->userinfo[0] ? "@" : "", url->host, port, url->path,
                      url->query[0] ? "?" : "", url->query);
}

/* Compares the two up to their next slash, or their end. */
static bool segment_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *resumed = text;
    while (*text && *text != '/') {
        if (*pattern == '*') {
            after_star = ++pattern;
            resumed = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resumed;
        } else {
            return false;
        }
    }
    pattern += strspn(pattern, "*");
    return !*pattern || *pattern == '/';
}

static bool path_matches(const char *prefix, const char *path)
{
    while (*prefix && strcmp(prefix, "/") != 0) {
        if (!*path || !segment_matches(++prefix, ++path))
            return false;
        prefix += strcspn(prefix, "/");
        path += strcspn(path, "/");
    }
    return !*prefix || *path;
}

enum kiln_source_reach kiln_source_rules_reach(const struct kiln_source_url *rules, size_t count,
                                               const struct kiln_source_url *url)
{
    enum kiln_source_reach reach = KILN_REACH_NONE;
    for (const struct kiln_source_url *rule = rules; count-- > 0; rule++) {
        if (rule->scheme != url->scheme || rule->port != url->port ||
            !segment_matches(rule->host, url->host) || !path_matches(rule->path, url->path))
            continue;
        if (!kiln_source_url_is_http(rule) || !strchr(rule->host, '*'))
            return KILN_REACH_ANY;
        reach = KILN_REACH_PUBLIC;
    }
    return reach;
}
