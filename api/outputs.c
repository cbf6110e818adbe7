#include "api/outputs.h"

#include "api/json.h"
#include "api/steps.h"
#include "core/base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define EXAMPLE "[{\"name\":\"small\",\"ops\":[{\"op\":\"resize\",\"width\":320}]}]"

enum kiln_status kiln_outputs_check_count(const json_t *outputs, struct kiln_error *err)
{
    size_t count = json_array_size(outputs);
    if (count == 0)
        return kiln_fail_param(err, "outputs", "'outputs' must be a list, such as " EXAMPLE ".");
    if (count <= KILN_MAX_OUTPUTS)
        return KILN_OK;
    kiln_fail_too_large(err, KILN_MAX_OUTPUTS, count,
                        "The job has %zu outputs, and the limit is %d. Split it.", count,
                        KILN_MAX_OUTPUTS);
    return kiln_error_blame(err, "outputs");
}

/* It becomes a file's name on any system, and needs no escape in a header. */
static bool is_safe_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("_-.@+", name[length])))
        length++;
    return !name[length] && length > 0 && length < KILN_OUTPUT_NAME_BYTES && !strchr(".-", name[0]);
}

/* An output without a name is called by its place in the list, from 0. */
static enum kiln_status read_name(const json_t *output, size_t index,
                                  char names[][KILN_OUTPUT_NAME_BYTES], struct kiln_error *err)
{
    const json_t *given = kiln_json_member(output, "name");
    const char *text = json_string_value(given);
    if (text && is_safe_name(text))
        (void)snprintf(names[index], KILN_OUTPUT_NAME_BYTES, "%s", text);
    else if (!given)
        (void)snprintf(names[index], KILN_OUTPUT_NAME_BYTES, "%zu", index);
    else
        return kiln_fail_param(err, "outputs",
                               "The name of output %zu must be a text of 1 to %d letters, digits "
                               "and _-.@+ that starts with no dot or dash.",
                               index, KILN_OUTPUT_NAME_BYTES - 1);
    for (size_t i = 0; i < index; i++)
        if (strcasecmp(names[i], names[index]) == 0)
            return kiln_fail_param(err, "outputs",
                                   "Two outputs are named '%s'. Give each its own name.",
                                   names[index]);
    return KILN_OK;
}

static enum kiln_status fail_unknown(const char *key, struct kiln_error *err)
{
    if (kiln_params_find(kiln_job_option_params(), key))
        return kiln_fail_param(err, key,
                               "'%s' applies to the whole job. Give it in the query or as a form "
                               "field, beside 'outputs'.",
                               key);
    struct kiln_params params = kiln_output_option_params();
    struct kiln_suggestion suggestion = {.typed = key};
    kiln_suggestion_offer(&suggestion, "name");
    kiln_suggestion_offer(&suggestion, "ops");
    for (size_t i = 0; i < params.count; i++)
        kiln_suggestion_offer(&suggestion, params.items[i].name);
    return kiln_fail_param(err, key, "There is no key '%.60s'. %s", key,
                           kiln_suggestion_advice(&suggestion));
}

static enum kiln_status read_options(json_t *output, struct kiln_job_options *options,
                                     struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    struct kiln_bytes text = {0};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(output, key, value)
    {
        if (status != KILN_OK || json_is_null(value) || strcmp(key, "name") == 0 ||
            strcmp(key, "ops") == 0)
            continue;
        const struct kiln_param *param = kiln_params_find(kiln_output_option_params(), key);
        text.size = 0;
        kiln_json_append_plain(&text, value);
        if (text.failed)
            status = kiln_fail_memory(err);
        else
            status = param ? kiln_param_set(param, options, (const char *)text.data, err)
                           : fail_unknown(key, err);
    }
    kiln_bytes_free(&text);
    return status;
}

static enum kiln_status read_output(json_t *output, const char *name,
                                    const struct kiln_output_defaults *defaults,
                                    struct kiln_builder *builder, struct kiln_error *err)
{
    struct kiln_job_options options = defaults->options;
    struct kiln_encoding encoding = {.accepted = defaults->accepted, .lists_results = true};
    json_t *ops = kiln_json_member(output, "ops");
    enum kiln_status status = read_options(output, &options, err);
    if (status == KILN_OK && ops)
        status = kiln_steps_read(ops, defaults->max_steps, defaults->chain, &options.draw, err);

    /* The job's `format` is for its pictures, and must not rule out a tensor beside them. */
    const struct kiln_op *last = kiln_chain_last_op(defaults->chain);
    if (last && last->write && !options.draw && !json_is_string(json_object_get(output, "format")))
        options.format = KILN_UNSET;
    if (status == KILN_OK)
        status = kiln_job_options_apply(&options, &encoding, err);
    return status == KILN_OK
               ? kiln_builder_add_output(builder, name, defaults->chain, &encoding, err)
               : status;
}

enum kiln_status kiln_outputs_read(json_t *outputs, const struct kiln_output_defaults *defaults,
                                   struct kiln_builder *builder, struct kiln_error *err)
{
    char names[KILN_MAX_OUTPUTS][KILN_OUTPUT_NAME_BYTES];
    uint32_t shared_steps = defaults->chain->count;
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        json_t *output = json_array_get(outputs, i);
        if (!json_is_object(output))
            return kiln_fail_param(err, "outputs", "An output is an object, as in " EXAMPLE ".");
        if (read_name(output, i, names, err) != KILN_OK)
            return err->status;
        if (read_output(output, names[i], defaults, builder, err) != KILN_OK)
            return kiln_error_name_output(err, names[i]);
        kiln_chain_truncate(defaults->chain, shared_steps);
    }
    return KILN_OK;
}
