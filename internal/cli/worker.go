package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/activities/step"
	"feeder/internal/config"
	"feeder/internal/config/watch"
	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/site/servers"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/telemetry"
	"feeder/starters"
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
		Short: "Run a worker, which carries out the pipelines' runs, until stopped",
		Long: `Takes the site's workflows and steps from Temporal, consumes its Kafka topics and sends its alerts.
Start more workers to load faster. All of them must see the same files at the same paths.
A worker reloads the config when the file changes, and on SIGHUP.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.work(command.Context(), loads, address) },
	}
	command.Flags().IntVar(&loads, "loads", workers.DefaultLoads(), "how many parts of one pipeline's input to load at once")
	command.Flags().StringVar(&address, "listen", "", "serve /metrics and /healthz on `HOST:PORT`; a port alone means loopback")
	return command
}

// A workerProcess is what `feeder worker` keeps across reloads.
type workerProcess struct {
	reloader
	name string
	// observer and lazy are set before any job runs. Lazy connects later, so that takedowns arrive even if Temporal is down from the start.
	observer *workers.Observer
	lazy     client.Client
}

func (a *app) work(ctx context.Context, loads int, address string) error {
	if loads < 1 {
		return fault.Config.Errorf("--loads must be at least 1")
	}
	reloads := watch.Config(a.configPath)
	defer reloads.Stop()
	cfg, err := config.Load(a.configPath)
	if err != nil {
		return err
	}
	log := slog.New(telemetry.Logs(a.stderr)).With("site", cfg.Site)
	w := &workerProcess{name: workers.NewName()}
	w.reloader = reloader{app: a, log: log, configure: w.configure}
	first, err := w.open(ctx, cfg)
	if err != nil {
		return err
	}
	w.current = first
	defer w.close()

	options, err := a.temporalOptions(ctx, first.site, log.Handler())
	if err != nil {
		return err
	}
	t, stopTelemetry, err := export(ctx, cfg.Site, w.poll, "feeder-worker", address, log)
	if err != nil {
		return err
	}
	defer stopTelemetry()
	if w.observer, err = workers.Observe(t, cfg.Site, cfg.Names(), log); err != nil {
		return err
	}
	options.Interceptors = append(options.Interceptors, w.observer)
	if w.lazy, err = client.NewLazyClient(options); err != nil {
		return err
	}
	defer w.lazy.Close()
	stop := w.follow(ctx, reloads)
	defer stop()
	return w.takeTasks(ctx, first.site, options, loads)
}

func (w *workerProcess) configure(ctx context.Context, g *generation) error {
	if err := g.complete(); err != nil {
		return err
	}
	pipelines, err := g.outlines(nil)
	for _, p := range pipelines {
		_, failure := g.stores.Of(ctx, p)
		err = errors.Join(err, failure)
	}
	if err != nil {
		return err
	}
	gateOf := func(p spec.Pipeline) stores.Gate { return w.gate(g.site, p) }
	bridges, err := workers.NewBridges(ctx, g.Site, pipelines, g.stores, gateOf, w.log)
	g.jobs = append(g.jobs,
		func(context.Context) { w.observer.SetPipelines(g.Names()) },
		func(ctx context.Context) { bridges.Run(ctx, w.lazy) },
		func(ctx context.Context) { g.servers().Report(ctx, w.name, w.refusal) },
		w.watch(g, true),
	)
	return err
}

// gate looks for the client only when it is asked, as the first config is configured before there is one.
func (w *workerProcess) gate(s site, p spec.Pipeline) stores.Gate {
	gate := &servers.Gate{Site: s.servers(), Pipeline: p}
	return func(ctx context.Context) error {
		gate.Witness = starters.NewNotes(w.lazy, s.Config)
		return gate.Check(ctx)
	}
}

func (w *workerProcess) takeTasks(ctx context.Context, s site, options client.Options, loads int) error {
	pipelines, err := s.outlines(nil)
	if err != nil {
		return err
	}
	options.Identity = w.name
	temporal, err := dialTemporal(ctx, options)
	hasTopic := slices.ContainsFunc(pipelines, func(p spec.Pipeline) bool { return p.Topic().Name != "" })
	for ; err != nil && hasTopic; temporal, err = dialTemporal(ctx, options) {
		w.log.Warn("only consuming", "reason", err)
		if !consumer.Pause(ctx, redial) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	defer temporal.Close()
	worker, err := workers.StartWith(temporal, workflows.TaskQueue(s.Site), step.Env{Config: s.Config, Latest: w.env}, loads)
	if err != nil {
		return err
	}
	defer w.log.Info("stopped")
	defer worker.Stop()
	if worker.Unsearchable != nil {
		w.log.Warn(worker.Unsearchable.Error())
	}
	w.log.Info("working", "task_queue", workflows.TaskQueue(s.Site), "pipelines", len(pipelines), "worker", w.name)
	<-ctx.Done()
	return nil
}

func (w *workerProcess) env() (_ step.Env, release func()) {
	g, release := w.acquire()
	return step.Env{Config: g.Config, Stores: g.stores}, release
}

// complete fails if a variable that a worker needs is not set.
func (s site) complete() error {
	if unset := s.Unset(); len(unset) > 0 {
		return fault.Config.Errorf("%w", unset)
	}
	return nil
}
