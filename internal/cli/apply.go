package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"feeder/internal/ops/action"
	"feeder/internal/spec"
	"feeder/starters"
)

func (a *app) applyCommand() *cobra.Command {
	var req action.ApplyRequest
	command := &cobra.Command{
		Use:   "apply",
		Short: "Create or update the config's schedules in Temporal",
		Long: `Creates or updates each pipeline's schedules. For a pipeline with rules or a Kafka topic, it also starts
a resident workflow, which keeps running. Run this command after each change of the config.
Scheduled runs need a worker that has this config, unless all workers have the same newer one.`,
		Args: cobra.NoArgs,
		RunE: a.withSite(func(ctx context.Context, s site, _ []string) error { return a.apply(ctx, s, req) }),
	}
	command.Flags().BoolVar(&req.DryRun, "dry-run", false, "show the changes and make none")
	command.Flags().BoolVar(&req.Prune, "prune", false, "remove this site's schedules and resident workflows that the config no longer has")
	command.Flags().BoolVar(&req.TakeOver, "take-over", false, takeOverUsage)
	return a.signed(command)
}

func (a *app) apply(ctx context.Context, s site, req action.ApplyRequest) (err error) {
	if req.Pipelines, err = s.outlines(nil); err != nil {
		return err
	}
	changes, noWorker, err := a.actions(s).Apply(ctx, a.who(), req)
	if err != nil && len(changes) == 0 {
		return err
	}
	err = errors.Join(err, a.showChanges(changes, req.DryRun))
	if noWorker && len(changes) > 0 {
		fmt.Fprintf(a.stderr, "no worker serves site %s, so scheduled runs will wait (see: feeder worker)\n", s.Site)
	}
	return err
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
		Long: "Runs that were due during the pause are not started afterwards.",
	}
	if pause {
		command.Use, command.Short = "pause NAME", "Stop a pipeline's schedules from starting runs"
		command.Long = "A run in progress finishes as usual. Runs that you start, runs that follow another pipeline,\n" +
			"and the reading of Kafka topics all continue. The pipeline stays paused after feeder apply."
	}
	command.Flags().StringVar(&a.operator.Reason, "note", "", "the `reason`, which the Temporal UI shows; the same as --reason")
	command.RunE = a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
		changes, err := a.actions(s).SetPaused(ctx, a.who(), p, pause)
		if len(changes) == 0 {
			return err
		}
		return errors.Join(err, a.showChanges(changes, false))
	})
	return a.signed(command)
}
