#include "core/device/buffer_pool.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MIN_CAPACITY_BYTES = 16384,
    MAX_IDLE_BUFFERS = 1024, /* a clip holds two for each frame, on each stream */
};

static struct kiln_buffer_pool *pool_of(struct kiln_device_context *context,
                                        enum kiln_memory_kind kind)
{
    return kind == KILN_MEMORY_STAGING ? &context->staging_pool : &context->device_pool;
}

static uint64_t *total_bytes_of(struct kiln_device_context *context, enum kiln_memory_kind kind)
{
    return kind == KILN_MEMORY_STAGING ? &context->stats.staging_bytes
                                       : &context->stats.device_bytes;
}

/* How much larger than its use a buffer may be. A job's plan leaves that out, so in the host's
 * memory it is only a part of what the pool may keep idle. */
static uint64_t max_slack_bytes(struct kiln_device_context *context, enum kiln_memory_kind kind)
{
    if (kind == KILN_MEMORY_DEVICE && !context->device->unified_memory)
        return UINT64_MAX;
    return KILN_MAX(pool_of(context, kind)->max_idle_bytes / 4, 2 * MIN_CAPACITY_BYTES);
}

/* Four sizes to each doubling, so that similar jobs share buffers. Tests get exact sizes, which
 * lets a memory checker see an overrun. */
static uint64_t capacity_for(struct kiln_device_context *context, enum kiln_memory_kind kind,
                             uint64_t bytes)
{
    if (context->options.poison)
        return bytes;
    if (bytes <= MIN_CAPACITY_BYTES)
        return MIN_CAPACITY_BYTES;
    uint64_t most_step = KILN_MIN(bytes / 4, max_slack_bytes(context, kind));
    uint64_t step = (uint64_t)1 << (63 - __builtin_clzll(most_step));
    return KILN_MIN(kiln_round_up(bytes, step), context->device->max_buffer_bytes);
}

bool kiln_buffer_pool_suits(const struct kiln_buffer *buffer, enum kiln_memory_kind kind,
                            uint64_t bytes)
{
    struct kiln_device_context *context = buffer->context;
    uint64_t most = context->options.poison ? bytes : 2 * KILN_MAX(bytes, MIN_CAPACITY_BYTES);
    return buffer->kind == kind && buffer->capacity_bytes >= bytes &&
           buffer->capacity_bytes <= most &&
           buffer->capacity_bytes - bytes <= max_slack_bytes(context, kind);
}

static void destroy(struct kiln_buffer *buffer)
{
    struct kiln_device_context *context = buffer->context;
    if (buffer->kind != KILN_MEMORY_BORROWED) {
        context->backend->memory_destroy(buffer);
        context->stats.textures -= buffer->has_texture;
        *total_bytes_of(context, buffer->kind) -= buffer->capacity_bytes;
    }
    free(buffer);
}

static enum kiln_status create(struct kiln_device_context *context, enum kiln_memory_kind kind,
                               uint64_t bytes, struct kiln_buffer **out, struct kiln_error *err)
{
    struct kiln_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return kiln_fail_memory(err);
    *buffer = (struct kiln_buffer){
        .context = context, .kind = kind, .capacity_bytes = capacity_for(context, kind, bytes)};
    *total_bytes_of(context, kind) += buffer->capacity_bytes;
    enum kiln_status status = context->backend->memory_create(buffer, err);
    if (status == KILN_OK)
        *out = buffer;
    else
        destroy(buffer);
    return status;
}

struct kiln_buffer *kiln_buffer_pool_reuse(struct kiln_device_context *context,
                                           enum kiln_memory_kind kind, uint64_t bytes)
{
    uint64_t fresh_bytes = capacity_for(context, kind, bytes);
    struct kiln_buffer **best = NULL;
    for (struct kiln_buffer **link = &pool_of(context, kind)->idle; *link; link = &(*link)->next) {
        if (kiln_buffer_pool_suits(*link, kind, bytes) &&
            (!best || (*link)->capacity_bytes < (*best)->capacity_bytes))
            best = link;
        if (best && (*best)->capacity_bytes <= fresh_bytes) /* a new one would be no smaller */
            break;
    }
    if (!best)
        return NULL;
    struct kiln_buffer *buffer = *best;
    *best = buffer->next;
    return buffer;
}

enum kiln_status kiln_buffer_pool_create(struct kiln_device_context *context,
                                         enum kiln_memory_kind kind, uint64_t bytes,
                                         struct kiln_buffer **out, struct kiln_error *err)
{
    *out = NULL;
    const struct kiln_device *device = context->device;
    if (bytes > device->max_buffer_bytes)
        return kiln_fail_too_large(err, device->max_buffer_bytes, bytes,
                                   "The job needs a buffer of %" PRIu64
                                   " bytes, and %s allows %" PRIu64
                                   ". Use a smaller image or another device.",
                                   bytes, device->id, device->max_buffer_bytes);

    enum kiln_status status = create(context, kind, bytes, out, err);
    if (status == KILN_OUT_OF_MEMORY) {
        kiln_device_context_trim(context);
        status = create(context, kind, bytes, out, err);
    }
    return status;
}

void kiln_buffer_pool_give(struct kiln_buffer *buffer)
{
    if (buffer->kind == KILN_MEMORY_BORROWED) {
        destroy(buffer);
        return;
    }
    struct kiln_buffer_pool *pool = pool_of(buffer->context, buffer->kind);
    buffer->stream = NULL;
    buffer->next = pool->idle;
    pool->idle = buffer;
}

static void shrink(struct kiln_buffer_pool *pool, uint64_t room_bytes)
{
    uint32_t count = 0;
    for (struct kiln_buffer **link = &pool->idle; *link;) {
        struct kiln_buffer *buffer = *link;
        if (count < MAX_IDLE_BUFFERS && buffer->capacity_bytes <= room_bytes) {
            count++;
            room_bytes -= buffer->capacity_bytes;
            link = &buffer->next;
        } else {
            *link = buffer->next;
            destroy(buffer);
        }
    }
}

void kiln_buffer_pool_bound(struct kiln_device_context *context, uint64_t held_idle_bytes)
{
    shrink(&context->device_pool, context->device_pool.max_idle_bytes - held_idle_bytes);
    shrink(&context->staging_pool, context->staging_pool.max_idle_bytes);
}

void kiln_device_context_trim(struct kiln_device_context *context)
{
    shrink(&context->device_pool, 0);
    shrink(&context->staging_pool, 0);
}
