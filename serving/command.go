package serving

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/spf13/pflag"

	"feeder/internal/config"
	"feeder/internal/config/watch"
	"feeder/internal/fault"
	"feeder/serving/listen"
)

// Main is the feeder-serve command. It serves until ctx ends, and returns the exit code.
func Main(ctx context.Context, args []string, stderr io.Writer) int {
	flags := pflag.NewFlagSet("feeder-serve", pflag.ContinueOnError)
	path := flags.StringP("config", "c", "feeder.yaml", "the config `file`, which is reloaded on SIGHUP and when it changes")
	address := flags.String("listen", "127.0.0.1:8080", "the `address` to listen on; a port alone means loopback")
	role := flags.String("role", string(All), "the `part` to run: all, blender, candidates or ranker")
	return listen.Main(flags, "Serves recommendations and features over HTTP.", args, stderr, func() error {
		return run(ctx, *path, *address, Role(*role), stderr)
	})
}

func run(ctx context.Context, path, address string, role Role, stderr io.Writer) error {
	if !slices.Contains([]Role{All, Blender, Candidates, Ranker}, role) {
		return fault.Config.Errorf("--role: %q is not one of all, blender, candidates, ranker", role)
	}
	reloads := watch.Config(path)
	defer reloads.Stop()
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	server, err := New(ctx, cfg, role, stderr)
	if err != nil {
		return err
	}
	defer server.Close()
	listener, url, err := listen.Open(ctx, address, server.TLS())
	if err != nil {
		return err
	}
	server.log.Info("serving", "url", url, "role", role)
	if r := server.current.Load(); r.funnel != nil && len(r.Scenes) > 0 && len(r.PageKeys) == 0 {
		server.log.Warn("page tokens are signed with this process's own key, " +
			"so no other replica, restart or pumpkin takes them (see: serving.page_key)")
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	defer server.beginDrain()
	watching.Go(func() {
		reloads.Run(server.drain, func() { _ = server.Reload(ctx) }) // it logs the outcome
	})
	return server.Serve(ctx, listener)
}
