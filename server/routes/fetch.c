#include "server/routes/fetch.h"

#include "server/sources/gather.h"

static void resume(void *exchange)
{
    kiln_step *prepare = kiln_request_of(exchange)->after_fetch;
    if (prepare)
        prepare(exchange);
    kiln_exchange_resume(exchange);
}

static void cancel(void *gather)
{
    kiln_gather_cancel(gather);
}

enum kiln_status kiln_route_fetch_all(struct kiln_exchange *exchange,
                                      const struct kiln_source_request *wanted,
                                      const struct kiln_uploads *urls, kiln_step *prepare,
                                      kiln_step *next)
{
    struct kiln_fetch_order order = {.sources = kiln_server_of(exchange)->sources,
                                     .caller = kiln_caller_of(exchange),
                                     .delivery = kiln_route_delivery(exchange),
                                     .wanted = *wanted};
    order.wanted.traceparent = exchange->headers[KILN_HEADER_TRACEPARENT];
    order.wanted.tracestate = exchange->headers[KILN_HEADER_TRACESTATE];
    struct kiln_gather *gather = kiln_gather_create(&order, urls);
    if (!gather)
        return kiln_fail_memory(&exchange->error);
    kiln_request_of(exchange)->gather = gather;
    kiln_request_of(exchange)->after_fetch = prepare;
    bool needs_client = !exchange->answers_half_close;
    kiln_exchange_suspend(exchange, next);
    kiln_gather_start(gather, resume, exchange);
    if (needs_client)
        kiln_exchange_cancel_on_close(exchange, cancel, gather);
    return KILN_OK;
}

enum kiln_status kiln_route_fetch(struct kiln_exchange *exchange,
                                  const struct kiln_source_request *wanted, kiln_step *next)
{
    return kiln_route_fetch_all(exchange, wanted, NULL, NULL, next);
}

struct kiln_source *kiln_route_source(const struct kiln_exchange *exchange)
{
    return &kiln_request_of(exchange)->gather->fetches[0].source;
}
