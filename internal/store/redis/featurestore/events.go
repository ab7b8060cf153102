package featurestore

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
	"github.com/zeebo/xxh3"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/store/redis/redisargs"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

const (
	// eventShards spreads events over a cluster. All that one key's events touch is in one shard, and so in one slot.
	eventShards = 64
	// maxScriptEvents and maxScriptBytes keep readers from waiting long behind one script.
	maxScriptEvents = 200
	maxScriptBytes  = 1 << 20

	// An entity's hash has a field for each latest column, and one for each sum's bucket and kind of number.
	latestField, intField, floatField = 'l', 'i', 'f'
	stampBytes                        = 28
	// amendsSign comes before the arrival of a bucket that amends.
	amendsSign = "+"
	// These follow a recent column's name, for the rows that have its values, and for when each of those was last changed.
	rowsSuffix, changesSuffix = "\x00rows", "\x00changes"
)

// A shard is the prefix of its keys.
type shard string

func (s *Store) shard(n int) shard { return shard(s.prefix + ":events:{" + strconv.Itoa(n) + "}:") }

func shardOf(key string) int { return int(xxh3.HashString(key) % eventShards) }

func (s shard) horizon() string          { return string(s) + "horizon" }
func (s shard) ids() string              { return string(s) + "ids" }
func (s shard) counts() string           { return string(s) + "counts" }
func (s shard) index() string            { return string(s) + "index" }
func (s shard) arrivals() string         { return string(s) + "arrivals" }
func (s shard) trails() string           { return string(s) + "trails" }
func (s shard) entity(key string) string { return string(s) + "e:" + key }
func (s shard) recent(column, key string) string {
	return string(s) + "r:" + url.QueryEscape(column) + ":" + key
}

