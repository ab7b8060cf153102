package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"feeder/console"
	"feeder/internal/fault"
	"feeder/internal/ops/status"
	"feeder/internal/telemetry"
	"feeder/serving/listen"
	"feeder/serving/peers"
)

func (a *app) consoleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "console",
		Short: "Serve a read-only web page of alerts, pipelines, runs and serving",
		Long: `Prints the console's address, and runs until it is stopped. It needs no worker, and also serves /metrics and /healthz.
The console has no login. If other machines can reach it, put it behind a proxy that has one.
The config is read once, at the start.`,
		Args: cobra.NoArgs,
	}
	address := command.Flags().String("listen", console.DefaultAddress, "the `address` to listen on; a port alone means loopback")
	serving := command.Flags().String("serving", "", "the base `URL` of feeder-serve (default: monitor.serving)")
	command.RunE = a.withSite(func(ctx context.Context, s site, _ []string) error {
		return a.console(ctx, s, *address, cmp.Or(*serving, s.Monitor().Serving))
	})
	return command
}

func (a *app) console(ctx context.Context, s site, address, serving string) (err error) {
	page := &console.Console{Log: slog.New(telemetry.Logs(a.stderr)).With("site", s.Site)}
	if _, err := s.outlines(nil); err != nil {
		return err
	}
	if serving != "" {
		if page.Serving, err = s.servingAt(serving); err != nil {
			return err
		}
	}
	listener, link, err := listen.Open(ctx, address, nil)
	if err != nil {
		return err
	}
	defer listener.Close()
	watched, unwatch, err := a.observe(ctx, s)
	if err != nil {
		return err
	}
	defer unwatch()
	poll := func(ctx context.Context) []status.Pipeline { return watched.Poll(ctx) }
	t, stopTelemetry, err := export(ctx, s.Site, poll, "feeder-console", "", page.Log)
	if err != nil {
		return err
	}
	defer stopTelemetry()
	page.Site, page.Metrics = watched, t.Handler()

	var sampling sync.WaitGroup
	defer sampling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if page.Serving != nil {
		sampling.Go(func() { page.Serving.Watch(ctx) })
	}
	if !console.IsLoopback(listener.Addr().String()) {
		page.Log.Warn("the console has no login: whoever can reach it sees dead letters and any user's recommendations")
	}
	if err := show(a, map[string]string{"url": link}, func(out io.Writer) { fmt.Fprintln(out, link) }); err != nil {
		return err
	}
	return listen.Serve(ctx, listener, page.Handler(listener.Addr()), page.Log)
}

func (s site) servingAt(address string) (*console.Serving, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil, fault.Config.Errorf("--serving takes a URL such as http://host:8080, with no user, password or query")
	}
	settings, err := s.Serving()
	if err != nil {
		return nil, err
	}
	secure, err := settings.Peers.TLS.Config()
	if err != nil {
		return nil, err
	}
	// The admin token is sent only where explaining needs it.
	token := settings.Token
	if !settings.AdminToken.IsZero() && !settings.Explain {
		token = settings.AdminToken
	}
	return &console.Serving{URL: address, Token: token, Scenes: slices.Sorted(maps.Keys(settings.Scenes)), Client: peers.Client(secure)}, nil
}
