#include "core/job/builder.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

bool kiln_builder_has_part(const struct kiln_builder *builder, enum kiln_part part)
{
    return builder->parts & KILN_PART_BIT(part);
}

void kiln_builder_add_part(struct kiln_builder *builder, enum kiln_part part,
                           struct kiln_extent extent)
{
    builder->parts |= KILN_PART_BIT(part);
    builder->extents[part] = extent;
}

void kiln_builder_add_layout(struct kiln_builder *builder, const struct kiln_layout *layout)
{
    assert(builder->args.size == 0);
    builder->has_layout = true;
    kiln_bytes_append(&builder->args, layout, sizeof *layout);
}

/* Inputs are in the order of enum kiln_part. */
static uint16_t inputs_before(const struct kiln_builder *builder, enum kiln_part part)
{
    return (uint16_t)__builtin_popcount(builder->parts & (KILN_PART_BIT(part) - 1));
}

static struct kiln_job_spec head_of(const struct kiln_builder *builder)
{
    struct kiln_job_spec head = {
        .input_count = inputs_before(builder, KILN_PART_COUNT),
        .output_count = (uint16_t)(builder->outputs.size / sizeof(struct kiln_output)),
        .node_count = (uint16_t)(builder->nodes.size / sizeof(struct kiln_node)),
    };
    head.bytes = (uint32_t)(kiln_spec_args_offset(&head) + builder->args.size);
    return head;
}

static bool is_report(const struct kiln_op *op)
{
    return kiln_op_is_analysis(op) || op->write;
}

static bool is_same(const struct kiln_builder *builder, const struct kiln_node *known,
                    const struct kiln_node *node, const struct kiln_step *step)
{
    return known->kind == node->kind && known->op == node->op && known->stage == node->stage &&
           memcmp(known->edges, node->edges, sizeof node->edges) == 0 &&
           known->args_bytes == step->args.size &&
           memcmp(builder->args.data + known->args_offset_bytes, step->args.data,
                  step->args.size) == 0;
}

/* `values` holds what each edge would read. Returns the number of the node's result. */
static uint16_t add_node(struct kiln_builder *builder, enum kiln_node_kind kind,
                         const struct kiln_step *step, const uint16_t values[KILN_EDGE_COUNT])
{
    struct kiln_job_spec head = head_of(builder);
    struct kiln_node node = {.kind = kind,
                             .op = (uint16_t)step->op,
                             .output = head.output_count,
                             .stage = step->stage,
                             .args_offset_bytes = (uint16_t)builder->args.size,
                             .args_bytes = (uint16_t)step->args.size};
    uint32_t reads = kiln_op_parts(kiln_op_at(step->op));
    for (uint32_t part = 0; part < KILN_PART_COUNT; part++)
        node.edges[part] = reads & KILN_PART_BIT(part) ? values[part] : KILN_ABSENT;
    node.edges[KILN_EDGE_MEASUREMENT] = values[KILN_EDGE_MEASUREMENT];

    struct kiln_node *known = (struct kiln_node *)builder->nodes.data;
    for (uint16_t i = 0; kind != KILN_NODE_REPORT && i < head.node_count; i++) {
        if (is_same(builder, &known[i], &node, step)) {
            known[i].output = KILN_ABSENT;
            return head.input_count + i;
        }
    }
    kiln_bytes_append(&builder->args, step->args.data, step->args.size);
    if (!builder->args.failed)
        kiln_bytes_append(&builder->nodes, &node, sizeof node);
    return head.input_count + head.node_count;
}

/* An image step changes the part `next` as it does the image, so that `track` compares like with
 * like. For the same reason, both take their arguments from the image's measurement. */
static void add_image_step(struct kiln_builder *builder, const struct kiln_step *step,
                           uint16_t values[KILN_EDGE_COUNT])
{
    const struct kiln_op *op = kiln_op_at(step->op);
    if (op->measure && (!op->measures || op->measures(step->args.data)))
        values[KILN_EDGE_MEASUREMENT] = add_node(builder, KILN_NODE_MEASURE, step, values);
    uint16_t image = add_node(builder, KILN_NODE_APPLY, step, values);
    if (values[KILN_PART_NEXT] != KILN_ABSENT) {
        values[KILN_PART_IMAGE] = values[KILN_PART_NEXT];
        values[KILN_PART_NEXT] = add_node(builder, KILN_NODE_APPLY, step, values);
    }
    values[KILN_PART_IMAGE] = image;
    values[KILN_EDGE_MEASUREMENT] = KILN_ABSENT;
}

static enum kiln_status check_parts(const struct kiln_builder *builder, const char *user,
                                    uint32_t required, struct kiln_error *err)
{
    uint32_t missing = (required | KILN_PART_BIT(KILN_PART_IMAGE)) & ~builder->parts;
    if (!missing)
        return KILN_OK;
    const char *name = kiln_part_name((enum kiln_part)__builtin_ctz(missing));
    return kiln_fail_param(err, name,
                           "'%s' needs the part '%s'. Send a multipart form that has it, as with "
                           "curl -F %s=@FILE.",
                           user, name, name);
}

