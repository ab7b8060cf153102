package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"

	"feeder/internal/fault"
	"feeder/internal/receipt"
	"feeder/internal/spec"
)

// rolloutPatience is how long a run waits for a worker with the site's config. The budget of prepare has room beyond it.
const rolloutPatience = 2 * time.Minute

// sitePipeline returns the pipeline for a run that no command has started, unless this worker's config is not the site's.
func (s *session) sitePipeline(ctx context.Context, action receipt.Action) (spec.Pipeline, error) {
	p, err := s.configured(action)
	final := err != nil
	if err == nil {
		err = s.declineOtherConfig(ctx, p, action)
		final = s.tries.isLast(s.pipeline.BudgetFor(spec.StepPrepare)) || fault.KindOf(err) != ""
	}
	if err != nil && final && (action == receipt.Run || action == receipt.Realtime) {
		err = s.env.raiseFailure(ctx, s.pipeline.Name, err)
	}
	return p, err
}

func (s *session) declineOtherConfig(ctx context.Context, p spec.Pipeline, action receipt.Action) error {
	check := s.env.site().IsPresent
	if action.Undoes() || action == receipt.Confirm {
		check = s.env.site().HasPresentServers
	}
	err := check(ctx, p)
	if fault.KindOf(err) != fault.Config {
		return err
	}
	// While a config may still be on its way to the workers, an attempt spends nothing of the budget.
	if info := activity.GetInfo(ctx); info.StartedTime.Sub(info.ScheduledTime) < min(p.Wait, rolloutPatience) {
		s.tries.gain()
	}
	return &otherConfigError{err}
}