// applyEvents takes the shard's six keys, and then each event's entity and its recent lists. ARGV starts with a step of a
// trail. For each event it then has its numbers of sums, latest and recent columns, and what scriptCall.add lists.
// Each increment is remembered by itself, so reading events again can fill in a column that was added later.
// One that arrived after its own bucket is remembered in full, so that a delivery with an earlier arrival can move it there.
// An id may be followed by a sign, the id of a row and that of its stamp. The sign is b or e if it begins or ends the row, l if
// it begins it and is logged, m if it only records the stamp, and s if it only looks for it. After b and l comes the time at which the
// event was sent. A logged row has that for its score, which is never a whole number.
// The sign u is an update's, and has that time and what the row added before. Both are kept under the stamp, if the row has not begun.
// A latest value that is only a time, and a recent one for a list of negative length, are withdrawn.
// A recent value that comes with a row has two more keys. One lists the newest rows, each as 8 bytes and its value. The other has
// when the last message about each was sent, deletes included, so that an older message which is read again undoes nothing.
// A list whose length was lowered is cut a little at a time.
// Floats are added in Lua: HINCRBYFLOAT rounds to 17 decimal places, and lets a sum outgrow a float64.
const applyEventsSource = followsTrail + `
local call, horizon, prefix = redis.call, tonumber(redis.call('GET', KEYS[1])) or -math.huge, #KEYS[2] - 2
local function order(a, b)
  for at = 1, 28, 4 do
    local x, y = struct.unpack('>I4', a, at), struct.unpack('>I4', b, at)
    if x ~= y then return x - y end
  end
  return 0
end
local function add(entity, field, delta)
  if string.byte(field) == 105 then
    local sum = redis.pcall('HINCRBY', entity, field, delta)
    return type(sum) ~= 'table', type(sum) == 'table' and not string.find(sum.err, 'overflow') and sum
  end
  local stored = redis.pcall('HGET', entity, field)
  if type(stored) == 'table' then return false, stored end
  local sum = (tonumber(stored) or 0) + (tonumber(delta) or math.huge)
  if math.abs(sum) == math.huge then return false end
  return call('HSET', entity, field, string.format('%.17g', sum))
end
local function negated(delta)
  if delta == '-9223372036854775808' then return nil end
  if delta == '0' then return delta end
  return string.byte(delta) == 45 and string.sub(delta, 2) or '-' .. delta
end
-- backdate returns whether the increment fits, and if it has moved, the buckets that it has left and joined.
local function backdate(entity, id, arrival)
  local field, delta = string.match(call('HGET', KEYS[5], id) or '', '^(.*) (%S+)$')
  if not field then return true end
  local kind, event, first, column = string.match(field, '^(.)(-?%d+):(-?%d+):(.*)$')
  if tonumber(arrival) >= tonumber(first) then return true end
  local earlier, left = kind .. event .. ':' .. arrival .. ':' .. column, call('HGET', entity, field)
  if not (negated(delta) and add(entity, field, negated(delta))) then return false end
  if not add(entity, earlier, delta) then
    if left then call('HSET', entity, field, left) else call('HDEL', entity, field) end
    return false
  end
  if tonumber(call('HGET', entity, field)) == 0 then call('HDEL', entity, field) end
  call('HSET', KEYS[5], id, earlier .. ' ' .. delta)
  return true, event .. ':' .. first, event .. ':' .. arrival
end
-- earlierUpdate returns the kind and the amount of what a row added before its first update, if that was sent by then.
local function earlierUpdate(id)
  local sent, kind, before = string.match(call('HGET', KEYS[5], 'u' .. string.sub(id, 34, 49)) or '', '^(%S+) (.)(.*)$')
  if sent and tonumber(sent) <= tonumber(string.match(id, '^%S+', 50)) then return kind, before end
end
local function noteUpdate(id, dated)
  if call('ZSCORE', KEYS[2], string.sub(id, 18, 33)) or earlierUpdate(id) then return end
  call('ZADD', KEYS[2], 'GT', dated, 'u' .. string.sub(id, 34, 49))
  call('HSET', KEYS[5], 'u' .. string.sub(id, 34, 49), string.sub(id, 50))
end
-- refill gives the room that a withdrawn value has left to the newest rows whose values the list lacks.
local function refill(list, rows, max)
  local values, listed = call('ZRANGE', list, 0, -1), {}
  for _, value in ipairs(values) do listed[value] = true end
  local room = math.max(max - #values, 1)
  for _, row in ipairs(call('ZRANGE', rows, 0, -1, 'REV')) do
    local value = string.sub(row, 9)
    if not listed[value] then
      listed[value], room = true, room - call('ZADD', list, call('ZSCORE', rows, row), value)
      if room == 0 then return end
    end
  end
end
local outcomes, counts, touched, k, a = {}, {}, {}, 7, 5
local function count(bucket, n) counts[bucket] = (counts[bucket] or 0) + n end
local rowsPerValue, spareRows = 4, 100
local function remember(key, max, time, member)
  if call('ZADD', key, 'GT', time, member) == 0 then return end
  call('ZREMRANGEBYRANK', key, 0, -1 - rowsPerValue * math.abs(max) - spareRows)
  touched[key] = true
end
local function forget(id)
  call('ZREM', KEYS[2], id)
  call('HDEL', KEYS[5], id)
end
while a <= #ARGV do
  local entity, sums, latests, recents = KEYS[k], tonumber(ARGV[a]), tonumber(ARGV[a + 1]), tonumber(ARGV[a + 2])
  local outcome, refusal = 'r', nil
  k, a = k + 1, a + 3
  if sums > 0 then
    local happened, arrival, tag, counted, left, joined = ARGV[a], ARGV[a + 1], ARGV[a + 2], false, nil, nil
    local amends, later = string.byte(arrival) == 43, tonumber(arrival) > tonumber(happened)
    local dated = amends and later and string.sub(arrival, 2) or happened
    a = a + 3
    for _ = 1, sums do
      local id, sign, begun, ended, stamp, sent = ARGV[a], nil, nil, nil, nil, nil
      if #id > 16 then
        sign = string.sub(id, 17, 17)
        if sign == 'e' then ended = string.sub(id, 18, 33) end
        if sign == 'b' or sign == 'l' then begun, sent = string.sub(id, 18, 33), math.max(dated + 0.0001, string.sub(id, 50)) end
        id, stamp = string.sub(id, 1, 16), sign ~= 'e' and sign ~= 'l' and sign ~= 'u' and string.sub(id, 34, 49)
      end
      local forgotten = tonumber(dated) < horizon
      local passed = sign == 'm' or stamp and call('ZSCORE', KEYS[2], stamp)
      local new = not forgotten and not passed and call('ZADD', KEYS[2], 'NX', dated, id) == 1
      local taken = new and begun and call('ZADD', KEYS[2], 'NX', sign == 'l' and sent or dated, begun) == 0
      local held = taken and tonumber(call('ZSCORE', KEYS[2], begun))
      if passed then
        if sign == 'm' then call('ZADD', KEYS[2], 'NX', dated, stamp) end
      elseif forgotten then
        refusal = 'h'
      elseif taken and held % 1 ~= 0 and (sign == 'l' or sent < held) then
        call('ZREM', KEYS[2], id)
        refusal = 't'
      elseif taken or not new then
        local fits, from, to = true, nil, nil
        if not amends then fits, from, to = backdate(entity, begun or id, arrival) end
        counted = true
        if from then left, joined, touched[entity] = from, to, true end
        if not fits then refusal = 'o' end
      else
        local field, delta, kind, before = ARGV[a + 1], ARGV[a + 2], nil, nil
        if stamp then kind, before = earlierUpdate(ARGV[a]) end
        if before then field, delta = kind .. string.sub(field, 2), before end
        local added, failure = add(entity, field, delta)
        if added then
          outcome, touched[entity] = 'a', true
          if later and not amends then call('HSET', KEYS[5], begun or id, field .. ' ' .. delta) end
          if sign == 'u' then noteUpdate(ARGV[a], dated) end
          if ended then forget(ended) end
        else
          call('ZREM', KEYS[2], id, begun or id)
          if failure then return failure end
          refusal = 'o'
        end
      end
      a = a + 3
    end
    if outcome == 'a' and not counted then count(happened .. ':' .. arrival .. tag, 1) end
    if left then
      count(left .. tag, -1)
      count(joined .. tag, 1)
    end
  end
  for _ = 1, latests do
    local stored = call('HGET', entity, ARGV[a])
    local withdrawn = #ARGV[a + 1] == 8
    local newer = withdrawn and 0 or stored and order(ARGV[a + 1], stored) or 1
    if withdrawn and stored and string.sub(stored, 1, 8) == ARGV[a + 1] then
      call('HDEL', entity, ARGV[a])
      outcome = 'a'
    elseif newer > 0 then
      call('HSET', entity, ARGV[a], ARGV[a + 1])
      outcome, touched[entity] = 'a', true
    elseif newer < 0 and outcome == 'r' and sums == 0 then
      outcome = 's'
    end
    a = a + 2
  end
  for _ = 1, recents do
    local time, value, max, rows, row, outdated = ARGV[a], ARGV[a + 1], tonumber(ARGV[a + 2]), nil, nil, false
    if ARGV[a + 3] ~= '' then
      local change, sent = string.sub(ARGV[a + 3], 9, 16), string.sub(ARGV[a + 3], 17)
      rows, row = KEYS[k + 1], string.sub(ARGV[a + 3], 1, 8) .. value
      outdated = (tonumber(call('ZSCORE', KEYS[k + 2], change)) or -math.huge) > tonumber(sent)
      remember(KEYS[k + 2], max, sent, change)
      if max > 0 and not outdated then remember(rows, max, time, row) end
    end
    if outdated then
      if outcome == 'r' and sums == 0 then outcome = 's' end
    elseif max < 0 then
      local listed, own = tonumber(call('ZSCORE', KEYS[k], value)), rows and tonumber(call('ZSCORE', rows, row))
      if own then call('ZREM', rows, row) end
      if listed and (listed == tonumber(time) or listed == own) then
        call('ZREM', KEYS[k], value)
        if rows then refill(KEYS[k], rows, -max) end
        outcome = 'a'
      end
    elseif call('ZADD', KEYS[k], 'GT', 'CH', time, value) == 1 then
      local excess = call('ZCARD', KEYS[k]) - max
      if excess > 0 then call('ZREMRANGEBYRANK', KEYS[k], 0, math.min(excess, 16) - 1) end
      if excess <= 0 or call('ZSCORE', KEYS[k], value) then
        outcome, touched[KEYS[k]] = 'a', true
      elseif outcome == 'r' and sums == 0 then
        outcome = 's'
      end
    end
    k, a = k + (rows and 3 or 1), a + 4
  end
  outcomes[#outcomes + 1] = refusal or outcome
end
for bucket, n in pairs(counts) do
  if call('HINCRBY', KEYS[3], bucket, n) <= 0 then call('HDEL', KEYS[3], bucket) end
end
local names = {}
for key in pairs(touched) do names[#names + 1] = string.sub(key, prefix) end
for first = 1, #names, 1000 do call('SADD', KEYS[4], unpack(names, first, math.min(first + 999, #names))) end
if follows(KEYS[6]) and not follows(KEYS[6], ARGV[4]) then call('HSET', KEYS[6], 'n' .. ARGV[1], ARGV[4]) end
return table.concat(outcomes)`

