-- For wrk: sends prebuilt requests in turn, and checks every reply. load.py writes the folder that
-- is its argument: request.N, and reply.N.M for each body that is a right answer to request N.

local threads = {}

function setup(thread)
    thread:set("turn", #threads) -- each thread starts at another request
    table.insert(threads, thread)
end

local function read_series(prefix)
    local contents = {}
    while true do
        local file = io.open(prefix .. (#contents + 1), "rb")
        if not file then
            return contents
        end
        table.insert(contents, file:read("*a"))
        file:close()
    end
end

local requests
local right_bodies = {} -- request id -> set; Lua interns strings, so a look-up is one memcmp

function init(args)
    wrong = 0
    requests = read_series(args[1] .. "/request.")
    for number = 1, #requests do
        local bodies = {}
        for _, body in ipairs(read_series(args[1] .. "/reply." .. number .. ".")) do
            bodies[body] = true
        end
        right_bodies["bench-" .. number] = bodies
    end
end

function request()
    turn = turn + 1
    return requests[turn % #requests + 1]
end

-- wrk does not say which request a reply answers; the echoed id does.
function response(status, headers, body)
    local id = headers["X-Request-Id"]
    if status ~= 200 or not (right_bodies[id] or {})[body] then
        wrong = wrong + 1
        first_wrong = first_wrong or string.format("status %d for %s: %s", status, tostring(id),
                                                   (body:sub(1, 300):gsub("[^ -~]", ".")))
    end
end

function done(summary, latency)
    local wrong_total = 0
    for _, thread in ipairs(threads) do
        wrong_total = wrong_total + thread:get("wrong")
        print(thread:get("first_wrong") or "")
    end
    local errors = summary.errors
    print(string.format(
        '{"replies": %d, "duration_us": %d, "wrong": %d, "socket_errors": %d, ' ..
        '"median_us": %d, "p99_us": %d}',
        summary.requests, summary.duration, wrong_total,
        errors.connect + errors.read + errors.write + errors.timeout,
        latency:percentile(50), latency:percentile(99)))
end
