-- The start of every script. New lists the keys.
local META, RULES, CHANGES, OFFSETS, HELD, STAGED, PURGED = unpack(KEYS)

if (tonumber(redis.call('HGET', META, 'format')) or 1) > 1 then
  return redis.error_reply('RULES_FORMAT unknown')
end

local function text(n) return string.format('%.0f', n) end

local function millis()
  local clock = redis.call('TIME')
  return string.format('%013.0f', clock[1] * 1000 + math.floor(clock[2] / 1000))
end

-- A store that has lost some of its keys, as to eviction, counts as wiped.
local function intact()
  local keys = redis.call('EXISTS', RULES, CHANGES)
  local digest = redis.call('HGET', META, 'digest')
  return digest and (keys == 2 or keys == 0 and digest == '0')
end

local function meta()
  return intact() and redis.call('HGETALL', META) or {}
end

-- Redis lets a script go on writing when it is out of memory, if its first write can only free some.
local function evenWhenFull() redis.call('HDEL', META, '') end

local function create()
  evenWhenFull()
  if intact() then return end
  local clock = redis.call('TIME')
  local fence = redis.call('HGET', META, 'fence') or '0'
  redis.call('UNLINK', META, RULES, CHANGES, OFFSETS, HELD, STAGED, PURGED)
  redis.call('HSET', META, 'format', '1', 'epoch', text(clock[1] * 1e6 + clock[2]), 'digest', '0', 'fence', fence)
end

-- follow notes the topic of changes, which is '' for none. A new one is not known to have been read at all.
local function follow(topic)
  if topic == '' then
    redis.call('HDEL', META, 'topic', 'caught_up')
  elseif topic ~= redis.call('HGET', META, 'topic') then
    redis.call('HSET', META, 'topic', topic, 'caught_up', '0')
    redis.call('HDEL', META, 'stopped')
  end
end

-- refusal is nil while the reconcile with this token is the latest to have begun.
local function refusal(token, fence)
  local latest = redis.call('HMGET', META, 'token', 'fence')
  if tonumber(fence) < (tonumber(latest[2]) or 0) then return redis.error_reply('RULES_FENCED later') end
  if token and (token ~= latest[1] or not intact()) then return redis.error_reply('RULES_INTERRUPTED lost') end
end

-- Readers poll as well, so a user who may not publish loses nothing.
local function notify() redis.pcall('PUBLISH', META, '') end

