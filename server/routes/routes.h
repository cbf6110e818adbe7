/* The steps that routes.c lists. */
#ifndef KILN_SERVER_ROUTES_ROUTES_H
#define KILN_SERVER_ROUTES_ROUTES_H

#include "server/routes/route.h"

/* jobs.c */
kiln_step kiln_route_admit_job;
kiln_step kiln_route_submit_job;
kiln_step kiln_route_list_ops;

/* Submits the execution's job, and suspends the exchange until `next` can read the outcome. */
struct kiln_execution;
enum kiln_status kiln_route_execute(struct kiln_exchange *exchange,
                                    struct kiln_execution *execution, struct kiln_body *body,
                                    uint64_t deadline_ns, kiln_step *next);

/* images.c */
kiln_step kiln_route_admit_image;
kiln_step kiln_route_serve_image;

/* async.c: for the handlers above. The call has been validated, and lies in *body, which the
 * stored job may take. */
bool kiln_route_prefers_async(const struct kiln_exchange *exchange);
enum kiln_status kiln_route_store_job(struct kiln_exchange *exchange,
                                      const struct kiln_job_call *call, struct kiln_body **body);

/* stored_jobs.c */
kiln_step kiln_route_admit_stored;
kiln_step kiln_route_list_stored;
kiln_step kiln_route_show_stored;
kiln_step kiln_route_fetch_result;
kiln_step kiln_route_discard_stored;
kiln_step kiln_route_purge_stored;

/* devices.c */
kiln_step kiln_route_list_devices;
kiln_step kiln_route_show_device;
kiln_step kiln_route_list_contexts;
kiln_step kiln_route_show_context;

/* Replies with the device, or the context, that a change has just made or changed. */
enum kiln_status kiln_route_show_changed(struct kiln_exchange *exchange, bool is_device,
                                         const char *id);

/* changes.c */
kiln_step kiln_route_attach_device;
kiln_step kiln_route_detach_device;
kiln_step kiln_route_recycle_device;
kiln_step kiln_route_create_context;
kiln_step kiln_route_recycle_context;
kiln_step kiln_route_delete_context;

/* pages.c */
kiln_step kiln_route_console;
kiln_step kiln_route_openapi;

/* usage.c */
kiln_step kiln_route_usage;
kiln_step kiln_route_list_tenants;
kiln_step kiln_route_show_tenant;

/* Replies with the tenant, as an admin sees it. */
enum kiln_status kiln_route_reply_tenant(struct kiln_exchange *exchange, const char *id);

/* usage_days.c */
kiln_step kiln_route_own_usage_days;
kiln_step kiln_route_usage_days;

/* tenants.c */
kiln_step kiln_route_create_tenant;
kiln_step kiln_route_change_tenant;
kiln_step kiln_route_delete_tenant;
kiln_step kiln_route_list_keys;
kiln_step kiln_route_create_key;
kiln_step kiln_route_delete_key;

/* failures.c */
kiln_step kiln_route_list_failures;
kiln_step kiln_route_list_tenant_failures;

/* health.c and gauges.c */
kiln_step kiln_route_healthz;
kiln_step kiln_route_readyz;
kiln_step kiln_route_metrics;

/* What /readyz answers. */
enum kiln_status kiln_check_readiness(const struct kiln_server *server, struct kiln_error *err);

#endif
