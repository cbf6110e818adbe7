/* The store's operations in Lua, which makes each atomic and gives all replicas one clock.
 *
 * A script answers with a list: "ok" and its values, or "missing", "conflict", "quota" or "lost". A
 * full Redis refuses a script only at its first write, and only if that could take memory. So
 * adding starts with such a write, and everything that drains the store starts with another kind.
 */
#ifndef KILN_SERVER_ASYNC_STORE_REDIS_SCRIPTS_H
#define KILN_SERVER_ASYNC_STORE_REDIS_SCRIPTS_H

#include "server/async/store/backend.h"

#define KILN_REDIS_CONTENT "kiln:content:"

// clang-format off
#define LUA_START \
    "local call, FORMAT = redis.call, " KILN_STORE_NUMBER(KILN_STORE_FORMAT) "\n" \
    "local RECORD = " KILN_STORE_NUMBER(KILN_STORE_RECORD_BYTES) "\n" \
    "local LOOSE_MS = " KILN_STORE_NUMBER(KILN_LOOSE_MS) "\n" \
    "local format = tonumber(call('GET', 'kiln:format') or FORMAT)\n" \
    "if format > FORMAT then return redis.error_reply('KILNFORMAT ' .. format) end\n" \
    "local time = call('TIME')\n" \
    "local now = time[1] * 1000 + math.floor(time[2] / 1000)\n" \
    "local function content(name) return '" KILN_REDIS_CONTENT "' .. name end\n"

#define LUA_JOBS LUA_START \
    "local function job(id) return 'kiln:job:' .. id end\n" \
    "local function held(tenant)\n" \
    "  return tonumber(call('HGET', 'kiln:tenant:' .. tenant, 'bytes') or 0)\n" \
    "end\n" \
    "local function view(id)\n" \
    "  local names = {}\n" \
    "  for name in ('" KILN_JOB_FIELDS "'):gmatch('[%w_]+') do names[#names + 1] = name end\n" \
    "  return call('HMGET', job(id), unpack(names))\n" \
    "end\n" \
    "local function exists(tenant, id)\n" \
    "  local f = call('HMGET', job(id), 'tenant', 'expires_ms')\n" \
    "  return f[1] == tenant and tonumber(f[2]) > now\n" \
    "end\n" \
    "local function claimed_entry(id, attempt, replica)\n" \
    "  local f = call('HMGET', job(id), 'attempts', 'replica', 'entry')\n" \
    "  return f[1] == attempt and f[2] == replica and f[3]\n" \
    "end\n" \
    "local function dequeue(tenant, entry)\n" \
    "  local queue = 'kiln:queue:' .. tenant\n" \
    "  call('XACK', queue, 'replicas', entry)\n" \
    "  call('XDEL', queue, entry)\n" \
    "  if call('XLEN', queue) == 0 then\n" \
    "    call('DEL', queue)\n" \
    "    call('SREM', 'kiln:busy', tenant)\n" \
    "  end\n" \
    "end\n" \
    "local function empty(id, bytes)\n" \
    "  local f = call('HMGET', job(id), 'tenant', 'entry', 'bytes', 'content')\n" \
    "  call('UNLINK', content(f[4]))\n" \
    "  if f[2] then dequeue(f[1], f[2]) end\n" \
    "  call('HINCRBY', 'kiln:tenant:' .. f[1], 'bytes', bytes - f[3])\n" \
    "end\n" \
    "local function conclude(id, state, outcome, keep, name, size)\n" \
    "  empty(id, RECORD + size)\n" \
    "  call('HDEL', job(id), 'entry', 'is_held', 'query', 'content_type', 'accept')\n" \
    "  call('HSET', job(id), 'state', state, 'outcome', outcome, 'finished_ms', now,\n" \
    "       'expires_ms', now + keep, 'bytes', RECORD + size, 'content', name,\n" \
    "       'content_bytes', size)\n" \
    "  call('ZADD', 'kiln:expiry', now + keep, id)\n" \
    "end\n" \
    "local function remove(id)\n" \
    "  call('ZREM', 'kiln:expiry', id)\n" \
    "  local tenant, key = unpack(call('HMGET', job(id), 'tenant', 'idempotency_key'))\n" \
    "  if not tenant then return end\n" \
    "  empty(id, 0)\n" \
    "  if call('HGET', 'kiln:keys:' .. tenant, key) == id then\n" \
    "    call('HDEL', 'kiln:keys:' .. tenant, key)\n" \
    "  end\n" \
    "  call('ZREM', 'kiln:jobs:' .. tenant, id)\n" \
    "  call('DEL', job(id))\n" \
    "end\n"

