#include "server/async/serialize.h"

#include "api/multipart.h"
#include "api/percent.h"
#include "api/problem.h"
#include "api/text.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OP_ROUTE "/v1/ops/"
#define PIPELINE_ROUTE "/v1/pipeline"

enum kiln_status kiln_request_to_store(const struct kiln_job_call *call,
                                       struct kiln_saved_request *out, struct kiln_bytes *text,
                                       struct kiln_error *err)
{
    if (call->op)
        kiln_bytes_printf(text, OP_ROUTE "%s", call->op);
    else
        kiln_bytes_printf(text, "%s", call->is_batch ? KILN_BATCH_ROUTE : PIPELINE_ROUTE);
    kiln_bytes_append(text, "", 1);
    size_t query_start = text->size;
    for (size_t i = 0; i < call->query_count; i++) {
        kiln_bytes_append(text, "&", i > 0);
        kiln_percent_encode(text, kiln_span_of(call->query[i].name));
        kiln_bytes_append(text, "=", 1);
        kiln_percent_encode(text, call->query[i].value);
    }
    kiln_bytes_append(text, "", 1);
    if (text->failed)
        return kiln_fail_memory(err);
    *out = (struct kiln_saved_request){
        .route = (const char *)text->data,
        .query = (const char *)text->data + query_start,
        .content_type = call->content_type ? call->content_type : "",
        .accept = call->accept ? call->accept : "",
        .body = call->body,
    };
    return KILN_OK;
}

enum kiln_status kiln_request_from_store(const struct kiln_saved_request *request,
                                         struct kiln_job_call terms, struct kiln_job_request *out,
                                         struct kiln_error *err)
{
    struct kiln_job_call call = terms;
    if (strncmp(request->route, OP_ROUTE, strlen(OP_ROUTE)) == 0)
        call.op = request->route + strlen(OP_ROUTE);
    else if (strcmp(request->route, KILN_BATCH_ROUTE) == 0)
        call.is_batch = true;
    else if (strcmp(request->route, PIPELINE_ROUTE) != 0)
        return kiln_fail(err, KILN_NOT_FOUND, "This release cannot run a job of '%.80s'.",
                         request->route);
    char *query = strdup(request->query);
    if (!query)
        return kiln_fail_memory(err);
    struct kiln_field fields[KILN_MAX_QUERY_FIELDS];
    char *rest = query[0] ? query : NULL;
    while (rest && call.query_count < KILN_COUNT(fields)) {
        char *value = strsep(&rest, "&");
        char *name = strsep(&value, "=");
        kiln_percent_decode(name);
        fields[call.query_count++] = (struct kiln_field){
            name, {(const uint8_t *)value, value ? kiln_percent_decode(value) : 0}};
    }
    call.query = fields;
    call.content_type = request->content_type[0] ? request->content_type : NULL;
    call.accept = request->accept[0] ? request->accept : NULL;
    call.body = request->body;
    enum kiln_status status = kiln_job_call_read(&call, out, err);
    free(query);
    return status;
}

static void digest(crypto_generichash_state *state, struct kiln_span piece)
{
    char length[24];
    int length_bytes = snprintf(length, sizeof length, "%zu:", piece.size);
    crypto_generichash_update(state, (const uint8_t *)length, (size_t)length_bytes);
    crypto_generichash_update(state, piece.data, piece.size);
}

/* Their names count too, as the result's follow them. */
static void digest_uploads(crypto_generichash_state *state, const struct kiln_uploads *uploads,
                           struct kiln_span body)
{
    for (uint32_t i = 0; i < uploads->count; i++) {
        struct kiln_extent extent = kiln_uploads_extents(uploads)[i];
        digest(state, kiln_span_of(kiln_part_name(KILN_PART_IMAGE)));
        digest(state, kiln_span_of(kiln_uploads_name(uploads, i)));
        digest(state, (struct kiln_span){body.data + extent.offset, extent.size});
    }
}

