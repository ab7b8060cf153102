package activities

import (
	"context"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/run/catalog"
)

// Chosen is the version that an operator's request means, fixed before anything is done to it.
type Chosen struct {
	Summary
	State      catalog.State `json:"state"`
	Turn       catalog.Turn  `json:"turn"`
	Generation int64         `json:"generation"`
	// Live is the version that was live in that generation.
	Live string `json:"live,omitempty"`
	// Restored says that the version is live only because Redis was restored, so that a rollback to it has to accept it.
	Restored bool `json:"restored,omitempty"`
}

func choose(c *catalog.Catalog, v *catalog.Version) Chosen {
	chosen := Chosen{Summary: summarise(v), State: v.State, Turn: v.Turn, Generation: c.Generation}
	if live := c.Newest(catalog.Live); live != nil {
		chosen.Live = live.ID
	}
	return chosen
}

// chooseHeld returns the held version. If id is set, it must be that one.
func (s *session) chooseHeld(ctx context.Context, id string) (Chosen, error) {
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return Chosen{}, err
	}
	switch held := c.Newest(catalog.Held); {
	case held == nil:
		return Chosen{}, fault.Refused.Errorf("no version is held (see: feeder versions %s)", s.pipeline.Name)
	case id != "" && id != held.ID:
		return Chosen{}, fault.Refused.Errorf("the held version is %s, not %s (see: feeder status %s)", held.ID, id, s.pipeline.Name)
	default:
		return choose(&c, held), nil
	}
}

// chooseEarlier returns the version to roll back to: id if it is set, or else the previous one.
func (s *session) chooseEarlier(ctx context.Context, id string) (Chosen, error) {
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return Chosen{}, err
	}
	v := c.Previous()
	if id != "" {
		v = c.Find(id)
	}
	switch {
	case v == nil && id == "":
		return Chosen{}, fault.Refused.Errorf("no earlier version is kept (see: feeder versions %s)", s.pipeline.Name)
	case v == nil || v.PublishedAt.IsZero() || v.State == catalog.Retired:
		return Chosen{}, fault.Refused.Errorf("version %s is not kept for a rollback (see: feeder versions %s)", id, s.pipeline.Name)
	}
	chosen := choose(&c, v)
	chosen.Restored = v.State == catalog.Live && s.stores.Behind(ctx)
	return chosen, nil
}

func (s *session) reject(ctx context.Context, held Chosen) (None, error) {
	after, err := s.discardAs(ctx, held.Version, held.Turn)
	if err == nil && after.Live == held.Version {
		err = fault.Superseded.Errorf("version %s was approved first (see: feeder rollback %s)", held.Version, s.pipeline.Name)
	}
	return None{}, err
}

func (s *session) rollBack(ctx context.Context, to Chosen) (None, error) {
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return None{}, err
	}
	if v := c.Find(to.Version); v != nil && c.Generation == to.Generation {
		if err := s.intact(ctx, v); err != nil {
			return None{}, err
		}
	}
	req := catalog.Rollback{To: to.Version, Generation: to.Generation, From: to.Live, Request: s.run.ID, By: s.author(ctx)}
	if to.Restored {
		req.Again = time.Now().UTC()
	}
	if err := s.store.RollbackBatchUpdate(ctx, req); err != nil {
		return None{}, err
	}
	consumer.Note(ctx, s.stores.Remember)
	s.moveAlias(ctx)
	return None{}, nil
}
