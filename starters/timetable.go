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

	"feeder/internal/config/crontab"
	"feeder/internal/spec"
	"feeder/workflows"
)

const (
	// defaultCatchUp replaces Temporal's default of a year, which would replay every run missed in an outage.
	defaultCatchUp = 10 * time.Minute
	// Runs that daylight saving would skip or repeat are listed until the end of the decade after this one.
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
	for _, c := range calendars {
		when.Calendars = append(when.Calendars, client.ScheduleCalendarSpec{
			Second: ranges([]int{0}), Minute: ranges(c.Minute), Hour: ranges(c.Hour),
			DayOfMonth: ranges(c.DayOfMonth), Month: ranges(c.Month), DayOfWeek: ranges(c.DayOfWeek),
			Comment: schedule.Cron,
		})
	}
	from := time.Date(time.Now().Year()/decade*decade, 1, 1, 0, 0, 0, 0, zone)
	until := from.AddDate(2*decade, 0, 0)
	makeUps, err := crontab.MakeUps(schedule.Cron, from, until)
	if err != nil {
		return when, err
	}
	for _, t := range makeUps {
		when.Calendars = append(when.Calendars, onlyAt(t, "the clocks go forward"))
	}
	// A calendar cannot tell the two copies of a repeated time apart, so both are skipped.
	repeats, err := crontab.Repeats(schedule.Cron, from, until)
	if err != nil {
		return when, err
	}
	for _, t := range repeats {
		when.Skip = append(when.Skip, onlyAt(t, "the clocks go back"))
		runJustAfter(&when, t)
	}
	stretches, err := crontab.OddStretches(schedule.Cron, from, until)
	for _, stretch := range stretches {
		for _, t := range stretch.Hours {
			hour := onlyAt(t, "the clocks change")
			hour.Minute = []client.ScheduleRange{{Start: 0, End: 59, Step: 1}}
			when.Skip = append(when.Skip, hour)
		}
		for _, t := range stretch.Runs {
			runJustAfter(&when, t)
		}
	}
	return when, err
}

// runJustAfter names a moment whatever the clocks show. Intervals count from 1970, so it adds one that is
// as long as the time since then. It is a second longer, as skips apply to intervals too.
func runJustAfter(when *client.ScheduleSpec, t time.Time) {
	interval := client.ScheduleIntervalSpec{Every: time.Duration(t.Unix()+1) * time.Second}
	if !slices.Contains(when.Intervals, interval) {
		when.Intervals = append(when.Intervals, interval)
	}
}

// onlyAt names no weekday, which Temporal gets wrong on a day whose midnight the clocks skip.
func onlyAt(t time.Time, comment string) client.ScheduleCalendarSpec {
	one := func(n int) []client.ScheduleRange { return ranges([]int{n}) }
	return client.ScheduleCalendarSpec{
		Second: one(0), Minute: one(t.Minute()), Hour: one(t.Hour()),
		DayOfMonth: one(t.Day()), Month: one(int(t.Month())), DayOfWeek: ranges([]int{0, 1, 2, 3, 4, 5, 6}), Year: one(t.Year()),
		Comment: comment,
	}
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
	switch from, to := existing.Spec, want.Spec; {
	case len(from.Calendars) > 0 && from.Calendars[0].Comment != "" && from.Calendars[0].Comment != to.Calendars[0].Comment:
		note("cron", from.Calendars[0].Comment, to.Calendars[0].Comment)
	case from.TimeZoneName != to.TimeZoneName || sameTimes(from, to):
	case meetsClockChanges(to) && sameCalendars(everyYear(from.Calendars), everyYear(to.Calendars)):
		changes = append(changes, "the days on which the clocks change")
	default:
		note("cron", "edited elsewhere", to.Calendars[0].Comment)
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
	return slices.Equal(from.Intervals, to.Intervals) && sameCalendars(from.Skip, to.Skip) && sameCalendars(from.Calendars, to.Calendars)
}

func meetsClockChanges(when *client.ScheduleSpec) bool {
	return len(when.Skip) > 0 || len(everyYear(when.Calendars)) < len(when.Calendars)
}

// everyYear leaves out the calendars of single days.
func everyYear(calendars []client.ScheduleCalendarSpec) []client.ScheduleCalendarSpec {
	return slices.DeleteFunc(slices.Clone(calendars), func(c client.ScheduleCalendarSpec) bool { return len(c.Year) > 0 })
}

func sameCalendars(from, to []client.ScheduleCalendarSpec) bool {
	return slices.EqualFunc(from, to, func(a, b client.ScheduleCalendarSpec) bool {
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
