package monitor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"feeder/internal/run/alerting"
)

const (
	// minUnwatched is more than workers leave between two polls of a stream.
	minUnwatched = 10 * time.Second
	// pollSlack allows for the clocks of Temporal's machine and this one.
	pollSlack = 5 * time.Second
)

// judgeResident alerts when no worker polls after a resident workflow. That sleeps while it is idle, so no task of it is seen to wait.
func (p *polledPipeline) judgeResident(ctx context.Context, after time.Duration, now time.Time) error {
	alerted := slices.ContainsFunc(p.Alerts, func(a alerting.Alert) bool { return a.Name == alerting.NoProgress })
	if !p.spec.IsResident() || p.ResidentMissing || alerted {
		return nil
	}
	unwatched, err := p.ledger.PollLease(p.Name).Lapsed(ctx)
	if err != nil || unwatched <= max(after, minUnwatched) {
		return err
	}
	since := now.Add(-unwatched)
	for _, polled := range p.Workers {
		if polled.After(since.Add(pollSlack)) {
			return nil // it is the ledger that has been away
		}
	}
	message := fmt.Sprintf("no worker has taken the resident workflow for %s (see: feeder worker)", unwatched.Truncate(time.Second))
	p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.NoProgress, Message: message, Since: since.Add(after)})
	return nil
}
