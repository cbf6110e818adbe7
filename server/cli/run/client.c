/* libcurl makes connections and speaks HTTP. But it copies a body twice, in small steps, which
 * costs about as much CPU time as a server with a GPU spends on the job. So on a plain connection
 * that is already open, libcurl sends only the headers, and the body follows "directly", by
 * sendfile. */
#include "server/cli/run/client.h"

#include "api/json.h"
#include "server/cli/run/upload.h"

#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define SILENCE_BEYOND_DEADLINE_NS (60 * KILN_NS_PER_SECOND)

enum {
    CONNECT_TIMEOUT_S = 10,
    DOWNLOAD_BUFFER_BYTES = 96 * 1024,
    MAX_KEPT_REPLY_BYTES = 1024 * 1024, /* a larger buffer is freed before the next request */
    LONGEST_POLL_MS = 1000,
    MAX_DIRECT_URL_BYTES = 2048, /* so that an idle socket takes all the headers in one write */
};

struct kiln_client {
    const struct kiln_destination *destination;
    int stop_fd;
    CURLM *multi;
    CURL *easy;
    char message[CURL_ERROR_SIZE];
    int direct_fd; /* libcurl's open connection, if a body can go directly; else -1 */

    /* Of the request in hand. */
    struct kiln_upload upload;
    bool is_direct;
    bool must_start_again; /* it began directly, and cannot go on so */
    const char *read_failure;
    char length_header[48];
    struct curl_slist headers; /* that header, and then the destination's */
    struct kiln_bytes reply;
};

static size_t on_read(char *out, size_t size, size_t count, void *user)
{
    struct kiln_client *client = user;
    ssize_t got = kiln_upload_read(&client->upload, out, size * count);
    if (got >= 0)
        return (size_t)got;
    client->read_failure = errno == ENODATA ? "it changed while it was read" : strerror(errno);
    return CURL_READFUNC_ABORT;
}

/* libcurl starts again if a connection that it kept turns out to be closed. */
static int on_seek(void *user, curl_off_t offset, int origin)
{
    struct kiln_client *client = user;
    client->upload.offset = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static int on_close(void *user, curl_socket_t fd)
{
    struct kiln_client *client = user;
    if (fd == client->direct_fd)
        client->direct_fd = -1;
    return close(fd);
}

/* A direct request that moved to a new connection would have no body. */
static int on_new_socket(void *user, curl_socket_t fd, curlsocktype purpose)
{
    (void)fd;
    (void)purpose;
    struct kiln_client *client = user;
    client->must_start_again = client->is_direct;
    return client->is_direct ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

static size_t on_data(const char *data, size_t size, size_t count, void *user)
{
    struct kiln_client *client = user;
    kiln_bytes_append(&client->reply, data, size * count);
    return client->reply.failed ? CURL_WRITEFUNC_ERROR : size * count;
}

static bool set_options(struct kiln_client *client)
{
    const struct kiln_destination *destination = client->destination;
    CURL *easy = client->easy;
    curl_easy_setopt(easy, CURLOPT_POST, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &client->headers);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->message);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)DOWNLOAD_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(easy, CURLOPT_READDATA, client);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, client);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_close);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, client);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, client);
    if (!destination->is_private) {
        curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    }
    return curl_easy_setopt(easy, CURLOPT_URL, (const char *)destination->url.data) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_USERAGENT, "Kiln/" KILN_VERSION) == CURLE_OK &&
           (!destination->is_private || curl_easy_setopt(easy, CURLOPT_PROXY, "") == CURLE_OK) &&
           (!destination->ca_file ||
            curl_easy_setopt(easy, CURLOPT_CAINFO, destination->ca_file) == CURLE_OK);
}

struct kiln_client *kiln_client_create(const struct kiln_destination *destination, int stop_fd)
{
    struct kiln_client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (struct kiln_client){.destination = destination,
                                   .stop_fd = stop_fd,
                                   .multi = curl_multi_init(),
                                   .easy = curl_easy_init(),
                                   .direct_fd = -1,
                                   .headers = {client->length_header, destination->headers}};
    if (!client->multi || !client->easy || !set_options(client))
        kiln_client_destroy(&client);
    return client;
}