var (
	applyEvents = redis.NewScript(applyEventsSource)
	// applyWideEvent is for an event that alone has too many columns for a call.
	applyWideEvent = redis.NewScript(redisargs.Unpack + applyEventsSource)
)

// A scriptCall is some events of one shard.
type scriptCall struct {
	shard  shard
	events []int
	keys   []string
	args   []any
	// bytes is the size of its latest values.
	bytes int
	reply *redis.Cmd
}

// size counts a call's arguments, with the command, the script and the number of keys.
func (c *scriptCall) size() int { return 3 + len(c.keys) + len(c.args) }

func (c *scriptCall) hasRoomFor(e *features.Event) bool {
	most := 7 + 3*len(e.Sums) + 2*len(e.Latest) + 7*len(e.Recent)
	return len(c.events) < maxScriptEvents && c.bytes < maxScriptBytes && c.size()+most <= redisargs.Max
}

func (c *scriptCall) queue(ctx context.Context, pipe redisclient.Pipeline) {
	if c.size() > redisargs.Max {
		c.reply = applyWideEvent.Eval(ctx, pipe, c.keys, redisargs.Packed(c.args))
		return
	}
	c.reply = applyEvents.EvalSha(ctx, pipe, c.keys, c.args...)
}

func (c *scriptCall) add(index int, e *features.Event) {
	c.events, c.keys = append(c.events, index), append(c.keys, c.shard.entity(e.Key))
	c.args = append(c.args, len(e.Sums), len(e.Latest), len(e.Recent))
	if len(e.Sums) > 0 {
		arrival := strconv.FormatInt(e.Bucket.Arrival, 10)
		if e.Bucket.Amends {
			arrival = amendsSign + arrival
		}
		bucket := strconv.FormatInt(e.Bucket.Event, 10) + ":" + arrival
		c.args = append(c.args, e.Bucket.Event, arrival, e.Tag)
		for _, sum := range e.Sums {
			c.args = append(c.args, incrementID(e, sum.Column), kindOf(sum.Value)+bucket+":"+sum.Column, sum.Value.AppendJSON(nil))
		}
	}
	for _, latest := range e.Latest {
		value := latest.Value.AppendTyped(stamp(e))
		if e.Withdraws {
			value = value[:8]
		}
		c.args = append(c.args, string(latestField)+latest.Column, value)
		c.bytes += len(value)
	}
	for _, recent := range e.Recent {
		if e.Withdraws {
			recent.Max = -recent.Max
		}
		c.keys = append(c.keys, c.shard.recent(recent.Column, e.Key))
		var row []byte
		if recent.Row != "" {
			c.keys = append(c.keys, c.shard.recent(recent.Column+rowsSuffix, e.Key), c.shard.recent(recent.Column+changesSuffix, e.Key))
			name := xxh3.HashString(recent.Row)
			row = binary.BigEndian.AppendUint64(row, name)
			row = binary.BigEndian.AppendUint64(row, xxh3.HashStringSeed(recent.Value, name))
			row = strconv.AppendInt(row, e.Sent.UnixMicro(), 10)
		}
		c.args = append(c.args, e.Time.UnixMicro(), recent.Value, recent.Max, row)
	}
}

