#include "api/openapi/jobs.h"

#include "api/describe.h"
#include "api/options.h"
#include "api/package.h"
#include "core/ops/op.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    NAME_BYTES = 64
};

json_t *kiln_openapi_ref(const char *section, const char *name)
{
    return json_pack("{so}", "$ref", json_sprintf("#/components/%s/%s", section, name));
}

json_t *kiln_openapi_section(json_t *document, const char *section)
{
    return json_object_get(json_object_get(document, "components"), section);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Consumes both values, like kiln_json_push. */
static json_t *put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* "pyr_down" and "Step" give "PyrDownStep". */
static const char *schema_name(char out[NAME_BYTES], const json_t *op, const char *suffix)
{
    const char *name = text_of(op, "name");
    size_t length = 0;
    for (size_t i = 0; name[i] && length < NAME_BYTES - 1; i++)
        if (name[i] != '_')
            out[length++] = (char)(i == 0 || name[i - 1] == '_' ? toupper(name[i]) : name[i]);
    (void)snprintf(out + length, NAME_BYTES - length, "%s", suffix);
    return out;
}

static json_t *value_schema(const json_t *param)
{
    const char *type = text_of(param, "type");
    bool is_list = strcmp(type, "numbers") == 0;
    bool is_color = strcmp(type, "color") == 0;
    if (is_color || strcmp(type, "choice") == 0)
        type = "string";
    json_t *schema =
        json_pack("{ss ss* sO* sO* sO* sO*}", "type", is_list ? "number" : type, "format",
                  is_color ? "color" : NULL, "enum", json_object_get(param, "choices"), "minimum",
                  json_object_get(param, "min"), "maximum", json_object_get(param, "max"),
                  "default", json_object_get(param, "default"));
    if (!is_list)
        return schema;
    return json_pack("{ss so sO sO}", "type", "array", "items", schema, "minItems",
                     json_object_get(param, "min_count"), "maxItems",
                     json_object_get(param, "max_count"));
}

static json_t *query_parameter(const json_t *param)
{
    bool is_list = strcmp(text_of(param, "type"), "numbers") == 0;
    return json_pack("{ss ss ss sO so* so}", "name", text_of(param, "name"), "in", "query",
                     "description", text_of(param, "description"), "required",
                     json_object_get(param, "required"), "explode", is_list ? json_false() : NULL,
                     "schema", value_schema(param));
}

/* An object with a member for each of the parameters or parts, after those of `properties`. */
static json_t *object_schema(json_t *properties, json_t *required, const json_t *members,
                             json_t *(*describe)(const json_t *member))
{
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        properties = put(properties, text_of(member, "name"), describe(member));
        if (json_is_true(json_object_get(member, "required")))
            required = kiln_json_push(required, json_string(text_of(member, "name")));
    }
    return json_pack("{ss so so}", "type", "object", "properties", properties, "required",
                     required);
}

static json_t *step_member(const json_t *param)
{
    json_t *schema = value_schema(param);
    json_t *word = json_object_get(param, "word");
    if (word)
        schema = json_pack("{s[o{ss s[O]}]}", "oneOf", schema, "type", "string", "enum", word);
    return put(schema, "description", json_string(text_of(param, "description")));
}

static json_t *form_member(const json_t *part)
{
    if (json_object_get(part, "max_count"))
        return kiln_openapi_ref("schemas", "NextFrames");
    bool is_points = strcmp(text_of(part, "name"), kiln_part_name(KILN_PART_POINTS)) == 0;
    return kiln_openapi_ref("schemas", is_points ? "PointsFile" : "ImageFile");
}

static bool is_analysis(const json_t *op)
{
    return strcmp(text_of(op, "kind"), "analysis") == 0;
}

static json_t *step_schema(const json_t *op)
{
    json_t *properties =
        json_pack("{s{ss ss}}", "op", "type", "string", "const", text_of(op, "name"));
    if (is_analysis(op))
        properties = put(properties, "draw", json_pack("{ss}", "type", "boolean"));
    json_t *schema = object_schema(properties, json_pack("[s]", "op"),
                                   json_object_get(op, "params"), step_member);
    return put(put(schema, "description", json_string(text_of(op, "summary"))),
               "additionalProperties", json_false());
}