void kiln_client_destroy(struct kiln_client **client)
{
    if (!*client)
        return;
    curl_easy_cleanup((*client)->easy);
    curl_multi_cleanup((*client)->multi);
    kiln_bytes_free(&(*client)->reply);
    free(*client);
    *client = NULL;
}

/* Returns whether there is more to send once the socket has room. A server that has closed the
 * connection may have said why, so that is left for libcurl to read. */
static bool send_directly(struct kiln_client *client)
{
    if (!client->is_direct || client->direct_fd < 0)
        return false;
    long header_bytes = 0;
    curl_easy_getinfo(client->easy, CURLINFO_REQUEST_SIZE, &header_bytes);
    int failure = header_bytes ? kiln_upload_send(&client->upload, client->direct_fd) : EAGAIN;
    if (failure && failure != EAGAIN && failure != EPIPE && failure != ECONNRESET)
        client->must_start_again = true;
    return failure == EAGAIN;
}

static bool has_waited_too_long(const struct kiln_client *client, uint64_t since_ns)
{
    const struct kiln_destination *destination = client->destination;
    return !destination->is_private &&
           kiln_coarse_now_ns() - since_ns >
               destination->job->timeout_ms * KILN_NS_PER_MS + SILENCE_BEYOND_DEADLINE_NS;
}

/* As curl_easy_perform, which could not be stopped at once. */
static CURLcode await_reply(struct kiln_client *client)
{
    for (uint64_t active_ns = kiln_coarse_now_ns(); !has_waited_too_long(client, active_ns);) {
        int count;
        if (curl_multi_perform(client->multi, &count) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
        const CURLMsg *end = curl_multi_info_read(client->multi, &count);
        if (end)
            return end->data.result;
        bool has_more = send_directly(client);
        if (client->must_start_again)
            return CURLE_SEND_ERROR;
        struct curl_waitfd events[] = {{client->stop_fd, CURL_WAIT_POLLIN},
                                       {client->direct_fd, CURL_WAIT_POLLOUT}};
        if (curl_multi_wait(client->multi, events, 1U + has_more, LONGEST_POLL_MS, &count) !=
            CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
        if (events[0].revents)
            return CURLE_ABORTED_BY_CALLBACK;
        if (count > 0)
            active_ns = kiln_coarse_now_ns();
    }
    return CURLE_OPERATION_TIMEDOUT;
}

static int find_direct_fd(const struct kiln_client *client)
{
    const struct kiln_destination *destination = client->destination;
    const char *scheme = NULL;
    curl_socket_t fd = CURL_SOCKET_BAD;
    curl_easy_getinfo(client->easy, CURLINFO_SCHEME, &scheme);
    if (scheme && strcasecmp(scheme, "http") == 0 &&
        (destination->is_private || !destination->may_have_proxy) &&
        destination->url.size <= MAX_DIRECT_URL_BYTES)
        curl_easy_getinfo(client->easy, CURLINFO_ACTIVESOCKET, &fd);
    return fd;
}

static CURLcode perform(struct kiln_client *client)
{
    uint64_t size = kiln_upload_size(&client->upload);
    if (client->reply.capacity > MAX_KEPT_REPLY_BYTES || client->reply.failed)
        kiln_bytes_free(&client->reply);
    client->reply.size = 0;
    client->upload.offset = 0;
    client->is_direct = client->direct_fd >= 0;
    client->must_start_again = false;
    client->read_failure = NULL;
    client->message[0] = '\0';
    (void)snprintf(client->length_header, sizeof client->length_header, "Content-Length: %" PRIu64,
                   size);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)(client->is_direct ? 0 : size));
    if (curl_multi_add_handle(client->multi, client->easy) != CURLM_OK)
        return CURLE_OUT_OF_MEMORY;
    CURLcode result = await_reply(client);

    /* The server would take the next request for the rest of this body. */
    bool is_cut_short = client->upload.offset < size;
    if (is_cut_short && client->direct_fd >= 0)
        (void)shutdown(client->direct_fd, SHUT_RDWR);
    client->direct_fd = result == CURLE_OK && !is_cut_short ? find_direct_fd(client) : -1;
    curl_multi_remove_handle(client->multi, client->easy);
    return result;
}

