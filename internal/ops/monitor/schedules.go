package monitor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// judgeSchedules alerts while Temporal lacks what is to start the pipeline's runs.
//
// A schedule that the config names is missed at once. Default schedules and the resident workflow
// are missed only if `feeder apply` has once made them, as a project that is run by hand never asked for them.
func (p *polledPipeline) judgeSchedules(ctx context.Context, now time.Time) error {
	defaults := map[receipt.Action]string{
		receipt.Reconcile: spec.DefaultSync().Reconcile.Schedule.Cron, receipt.Realtime: spec.DefaultRealtimeCron,
	}
	var missing []string
	named := false
	for _, s := range p.Schedules {
		if !s.Applied {
			missing = append(missing, fmt.Sprintf("the %s schedule %q", s.Action, s.Cron))
			named = named || s.Cron != defaults[s.Action]
		}
	}
	if p.ResidentMissing {
		missing = append(missing, "the resident workflow")
	}
	if len(missing) == 0 {
		return nil
	}
	if !named {
		if applied, err := p.ledger.Applied(ctx); !applied {
			return err
		}
	}
	message := "Temporal lacks " + strings.Join(missing, " and ") + ", so runs that are due do not start (see: feeder apply)"
	p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.Schedule, Message: message, Since: now})
	return nil
}
