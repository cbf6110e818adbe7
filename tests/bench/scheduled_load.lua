-- For wrk: check_replies.lua, but requests go out at set times, so that neither slow replies nor late
-- timers lower the load. The pace is each thread's requests a second.

dofile(debug.getinfo(1, "S").source:match("^@(.*/)") .. "check_replies.lua")
local check = {init = init}
local began_s, window_s
local due_s, taken = {}, 0

-- Sorted uniform times arrive as independent clients do, in bursts, but their number is exact.
function init(args)
    window_s = tonumber(args[3])
    math.randomseed(thread_index)
    for i = 1, math.max(math.floor(tonumber(args[2]) * window_s + 0.5), 1) do
        due_s[i] = window_s * math.random()
    end
    table.sort(due_s)
    check.init(args)
    began_s = now_s()
end

-- A free connection takes the next time. The schedule repeats, so any stretch as long as the window
-- holds all of it.
function delay()
    local next_s = began_s + math.floor(taken / #due_s) * window_s + due_s[taken % #due_s + 1]
    taken = taken + 1
    return math.max(math.floor((next_s - now_s()) * 1e3), 0)
end
