package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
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

const (
	// rolloutTimeout is how long a run waits for a worker with the site's config. The budget of prepare has room beyond it.
	rolloutTimeout = 2 * time.Minute
	// pullTimeout is that for a pull of rules, which may bring takedowns. It lets a reload happen, or another worker take the run.
	pullTimeout = 3 * time.Second
)

// sitePipeline returns the pipeline for a run that no command has started, unless this worker's config is not the site's.
func sitePipeline(ctx context.Context, a *step.Attempt, action receipt.Action) (spec.Pipeline, error) {
	p, err := configured(a, action)
	final := false
	if err == nil {
		p.Disputed, err = declineOtherConfig(ctx, a, p, action)
		final = fault.KindOf(err) != ""
	} else if awaited, found := a.Env.Site().Elsewhere(ctx, a.Pipeline.Name); found {
		err = decline(ctx, a, awaited, err)
	} else {
		final = true
	}
	final = final || a.Tries.IsLast(a.Pipeline.BudgetFor(spec.StepPrepare))
	if err != nil && final && (action == receipt.Run || action == receipt.Realtime) {
		err = a.Env.RaiseFailure(ctx, a.Pipeline.Name, err)
	}
	return p, err
}

// declineOtherConfig lets a pull of rules go on as a disputed one, unless the site has left the worker's servers.
func declineOtherConfig(ctx context.Context, a *step.Attempt, p spec.Pipeline, action receipt.Action) (disputed string, _ error) {
	site := a.Env.Site()
	check := site.IsPresent
	if action.Undoes() || action == receipt.Confirm {
		check = site.HasPresentServers
	}
	err := check(ctx, p)
	if fault.KindOf(err) != fault.Config {
		return "", err
	}
	isPull := hooksOf(p.Kind).takedowns && action == receipt.Run
	if isPull && waited(ctx) >= min(p.Wait, pullTimeout) && site.HasPresentServers(ctx, p) == nil {
		return (&step.OtherConfigError{Why: err}).Error(), nil
	}
	return "", decline(ctx, a, p, err)
}

// decline leaves the run to another worker. While a config may still be on its way, the attempt spends nothing of the budget.
func decline(ctx context.Context, a *step.Attempt, p spec.Pipeline, why error) error {
	if waited(ctx) < min(p.Wait, rolloutTimeout) {
		a.Tries.Gain()
	}
	return &step.OtherConfigError{Why: why}
}

// waited returns the time from the step's first attempt to this one.
func waited(ctx context.Context) time.Duration {
	info := activity.GetInfo(ctx)
	return info.StartedTime.Sub(info.ScheduledTime)
}
