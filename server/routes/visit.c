#include "server/routes/visit.h"

#include <poll.h>
#include <stdlib.h>

static void resume(struct kiln_errand *errand, const struct kiln_error *refusal)
{
    struct kiln_exchange *exchange = ((struct kiln_visit *)errand)->exchange;
    if (refusal)
        exchange->error = *refusal;
    kiln_exchange_resume(exchange);
}

static bool may_wait(const struct kiln_errand *errand)
{
    return kiln_visit_may_wait((const struct kiln_visit *)errand, errand->patient_until_ns);
}

struct kiln_visit *kiln_visit_create(struct kiln_exchange *exchange)
{
    struct kiln_visit *visit = exchange->visit = malloc(sizeof *visit);
    if (!visit) {
        kiln_fail_memory(&exchange->error);
        return NULL;
    }
    *visit = (struct kiln_visit){
        .errand = {.may_wait = may_wait, .end = resume, .tenant = exchange->caller.tenant},
        .exchange = exchange,
        .stored = exchange->server->stored,
        .tenant = kiln_tenant_id(exchange->caller.tenant),
        .waiting.socket =
            MHD_get_connection_info(exchange->http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
    };
    return visit;
}

void kiln_visit_destroy(struct kiln_visit **visit)
{
    if (!*visit)
        return;
    json_decref((*visit)->delivery.description);
    kiln_body_release(&(*visit)->body);
    kiln_bytes_free(&(*visit)->text);
    free(*visit);
    *visit = NULL;
}

enum kiln_status kiln_visit_send(struct kiln_visit *visit,
                                 enum kiln_errand_next (*run)(struct kiln_errand *,
                                                              struct kiln_store *))
{
    struct kiln_exchange *exchange = visit->exchange;
    if (!exchange->is_accepted && kiln_exchange_accept(exchange) != KILN_OK)
        return exchange->error.status;
    visit->errand.run = run;
    kiln_exchange_suspend(exchange);
    kiln_clerks_send(visit->stored->clerks, &visit->errand, exchange->caller.quota.max_requests);
    return KILN_OK;
}

bool kiln_visit_ok(struct kiln_visit *visit)
{
    return kiln_stored_review(visit->stored, &visit->exchange->error) == KILN_OK;
}

bool kiln_visit_may_wait(const struct kiln_visit *visit, uint64_t until_ns)
{
    return kiln_now_ns() < until_ns && visit->stored->server->state == KILN_SERVER_SERVING &&
           poll(&(struct pollfd){visit->waiting.socket, POLLRDHUP}, 1, 0) <= 0;
}
