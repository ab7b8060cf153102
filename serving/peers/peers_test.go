package peers

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/serving/guard"
)

func group(t *testing.T, minTimeout time.Duration, handlers ...http.HandlerFunc) *Group {
	t.Helper()
	var urls []string
	for _, h := range handlers {
		server := httptest.NewServer(h)
		t.Cleanup(server.Close)
		urls = append(urls, server.URL)
	}
	g := New("ranker", urls, "secret", nil, minTimeout, slog.New(slog.DiscardHandler))
	t.Cleanup(g.Close)
	return g
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func dead(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func frozen(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func do(t *testing.T, g *Group, within time.Duration, call Call) (Reply, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), within)
	defer cancel()
	call.Method, call.Path = http.MethodPost, "/rank"
	return g.Do(ctx, call)
}

func TestABadReplicaCostsNoAnswerIsSkippedAndComesBack(t *testing.T) {
	for name, bad := range map[string]http.HandlerFunc{"dead": dead, "failing": status(500), "frozen": frozen} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var mended atomic.Bool
			g := group(t, 100*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
				if !mended.Load() {
					bad(w, r)
				}
			}, status(200))
			burst := func() {
				var calls sync.WaitGroup
				for range 12 {
					calls.Go(func() {
						if reply, err := do(t, g, 2*time.Second, Call{}); err != nil || reply.Status != 200 {
							t.Errorf("got %d, %v", reply.Status, err)
						}
					})
				}
				calls.Wait()
			}
			testwait.Until(t, "it is skipped", func() bool { burst(); return g.Stats()[0].Refused > 0 })
			mended.Store(true)
			testwait.Until(t, "it is back", func() bool { burst(); return !g.Stats()[0].Open })
			if good := g.Stats()[1]; good.Failures > 0 {
				t.Errorf("the good replica: %+v", good)
			}
		})
	}
}

func TestOnlyAFairFailureCountsAgainstAReplica(t *testing.T) {
	release := make(chan struct{})
	slow := group(t, time.Minute, func(http.ResponseWriter, *http.Request) { <-release })
	for range 20 {
		if _, err := do(t, slow, 5*time.Millisecond, Call{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
	close(release)
	testwait.Until(t, "the calls end", func() bool { return slow.Stats()[0].InFlight == 0 })

	hurried, lenient := group(t, time.Minute, status(504)), group(t, 0, status(503))
	for range 20 {
		_, _ = do(t, hurried, 10*time.Second, Call{})
		if reply, err := do(t, lenient, time.Minute, Call{Lenient: true}); err == nil || reply.Status != 503 {
			t.Fatalf("got %d, %v", reply.Status, err)
		}
	}
	for _, g := range []*Group{slow, hurried, lenient} {
		if s := g.Stats()[0]; s.Calls == 0 || s.Failures > 0 {
			t.Errorf("%+v", s)
		}
	}
	testwait.Until(t, "fair failures open the breaker", func() bool {
		_, err := do(t, lenient, time.Minute, Call{})
		return errors.Is(err, guard.ErrOpen)
	})
}

func TestACallCarriesTokenTimeAndTraceAndFollowsNoRedirect(t *testing.T) {
	const parent = "00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01"
	g := group(t, 0, func(w http.ResponseWriter, r *http.Request) {
		if left, problem := api.Timeout(r, time.Hour); problem != nil || left > time.Minute-maxMargin || r.Header.Get("Traceparent") != parent {
			t.Errorf("headers: %v", r.Header)
		}
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = io.WriteString(w, r.URL.Path+" "+r.Header.Get("Authorization")+" "+string(body))
	})
	ctx, cancel := context.WithTimeout(propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": parent}), time.Minute)
	defer cancel()
	for want, header := range map[string]http.Header{"/rank Bearer secret hi": nil, "/rank Bearer admin hi": {"Authorization": {"Bearer admin"}}} {
		reply, err := g.Do(ctx, Call{Method: http.MethodPost, Path: "/rank", Header: header, Body: []byte("hi")})
		if err != nil || reply.Status != http.StatusTemporaryRedirect || string(reply.Body) != want {
			t.Errorf("got %d %q, %v; want %q", reply.Status, reply.Body, err, want)
		}
	}
	if _, err := Read(&http.Response{Body: io.NopCloser(strings.NewReader("12345"))}, 4); err == nil {
		t.Error("a reply over the limit was read")
	}
}

func TestTheOthersShareADeadReplicasLoad(t *testing.T) {
	g := group(t, 0, dead, status(200), status(200))
	for range 60 {
		if _, err := do(t, g, time.Minute, Call{}); err != nil {
			t.Fatal(err)
		}
	}
	if s := g.Stats(); s[1].Calls != 30 || s[2].Calls != 30 {
		t.Errorf("%+v", s)
	}
}