static enum kiln_status check_encoding(const struct kiln_op *last,
                                       const struct kiln_encoding *encoding, struct kiln_error *err)
{
    if (encoding->draw && !(last && kiln_op_is_analysis(last)))
        return kiln_fail_param(err, "draw",
                               "'draw' shows the result of an analysis, and this job has none. "
                               "Leave it out.");
    if (last && last->write && encoding->format != KILN_UNSET &&
        encoding->format != (int32_t)last->format)
        return kiln_fail_param(err, "format", "'%s' always gives %s. Leave 'format' out.",
                               last->name, kiln_codec_get(last->format)->name);
    return KILN_OK;
}

static enum kiln_status check_size(const struct kiln_builder *builder, struct kiln_error *err)
{
    if (builder->outputs.failed || builder->nodes.failed || builder->args.failed)
        return kiln_fail_memory(err);
    uint32_t bytes = head_of(builder).bytes;
    if (bytes <= KILN_MAX_SPEC_BYTES)
        return KILN_OK;
    return kiln_fail_too_large(err, KILN_MAX_SPEC_BYTES, bytes,
                               "The job's steps and their arguments take over %d bytes, which is "
                               "the limit. Split it into several requests.",
                               KILN_MAX_SPEC_BYTES);
}

enum kiln_status kiln_builder_add_output(struct kiln_builder *builder, const char *name,
                                         const struct kiln_chain *chain,
                                         const struct kiln_encoding *encoding,
                                         struct kiln_error *err)
{
    assert(head_of(builder).output_count < KILN_MAX_OUTPUTS);
    enum kiln_status status = check_encoding(kiln_chain_last_op(chain), encoding, err);
    uint32_t used = KILN_PART_BIT(KILN_PART_IMAGE);
    for (uint32_t i = 0; status == KILN_OK && i < chain->count; i++) {
        const struct kiln_op *op = kiln_op_at(chain->steps[i].op);
        status = check_parts(builder, op->name, op->required_parts, err);
        used |= kiln_op_parts(op) & builder->parts;
    }
    if (status != KILN_OK || (status = check_parts(builder, "pipeline", 0, err)) != KILN_OK)
        return status;
    builder->used_parts |= used;

    uint16_t values[KILN_EDGE_COUNT] = {[KILN_EDGE_MEASUREMENT] = KILN_ABSENT};
    for (enum kiln_part part = 0; part < KILN_PART_COUNT; part++)
        values[part] = used & KILN_PART_BIT(part) ? inputs_before(builder, part) : KILN_ABSENT;
    struct kiln_output output = {.encoding = *encoding};
    for (uint32_t i = 0; i < chain->count; i++) {
        const struct kiln_step *step = &chain->steps[i];
        if (is_report(kiln_op_at(step->op)))
            output.first_report =
                add_node(builder, KILN_NODE_REPORT, step, values) - output.report_count++;
        else
            add_image_step(builder, step, values);
    }
    output.image = values[KILN_PART_IMAGE];
    memcpy(output.name, name, strnlen(name, sizeof output.name - 1));
    kiln_bytes_append(&builder->outputs, &output, sizeof output);
    return check_size(builder, err);
}

static void place(const void *to, const struct kiln_bytes *from)
{
    if (from->size > 0)
        memcpy((void *)to, from->data, from->size);
}

enum kiln_status kiln_builder_finish(const struct kiln_builder *builder,
                                     const struct kiln_limits *limits, bool exact,
                                     struct kiln_job_spec **out, struct kiln_error *err)
{
    *out = NULL;
    uint32_t unused = builder->parts & ~builder->used_parts;
    if (unused) {
        const char *name = kiln_part_name((enum kiln_part)__builtin_ctz(unused));
        return kiln_fail_param(err, name, "No step of this job uses the part '%s'. Leave it out.",
                               name);
    }
    struct kiln_job_spec head = head_of(builder);
    head.limits = *limits;
    head.exact = exact;
    head.lenient = builder->lenient;
    head.has_layout = builder->has_layout;
    head.source = builder->source;
    head.alpha = builder->alpha;
    struct kiln_job_spec *spec = *out = calloc(1, head.bytes);
    if (!spec)
        return kiln_fail_memory(err);
    *spec = head;
    struct kiln_input *input = (struct kiln_input *)kiln_spec_inputs(spec);
    for (enum kiln_part part = 0; part < KILN_PART_COUNT; part++)
        if (kiln_builder_has_part(builder, part))
            *input++ = (struct kiln_input){builder->extents[part], part};
    place(kiln_spec_outputs(spec), &builder->outputs);
    place(kiln_spec_nodes(spec), &builder->nodes);
    place((uint8_t *)spec + kiln_spec_args_offset(spec), &builder->args);
    return KILN_OK;
}

void kiln_builder_destroy(struct kiln_builder *builder)
{
    kiln_bytes_free(&builder->outputs);
    kiln_bytes_free(&builder->nodes);
    kiln_bytes_free(&builder->args);
}