#define LUA_CHECK LUA_START "return {'ok'}"

/* A piece is the first five arguments. Until the last, its content has a time to live. */
#define LUA_PIECE LUA_JOBS \
    "local name, size, number, data, is_last = unpack(ARGV, 1, 5)\n" \
    "local function put_piece()\n" \
    "  if call('HLEN', content(name)) < tonumber(number) then return {'lost'} end\n" \
    "  if #data > 0 then call('HSET', content(name), number, data) end\n" \
    "  if is_last == '0' then\n" \
    "    call('PEXPIRE', content(name), LOOSE_MS)\n" \
    "    return {'ok'}\n" \
    "  end\n" \
    "  if #data > 0 then call('PERSIST', content(name)) end\n" \
    "end\n"

#define LUA_ADD LUA_PIECE \
    "local id, tenant, key, fingerprint, bytes, quota, keep = unpack(ARGV, 6, 12)\n" \
    "local route, query, content_type, accept, key_id = unpack(ARGV, 13, 17)\n" \
    "local earlier = key ~= '' and call('HGET', 'kiln:keys:' .. tenant, key)\n" \
    "if earlier and exists(tenant, earlier) then\n" \
    "  if call('HGET', job(earlier), 'fingerprint') ~= fingerprint then return {'conflict'} end\n" \
    "  return {'ok', view(earlier)}\n" \
    "end\n" \
    "if held(tenant) + bytes > tonumber(quota) then return {'quota', held(tenant)} end\n" \
    "local early_reply = put_piece()\n" \
    "if early_reply then return early_reply end\n" \
    "call('SETNX', 'kiln:format', FORMAT)\n" \
    "local queue = 'kiln:queue:' .. tenant\n" \
    "if call('EXISTS', queue) == 0 then\n" \
    "  call('XGROUP', 'CREATE', queue, 'replicas', 0, 'MKSTREAM')\n" \
    "end\n" \
    "local sequence = call('HINCRBY', 'kiln:tenant:' .. tenant, 'sequence', 1)\n" \
    "call('HINCRBY', 'kiln:tenant:' .. tenant, 'bytes', bytes)\n" \
    "call('HSET', job(id), 'id', id, 'tenant', tenant, 'sequence', sequence, 'state', 'queued',\n" \
    "     'route', route, 'query', query, 'content_type', content_type, 'accept', accept,\n" \
    "     'idempotency_key', key, 'fingerprint', fingerprint, 'created_ms', now,\n" \
    "     'expires_ms', now + keep, 'attempts', 0, 'interruptions', 0, 'bytes', bytes,\n" \
    "     'key_id', key_id, 'content', name, 'content_bytes', size,\n" \
    "     'entry', call('XADD', queue, '*', 'id', id))\n" \
    "if key ~= '' then call('HSET', 'kiln:keys:' .. tenant, key, id) end\n" \
    "call('ZADD', 'kiln:jobs:' .. tenant, sequence, id)\n" \
    "call('ZADD', 'kiln:expiry', now + keep, id)\n" \
    "call('SADD', 'kiln:busy', tenant)\n" \
    "return {'ok', view(id)}"

#define LUA_GET LUA_JOBS \
    "local tenant, id = unpack(ARGV)\n" \
    "if not exists(tenant, id) then return {'missing'} end\n" \
    "return {'ok', view(id)}"

