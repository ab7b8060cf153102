package operations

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
	"feeder/test/e2e"
)

func schedule(p *e2e.Project, c client.Client) client.ScheduleHandle {
	return c.ScheduleClient().GetHandle(p.T.Context(), p.Site+"/users")
}

func TestApplyMakesSchedulesMatchTheConfig(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+`schedule: "0 2 * * *"`)
	e2e.Equal(t, "a dry run", p.Apply("--dry-run"), starters.Created)
	e2e.Equal(t, "the first apply", p.Apply(), starters.Created)
	e2e.Equal(t, "the second", p.Apply(), starters.Unchanged)

	// In crontab this means the 13th, and also every Friday.
	p.Configure(e2e.FromLake + `schedule: {cron: "30 4 13 * 5", zone: Asia/Tokyo}`)
	e2e.Equal(t, "after an edit", p.Apply(), starters.Updated)
	e2e.Equal(t, "once more", p.Apply(), starters.Unchanged)
	described, err := schedule(p, p.Temporal()).Describe(t.Context())
	e2e.Must(t, err)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	e2e.Must(t, err)
	expected := time.Now().In(tokyo).Truncate(time.Minute)
	e2e.Equal(t, "runs ahead", len(described.Info.NextActionTimes) >= 5, true)
	for _, next := range described.Info.NextActionTimes {
		for expected = expected.Add(time.Minute); expected.Format("15:04") != "04:30" || expected.Day() != 13 && expected.Weekday() != time.Friday; {
			expected = expected.Add(time.Minute)
		}
		e2e.Equal(t, "a run's time", next, expected)
	}

	p.Configure(e2e.FromLake)
	testwait.Until(t, "the schedule is listed as stray", func() bool { return p.Apply() == starters.Stray })
	e2e.Equal(t, "pruning", p.Apply("--prune"), starters.Removed)
	e2e.Equal(t, "after pruning", p.Apply(), "")
}

func TestApplyShowsItsDiffKeepsAPauseAndTouchesNothingElse(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+`schedule: "0 2 * * *"`)
	p.Others = "  editorial: {kind: rules, source: {file: rules.csv}}\n"
	p.Configure(p.Pipeline)
	// One site's name is the start of the other's.
	other := e2e.AnotherProject(t, spec.Features, localstack.Redis, p.Pipeline)
	other.Site, other.Others = p.Site+"-b", p.Others
	other.Configure(p.Pipeline)
	other.Apply()
	p.Apply()
	c := p.Temporal()
	foreign, err := c.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
		ID: p.Site + "/foreign", Action: &client.ScheduleWorkflowAction{Workflow: "other", TaskQueue: "other"},
	})
	e2e.Must(t, err)
	describe := func(h client.ScheduleHandle) client.Schedule {
		described, err := h.Describe(t.Context())
		e2e.Must(t, err)
		return described.Schedule
	}

	e2e.Contains(t, p.Feeder(0, "pause", "users", "--note", "upstream is broken"), "paused")
	p.Configure(e2e.FromLake + `schedule: {cron: "30 2 * * *", zone: America/New_York, jitter: 5m, catch_up: 1m}`)
	e2e.Equal(t, "the diff", e2e.Report[starters.Change](p, "apply", "--dry-run")[0].Diff,
		[]string{"cron: 0 2 * * * -> 30 2 * * *", "zone: UTC -> America/New_York", "jitter: 0s -> 5m0s", "catch_up: 10m0s -> 1m0s"})
	e2e.Equal(t, "the zone after a dry run", describe(schedule(p, c)).Spec.TimeZoneName, "UTC")
	e2e.Equal(t, "applying", p.Apply(), starters.Updated)
	e2e.Equal(t, "once more", p.Apply(), starters.Unchanged)
	got := describe(schedule(p, c))
	e2e.Equal(t, "jitter and catch-up", []time.Duration{got.Spec.Jitter, got.Policy.CatchupWindow}, []time.Duration{5 * time.Minute, time.Minute})
	e2e.Equal(t, "the pause", *got.State, client.ScheduleState{Paused: true, Note: "upstream is broken"})
	p.Feeder(0, "resume", "users")
	e2e.Equal(t, "paused after resuming", describe(schedule(p, c)).State.Paused, false)

	// 02:30 does not come on that day.
	day := time.Date(2035, 3, 11, 0, 0, 0, 0, time.UTC)
	matching, err := c.WorkflowService().ListScheduleMatchingTimes(t.Context(), &workflowservice.ListScheduleMatchingTimesRequest{
		Namespace: "default", ScheduleId: schedule(p, c).GetID(), StartTime: timestamppb.New(day), EndTime: timestamppb.New(day.AddDate(0, 0, 1)),
	})
	e2e.Must(t, err)
	e2e.Equal(t, "runs on the day that the clocks go forward", len(matching.GetStartTime()), 1)

	p.Others = ""
	p.Configure(e2e.FromLake)
	effects := func(of *e2e.Project, flags ...string) (all string) {
		for _, change := range e2e.Report[starters.Change](of, append([]string{"apply"}, flags...)...) {
			all += change.Schedule + " " + string(change.Effect) + "; "
		}
		return all
	}
	testwait.Until(t, "both are listed as stray", func() bool { return effects(p) == "users stray; editorial/stream stray; " })
	e2e.Equal(t, "pruning", effects(p, "--prune"), "users removed; editorial/stream removed; ")
	e2e.Equal(t, "the other site", effects(other), "users unchanged; editorial/stream unchanged; ")
	e2e.Equal(t, "the other program's schedule", describe(foreign).State.Paused, false)
	e2e.Contains(t, p.Feeder(2, "pause", "users"), "feeder apply")
}

