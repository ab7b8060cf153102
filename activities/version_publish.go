package activities

import (
	"cmp"
	"context"
	"errors"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
)

const aliasPatience = 2 * time.Second

// intact fails with fault.Corrupt unless a checked version is still as it was when it was checked.
func (s *session) intact(ctx context.Context, v *catalog.Version) error {
	if store := s.stores.Vectors; store != nil {
		if err := cmp.Or(store.HasSample(ctx, v.ID), store.Load(ctx, v, s.await)); err != nil {
			return lost(v, err)
		}
	}
	count, err := s.store.Count(ctx, v.ID)
	if err != nil {
		return lost(v, err)
	}
	if count.Rows != v.Review.Keys {
		return fault.Corrupt.Errorf("version %s has %s in the target, and had %d", v.ID, checks.Rows(count.Rows), v.Review.Keys)
	}
	return lost(v, dataset.Verify(ctx, s.store, v, v.Review.Profile.Probes))
}

// lost makes it final that a version which should be there is gone.
func lost(v *catalog.Version, err error) error {
	if errors.Is(err, dataset.ErrVersionGone) {
		return fault.Corrupt.Errorf("the target has lost part of version %s", v.ID)
	}
	return err
}

// publish switches to a checked version. It looks at the data once more, as an approval may come days later.
func (s *session) publish(ctx context.Context, req catalog.Commit) (None, error) {
	c, err := s.stores.Standing(ctx)
	if err != nil {
		return None{}, err
	}
	if v := c.Find(req.Version); v != nil && (v.State == catalog.Ready || v.State == catalog.Held) {
		if checkedBeforeLoss(c, v) {
			return None{}, fault.Refused.Errorf("version %s was checked before Redis was restored (see: feeder run %s)", v.ID, s.pipeline.Name)
		}
		if err := s.intact(ctx, v); err != nil {
			return None{}, err
		}
	}
	req.By = s.author(ctx)
	if err := s.store.CommitBatchUpdate(ctx, req); err != nil || s.stores.Vectors == nil {
		return None{}, err
	}
	return None{}, s.stores.Vectors.Align(ctx)
}

// Discarded says what readers see after a version was given up.
type Discarded struct {
	// Live is empty if nothing is.
	Live string `json:"live,omitempty"`
	// Untouched says that the version was no longer the run's to give up.
	Untouched bool `json:"untouched,omitempty"`
}

// discard gives up a version or, with no id, whatever a failed fetch had begun to load.
func (s *session) discard(ctx context.Context, id string) (Discarded, error) {
	// What the run had left at its first end, such as a held version, stays.
	if s.revived(ctx) {
		return Discarded{Untouched: true}, nil
	}
	if id == "" {
		return Discarded{Untouched: true}, s.dropLoads(ctx)
	}
	return s.discardAs(ctx, id, s.run.Leased.Turn)
}

func (s *session) discardAs(ctx context.Context, id string, turn catalog.Turn) (Discarded, error) {
	if err := s.store.Discard(ctx, id, turn); err != nil {
		return Discarded{}, err
	}
	s.moveAlias(ctx)
	live, err := s.store.Live(ctx)
	if errors.Is(err, dataset.ErrNothingLive) {
		return Discarded{}, nil
	} else if err != nil {
		return Discarded{}, err
	}
	return Discarded{Live: live.ID}, nil
}

// moveAlias lets a vectors pipeline's alias follow a switch at once, in case the run gets no further.
// It waits only briefly for Milvus, and a failure is for the next step to report, which moves the alias too.
func (s *session) moveAlias(ctx context.Context) {
	if s.stores.Vectors == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, aliasPatience)
	defer cancel()
	_ = s.stores.Vectors.Align(ctx)
}

// retire deletes retired versions, and what the ledger no longer needs.
func (s *session) retire(ctx context.Context, _ None) (None, error) {
	if err := s.store.Retire(ctx, s.pipeline.Keep.Retention); err != nil {
		return None{}, err
	}
	s.report(receipt.Progress{Doing: "sweeping the ledger"})
	// A load enters the catalog before the ledger, so in this order a new one is never taken for an orphan.
	loads, err := s.ledger.Loads(ctx)
	if err != nil {
		return None{}, err
	}
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return None{}, err
	}
	for _, id := range loads {
		if v := c.Find(id); v == nil {
			err = s.ledger.Load(id).Remove(ctx)
		} else if v.State != catalog.Loading && v.State != catalog.Ready {
			err = s.ledger.Load(id).Trim(ctx)
		}
		if err != nil {
			return None{}, err
		}
	}
	return None{}, nil
}