func kindOf(number record.Value) string {
	if number.Type() == record.Float {
		return string(floatField)
	}
	return string(intField)
}

func incrementID(e *features.Event, column string) []byte {
	hash := func(id string) []byte {
		sum := xxh3.HashString128(record.JoinKey([]string{e.Key, id, column})).Bytes()
		return sum[:]
	}
	var sign string
	switch {
	case e.Restamps:
		sign = "m"
	case e.Begins && e.Logged:
		sign = "l"
	case e.Begins:
		sign = "b"
	case e.Ends:
		sign = "e"
	case len(e.Before) > 0:
		sign = "u"
	case e.Stamp != "":
		sign = "s"
	default:
		return hash(e.ID)
	}
	// The last digit keeps the time from being a whole number.
	sent := strconv.AppendFloat(nil, float64(max(e.Sent.UnixMilli(), 0))/1000+0.0005, 'f', 4, 64)
	id := slices.Concat(hash(e.ID), []byte(sign), hash(e.Row), hash("\x00stamp "+e.Stamp), sent)
	if sign != "u" {
		return id
	}
	before := record.IntValue(0)
	if i := slices.IndexFunc(e.Before, func(c features.Cell) bool { return c.Column == column }); i >= 0 {
		before = e.Before[i].Value
	}
	return before.AppendJSON(append(id, " "+kindOf(before)...))
}

