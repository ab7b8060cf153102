package starters

import (
	"fmt"
	"os"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/timestamppb"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachRunStartsOnceWhereTheClocksDoNotMoveByAnHour(t *testing.T) {
	c, err := client.Dial(client.Options{HostPort: stacktest.Address(t, localstack.Temporal)})
	must(t, err)
	defer c.Close()
	const howe, troll = "Australia/Lord_Howe", "Antarctica/Troll"
	for i, tt := range []struct{ zone, day, line, want string }{
		{howe, "2035-04-01", "15 1 * * *", "[01:15+1100]"},
		{howe, "2035-04-01", "45 1 * * *", "[01:45+1100]"},
		{howe, "2035-04-01", "0,45 1-3 * * *", "[01:00+1100 01:45+1100 02:00+1030 02:45+1030 03:00+1030 03:45+1030]"},
		{howe, "2035-10-07", "15 2 * * *", "[02:30+1100]"},
		{howe, "2035-10-07", "15,45 2 * * *", "[02:30+1100 02:45+1100]"},
		{troll, "2035-10-28", "30 0-3 * * *", "[00:30+0200 01:30+0200 02:30+0200 03:30+0000]"},
		{troll, "2035-03-25", "30 2 * * *", "[03:00+0200]"},
	} {
		t.Run(tt.day+" "+tt.line, func(t *testing.T) {
			zone, err := time.LoadLocation(tt.zone)
			must(t, err)
			day, err := time.ParseInLocation(time.DateOnly, tt.day, zone)
			must(t, err)
			when, err := scheduleSpec(spec.Schedule{Cron: tt.line, Zone: tt.zone})
			must(t, err)
			handle, err := c.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
				ID: fmt.Sprint(stacktest.Site(t), "/", i), Spec: when, Paused: true,
				Action: &client.ScheduleWorkflowAction{Workflow: "none", TaskQueue: "none"},
			})
			must(t, err)
			defer func() { must(t, handle.Delete(t.Context())) }()
			matching, err := c.WorkflowService().ListScheduleMatchingTimes(t.Context(), &workflowservice.ListScheduleMatchingTimesRequest{
				Namespace: "default", ScheduleId: handle.GetID(), StartTime: timestamppb.New(day), EndTime: timestamppb.New(day.Add(12 * time.Hour)),
			})
			must(t, err)
			var got []string
			for _, start := range matching.GetStartTime() {
				got = append(got, start.AsTime().In(zone).Format("15:04-0700"))
			}
			if fmt.Sprint(got) != tt.want {
				t.Errorf("runs at %v, want %s", got, tt.want)
			}
			stored, err := handle.Describe(t.Context())
			must(t, err)
			if !sameTimes(stored.Schedule.Spec, &when) {
				t.Error("a second apply would change the schedule")
			}
		})
	}
}
