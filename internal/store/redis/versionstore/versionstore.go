// Package versionstore keeps a dataset's catalog in Redis, and changes it only by compare-and-set.
package versionstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
)

// Store is the part of a dataset.Store that concerns its catalog alone. It is safe for concurrent use.
type Store struct {
	client redisclient.Client
	key    string
	format int
	// seen is the catalog as last read. A version's schema and size never change, and nor
	// does anything else that readers need once it has been live, so those can be taken from here.
	seen atomic.Pointer[catalog.Catalog]
	// decoded spares decoding the same document again, which takes a millisecond.
	decoded atomic.Pointer[decoded]
}

type decoded struct {
	document string
	catalog  catalog.Catalog
}

// New returns the store of the catalog under prefix. The format is that of the store's whole layout.
func New(client redisclient.Client, prefix string, format int) *Store {
	return &Store{client: client, key: prefix + ":catalog", format: format}
}

// swapCatalog compares whole documents, so it is safe even if the key was lost and made anew.
// A script whose first write frees memory may go on writing when Redis is full, which is
// when a rollback or a clean-up is needed most.
var swapCatalog = redis.NewScript(`
if (redis.call('HGET', KEYS[1], 'catalog') or '') ~= ARGV[1] then return 0 end
redis.call('HDEL', KEYS[1], 'live')
redis.call('HSET', KEYS[1], 'catalog', ARGV[2], 'live', ARGV[3], 'format', ARGV[4])
return 1`)

// Catalog implements dataset.Store.
func (s *Store) Catalog(ctx context.Context) (catalog.Catalog, error) {
	c, _, err := s.load(ctx)
	return c, err
}

func (s *Store) load(ctx context.Context) (c catalog.Catalog, document string, err error) {
	fields, err := s.client.HGetAll(ctx, s.key).Result()
	if err != nil {
		return c, "", fmt.Errorf("read the catalog from Redis: %w", redisfault.Classify(err))
	}
	if len(fields) == 0 {
		return c, "", nil
	}
	if fields["format"] != strconv.Itoa(s.format) {
		return c, "", fault.Refused.Errorf("%s is in format %s, and this program reads format %d: upgrade it", s.key, fields["format"], s.format)
	}
	last := s.decoded.Load()
	if last == nil || last.document != fields["catalog"] {
		last = &decoded{document: fields["catalog"]}
		if err := json.Unmarshal([]byte(last.document), &last.catalog); err != nil {
			return c, "", fault.Corrupt.Errorf("%s is damaged: %w", s.key, err)
		}
		s.decoded.Store(last)
	}
	// A change sets the fields of a version, and never writes into what they point to.
	c = last.catalog
	c.Versions = slices.Clone(c.Versions)
	return c, last.document, nil
}

// Update applies change to the catalog, starting over if someone else changed it meanwhile.
func (s *Store) Update(ctx context.Context, change func(*catalog.Catalog) error) error {
	_, err := s.update(ctx, change)
	return err
}

func (s *Store) update(ctx context.Context, change func(*catalog.Catalog) error) (changed bool, err error) {
	for {
		c, before, err := s.load(ctx)
		if err != nil {
			return false, err
		}
		wasLive := liveID(&c)
		if err := change(&c); err != nil {
			return false, err
		}
		live := liveID(&c)
		if left := c.Find(wasLive); left != nil && live != wasLive {
			left.LeftAt = c.SwitchTime(time.Now().UTC())
		}
		after, err := json.Marshal(c)
		if err != nil {
			return false, fmt.Errorf("encode the catalog: %w", err)
		}
		if string(after) == before {
			return false, nil
		}
		swapped, err := swapCatalog.Run(ctx, s.client, []string{s.key}, before, after, live, s.format).Bool()
		if err != nil {
			return false, fmt.Errorf("write the catalog to Redis: %w", redisfault.Classify(err))
		}
		if swapped {
			return true, nil
		}
	}
}

// UpdateDurably is Update for a change that no failover may undo once it is reported. After a failover,
// the wait may have been for a master without the change, so it ends only when a repeat changes nothing.
func (s *Store) UpdateDurably(ctx context.Context, change func(*catalog.Catalog) error) error {
	for waited := false; ; waited = true {
		if changed, err := s.update(ctx, change); err != nil || waited && !changed {
			return err
		}
		if err := s.client.AwaitReplicas(ctx, s.key); err != nil {
			return fmt.Errorf("the catalog was changed, but a failover could undo it: %w", err)
		}
	}
}

func liveID(c *catalog.Catalog) string {
	if v := c.Newest(catalog.Live); v != nil {
		return v.ID
	}
	return ""
}

// Version returns a version's unchanging description, or dataset.ErrVersionGone.
func (s *Store) Version(ctx context.Context, id string) (*catalog.Version, error) {
	return s.version(ctx, id, false)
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
	return nil, dataset.ErrVersionGone
}

// Live implements dataset.View.
func (s *Store) Live(ctx context.Context) (*catalog.Version, error) {
	var stale string
	for {
		id, err := s.client.HGet(ctx, s.key, "live").Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, fmt.Errorf("read the live version from Redis: %w", redisfault.Classify(err))
		}
		if id == "" {
			return nil, dataset.ErrNothingLive
		}
		v, err := s.version(ctx, id, true)
		if !errors.Is(err, dataset.ErrVersionGone) || id == stale {
			return v, err
		}
		stale = id
	}
}

// LastLive returns the live version of the catalog as last read, or nil.
func (s *Store) LastLive() *catalog.Version {
	if seen := s.seen.Load(); seen != nil {
		return seen.Newest(catalog.Live)
	}
	return nil
}

// QueueLive adds to a pipeline the question which version is live. The answer is its id.
func (s *Store) QueueLive(ctx context.Context, pipe redisclient.Pipeline) *redis.StringCmd {
	return pipe.HGet(ctx, s.key, "live")
}

// Record implements dataset.Store.
func (s *Store) Record(ctx context.Context, version string, token catalog.FencingToken, review catalog.Review) error {
	record := func(c *catalog.Catalog) error { return c.Record(version, token, review) }
	if len(review.Failed) == 0 {
		return s.Update(ctx, record) // the commit that follows waits for both
	}
	return s.UpdateDurably(ctx, record)
}

// CommitBatchUpdate implements dataset.Store.
func (s *Store) CommitBatchUpdate(ctx context.Context, req catalog.Commit) error {
	return s.UpdateDurably(ctx, func(c *catalog.Catalog) error { return c.Commit(req, c.SwitchTime(time.Now().UTC())) })
}

// RollbackBatchUpdate implements dataset.Store.
func (s *Store) RollbackBatchUpdate(ctx context.Context, req catalog.Rollback) error {
	return s.UpdateDurably(ctx, func(c *catalog.Catalog) error { return c.Rollback(req) })
}

// Discard implements dataset.Store.
func (s *Store) Discard(ctx context.Context, version string, token catalog.FencingToken) error {
	return s.UpdateDurably(ctx, func(c *catalog.Catalog) error {
		c.Discard(version, token)
		return nil
	})
}

// Settle implements dataset.Store.
func (s *Store) Settle(ctx context.Context, version string, keep int) error {
	return s.UpdateDurably(ctx, func(c *catalog.Catalog) error { return c.Settle(version, keep) })
}

// Forget removes a retired version from the catalog, once its data is gone.
func (s *Store) Forget(ctx context.Context, version string) error {
	return s.Update(ctx, func(c *catalog.Catalog) error {
		c.Forget(version)
		return nil
	})
}
