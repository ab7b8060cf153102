package starters

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"feeder/internal/crontab"
	"feeder/internal/spec"
	"feeder/workflows"
)

const (
	// defaultCatchUp replaces Temporal's default of a year, which would replay every run missed in an outage.
	defaultCatchUp = 10 * time.Minute
	// Runs that daylight saving would skip are listed until the end of the decade after this one.
	decade = 10
)

// timetable returns the schedule as Temporal should have it.
func (s Starter) timetable(want schedule) (client.Schedule, error) {
	when, err := scheduleSpec(want.Schedule)
	return client.Schedule{
		Spec:   &when,
		Policy: &client.SchedulePolicies{Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: cmp.Or(want.CatchUp, defaultCatchUp)},
		Action: &client.ScheduleWorkflowAction{
			ID:            s.id(want.name, "scheduled"),
			Workflow:      want.workflow,
			Args:          []any{want.input},
			TaskQueue:     workflows.TaskQueue(s.Site),
			StaticSummary: want.name + ": scheduled",
		},
	}, err
}

func scheduleSpec(schedule spec.Schedule) (client.ScheduleSpec, error) {
	when := client.ScheduleSpec{TimeZoneName: cmp.Or(schedule.Zone, "UTC"), Jitter: schedule.Jitter}
	calendars, err := crontab.Parse(schedule.Cron)
	zone, zoneErr := time.LoadLocation(when.TimeZoneName)
	if err = cmp.Or(err, zoneErr); err != nil {
		return when, err
	}
	one := func(n int) []client.ScheduleRange { return ranges([]int{n}) }
	for _, c := range calendars {
		when.Calendars = append(when.Calendars, client.ScheduleCalendarSpec{
			Second: one(0), Minute: ranges(c.Minute), Hour: ranges(c.Hour),
			DayOfMonth: ranges(c.DayOfMonth), Month: ranges(c.Month), DayOfWeek: ranges(c.DayOfWeek),
			Comment: schedule.Cron,
		})
	}
	from := time.Date(time.Now().Year()/decade*decade, 1, 1, 0, 0, 0, 0, zone)
	makeUps, err := crontab.MakeUps(schedule.Cron, from, from.AddDate(2*decade, 0, 0))
	for _, t := range makeUps {
		when.Calendars = append(when.Calendars, client.ScheduleCalendarSpec{
			Second: one(0), Minute: one(t.Minute()), Hour: one(t.Hour()),
			DayOfMonth: one(t.Day()), Month: one(int(t.Month())), DayOfWeek: one(int(t.Weekday())), Year: one(t.Year()),
			Comment: "the clocks go forward",
		})
	}
	return when, err
}

// ranges joins rising values that follow one another.
func ranges(values []int) []client.ScheduleRange {
	var joined []client.ScheduleRange
	for _, v := range values {
		if last := len(joined) - 1; last >= 0 && joined[last].End == v-1 {
			joined[last].End = v
		} else {
			joined = append(joined, client.ScheduleRange{Start: v, End: v, Step: 1})
		}
	}
	return joined
}

// diff says what must change in a schedule that Temporal has.
func diff(existing, want client.Schedule) (changes []string) {
	note := func(setting string, from, to any) {
		if from != to {
			changes = append(changes, fmt.Sprintf("%s: %v -> %v", setting, from, to))
		}
	}
	if from, to := existing.Spec, want.Spec; !sameTimes(from, to) {
		old := "edited elsewhere"
		if len(from.Calendars) > 0 && from.Calendars[0].Comment != "" && from.Calendars[0].Comment != to.Calendars[0].Comment {
			old = from.Calendars[0].Comment
		}
		if from.TimeZoneName == to.TimeZoneName || old != "edited elsewhere" {
			note("cron", old, to.Calendars[0].Comment)
		}
	}
	note("zone", existing.Spec.TimeZoneName, want.Spec.TimeZoneName)
	note("jitter", existing.Spec.Jitter, want.Spec.Jitter)
	note("catch_up", existing.Policy.CatchupWindow, want.Policy.CatchupWindow)
	note("overlap", existing.Policy.Overlap, want.Policy.Overlap)
	from, to := actionOf(existing), actionOf(want)
	note("workflow", from.Workflow, to.Workflow)
	note("input", inputOf(from), inputOf(to))
	return changes
}

func sameTimes(from, to *client.ScheduleSpec) bool {
	return len(from.Intervals)+len(from.Skip) == 0 && slices.EqualFunc(from.Calendars, to.Calendars, func(a, b client.ScheduleCalendarSpec) bool {
		if len(a.Year) == 0 {
			a.Year = nil
		}
		return reflect.DeepEqual(a, b)
	})
}

func actionOf(schedule client.Schedule) client.ScheduleWorkflowAction {
	if action, ok := schedule.Action.(*client.ScheduleWorkflowAction); ok {
		return *action
	}
	return client.ScheduleWorkflowAction{}
}

// inputOf takes the payloads that Temporal returns, and the values that it is given.
func inputOf(action client.ScheduleWorkflowAction) string {
	inputs := make([][]byte, len(action.Args))
	for i, arg := range action.Args {
		if payload, stored := arg.(*common.Payload); stored {
			inputs[i] = payload.GetData()
		} else {
			inputs[i], _ = json.Marshal(arg) // a workflow's input is plain data
		}
	}
	return string(bytes.Join(inputs, []byte(", ")))
}
