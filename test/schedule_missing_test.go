package test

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
	"feeder/workflows"
)

func TestAScheduleThatTemporalLacksAlerts(t *testing.T) {
	p := newProject(t, fromFile+`schedule: "0 2 3 3 *"`)
	p.publish(users(20, "a"))
	contains(t, p.feeder(1, "status", "--check"), "firing: users schedule_missing", "feeder apply")
	p.apply()
	p.feeder(0, "status", "--check")

	h := p.alertToHook("")
	p.monitor()
	schedule := p.schedule(p.temporal())
	must(t, schedule.Delete(t.Context()))
	contains(t, h.hears("schedule_missing", notify.Firing).Message, "0 2 3 3 *")
	p.apply()
	h.hears("schedule_missing", notify.Resolved)
	must(t, schedule.Delete(t.Context()))
}

func TestWhatTheConfigDoesNotNameIsMissedOnlyOnceItWasApplied(t *testing.T) {
	p := newProjectOf(t, spec.Tags, localstack.Elasticsearch, fromFile+"tags: edition")
	p.others = "  editorial: {kind: rules, source: {file: rules.csv}}\n"
	p.configure(p.pipeline)
	p.feeder(0, "status", "--check")
	p.apply()
	p.feeder(0, "status", "--check")

	c := p.temporal()
	must(t, c.ScheduleClient().GetHandle(t.Context(), p.site+"/users/reconcile").Delete(t.Context()))
	must(t, c.TerminateWorkflow(t.Context(), workflows.StreamID(p.site, "editorial"), "", "lost"))
	contains(t, p.feeder(1, "status", "--check"), "firing: users schedule_missing, editorial schedule_missing", "the resident workflow")
}

func TestADailyScheduleFiresOnceOnEachDayOfAYearInWhichTheClocksChange(t *testing.T) {
	p := newProject(t, fromFile)
	c := p.temporal()
	year := time.Now().Year() + 1
	for name, at := range map[string]struct{ hour, minute int }{
		"America/New_York": {1, 30}, "Europe/Berlin": {2, 30}, "America/Havana": {0, 0}, "America/Santiago": {23, 30}, "Australia/Sydney": {2, 45},
	} {
		p.configure(fmt.Sprintf("%sschedule: {cron: '%d %d * * *', zone: %s}", fromFile, at.minute, at.hour, name))
		p.apply()
		equal(t, "applying again", p.apply(), starters.Unchanged)
		zone, err := time.LoadLocation(name)
		must(t, err)
		from := time.Date(year, 1, 1, 0, 0, 0, 0, zone)
		matching, err := c.WorkflowService().ListScheduleMatchingTimes(t.Context(), &workflowservice.ListScheduleMatchingTimesRequest{
			Namespace: "default", ScheduleId: p.schedule(c).GetID(),
			StartTime: timestamppb.New(from.Add(-time.Second)), EndTime: timestamppb.New(from.AddDate(1, 0, 0).Add(-time.Second)),
		})
		must(t, err)
		var got, want []int
		for _, start := range matching.GetStartTime() {
			got = append(got, start.AsTime().In(zone).YearDay())
		}
		for day := range from.AddDate(1, 0, -1).YearDay() {
			want = append(want, day+1)
		}
		equal(t, "the days with a run in "+name, got, want)
	}
	must(t, p.schedule(c).Delete(t.Context()))
}
