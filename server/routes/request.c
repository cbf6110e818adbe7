#include "server/routes/request.h"

#include "api/problem.h"
#include "server/async/async.h"
#include "server/tenants/tenant_record.h"

#include <inttypes.h>
#include <string.h>

struct kiln_delivery *kiln_route_delivery(const struct kiln_exchange *exchange)
{
    struct kiln_request *request = kiln_request_of(exchange);
    if (!request->delivery)
        request->delivery = kiln_tenant_delivery(request->caller.tenant);
    return request->delivery;
}

void kiln_route_note_created(struct kiln_exchange *exchange, const char *id)
{
    struct kiln_request *request = kiln_request_of(exchange);
    (void)snprintf(request->created, sizeof request->created, "%s", id);
}

void kiln_route_note_fields(struct kiln_exchange *exchange, json_t *object)
{
    struct kiln_bytes *fields = &kiln_request_of(exchange)->fields;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        kiln_bytes_printf(fields, "%s%s", fields->size ? "," : "", json_object_iter_key(at));
}

struct query {
    struct kiln_field *fields;
    size_t count;
    struct kiln_error *err;
};

static bool add_field(void *user, struct kiln_span key, struct kiln_span value)
{
    struct query *query = user;
    const char *name = (const char *)key.data;
    if (strlen(name) != key.size)
        kiln_fail_param(query->err, name, "A name in the query has a NUL byte. Remove the %%00.");
    else if (query->count == KILN_MAX_QUERY_FIELDS)
        kiln_fail_param(query->err, name, "The query has more than %d fields. Send one job.",
                        KILN_MAX_QUERY_FIELDS);
    else
        query->fields[query->count++] = (struct kiln_field){name, value};
    return query->err->status == KILN_OK;
}

enum kiln_status kiln_route_query(struct kiln_exchange *exchange,
                                  struct kiln_field out[KILN_MAX_QUERY_FIELDS], size_t *count)
{
    struct query query = {.fields = out, .err = &exchange->error};
    kiln_exchange_each_field(exchange, add_field, &query);
    *count = query.count;
    return exchange->error.status;
}

/* Fixed shares would let a few tenants take every connection between them. So a tenant may have no
 * more requests than there are places left, which is Choudhury and Hahne's dynamic threshold: one
 * busy tenant leaves half, two leave a third, and so on. */
static enum kiln_status leave_room(struct kiln_exchange *exchange)
{
    const struct kiln_caller *caller = kiln_caller_of(exchange);
    if (!caller->quota.leaves_room)
        return KILN_OK;
    uint64_t in_flight = kiln_tenant_usage(caller->tenant).in_flight;
    uint64_t left = kiln_connections_places_left(kiln_server_of(exchange)->connections);
    if (in_flight <= KILN_MAX(left, 1))
        return KILN_OK;
    return kiln_fail(&exchange->error, KILN_QUEUE_FULL,
                     "You have %" PRIu64
                     " requests in flight, which is your share while the server "
                     "is this busy. Wait for one to finish.",
                     in_flight - 1);
}

enum kiln_status kiln_route_enter(struct kiln_exchange *exchange, bool is_job)
{
    struct kiln_request *request = kiln_request_of(exchange);
    struct kiln_tenant *tenant = request->caller.tenant;
    request->is_in_flight = true;
    request->is_metered = is_job;
    enum kiln_status status =
        is_job ? kiln_tenant_enter(tenant, exchange->started_ns, &exchange->reply.retry_after_s,
                                   &exchange->error)
               : kiln_tenant_enter_unmetered(tenant, &exchange->error);
    if (status == KILN_OK)
        status = leave_room(exchange);
    if (status == KILN_OK)
        kiln_exchange_protect(exchange);
    return status;
}

enum kiln_status kiln_route_check_tenant(struct kiln_exchange *exchange)
{
    const struct kiln_tenant *tenant = kiln_caller_of(exchange)->tenant;
    if (kiln_tenant_account(tenant) == 0 || !kiln_tenant_is_removed(tenant))
        return KILN_OK;
    return kiln_fail(&exchange->error, KILN_UNAUTHORIZED, "The job's tenant was deleted.");
}

enum kiln_status kiln_route_check_tenants_known(struct kiln_exchange *exchange)
{
    if (!kiln_server_of(exchange)->async->are_tenants_unknown)
        return KILN_OK;
    return kiln_fail(&exchange->error, KILN_STORE_UNAVAILABLE,
                     "This server has not been able to read its tenants from the store yet. Try "
                     "again shortly, on another if you can.");
}

enum kiln_status kiln_route_fail_no_tenant(struct kiln_exchange *exchange, const char *id)
{
    enum kiln_status status = kiln_route_check_tenants_known(exchange);
    return status == KILN_OK ? kiln_fail_no_tenant(&exchange->error, id) : status;
}

enum kiln_status kiln_route_accept(struct kiln_exchange *exchange)
{
    struct kiln_request *request = kiln_request_of(exchange);
    struct kiln_server *server = kiln_server_of(exchange);
    if (request->is_accepted)
        return KILN_OK;
    /* Counted first, so that the drain sees either this request or none. */
    server->accepted_requests++;
    request->is_accepted = server->state != KILN_SERVER_DRAINING;
    if (request->is_accepted)
        return KILN_OK;
    server->accepted_requests--;
    return kiln_fail_draining(&exchange->error);
}
