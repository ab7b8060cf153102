package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
)

// prepare records the pipeline and its servers, for every later step to use. The pipeline is
// as the command's config has it or, in a run that no command started, as the site's does.
func (s *session) prepare(ctx context.Context, action receipt.Action) (p spec.Pipeline, err error) {
	if given := s.run.Given; given != nil {
		p, err = s.adopt(ctx, *given, action)
	} else {
		p, err = s.sitePipeline(ctx, action)
	}
	if err != nil {
		return spec.Pipeline{}, err
	}
	p.Servers = s.env.site().Identify(ctx, p)
	return p, nil
}

func (s *session) configured(action receipt.Action) (spec.Pipeline, error) {
	read := s.env.Config.Pipeline
	if action.Undoes() {
		read = s.env.Config.Outline
	}
	p, err := read(s.pipeline.Name)
	if err != nil {
		err = fmt.Errorf("on the worker, %w", err)
	}
	return p, err
}

// adopt returns a command's pipeline, if this worker can run it as the command means it.
func (s *session) adopt(ctx context.Context, given spec.Pipeline, action receipt.Action) (spec.Pipeline, error) {
	if err := s.env.reach(ctx, given, !action.Undoes(), true); err != nil {
		return given, err
	}
	if len(given.Unset) == 0 {
		return given, nil
	}
	// The command lacks variables, so the worker supplies the pipeline. Without those variables, the two must be the same.
	p, err := s.configured(action)
	if err == nil {
		err = s.matches(given, action)
	}
	if err != nil {
		return p, &otherConfigError{err}
	}
	p.Followers = given.Followers
	return p, nil
}

func (s *session) matches(given spec.Pipeline, action receipt.Action) error {
	lacking, err := s.env.Config.Lacking(given)
	if err != nil {
		return err
	}
	own, err := lacking.Given(given.Name)
	if err != nil {
		return err
	}
	differences := spec.Compare(given, own)
	if action.Undoes() {
		differences = differences.Under("kind", "target", "confirm", "keep")
	}
	if len(differences) > 0 {
		return errors.New(differences.Describe("for the command", "on the worker"))
	}
	return nil
}

// wait fails, to be retried, until the input that a scheduled time implies is ready.
func (s *session) wait(ctx context.Context, due time.Time) (None, error) {
	src, err := intake.Reopen(s.env.Config, s.pipeline, nil)
	if err != nil {
		return None{}, err
	}
	_, err = src.Find(ctx, due)
	if fault.KindOf(err) == fault.NotReady {
		err = errors.New(err.Error())
	}
	return None{}, err
}

// Leased is what a run saw when it took the pipeline's lease.
type Leased struct {
	Turn       catalog.Turn `json:"turn"`
	Generation int64        `json:"generation"`
}

// lease waits for its turn within one attempt, so that only errors use up attempts.
func (s *session) lease(ctx context.Context, _ None) (Leased, error) {
	c, err := s.catalog(ctx)
	if err != nil {
		return Leased{}, err
	}
	for {
		turn, heldBy, err := s.ledger.Acquire(ctx, s.run.ID, c.Turn, s.leaseTTL())
		if err != nil {
			return Leased{}, err
		}
		if turn != 0 {
			// The last holder may have published since the first look.
			c, err = s.catalog(ctx)
			return Leased{Turn: turn, Generation: c.Generation}, err
		}
		s.report(receipt.Progress{Doing: "waiting for run " + heldBy + ", which holds the lease"})
		select {
		case <-ctx.Done():
			return Leased{}, ctx.Err()
		case <-time.After(leasePoll):
		}
	}
}

// catalog is empty for a kind that has no versions.
func (s *session) catalog(ctx context.Context) (catalog.Catalog, error) {
	if s.store == nil {
		return catalog.Catalog{}, nil
	}
	return s.store.Catalog(ctx)
}
