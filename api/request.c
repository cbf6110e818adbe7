#include "api/request.h"

#include "api/accept.h"
#include "api/batch/tar.h"
#include "api/multipart.h"
#include "api/outputs.h"
#include "api/steps.h"
#include "core/base/suggest.h"
#include "core/device/driver.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_VALUE_BYTES = 1024
};

struct request_reader {
    const struct kiln_job_call *call;
    struct kiln_job_request *out;
    struct kiln_bytes options;       /* struct kiln_job_options */
    struct kiln_params op_params;    /* none for a pipeline */
    struct kiln_params batch_params; /* fewer for a pipeline, and none for an operation */
    struct kiln_batch_options batch_options;
    json_t *outputs;
    bool a_step_draws;
    struct kiln_builder builder;
    struct kiln_chain chain;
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

static struct kiln_job_options *options_of(const struct request_reader *reader)
{
    return (struct kiln_job_options *)reader->options.data;
}

static const char *route_name(const struct kiln_job_call *call)
{
    if (call->op)
        return call->op;
    return call->is_batch ? "batch" : "pipeline";
}

static bool is_json_field(const struct request_reader *reader, const char *name)
{
    return !reader->call->op && (strcmp(name, "ops") == 0 || strcmp(name, "outputs") == 0);
}

static bool is_parameter(const struct request_reader *reader, const char *name)
{
    return kiln_params_find(reader->op_params, name) ||
           kiln_params_find(reader->batch_params, name) ||
           kiln_params_find(kiln_job_option_params(), name) || is_json_field(reader, name);
}

static enum kiln_status fail_unknown(const struct request_reader *reader, const char *name,
                                     struct kiln_error *err)
{
    enum kiln_part part;
    if (find_part(name, &part))
        return kiln_fail_param(err, name,
                               "'%s' must be a part of a multipart form, as with curl -F %s=@FILE.",
                               name, name);
    if (strcmp(name, "ops") == 0 || strcmp(name, "outputs") == 0)
        return kiln_fail_param(err, name, "'%s' belongs to /v1/pipeline. Send the job there.",
                               name);
    if (kiln_params_find(kiln_batch_option_params(), name))
        return kiln_fail_param(err, name, "'%s' belongs to /v1/batch. Send the job there.", name);
    struct kiln_suggestion suggestion = {.typed = name};
    const struct kiln_params tables[] = {reader->op_params, reader->batch_params,
                                         kiln_job_option_params()};
    if (!reader->call->op) {
        kiln_suggestion_offer(&suggestion, "ops");
        kiln_suggestion_offer(&suggestion, "outputs");
    }
    for (size_t table = 0; table < KILN_COUNT(tables); table++)
        for (size_t i = 0; i < tables[table].count; i++)
            kiln_suggestion_offer(&suggestion, tables[table].items[i].name);
    kiln_suggestion_offer(&suggestion, KILN_SOURCE_FIELD);
    return kiln_fail_param(err, name, "'%s' has no parameter '%.60s'. %s", route_name(reader->call),
                           name, kiln_suggestion_advice(&suggestion));
}

static enum kiln_status read_device(const struct request_reader *reader, struct kiln_error *err)
{
    struct kiln_job_request *out = reader->out;
    const char *text = kiln_text_chars(&options_of(reader)->device);
    char id[sizeof out->device] = "";
    for (size_t i = 0; text[i] && i < sizeof id - 1; i++)
        id[i] = (char)tolower((unsigned char)text[i]);
    if (!id[0] || strcmp(id, "auto") == 0)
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

static enum kiln_status set_parameter(struct request_reader *reader, const char *name,
                                      const char *text, struct kiln_error *err)
{
    const struct kiln_param *of_batch = kiln_params_find(reader->batch_params, name);
    if (of_batch)
        return kiln_param_set(of_batch, &reader->batch_options, text, err);
    const struct kiln_param *own = kiln_params_find(reader->op_params, name);
    const struct kiln_param *option = kiln_params_find(kiln_job_option_params(), name);
    if (!own)
        return kiln_args_set(kiln_job_option_params(), &reader->options, name, text, err);

    /* An operation's own colour, if it is opaque, also goes under what stays transparent. */
    struct kiln_job_options options = *options_of(reader);
    if (option && option->type == KILN_PARAM_COLOR &&
        kiln_param_set(option, &options, text, err) == KILN_OK && options.background.alpha == 255)
        *options_of(reader) = options;
    return kiln_chain_set(&reader->chain, name, text, err);
}

/* `outputs` is kept and read last, as it builds on `ops` and on options that may follow it. */
static enum kiln_status read_json_field(struct request_reader *reader, struct kiln_field field,
                                        struct kiln_error *err)
{
    json_t *root = NULL;
    enum kiln_status status = kiln_steps_parse(field.name, field.value, &root, err);
    if (status != KILN_OK)
        return status;
    if (strcmp(field.name, "outputs") == 0) {
        reader->outputs = root;
        return kiln_outputs_check_count(root, err);
    }
    status =
        kiln_steps_read(root, reader->call->max_steps, &reader->chain, &reader->a_step_draws, err);
    json_decref(root);
    return status;
}

static const struct kiln_field *find_earlier(const struct request_reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->seen_count; i++)
        if (strcmp(reader->seen[i].name, name) == 0)
            return &reader->seen[i];
    return NULL;
}

static enum kiln_status check_repeat(struct kiln_span earlier, struct kiln_field field,
                                     struct kiln_error *err)
{
    if (earlier.size == field.value.size &&
        (earlier.size == 0 || memcmp(earlier.data, field.value.data, earlier.size) == 0))
        return KILN_OK;
    return kiln_fail_param(err, field.name, "'%s' has two different values. Give it once.",
                           field.name);
}

static enum kiln_status read_field(struct request_reader *reader, struct kiln_field field,
                                   struct kiln_error *err)
{
    if (strcmp(field.name, KILN_SOURCE_FIELD) == 0)
        return kiln_uploads_add_url(&reader->out->sources, field.value, err);
    if (!is_parameter(reader, field.name))
        return fail_unknown(reader, field.name, err);
    const struct kiln_field *earlier = find_earlier(reader, field.name);
    if (earlier)
        return check_repeat(earlier->value, field, err);
    if (reader->seen_count < KILN_COUNT(reader->seen))
        reader->seen[reader->seen_count++] = field;
    if (is_json_field(reader, field.name))
        return read_json_field(reader, field, err);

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

/* Close the reader whatever the outcome. */
static enum kiln_status read_head(struct request_reader *reader, const struct kiln_job_call *call,
                                  struct kiln_job_request *out, struct kiln_error *err)
{
    /* The lists are large and mostly unused, so only their counts are cleared. */
    memset(reader, 0, offsetof(struct request_reader, chain.steps));
    reader->seen_count = 0;
    reader->call = call;
    reader->out = out;
    *out = (struct kiln_job_request){0};
    enum kiln_status status = kiln_args_start(kiln_job_option_params(), &reader->options, err);
    if (status != KILN_OK)
        return status;
    options_of(reader)->timeout_ms = (int32_t)call->default_timeout_ms;
    if (call->op && (status = kiln_chain_add(&reader->chain, call->op, err)) == KILN_OK)
        reader->op_params = kiln_chain_last_op(&reader->chain)->params;
    if (!call->op)
        reader->batch_params =
            call->is_batch ? kiln_batch_option_params() : kiln_pipeline_option_params();
    for (size_t i = 0; i < call->query_count && status == KILN_OK; i++)
        status = read_field(reader, call->query[i], err);
    return status;
}

static void close_reader(struct request_reader *reader)
{
    kiln_bytes_free(&reader->options);
    json_decref(reader->outputs);
    kiln_builder_destroy(&reader->builder);
    kiln_chain_truncate(&reader->chain, 0);
}

static enum kiln_status place_part(struct request_reader *reader, enum kiln_part part,
                                   struct kiln_span content, struct kiln_error *err)
{
    const char *name = kiln_part_name(part);
    bool is_repeat = kiln_builder_has_part(&reader->builder, part);
    if (is_repeat && part != KILN_PART_NEXT)
        return kiln_fail_param(err, name, "The form has two parts named '%s'. Send one%s.", name,
                               part == KILN_PART_IMAGE ? ", or send them to /v1/batch" : "");
    if (content.size == 0)
        return kiln_fail_param(err, name,
                               "The part '%s' is empty. Send a file's bytes, as with curl -F "
                               "%s=@FILE.",
                               name, name);
    struct kiln_extent extent = {(uint64_t)(content.data - reader->call->body.data), content.size};
    if (is_repeat)
        return kiln_builder_add_frame(&reader->builder, extent, err);
    kiln_builder_add_part(&reader->builder, part, extent);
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
static bool is_left_blank(const struct request_reader *reader, const struct kiln_form_part *item)
{
    if (item->content.size > 0 || item->is_file ||
        strcmp(item->name, kiln_part_name(KILN_PART_IMAGE)) == 0)
        return false;
    const struct kiln_param *param = kiln_params_find(reader->op_params, item->name);
    if (!param)
        param = kiln_params_find(kiln_job_option_params(), item->name);
    if (!param)
        param = kiln_params_find(reader->batch_params, item->name);
    enum kiln_part part;
    return param ? param->type != KILN_PARAM_BOOL
                 : is_parameter(reader, item->name) || find_part(item->name, &part);
}

static enum kiln_status read_form(struct request_reader *reader, const struct kiln_form *form,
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
        } else if (reader->call->is_batch) {
            status = kiln_fail_param(err, item->name[0] ? item->name : "body",
                                     "A batch has no part '%s'. Name each image's part 'image', or "
                                     "send a tar as the whole body.",
                                     item->name);
        } else if (stray) {
            status = fail_stray_file(item->name, err);
        } else {
            stray = item;
        }
    }
    if (status != KILN_OK || !stray)
        return status;
    if (kiln_builder_has_part(&reader->builder, KILN_PART_IMAGE))
        return fail_stray_file(stray->name, err);
    return place_part(reader, KILN_PART_IMAGE, stray->content, err);
}

static enum kiln_status add_only_output(struct request_reader *reader,
                                        const struct kiln_output_defaults *defaults,
                                        struct kiln_error *err)
{
    if (reader->chain.count == 0)
        return kiln_fail_param(err, "ops",
                               "A %s needs 'ops' or 'outputs', as a part or in the query. "
                               "'ops' is a JSON list of steps, such as "
                               "[{\"op\":\"resize\",\"width\":640}].",
                               route_name(reader->call));
    struct kiln_encoding encoding = {.accepted = defaults->accepted,
                                     .lists_results = !reader->call->op};
    enum kiln_status status = kiln_job_options_apply(&defaults->options, &encoding, err);
    if (status == KILN_OK && reader->call->op)
        status = kiln_chain_check_last(&reader->chain, err);
    return status == KILN_OK
               ? kiln_builder_add_output(&reader->builder, "", &reader->chain, &encoding, err)
               : status;
}

/* A stack is made of npy arrays, one for each image. */
static enum kiln_status prepare_stack(const struct request_reader *reader,
                                      struct kiln_job_options *options, struct kiln_error *err)
{
    const struct kiln_op *last = kiln_chain_last_op(&reader->chain);
    if (reader->outputs)
        return kiln_fail_param(
            err, "stack", "'stack' gives one array, so it takes no 'outputs'. Use 'ops' alone.");
    if (options->format != KILN_UNSET && options->format != KILN_FORMAT_NPY)
        return kiln_fail_param(err, "format", "'stack' always gives npy. Leave 'format' out.");
    if (last && (last->write ? last->format != KILN_FORMAT_NPY
                             : kiln_op_is_analysis(last) && !options->draw))
        return kiln_fail_param(err, "stack",
                               "'stack' joins arrays, and '%s' gives none. Leave one of them out.",
                               last->name);
    options->format = KILN_FORMAT_NPY;
    return KILN_OK;
}

/* Each part of a form has its transform in a header. */
static enum kiln_packaging packaging_of_several(const struct request_reader *reader)
{
    if (!kiln_accept_prefers(reader->call->accept, KILN_TAR_MEDIA_TYPE, KILN_FORM_MEDIA_TYPE))
        return KILN_PACKAGING_FORM;
    return reader->batch_options.transforms ? KILN_PACKAGING_TAR_WITH_TRANSFORMS
                                            : KILN_PACKAGING_TAR;
}

static enum kiln_status build(struct request_reader *reader, struct kiln_error *err)
{
    const struct kiln_job_call *call = reader->call;
    struct kiln_job_request *out = reader->out;
    struct kiln_output_defaults defaults = {&reader->chain, call->max_steps, *options_of(reader),
                                            kiln_accept_formats(call->accept)};
    defaults.options.draw |= reader->a_step_draws;
    out->timeout_ms = (uint32_t)defaults.options.timeout_ms;
    if (call->max_timeout_ms > 0)
        out->timeout_ms = KILN_MIN(out->timeout_ms, call->max_timeout_ms);
    reader->builder.lenient = defaults.options.lenient;
    reader->builder.alpha = kiln_wish_of(defaults.options.alpha);
    out->stacks = reader->batch_options.stack;
    out->stacks_transforms = out->stacks && reader->batch_options.transforms;
    if (out->stacks && prepare_stack(reader, &defaults.options, err) != KILN_OK)
        return err->status;
    if (reader->outputs || (call->is_batch && !out->stacks))
        out->packaging = packaging_of_several(reader);
    enum kiln_status status =
        reader->outputs ? kiln_outputs_read(reader->outputs, &defaults, &reader->builder, err)
                        : add_only_output(reader, &defaults, err);
    return status == KILN_OK ? kiln_builder_finish(&reader->builder, &call->limits,
                                                   defaults.options.exact, &out->spec, err)
                             : status;
}

enum kiln_status kiln_job_call_check_head(const struct kiln_job_call *call,
                                          struct kiln_job_request *out, struct kiln_error *err)
{
    struct request_reader reader;
    enum kiln_status status = read_head(&reader, call, out, err);
    if (status == KILN_OK)
        status = read_device(&reader, err);
    close_reader(&reader);
    kiln_job_request_destroy(out);
    return status;
}

static enum kiln_status read_job_body(struct request_reader *reader, struct kiln_error *err)
{
    const struct kiln_job_call *call = reader->call;
    struct kiln_uploads *sources = &reader->out->sources;
    struct kiln_form form;
    if (call->body.size == 0 && sources->count > 0)
        return KILN_OK;
    if (call->body.size == 0)
        return kiln_fail_param(err, "image",
                               "The body is empty. Send the image's bytes, as with curl "
                               "--data-binary @FILE.");
    if (kiln_form_read_batch(call->body, call->content_type, &form, NULL, sources, err) != KILN_OK)
        return err->status;
    return form.is_form ? read_form(reader, &form, err)
                        : place_part(reader, KILN_PART_IMAGE, call->body, err);
}

static enum kiln_status read_batch_body(struct request_reader *reader, struct kiln_error *err)
{
    const struct kiln_job_call *call = reader->call;
    struct kiln_uploads *uploads = &reader->out->uploads;
    struct kiln_form form;
    enum kiln_status status = kiln_form_read_batch(call->body, call->content_type, &form, uploads,
                                                   &reader->out->sources, err);
    if (status == KILN_OK && call->body.size > 0)
        status =
            form.is_form ? read_form(reader, &form, err) : kiln_tar_read(call->body, uploads, err);
    if (status != KILN_OK || reader->out->sources.count > 0)
        return status;
    if (uploads->count == 0)
        return kiln_fail_param(err, "image",
                               "The batch has no image. Send a tar, or a part named 'image' for "
                               "each, as with curl -F image=@FILE.");
    kiln_builder_add_part(&reader->builder, KILN_PART_IMAGE, kiln_uploads_extents(uploads)[0]);
    return KILN_OK;
}

/* Stands in for the image, so that the job can be checked before anything is fetched. */
static enum kiln_status await_sources(struct request_reader *reader, struct kiln_error *err)
{
    if (kiln_builder_has_part(&reader->builder, KILN_PART_IMAGE) || reader->out->uploads.count > 0)
        return kiln_fail_param(err, KILN_SOURCE_FIELD,
                               "'source' takes the place of an upload. Send one or the other.");
    if (reader->out->sources.count > 1 && !reader->call->is_batch)
        return kiln_fail_param(err, KILN_SOURCE_FIELD,
                               "A job takes one 'source'. Send several to /v1/batch.");
    kiln_builder_add_part(&reader->builder, KILN_PART_IMAGE, (struct kiln_extent){0});
    return KILN_OK;
}

enum kiln_status kiln_job_call_read(const struct kiln_job_call *call, struct kiln_job_request *out,
                                    struct kiln_error *err)
{
    struct request_reader reader;
    enum kiln_status status = read_head(&reader, call, out, err);
    if (status == KILN_OK)
        status = call->is_batch ? read_batch_body(&reader, err) : read_job_body(&reader, err);
    if (status == KILN_OK && out->sources.count > 0)
        status = await_sources(&reader, err);
    if (status == KILN_OK)
        status = read_device(&reader, err);
    if (status == KILN_OK)
        status = build(&reader, err);
    close_reader(&reader);
    if (status != KILN_OK)
        kiln_job_request_destroy(out);
    return status;
}

void kiln_job_request_place_source(struct kiln_job_request *request, uint64_t bytes)
{
    struct kiln_input *image = (struct kiln_input *)kiln_spec_inputs(request->spec);
    image->extent = (struct kiln_extent){0, bytes};
}

void kiln_job_request_destroy(struct kiln_job_request *request)
{
    free(request->spec);
    request->spec = NULL;
    kiln_uploads_destroy(&request->uploads);
    kiln_uploads_destroy(&request->sources);
}
