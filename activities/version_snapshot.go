package activities

import (
	"context"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/run/catalog"
	"feeder/internal/source"
	"feeder/internal/source/snapshot"
	"feeder/internal/spec"
)

// fetchAndLoad reads a database or an API to this worker's disk, and fills a candidate from there. No later
// attempt can read the same state of the source, so each has a candidate of its own and none is resumed.
func (s *session) fetchAndLoad(ctx context.Context, opts FetchOptions) (Fetched, error) {
	if err := s.dropLoads(ctx); err != nil {
		return Fetched{}, err
	}
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return Fetched{}, err
	}
	defer remove() //nolint:errcheck // it is a temporary file
	src, in, c, err := s.find(ctx, opts, spool)
	if err != nil {
		return Fetched{}, err
	}
	fetched, err := s.openCandidate(ctx, opts, src, in, c)
	if err != nil || fetched.State != catalog.Loading {
		return fetched, err
	}
	fetched.Tasks, fetched.Writing = nil, time.Now().UTC()
	err = s.persist(ctx, func() error { return s.fill(ctx, fetched.Version, src) })
	fetched.Written = time.Now().UTC()
	return fetched, err
}

// fill does all the work on a candidate that needs its rows. It goes on from where an earlier call left off.
func (s *session) fill(ctx context.Context, id string, src source.Source) error {
	_, j, err := s.candidate(ctx, id)
	if err != nil {
		return err
	}
	j.source = src
	vectors, isVectors := s.kind().(vectorsKind)
	if isVectors {
		if err := vectors.findDuplicates(ctx, j); err != nil {
			return err
		}
	}
	if _, err := s.kind().load(ctx, j, LoadTask{Version: id, End: len(j.plan.Shards)}); err != nil {
		return err
	}
	if isVectors {
		_, err = vectors.scanExactly(ctx, j)
	}
	return err
}

// persist repeats work through a short outage of the target, which then costs no second read of the source.
// It gives up before the attempt would count as stalled.
func (s *session) persist(ctx context.Context, work func() error) error {
	budget := s.pipeline.BudgetFor(spec.StepFetch)
	for pause := budget.Backoff; ; pause *= 2 {
		before := s.tries.current()
		err := work()
		if s.tries.current() != before {
			pause = budget.Backoff
		}
		if !isTransient(err) || 2*pause > budget.Stall || !consumer.Pause(ctx, pause) {
			return err
		}
	}
}

// dropLoads deletes the candidates that this run or an earlier one began to load.
func (s *session) dropLoads(ctx context.Context) error {
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return err
	}
	dropped := false
	for _, v := range c.Versions {
		if v.State != catalog.Loading {
			continue
		}
		if err := s.store.Discard(ctx, v.ID, s.run.Leased.Turn); err != nil {
			return err
		}
		dropped = true
	}
	if dropped {
		_, err = s.retire(ctx, None{})
	}
	return err
}
