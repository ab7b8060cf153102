package operations

import (
	"slices"
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/test/e2e"
)

func TestAnIdleResidentWorkflowSleepsAndItsLastWorkerIsMissed(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "")
	alertToHook(p.Project, "no_progress_after: 1s,")
	p.Cms.Lists(2, e2e.BlockRule("A", "a1", 1))
	process, _ := p.Worker()
	p.AwaitRules("A=a1")
	redis, lease := p.Redis(), "feeder:"+p.Site+":monitor:{stream%2Fusers}:lease"
	// eventsAfterLook brings the next look forward, and returns the length of the workflow's history once it has begun.
	eventsAfterLook := func() int64 {
		e2e.Must(t, redis.Del(t.Context(), lease).Err())
		testwait.Until(t, "the worker looks", func() bool { return redis.Exists(t.Context(), lease).Val() == 1 })
		state, err := p.Client.DescribeWorkflow(t.Context(), p.StreamID(), "")
		e2e.Must(t, err)
		return state.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength()
	}
	last := eventsAfterLook()
	testwait.Until(t, "a look adds nothing to the history", func() bool {
		before := last
		last = eventsAfterLook()
		return last == before
	})

	// The worker dies just as its last look runs out. No alert is due for ten seconds more.
	e2e.Must(t, process.Kill())
	e2e.Must(t, redis.HSet(t.Context(), lease, "expires", time.Now().UnixMilli()).Err())
	opened, _ := p.Open()
	l, err := opened.Ledger(t.Context(), p.Name)
	e2e.Must(t, err)
	testwait.Until(t, "the looks have lapsed", func() bool {
		lapsed, err := l.PollLease(p.Name).Lapsed(t.Context())
		e2e.Must(t, err)
		return lapsed > 10*time.Second
	})
	testwait.Until(t, "the worker is missed", func() bool {
		return slices.ContainsFunc(p.Status().Alerts, func(a alerting.Alert) bool { return a.Name == alerting.NoProgress })
	})
}
