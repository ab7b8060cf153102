package cli

import (
	"context"
	"log/slog"
	"reflect"
	"sync"

	"feeder/internal/config"
	"feeder/internal/config/watch"
	"feeder/internal/fault"
	"feeder/internal/ops/monitor"
	"feeder/internal/ops/status"
	"feeder/internal/site/stores"
)

// A generation is all that a long-lived command makes of one reading of its config.
type generation struct {
	site
	watcher monitor.Watcher
	// jobs run while it is the current one. Each returns when its context ends.
	jobs []func(context.Context)

	closeClient, stopJobs func()
	// users are the steps and polls that began under it.
	users sync.WaitGroup
}

func (g *generation) start(ctx context.Context) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	for _, job := range g.jobs {
		running.Go(func() { job(ctx) })
	}
	g.stopJobs = func() {
		cancel()
		running.Wait()
	}
}

func (g *generation) close() {
	g.users.Wait()
	g.closeClient()
	_ = g.stores.Close() // nothing is written on closing
}

// A reloader keeps a long-lived command on its latest sound config.
type reloader struct {
	*app
	log *slog.Logger
	// configure checks a generation and adds the command's own jobs to it. It starts nothing.
	configure func(context.Context, *generation) error

	mu      sync.Mutex
	current *generation
	// refused says why the file's latest content is not in use.
	refused string
}

// open does all that can fail, so that a config is taken up whole or not at all.
func (r *reloader) open(ctx context.Context, cfg *config.Config) (*generation, error) {
	g := &generation{site: site{Config: cfg, stores: stores.Open(cfg, r.stderr)}, closeClient: func() {}}
	if err := r.fill(ctx, g); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (r *reloader) fill(ctx context.Context, g *generation) error {
	if err := r.configure(ctx, g); err != nil {
		return err
	}
	if _, err := g.stores.Ledger(ctx, ""); err != nil {
		return err
	}
	watched, closeClient, err := r.observe(ctx, g.site)
	if err != nil {
		return err
	}
	g.closeClient = closeClient
	g.watcher, err = g.site.watcher(watched, r.log)
	return err
}

// watch is the job of a generation's monitor.
func (r *reloader) watch(g *generation, delayed bool) func(context.Context) {
	return func(ctx context.Context) {
		watcher := g.watcher
		watcher.Delayed = delayed
		if err := watcher.Run(ctx); err != nil {
			r.log.Error("the site is not watched", "error", err)
		}
	}
}

// acquire returns the current generation, which stays open until release.
func (r *reloader) acquire() (g *generation, release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current.users.Add(1)
	return r.current, r.current.users.Done
}

func (r *reloader) poll(ctx context.Context) []status.Pipeline {
	g, release := r.acquire()
	defer release()
	return g.watcher.Site.Poll(ctx)
}

func (r *reloader) refusal() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refused
}

// follow runs the current generation's jobs, and reloads when asked to, until stop.
func (r *reloader) follow(ctx context.Context, reloads *watch.Reloads) (stop func()) {
	var following sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	r.current.start(ctx)
	following.Go(func() {
		reloads.Run(ctx, func() { r.reload(ctx) })
		r.current.stopJobs()
	})
	return func() {
		cancel()
		following.Wait()
	}
}

func (r *reloader) reload(ctx context.Context) {
	old := r.current // only this goroutine changes it
	next, err := r.reopen(ctx, old.Config)
	r.mu.Lock()
	if err != nil {
		r.refused = err.Error()
	} else {
		r.current, r.refused = next, ""
	}
	r.mu.Unlock()
	if err != nil {
		r.log.Error("the config was not reloaded, and the old one stays", "error", err)
		return
	}
	old.stopJobs()
	next.start(ctx)
	// A step that is under way ends on the connections that it began with.
	go old.close()
	r.log.Info("reloaded", "pipelines", len(next.Names()))
}

func (r *reloader) reopen(ctx context.Context, old *config.Config) (*generation, error) {
	cfg, err := config.Load(r.configPath)
	if err != nil {
		return nil, err
	}
	// One that is missing differs from one that is there, and configure says whether it is needed.
	before, _ := old.Temporal()
	after, _ := cfg.Temporal()
	if cfg.Site != old.Site || !reflect.DeepEqual(before, after) {
		return nil, fault.Config.Errorf("%s: a change of site, or of the temporal connection, needs a restart", cfg.Path)
	}
	return r.open(ctx, cfg)
}

// close comes after follow has been stopped. It does not wait for a poll that a store keeps hanging.
func (r *reloader) close() {
	r.current.closeClient()
	_ = r.current.stores.Close() // nothing is written on closing
}
