package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

const (
	// rolloutPatience is how long a run waits for a worker with the site's config. The budget of prepare has room beyond it.
	rolloutPatience = 2 * time.Minute
	// pullPatience is that for a pull of rules, which may bring takedowns. It lets a reload happen, or another worker take the run.
	pullPatience = 3 * time.Second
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
	isPull := engineOf(step.Run{Pipeline: p}).takedowns && action == receipt.Run
	if isPull && waited(ctx) >= min(p.Wait, pullPatience) && site.HasPresentServers(ctx, p) == nil {
		return (&step.OtherConfigError{Why: err}).Error(), nil
	}
	return "", decline(ctx, a, p, err)
}

// decline leaves the run to another worker. While a config may still be on its way, the attempt spends nothing of the budget.
func decline(ctx context.Context, a *step.Attempt, p spec.Pipeline, why error) error {
	if waited(ctx) < min(p.Wait, rolloutPatience) {
		a.Tries.Gain()
	}
	return &step.OtherConfigError{Why: why}
}

// waited returns the time from the step's first attempt to this one.
func waited(ctx context.Context) time.Duration {
	info := activity.GetInfo(ctx)
	return info.StartedTime.Sub(info.ScheduledTime)
}
