/* Neither route waits for the pool, so both stay quick at any load. */
#include "server/routes/routes.h"

#include "server/async/async.h"

static enum kiln_status reply_status(struct kiln_exchange *exchange, const char *status)
{
    return kiln_exchange_reply_json(exchange, json_pack("{ss}", "status", status));
}

enum kiln_status kiln_route_healthz(struct kiln_exchange *exchange)
{
    return reply_status(exchange, "ok");
}

/* A server that waits for the default data folder is ready without its tenants: the server that has
 * the folder may be stopped only once this one is ready. */
enum kiln_status kiln_check_readiness(const struct kiln_server *server, struct kiln_error *err)
{
    if (server->state != KILN_SERVER_SERVING)
        return kiln_fail(err, KILN_DRAINING, "The server is shutting down.");
    if (!kiln_pool_ready(server->pool))
        return kiln_fail(
            err, KILN_NO_DEVICE,
            "No context can take the tenants' jobs just now. GET /v1/devices shows why.");
    if (server->async->are_all_tenants_unknown && !kiln_data_dir_is_taken(server->async->data_dir))
        return kiln_fail(err, KILN_STORE_UNAVAILABLE,
                         "This server has not been able to read its tenants from the store yet, "
                         "and its config file has none. Its log says why.");
    return KILN_OK;
}

enum kiln_status kiln_route_readyz(struct kiln_exchange *exchange)
{
    enum kiln_status status = kiln_check_readiness(kiln_server_of(exchange), &exchange->error);
    return status == KILN_OK ? reply_status(exchange, "ready") : status;
}
