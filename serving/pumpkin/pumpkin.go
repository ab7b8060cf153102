// Package pumpkin is feeder-pumpkin, which forwards to feeder-serve and answers from saved lists when that fails.
// It links no store client.
package pumpkin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"feeder/serving/api"
	"feeder/serving/memory"
	"feeder/serving/page"
	"feeder/serving/peers"
)

const (
	featuresPath    = "/v1/features"
	feastPath       = "/get-online-features"
	featuresTimeout = 6 * time.Second
	// minTimeout is the least time that a replica has before it is held to have failed.
	minTimeout = 100 * time.Millisecond
)

// pumpkin is all that one config makes.
type pumpkin struct {
	settings
	*process
	signer *page.Signer
	// The routes have breakers of their own, so that slow feature reads do not send recommendations to the lists.
	blenders, features *peers.Group
	feed               *http.Client
	routes             http.Handler
}

func newPumpkin(s settings, c *process) *pumpkin {
	p := &pumpkin{
		settings: s, process: c, signer: c.ownSigner, feed: peers.Client(s.clientTLS),
		blenders: peers.New("blender", s.upstreams, s.Token.Reveal(), s.clientTLS, min(minTimeout, s.Pumpkin.Timeout/2), c.log),
		features: peers.New("features", s.upstreams, s.Token.Reveal(), s.clientTLS, time.Second, c.log),
	}
	var keys []string
	for _, key := range s.PageKeys {
		keys = append(keys, key.Reveal())
	}
	if len(keys) > 0 {
		p.signer = page.NewSigner(keys)
	} else {
		c.log.Warn("no serving.page_key: a feed that falls back to the lists may repeat items, and then stays on them")
	}
	p.routes = p.handler()
	return p
}

func (p *pumpkin) disconnect() {
	p.blenders.Close()
	p.features.Close()
	p.feed.CloseIdleConnections()
}

func (p *pumpkin) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(api.Path, p.route("recommend", p.recommend))
	mux.Handle(featuresPath, p.route("features", p.passThrough))
	mux.Handle(feastPath, p.route("features", p.passThrough))
	mux.Handle("GET /metrics", p.telemetry.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if p.rules.Load() == nil {
			api.Refuse(w, errUnready)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return p.memory.Bodies(memory.JSON, mux)
}

var errUnready = &api.Problem{
	Status:  http.StatusServiceUnavailable,
	Message: "rules: the pumpkin has never had them from feeder-serve, so it cannot answer for it",
}

// A handler is given the request's body, writes the answer and says how it came by it.
type handler func(w http.ResponseWriter, r *http.Request, body []byte) outcome

// route checks a request, and traces and counts it.
func (p *pumpkin) route(name string, h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := p.telemetry.Tracer().Start(ctx, "pumpkin "+name, trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		how := refused
		if body, problem := p.admit(w, r); problem != nil {
			api.Refuse(w, problem)
		} else {
			how = h(w, r.WithContext(ctx), body)
		}
		span.SetAttributes(attribute.String("outcome", string(how)))
		p.metrics.answered(ctx, name, how, time.Since(began))
	})
}

func (p *pumpkin) admit(w http.ResponseWriter, r *http.Request) ([]byte, *api.Problem) {
	if !p.Token.IsZero() && !api.Authorized(r, p.Token.Reveal()) && !api.Authorized(r, p.AdminToken.Reveal()) {
		return nil, &api.Problem{Status: http.StatusUnauthorized, Message: "Authorization: send serving.token as a bearer token"}
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, &api.Problem{Status: http.StatusMethodNotAllowed, Message: "method: use POST"}
	}
	return api.ReadBody(w, r)
}

// passThrough is for features, for which there is nothing to fall back on.
func (p *pumpkin) passThrough(w http.ResponseWriter, r *http.Request, body []byte) outcome {
	wait, problem := waitFor(r, featuresTimeout)
	if problem != nil {
		api.Refuse(w, problem)
		return refused
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	call := callFor(r, body)
	call.Lenient = true // one pipeline's store may be down while the others answer
	reply, err := p.features.Do(ctx, call)
	claim := p.memory.Claim()
	defer claim.Release()
	switch {
	case claim.Take(int64(len(reply.Body))) != nil:
		api.Refuse(w, memory.ErrBusy)
	case err == nil:
		return relay(w, reply)
	case errors.Is(err, peers.ErrTooLarge):
		api.Refuse(w, memory.ErrReply)
		return refused
	case reply.Status == http.StatusServiceUnavailable:
		relay(w, reply)
	default:
		api.Refuse(w, &api.Problem{Status: http.StatusServiceUnavailable, Message: "features: feeder-serve does not answer"})
	}
	return unavailable
}

// waitFor returns how long upstream may take: most, or less if the caller's time would otherwise
// leave no room to answer. That room is a fifth of it, up to 100 ms.
func waitFor(r *http.Request, most time.Duration) (time.Duration, *api.Problem) {
	const room = 100 * time.Millisecond
	allowed, problem := api.Timeout(r, most+room)
	if r.Header.Get(api.TimeoutHeader) == "" {
		return most, nil
	}
	return min(most, allowed-min(allowed/5, room)), problem
}

func callFor(r *http.Request, body []byte) peers.Call {
	header := http.Header{"Content-Type": {"application/json"}}
	if given := r.Header.Get("Authorization"); given != "" {
		header.Set("Authorization", given)
	}
	return peers.Call{Method: http.MethodPost, Path: r.URL.Path, Header: header, Body: body}
}

func relay(w http.ResponseWriter, reply peers.Reply) outcome {
	for _, name := range []string{"Content-Type", "WWW-Authenticate", "Retry-After"} {
		if value := reply.Header.Get(name); value != "" {
			w.Header().Set(name, value)
		}
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // it fails only if the client has gone
	if reply.Status != http.StatusOK {
		return refused
	}
	return forwarded
}
