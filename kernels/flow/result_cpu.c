#include "kernels/common/words.h"
#include "kernels/flow/result.h"

/* Enlarges a field a row at a time, in the launch's scratch memory. */
struct enlarger {
    struct kiln_flow_result_params p;
    const float *field;
    int32_t *from, *to; /* each column's span, with `shares` */
    float *shares;
    float *axes[2]; /* the row's motions */
    uint32_t *colors;
    float *line; /* a row of the level */
};

static struct enlarger start_enlarging(const struct kiln_cpu_call *call)
{
    struct enlarger e = {*(const struct kiln_flow_result_params *)call->params, call->buffers[0]};
    size_t width = e.p.picture.width;
    e.from = call->scratch;
    e.to = e.from + width;
    e.shares = (float *)(e.to + width);
    e.axes[0] = e.shares + width;
    e.axes[1] = e.axes[0] + width;
    e.colors = (uint32_t *)(e.axes[1] + width);
    e.line = (float *)(e.colors + width);
    for (int32_t x = 0; x < (int32_t)width; x++) {
        struct kiln_flow_span span = kiln_flow_span_under(x, e.p.zoom, e.p.level.width);
        e.from[x] = span.from;
        e.to[x] = span.to;
        e.shares[x] = span.share;
    }
    return e;
}

static void enlarge_across(const struct enlarger *e, float *restrict out)
{
    for (size_t x = 0; x < e->p.picture.width; x++)
        out[x] = kiln_lerp(e->line[e->from[x]], e->line[e->to[x]], e->shares[x]);
}

/* As kiln_flow_motion_at. */
static void enlarge_row(const struct enlarger *e, uint32_t y)
{
    const struct kiln_flow_level level = e->p.level;
    const float zoom = e->p.zoom;
    struct kiln_flow_span down = kiln_flow_span_under((int32_t)y, zoom, level.height);
    for (size_t axis = 0; axis < 2; axis++) {
        const float *upper = e->field + axis * level.plane + (size_t)down.from * level.stride;
        const float *lower = e->field + axis * level.plane + (size_t)down.to * level.stride;
        for (size_t x = 0; x < level.width; x++)
            e->line[x] = zoom * kiln_lerp(upper[x], lower[x], down.share);
        enlarge_across(e, e->axes[axis]);
    }
}

static void flow_expand(const struct kiln_cpu_call *call)
{
    const struct enlarger e = start_enlarging(call);
    struct kiln_flow_motion *out = call->buffers[1];
    for (uint32_t y = 0; y < e.p.picture.height && !kiln_should_stop(call->stop); y++) {
        enlarge_row(&e, y);
        for (size_t x = 0; x < e.p.picture.width; x++)
            *out++ = (struct kiln_flow_motion){e.axes[0][x], e.axes[1][x]};
    }
}

static void flow_gauge(const struct kiln_cpu_call *call)
{
    const struct kiln_flow_result_params *p = call->params;
    float squares[KILN_GAUGE_PROBES];
    for (uint32_t probe = 0; probe < KILN_GAUGE_PROBES; probe++)
        squares[probe] = kiln_flow_probe(p->level, call->buffers[0], probe);
    for (uint32_t probe = 0; probe < KILN_GAUGE_PROBES; probe++) {
        uint32_t rank = 0;
        for (uint32_t other = 0; other < KILN_GAUGE_PROBES; other++)
            rank += kiln_flow_outranks(squares[other], other, squares[probe], probe);
        if (rank == KILN_GAUGE_RANK)
            *(float *)call->buffers[1] = kiln_flow_gauge_reading(*p, squares[probe]);
    }
}

static void flow_paint(const struct kiln_cpu_call *call)
{
    const struct enlarger e = start_enlarging(call);
    const float max_motion = e.p.max_motion > 0 ? e.p.max_motion : *(const float *)call->buffers[1];
    const size_t width = e.p.picture.width;
    for (uint32_t y = 0; y < e.p.picture.height && !kiln_should_stop(call->stop); y++) {
        enlarge_row(&e, y);
        for (size_t x = 0; x < width; x++)
            e.colors[x] =
                kiln_flow_color((struct kiln_flow_motion){e.axes[0][x], e.axes[1][x]}, max_motion);
        kiln_words_store((uint8_t *)call->buffers[2] + kiln_row_offset(e.p.picture, y), e.colors,
                         width, 3);
    }
}

KILN_CPU_KERNEL(flow_expand);
KILN_CPU_KERNEL(flow_gauge);
KILN_CPU_KERNEL(flow_paint);

const struct kiln_kernel kiln_kernel_flow_expand = {
    "flow_expand", &kiln_program_flow, {KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y}, &flow_expand_cpu};
const struct kiln_kernel kiln_kernel_flow_gauge = {
    "flow_gauge", &kiln_program_flow, {KILN_GAUGE_PROBES, 1}, &flow_gauge_cpu};
const struct kiln_kernel kiln_kernel_flow_paint = {
    "flow_paint", &kiln_program_flow, {KILN_FLOW_GROUP_X, KILN_FLOW_GROUP_Y}, &flow_paint_cpu};
