-- For wrk: sends prebuilt requests in turn, and checks every reply. Arguments: a folder, a pace for
-- the scripts that extend this one, the seconds to count replies for, and any to let pass first.
-- load.py writes the folder: request.N, and reply.N.M for each right answer to request N.
--
-- wrk's own rate is not used. Its clock starts after its last thread has, and runs until the last
-- one notices the end, yet it counts every reply. Here each thread counts within a window of
-- its own. The window follows a lead-in, so that the work half done at its start makes up for the
-- work half done at its end.

local ffi = require("ffi")
ffi.cdef [[
    struct timespec { long seconds, nanoseconds; };
    int clock_gettime(int clock, struct timespec *now);
    int getpid(void);
    int tgkill(int process, int thread, int signal);
]]
local CLOCK_MONOTONIC, SIGINT = 1, 2
local LEAD_IN = 0.2 -- of the window

local timespec = ffi.new("struct timespec")

function now_s()
    ffi.C.clock_gettime(CLOCK_MONOTONIC, timespec)
    return tonumber(timespec.seconds) + tonumber(timespec.nanoseconds) / 1e9
end

local threads = {}

function setup(thread)
    thread:set("thread_index", #threads)
    table.insert(threads, thread)
end

function of_each_thread(name)
    local values = {}
    for i, thread in ipairs(threads) do
        values[i] = thread:get(name)
    end
    return values
end

function total(counter)
    local sum = 0
    for _, count in ipairs(of_each_thread(counter)) do
        sum = sum + count
    end
    return sum
end

local function count_files(prefix)
    local count = 0
    while true do
        local file = io.open(prefix .. (count + 1))
        if not file then
            return count
        end
        file:close()
        count = count + 1
    end
end

local function read_file(path)
    local file = assert(io.open(path, "rb"))
    local content = assert(file:read("*a"))
    file:close()
    return content
end

local folder, request_count, turn, window_start_s, window_end_s
local next_interrupt_s = 0
local requests = {}
local right_bodies = {} -- request id -> set; Lua interns strings, so a look-up is one memcmp

-- On first use: wrk starts each thread before it prepares the next, so a slow init() would give the
-- first thread the server to itself.
local function read_exchange(number)
    local prefix, bodies = folder .. "/reply." .. number .. ".", {}
    for variant = 1, count_files(prefix) do
        bodies[read_file(prefix .. variant)] = true
    end
    right_bodies["bench-" .. number] = bodies
    requests[number] = read_file(folder .. "/request." .. number)
end

function init(args)
    folder = args[1]
    request_count = count_files(folder .. "/request.")
    turn = thread_index * 151 -- a prime, so that threads start far apart in a list of any length
    wrong, counted = 0, 0
    local seconds = tonumber(args[3])
    window_start_s = now_s() + (tonumber(args[4]) or 0) + LEAD_IN * (seconds or 0)
    window_end_s = window_start_s + (seconds or math.huge)
end

function request()
    turn = turn % request_count + 1
    if not requests[turn] then
        read_exchange(turn)
    end
    return requests[turn]
end

-- A reply after the window ends the run, by waking wrk's main thread. That is repeated, since the
-- thread ignores the signal until it has started all the others.
function is_in_window()
    local time_s = now_s()
    if time_s < window_end_s then
        return time_s >= window_start_s
    end
    if time_s >= next_interrupt_s then
        assert(ffi.C.tgkill(ffi.C.getpid(), ffi.C.getpid(), SIGINT) == 0)
        next_interrupt_s = time_s + 0.02
    end
    return false
end

-- A form's boundary is random. gsub would be too slow.
local function without_boundary(body, content_type)
    local boundary = content_type and content_type:match("boundary=(%w+)")
    if not boundary then
        return body
    end
    local pieces, from = {}, 1
    repeat
        local first, last = body:find(boundary, from, true)
        table.insert(pieces, body:sub(from, first and first - 1))
        from = last and last + 1
    until not from
    return table.concat(pieces)
end

-- wrk does not say which request a reply answers; the echoed id does.
function response(status, headers, body)
    local id = headers["X-Request-Id"]
    counted = counted + (is_in_window() and 1 or 0)
    body = without_boundary(body, headers["Content-Type"])
    if status ~= 200 or not (right_bodies[id] or {})[body] then
        wrong = wrong + 1
        first_wrong = first_wrong or string.format("status %d for %s: %s", status, tostring(id),
                                                   (body:sub(1, 300):gsub("[^ -~]", ".")))
    end
end

function done(summary, latency)
    for _, thread in ipairs(threads) do
        print(thread:get("first_wrong") or "")
    end
    local errors = summary.errors
    print(string.format(
        '{"replies": %d, "duration_us": %d, "counted": %d, "wrong": %d, "socket_errors": %d, ' ..
        '"median_us": %d, "p99_us": %d}',
        summary.requests, summary.duration, total("counted"), total("wrong"),
        errors.connect + errors.read + errors.write + errors.timeout,
        latency:percentile(50), latency:percentile(99)))
end
