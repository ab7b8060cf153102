package test

import (
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/timestamppb"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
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
	testwait.Until(t, "the schedule is listed as stray", func() bool { return p.apply() == starters.Stray })
	equal(t, "pruning", p.apply("--prune"), starters.Removed)
	equal(t, "after pruning", p.apply(), "")
}

func TestApplyShowsItsDiffKeepsAPauseAndTouchesNothingElse(t *testing.T) {
	p := newProject(t, fromLake+`schedule: "0 2 * * *"`)
	p.others = "  editorial: {kind: rules, source: {file: rules.csv}}\n"
	p.configure(p.pipeline)
	// One site's name is the start of the other's.
	other := anotherProject(t, spec.Features, localstack.Redis, p.pipeline)
	other.site, other.others = p.site+"-b", p.others
	other.configure(p.pipeline)
	other.apply()
	p.apply()
	c := p.temporal()
	foreign, err := c.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
		ID: p.site + "/foreign", Action: &client.ScheduleWorkflowAction{Workflow: "other", TaskQueue: "other"},
	})
	must(t, err)
	describe := func(h client.ScheduleHandle) client.Schedule {
		described, err := h.Describe(t.Context())
		must(t, err)
		return described.Schedule
	}

	contains(t, p.feeder(0, "pause", "users", "--note", "upstream is broken"), "paused")
	p.configure(fromLake + `schedule: {cron: "30 2 * * *", zone: America/New_York, jitter: 5m, catch_up: 1m}`)
	equal(t, "the diff", report[starters.Change](p, "apply", "--dry-run")[0].Diff,
		[]string{"cron: 0 2 * * * -> 30 2 * * *", "zone: UTC -> America/New_York", "jitter: 0s -> 5m0s", "catch_up: 10m0s -> 1m0s"})
	equal(t, "the zone after a dry run", describe(p.schedule(c)).Spec.TimeZoneName, "UTC")
	equal(t, "applying", p.apply(), starters.Updated)
	equal(t, "once more", p.apply(), starters.Unchanged)
	got := describe(p.schedule(c))
	equal(t, "jitter and catch-up", []time.Duration{got.Spec.Jitter, got.Policy.CatchupWindow}, []time.Duration{5 * time.Minute, time.Minute})
	equal(t, "the pause", *got.State, client.ScheduleState{Paused: true, Note: "upstream is broken"})
	p.feeder(0, "resume", "users")
	equal(t, "paused after resuming", describe(p.schedule(c)).State.Paused, false)

	// 02:30 does not come on that day.
	day := time.Date(2035, 3, 11, 0, 0, 0, 0, time.UTC)
	matching, err := c.WorkflowService().ListScheduleMatchingTimes(t.Context(), &workflowservice.ListScheduleMatchingTimesRequest{
		Namespace: "default", ScheduleId: p.schedule(c).GetID(), StartTime: timestamppb.New(day), EndTime: timestamppb.New(day.AddDate(0, 0, 1)),
	})
	must(t, err)
	equal(t, "runs on the day that the clocks go forward", len(matching.GetStartTime()), 1)

	p.others = ""
	p.configure(fromLake)
	effects := func(of *project, flags ...string) (all string) {
		for _, change := range report[starters.Change](of, append([]string{"apply"}, flags...)...) {
			all += change.Schedule + " " + string(change.Effect) + "; "
		}
		return all
	}
	testwait.Until(t, "both are listed as stray", func() bool { return effects(p) == "users stray; editorial/stream stray; " })
	equal(t, "pruning", effects(p, "--prune"), "users removed; editorial/stream removed; ")
	equal(t, "the other site", effects(other), "users unchanged; editorial/stream unchanged; ")
	equal(t, "the other program's schedule", describe(foreign).State.Paused, false)
	contains(t, p.feeder(2, "pause", "users"), "feeder apply")
}

func TestAPipelineRunsAfterAnotherHasPublished(t *testing.T) {
	p := newProject(t, fromFile)
	p.others = `  top: {kind: lists, source: {file: users.csv}, item: id, score: age, after: users}
  last: {kind: features, source: {file: users.csv}, key: id, after: [top]}
`
	p.configure(p.pipeline)
	equal(t, "followers", len(p.publish(users(50, "a")).Followers), 1)
	contains(t, p.feeder(0, "get", "last", "1", "--json"), `"edition":"a"`)

	equal(t, "followers of a run with nothing to do", len(p.do(0, "run").Followers), 0)
	p.write("users.csv", users(5, "b"))
	equal(t, "followers of a held run", len(p.do(3, "run").Followers), 0)
	contains(t, p.feeder(0, "approve", "users", "--worker"), "top has ended: held")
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
	testwait.Until(p.t, "the schedule has started a run", func() bool {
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
