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

enum kiln_status kiln_builder_add_frame(struct kiln_builder *builder, struct kiln_extent extent,
                                        struct kiln_error *err)
{
    if (builder->later_count == KILN_COUNT(builder->later_frames))
        return kiln_fail_long_clip(err);
    builder->later_frames[builder->later_count++] = extent;
    return KILN_OK;
}

void kiln_builder_add_layout(struct kiln_builder *builder, const struct kiln_layout *layout)
{
    assert(builder->args.size == 0);
    builder->has_layout = true;
    kiln_bytes_append(&builder->args, layout, sizeof *layout);
}

/* Inputs are in the order of enum kiln_part, and a clip's later frames follow them. */
static uint16_t inputs_before(const struct kiln_builder *builder, enum kiln_part part)
{
    return (uint16_t)__builtin_popcount(builder->parts & (KILN_PART_BIT(part) - 1));
}

static struct kiln_job_spec head_of(const struct kiln_builder *builder)
{
    struct kiln_job_spec head = {
        .input_count = inputs_before(builder, KILN_PART_COUNT) + (uint16_t)builder->later_count,
        .output_count = (uint16_t)(builder->outputs.size / sizeof(struct kiln_output)),
        .node_count = (uint16_t)(builder->nodes.size / sizeof(struct kiln_node)),
    };
    head.bytes = (uint32_t)(kiln_spec_args_offset(&head) + builder->args.size);
    return head;
}

static bool has_args(const struct kiln_builder *builder, const struct kiln_node *known,
                     const struct kiln_step *step)
{
    return known->args_bytes == step->args.size &&
           memcmp(builder->args.data + known->args_offset_bytes, step->args.data,
                  step->args.size) == 0;
}

/* Equal arguments are stored once, since a clip repeats each step for every frame. */
static uint16_t store_args(struct kiln_builder *builder, const struct kiln_step *step)
{
    const struct kiln_node *known = (const struct kiln_node *)builder->nodes.data;
    for (size_t i = 0; i < builder->nodes.size / sizeof *known; i++)
        if (has_args(builder, &known[i], step))
            return known[i].args_offset_bytes;
    uint16_t offset_bytes = (uint16_t)builder->args.size;
    kiln_bytes_append(&builder->args, step->args.data, step->args.size);
    return offset_bytes;
}

static bool is_same(const struct kiln_builder *builder, const struct kiln_node *known,
                    const struct kiln_node *node, const struct kiln_step *step)
{
    return known->kind == node->kind && known->op == node->op && known->stage == node->stage &&
           memcmp(known->edges, node->edges, sizeof node->edges) == 0 &&
           has_args(builder, known, step);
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
                             .args_bytes = (uint16_t)step->args.size};
    uint32_t reads = kiln_op_parts(kiln_op_at(step->op));
    for (uint32_t part = 0; part < KILN_PART_COUNT; part++)
        node.edges[part] = reads & KILN_PART_BIT(part) ? values[part] : KILN_ABSENT;
    node.edges[KILN_EDGE_MEASUREMENT] = values[KILN_EDGE_MEASUREMENT];
    node.edges[KILN_EDGE_EARLIER_PAIR] = values[KILN_EDGE_EARLIER_PAIR];

    struct kiln_node *known = (struct kiln_node *)builder->nodes.data;
    bool may_merge = kind == KILN_NODE_APPLY || kind == KILN_NODE_MEASURE;
    /* A node comes after the image that it reads. */
    uint16_t first = KILN_MAX(values[KILN_PART_IMAGE], head.input_count) - head.input_count;
    for (uint16_t i = first; may_merge && i < head.node_count; i++) {
        if (is_same(builder, &known[i], &node, step)) {
            known[i].output = KILN_ABSENT;
            return head.input_count + i;
        }
    }
    node.args_offset_bytes = store_args(builder, step);
    if (!builder->args.failed)
        kiln_bytes_append(&builder->nodes, &node, sizeof node);
    return head.input_count + head.node_count;
}

/* An image step changes the part `next` as it does the image, so that `track` compares like with
 * like. For the same reason, both take their arguments from the image's measurement, which it
 * returns. */
static uint16_t add_image_step(struct kiln_builder *builder, const struct kiln_step *step,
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
    uint16_t measurement = values[KILN_EDGE_MEASUREMENT];
    values[KILN_PART_IMAGE] = image;
    values[KILN_EDGE_MEASUREMENT] = KILN_ABSENT;
    return measurement;
}

