/* Every route, and who may call it. */
#ifndef KILN_SERVER_ROUTES_ROUTES_H
#define KILN_SERVER_ROUTES_ROUTES_H

#include "server/http/exchange.h"

enum kiln_access {
    KILN_ACCESS_ADMIN, /* first, so that a route that forgets to say is closed */
    KILN_ACCESS_TENANT,
    KILN_ACCESS_PUBLIC,
};

/* A handler fills the exchange's reply, or fails with the exchange's error. It never blocks. */
struct kiln_route {
    const char *method; /* GET serves HEAD too */
    const char *path;   /* at most one {segment}, which becomes the exchange's argument */
    enum kiln_access access;

    /* Once the whole body is in. It may suspend the exchange. */
    enum kiln_status (*handle)(struct kiln_exchange *exchange);

    /* Optional: before the body is read. It must check the body's size. */
    enum kiln_status (*admit)(struct kiln_exchange *exchange);

    /* After a resume, unless the error is set or a clerk has filled in the reply. */
    enum kiln_status (*resumed)(struct kiln_exchange *exchange);
};

/* Sets the exchange's route and argument, or fails with KILN_NOT_FOUND or
 * KILN_METHOD_NOT_ALLOWED. */
KILN_MUST_CHECK enum kiln_status kiln_route_find(struct kiln_exchange *exchange);

/* jobs.c */
enum kiln_status kiln_route_admit_job(struct kiln_exchange *exchange);
enum kiln_status kiln_route_submit_job(struct kiln_exchange *exchange);
enum kiln_status kiln_route_answer_job(struct kiln_exchange *exchange);
enum kiln_status kiln_route_list_ops(struct kiln_exchange *exchange);

/* async.c: for the handlers above. The call has been validated. */
bool kiln_route_prefers_async(const struct kiln_exchange *exchange);
enum kiln_status kiln_route_store_job(struct kiln_exchange *exchange,
                                      const struct kiln_job_call *call);

/* stored_jobs.c */
enum kiln_status kiln_route_list_stored(struct kiln_exchange *exchange);
enum kiln_status kiln_route_show_stored(struct kiln_exchange *exchange);
enum kiln_status kiln_route_fetch_result(struct kiln_exchange *exchange);
enum kiln_status kiln_route_discard_stored(struct kiln_exchange *exchange);

/* devices.c: after a change, these show what it changed. */
enum kiln_status kiln_route_list_devices(struct kiln_exchange *exchange);
enum kiln_status kiln_route_show_device(struct kiln_exchange *exchange);
enum kiln_status kiln_route_list_contexts(struct kiln_exchange *exchange);
enum kiln_status kiln_route_show_context(struct kiln_exchange *exchange);

/* changes.c */
enum kiln_status kiln_route_attach_device(struct kiln_exchange *exchange);
enum kiln_status kiln_route_detach_device(struct kiln_exchange *exchange);
enum kiln_status kiln_route_recycle_device(struct kiln_exchange *exchange);
enum kiln_status kiln_route_create_context(struct kiln_exchange *exchange);
enum kiln_status kiln_route_context_created(struct kiln_exchange *exchange);
enum kiln_status kiln_route_recycle_context(struct kiln_exchange *exchange);
enum kiln_status kiln_route_delete_context(struct kiln_exchange *exchange);

/* pages.c */
enum kiln_status kiln_route_console(struct kiln_exchange *exchange);
enum kiln_status kiln_route_openapi(struct kiln_exchange *exchange);

/* usage.c */
enum kiln_status kiln_route_usage(struct kiln_exchange *exchange);
enum kiln_status kiln_route_list_tenants(struct kiln_exchange *exchange);

/* health.c and gauges.c */
enum kiln_status kiln_route_healthz(struct kiln_exchange *exchange);
enum kiln_status kiln_route_readyz(struct kiln_exchange *exchange);
enum kiln_status kiln_route_metrics(struct kiln_exchange *exchange);

#endif
