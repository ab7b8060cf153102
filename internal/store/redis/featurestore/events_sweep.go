package featurestore

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
	"feeder/internal/store/redis/redisargs"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

const (
	// sweepSlice is about how long one call of Sweep goes on.
	sweepSlice = time.Second
	sweepKeys  = 50
	// scanFields is about how many fields or members one command looks at.
	scanFields = 2000

	maxClockSkew = 10 * time.Minute
)

var raiseHorizon = redis.NewScript(`
if tonumber(ARGV[1]) > (tonumber(redis.call('GET', KEYS[1])) or -math.huge) then redis.call('SET', KEYS[1], ARGV[1]) end
return 0`)

// Adopt implements features.RealtimeStore.
func (s *Store) Adopt(ctx context.Context, reading spec.Reading) error {
	if !reading.IsSet() || len(reading.Key) != len(reading.KeyFrom) {
		return features.Malformed("%+v does not say how events are read", reading)
	}
	return s.Update(ctx, func(c *catalog.Catalog) error {
		c.Adopt(reading)
		return nil
	})
}

// RaiseFloor implements features.RealtimeStore.
func (s *Store) RaiseFloor(ctx context.Context, horizon time.Time) (kept catalog.Increments, err error) {
	// The horizon never falls, so one in the future would refuse every increment until then.
	if time.Until(horizon) > maxClockSkew {
		return kept, features.Malformed("the horizon %s is in the future", horizon.UTC().Format(time.RFC3339))
	}
	err = s.Update(ctx, func(c *catalog.Catalog) error {
		c.RaiseFloor(horizon)
		kept = c.Increments
		return nil
	})
	if err != nil || kept.Horizon.IsZero() {
		return kept, err
	}
	err = s.pipelined(ctx, raiseHorizon, func(pipe redisclient.Pipeline) {
		for n := range eventShards {
			raiseHorizon.EvalSha(ctx, pipe, []string{s.shard(n).horizon()}, kept.Horizon.Unix())
		}
	})
	if err != nil {
		return kept, fmt.Errorf("raise the horizon in Redis: %w", err)
	}
	return kept, nil
}

// belowFloor starts a script whose first arguments are the floor and the late floor.
const belowFloor = `
local function belowFloor(field)
  local event, arrival = string.match(field, '^[if]?(-?%d+):([-+]?%d+)')
  return event and tonumber(event) < tonumber(ARGV[1]) and tonumber(arrival) < tonumber(ARGV[2])
end
`

var (
	// forgetIDs goes by the shard's own horizon, which refuses the events whose ids it removes. It returns how many are left to remove.
	forgetIDs = redis.NewScript(`
local old = redis.call('ZCOUNT', KEYS[2], '-inf', '(' .. (redis.call('GET', KEYS[1]) or '-inf'))
local now = math.min(old, 3000)
if now > 0 then
  if redis.call('EXISTS', KEYS[3]) == 1 then redis.call('HDEL', KEYS[3], unpack(redis.call('ZRANGE', KEYS[2], 0, now - 1))) end
  redis.call('ZREMRANGEBYRANK', KEYS[2], 0, now - 1)
end
return old - now`)

	// pruneKeys takes the index and some keys that it lists, or a shard's counts. After the floors come the cursor in the first
	// key, how many fields to look at, and pairs of a latest column's field, or a recent column's prefix, and the microsecond
	// that it has expired up to. It returns how many keys it has finished, and the cursor in the next.
	pruneKeys = redis.NewScript(redisargs.Unpack + belowFloor + `
local expired, prefix, cursor, budget = {}, #KEYS[1] - 4, ARGV[3], tonumber(ARGV[4])
for i = 5, #ARGV, 2 do expired[ARGV[i]] = ARGV[i + 1] end
for k = 2, #KEYS do
  local key, name = KEYS[k], string.sub(KEYS[k], prefix)
  local list = string.match(name, '^r:[^:]*')
  if not list then
    repeat
      if budget <= 0 then return {k - 2, cursor} end
      local page = redis.call('HSCAN', key, cursor, 'COUNT', 200)
      local fields = page[2]
      for i = 1, #fields, 2 do
        local field = fields[i]
        local old = belowFloor(field)
        if expired[field] then old = struct.unpack('>I8', fields[i + 1]) / 1000 < tonumber(expired[field]) end
        if old then redis.call('HDEL', key, field) end
        budget = budget - 1 - #fields[i + 1] / 1024
      end
      cursor = page[1]
    until cursor == '0'
  elseif expired[list] then
    local old = redis.call('ZCOUNT', key, '-inf', '(' .. expired[list])
    local now = math.min(old, math.max(math.floor(budget), 0))
    if now > 0 then redis.call('ZREMRANGEBYRANK', key, 0, now - 1) end
    if old > now then return {k - 2, cursor} end
    budget = budget - now
  end
  if redis.call('EXISTS', key) == 0 then redis.call('SREM', KEYS[1], name) end
end
return {#KEYS - 1, cursor}`)
)

