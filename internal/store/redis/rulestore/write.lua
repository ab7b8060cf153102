-- The one compare-and-write. ARGV has a reconcile's token and fence, a batch's part, claim, two offsets, step and steps,
-- and then four values for each operation: verb, id, entry, and the head that a reconcile saw.
-- It returns a letter for each: w(ritten), u(nchanged) or s(uperseded). entry.go has the layout.
local STAMP, RANK, ORDER, KIND, HEAD, WRITTEN, MODULUS = 41, 62, 77, 78, 91, 104, 1e15

if ARGV[1] ~= '' then
  local refused = refusal(ARGV[1], ARGV[2])
  if refused then return refused end
end
create()

local state = redis.call('HMGET', META, 'revision', 'tombstones', 'digest', 'horizon', 'purged')
local revision, tombstones, digest = tonumber(state[1]) or 0, tonumber(state[2]) or 0, tonumber(state[3])
-- PURGED has a fingerprint of each id whose tombstone was purged, and purged is the newest of their stamps.
-- Up to the horizon, tombstones were purged whose fingerprints it does not have.
local first, horizon, purged = revision, state[4] or '', state[5] or ''
if purged > horizon and redis.call('EXISTS', PURGED) == 0 then horizon = purged end
local now = millis()

local function stamp(e) return e:sub(1, STAMP) end
local function kind(e) return e:sub(KIND, KIND) end
local function same(a, b) return a:sub(RANK + 1, KIND) == b:sub(RANK + 1, KIND) end

-- Only a block from the stream has a standing, which unlisted.go describes.
local STANDING = '^{"standing":"(%a+)",'

local function standingOf(e)
  local fromSnapshot = tonumber(e:sub(STAMP + 1, RANK - 1)) == 0 or e:sub(RANK, RANK) == '3'
  return fromSnapshot and 'listed' or e:sub(WRITTEN + 1):match(STANDING)
end

local function withStanding(e, standing)
  if not standing or e:sub(RANK, RANK) ~= '1' then return e end
  local body = e:sub(WRITTEN + 1):gsub(STANDING, '{')
  return e:sub(1, WRITTEN) .. '{"standing":"' .. standing .. '",' .. body:sub(2)
end

local function tally(e, sign)
  if kind(e) == 'r' then
    digest = (digest + sign * tonumber(e:sub(RANK + 1, ORDER))) % MODULUS
  elseif e ~= '' then
    tombstones = tombstones + sign
  end
end

local function store(id, new) redis.call('HSET', RULES, id, new:sub(1, HEAD) .. now .. new:sub(WRITTEN + 1)) end

local function record(id, new, old)
  revision = revision + 1
  store(id, new)
  redis.call('ZADD', CHANGES, text(revision), id)
  tally(old, -1)
  tally(new, 1)
  return 'w'
end

-- standin.go describes stand-ins. Only a live rule can have one.
local STAND_IN = ' held:'

local function write(id, new, old)
  local standIn = kind(old) == 'r' and redis.call('HGET', RULES, STAND_IN .. id)
  if standIn and kind(standIn) == 'r' and stamp(standIn) <= stamp(new) then
    record(STAND_IN .. id, standIn:sub(1, ORDER) .. 'm' .. string.rep('0', HEAD - KIND), standIn)
  end
  return record(id, new, old)
end

-- A delete that is dated by its commit has the lowest version. Among streamed changes of about that time, the offset decides.
local function isLater(new, old)
  local none = string.rep('0', 20)
  local function offset(e) return e:sub(STAMP + 1, RANK - 1) end
  local byCommit = new:sub(22, STAMP) == none or old:sub(22, STAMP) == none
  if byCommit and offset(old) ~= none and offset(old) ~= offset(new) and math.abs(new:sub(1, 12) - old:sub(1, 12)) <= 3600 then
    return offset(new) > offset(old)
  end
  return new:sub(1, ORDER) > old:sub(1, ORDER)
end

-- fingerprint returns an id's field of PURGED, what that holds, and the id's own part of it.
local function fingerprint(id)
  local hash = redis.sha1hex(id)
  local field = hash:sub(1, 4)
  return field, redis.call('HGET', PURGED, field) or '', hash:sub(5, 12)
