package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/dataset"
	"feeder/internal/fault"
	"feeder/internal/featureapi"
	"feeder/internal/receipt"
)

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
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return None{}, err
	}
	if v := c.Find(req.Version); v != nil && (v.State == catalog.Ready || v.State == catalog.Held) {
		if err := s.intact(ctx, v); err != nil {
			return None{}, err
		}
	}
	if err := s.store.CommitBatchUpdate(ctx, req); err != nil || s.stores.Vectors == nil {
		return None{}, err
	}
	return None{}, s.stores.Vectors.Align(ctx)
}

// confirm fails, to be retried, until readers see the version. Then it can no longer be switched back.
func (s *session) confirm(ctx context.Context, id string) (None, error) {
	live, err := s.store.Live(ctx)
	if err != nil && !errors.Is(err, dataset.ErrNothingLive) {
		return None{}, err
	}
	replaced := fault.Superseded.Errorf("version %s is no longer live: a rollback or another run replaced it", id)
	if live == nil || live.ID != id {
		return None{}, replaced
	}
	keys := checks.Keys(live.Review.Profile.Probes)
	read, err := dataset.Get(ctx, s.store, keys)
	if err != nil {
		return None{}, err
	}
	if read.Version.ID != id {
		return None{}, replaced
	}
	if err := dataset.Match(live, live.Review.Profile.Probes, read.Entities); err != nil {
		return None{}, err
	}
	if s.stores.Vectors != nil {
		if err := s.confirmAlias(ctx, live); err != nil {
			return None{}, err
		}
	}
	if address := s.pipeline.Confirm.URL; address != "" {
		s.report(receipt.Progress{Doing: "asking " + address})
		deployed := featureapi.Client{URL: s.env.Config.ConfirmURL(s.pipeline), HTTP: http.DefaultClient}
		if err := deployed.Expect(ctx, s.pipeline.Name, id, keys[:min(len(keys), 8)]); err != nil {
			return None{}, fmt.Errorf("%s: %w", address, err)
		}
	}
	return None{}, s.store.Settle(ctx, id, s.pipeline.Keep.Versions)
}

// Discarded says what readers see after a version was given up.
type Discarded struct {
	// Live is empty if nothing is.
	Live string `json:"live,omitempty"`
	// Untouched says that the version was no longer the run's to give up.
	Untouched bool `json:"untouched,omitempty"`
}

func (s *session) discard(ctx context.Context, id string) (Discarded, error) {
	// What the run had left at its first end, such as a held version, stays.
	if s.revived(ctx) {
		return Discarded{Untouched: true}, nil
	}
	return s.discardAs(ctx, id, s.run.Leased.Turn)
}

func (s *session) discardAs(ctx context.Context, id string, turn catalog.Turn) (Discarded, error) {
	if err := s.store.Discard(ctx, id, turn); err != nil {
		return Discarded{}, err
	}
	live, err := s.store.Live(ctx)
	if errors.Is(err, dataset.ErrNothingLive) {
		return Discarded{}, nil
	} else if err != nil {
		return Discarded{}, err
	}
	return Discarded{Live: live.ID}, nil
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
