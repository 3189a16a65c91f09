-- For wrk: sends one request over and over, filling in {n}, {random} and {due}.
-- Given several, with a form feed between them, it picks one at random each time.
-- Arguments: a file with the request, a count (0: until time is up), the first due time in Unix
-- milliseconds, the milliseconds between due times, and "statuses" to tell 503s from other errors.

local templates, count, first_due, step = {}
local granted, sent, answered, failed = 0, 0, 0, 0
local threads = {}
unavailable = 0

local fields = {
  n = function() return string.format("%09d", sent) end,
  random = function()
    return string.format("%08x%08x", math.random(0, 2 ^ 31 - 1), math.random(0, 2 ^ 31 - 1))
  end,
  due = function()
    local ms = first_due + sent * step
    return os.date("!%Y-%m-%dT%H:%M:%S", math.floor(ms / 1000)) .. (".%03dZ"):format(ms % 1000)
  end,
}

local function fill(name) return fields[name]() end

local function next_request()
  local text = templates[math.random(#templates)]:gsub("{(%l+)}", fill)
  -- wrk asks for one request before it starts, and does not send it.
  if count == 0 or granted > 0 then sent = sent + 1 end
  return text
end

-- wrk knows only durations, so a connection that would exceed the count is put to sleep.
local function stop_at_count()
  delay = function()
    granted = granted + 1
    return granted <= count and 0 or 3600000
  end
  response = function(status)
    answered = answered + 1
    if status >= 300 then failed = failed + 1 end
    if answered == count then
      print(string.format('{"failed": %d}', failed))
      os.exit(0)
    end
  end
end

function setup(thread) table.insert(threads, thread) end

function init(args)
  local text = io.open(args[1], "rb"):read("*a")
  for template in text:gmatch("[^\f]+") do table.insert(templates, template) end
  count, first_due, step = tonumber(args[2]), tonumber(args[3]), tonumber(args[4])
  math.randomseed(first_due)
  if count > 0 then
    stop_at_count()
  elseif args[5] == "statuses" then
    response = function(status)
      if status == 503 then unavailable = unavailable + 1 end
    end
  end
  local varies = count > 0 or #templates > 1 or text:find("{%l+}")
  request = varies and next_request or function() return text end
end

function done(summary, latency)
  local e = summary.errors
  print(string.format(
    '{"replies": %d, "us": %d, "refused": %d, "unavailable": %d, "broken": %d, "p99_us": %d}',
    summary.requests, summary.duration, e.status, threads[1]:get("unavailable"),
    e.connect + e.read + e.write + e.timeout, latency:percentile(99)))
end
