#include "server/cli/run/destination.h"

#include "server/sources/transfer.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static bool add_header(struct kiln_destination *destination, struct kiln_bytes *line)
{
    struct curl_slist *list =
        line->failed ? NULL : curl_slist_append(destination->headers, (const char *)line->data);
    kiln_bytes_free(line);
    if (list)
        destination->headers = list;
    return list != NULL;
}

/* A key that was read from a file may have blanks around it. */
static enum kiln_status add_key(struct kiln_destination *destination, const char *key,
                                struct kiln_error *err)
{
    key += strspn(key, BLANKS);
    size_t length = strlen(key);
    while (length > 0 && strchr(BLANKS, key[length - 1]))
        length--;
    if (length == 0)
        return KILN_OK;
    struct kiln_bytes line = {0};
    kiln_bytes_printf(&line, "Authorization: Bearer %.*s", (int)length, key);
    if (line.failed || kiln_header_is_printable((const char *)line.data))
        return add_header(destination, &line) ? KILN_OK : kiln_fail_memory(err);
    kiln_bytes_free(&line);
    return kiln_fail(err, KILN_INVALID_REQUEST, "KILN_KEY must be one line of printable ASCII.");
}

/* libcurl reads these variables for an http:// URL. */
static bool may_have_proxy(void)
{
    static const char *const names[] = {"http_proxy", "all_proxy", "ALL_PROXY"};
    for (size_t i = 0; i < KILN_COUNT(names); i++) {
        const char *proxy = getenv(names[i]);
        if (proxy && *proxy)
            return true;
    }
    return false;
}

enum kiln_status kiln_destination_create(const struct kiln_cli_job *job, const char *server,
                                         const char *key, struct kiln_destination *out,
                                         struct kiln_error *err)
{
    *out = (struct kiln_destination){.job = job, .may_have_proxy = may_have_proxy()};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return kiln_fail(err, KILN_INTERNAL, "Could not start libcurl.");
    if (strpbrk(server, "?#"))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "The server's URL must have no query, as in http://localhost:8080.");
    server += strspn(server, BLANKS);
    size_t length = strlen(server);
    while (length > 0 && strchr("/" BLANKS, server[length - 1]))
        length--;
    kiln_bytes_printf(&out->url, "%.*s%s", (int)length, server, (const char *)job->target.data);
    struct kiln_bytes line = {0};
    kiln_bytes_printf(&line, "Content-Type: %s", job->content_type);
    if (!add_header(out, &line) || out->url.failed)
        return kiln_fail_memory(err);
    return key ? add_key(out, key, err) : KILN_OK;
}

void kiln_destination_destroy(struct kiln_destination *destination)
{
    kiln_bytes_free(&destination->url);
    curl_slist_free_all(destination->headers);
    destination->headers = NULL;
}
