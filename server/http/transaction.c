#include "server/http/transaction.h"

#include "api/text.h"
#include "server/http/origin.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ID_LETTERS KILN_ALPHANUMERICS "-_.:=+/@"
#define DEFAULT_MAX_BODY_BYTES (KILN_MIB / 16)
#define MAX_KEPT_ALIVE_BYTES KILN_MIB      /* of a body that is refused from its headers */
#define MAX_EXCESS_BYTES (1024 * KILN_MIB) /* past the limit, of a body refused halfway */

/* RFC 9112, section 3.2.2: a target may be a whole URL, as some proxies forward it. */
static const char *skip_authority(const char *target)
{
    if (*target == '/' || (strncasecmp(target, "http://", strlen("http://")) != 0 &&
                           strncasecmp(target, "https://", strlen("https://")) != 0))
        return target;
    const char *authority = strchr(target, '/') + strlen("//");
    const char *rest = authority + strcspn(authority, "/?");
    return *rest == '/' ? rest : "/";
}

struct kiln_transaction *kiln_transaction_create(struct kiln_service *service,
                                                 struct MHD_Connection *http,
                                                 struct kiln_connection *connection,
                                                 const char *target)
{
    target = target ? skip_authority(target) : "";
    size_t user_bytes = service->handler->user_bytes;
    size_t target_bytes = strlen(target) + 1;
    struct kiln_transaction *transaction =
        calloc(1, sizeof *transaction + user_bytes + target_bytes);
    if (!transaction)
        return NULL;
    transaction->service = service;
    transaction->http = http;
    transaction->connection = connection;

    struct kiln_exchange *exchange = &transaction->exchange;
    exchange->application = service->application;
    exchange->user = transaction->user;
    exchange->target = memcpy((char *)transaction->user + user_bytes, target, target_bytes);
    exchange->path_has_nul = memmem(target, strcspn(target, "?"), "%00", 3) != NULL;
    exchange->started_ns = kiln_now_ns();
    exchange->max_body_bytes = DEFAULT_MAX_BODY_BYTES;
    kiln_connection_enter(connection, KILN_PHASE_HEADERS, 0);
    return transaction;
}

static void choose_id(struct kiln_exchange *exchange, struct kiln_service *service)
{
    const char *given = exchange->headers[KILN_HEADER_REQUEST_ID];
    size_t length = given ? strspn(given, ID_LETTERS) : 0;
    if (length > 0 && length < sizeof exchange->id && !given[length]) {
        memcpy(exchange->id, given, length);
        return;
    }
    /* A keyed hash, as a bare count would tell a tenant how busy the others are. */
    uint64_t number = service->request_count++;
    uint8_t hash[crypto_shorthash_siphashx24_BYTES];
    crypto_shorthash_siphashx24(hash, (const uint8_t *)&number, sizeof number,
                                service->request_id_key);
    sodium_bin2hex(exchange->id, sizeof exchange->id, hash, sizeof hash);
}

static void read_head(struct kiln_transaction *transaction, const struct kiln_request_line *line)
{
    struct kiln_exchange *exchange = &transaction->exchange;
    const char **headers = exchange->headers;
    const char *path = skip_authority(line->path);
    memcpy(exchange->method, line->method, strnlen(line->method, sizeof exchange->method - 1));
    memcpy(exchange->path, path, strnlen(path, sizeof exchange->path - 1));
    if (kiln_headers_read(transaction->http, line, headers, &transaction->header_copies,
                          &exchange->error) == KILN_OK) {
        transaction->knows_length = !headers[KILN_HEADER_TRANSFER_ENCODING];
        if (headers[KILN_HEADER_CONTENT_LENGTH])
            exchange->declared_bytes = strtoull(headers[KILN_HEADER_CONTENT_LENGTH], NULL, 10);
    }
    if (kiln_origin_is_allowed(transaction->service->settings->cors_origins,
                               headers[KILN_HEADER_ORIGIN]))
        exchange->cors_origin = headers[KILN_HEADER_ORIGIN];
    choose_id(exchange, transaction->service);
}

/* The library can answer before a body, and then closes the connection, or else after all of it.
 * So a short body is read and thrown away, to save its connection. */
static bool discards_body(const struct kiln_transaction *transaction)
{
    const struct kiln_exchange *exchange = &transaction->exchange;
    if (!transaction->knows_length || exchange->declared_bytes > MAX_KEPT_ALIVE_BYTES)
        return false;
    return exchange->declared_bytes == 0 ||
           (exchange->error.status != KILN_TOO_LARGE &&
            exchange->error.status != KILN_UNAUTHORIZED && !exchange->headers[KILN_HEADER_EXPECT]);
}

static bool await_body(struct kiln_transaction *transaction)
{
    bool is_admitted = transaction->exchange.error.status == KILN_OK;
    transaction->stage = KILN_STAGE_BODY;
    kiln_connection_enter(transaction->connection,
                          is_admitted ? KILN_PHASE_UPLOAD : KILN_PHASE_DISCARD, 0);
    if (is_admitted || discards_body(transaction))
        return true;
    kiln_connection_linger(transaction->connection);
    return kiln_transaction_send(transaction);
}

