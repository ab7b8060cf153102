package monitor

import (
	"context"
	"time"

	"feeder/internal/ops/engine"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// An unconfirmed switch is one that its run is not confirming.
type unconfirmed struct {
	catalog.Author
	version string
	since   time.Time
	// abandoned says that the run will not go on. Otherwise it has lost its worker, or its lease.
	abandoned bool
}

// findUnconfirmed returns nil if the live version is confirmed, or its run is still at work on that.
func (s *Site) findUnconfirmed(ctx context.Context, p spec.Pipeline, h stores.Pipeline) (*unconfirmed, error) {
	e := engine.New(p, h)
	c, err := e.Catalog(ctx)
	if err != nil || c.Unconfirmed == nil {
		return nil, err
	}
	u := &unconfirmed{Author: *c.Unconfirmed, version: c.Newest(catalog.Live).ID, since: c.ChosenAt()}
	holder, err := h.Ledger.Holder(ctx)
	if err != nil {
		return nil, err
	}
	// A rollback has no lease to tell that its worker lives, and a command's own queue has no other worker.
	rolledBack := c.RolledBackBy != ""
	overdue := rolledBack && time.Since(u.since) > p.BudgetFor(spec.StepConfirm).Total
	u.abandoned = overdue || s.hasEnded(ctx, u.Workflow)
	if atWork := !u.abandoned && (rolledBack || holder == u.Run); atWork {
		return nil, nil
	}
	// The run may have confirmed it, and ended, since the first poll.
	again, err := e.Catalog(ctx)
	if err != nil || again.Unconfirmed == nil || again.Generation != c.Generation {
		return nil, err
	}
	return u, nil
}

// hasEnded is false while Temporal cannot tell, which has its own alert.
func (s *Site) hasEnded(ctx context.Context, workflow string) bool {
	if s.Temporal == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	ended, err := s.Temporal.Ended(ctx, workflow)
	return err == nil && ended
}

func (s *Site) addUnconfirmed(ctx context.Context, p *polledPipeline, h stores.Pipeline) error {
	u, err := s.findUnconfirmed(ctx, p.spec, h)
	if u != nil {
		message := "version " + u.version + " is live, and its run has not confirmed that readers get it; " +
			"a worker will confirm it (see: feeder worker)"
		p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.Unconfirmed, Message: message, Since: u.since, Workflow: u.Workflow})
	}
	return err
}
