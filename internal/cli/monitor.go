package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/internal/monitor"
	"feeder/internal/stack"
)

func (a *app) monitorCommand() *cobra.Command { return &cobra.Command{Use: "monitor"} }

func (a *app) startMonitor(context.Context, site, client.Client, *slog.Logger) (stop func(), err error) {
	return func() {}, nil
}

// observe returns a view of the site that works while Temporal is down.
func (a *app) observe(ctx context.Context, s site) (_ *monitor.Site, closeClient func(), _ error) {
	if !s.HasTemporal() {
		return a.watched(ctx, s, nil), func() {}, nil
	}
	options, err := a.temporalOptions(ctx, s, slog.DiscardHandler)
	if err != nil {
		return nil, nil, err
	}
	lazy, err := client.NewLazyClient(options)
	if err != nil {
		return nil, nil, err
	}
	return a.watched(ctx, s, lazy), lazy.Close, nil
}

func (a *app) watched(ctx context.Context, s site, temporal client.Client) *monitor.Site {
	watched := &monitor.Site{Config: s.Config, Stores: s.stores, TemporalUI: s.Monitor().TemporalUI}
	if temporal != nil {
		watched.Temporal = a.starter(temporal, s, "monitor")
	}
	if settings, _ := s.Temporal(); settings.Local && watched.TemporalUI == "" {
		watched.TemporalUI = localUI(ctx)
	}
	return watched
}

// localUI is empty if the local stack cannot tell, which only costs the links.
func localUI(ctx context.Context) string {
	local, err := stack.Default(nil)
	if err != nil {
		return ""
	}
	statuses, _ := local.Status(ctx, stack.Temporal)
	if len(statuses) == 0 {
		return ""
	}
	return statuses[0].UI
}
