package test

import (
	"slices"
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
)

func TestAnIdleResidentWorkflowSleepsAndItsLastWorkerIsMissed(t *testing.T) {
	p := newRulesProject(t, 1, "")
	p.alertToHook("no_progress_after: 1s,")
	p.cms.lists(2, blockRule("A", "a1", 1))
	process, _ := p.worker()
	p.awaitRules("A=a1")
	redis, lease := p.redis(), "feeder:"+p.site+":monitor:{stream%2Fusers}:lease"
	// eventsAfterLook brings the next look forward, and returns the length of the workflow's history once it has begun.
	eventsAfterLook := func() int64 {
		must(t, redis.Del(t.Context(), lease).Err())
		testwait.Until(t, "the worker looks", func() bool { return redis.Exists(t.Context(), lease).Val() == 1 })
		state, err := p.client.DescribeWorkflow(t.Context(), p.streamID(), "")
		must(t, err)
		return state.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength()
	}
	last := eventsAfterLook()
	testwait.Until(t, "a look adds nothing to the history", func() bool {
		before := last
		last = eventsAfterLook()
		return last == before
	})

	// The worker dies just as its last look runs out. No alert is due for ten seconds more.
	must(t, process.Kill())
	must(t, redis.HSet(t.Context(), lease, "expires", time.Now().UnixMilli()).Err())
	opened, _ := p.open()
	l, err := opened.Ledger(t.Context(), p.name)
	must(t, err)
	testwait.Until(t, "the looks have lapsed", func() bool {
		lapsed, err := l.LookDuty(p.name).Lapsed(t.Context())
		must(t, err)
		return lapsed > 10*time.Second
	})
	testwait.Until(t, "the worker is missed", func() bool {
		return slices.ContainsFunc(p.status().Alerts, func(a alerting.Alert) bool { return a.Name == alerting.NoProgress })
	})
}
