package redisstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/catalog"
	"feeder/internal/fault"
	"feeder/internal/features"
	"feeder/internal/redisfault"
)

// format is the version of the whole layout: catalog, buckets and entities.
const format = 1

// swapCatalog compares whole documents, so it is safe even if the key was lost and made anew.
// A script whose first write frees memory may go on writing when Redis is full, which is
// when a rollback or a clean-up is needed most.
var swapCatalog = redis.NewScript(`
if (redis.call('HGET', KEYS[1], 'catalog') or '') ~= ARGV[1] then return 0 end
redis.call('HDEL', KEYS[1], 'live')
redis.call('HSET', KEYS[1], 'catalog', ARGV[2], 'live', ARGV[3], 'format', ARGV[4])
return 1`)

// Catalog implements features.Store.
func (s *Store) Catalog(ctx context.Context) (catalog.Catalog, error) {
	c, _, err := s.load(ctx)
	return c, err
}

func (s *Store) load(ctx context.Context) (c catalog.Catalog, document string, err error) {
	fields, err := s.client.HGetAll(ctx, s.catalogKey()).Result()
	if err != nil {
		return c, "", fmt.Errorf("read the catalog from Redis: %w", redisfault.Classify(err))
	}
	if len(fields) == 0 {
		return c, "", nil
	}
	if fields["format"] != strconv.Itoa(format) {
		return c, "", fault.Refused.Errorf("%s is in format %s, and this program reads format %d: upgrade it", s.catalogKey(), fields["format"], format)
	}
	if err := json.Unmarshal([]byte(fields["catalog"]), &c); err != nil {
		return c, "", fault.Corrupt.Errorf("%s is damaged: %w", s.catalogKey(), err)
	}
	return c, fields["catalog"], nil
}

// update applies change to the catalog, starting over if someone else changed it meanwhile.
func (s *Store) update(ctx context.Context, change func(*catalog.Catalog) error) error {
	for {
		c, before, err := s.load(ctx)
		if err != nil {
			return err
		}
		if err := change(&c); err != nil {
			return err
		}
		after, err := json.Marshal(c)
		if err != nil {
			return fmt.Errorf("encode the catalog: %w", err)
		}
		if string(after) == before {
			return nil
		}
		var live string
		if v := c.Newest(catalog.Live); v != nil {
			live = v.ID
		}
		swapped, err := swapCatalog.Run(ctx, s.client, []string{s.catalogKey()}, before, after, live, format).Bool()
		if err != nil {
			return fmt.Errorf("write the catalog to Redis: %w", redisfault.Classify(err))
		}
		if swapped {
			return nil
		}
	}
}

// version looks id up in the catalog as last seen, and reads the catalog again if that will not do.
func (s *Store) version(ctx context.Context, id string, mustBeLive bool) (*catalog.Version, error) {
	if seen := s.seen.Load(); seen != nil {
		if v := seen.Find(id); v != nil && (!mustBeLive || v.State == catalog.Live) {
			return v, nil
		}
	}
	c, err := s.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	s.seen.Store(&c)
	if v := c.Find(id); v != nil {
		return v, nil
	}
	return nil, features.ErrVersionGone
}

// Live implements features.View.
func (s *Store) Live(ctx context.Context) (*catalog.Version, error) {
	var stale string
	for {
		id, err := s.client.HGet(ctx, s.catalogKey(), "live").Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, fmt.Errorf("read the live version from Redis: %w", redisfault.Classify(err))
		}
		if id == "" {
			return nil, features.ErrNothingLive
		}
		v, err := s.version(ctx, id, true)
		if !errors.Is(err, features.ErrVersionGone) || id == stale {
			return v, err
		}
		stale = id
	}
}

// Record implements features.Store.
func (s *Store) Record(ctx context.Context, version string, turn catalog.Turn, review catalog.Review) error {
	return s.update(ctx, func(c *catalog.Catalog) error { return c.Record(version, turn, review) })
}

// CommitBatchUpdate implements features.Store.
func (s *Store) CommitBatchUpdate(ctx context.Context, req catalog.Commit) error {
	return s.update(ctx, func(c *catalog.Catalog) error { return c.Commit(req, time.Now().UTC()) })
}

// RollbackBatchUpdate implements features.Store.
func (s *Store) RollbackBatchUpdate(ctx context.Context, req catalog.Rollback) error {
	return s.update(ctx, func(c *catalog.Catalog) error { return c.Rollback(req) })
}

// Discard implements features.Store.
func (s *Store) Discard(ctx context.Context, version string, turn catalog.Turn) error {
	return s.update(ctx, func(c *catalog.Catalog) error {
		c.Discard(version, turn)
		return nil
	})
}

// Settle implements features.Store.
func (s *Store) Settle(ctx context.Context, version string, keep int) error {
	return s.update(ctx, func(c *catalog.Catalog) error { return c.Settle(version, keep) })
}
