// Package serving answers clients from what has been published. It needs neither Temporal nor a worker.
package serving

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"feeder/internal/config"
	"feeder/internal/telemetry"
	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/serving/ladder"
	"feeder/serving/listen"
	"feeder/serving/memory"
	"feeder/serving/metrics"
	"feeder/serving/page"
	"feeder/serving/rpc"
)

const (
	readTimeout = 5 * time.Second
	// grace is how long what a reload has replaced stays open for the requests in hand.
	grace = 30 * time.Second
)

// Role is the part of the work that a process does.
type Role string

// The roles.
const (
	All        Role = "all"
	Blender    Role = "blender"
	Candidates Role = "candidates"
	Ranker     Role = "ranker"
)

// Server serves a config's pipelines.
type Server struct {
	// life ends at Close, and drain as soon as the server is told to stop.
	life, drain       context.Context
	close, beginDrain context.CancelFunc

	role      Role
	log       *slog.Logger
	stderr    io.Writer
	telemetry *telemetry.Telemetry
	metrics   *metrics.Metrics
	// ladder, memory and ownSigner outlast a reload. ownSigner is for a config with no key.
	ladder    ladder.Ladder
	memory    memory.Budget
	ownSigner *page.Signer

	reloading sync.Mutex
	current   atomic.Pointer[runtime]
	replaced  sync.WaitGroup
}

// New opens the stores that cfg publishes to. They need not be up, nor hold anything yet. The caller must Close the server.
func New(ctx context.Context, cfg *config.Config, role Role, stderr io.Writer) (s *Server, err error) {
	s = &Server{role: role, stderr: stderr, log: slog.New(telemetry.Logs(stderr)).With("site", cfg.Site), ownSigner: page.NewSigner(nil)}
	if s.telemetry, err = telemetry.New(ctx, "feeder-serve"); err != nil {
		return nil, err
	}
	s.life, s.close = context.WithCancel(context.WithoutCancel(ctx))
	s.drain, s.beginDrain = context.WithCancel(s.life)
	s.metrics, err = metrics.New(s.telemetry.Meter(), s.state)
	if err = cmp.Or(err, s.apply(ctx, cfg)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Reload reads the config again, and applies all of it or, with an error, none.
func (s *Server) Reload(ctx context.Context) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.life.Err() != nil {
		return errors.New("the server is closed")
	}
	cfg, err := config.Load(s.current.Load().cfg.Path)
	if err == nil {
		err = s.apply(ctx, cfg)
	}
	s.metrics.Reloaded(err == nil)
	if err != nil {
		s.log.Error("the config was not reloaded, and the old one stays in force", "error", err)
		return err
	}
	s.log.Info("the config was reloaded")
	return nil
}

func (s *Server) apply(ctx context.Context, cfg *config.Config) error {
	old := s.current.Load()
	next, err := s.build(ctx, cfg, old)
	if err != nil {
		return err
	}
	next.reader.WarmElsewhere(func(ctx context.Context, ref data.Ref) { rpc.Warm(ctx, next.peers, ref) })
	s.ladder.Limit(next.Limits.Requests, next.Limits.Rate)
	// A step that was forced over HTTP stands until the config has something new to say.
	if old == nil || old.Step != next.Step {
		s.ladder.Force(api.Step(next.Step))
	}
	s.current.Store(next)
	if old != nil {
		old.retire()
		s.replaced.Go(func() {
			select {
			case <-time.After(grace):
			case <-s.life.Done():
			}
			old.stop(next)
		})
	}
	return nil
}

// TLS returns the settings to listen with, which follow reloads, or nil.
func (s *Server) TLS() *tls.Config {
	if s.current.Load().tls == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.current.Load().tls, nil }}
}

// Serve answers on listener until ctx ends, and then lets the requests in hand finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, s.beginDrain)()
	return listen.Serve(ctx, listener, s, s.log)
}

// Close saves the rules, and closes the connections.
func (s *Server) Close() {
	s.close()
	// A reload in hand would leave open what it builds.
	s.reloading.Lock()
	defer s.reloading.Unlock()
	s.replaced.Wait()
	if r := s.current.Load(); r != nil {
		r.stop(nil)
	}
	s.telemetry.Close(s.log)
}

func (s *Server) state() metrics.State {
	state := metrics.State{Ladder: s.ladder.State()}
	r := s.current.Load()
	if r == nil {
		return state
	}
	state.Caches, state.Versions, state.Rules = r.reader.Caches(), r.reader.Pinned(), r.rules()
	state.Guards = append(r.reader.Guards(), r.rankers.Guards()...)
	for _, group := range r.peers {
		state.Guards = append(state.Guards, group.Stats()...)
	}
	if r.funnel != nil {
		state.Shares, state.Lists = r.funnel.Shares(), r.funnel.Fallback.Snapshot().Lists
	}
	return state
}