#define LUA_LIST LUA_JOBS \
    "local tenant, before, room = ARGV[1], ARGV[2], tonumber(ARGV[3])\n" \
    "local reply = {'ok', held(tenant)}\n" \
    "while room > 0 do\n" \
    "  local found = call('ZREVRANGEBYSCORE', 'kiln:jobs:' .. tenant, '(' .. before, '-inf',\n" \
    "                     'WITHSCORES', 'LIMIT', 0, room)\n" \
    "  if #found == 0 then break end\n" \
    "  for i = 1, #found, 2 do\n" \
    "    if exists(tenant, found[i]) then\n" \
    "      reply[#reply + 1], room = view(found[i]), room - 1\n" \
    "    end\n" \
    "  end\n" \
    "  before = found[#found]\n" \
    "end\n" \
    "return reply"

#define LUA_WATCH LUA_JOBS \
    "local reply = {'ok'}\n" \
    "for i, id in ipairs(ARGV) do reply[i + 1] = call('HEXISTS', job(id), 'entry') end\n" \
    "return reply"

#define LUA_DISCARD LUA_JOBS \
    "local tenant, id, keep = unpack(ARGV)\n" \
    "if not exists(tenant, id) then return {'missing'} end\n" \
    "if call('HEXISTS', job(id), 'entry') == 0 then\n" \
    "  remove(id)\n" \
    "  return {'ok'}\n" \
    "end\n" \
    "conclude(id, 'cancelled', '', keep, '', 0)\n" \
    "return {'ok', view(id)}"

#define LUA_BACKLOGS LUA_START \
    "local reply = {'ok'}\n" \
    "for i, tenant in ipairs(call('SMEMBERS', 'kiln:busy')) do\n" \
    "  reply[i + 1] = {tenant, call('XLEN', 'kiln:queue:' .. tenant)}\n" \
    "end\n" \
    "return reply"

#define LUA_CLAIM LUA_JOBS \
    "local tenant, replica, lease = unpack(ARGV)\n" \
    "local queue = 'kiln:queue:' .. tenant\n" \
    "if call('EXISTS', queue) == 0 then return {'missing'} end\n" \
    "local lapsed = call('XPENDING', queue, 'replicas', 'IDLE', lease, '-', '+', 1)[1]\n" \
    "local entry\n" \
    "if lapsed then\n" \
    "  entry = call('XCLAIM', queue, 'replicas', replica, 0, lapsed[1])[1]\n" \
    "else\n" \
    "  local read = call('XREADGROUP', 'GROUP', 'replicas', replica, 'COUNT', 1,\n" \
    "                    'STREAMS', queue, '>')\n" \
    "  entry = read and read[1][2][1]\n" \
    "end\n" \
    "if not entry then return {'missing'} end\n" \
    "local id = entry[2][2]\n" \
    "if not exists(tenant, id) then\n" \
    "  dequeue(tenant, entry[1])\n" \
    "  return {'missing'}\n" \
    "end\n" \
    "call('HINCRBY', job(id), 'attempts', 1)\n" \
    "call('HINCRBY', job(id), 'interruptions', call('HGET', job(id), 'is_held') or 0)\n" \
    "call('HSET', job(id), 'state', 'queued', 'replica', replica, 'is_held', 1)\n" \
    "return {'ok', view(id), call('HMGET', job(id), 'route', 'query', 'content_type', 'accept'),\n" \
    "        call('HGET', job(id), 'key_id')}"

#define LUA_HOLD LUA_JOBS \
    "local tenant, id, attempt, replica, state, is_held, idle = unpack(ARGV)\n" \
    "local entry = claimed_entry(id, attempt, replica)\n" \
    "if not entry then return {'missing'} end\n" \
    "call('XCLAIM', 'kiln:queue:' .. tenant, 'replicas', replica, 0, entry, 'IDLE', idle,\n" \
    "     'JUSTID')\n" \
    "call('HSET', job(id), 'state', state, 'is_held', is_held)\n" \
    "return {'ok'}"

#define LUA_FINISH LUA_PIECE \
    "local tenant, id, attempt, replica, state, outcome, quota, keep = unpack(ARGV, 6, 13)\n" \
    "if not claimed_entry(id, attempt, replica) then return {'missing'} end\n" \
    "local growth = RECORD + size - call('HGET', job(id), 'bytes')\n" \
    "if growth <= 0 then\n" \
    "  call('PEXPIRE', content(name), LOOSE_MS) -- keeps a full Redis from refusing\n" \
    "elseif held(tenant) + growth > tonumber(quota) then\n" \
    "  return {'quota', held(tenant)}\n" \
    "end\n" \
    "local early_reply = put_piece()\n" \
    "if early_reply then return early_reply end\n" \
    "conclude(id, state, outcome, keep, name, size)\n" \
    "return {'ok'}"