void kiln_request_fingerprint(const struct kiln_saved_request *request,
                              char out[KILN_FINGERPRINT_BYTES])
{
    uint8_t hash[KILN_FINGERPRINT_BYTES / 2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    digest(&state, kiln_span_of(request->route));
    digest(&state, kiln_span_of(request->query));

    struct kiln_form form;
    struct kiln_error err;
    struct kiln_uploads uploads = {0};
    bool is_batch = strcmp(request->route, KILN_BATCH_ROUTE) == 0;
    if (kiln_form_read_batch(request->body, request->content_type, &form,
                             is_batch ? &uploads : NULL, NULL, &err) == KILN_OK &&
        form.is_form) {
        digest_uploads(&state, &uploads, request->body);
        for (size_t i = 0; i < form.count; i++) {
            digest(&state, kiln_span_of(form.parts[i].name));
            digest(&state, form.parts[i].content);
        }
    } else {
        digest(&state, request->body);
    }
    kiln_uploads_destroy(&uploads);
    crypto_generichash_final(&state, hash, sizeof hash);
    sodium_bin2hex(out, KILN_FINGERPRINT_BYTES, hash, sizeof hash);
}

void kiln_outcome_write_result(struct kiln_bytes *out, const struct kiln_outcome *outcome,
                               const struct kiln_package *package)
{
    kiln_bytes_printf(out,
                      "{\"result\":{\"content_type\":\"%s\",\"bytes\":%" PRIu64
                      ",\"device\":\"%s\",\"context\":\"%s\"",
                      package->media_type, package->bytes, outcome->device, outcome->context);
    if (package->transform[0])
        kiln_bytes_printf(out, ",\"transform\":\"%s\"", package->transform);
    if (package->frames[0])
        kiln_bytes_printf(out, ",\"frames\":\"%s\"", package->frames);
    if (package->is_batch)
        kiln_bytes_printf(out, ",\"failed\":%u", package->failed_images);
    kiln_bytes_printf(out, "}}");
}

void kiln_outcome_write_error(struct kiln_bytes *out, const struct kiln_error *failure)
{
    kiln_bytes_printf(out, "{\"error\":");
    kiln_problem_write(out, failure, NULL);
    kiln_bytes_printf(out, "}");
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

void kiln_outcome_read_error(const char *text, struct kiln_error *out)
{
    json_t *outcome = json_loads(text, 0, NULL);
    const json_t *problem = json_object_get(outcome, "error");
    enum kiln_status status = KILN_OK + 1;
    while (status < KILN_STATUS_COUNT &&
           strcmp(kiln_problem_kind(status)->code, text_of(problem, "code")) != 0)
        status++;
    kiln_fail(out, status < KILN_STATUS_COUNT ? status : KILN_INTERNAL, "%s",
              text_of(problem, "detail"));
    kiln_error_blame(out, text_of(problem, "param"));
    out->limit = (uint64_t)json_integer_value(json_object_get(problem, "limit"));
    out->actual = (uint64_t)json_integer_value(json_object_get(problem, "actual"));
    const json_t *index = json_object_get(problem, "index");
    out->image_number = index ? (uint32_t)json_integer_value(index) + 1 : 0;
    json_decref(outcome);
}

json_t *kiln_stored_job_describe(const struct kiln_stored_job *job)
{
    // clang-format off
    json_t *description = json_pack("{so ss so so so so sI sI so sn sn}",
                                    "id", kiln_json_text(job->id),
                                    "state", kiln_stored_state_name(job->state),
                                    "route", kiln_json_text(job->route),
                                    "created_at", kiln_json_time(job->created_ms),
                                    "finished_at", kiln_json_time(job->finished_ms),
                                    "expires_at", kiln_json_time(job->expires_ms),
                                    "attempts", (json_int_t)job->attempts,
                                    "interruptions", (json_int_t)job->interruptions,
                                    "replica", kiln_json_text(job->replica),
                                    "result", "error");
    // clang-format on
    json_t *outcome = job->outcome[0] ? json_loads(job->outcome, 0, NULL) : NULL;
    if (outcome)
        (void)json_object_update(description, outcome);
    json_decref(outcome);
    return description;
}