/* What an output's steps leave for a clip's later frames. */
struct clip_progress {
    uint32_t image_steps;
    uint16_t measurements[KILN_MAX_STEPS];  /* that each step uses */
    uint16_t earlier_pairs[KILN_MAX_STEPS]; /* of each analysis */
    uint16_t values[KILN_EDGE_COUNT];       /* with the latest pair as the image and `next` */
};

/* Takes a later frame through the image steps, as the first `next` went. */
static uint16_t add_frame_steps(struct kiln_builder *builder, const struct kiln_chain *chain,
                                const struct clip_progress *clip, uint32_t later)
{
    uint16_t values[KILN_EDGE_COUNT];
    memcpy(values, clip->values, sizeof values);
    values[KILN_PART_IMAGE] = inputs_before(builder, KILN_PART_COUNT) + (uint16_t)later;
    for (uint32_t i = 0; i < clip->image_steps; i++) {
        values[KILN_EDGE_MEASUREMENT] = clip->measurements[i];
        values[KILN_PART_IMAGE] = add_node(builder, KILN_NODE_APPLY, &chain->steps[i], values);
    }
    return values[KILN_PART_IMAGE];
}

static uint16_t add_pair(struct kiln_builder *builder, enum kiln_node_kind kind,
                         const struct kiln_chain *chain, const struct clip_progress *clip,
                         uint32_t step)
{
    uint16_t values[KILN_EDGE_COUNT];
    memcpy(values, clip->values, sizeof values);
    values[KILN_EDGE_EARLIER_PAIR] = clip->earlier_pairs[step];
    return add_node(builder, kind, &chain->steps[step], values);
}

/* Nodes go frame by frame, so that a device holds only the latest two. */
static void add_earlier_pairs(struct kiln_builder *builder, const struct kiln_chain *chain,
                              struct clip_progress *clip)
{
    for (uint32_t i = clip->image_steps; i < chain->count; i++)
        clip->earlier_pairs[i] = KILN_ABSENT;
    if (clip->values[KILN_PART_NEXT] == KILN_ABSENT)
        return;
    for (uint32_t later = 0;
         later < builder->later_count && head_of(builder).bytes <= KILN_MAX_SPEC_BYTES; later++) {
        for (uint32_t i = clip->image_steps; i < chain->count; i++)
            if (kiln_op_at(chain->steps[i].op)->takes_clip)
                clip->earlier_pairs[i] = add_pair(builder, KILN_NODE_PAIR, chain, clip, i);
        uint16_t frame = add_frame_steps(builder, chain, clip, later);
        clip->values[KILN_PART_IMAGE] = clip->values[KILN_PART_NEXT];
        clip->values[KILN_PART_NEXT] = frame;
    }
}

static const struct kiln_node *node_numbered(const struct kiln_builder *builder, uint16_t number)
{
    return (const struct kiln_node *)builder->nodes.data + (number - head_of(builder).input_count);
}

/* The first value that has this one's coordinates. */
static uint16_t last_moved(const struct kiln_builder *builder, uint16_t number)
{
    while (number >= head_of(builder).input_count) {
        const struct kiln_node *node = node_numbered(builder, number);
        if (kiln_op_at(node->op)->map || node->edges[KILN_EDGE_MEASUREMENT] != KILN_ABSENT)
            break;
        number = node->edges[KILN_PART_IMAGE];
    }
    return number;
}

/* The step brings the image to where `next` is, so it leaves that part alone. */
static enum kiln_status add_follower(struct kiln_builder *builder, const struct kiln_step *step,
                                     uint16_t values[KILN_EDGE_COUNT], struct kiln_error *err)
{
    if (builder->nodes.failed || builder->args.failed)
        return kiln_fail_memory(err);
    const char *name = kiln_op_at(step->op)->name;
    const struct kiln_op *analysis = kiln_step_follows(step);
    const struct kiln_node *measurement =
        builder->findings ? node_numbered(builder, builder->findings) : NULL;
    if (!measurement || kiln_op_at(measurement->op) != analysis)
        return kiln_fail_param(err, "ops",
                               "'%s' uses the result of '%s', and no such step comes before it. "
                               "Send both to /v1/pipeline, with {\"op\": \"%s\"} first.",
                               name, analysis->name, analysis->name);
    if (last_moved(builder, values[KILN_PART_IMAGE]) !=
        last_moved(builder, measurement->edges[KILN_PART_IMAGE]))
        return kiln_fail_param(err, "ops",
                               "'%s' uses the result of '%s', which saw the image at another size "
                               "or place. Move or resize it before both steps, or after both.",
                               name, analysis->name);
    values[KILN_EDGE_MEASUREMENT] = builder->findings;
    values[KILN_PART_IMAGE] = add_node(builder, KILN_NODE_APPLY, step, values);
    values[KILN_EDGE_MEASUREMENT] = KILN_ABSENT;
    return KILN_OK;
}

