#include "core/device/cuda/cuda_launches.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PARAMS_BYTES = 4096, /* as much as a kernel can take */
    MAX_WORDS = 3 * KILN_MAX_LAUNCH_BUFFERS + 1,
    MAX_SEQUENCE_LAUNCHES = 32,
    KEPT_SEQUENCES = 16,
    /* Building a graph costs as much as dozens of launches, so rare sequences get none. */
    USES_BEFORE_GRAPH = 4,
};

/* An argument that is an address, a texture or a flag. */
union argument_word {
    union kiln_handle handle;
    uint32_t flag;
};

/* It points into itself, so it cannot be moved. */
struct held_launch {
    CUDA_KERNEL_NODE_PARAMS node;
    void *arguments[MAX_WORDS + 2];
    union argument_word words[MAX_WORDS];
    struct kiln_sampling sampling;
    uint8_t params[MAX_PARAMS_BYTES];
};

struct launch_sequence {
    uint32_t count;
    CUfunction functions[MAX_SEQUENCE_LAUNCHES];
    uint64_t uses;
    uint64_t last_use;

    CUgraph graph; /* which owns the nodes */
    CUgraphNode nodes[MAX_SEQUENCE_LAUNCHES];
    CUgraphExec executable;
};

struct kiln_cuda_launches {
    const struct kiln_cuda *cuda;
    CUstream stream;
    uint64_t uses;
    struct launch_sequence sequences[KEPT_SEQUENCES];
    uint32_t count;
    struct held_launch held[MAX_SEQUENCE_LAUNCHES];
};

struct kiln_cuda_launches *kiln_cuda_launches_create(const struct kiln_cuda *cuda, CUstream stream)
{
    struct kiln_cuda_launches *launches = calloc(1, sizeof *launches);
    if (launches) {
        launches->cuda = cuda;
        launches->stream = stream;
    }
    return launches;
}

/* The driver puts off freeing a graph that is still running. */
static void forget(const struct kiln_cuda *cuda, struct launch_sequence *sequence)
{
    if (sequence->executable)
        (void)cuda->cuGraphExecDestroy(sequence->executable);
    if (sequence->graph)
        (void)cuda->cuGraphDestroy(sequence->graph);
    *sequence = (struct launch_sequence){0};
}

void kiln_cuda_launches_destroy(struct kiln_cuda_launches **launches)
{
    for (size_t i = 0; *launches && i < KEPT_SEQUENCES; i++)
        forget((*launches)->cuda, &(*launches)->sequences[i]);
    free(*launches);
    *launches = NULL;
}

/* In the order of KILN_SOURCE and KILN_TIMER_PARAMETERS. Returns how many there are. */
static size_t write_words(const struct kiln_dispatch *dispatch, union argument_word *words)
{
    size_t count = 0;
    for (uint32_t i = 0; i < dispatch->buffer_count; i++) {
        const struct kiln_binding *binding = &dispatch->launch->buffers[i];
        const struct kiln_buffer *buffer = binding->buffer;
        if (binding->sampled)
            words[count++].handle = binding->by_quads ? buffer->quad_texture : buffer->texture;
        words[count++].handle = buffer->kind == KILN_MEMORY_STAGING
                                    ? (union kiln_handle){.pointer = buffer->host}
                                    : buffer->memory;
        if (binding->sampled)
            words[count++].flag = buffer->has_texture;
    }
    words[count++].handle.pointer = dispatch->times->host;
    return count;
}

static void hold(struct held_launch *held, const struct kiln_dispatch *dispatch)
{
    const struct kiln_launch *launch = dispatch->launch;
    assert(launch->params_bytes <= sizeof held->params);
    void **argument = held->arguments;
    if (launch->params)
        *argument++ = memcpy(held->params, launch->params, launch->params_bytes);
    size_t word_count = write_words(dispatch, held->words);
    for (size_t i = 0; i < word_count; i++)
        *argument++ = &held->words[i];
    held->sampling = dispatch->sampling;
    *argument = &held->sampling;
    held->node = (CUDA_KERNEL_NODE_PARAMS){.func = dispatch->function,
                                           .gridDimX = dispatch->groups[0],
                                           .gridDimY = dispatch->groups[1],
                                           .gridDimZ = 1,
                                           .blockDimX = launch->kernel->group[0],
                                           .blockDimY = launch->kernel->group[1],
                                           .blockDimZ = 1,
                                           .kernelParams = held->arguments};
}

