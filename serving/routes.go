package serving

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"feeder/internal/featureapi"
	"feeder/internal/kind/rule"
	"feeder/internal/store/featureserver"
	"feeder/internal/telemetry"
	"feeder/serving/api"
	"feeder/serving/fallback"
	"feeder/serving/feast"
	"feeder/serving/memory"
	"feeder/serving/recall"
	"feeder/serving/rpc"
)

// ServeHTTP answers under the config that is in force.
func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	s.current.Load().handler.ServeHTTP(w, request)
}

// access says who may use a route.
type access int

const (
	anyone access = iota
	clients
	operators
)

// route is a path, and its handler for each method.
type route struct {
	path    string
	access  access
	methods methods
}

// methods stands in for ServeMux's own patterns, which refuse a wrong method in plain text, and before the token is checked.
type methods map[string]http.HandlerFunc

func get(h http.HandlerFunc) methods  { return methods{http.MethodGet: h, http.MethodHead: h} }
func post(h http.HandlerFunc) methods { return methods{http.MethodPost: h} }

func (s *Server) routes(ctx context.Context, r *runtime) (http.Handler, error) {
	mux := http.NewServeMux()
	ready := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }
	routes := []route{
		{"/healthz", anyone, get(ready)},
		{"/metrics", anyone, get(s.telemetry.Handler().ServeHTTP)},
		{"/v1/admin/reload", operators, post(s.reload)},
		{"/v1/admin/flush", operators, post(r.flush)},
	}
	warm := route{rpc.WarmPath, clients, post(rpc.ServeWarm(r.reader, r.Cache.Warm))}
	switch s.role {
	case Candidates:
		candidates := rpc.ServeCandidates(recall.Local{Reader: r.reader}, r.Deadline)
		routes = append(routes, warm, route{rpc.RecallPath, clients, post(candidates)})
	case Ranker:
		routes = append(routes, warm, route{rpc.RankPath, clients, post(rpc.ServeRanker(r.reader, r.rankers, r.Deadline))})
	default:
		features, err := s.openFeatures(ctx, r)
		if err != nil {
			return nil, err
		}
		if features.publishing != nil {
			mux.Handle(featureserver.Path, s.measured(featureserver.Path, s.memory.Bodies(memory.Binary, features.publishing)))
		}
		// A process that can recommend stays ready while its stores are down, as it can do without them.
		ready = features.ready
		if len(r.Scenes) > 0 {
			ready = r.readyToRecommend
		}
		feed := s.feed(r).ServeHTTP
		routes = append(routes,
			route{api.Path, clients, post(s.recommend(r))},
			route{featureapi.Path, clients, post(features.answer)},
			route{feast.Path, clients, post(features.feast().ServeHTTP)},
			route{fallback.ListsPath, clients, get(feed)},
			route{fallback.RulesPath, clients, get(feed)},
			route{"/v1/admin/step", operators, methods{http.MethodGet: s.step, http.MethodPut: s.forceStep}},
		)
	}
	weight := memory.JSON
	if s.role == Candidates || s.role == Ranker {
		weight = memory.Binary
	}
	for _, route := range append(routes, route{"/readyz", anyone, get(ready)}) {
		mux.Handle(route.path, s.measured(route.path, s.memory.Bodies(weight, r.admit(route))))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, fmt.Sprintf("path: a process in the role %s has no such route", s.role))
	})
	return mux, nil
}

func (s *Server) feed(r *runtime) http.Handler {
	var rules func() *rule.Set
	if r.watcher != nil {
		rules = r.rules
	}
	// Long polls end at a reload too, so that none goes on watching rules that are no longer followed.
	ctx, cancel := context.WithCancel(r.work)
	stop := context.AfterFunc(s.drain, cancel)
	context.AfterFunc(ctx, func() { stop() })
	return fallback.NewFeed(ctx, r.cfg.Site, func() *fallback.Lists { return r.funnel.Fallback.Snapshot().Lists }, rules)
}

// admit checks the method and the token.
func (r *runtime) admit(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		operator := r.isOperator(request)
		switch handler := route.methods[request.Method]; {
		case route.access == operators && r.AdminToken.IsZero():
			refuse(w, http.StatusForbidden, "Authorization: this route is off (see: serving.admin_token)")
		case route.access == operators && !operator,
			route.access == clients && !operator && !r.Token.IsZero() && !api.Authorized(request, r.Token.Reveal()):
			refuse(w, http.StatusUnauthorized, "Authorization: the bearer token is missing or wrong")
		case handler == nil:
			allowed := strings.Join(slices.Sorted(maps.Keys(route.methods)), ", ")
			w.Header().Set("Allow", allowed)
			refuse(w, http.StatusMethodNotAllowed, "use "+allowed)
		default:
			handler.ServeHTTP(w, request)
		}
	}
}

func (r *runtime) isOperator(request *http.Request) bool {
	return api.Authorized(request, r.AdminToken.Reveal())
}

// measured times a route, and continues its caller's trace. Only a client's request starts one: not a scrape, nor a long poll.
func (s *Server) measured(path string, next http.Handler) http.HandlerFunc {
	record := s.metrics.Route(path)
	startsTrace := path == api.Path || path == featureapi.Path || path == feast.Path
	return func(w http.ResponseWriter, request *http.Request) {
		ctx := otel.GetTextMapPropagator().Extract(request.Context(), propagation.HeaderCarrier(request.Header))
		span := trace.SpanFromContext(ctx)
		if startsTrace || span.SpanContext().IsValid() {
			ctx, span = s.telemetry.Tracer().Start(ctx, path, trace.WithSpanKind(trace.SpanKindServer))
		}
		defer span.End()
		ctx, total := telemetry.TraceCalls(ctx, telemetry.CallSpans)
		defer total()
		began, recorder := time.Now(), &statusRecorder{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(recorder, request.WithContext(ctx))
		record(ctx, recorder.status, time.Since(began))
		if span.IsRecording() {
			span.SetAttributes(attribute.String("feeder.role", string(s.role)), attribute.Int("http.response.status_code", recorder.status))
			if recorder.status >= http.StatusInternalServerError {
				telemetry.Fail(span, strconv.Itoa(recorder.status))
			}
		}
	}
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func refuse(w http.ResponseWriter, status int, message string) {
	api.Refuse(w, &api.Problem{Status: status, Message: message})
}