func TestAPipelineRunsAfterAnotherHasPublished(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Others = `  top: {kind: lists, source: {file: users.csv}, item: id, score: age, after: users}
  last: {kind: features, source: {file: users.csv}, key: id, after: [top]}
`
	p.Configure(p.Pipeline)
	e2e.Equal(t, "followers", len(p.Publish(e2e.Users(50, "a")).Followers), 1)
	e2e.Contains(t, p.Feeder(0, "get", "last", "1", "--json"), `"edition":"a"`)

	e2e.Equal(t, "followers of a run with nothing to do", len(p.Do(0, "run").Followers), 0)
	p.Write("users.csv", e2e.Users(5, "b"))
	e2e.Equal(t, "followers of a held run", len(p.Do(3, "run").Followers), 0)
	e2e.Contains(t, p.Feeder(0, "approve", "users", "--worker"), "top has ended: held")
}

// fire has Temporal start the run that the schedule had for 02:00 on 3 March.
func fire(p *e2e.Project, c client.Client) client.WorkflowRun {
	p.T.Helper()
	p.Apply()
	due := time.Date(2026, 3, 3, 2, 0, 0, 0, time.UTC)
	e2e.Must(p.T, schedule(p, c).Backfill(p.T.Context(), client.ScheduleBackfillOptions{
		Backfill: []client.ScheduleBackfill{{Start: due.Add(-time.Minute), End: due.Add(time.Minute)}},
	}))
	var started []client.ScheduleActionResult
	testwait.Until(p.T, "the schedule has started a run", func() bool {
		described, err := schedule(p, c).Describe(p.T.Context())
		e2e.Must(p.T, err)
		started = described.Info.RecentActions
		return len(started) > 0
	})
	return c.GetWorkflow(p.T.Context(), started[0].StartWorkflowResult.WorkflowID, "")
}

func TestScheduledRunWaitsForItsPartitionAndBlocksNoOther(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"schedule: \"0 2 3 3 *\"\nwait: 4h")
	p.Worker()
	p.Land("2026-03-01", e2e.Users(20, "yesterday"))
	c := p.Temporal()
	run := fire(p, c)
	p.AwaitStep(c, run.GetID(), "wait")
	p.Serves(p.Do(0, "run").Version, "yesterday")

	p.Land("2026-03-02", e2e.Users(20, "today"))
	r := p.ReceiptOf(run)
	e2e.Equal(t, "outcome", r.Outcome, receipt.Published)
	p.Serves(r.Version, "today")
}

func TestScheduledRunFailsWhenItsWaitIsOver(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"schedule: \"0 2 3 3 *\"\nwait: 10s")
	p.Worker()
	p.Land("2026-03-01", e2e.Users(20, "yesterday"))
	r := p.ReceiptOf(fire(p, p.Temporal()))
	e2e.Equal(t, "kind", r.ErrorKind, fault.NotReady)
	e2e.Contains(t, r.Error, "waited 10s", "2026-03-02")
	e2e.Equal(t, "states", p.States(), "")
	e2e.Equal(t, "alerts", p.Alerts(), "failed")
}
