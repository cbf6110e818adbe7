#include "server/routes/store_request.h"

#include <stdlib.h>
#include <string.h>

static void resume(struct kiln_store_operation *operation, const struct kiln_error *refusal)
{
    struct kiln_exchange *exchange = ((struct kiln_store_request *)operation)->exchange;
    if (refusal)
        exchange->error = *refusal;
    kiln_exchange_resume(exchange);
}

static bool may_wait(const struct kiln_store_operation *operation)
{
    return kiln_store_request_may_wait((const struct kiln_store_request *)operation,
                                       operation->retry_until_ns);
}

static void destroy(void *state)
{
    struct kiln_store_request *request = state;
    json_decref(request->download.description);
    json_decref(request->editing.edit.body);
    kiln_body_release(&request->body);
    kiln_bytes_free(&request->text);
    explicit_bzero(&request->editing.key, sizeof request->editing.key);
    free(request);
}

struct kiln_store_request *kiln_store_request_create(struct kiln_exchange *exchange)
{
    struct kiln_store_request *request = malloc(sizeof *request);
    if (!request) {
        kiln_fail_memory(&exchange->error);
        return NULL;
    }
    *request = (struct kiln_store_request){
        .operation = {.may_wait = may_wait, .end = resume},
        .exchange = exchange,
        .async = kiln_server_of(exchange)->async,
        .tenant = kiln_tenant_account_name(kiln_caller_of(exchange)->tenant),
    };
    kiln_exchange_set_state(exchange, request, destroy);
    return request;
}

enum kiln_status kiln_store_request_submit(
    struct kiln_store_request *request,
    enum kiln_store_next (*run)(struct kiln_store_operation *, struct kiln_store *))
{
    struct kiln_exchange *exchange = request->exchange;
    if (kiln_route_accept(exchange) != KILN_OK)
        return exchange->error.status;
    request->operation.run = run;
    kiln_exchange_suspend(exchange, NULL);
    kiln_store_pool_submit(request->async->store_pool, &request->operation);
    return KILN_OK;
}

bool kiln_store_request_ok(struct kiln_store_request *request)
{
    return kiln_async_report(request->async, &request->exchange->error) == KILN_OK;
}

bool kiln_store_request_may_wait(const struct kiln_store_request *request, uint64_t until_ns)
{
    return kiln_now_ns() < until_ns && !request->async->is_leaving &&
           !kiln_exchange_client_has_closed(request->exchange);
}
