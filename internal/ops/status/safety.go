package status

import (
	"context"
	"fmt"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/alerting"
	"feeder/internal/run/checks"
	"feeder/internal/site/stores"
)

// addSafety adds the alerts for a store that has lost what was published, or may lose it.
func (s *Pipeline) addSafety(ctx context.Context, h stores.Pipeline, now time.Time) error {
	loss, err := s.describeLoss(ctx, h.Glancing())
	if err != nil {
		return err
	}
	if loss != "" {
		s.Alerts = append(s.Alerts, alerting.Alert{Name: alerting.Restored, Message: loss, Since: now})
	}
	err = h.RefuseEviction(ctx)
	if fault.KindOf(err) != fault.Refused {
		return err
	}
	s.Alerts = append(s.Alerts, alerting.Alert{Name: alerting.Evicting, Message: err.Error(), Since: now})
	return nil
}

// describeLoss returns "" unless the store is behind what the ledger remembers.
func (s *Pipeline) describeLoss(ctx context.Context, h stores.Pipeline) (string, error) {
	switch {
	case h.Versions != nil:
		standing, err := h.Standing(ctx)
		if err != nil || standing.Lost == nil {
			return "", err
		}
		return fmt.Sprintf("Redis was restored or wiped: expected %s, found %s (see: feeder run %s, then feeder approve %[3]s)",
			standing.Expected(), standing.Found(), s.Name), nil
	case h.Rules != nil:
		lost, err := h.LostRules(ctx)
		if lost == nil {
			return "", err
		}
		return fmt.Sprintf("Redis was restored or wiped: it lacks the reconcile of %s, which left %s (see: feeder run %s)",
			lost.Reconciled.Format(time.RFC3339), checks.Rows(lost.Rules), s.Name), nil
	}
	return "", nil
}
