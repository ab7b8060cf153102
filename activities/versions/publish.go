package versions

import (
	"context"
	"errors"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
)

const aliasTimeout = 2 * time.Second

// intact fails with fault.Corrupt unless a checked version is still as it was when it was checked.
func intact(ctx context.Context, a *step.Attempt, v *catalog.Version) error {
	if err := kindOf(a).reload(ctx, v); err != nil {
		return lost(v, err)
	}
	count, err := a.Stores.Versions.Count(ctx, v.ID)
	if err != nil {
		return lost(v, err)
	}
	if count.Rows != v.Review.Keys {
		return fault.Corrupt.Errorf("version %s has %s in the target, and had %d", v.ID, checks.Rows(count.Rows), v.Review.Keys)
	}
	return lost(v, dataset.Verify(ctx, a.Stores.Versions, v, v.Review.Profile.Probes))
}

// lost makes it final that a version which should be there is gone.
func lost(v *catalog.Version, err error) error {
	if errors.Is(err, dataset.ErrVersionGone) {
		return fault.Corrupt.Errorf("the target has lost part of version %s", v.ID)
	}
	return err
}

// publish switches to a checked version. It looks at the data once more, as an approval may come days later.
func publish(ctx context.Context, a *step.Attempt, req catalog.Commit) (step.None, error) {
	c, err := a.Stores.Standing(ctx)
	if err != nil {
		return step.None{}, err
	}
	if v := c.Find(req.Version); v != nil && (v.State == catalog.Ready || v.State == catalog.Held) {
		if checkedBeforeLoss(c, v) {
			return step.None{}, fault.Refused.Errorf("version %s was checked before Redis was restored (see: feeder run %s)", v.ID, a.Pipeline.Name)
		}
		if err := intact(ctx, a, v); err != nil {
			return step.None{}, err
		}
	}
	req.By = author(ctx, a)
	if err := a.Stores.Versions.CommitBatchUpdate(ctx, req); err != nil {
		return step.None{}, err
	}
	return step.None{}, kindOf(a).align(ctx)
}

// Discarded says what readers see after a version was given up.
type Discarded struct {
	// Live is empty if nothing is.
	Live string `json:"live,omitempty"`
	// Untouched says that the version was no longer the run's to give up.
	Untouched bool `json:"untouched,omitempty"`
}

// discard gives up a version or, with no id, whatever a failed fetch had begun to load.
func discard(ctx context.Context, a *step.Attempt, id string) (Discarded, error) {
	// What the run had left at its first end, such as a held version, stays.
	if a.Revived(ctx) {
		return Discarded{Untouched: true}, nil
	}
	if id == "" {
		return Discarded{Untouched: true}, dropLoads(ctx, a)
	}
	return discardAs(ctx, a, id, a.Run.Leased.Turn)
}

func discardAs(ctx context.Context, a *step.Attempt, id string, turn catalog.FencingToken) (Discarded, error) {
	if err := a.Stores.Versions.Discard(ctx, id, turn); err != nil {
		return Discarded{}, err
	}
	moveAlias(ctx, a)
	live, err := a.Stores.Versions.Live(ctx)
	if errors.Is(err, dataset.ErrNothingLive) {
		return Discarded{}, nil
	} else if err != nil {
		return Discarded{}, err
	}
	return Discarded{Live: live.ID}, nil
}

// moveAlias lets a vectors pipeline's alias follow a switch at once, in case the run gets no further.
// It waits only briefly for Milvus, and a failure is for the next step to report, which moves the alias too.
func moveAlias(ctx context.Context, a *step.Attempt) {
	ctx, cancel := context.WithTimeout(ctx, aliasTimeout)
	defer cancel()
	_ = kindOf(a).align(ctx)
}

// retire deletes retired versions, and what the ledger no longer needs.
func retire(ctx context.Context, a *step.Attempt, _ step.None) (step.None, error) {
	if err := a.Stores.Versions.Retire(ctx, a.Pipeline.Keep.Retention); err != nil {
		return step.None{}, err
	}
	a.Report(receipt.Progress{Doing: "sweeping the ledger"})
	// A load enters the catalog before the ledger, so in this order a new one is never taken for an orphan.
	loads, err := a.Ledger.Loads(ctx)
	if err != nil {
		return step.None{}, err
	}
	c, err := a.Stores.Versions.Catalog(ctx)
	if err != nil {
		return step.None{}, err
	}
	for _, id := range loads {
		if v := c.Find(id); v == nil {
			err = a.Ledger.Load(id).Remove(ctx)
		} else if v.State != catalog.Loading && v.State != catalog.Ready {
			err = a.Ledger.Load(id).Trim(ctx)
		}
		if err != nil {
			return step.None{}, err
		}
	}
	return step.None{}, nil
}
