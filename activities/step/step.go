// Package step runs any step as a Temporal activity: it finds it a slot, sends its heartbeats,
// counts its attempts, keeps its lease and turns its errors into Temporal's.
package step

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// A Trait says how a step is run.
type Trait int

// The traits.
const (
	// Heavy steps go through their pipeline's own task queue and need one of the worker's Slots, so they keep no other step waiting.
	Heavy Trait = iota
	// Short marks a heavy step that soon gives its slot back, and so may use one that is kept for such steps.
	Short
	// UnderLease steps stop if the run has lost the pipeline's lease.
	UnderLease
	// Polls marks a step that waits on a server, which may work for long with nothing to show.
	Polls
	// Urgent steps carry takedowns, and do not wait to check the ledger's format. Their consumer has.
	Urgent
	// NeedsLasting steps refuse a Redis that may evict, unless the run only takes something back.
	NeedsLasting
)

// Definition is all that is known of a step without its types.
type Definition struct {
	// Name is the activity's type in Temporal. A leading dot stands for each versioned kind.
	Name   string
	Budget spec.Step
	traits []Trait
}

// Step is an activity with the types of its input and result, so that the compiler checks each call.
type Step[In, Out any] struct {
	Definition
	do func(context.Context, *Attempt, In) (Out, error)
}

// New returns the step whose attempts call do.
func New[In, Out any](name string, budget spec.Step, do func(context.Context, *Attempt, In) (Out, error), traits ...Trait) Step[In, Out] {
	return Step[In, Out]{Definition{Name: name, Budget: budget, traits: traits}, do}
}

// Is reports whether the step has a trait.
func (s Definition) Is(trait Trait) bool { return slices.Contains(s.traits, trait) }

// Type returns the activity's type in a pipeline of the given kind, such as lists.load.
func (s Definition) Type(kind spec.Kind) string {
	if strings.HasPrefix(s.Name, ".") {
		return string(kind) + s.Name
	}
	return s.Name
}

// Verb returns the name without a kind, such as load.
func (s Definition) Verb() string { return s.Name[strings.LastIndexByte(s.Name, '.')+1:] }

// pollSilence lets a dead worker be noticed long before a server's stall would be.
const pollSilence = 30 * time.Second

// Silence returns how long an attempt may go without a heartbeat.
func (s Definition) Silence(budget spec.Budget) time.Duration {
	if s.Is(Polls) {
		return min(budget.Stall, pollSilence)
	}
	return budget.Stall
}

// Env is what a worker supplies: connections, secrets, and the pipelines that a run may start from.
type Env struct {
	Config *config.Config
	Stores *stores.Stores
	// Slots, if set, bounds the heavy steps.
	Slots *Slots
	// Latest is set by a worker that reloads its config. It returns the Env for one attempt, which lasts until release.
	Latest func() (env Env, release func())
}

// Any is a step with any types.
type Any interface {
	// Register adds the step to a worker, under each of its names.
	Register(Env, worker.ActivityRegistry)
}

// Register implements Any.
func (s Step[In, Out]) Register(env Env, registry worker.ActivityRegistry) {
	s.register(registry, func(ctx context.Context, call Call[In]) (Out, error) {
		result, err := s.take(ctx, env, call.Run, func(ctx context.Context, a *Attempt) (any, error) { return s.do(ctx, a, call.Input) })
		out, _ := result.(Out) // there is none if the work did not end
		return out, err
	})
}

func (s Definition) register(registry worker.ActivityRegistry, function any) {
	var types []string
	for _, kind := range spec.VersionedKinds() {
		types = append(types, s.Type(kind))
	}
	for _, name := range slices.Compact(types) {
		registry.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name})
	}
}

// work is a step's function, with its input.
type work func(context.Context, *Attempt) (any, error)

// Transient is the type of a failure that Temporal retries.
const Transient = "Transient"

// Busy is the type of a failure that hands a task back unstarted. It counts as no attempt.
const Busy = "Busy"

// temporalError is the one place where an adapter's verdict on an error becomes Temporal's.
func temporalError(err error) error {
	if IsTransient(err) {
		return temporal.NewApplicationError(err.Error(), Transient)
	}
	if err == nil || isCancelled(err) {
		return err
	}
	return temporal.NewNonRetryableApplicationError(err.Error(), string(fault.KindOf(err)), nil)
}

// IsTransient reports whether a retry may mend err.
func IsTransient(err error) bool { return err != nil && !isCancelled(err) && fault.KindOf(err) == "" }

func isCancelled(err error) bool {
	return errors.Is(err, context.Canceled) || temporal.IsCanceledError(err)
}

func retryAfter(pause time.Duration, errorType, message string) error {
	return temporal.NewApplicationErrorWithOptions(message, errorType, temporal.ApplicationErrorOptions{NextRetryDelay: pause})
}
