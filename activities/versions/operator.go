package versions

import (
	"context"
	"fmt"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/run/catalog"
)

// Chosen is the version that an operator's request means, fixed before anything is done to it.
type Chosen struct {
	step.Summary
	State      catalog.State        `json:"state"`
	Turn       catalog.FencingToken `json:"turn"`
	Generation int64                `json:"generation"`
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
func chooseHeld(ctx context.Context, a *step.Attempt, id string) (Chosen, error) {
	c, err := a.Stores.Versions.Catalog(ctx)
	if err != nil {
		return Chosen{}, err
	}
	switch held := c.Newest(catalog.Held); {
	case held == nil:
		return Chosen{}, fault.Refused.Errorf("no version is held (see: feeder versions %s)", a.Pipeline.Name)
	case id != "" && id != held.ID:
		return Chosen{}, fault.Refused.Errorf("the held version is %s, not %s (see: feeder status %s)", held.ID, id, a.Pipeline.Name)
	default:
		return choose(&c, held), nil
	}
}

// chooseEarlier returns the version to roll back to: id if it is set, or else the previous one.
func chooseEarlier(ctx context.Context, a *step.Attempt, id string) (Chosen, error) {
	c, err := a.Stores.Versions.Catalog(ctx)
	if err != nil {
		return Chosen{}, err
	}
	v := c.Previous()
	if id != "" {
		v = c.Find(id)
	}
	switch {
	case v == nil && id == "":
		return Chosen{}, fault.Refused.Errorf("no earlier version is kept (see: feeder versions %s)", a.Pipeline.Name)
	case v == nil || v.PublishedAt.IsZero() || v.State == catalog.Retired:
		return Chosen{}, fault.Refused.Errorf("version %s is not kept for a rollback (see: feeder versions %s)", id, a.Pipeline.Name)
	}
	chosen := choose(&c, v)
	if v.State == catalog.Live {
		chosen.Restored, err = a.Stores.Behind(ctx)
	}
	return chosen, err
}

func reject(ctx context.Context, a *step.Attempt, held Chosen) (step.None, error) {
	after, err := discardAs(ctx, a, held.Version, held.Turn)
	if err == nil && after.Live == held.Version {
		err = fault.Superseded.Errorf("version %s was approved first (see: feeder rollback %s)", held.Version, a.Pipeline.Name)
	}
	return step.None{}, err
}

func rollBack(ctx context.Context, a *step.Attempt, to Chosen) (step.None, error) {
	c, err := a.Stores.Versions.Catalog(ctx)
	if err != nil {
		return step.None{}, err
	}
	if v := c.Find(to.Version); v != nil && c.Generation == to.Generation {
		if err := intact(ctx, a, v); err != nil {
			return step.None{}, err
		}
	}
	req := catalog.Rollback{To: to.Version, Generation: to.Generation, From: to.Live, Request: a.Run.ID, By: author(ctx, a)}
	if to.Restored {
		req.Again = time.Now().UTC()
	}
	if err := a.Stores.Versions.RollbackBatchUpdate(ctx, req); err != nil {
		return step.None{}, err
	}
	consumer.Note(ctx, a.Stores.Remember)
	moveAlias(ctx, a)
	return step.None{}, nil
}

// Held describes the version that waits for approval, if one does.
func Held(ctx context.Context, a *step.Attempt) (description string, _ []string, err error) {
	if a.Run.Realtime { // events have alerts of their own, and are never held
		return "", nil, nil
	}
	c, err := a.Stores.Versions.Catalog(ctx)
	if v := c.Newest(catalog.Held); v != nil {
		description = fmt.Sprintf("version %s is held: %s", v.ID, v.Review.Failed)
	}
	return description, nil, err
}