// NOLINTBEGIN(misc-no-recursion): as deep as the constant tables nest
static json_t *field_schema(const json_t *field);

/* An object that has these fields, after the members of `properties`. */
static json_t *record_schema(json_t *properties, json_t *required, const json_t *fields)
{
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (!json_object_get(json_array_get(fields, i), "optional"))
            required =
                kiln_json_push(required, json_string(text_of(json_array_get(fields, i), "name")));
    return object_schema(properties, required, fields, field_schema);
}

static json_t *field_schema(const json_t *field)
{
    const json_t *fields = json_object_get(field, "fields");
    const json_t *items = json_object_get(field, "items");
    json_t *schema =
        fields ? record_schema(json_object(), json_array(), fields) : value_schema(field);
    if (items)
        schema = put(schema, "items", field_schema(items));
    const char *description = text_of(field, "description");
    return description ? put(schema, "description", json_string(description)) : schema;
}
// NOLINTEND(misc-no-recursion)

static json_t *result_schema(const json_t *op)
{
    json_t *properties = json_pack("{s{ss} s{ss} s{ss}}", "op", "const", text_of(op, "name"),
                                   "width", "type", "integer", "height", "type", "integer");
    return record_schema(properties, json_pack("[ss]", "width", "height"),
                         json_object_get(op, "results"));
}

static json_t *request_body(const json_t *op)
{
    json_t *form =
        object_schema(json_object(), json_array(), json_object_get(op, "parts"), form_member);
    json_t *required = json_object_get(form, "required");
    (void)json_array_remove(required, 0); /* the image, which `source` can stand in for */
    bool needs_form = json_array_size(required) > 0;
    json_t *content = needs_form ? json_object()
                                 : json_pack("{s{so}}", "application/octet-stream", "schema",
                                             kiln_openapi_ref("schemas", "ImageFile"));
    return json_pack("{sb so}", "required", needs_form, "content",
                     put(content, "multipart/form-data", json_pack("{so}", "schema", form)));
}

static bool takes_option(const json_t *op, const char *name)
{
    const json_t *params = json_object_get(op, "params");
    for (size_t i = 0; i < json_array_size(params); i++)
        if (strcmp(text_of(json_array_get(params, i), "name"), name) == 0)
            return false;
    return !op || json_is_true(json_object_get(op, "takes_draw")) || strcmp(name, "draw") != 0;
}

/* Those of the operation, or of a pipeline or batch if it is NULL; then the options; then the
 * pattern's. */
static json_t *list_parameters(const json_t *op, const json_t *options, json_t *pattern)
{
    json_t *list = json_array();
    const json_t *params = json_object_get(op, "params");
    for (size_t i = 0; i < json_array_size(params); i++)
        list = kiln_json_push(list, query_parameter(json_array_get(params, i)));
    if (!op) {
        list = kiln_json_push(list, kiln_openapi_ref("parameters", "ops"));
        list = kiln_json_push(list, kiln_openapi_ref("parameters", "outputs"));
    }
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *name = text_of(json_array_get(options, i), "name");
        if (takes_option(op, name))
            list = kiln_json_push(list, kiln_openapi_ref("parameters", name));
    }
    const json_t *headers = json_object_get(pattern, "parameters");
    for (size_t i = 0; i < json_array_size(headers); i++)
        list = kiln_json_push(list, json_incref(json_array_get(headers, i)));
    return list;
}

/* `result` names the schema of a JSON reply. */
static json_t *success(json_t *document, const char *result)
{
    json_t *image = json_object_get(kiln_openapi_section(document, "responses"), "Image");
    json_t *content =
        put(json_pack("{s{so}}", "application/json", "schema", kiln_openapi_ref("schemas", result)),
            "image/*", json_object());
    return json_pack("{ss sO so}", "description", "The result, or a picture if the job gives one.",
                     "headers", json_object_get(image, "headers"), "content",
                     put(content, "application/x-npy", json_object()));
}

