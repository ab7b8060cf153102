package redisstore

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"feeder/internal/dataset"
	"feeder/internal/fault"
	"feeder/internal/features"
	"feeder/internal/redisfault"
)

// Read implements dataset.View.
func (s *Store) Read(ctx context.Context, version string, keys []string) ([]dataset.Entity, error) {
	v, err := s.Version(ctx, version)
	if err != nil {
		return nil, err
	}
	l, pipe := s.layout(v), s.client.Pipeline()
	groups := l.group(len(keys), func(i int) string { return keys[i] })
	replies := make(map[int]*redis.SliceCmd, len(groups))
	for bucket, members := range groups {
		fields := append(make([]string, 0, len(members)+1), stateField)
		for _, i := range members {
			fields = append(fields, keys[i])
		}
		replies[bucket] = pipe.HMGet(ctx, l.bucketKey(bucket), fields...)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read from Redis: %w", redisfault.Classify(err))
	}

	entities := make([]dataset.Entity, len(keys))
	for bucket, members := range groups {
		values := replies[bucket].Val()
		if values[0] == nil {
			return nil, dataset.ErrVersionGone
		}
		for n, i := range members {
			packed, found := values[n+1].(string)
			if !found || keys[i] == stateField {
				continue
			}
			if entities[i], err = features.Unpack(packed, v.StoredSchema()); err != nil {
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
	err = s.eachBucket(ctx, v, func(pipe redis.Pipeliner, key string) {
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
