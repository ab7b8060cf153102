// Package listen runs an HTTP server's command: it opens, serves and drains the port.
package listen

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"feeder/internal/buildinfo"
	"feeder/internal/fault"
)

const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	writeTimeout  = 30 * time.Second
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 10 * time.Second
)

// Open listens on address, with TLS unless secure is nil. A port alone means loopback.
func Open(ctx context.Context, address string, secure *tls.Config) (l net.Listener, url string, err error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	if _, err := net.ResolveTCPAddr("tcp", address); err != nil {
		return nil, "", fault.Config.Errorf("--listen takes HOST:PORT or a port: %w", err)
	}
	if l, err = new(net.ListenConfig).Listen(ctx, "tcp", address); err != nil {
		return nil, "", fmt.Errorf("%w (see: --listen)", err)
	}
	if secure != nil {
		return tls.NewListener(l, secure), "https://" + l.Addr().String(), nil
	}
	return l, "http://" + l.Addr().String(), nil
}

// Serve answers on l until ctx ends, and then gives the requests in hand ten seconds to finish.
// Their contexts do not end with ctx.
func Serve(ctx context.Context, l net.Listener, h http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           timeWrites(h, writeTimeout),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(drain); err != nil {
		return fmt.Errorf("requests still in hand %s after the signal to stop were cut off: %w", drainTimeout, err)
	}
	return nil
}

// Main runs a server's command, unless its arguments are wrong or ask for the help or the version. It returns the exit code.
func Main(flags *pflag.FlagSet, about string, args []string, stderr io.Writer, run func() error) int {
	flags.SetOutput(stderr)
	version := flags.Bool("version", false, "show which build this is")
	help := flags.BoolP("help", "h", false, "show this help")

	err := flags.Parse(args)
	switch {
	case err != nil:
		err = fault.Config.Errorf("%w (see: %s --help)", err, flags.Name())
	case *help:
		fmt.Fprintf(stderr, "%s\n\nUsage:\n  %s [flags]\n\nFlags:\n%s", about, flags.Name(), flags.FlagUsages())
	case *version:
		fmt.Fprintln(stderr, flags.Name(), buildinfo.Current())
	case flags.NArg() > 0:
		err = fault.Config.Errorf("unexpected argument %q (see: %s --help)", flags.Arg(0), flags.Name())
	default:
		err = run()
	}
	return exit(err, stderr)
}

// exit prints err and returns the exit code: 0 for none, 2 for a mistake in the config or the flags, else 1.
func exit(err error, stderr io.Writer) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, err)
	if fault.KindOf(err) == fault.Config {
		return 2
	}
	return 1
}
