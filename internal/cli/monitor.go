package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/internal/config"
	"feeder/internal/config/watch"
	"feeder/internal/featureapi"
	"feeder/internal/localstack"
	"feeder/internal/ops/monitor"
	"feeder/internal/ops/notify"
	"feeder/internal/telemetry"
	"feeder/serving/peers"
	"feeder/starters"
)

func (a *app) monitorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "monitor",
		Short: "Watch the pipelines and send their alerts, until stopped",
		Long: `Every worker sends alerts too. Run a monitor on another host, so that you get alerts when all workers are down.
The monitor needs none of the sources' variables, and keeps running while Temporal or Redis is down.
It reloads the config when the file changes, and on SIGHUP.`,
		Args: cobra.NoArgs,
	}
	address := command.Flags().String("listen", "", "serve /metrics and /healthz on `HOST:PORT`; a port alone means loopback")
	command.RunE = func(command *cobra.Command, _ []string) error { return a.monitor(command.Context(), *address) }
	return command
}

func (a *app) monitor(ctx context.Context, address string) error {
	reloads := watch.Config(a.configPath)
	defer reloads.Stop()
	cfg, err := config.Load(a.configPath)
	if err != nil {
		return err
	}
	log := slog.New(telemetry.Logs(a.stderr)).With("site", cfg.Site)
	r := &reloader{app: a, log: log}
	r.configure = func(ctx context.Context, g *generation) error {
		g.jobs = append(g.jobs, r.watch(g, false))
		if _, err := g.outlines(nil); err != nil {
			return err
		}
		for _, name := range g.Names() {
			if _, err := g.stores.Ledger(ctx, name); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
	if r.current, err = r.open(ctx, cfg); err != nil {
		return err
	}
	defer r.close()
	receivers := len(r.current.watcher.Receivers)
	if receivers == 0 {
		log.Warn("alerts are only logged (see: monitor.receivers)")
	}
	_, stopTelemetry, err := export(ctx, cfg.Site, r.poll, "feeder-monitor", address, log)
	if err != nil {
		return err
	}
	defer stopTelemetry()
	stop := r.follow(ctx, reloads)
	defer stop()
	log.Info("watching", "pipelines", len(cfg.Names()), "receivers", receivers)
	<-ctx.Done()
	return nil
}

func (s site) watcher(watched *monitor.Site, log *slog.Logger) (monitor.Watcher, error) {
	w := monitor.Watcher{Site: watched, Log: log}
	receivers, err := s.Receivers()
	if err != nil {
		return w, err
	}
	for _, settings := range receivers {
		receiver, err := notify.New(settings)
		if err != nil {
			return w, err
		}
		w.Receivers = append(w.Receivers, receiver)
	}
	if address := s.Monitor().Serving; address != "" {
		settings, err := s.Serving()
		if err != nil {
			return w, err
		}
		secure, err := settings.Peers.TLS.Config()
		if err != nil {
			return w, err
		}
		w.Serving = &featureapi.Client{URL: address, Token: settings.Token.Reveal(), HTTP: peers.Client(secure)}
	}
	return w, nil
}

// observe returns a view of the site that works while Temporal is down. It also gives the stores their witness.
func (a *app) observe(ctx context.Context, s site) (_ *monitor.Site, closeClient func(), _ error) {
	watched := &monitor.Site{Config: s.Config, Stores: s.stores, TemporalUI: s.Monitor().TemporalUI}
	if !s.HasTemporal() {
		return watched, func() {}, nil
	}
	options, err := a.temporalOptions(ctx, s, slog.DiscardHandler)
	if err != nil {
		return nil, nil, err
	}
	lazy, err := client.NewLazyClient(options)
	if err != nil {
		return nil, nil, err
	}
	s.stores.SetWitness(starters.NewNotes(lazy, s.Config))
	watched.Temporal = starters.Starter{Client: lazy, Site: s.Site}
	if settings, _ := s.Temporal(); settings.Local && watched.TemporalUI == "" {
		watched.TemporalUI = localUI(ctx)
	}
	return watched, lazy.Close, nil
}

// localUI is empty if the local stack cannot tell, which only costs the links.
func localUI(ctx context.Context) string {
	local, err := localstack.Default(nil)
	if err != nil {
		return ""
	}
	statuses, _ := local.Status(ctx, localstack.Temporal)
	if len(statuses) == 0 {
		return ""
	}
	return statuses[0].UI
}
