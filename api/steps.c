#include "api/steps.h"

#include "api/options.h"

#include <stdio.h>
#include <string.h>

#define EXAMPLE "[{\"op\":\"resize\",\"width\":640},{\"op\":\"flip\"}]"

enum {
    MAX_JSON_BYTES = 64 * 1024
};

enum kiln_status kiln_steps_parse(const char *name, struct kiln_span text, json_t **out,
                                  struct kiln_error *err)
{
    *out = NULL;
    char subject[16];
    (void)snprintf(subject, sizeof subject, "'%s'", name);
    if (text.size > MAX_JSON_BYTES)
        kiln_fail_too_large(err, MAX_JSON_BYTES, text.size,
                            "%s has %zu bytes, and the limit is %d. Shorten it.", subject,
                            text.size, MAX_JSON_BYTES);
    else if (kiln_json_parse(text, subject, out, err) == KILN_OK)
        return KILN_OK;
    return kiln_error_blame(err, name);
}

static enum kiln_status set_member(struct kiln_chain *chain, bool *draw, const char *name,
                                   const char *text, struct kiln_error *err)
{
    const struct kiln_op *op = kiln_chain_last_op(chain);
    const struct kiln_param *option = kiln_params_find(kiln_job_option_params(), name);
    if (kiln_params_find(op->params, name) || !option)
        return kiln_chain_set(chain, name, text, err);
    if (strcmp(name, "draw") != 0)
        return kiln_fail_param(
            err, name,
            "'%s' applies to the whole job or output, not to one step. Give it beside 'ops'.",
            name);
    struct kiln_job_options options = {0};
    enum kiln_status status = kiln_param_set(option, &options, text, err);
    if (options.draw && !kiln_op_takes_draw(op))
        return kiln_fail_param(err, name, "'draw' belongs to an analysis, which '%s' is not.",
                               op->name);
    *draw |= options.draw;
    return status;
}

static enum kiln_status read_step(json_t *object, struct kiln_chain *chain, bool *draw,
                                  struct kiln_error *err)
{
    const char *op_name = json_string_value(json_object_get(object, "op"));
    if (!op_name)
        return kiln_fail_param(err, "ops", "A step is an object with \"op\", as in " EXAMPLE ".");
    enum kiln_status status = kiln_chain_add(chain, op_name, err);
    if (status == KILN_NOT_FOUND) /* the route exists, whatever its body names */
        return err->status = KILN_INVALID_REQUEST;

    struct kiln_bytes text = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value)
    {
        if (status != KILN_OK || strcmp(name, "op") == 0 || json_is_null(value))
            continue;
        text.size = 0;
        kiln_json_append_plain(&text, value);
        status = text.failed ? kiln_fail_memory(err)
                             : set_member(chain, draw, name, (const char *)text.data, err);
    }
    kiln_bytes_free(&text);
    return status == KILN_OK ? kiln_chain_check_last(chain, err) : status;
}

enum kiln_status kiln_steps_read(json_t *ops, uint32_t max_steps, struct kiln_chain *chain,
                                 bool *draw, struct kiln_error *err)
{
    bool is_lone = json_object_get(ops, "op") != NULL; /* a lone step needs no list */
    if (!is_lone && !json_is_array(ops))
        return kiln_fail_param(err, "ops", "'ops' must be a list of steps, such as " EXAMPLE ".");
    size_t count = is_lone ? 1 : json_array_size(ops);
    size_t total = chain->count + count;
    if (total > max_steps) {
        kiln_fail_too_large(err, max_steps, total,
                            "The pipeline has %zu steps, and the limit is %u. Split it.", total,
                            max_steps);
        return kiln_error_blame(err, "ops");
    }
    for (size_t i = 0; i < count; i++)
        if (read_step(is_lone ? ops : json_array_get(ops, i), chain, draw, err) != KILN_OK)
            return kiln_error_prefix(err, "Step %zu: ", i + 1);
    return KILN_OK;
}
