package serving

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"feeder/internal/featureapi"
	"feeder/internal/run/dataset"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/featureserver"
	"feeder/serving/api"
	"feeder/serving/feast"
	"feeder/serving/memory"
)

const (
	maxRequestBytes = 1 << 20
	maxKeys         = 10_000
)

// featureServer answers reads of features by key, straight from the stores, and takes publishes.
type featureServer struct {
	log    *slog.Logger
	memory *memory.Budget
	// names lists the pipelines that have versions, and features those of that kind, in the config's order.
	names, features []string
	pipelines       map[string]pipeline
	// publishing is nil unless a token is configured.
	publishing *featureserver.Handler
}

type pipeline struct {
	spec.Pipeline
	store stores.Pipeline
}

func (s *Server) openFeatures(ctx context.Context, r *runtime) (*featureServer, error) {
	f := &featureServer{log: s.log, memory: &s.memory, pipelines: map[string]pipeline{}}
	token, err := r.cfg.PublishToken()
	if err != nil {
		return nil, err
	}
	if !token.IsZero() {
		f.publishing = featureserver.NewHandler(r.cfg.Site, token.Reveal(), s.log)
	}
	for _, p := range r.pipelines {
		if !p.Kind.Versioned() {
			continue
		}
		target, err := r.stores.Target(ctx, p)
		if err != nil {
			return nil, err
		}
		f.names, f.pipelines[p.Name] = append(f.names, p.Name), pipeline{p, target}
		// A target behind a feature server is not passed on, as that server may be this one.
		if f.publishing != nil && target.Features != nil && !r.cfg.IsFeatureServer(p.Target.Connection) {
			f.publishing.Offer(p.Kind, p.Target.Name, target.Features)
		}
		if p.Kind == spec.Features {
			f.features = append(f.features, p.Name)
		}
	}
	return f, nil
}

func (s *featureServer) feast() http.Handler {
	return feast.Handler(func(name string) (feast.View, bool) {
		p := s.pipelines[name]
		return feast.View{Pipeline: p.Pipeline, Store: p.store.Features}, p.Kind == spec.Features
	}, s.features, s.memory, s.log)
}

// ready does not ask for a live version: a first publish is confirmed through a ready server.
func (s *featureServer) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	for _, name := range s.names {
		if _, err := s.pipelines[name].store.Versions.Live(ctx); err != nil && !errors.Is(err, dataset.ErrNothingLive) {
			s.unavailable(r.Context(), w, name, err)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

// unavailable keeps a store's address and errors in the log, away from clients.
func (s *featureServer) unavailable(ctx context.Context, w http.ResponseWriter, pipeline string, err error) {
	s.log.ErrorContext(ctx, "read failed", "pipeline", pipeline, "error", err)
	refuse(w, http.StatusServiceUnavailable, pipeline+": the feature store cannot be read")
}

func (s *featureServer) answer(w http.ResponseWriter, r *http.Request) {
	request, status, err := decodeRequest(w, r)
	if err != nil {
		refuse(w, status, err.Error())
		return
	}
	name := request.Pipeline
	if name == "" && len(s.features) == 1 {
		name = s.features[0]
	}
	p, ok := s.pipelines[name]
	if name == "" {
		refuse(w, http.StatusBadRequest, "pipeline: name one of "+strings.Join(s.names, ", "))
		return
	}
	if !ok {
		refuse(w, http.StatusNotFound, fmt.Sprintf("pipeline: %q is not one of %s", name, strings.Join(s.names, ", ")))
		return
	}
	keys := make([]string, len(request.Keys))
	for i, key := range request.Keys {
		keys[i] = string(key)
	}

	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	claim := s.memory.Claim()
	defer claim.Release()
	err = featureapi.Write(ctx, claim, p.Pipeline, p.store.Versions, keys, claim.TakeRows)
	switch problem, refused := errors.AsType[*api.Problem](err); {
	case refused:
		api.Refuse(w, problem)
	case errors.Is(err, dataset.ErrNothingLive):
		refuse(w, http.StatusServiceUnavailable, name+": "+err.Error())
	case err != nil:
		s.unavailable(r.Context(), w, name, err)
	default:
		claim.Send(w)
	}
}

func decodeRequest(w http.ResponseWriter, r *http.Request) (request featureapi.Request, status int, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is over %d bytes", maxRequestBytes)
	}
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		return request, problem.Status, problem
	}
	const example = `send an object such as {"pipeline":"users","keys":["7"]}`
	switch mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); {
	case ok && mistyped.Field != "":
		err = fmt.Errorf("%s: cannot be a JSON %s; %s", mistyped.Field, mistyped.Value, example)
	case ok || err == nil && decoder.More():
		err = errors.New(example)
	case err != nil:
		err = fmt.Errorf("%w; %s", err, example)
	case request.Keys == nil:
		err = errors.New("keys: is missing; " + example)
	case len(request.Keys) > maxKeys:
		err = fmt.Errorf("keys: has %d entries, and the limit is %d", len(request.Keys), maxKeys)
	}
	return request, http.StatusBadRequest, err
}
