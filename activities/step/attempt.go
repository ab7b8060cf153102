package step

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/internal/fault"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// An Attempt is one try at one step. It has what the step works with, and takes its reports of progress.
type Attempt struct {
	Env      Env
	Run      Run
	Pipeline spec.Pipeline
	// Ledger and Stores are not set before the run has recorded its pipeline.
	Ledger *ledger.Ledger
	Stores stores.Pipeline
	Tries  *Tally
	*reporter
}

// open gets the attempt ready for the work of a step.
func (a *Attempt) open(ctx context.Context, s Definition, stop context.CancelCauseFunc) (err error) {
	if prepared := a.Pipeline.Kind != ""; !prepared {
		return nil
	}
	open := a.Env.Stores.Of
	if s.Is(Urgent) {
		open = a.Env.Stores.Unchecked
	}
	if a.Stores, err = open(ctx, a.Pipeline); err != nil {
		return err
	}
	a.Ledger = a.Stores.Ledger
	if a.Run.Realtime {
		a.Ledger = a.Ledger.Realtime()
	}
	if s.Is(NeedsLasting) && !a.Run.Action.Undoes() {
		if err := a.Stores.RefuseEviction(ctx); err != nil {
			return err
		}
	}
	if s.Is(UnderLease) && a.Run.Leased.Turn != 0 {
		return a.keepLease(ctx, stop)
	}
	return nil
}

// LeaseTTL is how long a run that has died keeps the next one waiting.
func (a *Attempt) LeaseTTL() time.Duration { return 2 * a.Pipeline.BudgetFor(spec.StepLease).Stall }

// keepLease renews the run's lease now and until ctx ends, and stops the attempt if it is lost.
func (a *Attempt) keepLease(ctx context.Context, stop context.CancelCauseFunc) error {
	if err := a.Ledger.Renew(ctx, a.Run.ID, a.LeaseTTL()); err != nil {
		return err
	}
	go func() {
		ticker := time.NewTicker(a.LeaseTTL() / 6)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if err := a.Ledger.Renew(ctx, a.Run.ID, a.LeaseTTL()); fault.KindOf(err) != "" {
					stop(err)
				}
			}
		}
	}()
	return nil
}

// Revived reports whether the run has been reset to a step under a lease that it has since given up.
func (a *Attempt) Revived(ctx context.Context) bool {
	return activity.GetInfo(ctx).WorkflowExecution.RunID != a.Run.ID && a.Run.Leased.Turn != 0 &&
		fault.KindOf(a.Ledger.Renew(ctx, a.Run.ID, a.LeaseTTL())) == fault.Superseded
}

// stopGrace lets a short step finish when its worker stops. A long one is handed back.
const stopGrace = 500 * time.Millisecond

// attempt returns as soon as it is stopped, even if the work is blocked in a read that cannot
// be interrupted. The work that is left behind can do no harm: every write is fenced.
func (s Definition) attempt(task context.Context, env Env, run Run, tries *Tally, do work) (_ any, err error) {
	ctx, stop := context.WithCancelCause(task)
	defer stop(nil)
	a := &Attempt{Env: env, Run: run, Pipeline: run.Pipeline, Tries: tries}
	a.reporter = newReporter(ctx, tries, run.Pipeline.BudgetFor(s.Budget).Stall, stop)
	defer func() {
		a.firstBeat.Stop()
		a.watchdog.Stop()
		if err != nil && task.Err() == nil {
			if s.Is(Polls) && a.serverMoved() {
				tries.Gain()
			}
			a.noteFailure(task, err)
		}
	}()

	type result struct {
		out any
		err error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() {
			if p := recover(); p != nil {
				r.err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
			done <- r
		}()
		if r.err = a.open(ctx, s, stop); r.err == nil {
			r.out, r.err = do(ctx, a)
		}
	}()
	for leaving := activity.GetWorkerStopChannel(ctx); ; leaving = nil {
		select {
		case r := <-done:
			if r.err == nil || ctx.Err() == nil {
				return r.out, r.err
			}
			return nil, a.stopped(ctx)
		case <-ctx.Done():
			return nil, a.stopped(ctx)
		case <-leaving:
			time.AfterFunc(stopGrace, func() { stop(errors.New("the worker was stopped")) })
		}
	}
}