#define LUA_ABANDON LUA_START \
    "if call('PTTL', content(ARGV[1])) >= 0 then call('UNLINK', content(ARGV[1])) end\n" \
    "return {'ok'}"

#define LUA_SWEEP LUA_JOBS \
    "local ids = call('ZRANGEBYSCORE', 'kiln:expiry', '-inf', now, 'LIMIT', 0, ARGV[1])\n" \
    "for _, id in ipairs(ids) do remove(id) end\n" \
    "return {'ok', #ids}"

#define LUA_PURGE LUA_JOBS \
    "local tenant, last, limit = unpack(ARGV)\n" \
    "if last == '0' then last = call('HGET', 'kiln:tenant:' .. tenant, 'sequence') or 0 end\n" \
    "local ids = call('ZRANGEBYSCORE', 'kiln:jobs:' .. tenant, 0, last, 'LIMIT', 0, limit)\n" \
    "for _, id in ipairs(ids) do\n" \
    "  call('ZREM', 'kiln:jobs:' .. tenant, id) -- even if its record has been lost\n" \
    "  remove(id)\n" \
    "end\n" \
    "return {'ok', #ids, tonumber(last)}"

#define LUA_PUT_CONTEXT LUA_START \
    "call('HSET', 'kiln:contexts', ARGV[1], ARGV[2] .. ' ' .. ARGV[3])\n" \
    "call('SETNX', 'kiln:format', FORMAT)\n" \
    "return {'ok'}"

#define LUA_REMOVE_CONTEXT LUA_START \
    "call('HDEL', 'kiln:contexts', ARGV[1])\n" \
    "return {'ok'}"

#define LUA_LIST_CONTEXTS LUA_START \
    "local reply, ids = {'ok'}, call('HKEYS', 'kiln:contexts')\n" \
    "table.sort(ids)\n" \
    "for i, id in ipairs(ids) do\n" \
    "  reply[i + 1] = {id, call('HGET', 'kiln:contexts', id):match('(%S*) (.*)')}\n" \
    "end\n" \
    "return reply"

/* `kiln:rates` orders the buckets by their last draw, so that no idle tenant is looked at. */
#define LUA_SHARE_RATES LUA_START \
    "local function bucket(tenant)\n" \
    "  return unpack(call('HMGET', 'kiln:rate:' .. tenant, 'spent', 'at_ms', 'burst'))\n" \
    "end\n" \
    "for i = 2, #ARGV, 4 do\n" \
    "  local tenant, rate, burst, tokens = unpack(ARGV, i, i + 3)\n" \
    "  local spent, at_ms, old_burst = bucket(tenant)\n" \
    "  spent = tonumber(spent or 0)\n" \
    "  if old_burst ~= burst then spent = math.min(spent, tonumber(burst)) end\n" \
    "  spent = math.max(spent - math.max(now - (at_ms or now), 0) / 1000 * rate, 0) + tokens\n" \
    "  call('HSET', 'kiln:rate:' .. tenant, 'spent', spent, 'at_ms', now, 'burst', burst)\n" \
    "  call('EXPIRE', 'kiln:rate:' .. tenant, math.ceil(spent / rate) + 1)\n" \
    "  call('ZADD', 'kiln:rates', now, tenant)\n" \
    "end\n" \
    "local reply, since = {'ok', now}, math.min(tonumber(ARGV[1]), now)\n" \
    "for _, tenant in ipairs(call('ZRANGEBYSCORE', 'kiln:rates', since, '+inf')) do\n" \
    "  local spent, at_ms, burst = bucket(tenant)\n" \
    "  if spent then\n" \
    "    reply[#reply + 1] = {tenant, spent, burst, math.max(now - at_ms, 0)}\n" \
    "  else\n" \
    "    call('ZREM', 'kiln:rates', tenant)\n" \
    "  end\n" \
    "end\n" \
    "return reply"
// clang-format on

#endif
