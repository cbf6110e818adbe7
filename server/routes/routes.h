/* Every route, and who may call it. */
#ifndef KILN_SERVER_ROUTES_ROUTES_H
#define KILN_SERVER_ROUTES_ROUTES_H

#include "server/http/route.h"

extern const struct kiln_router kiln_routes;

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
