#include "server/http/discard.h"

#define UNPACED_BYTES (KILN_MIB / 16) /* one read takes these anyway */
#define MAX_KEPT_ALIVE_BYTES KILN_MIB
#define MAX_EXCESS_BYTES (1024 * KILN_MIB) /* past the limit, of a body refused halfway */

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

    /* Every body uses up the rate, but only a client that did not heed Retry-After waits. Closing
     * on it would cost more than reading, as it comes straight back on a new connection. */
    uint64_t now_ns = exchange->started_ns;
    uint64_t due_ns = kiln_pacer_book(exchange->server->pacer, exchange->declared_bytes, now_ns);
    if (kiln_connection_is_early(exchange->connection, now_ns))
        exchange->discard_turn.due_ns = due_ns;
    uint64_t refused_ns = KILN_MAX(exchange->discard_turn.due_ns, now_ns);
    kiln_connection_expect_after(exchange->connection, refused_ns + KILN_LONGEST_TURN_NS);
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
