#include "api/steps.h"

#include "api/json.h"
#include "api/options.h"
#include "core/base/suggest.h"

#include <stdio.h>
#include <string.h>

#define EXAMPLE "[{\"op\":\"resize\",\"width\":640},{\"op\":\"flip\"}]"

enum {
    MAX_JSON_BYTES = 64 * 1024
};

enum kiln_status kiln_step_start(struct kiln_step *step, const char *op_name,
                                 struct kiln_error *err)
{
    memset(step, 0, sizeof *step);
    if (kiln_op_find(op_name, &step->op)) {
        kiln_params_set_defaults(kiln_op_at(step->op)->params, step->args);
        return KILN_OK;
    }
    struct kiln_suggestion suggestion = {.typed = op_name};
    for (uint32_t i = 0; i < kiln_op_count(); i++)
        kiln_suggestion_offer(&suggestion, kiln_op_at(i)->name);
    kiln_fail_param(err, "op", "There is no operation '%.60s'. %s", op_name,
                    kiln_suggestion_advice(&suggestion));
    return err->status = KILN_NOT_FOUND;
}

enum kiln_status kiln_step_check(const struct kiln_step *step, struct kiln_error *err)
{
    const struct kiln_op *op = kiln_op_at(step->op);
    enum kiln_status status = kiln_params_check_required(op->params, step->args, err);
    return status == KILN_OK && op->check ? op->check(step->args, err) : status;
}

static enum kiln_status set_member(struct kiln_job_spec *spec, struct kiln_step *step,
                                   const char *name, const char *text, struct kiln_error *err)
{
    const struct kiln_op *op = kiln_op_at(step->op);
    const struct kiln_param *option = kiln_params_find(kiln_job_option_params(), name);
    if (kiln_params_find(op->params, name) || (!option && strcmp(name, "device") != 0))
        return kiln_params_set(op->params, step->args, name, text, err);
    if (strcmp(name, "draw") != 0)
        return kiln_fail_param(err, name,
                               "'%s' applies to the whole job. Give it in the query or as a form "
                               "field, beside 'ops'.",
                               name);
    struct kiln_job_options options = {0};
    enum kiln_status status = kiln_param_set(option, &options, text, err);
    if (options.draw && !kiln_op_is_analysis(op))
        return kiln_fail_param(err, name, "'draw' belongs to an analysis, which '%s' is not.",
                               op->name);
    spec->draw |= options.draw;
    return status;
}

static enum kiln_status read_step(json_t *object, struct kiln_job_spec *spec,
                                  struct kiln_step *step, struct kiln_error *err)
{
    const char *op_name = json_string_value(json_object_get(object, "op"));
    if (!op_name)
        return kiln_fail_param(err, "ops", "A step is an object with \"op\", as in " EXAMPLE ".");
    if (kiln_step_start(step, op_name, err) != KILN_OK)
        return err->status = KILN_INVALID_REQUEST;

    enum kiln_status status = KILN_OK;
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
                             : set_member(spec, step, name, (const char *)text.data, err);
    }
    kiln_bytes_free(&text);
    return status == KILN_OK ? kiln_step_check(step, err) : status;
}

static enum kiln_status append_step(json_t *object, struct kiln_job_spec *spec,
                                    struct kiln_error *err)
{
    struct kiln_step *step = &spec->steps[spec->step_count++];
    enum kiln_status status = read_step(object, spec, step, err);
    if (status == KILN_OK && spec->step_count > 1) {
        const struct kiln_op *op = kiln_op_at(step->op);
        const struct kiln_op *previous = kiln_op_at(step[-1].op);
        if (kiln_op_is_analysis(previous) && !kiln_op_is_analysis(op))
            status = kiln_fail_param(err, "ops",
                                     "'%s' follows the analysis '%s'. Put image steps first.",
                                     op->name, previous->name);
    }
    if (status != KILN_OK) {
        struct kiln_error cause = *err;
        (void)snprintf(err->detail, sizeof err->detail, "Step %u: %.380s", spec->step_count,
                       cause.detail);
    }
    return status;
}

static enum kiln_status read_list(json_t *list, uint32_t max_steps, struct kiln_job_spec *spec,
                                  struct kiln_error *err)
{
    size_t count = json_array_size(list);
    if (count == 0)
        return kiln_fail_param(err, "ops", "'ops' must be a list of steps, such as " EXAMPLE ".");
    if (count > max_steps)
        return kiln_fail_too_large(err, max_steps, count,
                                   "The pipeline has %zu steps, and the limit is %u. Split it.",
                                   count, max_steps);
    enum kiln_status status = KILN_OK;
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = append_step(json_array_get(list, i), spec, err);
    return status;
}

enum kiln_status kiln_steps_read(struct kiln_span json, uint32_t max_steps,
                                 struct kiln_job_spec *spec, struct kiln_error *err)
{
    json_t *root = NULL;
    enum kiln_status status =
        json.size > MAX_JSON_BYTES
            ? kiln_fail_too_large(err, MAX_JSON_BYTES, json.size,
                                  "'ops' has %zu bytes, and the limit is %d. Shorten it.",
                                  json.size, MAX_JSON_BYTES)
            : kiln_json_parse(json, "'ops'", &root, err);
    spec->step_count = 0;
    if (json_object_get(root, "op"))
        status = append_step(root, spec, err); /* a lone step needs no list */
    else if (root)
        status = read_list(root, KILN_MIN(max_steps, KILN_MAX_STEPS), spec, err);
    json_decref(root);
    if (status != KILN_OK && !err->param[0])
        (void)kiln_error_blame(err, "ops");
    return status;
}
