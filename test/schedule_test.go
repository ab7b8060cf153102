package test

import (
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/receipt"
	"feeder/starters"
)

func (p *project) schedule(c client.Client) client.ScheduleHandle {
	return c.ScheduleClient().GetHandle(p.t.Context(), p.site+"/users")
}

func (p *project) apply(flags ...string) starters.Effect {
	p.t.Helper()
	for _, change := range report[starters.Change](p, append([]string{"apply"}, flags...)...) {
		return change.Effect
	}
	return ""
}

func TestApplyMakesSchedulesMatchTheConfig(t *testing.T) {
	p := newProject(t, fromLake+`schedule: "0 2 * * *"`)
	equal(t, "a dry run", p.apply("--dry-run"), starters.Created)
	equal(t, "the first apply", p.apply(), starters.Created)
	equal(t, "the second", p.apply(), starters.Unchanged)

	// In crontab this means the 13th, and also every Friday.
	p.configure(fromLake + `schedule: {cron: "30 4 13 * 5", zone: Asia/Tokyo}`)
	equal(t, "after an edit", p.apply(), starters.Updated)
	equal(t, "once more", p.apply(), starters.Unchanged)
	described, err := p.schedule(p.temporal()).Describe(t.Context())
	must(t, err)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	must(t, err)
	expected := time.Now().In(tokyo).Truncate(time.Minute)
	equal(t, "runs ahead", len(described.Info.NextActionTimes) >= 5, true)
	for _, next := range described.Info.NextActionTimes {
		for expected = expected.Add(time.Minute); expected.Format("15:04") != "04:30" || expected.Day() != 13 && expected.Weekday() != time.Friday; {
			expected = expected.Add(time.Minute)
		}
		equal(t, "a run's time", next, expected)
	}

	p.configure(fromLake)
	eventually(t, "the schedule is listed as stray", func() bool { return p.apply() == starters.Stray })
	equal(t, "pruning", p.apply("--prune"), starters.Removed)
	equal(t, "after pruning", p.apply(), "")
}

// fire has Temporal start the run that the schedule had for 02:00 on 3 March.
func (p *project) fire(c client.Client) client.WorkflowRun {
	p.t.Helper()
	p.apply()
	due := time.Date(2026, 3, 3, 2, 0, 0, 0, time.UTC)
	must(p.t, p.schedule(c).Backfill(p.t.Context(), client.ScheduleBackfillOptions{
		Backfill: []client.ScheduleBackfill{{Start: due.Add(-time.Minute), End: due.Add(time.Minute)}},
	}))
	var started []client.ScheduleActionResult
	eventually(p.t, "the schedule has started a run", func() bool {
		described, err := p.schedule(c).Describe(p.t.Context())
		must(p.t, err)
		started = described.Info.RecentActions
		return len(started) > 0
	})
	return c.GetWorkflow(p.t.Context(), started[0].StartWorkflowResult.WorkflowID, "")
}

func TestScheduledRunWaitsForItsPartitionAndBlocksNoOther(t *testing.T) {
	p := newProject(t, fromLake+"schedule: \"0 2 3 3 *\"\nwait: 4h")
	p.worker()
	p.land("2026-03-01", users(20, "yesterday"))
	c := p.temporal()
	run := p.fire(c)
	p.awaitStep(c, run.GetID(), "wait")
	p.serves(p.do(0, "run").Version, "yesterday")

	p.land("2026-03-02", users(20, "today"))
	r := p.receiptOf(run)
	equal(t, "outcome", r.Outcome, receipt.Published)
	p.serves(r.Version, "today")
}

func TestScheduledRunFailsWhenItsWaitIsOver(t *testing.T) {
	p := newProject(t, fromLake+"schedule: \"0 2 3 3 *\"\nwait: 3s")
	p.worker()
	p.land("2026-03-01", users(20, "yesterday"))
	r := p.receiptOf(p.fire(p.temporal()))
	equal(t, "kind", r.ErrorKind, fault.NotReady)
	contains(t, r.Error, "waited 3s", "2026-03-02")
	equal(t, "states", p.states(), "")
	equal(t, "alerts", p.alerts(), "failed")
}
