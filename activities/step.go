// Package activities holds the steps of every workflow, and the sync loop that they share.
package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"feeder/internal/catalog"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/receipt"
	"feeder/internal/spec"
	"feeder/internal/stores"
)

// Step is an activity with the types of its input and result, so that the compiler checks each call.
type Step[In, Out any] struct {
	// Name is the activity's type in Temporal.
	Name   string
	Budget spec.Step
	// Heavy steps go through their own task queue, so they cannot keep a rollback waiting.
	Heavy bool
	// leased steps stop if the run has lost the pipeline's lease.
	leased bool
	do     func(*session, context.Context, In) (Out, error)
}

// None is the input or result of a step that has none.
type None struct{}

// The steps that every kind shares.
var (
	Prepare = Step[receipt.Action, spec.Pipeline]{Name: "prepare", Budget: spec.StepPrepare, do: (*session).prepare}
	Wait    = Step[time.Time, None]{Name: "wait", Budget: spec.StepWait, do: (*session).wait}
	Lease   = Step[None, Leased]{Name: "lease", Budget: spec.StepLease, do: (*session).lease}
	Finish  = Step[Ending, None]{Name: "finish", Budget: spec.StepFinish, do: (*session).finish}
)

// The steps of a features pipeline. Those that take a string take a version's id.
var (
	Fetch    = Step[FetchOptions, Fetched]{Name: "features.fetch", Budget: spec.StepFetch, leased: true, do: (*session).fetch}
	Load     = Step[LoadTask, Loaded]{Name: "features.load", Budget: spec.StepLoad, Heavy: true, leased: true, do: (*session).load}
	Validate = Step[Validation, Validated]{Name: "features.validate", Budget: spec.StepValidate, leased: true, do: (*session).validate}
	Publish  = Step[catalog.Commit, None]{Name: "features.publish", Budget: spec.StepPublish, leased: true, do: (*session).publish}
	Confirm  = Step[string, None]{Name: "features.confirm", Budget: spec.StepConfirm, leased: true, do: (*session).confirm}
	Retire   = Step[None, None]{Name: "features.retire", Budget: spec.StepRetire, do: (*session).retire}
	Discard  = Step[string, Discarded]{Name: "features.discard", Budget: spec.StepDiscard, do: (*session).discard}
	Rehearse = Step[FetchOptions, Rehearsed]{Name: "features.rehearse", Budget: spec.StepLoad, Heavy: true, do: (*session).rehearse}

	ChooseHeld    = Step[string, Chosen]{Name: "features.choose_held", Budget: spec.StepPrepare, do: (*session).chooseHeld}
	ChooseEarlier = Step[string, Chosen]{Name: "features.choose_earlier", Budget: spec.StepPrepare, do: (*session).chooseEarlier}
	Reject        = Step[Chosen, None]{Name: "features.reject", Budget: spec.StepDiscard, do: (*session).reject}
	RollBack      = Step[Chosen, None]{Name: "features.rollback", Budget: spec.StepRollback, do: (*session).rollBack}
)

// Run is what every step is told about the run that it belongs to.
type Run struct {
	// ID is unique to the run, and stays the same if the run is reset.
	ID string `json:"id"`
	// Pipeline is as the first step recorded it. Before that, it has only its name.
	Pipeline spec.Pipeline `json:"pipeline"`
	// Leased is zero while the run does not hold the lease.
	Leased Leased `json:"leased,omitzero"`
}

// Call is an activity's whole input.
type Call[In any] struct {
	Run   Run `json:"run"`
	Input In  `json:"input"`
}

// Env is what a worker supplies: connections, secrets, and the pipelines that a run may start from.
type Env struct {
	Config *config.Config
	Stores *stores.Stores
}

// Register adds every step to the worker of its task queue.
func Register(env Env, light, heavy worker.ActivityRegistry) {
	steps := []interface {
		register(env Env, light, heavy worker.ActivityRegistry)
	}{
		Prepare, Wait, Lease, Finish,
		Fetch, Load, Validate, Publish, Confirm, Retire, Discard, Rehearse,
		ChooseHeld, ChooseEarlier, Reject, RollBack,
	}
	for _, step := range steps {
		step.register(env, light, heavy)
	}
}

func (s Step[In, Out]) register(env Env, registry, heavy worker.ActivityRegistry) {
	if s.Heavy {
		registry = heavy
	}
	registry.RegisterActivityWithOptions(func(ctx context.Context, call Call[In]) (Out, error) {
		out, err := s.attempt(ctx, env, call)
		return out, temporalError(err)
	}, activity.RegisterOptions{Name: s.Name})
}

func (s Step[In, Out]) attempt(ctx context.Context, env Env, call Call[In]) (out Out, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	sess := newSession(ctx, env, call.Run, call.Run.Pipeline.BudgetFor(s.Budget).Stall, stop)
	defer sess.watchdog.Stop()

	if prepared := call.Run.Pipeline.Kind != ""; prepared {
		if err := sess.open(ctx); err != nil {
			return out, err
		}
	}
	if s.leased && call.Run.Leased.Turn != 0 {
		if err := sess.keepLease(ctx, stop); err != nil {
			return out, err
		}
	}
	out, err = s.do(sess, ctx, call.Input)
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, context.Canceled) {
		return out, cause
	}
	return out, err
}

// Transient is the type of a failure that Temporal retries.
const Transient = "Transient"

// temporalError is the one place where an adapter's verdict on an error becomes Temporal's.
func temporalError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || temporal.IsCanceledError(err) {
		return err
	}
	if kind := fault.KindOf(err); kind != "" {
		return temporal.NewNonRetryableApplicationError(err.Error(), string(kind), nil)
	}
	return temporal.NewApplicationError(err.Error(), Transient)
}
