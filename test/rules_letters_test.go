package test

import (
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
)

func TestAChangeThatWasSetAsideAlertsUntilItIsDealtWith(t *testing.T) {
	p := newRulesProject(t, 1, "deadline: 1s")
	p.settledWorker()
	p.topic.send(`{"id":"r1","updated_at":"2099-01-01","action":"block","item":"7"}`)
	p.awaitCommitted(1)
	testwait.Until(t, "it alerts", func() bool { return p.alerts() == "late_takedown" })
	contains(t, p.status().Alerts[0].Message, "offset 0 was set aside")
	nextMinute := int(time.Since(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)).Minutes()) + 1
	p.cms.lists(nextMinute, blockRule("listed", "listed", 55))
	p.do(0, "run")
	equal(t, "alerts after a snapshot that lacks the change", p.alerts(), "late_takedown")
	p.feeder(0, "dlq", "drop", p.name)
	equal(t, "alerts", p.alerts(), "")
}