// stamp orders events by its bytes. The id's hash settles what is left, so that all columns go the same way.
func stamp(e *features.Event) []byte {
	b := make([]byte, 0, 2*stampBytes)
	for _, n := range []int64{e.Time.UnixNano(), e.Arrival.UnixNano(), e.Sequence} {
		b = binary.BigEndian.AppendUint64(b, uint64(max(n, 0)))
	}
	return binary.BigEndian.AppendUint32(b, uint32(xxh3.HashString(e.ID)))
}

// RealtimeUpdate implements features.RealtimeStore.
func (s *Store) RealtimeUpdate(ctx context.Context, events []features.Event) ([]features.Outcome, error) {
	return s.Append(ctx, new(features.Trail), events) // no shard follows a trail that was never opened
}

// Append implements features.TrailStore.
func (s *Store) Append(ctx context.Context, trail *features.Trail, events []features.Event) ([]features.Outcome, error) {
	first := trail.Calls*stepsPerCall + 1
	trail.Calls++
	if err := features.CheckEvents(events); err != nil {
		return nil, err
	}
	var (
		last  = lastSteps(*trail)
		calls []*scriptCall
		open  [eventShards]*scriptCall
	)
	for i := range events {
		n := shardOf(events[i].Key)
		if open[n] == nil || !open[n].hasRoomFor(&events[i]) {
			sh, step := s.shard(n), first+int64(len(calls))
			open[n] = &scriptCall{
				shard: sh,
				keys:  []string{sh.horizon(), sh.ids(), sh.counts(), sh.index(), sh.arrivals(), sh.trails()},
				args:  []any{trail.Part, trail.ID, last[n], step},
			}
			last[n] = step
			calls = append(calls, open[n])
		}
		open[n].add(i, &events[i])
	}
	err := s.pipelined(ctx, applyEvents, func(pipe redisclient.Pipeline) {
		for _, c := range calls {
			c.queue(ctx, pipe)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("write events to Redis: %w", err)
	}
	trail.Last = last
	outcomes := make([]features.Outcome, len(events))
	for _, c := range calls {
		letters, _ := c.reply.Text()
		for n, i := range c.events {
			outcomes[i] = features.Outcome(letters[n])
		}
	}
	return outcomes, nil
}

// pipelined sends the calls of a script that queue makes, and again if the script had to be loaded first.
func (s *Store) pipelined(ctx context.Context, script *redis.Script, queue func(redisclient.Pipeline)) error {
	send := func() error {
		pipe := s.client.Pipeline()
		queue(pipe)
		_, err := pipe.Exec(ctx)
		return err
	}
	err := send()
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		if err = script.Load(ctx, s.client).Err(); err == nil {
			err = send()
		}
	}
	return redisfault.Classify(err)
}
