package featurestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

// maxScriptRows keeps a script short, and its arguments within what Lua can unpack.
const maxScriptRows = 1000

// writeRows takes keys and entities in turn. It writes only to an open bucket, and
// otherwise returns the state that it found. Where no key is there yet, one HSET does it.
var writeRows = redis.NewScript(`
local count = #ARGV / 2
local fields = {''}
for i = 1, count do fields[i + 1] = ARGV[2 * i - 1] end
local found = redis.call('HMGET', KEYS[1], unpack(fields))
if found[1] ~= 'open' then return found[1] or 'gone' end

local fresh = true
for i = 2, count + 1 do
  if found[i] then fresh = false break end
end
if fresh and redis.call('HSET', KEYS[1], unpack(ARGV)) == count then return 'open' end

for i = 1, #ARGV, 2 do
  local key, entity = ARGV[i], ARGV[i + 1]
  local other = redis.call('HGET', KEYS[1], key)
  local mine = struct.unpack('>I5', entity, 2)
  local theirs = other and struct.unpack('>I5', other, 2)
  if not other or mine > theirs then redis.call('HSET', KEYS[1], key, entity) end
  if other and mine ~= theirs then
    redis.call('HSET', KEYS[2], string.format('%d', math.min(mine, theirs)), key)
  end
end
return 'open'`)

// sealBucket must not create the bucket, or a lost one would pass for an empty one.
const sealBucket = `
if redis.call('HDEL', KEYS[1], '') == 1 then redis.call('HSET', KEYS[1], '', ARGV[1]) end
return 0`

// BeginBatchUpdate implements features.Store.
func (s *Store) BeginBatchUpdate(ctx context.Context, v catalog.Version) error {
	if err := features.CheckVersion(&v); err != nil {
		return err
	}
	c, err := s.Catalog(ctx)
	if err != nil {
		return err
	}
	if err := s.checkRoom(ctx, &c, &v); err != nil {
		return err
	}
	// The catalog comes first, so that no crash leaves keys that it does not name.
	if err := s.Update(ctx, func(c *catalog.Catalog) error { return c.Begin(v) }); err != nil {
		return err
	}
	if err := s.Retire(ctx, 0); err != nil {
		return err
	}
	err = s.eachBucket(ctx, &v, func(pipe redisclient.Pipeline, key string) { pipe.HSetNX(ctx, key, stateField, stateOpen) })
	if err != nil {
		return fmt.Errorf("open version %s in Redis: %w", v.ID, err)
	}
	// If the version was swept meanwhile, nobody else will remove the buckets just made.
	if c, err = s.Catalog(ctx); err != nil {
		return err
	}
	if known := c.Find(v.ID); known == nil || known.State == catalog.Retired {
		return errors.Join(dataset.Closed(v.ID), s.remove(ctx, &v))
	}
	return nil
}

// BatchUpdate implements features.Store.
func (s *Store) BatchUpdate(ctx context.Context, version string, batch *features.Batch) error {
	v, err := s.writable(ctx, version)
	if err != nil {
		return err
	}
	for i := range batch.Len() {
		if key, _ := batch.At(i); key == stateField {
			return fault.BadInput.Errorf("a row has an empty key")
		}
	}
	var replies []*redis.Cmd
	err = s.pipelined(ctx, writeRows, func(pipe redisclient.Pipeline) { replies = queueRows(ctx, pipe, s.layout(v), batch) })
	if err != nil {
		return fmt.Errorf("write to Redis: %w", err)
	}
	for _, reply := range replies {
		if state, _ := reply.Text(); state != stateOpen {
			return s.explainClosed(ctx, version, state)
		}
	}
	return nil
}

func (s *Store) writable(ctx context.Context, version string) (*catalog.Version, error) {
	v, err := s.Version(ctx, version)
	if errors.Is(err, dataset.ErrVersionGone) {
		return nil, dataset.Closed(version)
	}
	return v, err
}

func queueRows(ctx context.Context, pipe redisclient.Pipeline, l layout, batch *features.Batch) []*redis.Cmd {
	groups := l.group(batch.Len(), func(i int) string {
		key, _ := batch.At(i)
		return key
	})
	replies := make([]*redis.Cmd, 0, len(groups))
	for bucket, rows := range groups {
		bucketKey := l.bucketKey(bucket)
		for some := range slices.Chunk(rows, maxScriptRows) {
			args := make([]any, 0, 2*len(some))
			for _, i := range some {
				key, packed := batch.At(i)
				args = append(args, key, packed)
			}
			replies = append(replies, writeRows.EvalSha(ctx, pipe, []string{bucketKey, duplicatesKey(bucketKey)}, args...))
		}
	}
	return replies
}

// explainClosed tells a version that was closed on purpose from one that Redis has lost.
func (s *Store) explainClosed(ctx context.Context, version, state string) error {
	c, err := s.Catalog(ctx)
	if err != nil {
		return err
	}
	if v := c.Find(version); v != nil && v.State == catalog.Loading && state != stateSealed {
		return fault.Corrupt.Errorf("Redis lost part of version %s while it was loading", version)
	}
	return dataset.Closed(version)
}

// Seal implements features.Store.
func (s *Store) Seal(ctx context.Context, version string) error {
	v, err := s.writable(ctx, version)
	if err != nil {
		return err
	}
	err = s.eachBucket(ctx, v, func(pipe redisclient.Pipeline, key string) { pipe.Eval(ctx, sealBucket, []string{key}, stateSealed) })
	if err != nil {
		return fmt.Errorf("seal version %s in Redis: %w", version, err)
	}
	// What is counted next must outlast a failover.
	return s.client.AwaitReplicas(ctx, s.prefix)
}

// Retire implements features.Store.
func (s *Store) Retire(ctx context.Context, retention time.Duration) error {
	c, err := s.Catalog(ctx)
	if err != nil {
		return err
	}
	for _, v := range c.Versions {
		if !v.Expired(retention) {
			continue
		}
		if err := s.remove(ctx, &v); err != nil {
			return err
		}
		if err := s.Forget(ctx, v.ID); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) remove(ctx context.Context, v *catalog.Version) error {
	err := s.eachBucket(ctx, v, func(pipe redisclient.Pipeline, key string) { pipe.Unlink(ctx, key, duplicatesKey(key)) })
	if err != nil {
		return fmt.Errorf("delete version %s from Redis: %w", v.ID, err)
	}
	return nil
}

// eachBucket sends what queue adds for each of v's buckets, in pipelines of bounded size.
func (s *Store) eachBucket(ctx context.Context, v *catalog.Version, queue func(pipe redisclient.Pipeline, bucketKey string)) error {
	const pipelineCommands = 1024
	l, pipe := s.layout(v), s.client.Pipeline()
	for bucket := range l.buckets {
		queue(pipe, l.bucketKey(bucket))
		if pipe.Len() >= pipelineCommands || bucket == l.buckets-1 {
			if _, err := pipe.Exec(ctx); err != nil {
				return redisfault.Classify(err)
			}
		}
	}
	return nil
}
