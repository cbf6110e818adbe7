#include "server/cli/run/client.h"

#include "api/json.h"
#include "server/sources/transfer.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\n"

enum {
    CONNECT_TIMEOUT_S = 10,
    SILENCE_BEYOND_DEADLINE_S = 60,
    DOWNLOAD_BUFFER_BYTES = 96 * 1024,
    MAX_KEPT_REPLY_BYTES = 1024 * 1024, /* a larger buffer is freed before the next request */
    LONGEST_POLL_MS = 1000,
};

struct kiln_client {
    const struct kiln_destination *destination;
    int stop_fd;
    CURLM *multi;
    CURL *easy;
    char message[CURL_ERROR_SIZE];

    /* Of the request in hand. */
    int fd;
    uint64_t file_bytes;
    uint64_t offset; /* in the body */
    const char *read_failure;
    struct kiln_bytes reply;
};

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

enum kiln_status kiln_destination_create(const struct kiln_cli_job *job, const char *server,
                                         const char *key, struct kiln_destination *out,
                                         struct kiln_error *err)
{
    *out = (struct kiln_destination){.job = job};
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

static size_t copy_from(const struct kiln_bytes *bytes, uint64_t offset, char *out, size_t room)
{
    size_t count = KILN_MIN(bytes->size - offset, room);
    return count ? (size_t)((char *)mempcpy(out, bytes->data + offset, count) - out) : 0;
}

/* The file goes straight into libcurl's buffer, so none is ever held whole. */
static size_t on_read(char *out, size_t size, size_t count, void *user)
{
    struct kiln_client *client = user;
    const struct kiln_cli_job *job = client->destination->job;
    uint64_t file_end = job->head.size + client->file_bytes;
    size_t room = size * count;
    if (client->offset < job->head.size) {
        room = copy_from(&job->head, client->offset, out, room);
    } else if (client->offset >= file_end) {
        room = copy_from(&job->tail, client->offset - file_end, out, room);
    } else {
        ssize_t got = pread(client->fd, out, KILN_MIN(room, file_end - client->offset),
                            (off_t)(client->offset - job->head.size));
        if (got <= 0) {
            client->read_failure = got < 0 ? strerror(errno) : "it changed while it was read";
            return CURL_READFUNC_ABORT;
        }
        room = (size_t)got;
    }
    client->offset += room;
    return room;
}

/* libcurl starts again if a connection that it kept turns out to be closed. */
static int on_seek(void *user, curl_off_t offset, int origin)
{
    struct kiln_client *client = user;
    client->offset = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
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
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, destination->headers);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->message);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)DOWNLOAD_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(easy, CURLOPT_READDATA, client);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, client);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);
    if (!destination->is_private) {
        curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME,
                         (long)destination->job->timeout_ms / 1000 + SILENCE_BEYOND_DEADLINE_S);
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
                                   .easy = curl_easy_init()};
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

/* As curl_easy_perform, which could not be stopped at once. */
static CURLcode perform(struct kiln_client *client)
{
    struct curl_waitfd stop = {.fd = client->stop_fd, .events = CURL_WAIT_POLLIN};
    int count = 1;
    bool goes_on = curl_multi_add_handle(client->multi, client->easy) == CURLM_OK;
    while (goes_on && !stop.revents)
        goes_on = curl_multi_perform(client->multi, &count) == CURLM_OK && count > 0 &&
                  curl_multi_wait(client->multi, &stop, 1, LONGEST_POLL_MS, NULL) == CURLM_OK;
    const CURLMsg *end = curl_multi_info_read(client->multi, &count);
    CURLcode result = stop.revents ? CURLE_ABORTED_BY_CALLBACK : CURLE_OUT_OF_MEMORY;
    if (end)
        result = end->data.result;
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

static void begin_request(struct kiln_client *client, int fd, uint64_t size)
{
    const struct kiln_cli_job *job = client->destination->job;
    if (client->reply.capacity > MAX_KEPT_REPLY_BYTES || client->reply.failed)
        kiln_bytes_free(&client->reply);
    client->reply.size = 0;
    client->fd = fd;
    client->file_bytes = size;
    client->offset = 0;
    client->read_failure = NULL;
    client->message[0] = '\0';
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)(job->head.size + size + job->tail.size));
}

enum kiln_status kiln_client_send(struct kiln_client *client, int fd, uint64_t size,
                                  struct kiln_client_reply *reply, struct kiln_error *err)
{
    begin_request(client, fd, size);
    CURLcode result = perform(client);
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
