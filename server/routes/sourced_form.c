#include "server/routes/sourced_form.h"

#include "api/multipart.h"
#include "api/percent.h"
#include "api/problem.h"
#include "api/text.h"

#include <sodium.h>
#include <string.h>

enum {
    BOUNDARY_RANDOM_BYTES = 16
};

struct form_writer {
    struct kiln_body *body;
    char boundary[2 * BOUNDARY_RANDOM_BYTES + 1];
    struct kiln_bytes headers; /* of the next part */
    struct kiln_error *err;
};

static bool append(struct form_writer *writer, const void *data, size_t size)
{
    return kiln_body_append(writer->body, data, size, writer->err) == KILN_OK;
}

static bool append_text(struct form_writer *writer, const char *text)
{
    return append(writer, text, strlen(text));
}

static bool add_part(struct form_writer *writer, struct kiln_span content)
{
    if (writer->headers.failed)
        return kiln_fail_memory(writer->err) == KILN_OK;
    size_t size = writer->headers.size;
    writer->headers.size = 0;
    return append_text(writer, "\r\n") && append(writer, writer->headers.data, size) &&
           append_text(writer, "\r\n\r\n") && append(writer, content.data, content.size) &&
           append_text(writer, "\r\n--") && append_text(writer, writer->boundary);
}

/* The last segment of the path. The rest of a URL may be secret. */
static void append_file_name(struct kiln_bytes *out, const char *text)
{
    struct kiln_source_url url;
    struct kiln_error ignored;
    if (kiln_source_url_parse(text, &url, &ignored) == KILN_OK) {
        char name[NAME_MAX * 3 + 1];
        (void)snprintf(name, sizeof name, "%s", strrchr(url.path, '/') + 1);
        if (kiln_source_url_is_http(&url))
            kiln_percent_decode(name);
        kiln_percent_encode(out, kiln_span_of(name));
    }
    kiln_source_url_destroy(&url);
}

static bool add_source(struct form_writer *writer, const char *url, struct kiln_source *source)
{
    kiln_bytes_printf(&writer->headers,
                      "Content-Disposition: form-data; name=\"image\"; filename*=UTF-8''");
    append_file_name(&writer->headers, url);
    if (!source->body)
        kiln_bytes_printf(&writer->headers, "\r\n" KILN_SOURCE_ERROR_HEADER "%s %s",
                          kiln_problem_kind(source->error.status)->code, source->error.detail);
    bool is_added =
        add_part(writer, source->body ? kiln_body_span(source->body) : (struct kiln_span){0});
    kiln_body_release(&source->body);
    return is_added;
}

static bool add_other_parts(struct form_writer *writer, const struct kiln_job_call *call)
{
    struct kiln_form form;
    struct kiln_uploads urls = {0};
    bool is_ok = kiln_form_read_batch(call->body, call->content_type, &form, NULL, &urls,
                                      writer->err) == KILN_OK;
    kiln_uploads_destroy(&urls);
    for (size_t i = 0; is_ok && i < form.count; i++) {
        const struct kiln_form_part *part = &form.parts[i];
        if (strcmp(part->name, kiln_part_name(KILN_PART_IMAGE)) == 0)
            continue; /* it was left blank */
        kiln_bytes_append(&writer->headers, part->disposition.data, part->disposition.size);
        is_ok = add_part(writer, part->content);
    }
    return is_ok;
}

enum kiln_status kiln_sourced_form_write(const struct kiln_job_call *call,
                                         struct kiln_gather *gather, struct kiln_body *body,
                                         char content_type[KILN_FORM_TYPE_BYTES],
                                         struct kiln_error *err)
{
    struct form_writer writer = {.body = body, .err = err};
    uint8_t random[BOUNDARY_RANDOM_BYTES];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(writer.boundary, sizeof writer.boundary, random, sizeof random);
    (void)snprintf(content_type, KILN_FORM_TYPE_BYTES, KILN_FORM_MEDIA_TYPE "; boundary=%s",
                   writer.boundary);

    bool is_ok = append_text(&writer, "--") && append_text(&writer, writer.boundary);
    for (uint32_t i = 0; is_ok && i < gather->count; i++)
        is_ok = add_source(&writer, kiln_uploads_name(gather->urls, i), &gather->fetches[i].source);
    is_ok = is_ok && add_other_parts(&writer, call) && append_text(&writer, "--\r\n");
    kiln_bytes_free(&writer.headers);
    return is_ok ? KILN_OK : err->status;
}
