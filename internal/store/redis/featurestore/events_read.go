package featurestore

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

// ReadRealtime implements features.RealtimeView.
func (s *Store) ReadRealtime(ctx context.Context, keys, recent []string) (features.Changes, error) {
	pipe := s.client.Pipeline()
	progress := pipe.HGetAll(ctx, s.progressKey())
	entities, lists := make([]*redis.MapStringStringCmd, len(keys)), make([]*redis.ZSliceCmd, 0, len(keys)*len(recent))
	for i, key := range keys {
		sh := s.shard(shardOf(key))
		entities[i] = pipe.HGetAll(ctx, sh.entity(key))
		for _, column := range recent {
			lists = append(lists, pipe.ZRangeWithScores(ctx, sh.recent(column, key), 0, -1))
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return features.Changes{}, fmt.Errorf("read events from Redis: %w", redisfault.Classify(err))
	}
	parts, err := decodeProgress(progress.Val())
	changes := features.NewChanges(len(keys), parts)
	for i := range keys {
		changed := &changes.Entities[i]
		// Floats are added in one order, so that two reads agree to the last digit.
		for _, field := range slices.Sorted(maps.Keys(entities[i].Val())) {
			if decodeField(changed, field, entities[i].Val()[field]) != nil {
				return changes, fault.Corrupt.Errorf("the events of key %q are damaged in field %q", keys[i], field)
			}
		}
		for n, column := range recent {
			for _, member := range slices.Backward(lists[i*len(recent)+n].Val()) {
				text, _ := member.Member.(string)
				cell := features.Cell{Column: column, Value: record.StringValue(text)}
				changed.Recent = append(changed.Recent, features.Timed{Cell: cell, Time: time.UnixMicro(int64(member.Score))})
			}
		}
	}
	return changes, err
}

func decodeField(into *features.Changed, field, stored string) error {
	if column, ok := strings.CutPrefix(field, string(latestField)); ok && len(stored) > stampBytes {
		value, err := record.UnpackTyped(stored[stampBytes:])
		when := time.Unix(0, int64(binary.BigEndian.Uint64([]byte(stored[:8]))))
		into.Latest = append(into.Latest, features.Timed{Cell: features.Cell{Column: column, Value: value}, Time: when})
		return err
	}
	parts := strings.SplitN(field, ":", 3)
	if len(parts) < 3 || parts[0] == "" {
		return record.ErrDamaged
	}
	value, err := record.Parse(stored, record.Int64, nil)
	if field[0] == floatField { // record.Parse refuses a float that is spelled as a long integer
		var f float64
		f, err = strconv.ParseFloat(stored, 64)
		value = record.FloatValue(f)
	}
	bucket, bucketErr := decodeBucket(parts[0][1:], parts[1])
	into.Increments = append(into.Increments, features.Increment{Cell: features.Cell{Column: parts[2], Value: value}, Bucket: bucket})
	return errors.Join(err, bucketErr)
}

func decodeBucket(event, arrival string) (b catalog.Bucket, err error) {
	b.Amends = strings.HasPrefix(arrival, amendsSign)
	if b.Event, err = strconv.ParseInt(event, 10, 64); err == nil {
		b.Arrival, err = strconv.ParseInt(arrival, 10, 64)
	}
	return b, err
}

// CountEvents implements features.RealtimeStore.
func (s *Store) CountEvents(ctx context.Context) ([]features.BucketCount, error) {
	c, err := s.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	var tag string
	if live := c.Newest(catalog.Live); live != nil && live.Realtime != nil {
		tag = live.Realtime.Tag
	}
	pipe, replies := s.client.Pipeline(), make([]redisclient.Page, eventShards)
	for n := range replies {
		replies[n] = pipe.HScan(ctx, s.shard(n).counts(), 0, scanFields)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("count events in Redis: %w", redisfault.Classify(err))
	}
	totals := map[catalog.Bucket]int64{}
	for n, reply := range replies {
		fields, err := s.restOfHash(ctx, s.shard(n).counts(), reply)
		if err != nil {
			return nil, fmt.Errorf("count events in Redis: %w", redisfault.Classify(err))
		}
		for field, stored := range fields {
			if catalog.TagIn(field) != tag {
				continue
			}
			event, arrival, _ := strings.Cut(strings.TrimSuffix(field, tag), ":")
			bucket, err := decodeBucket(event, arrival)
			count, countErr := strconv.ParseInt(stored, 10, 64)
			if err = cmp.Or(err, countErr); err != nil {
				return nil, fault.Corrupt.Errorf("a count of events is damaged: %w", err)
			}
			totals[bucket] += count
		}
	}
	counts := make([]features.BucketCount, 0, len(totals))
	for bucket, events := range totals {
		counts = append(counts, features.BucketCount{Bucket: bucket, Events: events})
	}
	return counts, nil
}

// restOfHash returns the fields of a scan's first page and of all that follow.
func (s *Store) restOfHash(ctx context.Context, key string, page redisclient.Page) (map[string]string, error) {
	fields := map[string]string{}
	for {
		pairs, cursor, err := page.Result()
		for pair := range slices.Chunk(pairs, 2) {
			fields[pair[0]] = pair[1]
		}
		if err != nil || cursor == 0 {
			return fields, err
		}
		page = s.client.HScan(ctx, key, cursor, scanFields)
	}
}

// The many folders are kept apart from the few parts that every read takes its watermark from.
func (s *Store) progressKey() string { return s.prefix + ":events:progress" }
func (s *Store) foldersKey() string  { return s.prefix + ":events:folders" }

// Progress implements features.RealtimeStore.
func (s *Store) Progress(ctx context.Context) (map[string]features.Progress, error) {
	pipe := s.client.Pipeline()
	parts, folders := pipe.HGetAll(ctx, s.progressKey()), pipe.HGetAll(ctx, s.foldersKey())
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read the events' progress from Redis: %w", redisfault.Classify(err))
	}
	maps.Copy(parts.Val(), folders.Val())
	return decodeProgress(parts.Val())
}

func decodeProgress(documents map[string]string) (map[string]features.Progress, error) {
	parts := make(map[string]features.Progress, len(documents))
	for part, document := range documents {
		var p features.Progress
		if err := json.Unmarshal([]byte(document), &p); err != nil {
			return nil, fault.Corrupt.Errorf("the progress of %s is damaged: %w", part, err)
		}
		parts[part] = p
	}
	return parts, nil
}

// SaveProgress implements features.RealtimeStore.
func (s *Store) SaveProgress(ctx context.Context, part string, p features.Progress, drop ...string) error {
	document, err := json.Marshal(p)
	if err != nil {
		return fault.BadInput.Errorf("the progress of %s: %w", part, err)
	}
	pipe, key, other := s.client.Pipeline(), s.progressKey(), s.foldersKey()
	if len(drop) > 0 {
		pipe.HDel(ctx, s.progressKey(), drop...)
		pipe.HDel(ctx, s.foldersKey(), drop...)
	}
	if p.Stamp != "" {
		key, other = other, key
	}
	pipe.HSet(ctx, key, part, document)
	pipe.HDel(ctx, other, part)
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("write the events' progress to Redis: %w", redisfault.Classify(err))
	}
	return nil
}