static enum kiln_status fail_transfer(const struct kiln_client *client, CURLcode result,
                                      struct kiln_error *err)
{
    const char *message = client->message[0] ? client->message : curl_easy_strerror(result);
    switch (result) {
    case CURLE_ABORTED_BY_CALLBACK:
        return client->read_failure
                   ? kiln_fail(err, KILN_SOURCE_FAILED, "Cannot read it: %s.", client->read_failure)
                   : kiln_fail(err, KILN_DRAINING, "It was stopped.");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return kiln_fail(err, KILN_UNAUTHORIZED, "Cannot use the server's URL: %s.", message);
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
        return kiln_fail(err, KILN_OVERLOADED, "Cannot reach the server: %s.", message);
    default:
        return kiln_fail(err, KILN_DEVICE_FAULT, "The server sent no whole reply: %s.", message);
    }
}

static enum kiln_status meaning_of(long status)
{
    switch (status) {
    case 400:
        return KILN_INVALID_REQUEST;
    case 413:
        return KILN_TOO_LARGE;
    case 415:
        return KILN_UNSUPPORTED_FORMAT;
    case 422:
        return KILN_INVALID_IMAGE;
    case 408:
        return KILN_DEVICE_FAULT;
    case 429:
    case 503:
        return KILN_OVERLOADED;
    case 504:
        return KILN_DEADLINE_EXCEEDED;
    default:
        return status >= 500 ? KILN_DEVICE_FAULT : KILN_UNAUTHORIZED;
    }
}

/* The server's advice on how to call curl is of no use here. */
static int useful_length(const char *detail)
{
    const char *curl = strstr(detail, " curl");
    const char *end = detail + strlen(detail);
    for (const char *stop = detail; curl && (stop = strstr(stop, ". ")) && stop < curl;)
        end = ++stop;
    return (int)(end - detail);
}

static enum kiln_status fail_status(const struct kiln_client *client, long status,
                                    struct kiln_error *err)
{
    json_t *problem = json_loadb((const char *)client->reply.data, client->reply.size, 0, NULL);
    const char *detail = json_string_value(json_object_get(problem, "detail"));
    if (status == 401)
        kiln_fail(err, KILN_UNAUTHORIZED, "The server needs a key that it knows, in KILN_KEY.");
    else if (detail)
        kiln_fail(err, meaning_of(status), "%.*s", useful_length(detail), detail);
    else
        kiln_fail(err, meaning_of(status), "The server answered %ld, and not as Kiln does.",
                  status);
    json_decref(problem);
    return err->status;
}

enum kiln_status kiln_client_send(struct kiln_client *client, int fd, uint64_t size,
                                  struct kiln_client_reply *reply, struct kiln_error *err)
{
    client->upload =
        (struct kiln_upload){.job = client->destination->job, .fd = fd, .file_bytes = size};
    CURLcode result = perform(client);
    if (client->must_start_again)
        result = perform(client);
    long status = 0;
    curl_off_t retry_after_s = 0;
    *reply = (struct kiln_client_reply){.body = kiln_bytes_span(&client->reply)};
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(client->easy, CURLINFO_CONTENT_TYPE, &reply->content_type);
    curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    reply->retry_after_s = (uint64_t)KILN_MAX(retry_after_s, 0);

    /* A server may refuse a body that is still on its way, and close the connection. */
    if (result != CURLE_OK && (status < 400 || result == CURLE_ABORTED_BY_CALLBACK))
        return fail_transfer(client, result, err);
    return status == 200 ? KILN_OK : fail_status(client, status, err);
}
