/* The buffers that a stream holds for its job, and the tables that it keeps between jobs. */
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "core/device/buffer_pool.h"
#include "core/device/stream_state.h"

enum {
    MAX_CACHED_TABLE_BYTES = 1 << 20,
    /* Beyond this, a kernel would hold the device while it waited for the bus. */
    MAX_DIRECT_RESULT_BYTES = 1 << 20,
    ALWAYS_CACHED_TABLE_BYTES = 1 << 16,
};

static void assign(struct kiln_stream *stream, struct kiln_buffer *buffer, uint64_t bytes)
{
    buffer->stream = stream;
    buffer->bytes = bytes;
    buffer->serial = ++stream->serial;
    buffer->released = false;
    buffer->kept = false;
}

void kiln_stream_hold(struct kiln_stream *stream, struct kiln_buffer *buffer, uint64_t bytes)
{
    assign(stream, buffer, bytes);
    buffer->next = stream->held;
    stream->held = buffer;
}

static void give_released(struct kiln_stream *stream)
{
    for (struct kiln_buffer **link = &stream->held; *link;) {
        struct kiln_buffer *buffer = *link;
        if (buffer->released) {
            *link = buffer->next;
            kiln_buffer_pool_give(buffer);
        } else {
            link = &buffer->next;
        }
    }
}

void kiln_stream_shed(struct kiln_stream *stream)
{
    struct kiln_device_context *context = stream->queue.context;
    uint64_t released_bytes = 0;
    for (const struct kiln_buffer *buffer = stream->held; buffer; buffer = buffer->next)
        if (buffer->released && buffer->kind == KILN_MEMORY_DEVICE)
            released_bytes += buffer->capacity_bytes;
    if (released_bytes > context->device_pool.max_idle_bytes) {
        kiln_stream_drain(stream);
        give_released(stream);
        kiln_buffer_pool_bound(context, 0);
    } else if (released_bytes > 0 && context->device->unified_memory) {
        kiln_buffer_pool_bound(context, released_bytes);
    }
}

static struct kiln_buffer *take(struct kiln_stream *stream, enum kiln_memory_kind kind,
                                uint64_t bytes)
{
    if (!kiln_stream_usable(stream))
        return NULL;
    /* The cap keeps the rounding from wrapping; the pool refuses anything near it. */
    bytes = kiln_round_up(KILN_MAX(KILN_MIN(bytes, (uint64_t)1 << 62), 1), KILN_BUFFER_ALIGN_BYTES);

    for (struct kiln_buffer *buffer = stream->held; buffer; buffer = buffer->next) {
        if (buffer->released && kiln_buffer_pool_suits(buffer, kind, bytes)) {
            assign(stream, buffer, bytes);
            return buffer;
        }
    }
    struct kiln_buffer *buffer = kiln_buffer_pool_reuse(stream->queue.context, kind, bytes);
    if (!buffer) {
        kiln_stream_shed(stream);
        struct kiln_error err;
        if (kiln_buffer_pool_create(stream->queue.context, kind, bytes, &buffer, &err) != KILN_OK) {
            kiln_stream_fail(stream, &err);
            return NULL;
        }
    }
    kiln_stream_hold(stream, buffer, bytes);
    return buffer;
}

struct kiln_buffer *kiln_stream_buffer(struct kiln_stream *stream, uint64_t bytes)
{
    struct kiln_buffer *buffer = take(stream, KILN_MEMORY_DEVICE, bytes);
    uint8_t poison = stream->queue.context->options.poison;
    if (buffer && poison)
        kiln_stream_fill(stream, buffer, poison, buffer->bytes);
    return buffer;
}

static struct kiln_buffer *take_staging(struct kiln_stream *stream, uint64_t bytes)
{
    struct kiln_buffer *buffer = take(stream, KILN_MEMORY_STAGING, bytes);
    if (!buffer)
        return NULL;
    buffer->kept = true;
    uint8_t poison = stream->queue.context->options.poison;
    if (poison)
        memset(buffer->host, poison, buffer->bytes);
    return buffer;
}

void *kiln_stream_staging(struct kiln_stream *stream, uint64_t bytes)
{
    struct kiln_buffer *buffer = take_staging(stream, bytes);
    return buffer ? buffer->host : NULL;
}

struct kiln_buffer *kiln_stream_result_buffer(struct kiln_stream *stream, uint64_t bytes)
{
    bool is_direct =
        stream->queue.context->backend->kernels_reach_staging && bytes <= MAX_DIRECT_RESULT_BYTES;
    return is_direct ? take_staging(stream, bytes) : kiln_stream_buffer(stream, bytes);
}

