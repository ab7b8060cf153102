package versions

import (
	"context"
	"time"

	"feeder/activities/step"
	"feeder/internal/kafka/consumer"
	"feeder/internal/run/catalog"
	"feeder/internal/source/snapshot"
	"feeder/internal/spec"
)

// fetchAndLoad reads a database or an API to this worker's disk, and fills a candidate from there. No later
// attempt can read the same state of the source, so each has a candidate of its own and none is resumed.
func fetchAndLoad(ctx context.Context, a *step.Attempt, opts FetchOptions) (Fetched, error) {
	if err := dropLoads(ctx, a); err != nil {
		return Fetched{}, err
	}
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return Fetched{}, err
	}
	defer remove() //nolint:errcheck // it is a temporary file
	in, err := find(ctx, a, opts, spool)
	if err != nil {
		return Fetched{}, err
	}
	fetched, err := openCandidate(ctx, a, opts, in)
	if err != nil || fetched.State != catalog.Loading {
		return fetched, err
	}
	fetched.Tasks, fetched.Writing = nil, time.Now().UTC()
	err = persist(ctx, a, func() error {
		_, j, err := candidate(ctx, a, fetched.Version)
		if err != nil {
			return err
		}
		j.source = in.source
		return kindOf(a).loadOnce(ctx, j)
	})
	fetched.Written = time.Now().UTC()
	return fetched, err
}

// persist repeats work through a short outage of the target, which then costs no second read of the source.
// It gives up before the attempt would count as stalled.
func persist(ctx context.Context, a *step.Attempt, work func() error) error {
	budget := a.Pipeline.BudgetFor(spec.StepFetch)
	for pause := budget.Backoff; ; pause *= 2 {
		before := a.Tries.Best()
		err := work()
		if a.Tries.Best() != before {
			pause = budget.Backoff
		}
		if !step.IsTransient(err) || 2*pause > budget.Stall || !consumer.Pause(ctx, pause) {
			return err
		}
	}
}

// dropLoads deletes the candidates that this run or an earlier one began to load.
func dropLoads(ctx context.Context, a *step.Attempt) error {
	c, err := a.Stores.Versions.Catalog(ctx)
	if err != nil {
		return err
	}
	dropped := false
	for _, v := range c.Versions {
		if v.State != catalog.Loading {
			continue
		}
		if err := a.Stores.Versions.Discard(ctx, v.ID, a.Run.Leased.Turn); err != nil {
			return err
		}
		dropped = true
	}
	if dropped {
		_, err = retire(ctx, a, step.None{})
	}
	return err
}
