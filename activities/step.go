// Package activities holds the steps of every workflow, and the sync loop that they share.
package activities

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// Step is an activity with the types of its input and result, so that the compiler checks each call.
type Step[In, Out any] struct {
	// Name is the activity's type in Temporal. A leading dot stands for each versioned kind.
	Name   string
	Budget spec.Step
	// Heavy steps go through their pipeline's own task queue and need one of the worker's Slots, so they keep no other step waiting.
	Heavy bool
	// leased steps stop if the run has lost the pipeline's lease.
	leased bool
	// polls marks a step that waits on a server, which may work for long with nothing to show.
	polls bool
	// urgent steps carry takedowns, and do not wait to check the ledger's format. Their consumer has.
	urgent bool
	// needsLasting steps refuse a Redis that may evict, unless the run only takes something back.
	needsLasting bool
	do           func(*session, context.Context, In) (Out, error)
}

// Type returns the activity's type in a pipeline of the given kind, such as lists.load.
func (s Step[In, Out]) Type(kind spec.Kind) string {
	if strings.HasPrefix(s.Name, ".") {
		return string(kind) + s.Name
	}
	return s.Name
}

// Verb returns the name without a kind, such as load.
func (s Step[In, Out]) Verb() string { return s.Name[strings.LastIndexByte(s.Name, '.')+1:] }

// pollSilence lets a dead worker be noticed long before a server's stall would be.
const pollSilence = 30 * time.Second

// Silence returns how long an attempt may go without a heartbeat.
func (s Step[In, Out]) Silence(budget spec.Budget) time.Duration {
	if s.polls {
		return min(budget.Stall, pollSilence)
	}
	return budget.Stall
}

// None is the input or result of a step that has none.
type None struct{}

// Run is what every step is told about the run that it belongs to.
type Run struct {
	// ID is unique to the run, and stays the same if the run is reset.
	ID string `json:"id"`
	// Action is what it set out to do.
	Action receipt.Action `json:"action,omitempty"`
	// Pipeline is as the first step recorded it. Before that, it has only its name.
	Pipeline spec.Pipeline `json:"pipeline"`
	// Realtime says that the run applies events, under their own lease, receipts and alerts.
	Realtime bool `json:"realtime,omitempty"`
	// Leased is zero while the run does not hold the lease.
	Leased Leased `json:"leased,omitzero"`
	// Given is set for the first step only, if a command has started the run: it is the pipeline in the command's config.
	Given *spec.Pipeline `json:"given,omitempty"`
}

// Call is an activity's whole input.
type Call[In any] struct {
	Run   Run `json:"run"`
	Input In  `json:"input"`
}

// PipelineName is for interceptors, which see a call of any type.
func (c Call[In]) PipelineName() string { return c.Run.Pipeline.Name }

// Env is what a worker supplies: connections, secrets, and the pipelines that a run may start from.
type Env struct {
	Config *config.Config
	Stores *stores.Stores
	// Slots, if set, bounds the heavy steps.
	Slots *Slots
	// Latest is set by a worker that reloads its config. It returns the Env for one attempt, which lasts until release.
	Latest func() (env Env, release func())
}

func (s Step[In, Out]) register(env Env, registry, heavy worker.ActivityRegistry) {
	if s.Heavy {
		registry = heavy
	}
	var types []string
	for _, kind := range spec.VersionedKinds() {
		types = append(types, s.Type(kind))
	}
	for _, name := range slices.Compact(types) {
		registry.RegisterActivityWithOptions(func(ctx context.Context, call Call[In]) (Out, error) {
			return s.take(ctx, env, call)
		}, activity.RegisterOptions{Name: name})
	}
}

// stopGrace lets a short step finish when its worker stops. A long one is handed back.
const stopGrace = 500 * time.Millisecond

// attempt returns as soon as it is stopped, even if the work is blocked in a read that cannot
// be interrupted. The work that is left behind can do no harm: every write is fenced.
func (s Step[In, Out]) attempt(task context.Context, env Env, call Call[In], tries *tally) (_ Out, err error) {
	ctx, stop := context.WithCancelCause(task)
	defer stop(nil)
	sess := newSession(ctx, env, call.Run, tries, call.Run.Pipeline.BudgetFor(s.Budget).Stall, stop)
	defer func() {
		sess.firstBeat.Stop()
		sess.watchdog.Stop()
		if err != nil && task.Err() == nil {
			if s.polls && sess.serverMoved() {
				tries.gain()
			}
			sess.noteFailure(task, err)
		}
	}()

	type result struct {
		out Out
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
		r.out, r.err = s.work(ctx, sess, call.Input, stop)
	}()
	var none Out
	for leaving := activity.GetWorkerStopChannel(ctx); ; leaving = nil {
		select {
		case r := <-done:
			if r.err == nil || ctx.Err() == nil {
				return r.out, r.err
			}
			return none, sess.stopped(ctx)
		case <-ctx.Done():
			return none, sess.stopped(ctx)
		case <-leaving:
			time.AfterFunc(stopGrace, func() { stop(errors.New("the worker was stopped")) })
		}
	}
}

func (s Step[In, Out]) work(ctx context.Context, sess *session, in In, stop context.CancelCauseFunc) (out Out, err error) {
	if prepared := sess.pipeline.Kind != ""; prepared {
		if err := sess.open(ctx, s.urgent); err != nil {
			return out, err
		}
	}
	if s.needsLasting && !sess.run.Action.Undoes() {
		if err := sess.stores.RefuseEviction(ctx); err != nil {
			return out, err
		}
	}
	if s.leased && sess.run.Leased.Turn != 0 {
		if err := sess.keepLease(ctx, stop); err != nil {
			return out, err
		}
	}
	return s.do(sess, ctx, in)
}

// Transient is the type of a failure that Temporal retries.
const Transient = "Transient"

// temporalError is the one place where an adapter's verdict on an error becomes Temporal's.
func temporalError(err error) error {
	if isTransient(err) {
		return temporal.NewApplicationError(err.Error(), Transient)
	}
	if err == nil || isCancelled(err) {
		return err
	}
	return temporal.NewNonRetryableApplicationError(err.Error(), string(fault.KindOf(err)), nil)
}

func isTransient(err error) bool { return err != nil && !isCancelled(err) && fault.KindOf(err) == "" }

func isCancelled(err error) bool {
	return errors.Is(err, context.Canceled) || temporal.IsCanceledError(err)
}
