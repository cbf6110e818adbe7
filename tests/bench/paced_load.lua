-- For wrk: check_replies.lua, but each connection pauses between requests, and a refusal with
-- Retry-After is counted, not wrong. The pace is the mean pause in ms.

dofile(debug.getinfo(1, "S").source:match("^@(.*/)") .. "check_replies.lua")
local check = {init = init, response = response, done = done}
local pause_ms

function init(args)
    check.init(args)
    pause_ms = tonumber(args[2])
    refused = 0
    math.randomseed(thread_index)
end

function delay()
    return math.floor(2 * pause_ms * math.random() + 0.5)
end

function response(status, headers, body)
    if (status == 429 or status == 503) and headers["Retry-After"] then
        refused = refused + (is_in_window() and 1 or 0)
    else
        check.response(status, headers, body)
    end
end

function done(summary, latency)
    print(string.format("refused %d", total("refused")))
    check.done(summary, latency)
end
