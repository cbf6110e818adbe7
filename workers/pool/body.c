/* Bodies: blocks of shared memory that count against the bounds on bytes. */
#include "workers/pool/internal.h"
#include "workers/scheduler/admission.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNKNOWN_SIZE_BYTES (KILN_MIB / 2)

/* With the lock. */
static enum kiln_status count_up_to(struct kiln_body *body, uint64_t size, struct kiln_error *err)
{
    enum kiln_status status =
        kiln_bytes_add_body(&body->pool->bytes, &body->tenant->bytes, body->max_tenant_bytes,
                            body->counted_bytes, size, err);
    if (status == KILN_OK)
        body->counted_bytes = size;
    return status;
}

static enum kiln_status move_to(struct kiln_body *body, struct kiln_arena *arena, uint64_t capacity,
                                struct kiln_error *err)
{
    struct kiln_block *block = kiln_arena_take(arena, capacity);
    if (!block)
        return kiln_fail(err, KILN_OVERLOADED,
                         "The server has no shared memory left for the body. Try again soon.");
    kiln_block_fit(block, body->counted_bytes);
    if (body->block)
        kiln_block_move(&body->block, block, body->size);
    body->block = block;
    return KILN_OK;
}

enum kiln_status kiln_body_create(struct kiln_pool *pool, const struct kiln_tenant_limits *limits,
                                  uint64_t expected_bytes, struct kiln_body **out,
                                  struct kiln_error *err)
{
    struct kiln_body *body = *out = malloc(sizeof *body);
    if (!body)
        return kiln_fail_memory(err);
    *body = (struct kiln_body){.refcount = 1, .pool = pool, .max_tenant_bytes = limits->max_bytes};

    pthread_mutex_lock(&pool->lock);
    enum kiln_status status =
        kiln_scheduler_tenant(pool->scheduler, limits->tenant, &body->tenant, err);
    if (status == KILN_OK && body->tenant->dedicated && !body->tenant->bodies)
        status = kiln_fail(err, KILN_NO_DEVICE, "This server has no dedicated context for you.");
    if (status == KILN_OK)
        status = count_up_to(body, expected_bytes, err);
    if (status == KILN_OK)
        status = move_to(body, body->tenant->dedicated ? body->tenant->bodies : pool->common_bodies,
                         expected_bytes ? expected_bytes : UNKNOWN_SIZE_BYTES, err);
    pthread_mutex_unlock(&pool->lock);
    if (status != KILN_OK)
        kiln_body_release(out);
    return status;
}

void kiln_body_hold_place(struct kiln_body *body)
{
    body->holds_place = true;
    kiln_admission_begin_upload(body->tenant);
}

void kiln_body_give_up_place(struct kiln_body *body)
{
    if (!body->holds_place)
        return;
    body->holds_place = false;
    kiln_admission_end_upload(body->tenant);
}

enum kiln_status kiln_body_append(struct kiln_body *body, const void *data, size_t size,
                                  struct kiln_error *err)
{
    uint64_t total = size > UINT64_MAX - body->size ? UINT64_MAX : body->size + size;
    enum kiln_status status = KILN_OK;
    if (total > body->counted_bytes) {
        pthread_mutex_lock(&body->pool->lock);
        status = count_up_to(body, total, err);
        pthread_mutex_unlock(&body->pool->lock);
    }
    if (status == KILN_OK && total > body->block->capacity)
        status = move_to(body, body->block->arena, total, err);
    if (status == KILN_OK && size > 0) {
        memcpy(body->block->data + body->size, data, size);
        body->size = total;
    }
    return status;
}

ssize_t kiln_body_read(struct kiln_body *body, int fd, size_t size)
{
    ssize_t count =
        read(fd, body->block->data + body->size, KILN_MIN(size, body->counted_bytes - body->size));
    if (count > 0)
        body->size += (uint64_t)count;
    return count;
}

void kiln_body_hold(struct kiln_body *body)
{
    atomic_fetch_add(&body->refcount, 1);
}

struct kiln_span kiln_body_span(const struct kiln_body *body)
{
    return (struct kiln_span){body->block->data, body->size};
}

void kiln_body_release(struct kiln_body **body_pointer)
{
    struct kiln_body *body = *body_pointer;
    *body_pointer = NULL;
    if (!body || atomic_fetch_sub(&body->refcount, 1) != 1)
        return;
    kiln_body_give_up_place(body);
    kiln_block_release(&body->block, body->size);
    kiln_block_release(&body->copy, body->size);
    if (body->tenant)
        kiln_bytes_remove_body(&body->pool->bytes, &body->tenant->bytes, body->counted_bytes);
    free(body);
}
