package operations

import (
	"fmt"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/timestamppb"

	"feeder/internal/localstack"
	"feeder/internal/ops/notify"
	"feeder/internal/spec"
	"feeder/starters"
	"feeder/test/e2e"
	"feeder/workflows"
)

func TestAScheduleThatTemporalLacksAlerts(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+`schedule: "0 2 3 3 *"`)
	p.Publish(e2e.Users(20, "a"))
	e2e.Contains(t, p.Feeder(1, "status", "--check"), "firing: users schedule_missing", "feeder apply")
	p.Apply()
	p.Feeder(0, "status", "--check")

	h := alertToHook(p, "")
	monitor(p)
	schedule := schedule(p, p.Temporal())
	e2e.Must(t, schedule.Delete(t.Context()))
	e2e.Contains(t, h.hears("schedule_missing", notify.Firing).Message, "0 2 3 3 *")
	p.Apply()
	h.hears("schedule_missing", notify.Resolved)
	e2e.Must(t, schedule.Delete(t.Context()))
}

func TestWhatTheConfigDoesNotNameIsMissedOnlyOnceItWasApplied(t *testing.T) {
	p := e2e.NewProjectOf(t, spec.Tags, localstack.Elasticsearch, e2e.FromFile+"tags: edition")
	p.Others = "  editorial: {kind: rules, source: {file: rules.csv}}\n"
	p.Configure(p.Pipeline)
	p.Feeder(0, "status", "--check")
	p.Apply()
	p.Feeder(0, "status", "--check")

	c := p.Temporal()
	e2e.Must(t, c.ScheduleClient().GetHandle(t.Context(), p.Site+"/users/reconcile").Delete(t.Context()))
	e2e.Must(t, c.TerminateWorkflow(t.Context(), workflows.StreamID(p.Site, "editorial"), "", "lost"))
	e2e.Contains(t, p.Feeder(1, "status", "--check"), "firing: users schedule_missing, editorial schedule_missing", "the resident workflow")
}

func TestADailyScheduleFiresOnceOnEachDayOfAYearInWhichTheClocksChange(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	c := p.Temporal()
	year := time.Now().Year() + 1
	for name, at := range map[string]struct{ hour, minute int }{
		"America/New_York": {1, 30}, "Europe/Berlin": {2, 30}, "America/Havana": {0, 0}, "America/Santiago": {23, 30}, "Australia/Sydney": {2, 45},
	} {
		p.Configure(fmt.Sprintf("%sschedule: {cron: '%d %d * * *', zone: %s}", e2e.FromFile, at.minute, at.hour, name))
		p.Apply()
		e2e.Equal(t, "applying again", p.Apply(), starters.Unchanged)
		zone, err := time.LoadLocation(name)
		e2e.Must(t, err)
		from := time.Date(year, 1, 1, 0, 0, 0, 0, zone)
		matching, err := c.WorkflowService().ListScheduleMatchingTimes(t.Context(), &workflowservice.ListScheduleMatchingTimesRequest{
			Namespace: "default", ScheduleId: schedule(p, c).GetID(),
			StartTime: timestamppb.New(from.Add(-time.Second)), EndTime: timestamppb.New(from.AddDate(1, 0, 0).Add(-time.Second)),
		})
		e2e.Must(t, err)
		var got, want []int
		for _, start := range matching.GetStartTime() {
			got = append(got, start.AsTime().In(zone).YearDay())
		}
		for day := range from.AddDate(1, 0, -1).YearDay() {
			want = append(want, day+1)
		}
		e2e.Equal(t, "the days with a run in "+name, got, want)
	}
	e2e.Must(t, schedule(p, c).Delete(t.Context()))
}