/* Runs a step, and unless that suspends, goes on to what follows its stage. */
static bool run(struct kiln_transaction *transaction, kiln_step *step)
{
    transaction->is_suspended = false;
    if (step && transaction->exchange.error.status == KILN_OK)
        step(&transaction->exchange);
    if (transaction->is_suspended)
        return true;
    return transaction->stage == KILN_STAGE_ADMITTING ? await_body(transaction)
                                                      : kiln_transaction_send(transaction);
}

static bool receive(struct kiln_transaction *transaction, struct kiln_span piece)
{
    struct kiln_exchange *exchange = &transaction->exchange;
    exchange->received_bytes += piece.size;
    if (exchange->error.status != KILN_OK)
        return exchange->received_bytes <= exchange->max_body_bytes + MAX_EXCESS_BYTES;
    if (kiln_exchange_check_size(exchange) == KILN_OK &&
        (!exchange->receive || exchange->receive(exchange, piece) == KILN_OK)) {
        kiln_connection_progress(transaction->connection, piece.size);
    } else {
        kiln_exchange_set_state(exchange, NULL, NULL);
        kiln_connection_enter(transaction->connection, KILN_PHASE_DISCARD, 0);
    }
    return true;
}

static bool handle(struct kiln_transaction *transaction)
{
    struct kiln_exchange *exchange = &transaction->exchange;
    transaction->stage = KILN_STAGE_HANDLING;
    if (!transaction->knows_length) {
        /* Trailers are not checked as headers are, so nothing after them is trusted. */
        if (MHD_get_connection_values(transaction->http, MHD_FOOTER_KIND, NULL, NULL) > 0)
            exchange->reply.closes_connection = true;
        /* Only now is the true size of a chunked body known. */
        if (exchange->error.status == KILN_TOO_LARGE &&
            kiln_exchange_check_size(exchange) != KILN_OK)
            return kiln_transaction_send(transaction);
    }
    return run(transaction, transaction->service->handler->handle);
}

/* After a resume the library often reads before it calls back, and closes if it finds the end of
 * the input. It never does once it has been left waiting for a reply for one turn. */
static bool end_body(struct kiln_transaction *transaction)
{
    transaction->stage = KILN_STAGE_RECEIVED;
    return transaction->exchange.answers_half_close || handle(transaction);
}

/* The socket is asked even if the work is done, so that the outcome of a half-close does not depend
 * on whether the library or the watchdog saw it first. */
static bool continue_after_resume(struct kiln_transaction *transaction)
{
    if (transaction->cancels_on_close)
        kiln_connection_cancel_on_close(transaction->connection, NULL, NULL);
    transaction->cancels_on_close = false;
    bool answers_anyway =
        transaction->exchange.answers_half_close && transaction->stage == KILN_STAGE_HANDLING;
    if (!answers_anyway && kiln_connection_has_closed(transaction->connection))
        return false;
    return run(transaction, transaction->next);
}

bool kiln_transaction_advance(struct kiln_transaction *transaction,
                              const struct kiln_request_line *line, struct kiln_span piece)
{
    switch (transaction->stage) {
    case KILN_STAGE_HEADERS:
        read_head(transaction, line);
        transaction->stage = KILN_STAGE_ADMITTING;
        return run(transaction, transaction->service->handler->admit);
    case KILN_STAGE_BODY:
        return piece.size > 0 ? receive(transaction, piece) : end_body(transaction);
    case KILN_STAGE_RECEIVED:
        return handle(transaction);
    case KILN_STAGE_ADMITTING:
    case KILN_STAGE_HANDLING:
        return continue_after_resume(transaction);
    default:
        return true;
    }
}

static enum kiln_exchange_end find_ending(const struct kiln_transaction *transaction,
                                          enum MHD_RequestTerminationCode how)
{
    const struct kiln_exchange *exchange = &transaction->exchange;
    if (transaction->stage == KILN_STAGE_REPLYING &&
        (how == MHD_REQUEST_TERMINATED_COMPLETED_OK ||
         (exchange->reply.stream.read && exchange->error.status != KILN_OK)))
        return KILN_EXCHANGE_ANSWERED;
    if (how == MHD_REQUEST_TERMINATED_DAEMON_SHUTDOWN)
        return KILN_EXCHANGE_SHUTDOWN;
    return kiln_connection_timed_out(transaction->connection) ? KILN_EXCHANGE_TIMED_OUT
                                                              : KILN_EXCHANGE_CLIENT_CLOSED;
}

void kiln_transaction_finish(struct kiln_transaction **transaction,
                             enum MHD_RequestTerminationCode how)
{
    struct kiln_transaction *self = *transaction;
    if (!self)
        return;
    /* First, so that the watchdog cancels nothing that is about to be freed. */
    kiln_connection_enter(self->connection, KILN_PHASE_IDLE, 0);
    if (self->stage != KILN_STAGE_HEADERS)
        self->service->handler->finish(&self->exchange, find_ending(self, how));
    kiln_exchange_set_state(&self->exchange, NULL, NULL);
    kiln_bytes_free(&self->exchange.reply.headers);
    kiln_bytes_free(&self->exchange.reply.text);
    kiln_header_copies_free(&self->header_copies);
    free(self);
    *transaction = NULL;
}
