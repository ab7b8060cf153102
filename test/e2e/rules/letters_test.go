package rules

import (
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
)

func TestAChangeThatWasSetAsideAlertsUntilItIsDealtWith(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "deadline: 1s")
	settledWorker(p)
	p.Topic.Send(`{"id":"r1","updated_at":"2099-01-01","action":"block","item":"7"}`)
	awaitCommitted(p, 1)
	testwait.Until(t, "it alerts", func() bool { return p.Alerts() == "late_takedown" })
	e2e.Contains(t, p.Status().Alerts[0].Message, "offset 0 was set aside")
	nextMinute := int(time.Since(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)).Minutes()) + 1
	p.Cms.Lists(nextMinute, e2e.BlockRule("listed", "listed", 55))
	p.Do(0, "run")
	e2e.Equal(t, "alerts after a snapshot that lacks the change", p.Alerts(), "late_takedown")
	p.Feeder(0, "dlq", "drop", p.Name)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}
