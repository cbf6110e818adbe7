/* What every route knows of an exchange: its server, its route, its caller and what it holds. */
#ifndef KILN_SERVER_ROUTES_REQUEST_H
#define KILN_SERVER_ROUTES_REQUEST_H

#include "api/request.h"
#include "server/async/store/store.h"
#include "server/http/exchange.h"
#include "server/server.h"

#define KILN_MAX_PATH_ARGUMENTS 2
#define KILN_FORM_TYPE_BYTES 72

struct kiln_request {
    const struct kiln_route *route; /* NULL if there is none */
    struct kiln_caller caller;
    struct kiln_delivery *delivery; /* see kiln_route_delivery */

    /* The path's variable segments, in order; empty beyond the last. A segment may be cut, but not
     * to the length of any id. */
    char arguments[KILN_MAX_PATH_ARGUMENTS][72];

    struct kiln_bytes signed_path; /* of an image's URL: all after the signature, repaired */
    struct kiln_bytes upload;      /* the body, on a route that needs a key and has no `admit` */
    kiln_step *after_fetch;        /* see kiln_route_fetch_all */
    char form_type[KILN_FORM_TYPE_BYTES]; /* see sourced_form.h; the store borrows it */

    /* For the reply's headers, the log and the metrics. */
    const char *op;                     /* the registry's name, "pipeline", "batch" or "image" */
    const struct kiln_outcome *outcome; /* it must last as long as the exchange's state */
    struct kiln_gather *gather;         /* its sources, if it has fetched any */
    char job_id[KILN_STORED_ID_BYTES];  /* of the job that it stored, or empty */
    char created[KILN_TENANT_ID_BYTES]; /* the id of the tenant, key or context that it makes */
    struct kiln_bytes fields; /* the names of the settings that it changes, joined by commas */

    bool is_in_flight; /* among its tenant's max_requests */
    bool is_metered;   /* it counts in its tenant's usage */
    bool is_download;  /* of a stored result: only its reply's bytes count there */
    bool is_accepted;  /* a drain waits for it */
};

static inline struct kiln_request *kiln_request_of(const struct kiln_exchange *exchange)
{
    return exchange->user;
}

static inline struct kiln_server *kiln_server_of(const struct kiln_exchange *exchange)
{
    return exchange->application;
}

static inline const struct kiln_caller *kiln_caller_of(const struct kiln_exchange *exchange)
{
    return &kiln_request_of(exchange)->caller;
}

static inline const char *kiln_path_argument(const struct kiln_exchange *exchange, size_t index)
{
    return kiln_request_of(exchange)->arguments[index];
}

/* The caller's, as it was at the request's first call of this; or NULL. */
struct kiln_delivery *kiln_route_delivery(const struct kiln_exchange *exchange);

/* For the log of admins' changes. Of the object, only the members' names are kept. */
void kiln_route_note_created(struct kiln_exchange *exchange, const char *id);
void kiln_route_note_fields(struct kiln_exchange *exchange, json_t *object);

/* Each of these fails with the exchange's error. */

/* The fields are borrowed from the exchange. */
KILN_MUST_CHECK enum kiln_status kiln_route_query(struct kiln_exchange *exchange,
                                                  struct kiln_field out[KILN_MAX_QUERY_FIELDS],
                                                  size_t *count);

/* Counts the request among its tenant's max_requests until it ends, and in return protects its
 * connection from eviction. A job also counts against the rate, and in the usage. */
KILN_MUST_CHECK enum kiln_status kiln_route_enter(struct kiln_exchange *exchange, bool is_job);

/* Before a job is queued or stored: refuses it if its tenant was deleted during the upload, as the
 * id may be another's by now. */
KILN_MUST_CHECK enum kiln_status kiln_route_check_tenant(struct kiln_exchange *exchange);

/* For a key or an id that is not known: KILN_STORE_UNAVAILABLE if that may only be because the
 * store has not been read. */
KILN_MUST_CHECK enum kiln_status kiln_route_check_tenants_known(struct kiln_exchange *exchange);

/* KILN_NOT_FOUND, unless that check fails. */
enum kiln_status kiln_route_fail_no_tenant(struct kiln_exchange *exchange, const char *id);

/* Takes the request on as work that a drain waits for, unless the drain has begun. */
KILN_MUST_CHECK enum kiln_status kiln_route_accept(struct kiln_exchange *exchange);

#endif
