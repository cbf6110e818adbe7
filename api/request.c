#include "api/request.h"

#include "api/accept.h"
#include "api/multipart.h"
#include "api/options.h"
#include "api/steps.h"
#include "core/base/suggest.h"
#include "core/device/driver.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_VALUE_BYTES = 1024
};

struct reader {
    const struct kiln_job_call *call;
    struct kiln_job_request *out;
    struct kiln_job_options options;
    struct kiln_params op_params; /* none for a pipeline */
    struct kiln_field seen[KILN_MAX_QUERY_FIELDS + KILN_MAX_FORM_PARTS];
    size_t seen_count;
};

static bool find_part(const char *name, enum kiln_part *part)
{
    for (*part = 0; *part < KILN_PART_COUNT; (*part)++)
        if (strcmp(kiln_part_name(*part), name) == 0)
            return true;
    return false;
}

static bool is_ops(const struct reader *reader, const char *name)
{
    return !reader->call->op && strcmp(name, "ops") == 0;
}

static bool is_parameter(const struct reader *reader, const char *name)
{
    return kiln_params_find(reader->op_params, name) ||
           kiln_params_find(kiln_job_option_params(), name) || strcmp(name, "device") == 0 ||
           is_ops(reader, name);
}

static enum kiln_status fail_unknown(const struct reader *reader, const char *name,
                                     struct kiln_error *err)
{
    enum kiln_part part;
    if (find_part(name, &part))
        return kiln_fail_param(err, name,
                               "'%s' must be a part of a multipart form, as with curl -F %s=@FILE.",
                               name, name);
    struct kiln_suggestion suggestion = {.typed = name};
    const struct kiln_params tables[] = {reader->op_params, kiln_job_option_params()};
    if (!reader->call->op)
        kiln_suggestion_offer(&suggestion, "ops");
    for (size_t table = 0; table < KILN_COUNT(tables); table++)
        for (size_t i = 0; i < tables[table].count; i++)
            kiln_suggestion_offer(&suggestion, tables[table].items[i].name);
    kiln_suggestion_offer(&suggestion, "device");
    return kiln_fail_param(err, name, "'%s' has no parameter '%.60s'. %s",
                           reader->call->op ? reader->call->op : "pipeline", name,
                           kiln_suggestion_advice(&suggestion));
}

static enum kiln_status set_device(struct kiln_job_request *out, const char *text,
                                   struct kiln_error *err)
{
    char id[sizeof out->device] = "";
    for (size_t i = 0; text[i] && i < sizeof id - 1; i++)
        id[i] = (char)tolower((unsigned char)text[i]);
    if (strcmp(id, "auto") == 0)
        return KILN_OK;
    enum kiln_backend_id backend;
    int index = 0;
    if (strlen(text) >= sizeof id || !kiln_device_id_parse(id, &backend, &index))
        return kiln_fail_param(err, "device",
                               "'device' cannot be '%.60s'. Use an id such as cuda:0, or one of "
                               "cuda, opencl and cpu.",
                               text);
    memcpy(out->device, id, sizeof id);
    return KILN_OK;
}

static enum kiln_status set_parameter(struct reader *reader, const char *name, const char *text,
                                      struct kiln_error *err)
{
    const struct kiln_param *own = kiln_params_find(reader->op_params, name);
    const struct kiln_param *option = kiln_params_find(kiln_job_option_params(), name);
    if (!own)
        return option ? kiln_param_set(option, &reader->options, text, err)
                      : set_device(reader->out, text, err);

    /* An operation's own colour, if it is opaque, also goes under what stays transparent. */
    struct kiln_job_options options = reader->options;
    if (option && option->type == KILN_PARAM_COLOR &&
        kiln_param_set(option, &options, text, err) == KILN_OK && options.background.alpha == 255)
        reader->options = options;
    return kiln_param_set(own, reader->out->spec.steps[0].args, text, err);
}

static enum kiln_status note_field(struct reader *reader, struct kiln_field field,
                                   struct kiln_error *err)
{
    for (size_t i = 0; i < reader->seen_count; i++) {
        struct kiln_span earlier = reader->seen[i].value;
        if (strcmp(reader->seen[i].name, field.name) == 0 &&
            (earlier.size != field.value.size ||
             (earlier.size > 0 && memcmp(earlier.data, field.value.data, earlier.size) != 0)))
            return kiln_fail_param(err, field.name, "'%s' has two different values. Give it once.",
                                   field.name);
    }
    if (reader->seen_count < KILN_COUNT(reader->seen))
        reader->seen[reader->seen_count++] = field;
    return KILN_OK;
}

