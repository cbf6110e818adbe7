/* Tenants' records and usage in Redis. These writes are small, and a key must be revocable at any
 * time, so each script starts with a write that a full Redis accepts (see redis_scripts.h). */
#include "server/async/store/redis_calls.h"
#include "server/async/store/redis_scripts.h"

// clang-format off
#define LUA_RECORDS LUA_START \
    "local last = tonumber(call('ZREVRANGE', 'kiln:revisions', 0, 0, 'WITHSCORES')[2] or 0)\n"

#define LUA_READ_TENANTS LUA_RECORDS \
    "local reply = {'ok', last, call('ZCARD', 'kiln:revisions')}\n" \
    "local found = call('ZRANGEBYSCORE', 'kiln:revisions', '(' .. ARGV[1], '+inf', 'WITHSCORES',\n" \
    "                   'LIMIT', 0, ARGV[2])\n" \
    "for i = 1, #found, 2 do\n" \
    "  reply[#reply + 1] = {found[i], call('HGET', 'kiln:records', found[i]),\n" \
    "                       tonumber(found[i + 1])}\n" \
    "end\n" \
    "return reply"

#define LUA_PUT_TENANT LUA_RECORDS \
    "local id, record, expected = unpack(ARGV)\n" \
    "if last ~= tonumber(expected) then return {'outdated'} end\n" \
    "local revision = math.max(last + 1, now)\n" \
    "call('ZREM', 'kiln:revisions', id)\n" \
    "call('ZADD', 'kiln:revisions', revision, id)\n" \
    "call('HSET', 'kiln:records', id, record)\n" \
    "call('SETNX', 'kiln:format', FORMAT)\n" \
    "for _, key in ipairs(call('HKEYS', 'kiln:key_uses:' .. id)) do\n" \
    "  if not record:find(key, 1, true) then call('HDEL', 'kiln:key_uses:' .. id, key) end\n" \
    "end\n" \
    "return {'ok', revision}"

/* After the first four arguments come eight for each day, and then three for each key. */
#define LUA_ADD_USAGE LUA_START \
    "local writer, sequence, keep = 'kiln:writer:' .. ARGV[1], ARGV[2], ARGV[3]\n" \
    "if tonumber(call('GET', writer) or 0) >= tonumber(sequence) then return {'ok'} end\n" \
    "call('DEL', writer)\n" \
    "call('SET', writer, sequence, 'PX', keep)\n" \
    "call('SETNX', 'kiln:format', FORMAT)\n" \
    "local first_use = 5 + 8 * ARGV[4]\n" \
    "for i = 5, first_use - 1, 8 do\n" \
    "  local usage, sums = 'kiln:usage:' .. ARGV[i], {}\n" \
    "  for count in (call('HGET', usage, ARGV[i + 1]) or '0 0 0 0 0 0'):gmatch('%d+') do\n" \
    "    sums[#sums + 1] = ('%.0f'):format(count + ARGV[i + 2 + #sums])\n" \
    "  end\n" \
    "  call('HSET', usage, ARGV[i + 1], table.concat(sums, ' '))\n" \
    "end\n" \
    "for i = first_use, #ARGV, 3 do\n" \
    "  local uses, key, used_ms = 'kiln:key_uses:' .. ARGV[i], ARGV[i + 1], ARGV[i + 2]\n" \
    "  call('HSET', uses, key, math.max(call('HGET', uses, key) or 0, used_ms))\n" \
    "end\n" \
    "return {'ok'}"

#define LUA_READ_USAGE LUA_START \
    "local reply = {'ok'}\n" \
    "for day = tonumber(ARGV[2]), tonumber(ARGV[3]) do\n" \
    "  local counts, row = call('HGET', 'kiln:usage:' .. ARGV[1], day), {day}\n" \
    "  if counts then\n" \
    "    for count in counts:gmatch('%d+') do row[#row + 1] = tonumber(count) end\n" \
    "    reply[#reply + 1] = row\n" \
    "  end\n" \
    "end\n" \
    "return reply"

