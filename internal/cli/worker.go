package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/spec"
	"feeder/internal/stream"
	"feeder/internal/telemetry"
	"feeder/workers"
	"feeder/workflows"
)

const redial = 3 * time.Second

func (a *app) workerCommand() *cobra.Command {
	var (
		loads   int
		address string
	)
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker for this site until it is stopped",
		Long: `Takes the site's workflows and steps from Temporal, consumes its Kafka topics and sends its alerts. Start more workers to load faster;
all must see the same files at the same paths. The config is read once, at the start.`,
		Args: cobra.NoArgs,
		RunE: a.withSite(func(ctx context.Context, s site, _ []string) error { return a.work(ctx, s, loads, address) }),
	}
	command.Flags().IntVar(&loads, "loads", workers.DefaultLoads(), "how many shards to load at once")
	command.Flags().StringVar(&address, "listen", "", "serve /metrics and /healthz on `HOST:PORT`, or on a port of loopback")
	return command
}

func (a *app) work(ctx context.Context, s site, loads int, address string) error {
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
	log := slog.New(telemetry.Logs(a.stderr)).With("site", s.Site)
	options, err := a.temporalOptions(ctx, s, log.Handler())
	if err != nil {
		return err
	}
	watched, unwatch, err := a.observe(ctx, s)
	if err != nil {
		return err
	}
	defer unwatch()
	watcher, err := s.watcher(watched, log)
	if err != nil {
		return err
	}
	t, stopTelemetry, err := export(ctx, watched, "feeder-worker", address, log)
	if err != nil {
		return err
	}
	defer stopTelemetry()
	observer, err := workers.Observe(t, s.Site, s.Names(), log)
	if err != nil {
		return err
	}
	options.Interceptors = append(options.Interceptors, observer)
	// The bridges have a client that connects later, so that takedowns arrive even if Temporal is down from the start.
	lazy, err := client.NewLazyClient(options)
	if err != nil {
		return err
	}
	defer lazy.Close()
	stopBridges, err := workers.StartBridges(ctx, lazy, s.Site, pipelines, s.stores, log)
	if err != nil {
		return err
	}
	defer stopBridges()
	watcher.Patient = true
	stopMonitor, err := watcher.Start(ctx)
	if err != nil {
		return err
	}
	defer stopMonitor()
	temporal, err := dialTemporal(ctx, options)
	hasTopic := slices.ContainsFunc(pipelines, func(p spec.Pipeline) bool { return p.Topic().Name != "" })
	for ; err != nil && hasTopic; temporal, err = dialTemporal(ctx, options) {
		if log.Warn("only consuming", "reason", err); !stream.Pause(ctx, redial) {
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
	defer log.Info("stopped")
	defer worker.Stop()
	if worker.Unsearchable != nil {
		log.Warn(worker.Unsearchable.Error())
	}
	log.Info("working", "task_queue", workflows.TaskQueue(s.Site), "pipelines", len(pipelines))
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
