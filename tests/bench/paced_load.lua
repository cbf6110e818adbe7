-- For wrk: check_replies.lua, but each connection pauses between requests, which sets the offered
-- load, and a refusal with Retry-After is counted, not wrong. Arguments: the folder, the mean pause
-- in ms.

dofile(debug.getinfo(1, "S").source:match("^@(.*/)") .. "check_replies.lua")
local check = {setup = setup, init = init, response = response, done = done}
local threads = {}
local pause_ms

function setup(thread)
    check.setup(thread)
    table.insert(threads, thread)
end

function init(args)
    check.init(args)
    pause_ms = tonumber(args[2])
    refused = 0
    math.randomseed(turn)
end

function delay()
    return math.floor(2 * pause_ms * math.random() + 0.5)
end

function response(status, headers, body)
    if (status == 429 or status == 503) and headers["Retry-After"] then
        refused = refused + 1
    else
        check.response(status, headers, body)
    end
end

function done(summary, latency)
    local total = 0
    for _, thread in ipairs(threads) do
        total = total + thread:get("refused")
    end
    print(string.format("refused %d", total))
    check.done(summary, latency)
end