static enum kiln_status read_field(struct reader *reader, struct kiln_field field,
                                   struct kiln_error *err)
{
    if (!is_parameter(reader, field.name))
        return fail_unknown(reader, field.name, err);
    enum kiln_status status = note_field(reader, field, err);
    if (status != KILN_OK)
        return status;
    if (is_ops(reader, field.name))
        return kiln_steps_read(field.value, reader->call->max_steps, &reader->out->spec, err);

    char text[MAX_VALUE_BYTES];
    size_t size = KILN_MIN(field.value.size, sizeof text - 1);
    if (size > 0)
        memcpy(text, field.value.data, size);
    text[size] = '\0';
    if (strlen(text) != field.value.size)
        return kiln_fail_param(err, field.name, "'%s' must be plain text of under %d bytes.",
                               field.name, MAX_VALUE_BYTES);
    return set_parameter(reader, field.name, text, err);
}

static enum kiln_status read_head(struct reader *reader, const struct kiln_job_call *call,
                                  struct kiln_job_request *out, struct kiln_error *err)
{
    reader->call = call;
    reader->out = out;
    reader->op_params = (struct kiln_params){0};
    reader->seen_count = 0;
    kiln_params_set_defaults(kiln_job_option_params(), &reader->options);
    reader->options.timeout_ms = (int32_t)call->default_timeout_ms;

    /* The steps are large and mostly unused, so each is cleared as it starts. */
    memset(out, 0, offsetof(struct kiln_job_request, spec.steps));
    out->spec.limits = call->limits;
    out->spec.is_pipeline = !call->op;
    enum kiln_status status = KILN_OK;
    if (call->op && (status = kiln_step_start(&out->spec.steps[0], call->op, err)) == KILN_OK) {
        out->spec.step_count = 1;
        reader->op_params = kiln_op_at(out->spec.steps[0].op)->params;
    }
    for (size_t i = 0; i < call->query_count && status == KILN_OK; i++)
        status = read_field(reader, call->query[i], err);
    return status;
}

static enum kiln_status place_part(const struct reader *reader, enum kiln_part part,
                                   struct kiln_span content, struct kiln_error *err)
{
    const char *name = kiln_part_name(part);
    struct kiln_extent *extent = &reader->out->spec.parts[part];
    if (extent->present)
        return kiln_fail_param(err, name, "The form has two parts named '%s'. Send one.", name);
    if (content.size == 0)
        return kiln_fail_param(err, name,
                               "The part '%s' is empty. Send a file's bytes, as with curl -F "
                               "%s=@FILE.",
                               name, name);
    *extent = (struct kiln_extent){.offset = (uint64_t)(content.data - reader->call->body.data),
                                   .size = content.size,
                                   .present = true};
    return KILN_OK;
}

static enum kiln_status fail_stray_file(const char *name, struct kiln_error *err)
{
    struct kiln_suggestion suggestion = {.typed = name};
    for (enum kiln_part part = 0; part < KILN_PART_COUNT; part++)
        kiln_suggestion_offer(&suggestion, kiln_part_name(part));
    return kiln_fail_param(err, name[0] ? name : "body",
                           "The form has several files, so '%s' needs a name that says what it is "
                           "for. %s",
                           name, kiln_suggestion_advice(&suggestion));
}

/* A browser sends an empty part, with no file name, for each input that was left alone. An empty
 * flag means true. */
static bool is_left_blank(const struct reader *reader, const struct kiln_form_part *item)
{
    if (item->content.size > 0 || item->is_file ||
        strcmp(item->name, kiln_part_name(KILN_PART_IMAGE)) == 0)
        return false;
    const struct kiln_param *param = kiln_params_find(reader->op_params, item->name);
    if (!param)
        param = kiln_params_find(kiln_job_option_params(), item->name);
    enum kiln_part part;
    return param ? param->type != KILN_PARAM_BOOL
                 : is_parameter(reader, item->name) || find_part(item->name, &part);
}

