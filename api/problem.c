#include "api/problem.h"

#include "api/json.h"

#include <inttypes.h>

static const struct kiln_problem_kind kinds[KILN_STATUS_COUNT] = {
    [KILN_OK] = {"ok", "OK", 200},
    [KILN_INVALID_REQUEST] = {"invalid_request", "Bad Request", 400},
    [KILN_UNAUTHORIZED] = {"unauthorized", "Unauthorized", 401},
    [KILN_FORBIDDEN] = {"forbidden", "Forbidden", 403},
    [KILN_NOT_FOUND] = {"not_found", "Not Found", 404},
    [KILN_METHOD_NOT_ALLOWED] = {"method_not_allowed", "Method Not Allowed", 405},
    [KILN_CONFLICT] = {"conflict", "Conflict", 409},
    [KILN_TOO_LARGE] = {"too_large", "Content Too Large", 413},
    [KILN_UNSUPPORTED_FORMAT] = {"unsupported_format", "Unsupported Media Type", 415},
    [KILN_INVALID_IMAGE] = {"invalid_image", "Unprocessable Content", 422},
    [KILN_RATE_LIMITED] = {"rate_limited", "Too Many Requests", 429, true},
    [KILN_QUEUE_FULL] = {"queue_full", "Too Many Requests", 429, true},
    [KILN_DEVICE_FAULT] = {"device_fault", "Internal Server Error", 500},
    [KILN_INTERNAL] = {"internal", "Internal Server Error", 500},
    [KILN_NO_DEVICE] = {"no_device", "Service Unavailable", 503, true},
    [KILN_OVERLOADED] = {"overloaded", "Service Unavailable", 503, true},
    [KILN_DRAINING] = {"draining", "Service Unavailable", 503, true},
    [KILN_DEADLINE_EXCEEDED] = {"deadline_exceeded", "Gateway Timeout", 504},
    [KILN_QUOTA_EXCEEDED] = {"quota_exceeded", "Too Many Requests", 429, true},
    [KILN_STORE_UNAVAILABLE] = {"store_unavailable", "Service Unavailable", 503, true},
    [KILN_SOURCE_NOT_ALLOWED] = {"source_not_allowed", "Forbidden", 403},
    [KILN_SOURCE_NOT_FOUND] = {"source_not_found", "Not Found", 404},
    [KILN_SOURCE_FAILED] = {"source_failed", "Bad Gateway", 502},
};

const struct kiln_problem_kind *kiln_problem_kind(enum kiln_status status)
{
    if (status == KILN_OUT_OF_MEMORY)
        return &kinds[KILN_OVERLOADED];
    bool is_known = (unsigned)status < KILN_STATUS_COUNT && kinds[status].code;
    return &kinds[is_known ? status : KILN_INTERNAL];
}

enum kiln_status kiln_fail_draining(struct kiln_error *err)
{
    return kiln_fail(err, KILN_DRAINING,
                     "The server is shutting down. Send the request again, to another if you can.");
}

void kiln_problem_write(struct kiln_bytes *out, const struct kiln_error *err,
                        const char *request_id)
{
    kiln_problem_write_as(out, kiln_problem_kind(err->status), err, request_id);
}

void kiln_problem_write_as(struct kiln_bytes *out, const struct kiln_problem_kind *kind,
                           const struct kiln_error *err, const char *request_id)
{
    kiln_bytes_printf(out,
                      "{\"type\":\"about:blank\",\"title\":\"%s\",\"status\":%u,\"code\":\"%s\","
                      "\"detail\":",
                      kind->title, kind->http_status, kind->code);
    kiln_json_quote(out, err->detail);
    if (err->param[0]) {
        kiln_bytes_printf(out, ",\"param\":");
        kiln_json_quote(out, err->param);
    }
    if (err->status == KILN_TOO_LARGE)
        kiln_bytes_printf(out, ",\"limit\":%" PRIu64 ",\"actual\":%" PRIu64, err->limit,
                          err->actual);
    if (err->image_number > 0)
        kiln_bytes_printf(out, ",\"index\":%u", err->image_number - 1);
    if (request_id) {
        kiln_bytes_printf(out, ",\"request_id\":");
        kiln_json_quote(out, request_id);
    }
    kiln_bytes_printf(out, "}\n");
}
