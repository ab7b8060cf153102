package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
)

// prepare records the pipeline and its servers, for every later step to use. The pipeline is
// as the command's config has it or, in a run that no command started, as the site's does.
func prepare(ctx context.Context, a *step.Attempt, action receipt.Action) (p spec.Pipeline, err error) {
	if given := a.Run.Given; given != nil {
		p, err = adopt(ctx, a, *given, action)
	} else {
		p, err = sitePipeline(ctx, a, action)
	}
	if err != nil {
		return spec.Pipeline{}, err
	}
	p.Servers = a.Env.Site().Identify(ctx, p)
	return p, nil
}

func configured(a *step.Attempt, action receipt.Action) (spec.Pipeline, error) {
	read := a.Env.Config.Pipeline
	if action.Undoes() {
		read = a.Env.Config.Outline
	}
	p, err := read(a.Pipeline.Name)
	if err != nil {
		err = fmt.Errorf("on the worker, %w", err)
	}
	return p, err
}

// adopt returns a command's pipeline, if this worker can run it as the command means it.
func adopt(ctx context.Context, a *step.Attempt, given spec.Pipeline, action receipt.Action) (spec.Pipeline, error) {
	if err := a.Env.Reach(ctx, given, !action.Undoes(), true); err != nil {
		return given, err
	}
	if len(given.Unset) == 0 {
		return given, nil
	}
	// The command lacks variables, so the worker supplies the pipeline. Without those variables, the two must be the same.
	p, err := configured(a, action)
	if err == nil {
		err = matches(a, given, action)
	}
	if err != nil {
		return p, &step.OtherConfigError{Why: err}
	}
	p.Followers = given.Followers
	return p, nil
}

func matches(a *step.Attempt, given spec.Pipeline, action receipt.Action) error {
	lacking, err := a.Env.Config.Lacking(given)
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
func wait(ctx context.Context, a *step.Attempt, due time.Time) (step.None, error) {
	src, err := intake.Reopen(a.Env.Config, a.Pipeline, nil)
	if err != nil {
		return step.None{}, err
	}
	_, err = src.Find(ctx, due)
	if fault.KindOf(err) == fault.NotReady {
		err = errors.New(err.Error())
	}
	return step.None{}, err
}

const leasePoll = 250 * time.Millisecond

// lease waits for its turn within one attempt, so that only errors use up attempts.
func lease(ctx context.Context, a *step.Attempt, _ step.None) (step.Leased, error) {
	readCatalog := engineOf(a.Run).catalog
	c, err := readCatalog(ctx, a)
	if err != nil {
		return step.Leased{}, err
	}
	for {
		turn, heldBy, err := a.Ledger.Acquire(ctx, a.Run.ID, c.Turn, a.LeaseTTL())
		if err != nil {
			return step.Leased{}, err
		}
		if turn != 0 {
			// The last holder may have published since the first look.
			c, err = readCatalog(ctx, a)
			return step.Leased{Turn: turn, Generation: c.Generation}, err
		}
		a.Report(receipt.Progress{Doing: "waiting for run " + heldBy + ", which holds the lease"})
		select {
		case <-ctx.Done():
			return step.Leased{}, ctx.Err()
		case <-time.After(leasePoll):
		}
	}
}
