package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/spec"
	"feeder/internal/stream"
	"feeder/starters"
	"feeder/workers"
	"feeder/workflows"
)

const redial = 3 * time.Second

func (a *app) workerCommand() *cobra.Command {
	var loads int
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker for this site until it is stopped",
		Long: `Takes the site's workflows and steps from Temporal, and consumes its Kafka topics. Start more workers to load faster;
all must see the same files at the same paths. The config is read once, at the start.`,
		Args: cobra.NoArgs,
		RunE: a.withSite(func(ctx context.Context, s site, _ []string) error { return a.work(ctx, s, loads) }),
	}
	command.Flags().IntVar(&loads, "loads", workers.DefaultLoads(), "how many shards to load at once")
	return command
}

func (a *app) work(ctx context.Context, s site, loads int) error {
	if loads < 1 {
		return fault.Config.Errorf("--loads must be at least 1")
	}
	if err := s.complete(); err != nil {
		return err
	}
	pipelines, err := s.outlines(nil)
	for _, p := range pipelines {
		_, failure := s.stores.Of(ctx, p)
		err = errors.Join(err, failure)
	}
	if err != nil {
		return err
	}
	logs := slog.NewTextHandler(a.stderr, nil)
	options, err := a.temporalOptions(ctx, s, logs)
	if err != nil {
		return err
	}
	// The bridges have a client that connects later, so that takedowns arrive even if Temporal is down from the start.
	lazy, err := client.NewLazyClient(options)
	if err != nil {
		return err
	}
	defer lazy.Close()
	stopBridges, err := workers.StartBridges(ctx, lazy, s.Site, pipelines, s.stores, slog.New(logs))
	if err != nil {
		return err
	}
	defer stopBridges()
	temporal, err := dialTemporal(ctx, options)
	hasTopic := slices.ContainsFunc(pipelines, func(p spec.Pipeline) bool { return p.Topic().Name != "" })
	for ; err != nil && hasTopic; temporal, err = dialTemporal(ctx, options) {
		if slog.New(logs).Warn("only consuming", "reason", err); !stream.Pause(ctx, redial) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	defer temporal.Close()
	worker, err := workers.Start(temporal, workflows.TaskQueue(s.Site), s.Config, s.stores, loads)
	if err != nil {
		return err
	}
	defer worker.Stop()
	slog.New(logs).Info("working", "site", s.Site, "task_queue", workflows.TaskQueue(s.Site), "pipelines", len(pipelines))
	<-ctx.Done()
	return nil
}

// complete fails if a variable that a worker needs is not set.
func (s site) complete() error {
	if unset := s.Unset(); len(unset) > 0 {
		return fault.Config.Errorf("%w", unset)
	}
	return nil
}

func (a *app) applyCommand() *cobra.Command {
	var opts starters.ApplyOptions
	command := &cobra.Command{
		Use:   "apply",
		Short: "Make Temporal's schedules and resident workflows match the config",
		Long:  "Creates or updates each pipeline's schedules, and starts the resident workflows of rules and topics.\nScheduled runs need a worker, and a worker knows only the pipelines that it was started with.",
		Args:  cobra.NoArgs,
		RunE:  a.withSite(func(ctx context.Context, s site, _ []string) error { return a.apply(ctx, s, opts) }),
	}
	command.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show the changes and make none")
	command.Flags().BoolVar(&opts.Prune, "prune", false, "remove this site's schedules that the config no longer has")
	return command
}

func (a *app) apply(ctx context.Context, s site, opts starters.ApplyOptions) error {
	pipelines, err := s.outlines(nil)
	if err != nil {
		return err
	}
	temporal, err := a.dial(ctx, s, slog.DiscardHandler)
	if err != nil {
		return err
	}
	defer temporal.Close()
	starter := a.starter(temporal, s, "apply")
	changes, err := starter.Apply(ctx, pipelines, opts)
	rows := [][]string{{"SCHEDULE", "EFFECT", "CRON", "ZONE"}}
	for _, change := range changes {
		effect := string(change.Effect)
		if change.Effect == starters.Stray {
			effect = "not in the config (see: --prune)"
		} else if opts.DryRun && change.Effect != starters.Unchanged {
			effect = "would be " + effect
		}
		rows = append(rows, []string{change.Schedule, effect, change.Cron, change.Zone})
	}
	if err != nil && len(changes) == 0 {
		return err
	}
	if err := errors.Join(err, showAll(a, changes, rows, "no pipeline has a schedule")); err != nil {
		return err
	}
	if found, err := starter.HasWorker(ctx); err == nil && !found && len(changes) > 0 {
		fmt.Fprintf(a.stderr, "no worker serves site %s, so scheduled runs will wait (see: feeder worker)\n", s.Site)
	}
	return nil
}
