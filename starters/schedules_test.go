package starters

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"

	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/spec"
)

// open returns a starter for a new site on the real Temporal.
func open(t *testing.T) Starter {
	t.Helper()
	c, err := client.Dial(client.Options{HostPort: stacktest.Address(t, localstack.Temporal), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(c.Close)
	return Starter{Client: c, Site: stacktest.Site(t), Progress: func(string) {}}
}

func scheduledUsers(cron string) spec.Pipeline {
	return spec.Pipeline{Name: "users", Kind: spec.Features, Schedule: spec.Schedule{Cron: cron}}
}

func wantEffects(t *testing.T, want ...Effect) func([]Change, error) {
	t.Helper()
	return func(changes []Change, err error) {
		t.Helper()
		must(t, err)
		var got []Effect
		for _, change := range changes {
			got = append(got, change.Effect)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %+v, want %v", changes, want)
		}
	}
}

func TestAScheduleIsCreatedPausedUpdatedAndPruned(t *testing.T) {
	s, ctx := open(t), t.Context()
	first, second := []spec.Pipeline{scheduledUsers("0 2 29 2 *")}, []spec.Pipeline{scheduledUsers("0 3 29 2 *")}
	_, err := s.SetPaused(ctx, first[0], true, "")
	if fault.KindOf(err) != fault.Config {
		t.Errorf("pausing what is not applied gives %v", err)
	}
	wantEffects(t, Created)(s.Apply(ctx, first, ApplyOptions{DryRun: true}))
	wantEffects(t, Created)(s.Apply(ctx, first, ApplyOptions{}))
	wantEffects(t, Unchanged)(s.Apply(ctx, first, ApplyOptions{}))
	wantEffects(t, Paused)(s.SetPaused(ctx, first[0], true, "maintenance"))
	wantEffects(t, Updated)(s.Apply(ctx, second, ApplyOptions{}))

	activity, err := s.Activity(ctx, second)
	must(t, err)
	if got := activity["users"]; !got.SchedulePaused || got.Schedules[0].Note != "maintenance" {
		t.Errorf("after an update: %+v", got)
	}
	wantEffects(t, Resumed)(s.SetPaused(ctx, second[0], false, ""))

	testwait.Until(t, "the schedule is listed", func() bool {
		names, err := s.scheduled(ctx)
		return err == nil && len(names) == 1
	})
	theirs := func(string) string { return "other/feeder.yaml" }
	wantEffects(t, Stray)(s.Apply(ctx, nil, ApplyOptions{}))
	wantEffects(t, Stray)(s.Apply(ctx, nil, ApplyOptions{Prune: true, Project: theirs}))
	wantEffects(t, Removed)(s.Apply(ctx, nil, ApplyOptions{Prune: true}))
}

func TestAnotherProgramsScheduleIsLeftAlone(t *testing.T) {
	s := open(t)
	foreign, err := s.Client.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
		ID: s.id("users"), Action: &client.ScheduleWorkflowAction{Workflow: "billing", TaskQueue: s.Site + "-billing"},
	})
	must(t, err)
	t.Cleanup(func() { _ = foreign.Delete(context.WithoutCancel(t.Context())) })
	_, err = s.Apply(t.Context(), []spec.Pipeline{scheduledUsers("0 2 29 2 *")}, ApplyOptions{})
	if !errors.Is(err, errForeign) {
		t.Errorf("got %v", err)
	}
}

func TestANoteKeepsItsLastValueUntilItIsTerminated(t *testing.T) {
	s, ctx := open(t), t.Context()
	notes := Notes{Client: s.Client, Namespace: client.DefaultNamespace, Site: s.Site}
	want := func(want string) {
		t.Helper()
		got := "none"
		must(t, notes.Read(ctx, "users", "memory", &got))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	want("none")
	for _, value := range []string{"v1", "v2"} {
		must(t, notes.Write(ctx, "users", "memory", value))
		want(value)
	}
	must(t, s.Client.TerminateWorkflow(ctx, notes.id("users", "memory"), "", ""))
	want("none")
}