end

-- mayBeReplay reports whether a rule that is not stored may be one that a purged tombstone had ended.
local function mayBeReplay(id, new)
  if stamp(new) <= horizon then return true end
  if stamp(new) > purged then return false end
  local _, known, own = fingerprint(id)
  return known:find(own, 1, true)
end

local verbs = {}

function verbs.change(id, new, old)
  if old == '' then
    if kind(new) == 'r' and mayBeReplay(id, new) then return 's' end
    return write(id, new, old)
  end
  if kind(old) == 'm' and stamp(new) == stamp(old) then
    return kind(new) == 'd' and write(id, new, old) or 's'
  end
  local later = isLater(new, old)
  if same(new, old) then
    if later then store(id, withStanding(new, standingOf(old))) end
    return 'u'
  end
  return later and write(id, new, old) or 's'
end

-- A reconcile has compared already. That stands unless the entry has changed since.
function verbs.put(id, new, old, unmoved)
  if same(new, old) then return 'u' end
  return (unmoved or stamp(new) > stamp(old)) and write(id, new, old) or 's'
end

function verbs.standIn(id, new, old)
  local owner = redis.call('HGET', RULES, id:sub(#STAND_IN + 1)) or ''
  if stamp(owner) > stamp(new) or kind(old) == 'r' and stamp(old) > stamp(new) then return 's' end
  if not same(new, old) then return record(id, new, old) end
  store(id, new) -- so it no longer counts as lacked
  return 'u'
end

function verbs.remove(id, new, old, unmoved)
  if same(new, old) then return 'u' end
  return unmoved and write(id, new, old) or 's'
end

function verbs.mark(id, new, old, unmoved)
  if not unmoved then return 's' end
  redis.call('HSET', RULES, id, new:sub(1, HEAD) .. old:sub(HEAD + 1))
  return 'u'
end

-- It takes a standing in place of an entry.
function verbs.note(id, standing, old, unmoved)
  if not unmoved then return 's' end
  redis.call('HSET', RULES, id, withStanding(old, standing))
  return 'u'
end

function verbs.purge(id, _, old, unmoved)
  if not unmoved then return 's' end
  redis.call('HDEL', RULES, id)
  redis.call('ZREM', CHANGES, id)
  tally(old, -1)
  local field, known, own = fingerprint(id)
  if not known:find(own, 1, true) then redis.call('HSET', PURGED, field, known .. own) end
  if stamp(old) > purged then purged = stamp(old) end
  return 'w'
end

local outcomes = {}
for i = 9, #ARGV, 4 do
  local id = ARGV[i + 1]
  local old = redis.call('HGET', RULES, id)
  if not old or #old < WRITTEN then old = '' end
  outcomes[#outcomes + 1] = verbs[ARGV[i]](id, ARGV[i + 2], old, old:sub(1, HEAD) == ARGV[i + 3])
end

redis.call('HSET', META, 'revision', text(revision), 'tombstones', text(tombstones), 'digest', text(digest),
  'horizon', horizon, 'purged', purged)

local part, claim, from, after, step, steps = unpack(ARGV, 3, 8)

-- completesBatch counts a batch's steps in the store, since a failover between two of them can lose the first.
local function completesBatch()
  if tonumber(steps) == 1 then return true end
  local batch = claim .. from .. after
  local noted = redis.call('HMGET', OFFSETS, part .. ' batch', part .. ' steps')
  local done = noted[1] == batch and tonumber(noted[2]) or 0
  if done == tonumber(step) then
    done = done + 1
    redis.call('HSET', OFFSETS, part .. ' batch', batch, part .. ' steps', text(done))
  end
  return done == tonumber(steps)
end

-- The offset never passes a message that the store lacks, and only the latest claim moves it.
if part ~= '' then
  local offset, claimed = unpack(redis.call('HMGET', OFFSETS, part, part .. ' claim'))
  local isNext = offset and claim == claimed and from <= offset and offset < after
  if isNext and completesBatch() then redis.call('HSET', OFFSETS, part, after) end
end
if revision > first then
  redis.call('HSET', META, 'changed_at', now)
  notify()
end
return table.concat(outcomes)