static json_t *op_path(json_t *document, const json_t *op, const json_t *options, json_t *pattern)
{
    char name[NAME_BYTES];
    json_t *reply = is_analysis(op) ? success(document, schema_name(name, op, "Result"))
                                    : kiln_openapi_ref("responses", "Image");
    return json_pack(
        "{s{ss s[s] ss ss* sO sO so so so}}", "post", "operationId", text_of(op, "name"), "tags",
        is_analysis(op) ? "Analyses" : "Image operations", "summary", text_of(op, "summary"),
        "description", text_of(op, "details"), "x-key", json_object_get(pattern, "x-key"),
        "x-errors", json_object_get(pattern, "x-errors"), "parameters",
        list_parameters(op, options, pattern), "requestBody", request_body(op), "responses",
        put(json_copy(json_object_get(pattern, "responses")), "200", reply));
}

/* Adds the operation's schema of one kind, "Step" or "Result", and makes it a choice of that. */
static bool add_schema(json_t *schemas, const json_t *op, const char *union_name, json_t *schema)
{
    char name[NAME_BYTES];
    return json_object_set_new(schemas, schema_name(name, op, union_name), schema) == 0 &&
           json_array_append_new(json_object_get(json_object_get(schemas, union_name), "oneOf"),
                                 kiln_openapi_ref("schemas", name)) == 0;
}

static bool add_op(json_t *document, const json_t *op, const json_t *options, json_t *pattern)
{
    json_t *schemas = kiln_openapi_section(document, "schemas");
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, "/v1/ops/%s", text_of(op, "name"));
    return json_object_set_new(json_object_get(document, "paths"), name,
                               op_path(document, op, options, pattern)) == 0 &&
           add_schema(schemas, op, "Step", step_schema(op)) &&
           (!is_analysis(op) || add_schema(schemas, op, "Result", result_schema(op)));
}

/* To the parameters, and to the schema of an output if that can set it. */
static bool add_option(json_t *document, const json_t *option)
{
    const char *name = text_of(option, "name");
    if (json_object_set_new(kiln_openapi_section(document, "parameters"), name,
                            query_parameter(option)) != 0)
        return false;
    if (!kiln_params_find(kiln_output_option_params(), name))
        return true;
    json_t *output = json_object_get(kiln_openapi_section(document, "schemas"), "Output");
    json_t *member = step_member(option);
    (void)json_object_del(member, "default"); /* which is the job's value */
    return json_object_set_new(json_object_get(output, "properties"), name, member) == 0;
}

static json_t *post_of(json_t *document, const char *path)
{
    return json_object_get(json_object_get(json_object_get(document, "paths"), path), "post");
}

static bool complete_pipeline(json_t *document, json_t *pipeline, const json_t *options)
{
    json_t *reply = success(document, "Results");
    json_t *content = json_object_get(reply, "content");
    return json_object_set_new(json_object_get(pipeline, "responses"), "200", reply) == 0 &&
           json_object_set_new(content, KILN_FORM_MEDIA_TYPE, json_object()) == 0 &&
           json_object_set_new(content, KILN_TAR_MEDIA_TYPE, json_object()) == 0 &&
           json_object_set_new(pipeline, "parameters", list_parameters(NULL, options, pipeline)) ==
               0;
}

bool kiln_openapi_add_jobs(json_t *document, uint32_t default_timeout_ms)
{
    json_t *catalogue = kiln_describe_ops(default_timeout_ms);
    const json_t *ops = json_object_get(catalogue, "ops");
    const json_t *options = json_object_get(catalogue, "options");
    json_t *pipeline = post_of(document, "/v1/pipeline");
    json_t *batch = post_of(document, "/v1/batch");
    bool ok = catalogue != NULL;
    for (size_t i = 0; i < json_array_size(options) && ok; i++)
        ok = add_option(document, json_array_get(options, i));
    for (size_t i = 0; i < json_array_size(ops) && ok; i++)
        ok = add_op(document, json_array_get(ops, i), options, pipeline);
    ok = ok && complete_pipeline(document, pipeline, options) &&
         json_object_set_new(batch, "parameters", list_parameters(NULL, options, batch)) == 0;
    json_decref(catalogue);
    return ok;
}