bool kiln_stream_may_access(struct kiln_stream *stream, struct kiln_range range)
{
    if (!kiln_stream_usable(stream))
        return false;
    const struct kiln_buffer *buffer = range.buffer;
    struct kiln_error *err = &stream->error;
    if (!buffer)
        kiln_fail(err, KILN_INTERNAL, "A buffer is missing.");
    else if (buffer->context != stream->queue.context)
        kiln_fail(err, KILN_INTERNAL, "A buffer of another context was used on %s.",
                  kiln_stream_device(stream)->id);
    else if (buffer->stream != stream || buffer->released)
        kiln_fail(err, KILN_INTERNAL, "A buffer was used by a stream that does not hold it.");
    else if (range.offset_bytes > buffer->bytes || range.bytes > buffer->bytes - range.offset_bytes)
        kiln_fail(err, KILN_INTERNAL,
                  "%" PRIu64 " bytes at offset %" PRIu64 " overrun a buffer of %" PRIu64 ".",
                  range.bytes, range.offset_bytes, buffer->bytes);
    return !kiln_stream_failed(stream);
}

void kiln_stream_release(struct kiln_stream *stream, struct kiln_buffer *buffer)
{
    if (buffer && kiln_stream_may_access(stream, (struct kiln_range){.buffer = buffer}))
        buffer->released = !buffer->kept;
}

uint64_t kiln_stream_mark(const struct kiln_stream *stream)
{
    return stream->serial;
}

void kiln_stream_release_since(struct kiln_stream *stream, uint64_t mark,
                               const struct kiln_buffer *keep)
{
    for (struct kiln_buffer *buffer = stream->held; buffer; buffer = buffer->next)
        if (buffer->serial > mark && buffer != keep && !buffer->kept)
            buffer->released = true;
}

static struct kiln_buffer *upload_table(struct kiln_stream *stream, const struct kiln_table *table)
{
    void *host = kiln_stream_staging(stream, table->bytes);
    struct kiln_buffer *buffer = kiln_stream_buffer(stream, table->bytes);
    if (!host || !buffer)
        return NULL;
    table->fill(table->key, host);
    kiln_stream_upload(stream, buffer, 0, host, table->bytes);
    buffer->kept = true;
    return buffer;
}

/* Swaps the slot's buffer with a held one. Pending work may still read the old table, so the stream
 * holds that until the reset. */
static void cache_table(struct kiln_stream *stream, struct kiln_cached_table *slot,
                        const struct kiln_table *table, struct kiln_buffer *buffer)
{
    struct kiln_buffer **link = &stream->held;
    while (*link != buffer)
        link = &(*link)->next;
    *link = buffer->next;
    if (slot->buffer) {
        kiln_stream_hold(stream, slot->buffer, slot->buffer->bytes);
        slot->buffer->kept = true;
    }
    *slot = (struct kiln_cached_table){.buffer = buffer,
                                       .fill = table->fill,
                                       .key_bytes = table->key_bytes,
                                       .last_use = ++stream->serial};
    if (table->key_bytes > 0)
        memcpy(slot->key, table->key, table->key_bytes);
}

/* Together, the cached tables take about as much as the pool may keep idle, at most. */
static bool is_worth_caching(const struct kiln_stream *stream, uint64_t bytes)
{
    uint64_t share = stream->queue.context->device_pool.max_idle_bytes / KILN_STREAM_TABLES;
    return bytes <= KILN_CLAMP(share, ALWAYS_CACHED_TABLE_BYTES, MAX_CACHED_TABLE_BYTES);
}

struct kiln_buffer *kiln_stream_table(struct kiln_stream *stream, const struct kiln_table *table)
{
    assert(table->key_bytes <= KILN_MAX_TABLE_KEY_BYTES);
    if (!kiln_stream_usable(stream))
        return NULL;
    struct kiln_cached_table *oldest = &stream->tables[0];
    for (size_t i = 0; i < KILN_STREAM_TABLES; i++) {
        struct kiln_cached_table *slot = &stream->tables[i];
        if (slot->buffer && slot->fill == table->fill && slot->key_bytes == table->key_bytes &&
            (table->key_bytes == 0 || memcmp(slot->key, table->key, table->key_bytes) == 0)) {
            slot->last_use = ++stream->serial;
            return slot->buffer;
        }
        if (slot->last_use < oldest->last_use)
            oldest = slot;
    }
    struct kiln_buffer *buffer = upload_table(stream, table);
    if (buffer && is_worth_caching(stream, table->bytes))
        cache_table(stream, oldest, table, buffer);
    return buffer;
}

void kiln_stream_forget_tables(struct kiln_stream *stream)
{
    for (size_t i = 0; i < KILN_STREAM_TABLES; i++) {
        if (stream->tables[i].buffer)
            kiln_buffer_pool_give(stream->tables[i].buffer);
        stream->tables[i] = (struct kiln_cached_table){0};
    }
}
