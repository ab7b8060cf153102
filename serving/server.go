// Package serving answers clients from what has been published. It needs neither Temporal nor a worker.
package serving

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"feeder/internal/config"
	"feeder/internal/dataset"
	"feeder/internal/featureapi"
	"feeder/internal/features/remote"
	"feeder/internal/spec"
	"feeder/internal/stores"
)

const (
	readTimeout  = 5 * time.Second
	drainTimeout = 10 * time.Second
)

// Server serves a config's pipelines.
type Server struct {
	log *slog.Logger
	// names lists the pipelines that have versions, in the config's order.
	names     []string
	pipelines map[string]pipeline
	// usual is the pipeline of a request that names none, if there is one that it must mean.
	usual string
	// publishing is nil unless a token is configured.
	publishing *remote.Handler
}

type pipeline struct {
	spec.Pipeline
	view dataset.View
}

// New opens the stores that cfg publishes to. They need not be up, nor hold anything yet.
func New(ctx context.Context, cfg *config.Config, s *stores.Stores, log *slog.Logger) (*Server, error) {
	server := &Server{log: log, pipelines: map[string]pipeline{}}
	token, err := cfg.PublishToken()
	if err != nil {
		return nil, err
	}
	if !token.IsZero() {
		server.publishing = remote.NewHandler(cfg.Site, token.Reveal(), log)
	}
	var features []string
	for _, name := range cfg.Names() {
		p, err := cfg.Outline(name)
		if err != nil {
			return nil, err
		}
		if !p.Kind.Versioned() {
			continue
		}
		target, err := s.Target(ctx, p)
		if err != nil {
			return nil, err
		}
		server.names, server.pipelines[name] = append(server.names, name), pipeline{p, target.Versions}
		// A target behind a feature server is not passed on, as that server may be this one.
		if server.publishing != nil && target.Features != nil && !cfg.IsFeatureServer(p.Target.Connection) {
			server.publishing.Offer(p.Kind, p.Target.Name, target.Features)
		}
		if p.Kind == spec.Features {
			features = append(features, name)
		}
	}
	if len(features) == 1 {
		server.usual = features[0]
	}
	return server, nil
}

// Handler returns the server's routes.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+featureapi.Path, s.features)
	mux.HandleFunc(featureapi.Path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "use POST")
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	if s.publishing != nil {
		mux.Handle(remote.Path, s.publishing)
	}
	return mux
}

// Serve answers on listener until ctx ends, and then lets the requests in hand finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.Handler(), ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	return server.Shutdown(drain)
}

// ready does not ask for a live version: a first publish is confirmed through a ready server.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	for _, name := range s.names {
		if _, err := s.pipelines[name].view.Live(ctx); err != nil && !errors.Is(err, dataset.ErrNothingLive) {
			s.unavailable(w, name, err)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

// unavailable keeps a store's address and errors in the log, away from clients.
func (s *Server) unavailable(w http.ResponseWriter, pipeline string, err error) {
	s.log.Error("read failed", "pipeline", pipeline, "error", err)
	refuse(w, http.StatusServiceUnavailable, pipeline+": the feature store cannot be read")
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, featureapi.Failure{Error: message})
}

func reply[T featureapi.Response | featureapi.Failure](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
