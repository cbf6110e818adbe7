#include "core/job/chain.h"

#include "core/base/suggest.h"

static enum kiln_status fail_unknown(const char *op_name, struct kiln_error *err)
{
    struct kiln_suggestion suggestion = {.typed = op_name};
    for (uint32_t i = 0; i < kiln_op_count(); i++)
        kiln_suggestion_offer(&suggestion, kiln_op_at(i)->name);
    kiln_fail_param(err, "op", "There is no operation '%.60s'. %s", op_name,
                    kiln_suggestion_advice(&suggestion));
    return err->status = KILN_NOT_FOUND;
}

enum kiln_status kiln_chain_add(struct kiln_chain *chain, const char *op_name,
                                struct kiln_error *err)
{
    uint32_t op = 0;
    if (!kiln_op_find(op_name, &op))
        return fail_unknown(op_name, err);
    if (chain->count == KILN_MAX_STEPS)
        return kiln_fail_too_large(err, KILN_MAX_STEPS, KILN_MAX_STEPS + 1,
                                   "A pipeline may have %d steps. Split it.", KILN_MAX_STEPS);
    struct kiln_step *step = &chain->steps[chain->count++];
    *step = (struct kiln_step){.op = op};
    return kiln_args_start(kiln_op_at(op)->params, &step->args, err);
}

const struct kiln_op *kiln_chain_last_op(const struct kiln_chain *chain)
{
    return chain->count ? kiln_op_at(chain->steps[chain->count - 1].op) : NULL;
}

enum kiln_status kiln_chain_set(struct kiln_chain *chain, const char *name, const char *text,
                                struct kiln_error *err)
{
    struct kiln_step *step = &chain->steps[chain->count - 1];
    return kiln_args_set(kiln_op_at(step->op)->params, &step->args, name, text, err);
}

/* Image steps may follow an analysis that has findings, as one of them may use those. The builder
 * checks that one does. */
static enum kiln_status check_order(const struct kiln_op *earlier, const struct kiln_op *op,
                                    struct kiln_error *err)
{
    if (earlier->write)
        return kiln_fail_param(err, "ops", "'%s' follows '%s', which must be the last step.",
                               op->name, earlier->name);
    if (kiln_op_is_analysis(earlier) && op->write)
        return kiln_fail_param(err, "ops",
                               "'%s' follows the analysis '%s'. To get both, give each an entry "
                               "in 'outputs'.",
                               op->name, earlier->name);
    if (kiln_op_is_analysis(earlier) && !kiln_op_is_analysis(op) && !earlier->conclude)
        return kiln_fail_param(err, "ops", "'%s' follows the analysis '%s'. Put image steps first.",
                               op->name, earlier->name);
    return KILN_OK;
}

enum kiln_status kiln_chain_check_last(const struct kiln_chain *chain, struct kiln_error *err)
{
    const struct kiln_step *step = &chain->steps[chain->count - 1];
    const struct kiln_op *op = kiln_op_at(step->op);
    enum kiln_status status = kiln_params_check_required(op->params, step->args.data, err);
    if (status == KILN_OK && op->check)
        status = op->check(step->args.data, err);
    for (uint32_t i = chain->count - 1; status == KILN_OK && i-- > 0;) {
        const struct kiln_op *earlier = kiln_op_at(chain->steps[i].op);
        status = check_order(earlier, op, err);
        if (!earlier->conclude)
            break;
    }
    return status;
}

uint32_t kiln_chain_first_report(const struct kiln_chain *chain)
{
    uint32_t first = chain->count;
    for (; first > 0; first--) {
        const struct kiln_op *op = kiln_op_at(chain->steps[first - 1].op);
        if (!kiln_op_is_analysis(op) && !op->write)
            break;
    }
    return first;
}

const struct kiln_op *kiln_step_follows(const struct kiln_step *step)
{
    const struct kiln_op *op = kiln_op_at(step->op);
    return op->follows ? op->follows(step->args.data) : NULL;
}

enum kiln_status kiln_chain_check_findings(const struct kiln_chain *chain, struct kiln_error *err)
{
    const struct kiln_op *unused = NULL;
    for (uint32_t i = 0; i < kiln_chain_first_report(chain); i++) {
        const struct kiln_op *op = kiln_op_at(chain->steps[i].op);
        if (op->conclude)
            unused = op;
        else if (kiln_step_follows(&chain->steps[i]) == unused)
            unused = NULL;
    }
    if (!unused)
        return KILN_OK;
    return kiln_fail_param(err, "ops",
                           "Image steps follow the analysis '%s', and none uses its result. Put "
                           "them first, or add {\"op\": \"warp\", \"matrix\": \"%s\"}.",
                           unused->name, unused->name);
}

void kiln_chain_truncate(struct kiln_chain *chain, uint32_t count)
{
    while (chain->count > count)
        kiln_bytes_free(&chain->steps[--chain->count].args);
}
