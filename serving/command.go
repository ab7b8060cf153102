package serving

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"

	"github.com/spf13/pflag"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/stores"
)

// Main is the feeder-serve command. It serves until ctx ends, and returns the exit code.
func Main(ctx context.Context, args []string, stderr io.Writer) int {
	flags := pflag.NewFlagSet("feeder-serve", pflag.ContinueOnError)
	flags.SetOutput(stderr)
	path := flags.StringP("config", "c", "feeder.yaml", "the config `file`")
	listen := flags.String("listen", "127.0.0.1:8080", "the `address` to listen on; a port alone means loopback")
	help := flags.BoolP("help", "h", false, "show this help")

	err := flags.Parse(args)
	switch {
	case err != nil:
		err = fault.Config.Errorf("%w (see: feeder-serve --help)", err)
	case *help:
		fmt.Fprint(stderr, "Serves published features over HTTP.\n\nUsage:\n  feeder-serve [flags]\n\nFlags:\n"+flags.FlagUsages())
	case flags.NArg() > 0:
		err = fault.Config.Errorf("unexpected argument %q (see: feeder-serve --help)", flags.Arg(0))
	default:
		err = run(ctx, *path, *listen, stderr)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, err)
	if fault.KindOf(err) == fault.Config {
		return 2
	}
	return 1
}

func run(ctx context.Context, path, listen string, stderr io.Writer) error {
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	s := stores.Open(cfg, stderr)
	defer s.Close()
	log := slog.New(slog.NewTextHandler(stderr, nil))
	server, err := New(ctx, cfg, s, log)
	if err != nil {
		return err
	}
	if port := strings.TrimPrefix(listen, ":"); !strings.Contains(port, ":") {
		listen = "127.0.0.1:" + port
	}
	if _, err := net.ResolveTCPAddr("tcp", listen); err != nil {
		return fault.Config.Errorf("--listen takes HOST:PORT or a port: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return fmt.Errorf("%w (see: --listen)", err)
	}
	log.Info("serving", "url", "http://"+listener.Addr().String(), "site", cfg.Site)
	return server.Serve(ctx, listener)
}
