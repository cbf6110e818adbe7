#include "server/http/discard.h"

#define UNPACED_BYTES (KILN_MIB / 16) /* one read takes these anyway */
#define MAX_KEPT_ALIVE_BYTES KILN_MIB
#define MAX_EXCESS_BYTES (1024 * KILN_MIB) /* past the limit, of a body refused halfway */
#define LEAST_RETRY_AFTER_NS KILN_NS_PER_SECOND

bool kiln_discard_begin(struct kiln_exchange *exchange, bool knows_length)
{
    enum kiln_status status = exchange->error.status;
    if (knows_length && exchange->declared_bytes == 0)
        return true;
    if (!knows_length || exchange->declared_bytes > MAX_KEPT_ALIVE_BYTES ||
        status == KILN_TOO_LARGE || status == KILN_UNAUTHORIZED ||
        kiln_exchange_header(exchange, "Expect"))
        return false;
    if (exchange->declared_bytes <= UNPACED_BYTES)
        return true;

    /* Every body uses up the rate, but only a client that did not heed Retry-After waits. */
    uint64_t now_ns = exchange->started_ns;
    uint64_t due_ns = 0;
    if (!kiln_pacer_book(exchange->server->pacer, exchange->declared_bytes, now_ns, &due_ns))
        return false;
    uint64_t last_ns = kiln_connection_note_refusal(exchange->connection, now_ns);
    if (last_ns > 0 && now_ns < last_ns + LEAST_RETRY_AFTER_NS)
        exchange->discard_turn.due_ns = due_ns;
    return true;
}

static void resume_reading(void *http)
{
    MHD_resume_connection(http);
}

bool kiln_discard_go_on(struct kiln_exchange *exchange)
{
    struct kiln_turn *turn = &exchange->discard_turn;
    if (!turn->resume && turn->due_ns > kiln_now_ns() &&
        exchange->received_bytes < exchange->declared_bytes) {
        turn->resume = resume_reading;
        turn->user = exchange->http;
        exchange->server->delayed_refusals++;
        MHD_suspend_connection(exchange->http);
        kiln_pacer_hold(exchange->server->pacer, turn);
    }
    return exchange->received_bytes <= exchange->max_body_bytes + MAX_EXCESS_BYTES;
}
