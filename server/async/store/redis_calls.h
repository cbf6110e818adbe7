/* Shorthand for the files that call Redis's scripts and read their replies. */
#ifndef KILN_SERVER_ASYNC_STORE_REDIS_CALLS_H
#define KILN_SERVER_ASYNC_STORE_REDIS_CALLS_H

#include "server/async/store/redis.h"

static inline struct kiln_redis_call script(const char *source)
{
    struct kiln_redis_call call = {0};
    kiln_redis_call_add(&call, "ttt", "EVAL", source, "0");
    return call;
}

/* The accessors take any reply, or none, and give an empty value for what is not there. */
static inline const redisReply *item_at(const redisReply *list, size_t index)
{
    return list && index < list->elements ? list->element[index] : NULL;
}

static inline struct kiln_span span_at(const redisReply *list, size_t index)
{
    const redisReply *item = item_at(list, index);
    if (!item || item->type != REDIS_REPLY_STRING)
        return (struct kiln_span){(const uint8_t *)"", 0};
    return (struct kiln_span){(const uint8_t *)item->str, item->len};
}

static inline const char *text_at(const redisReply *list, size_t index)
{
    return (const char *)span_at(list, index).data;
}

static inline int64_t number_at(const redisReply *list, size_t index)
{
    const redisReply *item = item_at(list, index);
    return item ? item->integer : 0;
}

static inline enum kiln_status done_with(redisReply *reply, const struct kiln_error *err)
{
    freeReplyObject(reply);
    return err->status;
}

#endif
