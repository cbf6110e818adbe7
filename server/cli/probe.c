#include "server/cli/probe.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

enum {
    TIMEOUT_MS = 3000
};

/* A server on every address is asked on loopback. To libcurl, localhost is both ::1 and 127.0.0.1,
 * of which a container may have only one. */
static void format_url(const struct kiln_listener *server, bool uses_tls, const char *path,
                       char url[KILN_PROBE_URL_BYTES])
{
    const union kiln_address *address = &server->address;
    bool is_any = address->any.sa_family == AF_INET6
                      ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                      : address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
    (void)snprintf(url, KILN_PROBE_URL_BYTES, "%s://%s%s%s", uses_tls ? "https" : "http",
                   is_any ? "localhost" : "", is_any ? strrchr(server->name, ':') : server->name,
                   path);
}

static size_t keep_start(const char *data, size_t size, size_t count, void *opaque)
{
    struct kiln_probe *probe = opaque;
    size_t kept = KILN_MIN(size * count, sizeof probe->body - probe->size);
    memcpy(probe->body + probe->size, data, kept);
    probe->size += kept;
    return size * count;
}

static enum kiln_status get(struct kiln_probe *probe, struct kiln_error *err)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return kiln_fail_memory(err);
    curl_easy_setopt(curl, CURLOPT_URL, probe->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* whatever http_proxy and its like say */
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS);
    /* The certificate is for the public name, and the probe sends no secret. */
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_start);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, probe);
    CURLcode result = curl_easy_perform(curl);
    long cause = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &probe->status);
    curl_easy_cleanup(curl);
    if (result == CURLE_OK)
        return KILN_OK;

    const char *reason = curl_easy_strerror(result);
    if (result == CURLE_OPERATION_TIMEDOUT)
        reason = "it sent no HTTP reply in time";
    else if (result == CURLE_COULDNT_CONNECT && cause != 0)
        reason = strerror((int)cause);
    return kiln_fail(err, KILN_INTERNAL,
                     "No answer from %s: %s. If the server runs, give this command its flags and "
                     "variables.",
                     probe->url, reason);
}

enum kiln_status kiln_probe_url(const struct kiln_settings *settings, const char *path,
                                char url[KILN_PROBE_URL_BYTES], struct kiln_error *err)
{
    struct kiln_listener server;
    if (kiln_listener_resolve(settings->listen, &server, err) != KILN_OK)
        return err->status;
    format_url(&server, settings->tls_cert[0] != '\0', path, url);
    return KILN_OK;
}

enum kiln_status kiln_probe_get(const struct kiln_settings *settings, const char *path,
                                struct kiln_probe *probe, struct kiln_error *err)
{
    *probe = (struct kiln_probe){0};
    return kiln_probe_url(settings, path, probe->url, err) == KILN_OK ? get(probe, err)
                                                                      : err->status;
}
