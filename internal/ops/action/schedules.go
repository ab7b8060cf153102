package action

import (
	"context"
	"strings"

	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/starters"
)

// SetPaused pauses or resumes all of a pipeline's schedules. On an error it returns the changes made before it.
func (s Site) SetPaused(ctx context.Context, who receipt.Operator, p spec.Pipeline, pause bool) (changes []starters.Change, _ error) {
	starter, err := s.starter(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	action := receipt.Resume
	if pause {
		action = receipt.Pause
	}
	err = s.change(ctx, who, p.Name, action, func() (string, error) {
		changes, err = starter.SetPaused(ctx, p, pause, who.Reason)
		return describeChanges(changes, p.Name), err
	})
	return changes, err
}

// ApplyRequest asks for Temporal's schedules and resident workflows to match the config.
type ApplyRequest struct {
	starters.ApplyOptions
	// Pipelines are all of the config's.
	Pipelines []spec.Pipeline
	// TakeOver goes on even if another project has one of them.
	TakeOver bool
}

// Apply leaves a receipt with each pipeline whose schedules it has changed. On an error it returns the changes made before it.
func (s Site) Apply(ctx context.Context, who receipt.Operator, req ApplyRequest) (changes []starters.Change, noWorker bool, err error) {
	if err := checkOperator(who); err != nil {
		return nil, false, err
	}
	ps := &projects{Site: s}
	if !req.TakeOver {
		if req.Project, err = ps.guard(ctx, req.Pipelines); err != nil {
			return nil, false, err
		}
	}
	starter, err := s.starter(ctx, "apply")
	if err != nil {
		return nil, false, err
	}
	if !req.DryRun {
		if err := s.servers().NoteApplied(ctx, starters.NewNotes(starter.Client, s.Config)); err != nil {
			return nil, false, err
		}
	}
	changes, err = starter.Apply(ctx, req.Pipelines, req.ApplyOptions)
	for _, p := range req.Pipelines {
		if change := describeChanges(changes, p.Name); change != "" && !req.DryRun {
			_ = s.change(ctx, who, p.Name, receipt.Apply, func() (string, error) { return change, nil }) // it only warns
		}
	}
	if err != nil {
		return changes, false, err
	}
	if !req.DryRun {
		for _, p := range req.Pipelines {
			ps.applied(ctx, p.Name)
			s.makeHome(ctx, starter, p)
		}
	}
	found, unknown := starter.HasWorker(ctx)
	return changes, unknown == nil && !found, nil
}

// describeChanges says what has happened to a pipeline's schedules, and is empty if nothing has.
func describeChanges(changes []starters.Change, pipeline string) string {
	var parts []string
	for _, c := range changes {
		owner, _, _ := strings.Cut(c.Schedule, "/")
		if owner == pipeline && c.Effect != starters.Unchanged && c.Effect != starters.Stray {
			parts = append(parts, c.Schedule+" "+string(c.Effect))
		}
	}
	return strings.Join(parts, ", ")
}

// makeHome has the workers read p's topic, if it has one, into this config's stores.
func (s Site) makeHome(ctx context.Context, starter starters.Starter, p spec.Pipeline) {
	if err := s.servers().MakeHome(ctx, starters.NewNotes(starter.Client, s.Config), p); err != nil {
		s.Progress(p.Name, "warning: "+err.Error())
	}
}
