package featurestore

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/run/dataset"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

// Read implements dataset.View.
func (s *Store) Read(ctx context.Context, version string, keys []string) ([]dataset.Entity, error) {
	return s.read(ctx, s.client.Pipeline(), version, keys)
}

// ReadLive implements features.LiveView.
func (s *Store) ReadLive(ctx context.Context, version string, keys []string) ([]dataset.Entity, error) {
	pipe := s.client.Pipeline()
	live := s.QueueLive(ctx, pipe)
	entities, err := s.read(ctx, pipe, version, keys)
	if errors.Is(err, redis.Nil) || err == nil && live.Val() != version {
		return nil, dataset.ErrVersionGone
	}
	return entities, err
}

func (s *Store) read(ctx context.Context, pipe redisclient.Pipeline, version string, keys []string) ([]dataset.Entity, error) {
	v, err := s.Version(ctx, version)
	if err != nil {
		return nil, err
	}
	type lookup struct {
		members []int
		reply   *redis.SliceCmd
	}
	l := s.layout(v)
	groups := l.group(len(keys), func(i int) string { return keys[i] })
	lookups := make([]lookup, 0, len(groups))
	for bucket, members := range groups {
		args := append(make([]any, 0, len(members)+3), "hmget", l.bucketKey(bucket), stateField)
		for _, i := range members {
			args = append(args, &keys[i]) // a pointer needs no copy on the heap
		}
		reply := redis.NewSliceCmd(ctx, args...)
		_ = pipe.Process(ctx, reply) // it only queues
		lookups = append(lookups, lookup{members, reply})
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read from Redis: %w", redisfault.Classify(err))
	}

	entities, schema := make([]dataset.Entity, len(keys)), v.StoredSchema()
	for _, each := range lookups {
		values := each.reply.Val()
		if values[0] == nil {
			return nil, dataset.ErrVersionGone
		}
		for n, i := range each.members {
			packed, found := values[n+1].(string)
			if !found || keys[i] == stateField {
				continue
			}
			if entities[i], err = features.Unpack(packed, schema); err != nil {
				return nil, fault.Corrupt.Errorf("key %q of version %s: %w", keys[i], version, err)
			}
		}
	}
	return entities, nil
}

// Count implements features.Store.
func (s *Store) Count(ctx context.Context, version string) (dataset.Count, error) {
	var count dataset.Count
	v, err := s.Version(ctx, version)
	if err != nil {
		return count, err
	}
	type sizes struct {
		key                string
		fields, duplicates *redis.IntCmd
	}
	var buckets []sizes
	err = s.eachBucket(ctx, v, func(pipe redisclient.Pipeline, key string) {
		buckets = append(buckets, sizes{key, pipe.HLen(ctx, key), pipe.HLen(ctx, duplicatesKey(key))})
	})
	if err != nil {
		return count, fmt.Errorf("count version %s in Redis: %w", version, err)
	}
	for _, bucket := range buckets {
		if bucket.fields.Val() == 0 {
			return count, dataset.ErrVersionGone
		}
		count.Rows += bucket.fields.Val() - 1
		if count.Duplicates == 0 && bucket.duplicates.Val() > 0 {
			if count.Example, err = s.duplicate(ctx, bucket.key); err != nil {
				return count, err
			}
		}
		count.Duplicates += bucket.duplicates.Val()
	}
	return count, nil
}

func (s *Store) duplicate(ctx context.Context, bucketKey string) (dataset.Duplicate, error) {
	picked, err := s.client.HRandFieldWithValues(ctx, duplicatesKey(bucketKey), 1).Result()
	if err != nil {
		return dataset.Duplicate{}, fmt.Errorf("read a duplicate key from Redis: %w", redisfault.Classify(err))
	}
	if len(picked) == 0 {
		return dataset.Duplicate{}, dataset.ErrVersionGone
	}
	position, err := strconv.ParseInt(picked[0].Key, 10, 64)
	return dataset.Duplicate{Key: picked[0].Value, Position: position}, err
}
