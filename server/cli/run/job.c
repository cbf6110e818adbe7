#include "server/cli/run/job.h"

#include "api/options.h"
#include "api/percent.h"
#include "api/request.h"
#include "api/text.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"
#define MAX_PART_BYTES (1024 * KILN_MIB)

enum {
    READ_BYTES = 65536,
    ASSUMED_TIMEOUT_MS = 600000, /* for a job that leaves it to the server */
};

struct job_reader {
    struct kiln_cli_job *job;
    struct kiln_inputs *inputs;
    char *text; /* a copy of the job, which `call` points into */
    struct kiln_field query[KILN_MAX_QUERY_FIELDS];
    struct kiln_job_call call;
    char boundary[33];
};

static size_t unescape(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return kiln_percent_decode(text);
}

/* The query is escaped afresh, so that spaces, quotes and # may be typed as they are. */
static enum kiln_status read_query(struct job_reader *reader, char *rest, struct kiln_error *err)
{
    struct kiln_bytes *target = &reader->job->target;
    for (char *value; (value = strsep(&rest, "&"));) {
        if (!*value)
            continue;
        if (reader->call.query_count == KILN_MAX_QUERY_FIELDS)
            return kiln_fail(err, KILN_INVALID_REQUEST, "The job has more than %d parameters.",
                             KILN_MAX_QUERY_FIELDS);
        char *name = strsep(&value, "=");
        unescape(name);
        struct kiln_field field = {name, {(const uint8_t *)value, value ? unescape(value) : 0}};
        kiln_bytes_printf(target, reader->call.query_count ? "&" : "?");
        kiln_percent_encode(target, kiln_span_of(name));
        kiln_bytes_printf(target, "=");
        kiln_percent_encode(target, field.value);
        reader->query[reader->call.query_count++] = field;
    }
    return KILN_OK;
}

static void begin_part(struct job_reader *reader, const char *name, bool is_file)
{
    struct kiln_bytes *head = &reader->job->head;
    kiln_bytes_printf(head, "%s--%s\r\nContent-Disposition: form-data; name=\"%s\"%s\r\n\r\n",
                      head->size ? "\r\n" : "", reader->boundary, name,
                      is_file ? "; filename=\"file\"" : "");
}

static enum kiln_status append_file(struct job_reader *reader, const char *path,
                                    struct kiln_error *err)
{
    struct kiln_bytes *head = &reader->job->head;
    struct stat about;
    FILE *file = fopen(path, "rbe");
    int cause = file && fstat(fileno(file), &about) == 0 ? 0 : errno;
    if (file && !cause)
        kiln_inputs_protect(reader->inputs, &about);
    for (uint8_t *room; !cause && !feof(file) && (room = kiln_bytes_reserve(head, READ_BYTES));) {
        head->size += fread(room, 1, READ_BYTES, file);
        cause = ferror(file) ? errno : head->size > MAX_PART_BYTES ? EFBIG : 0;
    }
    if (file)
        (void)fclose(file);
    return cause ? kiln_fail(err, KILN_INVALID_REQUEST, "Cannot read %.200s: %s.", path,
                             strerror(cause))
                 : KILN_OK;
}

static enum kiln_status add_part(struct job_reader *reader, const char *name, const char *value,
                                 struct kiln_error *err)
{
    struct kiln_cli_job *job = reader->job;
    begin_part(reader, name, *value == '@');
    size_t start = job->head.size;
    if (*value != '@')
        kiln_bytes_printf(&job->head, "%s", value);
    else if (append_file(reader, value + 1, err) != KILN_OK)
        return err->status;
    if (job->head.failed)
        return kiln_fail_memory(err);
    job->fingerprint = kiln_fingerprint_of(job->fingerprint.text, name, strlen(name));
    job->fingerprint =
        kiln_fingerprint_of(job->fingerprint.text, job->head.data + start, job->head.size - start);
    return KILN_OK;
}

static enum kiln_status read_part(struct job_reader *reader, const char *typed,
                                  struct kiln_error *err)
{
    char name[64];
    size_t length = strspn(typed, NAME_LETTERS);
    if (length == 0 || length >= sizeof name || typed[length] != '=')
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "-F takes NAME=VALUE or NAME=@FILE, such as overlay=@logo.png, not "
                         "'%.60s'.",
                         typed);
    (void)snprintf(name, sizeof name, "%.*s", (int)length, typed);
    return add_part(reader, name, typed + length + 1, err);
}