enum kiln_status kiln_cuda_launches_add(struct kiln_cuda_launches *launches,
                                        const struct kiln_dispatch *dispatch,
                                        struct kiln_error *err)
{
    hold(&launches->held[launches->count++], dispatch);
    return launches->count < MAX_SEQUENCE_LAUNCHES ? KILN_OK
                                                   : kiln_cuda_launches_flush(launches, err);
}

static bool is_held(const struct kiln_cuda_launches *launches,
                    const struct launch_sequence *sequence)
{
    bool same = sequence->count == launches->count;
    for (uint32_t i = 0; same && i < sequence->count; i++)
        same = sequence->functions[i] == launches->held[i].node.func;
    return same;
}

/* A new sequence takes the place of the one that has gone unused for longest. */
static struct launch_sequence *find_sequence(struct kiln_cuda_launches *launches)
{
    struct launch_sequence *oldest = &launches->sequences[0];
    for (size_t i = 0; i < KEPT_SEQUENCES; i++) {
        struct launch_sequence *sequence = &launches->sequences[i];
        if (is_held(launches, sequence))
            return sequence;
        if (sequence->last_use < oldest->last_use)
            oldest = sequence;
    }
    forget(launches->cuda, oldest);
    oldest->count = launches->count;
    for (uint32_t i = 0; i < launches->count; i++)
        oldest->functions[i] = launches->held[i].node.func;
    return oldest;
}

static enum kiln_status build_graph(const struct kiln_cuda_launches *launches,
                                    struct launch_sequence *sequence, struct kiln_error *err)
{
    const struct kiln_cuda *cuda = launches->cuda;
    CUgraphNode *nodes = sequence->nodes;
    enum kiln_status status = KILN_CUDA_CALL(cuda, err, cuGraphCreate, &sequence->graph, 0);
    for (uint32_t i = 0; status == KILN_OK && i < sequence->count; i++)
        status = KILN_CUDA_CALL(cuda, err, cuGraphAddKernelNode, &nodes[i], sequence->graph,
                                i > 0 ? &nodes[i - 1] : NULL, i > 0, &launches->held[i].node);
    if (status != KILN_OK)
        return status;
    return KILN_CUDA_CALL(cuda, err, cuGraphInstantiateWithFlags, &sequence->executable,
                          sequence->graph, 0);
}

/* A launch of the graph that is still under way keeps the arguments that it had. */
static enum kiln_status update_graph(const struct kiln_cuda_launches *launches,
                                     const struct launch_sequence *sequence, struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    for (uint32_t i = 0; status == KILN_OK && i < sequence->count; i++)
        status = KILN_CUDA_CALL(launches->cuda, err, cuGraphExecKernelNodeSetParams,
                                sequence->executable, sequence->nodes[i], &launches->held[i].node);
    return status;
}

static enum kiln_status launch_as_graph(const struct kiln_cuda_launches *launches,
                                        struct launch_sequence *sequence, struct kiln_error *err)
{
    enum kiln_status status = sequence->executable ? update_graph(launches, sequence, err)
                                                   : build_graph(launches, sequence, err);
    if (status == KILN_OK)
        status = KILN_CUDA_CALL(launches->cuda, err, cuGraphLaunch, sequence->executable,
                                launches->stream);
    if (status != KILN_OK)
        forget(launches->cuda, sequence);
    return status;
}

static enum kiln_status launch_singly(const struct kiln_cuda_launches *launches,
                                      struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    for (uint32_t i = 0; status == KILN_OK && i < launches->count; i++) {
        const CUDA_KERNEL_NODE_PARAMS *node = &launches->held[i].node;
        status = KILN_CUDA_CALL(launches->cuda, err, cuLaunchKernel, node->func, node->gridDimX,
                                node->gridDimY, 1, node->blockDimX, node->blockDimY, 1, 0,
                                launches->stream, node->kernelParams, NULL);
    }
    return status;
}

/* NULL unless the held launches are worth a graph. */
static struct launch_sequence *count_use(struct kiln_cuda_launches *launches)
{
    if (launches->count < 2)
        return NULL;
    struct launch_sequence *sequence = find_sequence(launches);
    sequence->last_use = ++launches->uses;
    return sequence->uses++ >= USES_BEFORE_GRAPH ? sequence : NULL;
}

enum kiln_status kiln_cuda_launches_flush(struct kiln_cuda_launches *launches,
                                          struct kiln_error *err)
{
    struct launch_sequence *sequence = count_use(launches);
    enum kiln_status status =
        sequence ? launch_as_graph(launches, sequence, err) : launch_singly(launches, err);
    launches->count = 0;
    return status;
}