static enum kiln_status read_form(struct reader *reader, const struct kiln_form *form,
                                  struct kiln_error *err)
{
    const struct kiln_form_part *stray = NULL; /* a lone file is the image, whatever its name */
    enum kiln_status status = KILN_OK;
    for (size_t i = 0; i < form->count && status == KILN_OK; i++) {
        const struct kiln_form_part *item = &form->parts[i];
        enum kiln_part part;
        if (is_left_blank(reader, item))
            continue;
        if (find_part(item->name, &part)) {
            status = place_part(reader, part, item->content, err);
        } else if (is_parameter(reader, item->name) ||
                   (!item->is_file && !memchr(item->content.data, 0, item->content.size))) {
            status = read_field(reader, (struct kiln_field){item->name, item->content}, err);
        } else if (stray) {
            status = fail_stray_file(item->name, err);
        } else {
            stray = item;
        }
    }
    if (status != KILN_OK || !stray)
        return status;
    if (reader->out->spec.parts[KILN_PART_IMAGE].present)
        return fail_stray_file(stray->name, err);
    return place_part(reader, KILN_PART_IMAGE, stray->content, err);
}

static enum kiln_status check_parts(const struct kiln_job_spec *spec, struct kiln_error *err)
{
    for (enum kiln_part part = 0; part < KILN_PART_COUNT; part++) {
        const char *name = kiln_part_name(part);
        bool is_used = part == KILN_PART_IMAGE;
        for (uint32_t i = 0; i < spec->step_count; i++) {
            const struct kiln_op *op = kiln_op_at(spec->steps[i].op);
            bool is_required = part == KILN_PART_IMAGE || op->required_parts & KILN_PART_BIT(part);
            if (is_required && !spec->parts[part].present)
                return kiln_fail_param(err, name,
                                       "'%s' needs the part '%s'. Send a multipart form that has "
                                       "it, as with curl -F %s=@FILE.",
                                       op->name, name, name);
            is_used |= is_required || op->optional_parts & KILN_PART_BIT(part);
        }
        if (spec->parts[part].present && !is_used)
            return kiln_fail_param(err, name,
                                   "No step of this job uses the part '%s'. Leave it out.", name);
    }
    return KILN_OK;
}

static enum kiln_status check_draw(const struct kiln_job_spec *spec, struct kiln_error *err)
{
    const struct kiln_op *last = kiln_op_at(spec->steps[spec->step_count - 1].op);
    if (spec->draw && !kiln_op_is_analysis(last))
        return kiln_fail_param(err, "draw",
                               "'draw' shows the result of an analysis, and this job has none. "
                               "Leave it out.");
    return KILN_OK;
}

static enum kiln_status finish(struct reader *reader, struct kiln_error *err)
{
    struct kiln_job_spec *spec = &reader->out->spec;
    if (spec->step_count == 0)
        return kiln_fail_param(err, "ops",
                               "A pipeline needs 'ops', as a part or in the query: a JSON list of "
                               "steps, such as [{\"op\":\"resize\",\"width\":640}].");
    reader->options.draw |= spec->draw;
    reader->out->timeout_ms = (uint32_t)reader->options.timeout_ms;
    spec->accepted_formats = kiln_accept_formats(reader->call->accept);
    enum kiln_status status = kiln_job_options_apply(&reader->options, spec, err);
    if (status == KILN_OK && !spec->is_pipeline)
        status = kiln_step_check(&spec->steps[0], err);
    if (status == KILN_OK)
        status = check_draw(spec, err);
    return status == KILN_OK ? check_parts(spec, err) : status;
}

enum kiln_status kiln_job_call_check_head(const struct kiln_job_call *call,
                                          struct kiln_job_request *out, struct kiln_error *err)
{
    struct reader reader;
    return read_head(&reader, call, out, err);
}

enum kiln_status kiln_job_call_read(const struct kiln_job_call *call, struct kiln_job_request *out,
                                    struct kiln_error *err)
{
    struct reader reader;
    struct kiln_form form;
    enum kiln_status status = read_head(&reader, call, out, err);
    if (status == KILN_OK && call->body.size == 0)
        return kiln_fail_param(err, "image",
                               "The body is empty. Send the image's bytes, as with curl "
                               "--data-binary @FILE.");
    if (status == KILN_OK)
        status = kiln_form_read(call->body, call->content_type, &form, err);
    if (status == KILN_OK)
        status = form.is_form ? read_form(&reader, &form, err)
                              : place_part(&reader, KILN_PART_IMAGE, call->body, err);
    return status == KILN_OK ? finish(&reader, err) : status;
}
