#include "core/job/recipe.h"

#include <stdlib.h>
#include <string.h>

static enum kiln_status parse_step(char *text, struct kiln_step *step, struct kiln_error *err)
{
    char *rest = NULL;
    const char *name = strtok_r(text, " ", &rest);
    if (!name || !kiln_op_find(name, &step->op))
        return kiln_fail_param(err, "ops", "A recipe names an unknown operation.");
    const struct kiln_op *op = kiln_op_at(step->op);
    kiln_params_set_defaults(op->params, step->args);

    for (char *value; (value = strtok_r(NULL, " ", &rest));) {
        const char *param = strsep(&value, "=");
        enum kiln_status status =
            kiln_params_set(op->params, step->args, param, value ? value : "", err);
        if (status != KILN_OK)
            return status;
    }
    enum kiln_status status = kiln_params_check_required(op->params, step->args, err);
    return status == KILN_OK && op->check ? op->check(step->args, err) : status;
}

static enum kiln_status describe(const struct kiln_recipe *recipe, struct kiln_job_spec *spec,
                                 struct kiln_bytes *body, struct kiln_error *err)
{
    spec->limits = KILN_DEFAULT_LIMITS;
    spec->limits.max_pixels *= 2; /* room to outgrow the largest textures */
    spec->format = recipe->format;
    spec->quality = 85;
    spec->background = (struct kiln_color){255, 255, 255, 255};
    spec->exact = true;
    spec->draw = recipe->draw;
    for (int part = 0; part < KILN_PART_COUNT; part++) {
        struct kiln_span file = recipe->parts[part];
        spec->parts[part] = (struct kiln_extent){body->size, file.size, file.data != NULL};
        kiln_bytes_append(body, file.data, file.size);
    }

    char *text = strdup(recipe->steps);
    enum kiln_status status = text && !body->failed ? KILN_OK : kiln_fail_memory(err);
    for (char *rest = text; status == KILN_OK && rest && spec->step_count < KILN_MAX_STEPS;)
        status = parse_step(strsep(&rest, "|"), &spec->steps[spec->step_count++], err);
    spec->is_pipeline = spec->step_count > 1;
    free(text);
    return status;
}

enum kiln_status kiln_recipe_run(struct kiln_stream *stream, const struct kiln_recipe *recipe,
                                 struct kiln_bytes *reply, struct kiln_job_result *result)
{
    *result = (struct kiln_job_result){0};
    struct kiln_error *err = &result->error;
    struct kiln_job_spec *spec = calloc(1, sizeof *spec);
    struct kiln_bytes body = {0};
    struct kiln_job *job = NULL;
    if (!spec)
        return kiln_fail_memory(err);
    if (describe(recipe, spec, &body, err) == KILN_OK &&
        kiln_job_create(stream, spec, kiln_bytes_span(&body), &job, err) == KILN_OK) {
        kiln_job_run(job);
        *result = *kiln_job_result(job);
        kiln_bytes_append(reply, kiln_job_reply(job).data, kiln_job_reply(job).size);
        if (reply->failed)
            kiln_fail_memory(err);
    }
    kiln_job_destroy(&job);
    kiln_bytes_free(&body);
    free(spec);
    return err->status;
}
