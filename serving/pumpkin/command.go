package pumpkin

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"feeder/internal/config"
	"feeder/internal/config/watch"
	"feeder/internal/fault"
	"feeder/internal/telemetry"
	"feeder/serving/listen"
)

const defaultUpstream = "http://127.0.0.1:8080"

type options struct {
	config, listen, state string
	upstreams             []string
}

// Main is the feeder-pumpkin command. It serves until ctx ends, and returns the exit code.
func Main(ctx context.Context, args []string, stderr io.Writer) int {
	var o options
	flags := pflag.NewFlagSet("feeder-pumpkin", pflag.ContinueOnError)
	flags.StringVarP(&o.config, "config", "c", "feeder.yaml", "the config `file`, which is reloaded on SIGHUP and when it changes")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8000", "the `address` to listen on; a port alone means loopback")
	flags.StringSliceVar(&o.upstreams, "upstream", nil,
		"the `URL` of a feeder-serve; repeat it for replicas (default: serving.peers.blender, or "+defaultUpstream+")")
	flags.StringVar(&o.state, "state", "", "the `directory` that keeps the lists and rules (default: serving.state)")
	return listen.Main(flags, "Forwards to feeder-serve, and answers from saved lists when that fails.", args, stderr, func() error {
		return run(ctx, o, slog.New(telemetry.Logs(stderr)))
	})
}

func run(ctx context.Context, o options, log *slog.Logger) error {
	reloads := watch.Config(o.config)
	defer reloads.Stop()
	s, err := readSettings(o)
	if err != nil {
		return err
	}
	t, err := telemetry.New(ctx, "feeder-pumpkin")
	if err != nil {
		return err
	}
	log = log.With("site", s.site)
	defer t.Close(log)
	p, err := newProcess(ctx, s, t, log)
	if err != nil {
		return err
	}
	defer p.close()
	listener, address, err := listen.Open(ctx, o.listen, p.listenTLS())
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { reloads.Run(ctx, func() { p.reload(ctx, o) }) })
	log.Info("serving", "url", address)
	return listen.Serve(ctx, listener, p, log)
}

// settings is the config and the flags together.
type settings struct {
	config.Serving
	site      string
	upstreams []string
	pipelines []string
	// described is false for a config with no pipelines, which cannot tell whether the site has rules or authors.
	described            bool
	serverTLS, clientTLS *tls.Config
}

func readSettings(o options) (s settings, err error) {
	cfg, err := config.Load(o.config)
	if err != nil {
		return s, err
	}
	if s.Serving, err = cfg.Serving(); err != nil {
		return s, err
	}
	s.site, s.pipelines, s.described = cfg.Site, cfg.Names(), len(cfg.Names()) > 0
	if o.state != "" {
		s.State = o.state
	}
	if s.upstreams, err = chooseUpstreams(o.upstreams, s.Peers.Blender); err != nil {
		return s, err
	}
	if s.TLS != nil {
		if s.serverTLS, err = s.TLS.Config(); err != nil {
			return s, err
		}
	}
	if s.Peers.TLS != nil {
		s.clientTLS, err = s.Peers.TLS.Config()
	}
	return s, err
}

func chooseUpstreams(flagged, configured []string) (urls []string, err error) {
	for _, text := range flagged {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?#") {
			// The text is not shown, as it may hold a password.
			return nil, fault.Config.Errorf("--upstream takes a URL such as %s, with no user, password or query", defaultUpstream)
		}
		urls = append(urls, strings.TrimRight(text, "/"))
	}
	switch {
	case len(urls) > 0:
		return urls, nil
	case len(configured) > 0:
		return configured, nil
	default:
		return []string{defaultUpstream}, nil
	}
}