/* `values` starts with the inputs. */
static enum kiln_status add_steps(struct kiln_builder *builder, const struct kiln_chain *chain,
                                  uint16_t values[KILN_EDGE_COUNT], struct kiln_output *output,
                                  struct kiln_error *err)
{
    struct clip_progress clip = {.image_steps = kiln_chain_first_report(chain)};
    for (uint32_t i = 0; i < chain->count; i++) {
        const struct kiln_step *step = &chain->steps[i];
        clip.measurements[i] = KILN_ABSENT;
        if (kiln_op_at(step->op)->conclude)
            clip.measurements[i] = builder->findings =
                add_node(builder, KILN_NODE_MEASURE, step, values);
        else if (i < clip.image_steps && !kiln_step_follows(step))
            clip.measurements[i] = add_image_step(builder, step, values);
        else if (i < clip.image_steps && add_follower(builder, step, values, err) != KILN_OK)
            return err->status;
    }
    output->image = values[KILN_PART_IMAGE];
    memcpy(clip.values, values, sizeof clip.values);
    add_earlier_pairs(builder, chain, &clip);
    for (uint32_t i = clip.image_steps; i < chain->count; i++) {
        values[KILN_EDGE_MEASUREMENT] = clip.measurements[i];
        uint16_t report = kiln_op_at(chain->steps[i].op)->takes_clip
                              ? add_pair(builder, KILN_NODE_REPORT, chain, &clip, i)
                              : add_node(builder, KILN_NODE_REPORT, &chain->steps[i], values);
        output->first_report = report - output->report_count++;
    }
    return KILN_OK;
}

static enum kiln_status check_clip(const struct kiln_builder *builder, const struct kiln_op *op,
                                   struct kiln_error *err)
{
    if (builder->later_count == 0 || op->takes_clip ||
        !(kiln_op_parts(op) & KILN_PART_BIT(KILN_PART_NEXT)))
        return KILN_OK;
    return kiln_fail_param(err, kiln_part_name(KILN_PART_NEXT),
                           "'%s' takes one part named 'next', and the form has %u. Send one.",
                           op->name, builder->later_count + 1);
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
    if (encoding->draw && !(last && kiln_op_takes_draw(last)))
        return kiln_fail_param(err, "draw",
                               "'draw' shows the result of an analysis, and this job has none. "
                               "Leave it out.");
    if (last && last->write && !encoding->draw && encoding->format != KILN_UNSET &&
        encoding->format != (int32_t)last->format)
        return kiln_fail_param(
            err, "format",
            last->draw ? "'%s' gives %s. Leave 'format' out, or add draw=true for a picture."
                       : "'%s' always gives %s. Leave 'format' out.",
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
    if (status == KILN_OK)
        status = kiln_chain_check_findings(chain, err);
    uint32_t used = KILN_PART_BIT(KILN_PART_IMAGE);
    for (uint32_t i = 0; status == KILN_OK && i < chain->count; i++) {
        const struct kiln_op *op = kiln_op_at(chain->steps[i].op);
        status = check_parts(builder, op->name, op->required_parts, err);
        if (status == KILN_OK)
            status = check_clip(builder, op, err);
        used |= kiln_op_parts(op) & builder->parts;
    }
    if (status != KILN_OK || (status = check_parts(builder, "pipeline", 0, err)) != KILN_OK)
        return status;
    builder->used_parts |= used;

    uint16_t values[KILN_EDGE_COUNT] = {
        [KILN_EDGE_MEASUREMENT] = KILN_ABSENT, [KILN_EDGE_EARLIER_PAIR] = KILN_ABSENT};
    for (enum kiln_part part = 0; part < KILN_PART_COUNT; part++)
        values[part] = used & KILN_PART_BIT(part) ? inputs_before(builder, part) : KILN_ABSENT;
    struct kiln_output output = {.encoding = *encoding};
    if (add_steps(builder, chain, values, &output, err) != KILN_OK)
        return err->status;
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
    for (uint32_t i = 0; i < builder->later_count; i++)
        *input++ = (struct kiln_input){builder->later_frames[i], KILN_PART_NEXT};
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
