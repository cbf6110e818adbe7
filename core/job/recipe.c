#include "core/job/recipe.h"

#include <stdlib.h>
#include <string.h>

#include "core/job/builder.h"

static enum kiln_status parse_step(char *text, struct kiln_chain *chain, struct kiln_error *err)
{
    char *rest = NULL;
    const char *name = strtok_r(text, " ", &rest);
    enum kiln_status status = kiln_chain_add(chain, name ? name : "", err);
    for (char *value; status == KILN_OK && (value = strtok_r(NULL, " ", &rest));) {
        const char *param = strsep(&value, "=");
        status = kiln_chain_set(chain, param, value ? value : "", err);
    }
    return status == KILN_OK ? kiln_chain_check_last(chain, err) : status;
}

static enum kiln_status parse_steps(const char *steps, struct kiln_chain *chain,
                                    struct kiln_error *err)
{
    char *text = strdup(steps);
    enum kiln_status status = text ? KILN_OK : kiln_fail_memory(err);
    for (char *rest = text; status == KILN_OK && rest;)
        status = parse_step(strsep(&rest, "|"), chain, err);
    free(text);
    return status;
}

/* Parts that no step takes are left out, so that one set of files can serve many recipes. */
static void add_parts(const struct kiln_recipe *recipe, const struct kiln_chain *chain,
                      struct kiln_builder *builder, struct kiln_bytes *body)
{
    uint32_t taken = 0;
    for (uint32_t i = 0; i < chain->count; i++)
        taken |= kiln_op_parts(kiln_op_at(chain->steps[i].op));
    for (enum kiln_part part = 0; part < KILN_PART_COUNT; part++) {
        struct kiln_span file = recipe->parts[part];
        if (file.data && (taken & KILN_PART_BIT(part))) {
            kiln_builder_add_part(builder, part, (struct kiln_extent){body->size, file.size});
            kiln_bytes_append(body, file.data, file.size);
        }
    }
}

static enum kiln_status add_later_frames(const struct kiln_recipe *recipe,
                                         struct kiln_builder *builder, struct kiln_bytes *body,
                                         struct kiln_error *err)
{
    for (uint32_t i = 0; i < recipe->later_count; i++) {
        struct kiln_span file = recipe->later_frames[i];
        if (kiln_builder_add_frame(builder, (struct kiln_extent){body->size, file.size}, err) !=
            KILN_OK)
            return err->status;
        kiln_bytes_append(body, file.data, file.size);
    }
    return KILN_OK;
}

enum kiln_status kiln_recipe_build(const struct kiln_recipe *recipe, struct kiln_job_spec **spec,
                                   struct kiln_bytes *body, struct kiln_error *err)
{
    *spec = NULL;
    struct kiln_builder builder = {.alpha = recipe->has_band ? KILN_WISH_NO : KILN_WISH_YES};
    struct kiln_chain chain = {0};
    enum kiln_status status = parse_steps(recipe->steps, &chain, err);
    add_parts(recipe, &chain, &builder, body);
    if (status == KILN_OK)
        status = add_later_frames(recipe, &builder, body, err);

    struct kiln_limits limits = KILN_DEFAULT_LIMITS;
    limits.max_pixels *= 2; /* room to outgrow the largest textures */
    struct kiln_encoding encoding = {.format = recipe->format,
                                     .background = {255, 255, 255, 255},
                                     .draw = recipe->draw,
                                     .lists_results = chain.count > 1};
    if (status == KILN_OK && body->failed)
        status = kiln_fail_memory(err);
    if (status == KILN_OK)
        status = kiln_builder_add_output(&builder, "", &chain, &encoding, err);
    if (status == KILN_OK)
        status = kiln_builder_finish(&builder, &limits, true, spec, err);
    kiln_chain_truncate(&chain, 0);
    kiln_builder_destroy(&builder);
    return status;
}

enum kiln_status kiln_recipe_run(struct kiln_stream *stream, const struct kiln_recipe *recipe,
                                 struct kiln_bytes *file, struct kiln_job_result *result)
{
    *result = (struct kiln_job_result){0};
    struct kiln_error *err = &result->error;
    struct kiln_job_spec *spec = NULL;
    struct kiln_bytes body = {0};
    struct kiln_job *job = NULL;
    if (kiln_recipe_build(recipe, &spec, &body, err) == KILN_OK &&
        kiln_job_create(stream, &kiln_direct_codec_calls, spec, kiln_bytes_span(&body),
                        KILN_NO_JOB_BOUNDS, &job, err) == KILN_OK) {
        kiln_job_run(job);
        *result = *kiln_job_result(job);
    }
    if (job && err->status == KILN_OK) {
        struct kiln_job_reply reply;
        kiln_job_reply(job, &reply);
        for (uint32_t i = 1; i < reply.count; i++) /* all but the entries */
            kiln_bytes_append(file, reply.pieces[i].data, reply.pieces[i].size);
        if (file->failed)
            kiln_fail_memory(err);
    }
    kiln_job_destroy(&job);
    kiln_bytes_free(&body);
    free(spec);
    return err->status;
}
