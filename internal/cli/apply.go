package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"feeder/internal/spec"
	"feeder/starters"
)

func (a *app) applyCommand() *cobra.Command {
	var (
		opts     starters.ApplyOptions
		takeOver bool
	)
	command := &cobra.Command{
		Use:   "apply",
		Short: "Make Temporal's schedules and resident workflows match the config",
		Long:  "Creates or updates each pipeline's schedules, and starts the resident workflows of rules and topics.\nScheduled runs need a worker that has this config, or else all workers must have the same newer one.",
		Args:  cobra.NoArgs,
		RunE:  a.withSite(func(ctx context.Context, s site, _ []string) error { return a.apply(ctx, s, opts, takeOver) }),
	}
	command.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show the changes and make none")
	command.Flags().BoolVar(&opts.Prune, "prune", false, "remove this site's schedules and resident workflows that the config no longer has")
	command.Flags().BoolVar(&takeOver, "take-over", false, takeOverUsage)
	return command
}

func (a *app) apply(ctx context.Context, s site, opts starters.ApplyOptions, takeOver bool) error {
	pipelines, err := s.outlines(nil)
	if err != nil {
		return err
	}
	ps := &projects{site: s}
	if !takeOver {
		if opts.Project, err = ps.guard(ctx, pipelines); err != nil {
			return err
		}
	}
	temporal, err := a.dial(ctx, s, slog.DiscardHandler)
	if err != nil {
		return err
	}
	defer temporal.Close()
	if !opts.DryRun {
		if err := s.servers().NoteApplied(ctx, s.notes(temporal)); err != nil {
			return err
		}
	}
	starter := a.starter(temporal, s, "apply")
	changes, err := starter.Apply(ctx, pipelines, opts)
	if err != nil && len(changes) == 0 {
		return err
	}
	if err := errors.Join(err, a.showChanges(changes, opts.DryRun)); err != nil {
		return err
	}
	if !opts.DryRun {
		ps.applied(ctx, pipelines)
		for _, p := range pipelines {
			a.makeHome(ctx, s, temporal, p)
		}
	}
	if found, err := starter.HasWorker(ctx); err == nil && !found && len(changes) > 0 {
		fmt.Fprintf(a.stderr, "no worker serves site %s, so scheduled runs will wait (see: feeder worker)\n", s.Site)
	}
	return nil
}

func (a *app) showChanges(changes []starters.Change, dryRun bool) error {
	rows := [][]string{{"SCHEDULE", "EFFECT", "CRON", "ZONE", "NOTE"}}
	for _, change := range changes {
		effect, notes := string(change.Effect), change.Diff
		switch {
		case change.Project != "":
			effect, notes = "left alone", []string{"it belongs to " + change.Project + " (see: --take-over)"}
		case change.Effect == starters.Stray:
			effect = "not in the config (see: --prune)"
		case dryRun && change.Effect != starters.Unchanged:
			effect = "would be " + effect
		}
		if change.Paused && change.Effect != starters.Paused {
			notes = append(notes, "paused")
		}
		rows = append(rows, []string{change.Schedule, effect, change.Cron, change.Zone, strings.Join(notes, "; ")})
	}
	return showAll(a, changes, rows, "no pipeline has a schedule")
}

func (a *app) pauseCommand(pause bool) *cobra.Command {
	command := &cobra.Command{
		Use: "resume NAME", Short: "Let a pipeline's schedules start runs again", Args: cobra.ExactArgs(1),
		Long: "The runs that were missed are not made up.",
	}
	if pause {
		command.Use, command.Short = "pause NAME", "Stop a pipeline's schedules from starting runs"
		command.Long = "A run that is going ends as usual. Runs by hand, runs after another pipeline, and topics go on. feeder apply leaves it paused."
	}
	note := command.Flags().String("note", "", "the `reason`, which the Temporal UI shows")
	command.RunE = a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
		temporal, err := a.dial(ctx, s, slog.DiscardHandler)
		if err != nil {
			return err
		}
		defer temporal.Close()
		changes, err := a.starter(temporal, s, p.Name).SetPaused(ctx, p, pause, *note)
		if len(changes) == 0 {
			return err
		}
		return errors.Join(err, a.showChanges(changes, false))
	})
	return command
}
