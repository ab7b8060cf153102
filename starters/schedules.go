package starters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/spec"
	"feeder/workflows"
)

// Effect is what applying does to one schedule.
type Effect string

// The effects. A Stray schedule is this site's but no longer in the config.
const (
	Created   Effect = "created"
	Updated   Effect = "updated"
	Unchanged Effect = "unchanged"
	Stray     Effect = "stray"
	Removed   Effect = "removed"
	Paused    Effect = "paused"
	Resumed   Effect = "resumed"
)

// Change reports on one schedule.
type Change struct {
	// Schedule is a pipeline's name, with /reconcile after it for its comparison, /realtime for its
	// partitions of events, and /stream for its resident workflow.
	Schedule string `json:"schedule"`
	Effect   Effect `json:"effect"`
	Cron     string `json:"cron,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
	// Diff has a line for each setting that an update changes.
	Diff []string `json:"diff,omitempty"`
	// Project is the config of another project that has a stray schedule's pipeline. Such a schedule is not pruned.
	Project string `json:"project,omitempty"`
}

// ApplyOptions adjust Apply.
type ApplyOptions struct {
	// DryRun reports the changes and makes none.
	DryRun bool
	// Prune removes what is stray.
	Prune bool
	// Project, if set, returns the config of another project that has a pipeline, or "".
	Project func(pipeline string) string
}

func (opts ApplyOptions) projectOf(schedule string) string {
	if opts.Project == nil {
		return ""
	}
	pipeline, _, _ := strings.Cut(schedule, "/")
	return opts.Project(pipeline)
}

// Apply makes the site's schedules and resident workflows match the pipelines. A paused schedule stays paused.
// On an error it returns the changes made before it.
func (s Starter) Apply(ctx context.Context, pipelines []spec.Pipeline, opts ApplyOptions) ([]Change, error) {
	changes := []Change{}
	for _, want := range wanted(pipelines) {
		change, err := s.applySchedule(ctx, want, opts.DryRun)
		if err != nil {
			return changes, fmt.Errorf("%s: apply the schedule: %w", want.name, err)
		}
		changes = append(changes, change)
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
		project := opts.projectOf(name)
		effect, err := s.stray(ctx, name, ApplyOptions{DryRun: opts.DryRun, Prune: opts.Prune && project == ""})
		if notFound(err) || errors.Is(err, errForeign) {
			continue // the listing lags, and goes only by names
		} else if err != nil {
			return changes, fmt.Errorf("%s: remove the schedule: %w", name, err)
		}
		changes = append(changes, Change{Schedule: name, Effect: effect, Project: project})
	}
	return s.strayResidents(ctx, changes, opts)
}

type schedule struct {
	spec.Schedule
	name, workflow string
	input          any
}

func (s schedule) change(effect Effect) Change {
	return Change{Schedule: s.name, Effect: effect, Cron: s.Cron, Zone: cmp.Or(s.Zone, "UTC")}
}

func wanted(pipelines []spec.Pipeline) []schedule {
	var all []schedule
	for _, p := range pipelines {
		subject, reconcile := workflows.Subject{Pipeline: p.Name}, p.Sync.Reconcile
		compare := workflows.ReconcileInput{Subject: subject, Repair: reconcile.Repair}
		all = append(all,
			schedule{p.Schedule, p.Name, string(p.Kind), workflows.RunInput{Subject: subject}},
			schedule{p.Realtime.Schedule, p.Name + "/realtime", workflows.RealtimeType, workflows.RunInput{Subject: subject}},
			schedule{reconcile.Schedule, p.Name + "/reconcile", workflows.ReconcileType, compare},
		)
	}
	return slices.DeleteFunc(all, func(s schedule) bool { return s.Cron == "" })
}

func (s Starter) applySchedule(ctx context.Context, want schedule, dryRun bool) (Change, error) {
	change := want.change(Created)
	table, err := s.timetable(want)
	if err != nil {
		return change, err
	}
	handle, existing, err := s.own(ctx, want.name)
	switch {
	case err != nil && !notFound(err):
		return change, err
	case err != nil && dryRun:
		return change, nil
	case err != nil:
		_, err = s.Client.ScheduleClient().Create(ctx, client.ScheduleOptions{
			ID: handle.GetID(), Spec: *table.Spec, Action: table.Action, Overlap: table.Policy.Overlap, CatchupWindow: table.Policy.CatchupWindow,
		})
		return change, err
	}
	change.Effect, change.Paused, change.Diff = Updated, existing.Schedule.State.Paused, diff(existing.Schedule, table)
	if len(change.Diff) == 0 {
		change.Effect = Unchanged
	}
	if dryRun || change.Effect == Unchanged {
		return change, nil
	}
	return change, handle.Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			table.State = in.Description.Schedule.State
			return &client.ScheduleUpdate{Schedule: &table}, nil
		},
	})
}

var errForeign = errors.New("a schedule of that name starts workflows on another task queue, and is left alone: remove it, or change site")

// own describes a schedule, and fails with errForeign if it is another program's.
func (s Starter) own(ctx context.Context, name string) (client.ScheduleHandle, *client.ScheduleDescription, error) {
	handle := s.Client.ScheduleClient().GetHandle(ctx, s.id(name))
	existing, err := handle.Describe(ctx)
	if err == nil && actionOf(existing.Schedule).TaskQueue != workflows.TaskQueue(s.Site) {
		err = errForeign
	}
	return handle, existing, err
}

// SetPaused pauses or resumes all of a pipeline's schedules.
func (s Starter) SetPaused(ctx context.Context, p spec.Pipeline, pause bool, note string) (changes []Change, err error) {
	for _, want := range wanted([]spec.Pipeline{p}) {
		change := want.change(Unchanged)
		handle, existing, err := s.own(ctx, want.name)
		change.Paused = pause
		switch {
		case notFound(err):
			continue
		case err != nil || existing.Schedule.State.Paused == pause:
		case pause:
			change.Effect, err = Paused, handle.Pause(ctx, client.SchedulePauseOptions{Note: cmp.Or(note, "feeder pause")})
		default:
			change.Effect, err = Resumed, handle.Unpause(ctx, client.ScheduleUnpauseOptions{Note: cmp.Or(note, "feeder resume")})
		}
		if err != nil {
			return changes, err
		}
		changes = append(changes, change)
	}
	if len(changes) == 0 {
		return nil, fault.Config.Errorf("Temporal has no schedule of it (see: schedule in the config, and feeder apply)")
	}
	return changes, nil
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
	handle, _, err := s.own(ctx, name)
	switch {
	case err != nil:
		return "", err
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
