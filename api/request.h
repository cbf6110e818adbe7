/* Turns a request to a job route into a validated job. It decodes nothing. */
#ifndef KILN_API_REQUEST_H
#define KILN_API_REQUEST_H

#include "api/batch/uploads.h"
#include "api/package.h"

#define KILN_BATCH_ROUTE "/v1/batch"
#define KILN_MAX_QUERY_FIELDS 64

struct kiln_field {
    const char *name;
    struct kiln_span value; /* unescaped; empty for a bare flag */
};

/* What the client sent, all borrowed, and the limits that apply to it. */
struct kiln_job_call {
    const char *op; /* NULL for a pipeline or a batch */
    bool is_batch;
    const struct kiln_field *query;
    size_t query_count;
    const char *content_type; /* headers may be NULL */
    const char *accept;
    struct kiln_span body;

    struct kiln_limits limits;
    uint32_t max_steps;
    uint32_t default_timeout_ms;
    uint32_t max_timeout_ms; /* a longer one is shortened to this; 0 for no limit */
};

struct kiln_job_request {
    char device[16]; /* a well-formed id or a back end's name; empty for any */
    uint32_t timeout_ms;
    enum kiln_packaging packaging;
    struct kiln_job_spec *spec; /* its inputs lie in the call's body */

    /* Of a batch, which runs the spec with each upload as its first input. */
    struct kiln_uploads uploads;
    bool stacks;
    bool stacks_transforms;

    /* The URLs that take the place of the image, or of the uploads. With any, the spec cannot run
     * until its first input has been placed. */
    struct kiln_uploads sources;
};

/* Finds what can be found before the body arrives: the faults of the operation and the query.
 * Of *out, only `device` is meaningful. */
KILN_MUST_CHECK enum kiln_status kiln_job_call_check_head(const struct kiln_job_call *call,
                                                          struct kiln_job_request *out,
                                                          struct kiln_error *err);

/* On success the caller destroys *out. */
KILN_MUST_CHECK enum kiln_status kiln_job_call_read(const struct kiln_job_call *call,
                                                    struct kiln_job_request *out,
                                                    struct kiln_error *err);

/* For a job with one source and no other input: the body will be that source, of this size. */
void kiln_job_request_place_source(struct kiln_job_request *request, uint64_t bytes);

void kiln_job_request_destroy(struct kiln_job_request *request);

#endif