static char *skip_prefix(char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

/* The job is a JSON list of steps, or what follows /v1/ops/ or /v1/ in a URL. */
static enum kiln_status read_target(struct job_reader *reader, struct kiln_error *err)
{
    struct kiln_bytes *target = &reader->job->target;
    char *query = reader->text + strspn(reader->text, " \t\r\n");
    if (*query == '[') {
        kiln_bytes_printf(target, "/v1/pipeline");
        return add_part(reader, "ops", query, err);
    }
    char *name = skip_prefix(skip_prefix(strsep(&query, "?"), "/v1/"), "ops/");
    reader->call.op = strcmp(name, "pipeline") == 0 ? NULL : name;
    kiln_bytes_printf(target, "/v1/%s%s", reader->call.op ? "ops/" : "", name);
    return read_query(reader, query, err);
}

static void end_form(struct job_reader *reader)
{
    struct kiln_cli_job *job = reader->job;
    begin_part(reader, kiln_part_name(KILN_PART_IMAGE), true);
    kiln_bytes_printf(&job->tail, "\r\n--%s--\r\n", reader->boundary);
    (void)snprintf(job->content_type, sizeof job->content_type,
                   KILN_FORM_MEDIA_TYPE "; boundary=%s", reader->boundary);
}

/* This command's -F is curl's, so the advice on parts holds without that word. */
static enum kiln_status fail_as_usage(struct kiln_error *err)
{
    char *advice = strstr(err->detail, "curl -F");
    if (advice)
        memmove(advice, strchr(advice, '-'), strlen(strchr(advice, '-')) + 1);
    return err->status = KILN_INVALID_REQUEST;
}

/* With a stand-in for the image, and the widest limits that any server has. */
static enum kiln_status check(struct job_reader *reader, struct kiln_error *err)
{
    struct kiln_cli_job *job = reader->job;
    struct kiln_job_call *call = &reader->call;
    struct kiln_bytes body = {0};
    kiln_bytes_append(&body, job->head.data, job->head.size);
    kiln_bytes_printf(&body, "image%s", job->tail.data ? (const char *)job->tail.data : "");
    call->query = reader->query;
    call->content_type = job->content_type;
    call->body = kiln_bytes_span(&body);
    call->limits = (struct kiln_limits){UINT64_MAX, KILN_MAX_SIDE, UINT32_MAX};
    call->max_steps = KILN_MAX_STEPS;
    call->default_timeout_ms = ASSUMED_TIMEOUT_MS;

    if (body.failed || job->target.failed || job->head.failed || job->tail.failed) {
        kiln_bytes_free(&body);
        return kiln_fail_memory(err);
    }
    struct kiln_job_request request;
    enum kiln_status status = kiln_job_call_read(call, &request, err);
    kiln_bytes_free(&body);
    if (status != KILN_OK)
        return fail_as_usage(err);
    job->has_outputs = request.packaging != KILN_PACKAGING_NONE;
    job->result_count = request.spec->output_count;
    for (uint32_t i = 0; i < job->result_count; i++)
        job->has_analysis |= kiln_spec_outputs(request.spec)[i].report_count > 0;
    job->timeout_ms = request.timeout_ms;
    kiln_job_request_destroy(&request);
    job->fingerprint =
        kiln_fingerprint_of(job->fingerprint.text, job->target.data, job->target.size);
    return KILN_OK;
}

enum kiln_status kiln_cli_job_read(const struct kiln_cli_options *options,
                                   struct kiln_inputs *inputs, struct kiln_cli_job *out,
                                   struct kiln_error *err)
{
    *out = (struct kiln_cli_job){.content_type = "application/octet-stream"};
    struct job_reader reader = {.job = out, .inputs = inputs, .text = strdup(options->job)};
    uint8_t random[sizeof reader.boundary / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(reader.boundary, sizeof reader.boundary, random, sizeof random);

    enum kiln_status status = reader.text ? read_target(&reader, err) : kiln_fail_memory(err);
    for (size_t i = 0; i < options->part_count && status == KILN_OK; i++)
        status = read_part(&reader, options->parts[i], err);
    if (status == KILN_OK && out->head.size > 0)
        end_form(&reader);
    if (status == KILN_OK)
        status = check(&reader, err);
    free(reader.text);
    return status;
}

void kiln_cli_job_destroy(struct kiln_cli_job *job)
{
    kiln_bytes_free(&job->target);
    kiln_bytes_free(&job->head);
    kiln_bytes_free(&job->tail);
}