#define LUA_READ_KEY_USES LUA_START \
    "local reply = {'ok'}\n" \
    "for i = 1, #ARGV, 2 do\n" \
    "  reply[#reply + 1] = tonumber(call('HGET', 'kiln:key_uses:' .. ARGV[i], ARGV[i + 1]) or 0)\n" \
    "end\n" \
    "return reply"
// clang-format on

enum kiln_status kiln_redis_read_tenants(struct kiln_store *store, struct kiln_tenant_feed *feed,
                                         struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_READ_TENANTS);
    kiln_redis_call_add(&call, "ii", feed->after, (int64_t)KILN_FEED_PAGE);
    redisReply *reply = kiln_redis_send(store, &call, err);
    feed->last_revision = number_at(reply, 1);
    feed->total = number_at(reply, 2);
    for (size_t i = 3; item_at(reply, i); i++) {
        const redisReply *item = item_at(reply, i);
        kiln_tenant_feed_append(feed, text_at(item, 0), text_at(item, 1), number_at(item, 2), err);
    }
    return done_with(reply, err);
}

enum kiln_status kiln_redis_put_tenant(struct kiln_store *store, const char *id, const char *record,
                                       int64_t *revision, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_PUT_TENANT);
    kiln_redis_call_add(&call, "tti", id, record, *revision);
    redisReply *reply = kiln_redis_send(store, &call, err);
    if (item_at(reply, 1))
        *revision = number_at(reply, 1);
    else if (reply)
        kiln_store_fail_outdated(err);
    return done_with(reply, err);
}

enum kiln_status kiln_redis_add_usage(struct kiln_store *store,
                                      const struct kiln_usage_batch *batch, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_ADD_USAGE);
    kiln_redis_call_add(&call, "tiii", batch->writer, batch->sequence, KILN_WRITER_KEEP_MS,
                        (int64_t)batch->day_count);
    for (size_t i = 0; i < batch->day_count; i++) {
        kiln_redis_call_add(&call, "ti", batch->days[i].account, batch->days[i].day);
        for (size_t k = 0; k < KILN_USED_COUNT; k++)
            kiln_redis_call_add(&call, "i", batch->days[i].counts[k]);
    }
    for (const struct kiln_key_use *use = batch->uses; use < batch->uses + batch->use_count; use++)
        kiln_redis_call_add(&call, "tti", use->tenant, use->key_id, use->used_ms);
    return done_with(kiln_redis_send(store, &call, err), err);
}

enum kiln_status kiln_redis_read_usage(struct kiln_store *store, const char *account,
                                       int64_t first_day, int64_t last_day, struct kiln_bytes *out,
                                       struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_READ_USAGE);
    kiln_redis_call_add(&call, "tii", account, first_day, last_day);
    redisReply *reply = kiln_redis_send(store, &call, err);
    for (size_t i = 1; item_at(reply, i); i++) {
        struct kiln_usage_day day = {.day = number_at(item_at(reply, i), 0)};
        for (size_t k = 0; k < KILN_USED_COUNT; k++)
            day.counts[k] = number_at(item_at(reply, i), 1 + k);
        kiln_bytes_append(out, &day, sizeof day);
    }
    if (out->failed)
        kiln_fail_memory(err);
    return done_with(reply, err);
}

enum kiln_status kiln_redis_read_key_uses(struct kiln_store *store, struct kiln_key_use *uses,
                                          size_t count, struct kiln_error *err)
{
    struct kiln_redis_call call = script(LUA_READ_KEY_USES);
    for (size_t i = 0; i < count; i++)
        kiln_redis_call_add(&call, "tt", uses[i].tenant, uses[i].key_id);
    redisReply *reply = kiln_redis_send(store, &call, err);
    for (size_t i = 0; i < count; i++)
        uses[i].used_ms = number_at(reply, 1 + i);
    return done_with(reply, err);
}