// Sweep implements features.RealtimeStore.
func (s *Store) Sweep(ctx context.Context, cursor string) (string, error) {
	var (
		n    int
		scan uint64
	)
	if _, err := fmt.Sscan(cursor, &n, &scan); cursor != "" && err != nil || n < 0 {
		return "", features.Malformed("%q is not a sweep's cursor", cursor)
	}
	c, err := s.Catalog(ctx)
	if err != nil {
		return "", err
	}
	// A failover that lost the floor would let a version begin on increments that are gone.
	if err := s.AwaitReplicas(ctx); err != nil {
		return "", err
	}
	args := sweepArgs(&c, time.Now())
	for start := time.Now(); n < eventShards; {
		if time.Since(start) > sweepSlice {
			return fmt.Sprint(n, scan), nil
		}
		var done bool
		if scan, done, err = s.sweepShard(ctx, s.shard(n), scan, args); err != nil {
			return "", fmt.Errorf("sweep events in Redis: %w", redisfault.Classify(err))
		} else if done {
			n++
		}
	}
	return "", nil
}

func (s *Store) sweepShard(ctx context.Context, sh shard, scan uint64, args []any) (next uint64, done bool, err error) {
	var keys []string
	if scan == 0 {
		left, err := forgetIDs.Run(ctx, s.client, []string{sh.horizon(), sh.ids(), sh.arrivals()}).Int()
		if err != nil || left > 0 {
			return 0, false, err
		}
		keys = append(keys, sh.counts())
	}
	names, next, err := s.client.SScan(ctx, sh.index(), scan, sweepKeys).Result()
	if err != nil {
		return 0, false, err
	}
	for _, name := range names {
		keys = append(keys, string(sh)+name)
	}
	return next, next == 0, s.prune(ctx, sh, keys, args)
}

// prune takes as many scripts as the keys' sizes need.
func (s *Store) prune(ctx context.Context, sh shard, keys []string, args []any) error {
	for cursor := any("0"); len(keys) > 0; {
		packed := redisargs.Packed(slices.Concat(args[:2], []any{cursor, scanFields}, args[2:]))
		reply, err := pruneKeys.Run(ctx, s.client, append([]string{sh.index()}, keys...), packed).Slice()
		if err != nil {
			return err
		}
		finished, _ := reply[0].(int64)
		keys, cursor = keys[finished:], reply[1]
	}
	return nil
}

func sweepArgs(c *catalog.Catalog, now time.Time) []any {
	args := []any{c.Increments.Floor.Unix(), c.Increments.LateFloor.Unix()}
	for column, after := range c.Served().Expire {
		expired := now.Add(-after).UnixMicro()
		args = append(args, string(latestField)+column, expired)
		for _, suffix := range []string{"", rowsSuffix, changesSuffix} {
			args = append(args, "r:"+url.QueryEscape(column+suffix), expired)
		}
	}
	return args
}
