package starters

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"feeder/internal/crontab"
	"feeder/internal/spec"
	"feeder/workflows"
)

// catchUpWindow replaces Temporal's default of a year, which would replay every run missed in an outage.
const catchUpWindow = 10 * time.Minute

// Effect is what applying does to one schedule.
type Effect string

// The effects. A Stray schedule is this site's but no longer in the config.
const (
	Created   Effect = "created"
	Updated   Effect = "updated"
	Unchanged Effect = "unchanged"
	Stray     Effect = "stray"
	Removed   Effect = "removed"
)

// Change reports on one schedule.
type Change struct {
	// Schedule is a pipeline's name, with /reconcile after it for its comparison, /realtime for its
	// partitions of events, and /stream for its resident workflow.
	Schedule string `json:"schedule"`
	Effect   Effect `json:"effect"`
	Cron     string `json:"cron,omitempty"`
	Zone     string `json:"zone,omitempty"`
}

// ApplyOptions adjust Apply.
type ApplyOptions struct {
	// DryRun reports the changes and makes none.
	DryRun bool
	// Prune removes stray schedules.
	Prune bool
}

// Apply makes the site's schedules and resident workflows match the pipelines. A paused schedule stays paused.
// On an error it returns the changes made before it.
func (s Starter) Apply(ctx context.Context, pipelines []spec.Pipeline, opts ApplyOptions) ([]Change, error) {
	changes := []Change{}
	for _, want := range wanted(pipelines) {
		effect, err := s.applySchedule(ctx, want, opts.DryRun)
		if err != nil {
			return changes, fmt.Errorf("%s: apply the schedule: %w", want.name, err)
		}
		changes = append(changes, Change{Schedule: want.name, Effect: effect, Cron: want.Cron, Zone: cmp.Or(want.Zone, "UTC")})
	}
	for _, p := range pipelines {
		if p.IsResident() {
			effect, err := s.applyResident(ctx, p.Name, opts.DryRun)
			if err != nil {
				return changes, fmt.Errorf("%s: start the resident workflow: %w", p.Name, err)
			}
			changes = append(changes, Change{Schedule: p.Name + "/stream", Effect: effect})
		}
	}
	scheduled, err := s.scheduled(ctx)
	if err != nil {
		return changes, fmt.Errorf("list the schedules: %w", err)
	}
	for _, name := range scheduled {
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Schedule == name }) {
			continue
		}
		effect, err := s.stray(ctx, name, opts)
		if notFound(err) {
			continue // the listing lags
		} else if err != nil {
			return changes, fmt.Errorf("%s: remove the schedule: %w", name, err)
		}
		changes = append(changes, Change{Schedule: name, Effect: effect})
	}
	return changes, nil
}

type schedule struct {
	spec.Schedule
	name, workflow string
	input          any
}

func wanted(pipelines []spec.Pipeline) []schedule {
	var all []schedule
	for _, p := range pipelines {
		subject, reconcile := workflows.Subject{Pipeline: p.Name}, p.Sync.Reconcile
		all = append(all,
			schedule{p.Schedule, p.Name, string(p.Kind), workflows.RunInput{Subject: subject}},
			schedule{p.Realtime.Schedule, p.Name + "/realtime", workflows.RealtimeType, workflows.RunInput{Subject: subject}},
			schedule{reconcile.Schedule, p.Name + "/reconcile", workflows.ReconcileType, workflows.ReconcileInput{Subject: subject, Repair: reconcile.Repair}},
		)
	}
	return slices.DeleteFunc(all, func(s schedule) bool { return s.Cron == "" })
}

func (s Starter) applySchedule(ctx context.Context, want schedule, dryRun bool) (Effect, error) {
	when, err := scheduleSpec(want.Schedule)
	if err != nil {
		return "", err
	}
	action := &client.ScheduleWorkflowAction{
		ID:            s.id(want.name, "scheduled"),
		Workflow:      want.workflow,
		Args:          []any{want.input},
		TaskQueue:     workflows.TaskQueue(s.Site),
		StaticSummary: want.name + ": scheduled",
	}
	handle := s.Client.ScheduleClient().GetHandle(ctx, s.id(want.name))
	existing, err := handle.Describe(ctx)
	switch {
	case notFound(err) && dryRun:
		return Created, nil
	case notFound(err):
		_, err = s.Client.ScheduleClient().Create(ctx, client.ScheduleOptions{
			ID: handle.GetID(), Spec: when, Action: action,
			Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: catchUpWindow,
		})
		return Created, err
	case err != nil:
		return "", err
	case matches(existing.Schedule, when, action):
		return Unchanged, nil
	case dryRun:
		return Updated, nil
	}
	return Updated, handle.Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := in.Description.Schedule
			schedule.Spec, schedule.Action = &when, action
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
}

func scheduleSpec(schedule spec.Schedule) (client.ScheduleSpec, error) {
	calendars, err := crontab.Parse(schedule.Cron)
	when := client.ScheduleSpec{TimeZoneName: cmp.Or(schedule.Zone, "UTC")}
	for _, c := range calendars {
		when.Calendars = append(when.Calendars, client.ScheduleCalendarSpec{
			Second: ranges([]int{0}), Minute: ranges(c.Minute), Hour: ranges(c.Hour),
			DayOfMonth: ranges(c.DayOfMonth), Month: ranges(c.Month), DayOfWeek: ranges(c.DayOfWeek),
			Comment: schedule.Cron,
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

func matches(existing client.Schedule, when client.ScheduleSpec, action *client.ScheduleWorkflowAction) bool {
	starts, ok := existing.Action.(*client.ScheduleWorkflowAction)
	return ok && starts.Workflow == action.Workflow && starts.TaskQueue == action.TaskQueue && sameInput(starts.Args, action.Args[0]) &&
		existing.Spec.TimeZoneName == when.TimeZoneName && len(existing.Spec.Intervals) == 0 &&
		slices.EqualFunc(existing.Spec.Calendars, when.Calendars, func(a, b client.ScheduleCalendarSpec) bool {
			a.Year = nil
			return reflect.DeepEqual(a, b)
		})
}

// sameInput compares the payload that Temporal has with the input that it should be.
func sameInput(stored []any, input any) bool {
	if len(stored) != 1 {
		return false
	}
	payload, _ := stored[0].(*common.Payload)
	want, err := json.Marshal(input)
	return err == nil && bytes.Equal(payload.GetData(), want)
}

// scheduled returns the names of this site's schedules.
func (s Starter) scheduled(ctx context.Context) ([]string, error) {
	entries, err := s.Client.ScheduleClient().List(ctx, client.ScheduleListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	for entries.HasNext() {
		entry, err := entries.Next()
		if err != nil {
			return nil, err
		}
		if name, ours := strings.CutPrefix(entry.ID, s.id()); ours {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (s Starter) stray(ctx context.Context, name string, opts ApplyOptions) (Effect, error) {
	handle := s.Client.ScheduleClient().GetHandle(ctx, s.id(name))
	existing, err := handle.Describe(ctx)
	if err != nil {
		return "", err
	}
	if action, ok := existing.Schedule.Action.(*client.ScheduleWorkflowAction); !ok || action.TaskQueue != workflows.TaskQueue(s.Site) {
		return "", serviceerror.NewNotFound("another program's schedule has a name like ours")
	}
	switch {
	case !opts.Prune:
		return Stray, nil
	case opts.DryRun:
		return Removed, nil
	}
	return Removed, handle.Delete(ctx)
}

func notFound(err error) bool {
	_, is := errors.AsType[*serviceerror.NotFound](err)
	return is
}
