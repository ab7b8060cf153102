package featureserver_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/featureserver"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisclient"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const token, name = "the-secret", "a/../b &c"

func offering(store features.Store, log io.Writer) *featureserver.Handler {
	h := featureserver.NewHandler("shop", token, slog.New(slog.NewTextHandler(log, nil)))
	h.Offer(spec.Features, name, store)
	return h
}

func listen(tb testing.TB, h http.Handler) string {
	tb.Helper()
	server := httptest.NewServer(h)
	tb.Cleanup(server.Close)
	return server.URL
}

func reach(url string) *featureserver.Store {
	return featureserver.New(url, token, http.DefaultClient, "shop", spec.Features, name)
}

func inRedis(tb testing.TB) features.Store {
	tb.Helper()
	client := redis.NewClient(&redis.Options{Addr: stacktest.Address(tb, localstack.Redis)})
	tb.Cleanup(func() { _ = client.Close() })
	return featurestore.New(redisclient.Wrap(client), stacktest.Site(tb), spec.Features, "users")
}

type failing struct {
	features.Store
	err error
}

func (f failing) Seal(context.Context, string) error { return f.err }

type redisError string

func (e redisError) Error() string { return string(e) }
func (redisError) RedisError()     {}

func TestErrorsKeepTheirMeaningAndHideTheBackend(t *testing.T) {
	const private = "10.0.0.7:6379"
	errs := []error{
		dataset.ErrNothingLive, fmt.Errorf("read: %w", dataset.ErrVersionGone), errors.New("dial " + private),
		fault.Corrupt.Errorf("%s: %w", private, dataset.ErrVersionGone), fault.Config.Errorf("refused: %w", redisError("NOPERM "+private)),
	}
	for _, kind := range []fault.Kind{fault.Config, fault.BadInput, fault.NotReady, fault.Refused, fault.Superseded, fault.Held, fault.Differs, fault.Stuck} {
		errs = append(errs, kind.Errorf("the reason"))
	}
	for _, want := range errs {
		var log bytes.Buffer
		got := reach(listen(t, offering(failing{inRedis(t), want}, &log))).Seal(t.Context(), "v1")
		if got == nil || fault.KindOf(got) != fault.KindOf(want) {
			t.Fatalf("%v came back as %v, of the kind %q", want, got, fault.KindOf(got))
		}
		for _, sentinel := range []error{dataset.ErrNothingLive, dataset.ErrVersionGone} {
			if errors.Is(got, sentinel) != errors.Is(want, sentinel) {
				t.Errorf("%v came back as %v", want, got)
			}
		}
		hidden := strings.Contains(want.Error(), private)
		if strings.Contains(got.Error(), private) || hidden != strings.Contains(log.String(), private) || !hidden && got.Error() != want.Error() {
			t.Errorf("%v came back as %v, and the log has %q", want, got, &log)
		}
	}
}

func TestWrongSettingsAreFinalAndSayWhich(t *testing.T) {
	url, client := listen(t, offering(inRedis(t), io.Discard)), http.DefaultClient
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	defer untrusted.Close()
	tokenless := listen(t, featureserver.NewHandler("shop", "", slog.New(slog.DiscardHandler)))
	for says, store := range map[string]*featureserver.Store{
		"refused the token":           featureserver.New(url, token+"x", client, "shop", spec.Features, name),
		"its serving.publish_token":   featureserver.New(tokenless, "", client, "shop", spec.Features, name),
		`site "shop", not "news"`:     featureserver.New(url, token, client, "news", spec.Features, name),
		"no lists target":             featureserver.New(url, token, client, "shop", spec.Lists, name),
		`features target named "who"`: featureserver.New(url, token, client, "shop", spec.Features, "who"),
		"set serving.publish_token":   reach(listen(t, http.NotFoundHandler())),
		"307 Temporary Redirect":      reach(listen(t, http.RedirectHandler(url, http.StatusTemporaryRedirect))),
		"url and tls":                 reach(untrusted.URL),
	} {
		_, err := store.Catalog(t.Context())
		if fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), token) {
			t.Errorf("got %v (kind %q), want a Config error with %q", err, fault.KindOf(err), says)
		}
	}
}

func TestTroubleOnTheWayIsTransientAndNeverSuccess(t *testing.T) {
	page := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"error":%q,"kind":"Refused"}`, r.Header.Get("Authorization"))
		}
	}
	expired, expire := context.WithCancel(t.Context())
	defer expire()
	for trouble, handler := range map[string]http.HandlerFunc{
		"a proxy's 502": page(http.StatusBadGateway), "429": page(http.StatusTooManyRequests),
		"another's 200": page(http.StatusOK), "another's 204": page(http.StatusNoContent),
		"another's gob": func(w http.ResponseWriter, _ *http.Request) { _ = gob.NewEncoder(w).Encode(struct{}{}) },
		"an empty 200":  func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Feeder-Call", "seal") },
		"a cut":         func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"half a reply": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Feeder-Call", "seal")
			w.Header().Set("Content-Length", "1000")
			_ = gob.NewEncoder(w).Encode(struct{}{})
		},
		"silence": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			expire()
			<-r.Context().Done()
		},
	} {
		ctx := t.Context()
		if trouble == "silence" {
			ctx = expired
		}
		if err := reach(listen(t, handler)).Seal(ctx, "v1"); err == nil || fault.KindOf(err) != "" || strings.Contains(err.Error(), token) {
			t.Errorf("%s: got %v, of the kind %q", trouble, err, fault.KindOf(err))
		}
	}
}

// tap passes requests to a handler in this goroutine, so that a panic fails the test. It keeps the latest of each call.
type tap struct {
	http.Handler
	urls    map[string]string
	bodies  map[string][]byte
	replies map[string]int
}

func newTap(store features.Store) (*tap, *featureserver.Store) {
	p := &tap{offering(store, io.Discard), map[string]string{}, map[string][]byte{}, map[string]int{}}
	return p, featureserver.New("http://server.invalid", token, &http.Client{Transport: p}, "shop", spec.Features, name)
}

func (p *tap) RoundTrip(r *http.Request) (*http.Response, error) {
	call := strings.TrimPrefix(r.URL.Path, featureserver.Path)
	p.urls[call] = r.URL.String()
	p.bodies[call], _ = io.ReadAll(r.Body)
	reply := p.send(r.Context(), r.Method, p.urls[call], p.bodies[call])
	p.replies[call] = reply.Body.Len()
	return reply.Result(), nil
}

func (p *tap) send(ctx context.Context, method, url string, body []byte) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequestWithContext(ctx, method, url, bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	p.ServeHTTP(reply, request)
	return reply
}

func TestMalformedRequestsAreRefusedAndDamageNothing(t *testing.T) {
	p, store := newTap(inRedis(t))
	f := storetest.Fixture{Store: store, T: t}
	f.Publish("v1", storetest.Rows(3, 1))
	f.WantLive("v1", storetest.Rows(3, 1))
	_, err := store.RealtimeUpdate(t.Context(), []features.Event{{Key: "k", Latest: []features.Cell{{Column: "n", Value: record.IntValue(1)}}}})
	f.Must(err)
	want := func(status int, method, url string, body []byte) {
		t.Helper()
		if got := p.send(t.Context(), method, url, body); got.Code != status {
			t.Fatalf("%s %s with %.80q: got %d %s, want %d", method, url, body, got.Code, got.Body, status)
		}
	}
	want(http.StatusMethodNotAllowed, http.MethodGet, p.urls["seal"], nil)
	want(http.StatusNotFound, http.MethodPost, strings.Replace(p.urls["seal"], "seal", "flush", 1), nil)
	want(http.StatusRequestEntityTooLarge, http.MethodPost, p.urls["seal"], make([]byte, 64<<20+1))
	want(http.StatusBadRequest, http.MethodPost, p.urls["batch-update"], p.bodies["seal"])
	for call, body := range p.bodies {
		want(http.StatusBadRequest, http.MethodPost, p.urls[call], []byte(`{"version":"v1"}`))
		for size := range body {
			want(http.StatusBadRequest, http.MethodPost, p.urls[call], body[:size])
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, call := range []string{"batch-update", "realtime-update", "read", "record", "commit-batch-update"} {
		for range 300 {
			body := slices.Clone(p.bodies[call])
			body[random.IntN(len(body))] = byte(random.Uint32())
			if got := p.send(t.Context(), http.MethodPost, p.urls[call], body); got.Code >= http.StatusInternalServerError {
				t.Fatalf("%s with %q: got %d %s", call, body, got.Code, got.Body)
			}
		}
	}
	f.WantLive("v1", storetest.Rows(3, 1))
	f.WantHolds("v1", storetest.Rows(3, 1), 0)
}

func TestTheLiveVersionIsSentOnce(t *testing.T) {
	p, store := newTap(inRedis(t))
	f := storetest.Fixture{Store: store, T: t}
	for _, id := range []string{"v1", "v2"} {
		f.Publish(id, storetest.Rows(1, 1))
		f.WantLive(id, storetest.Rows(1, 1))
		first := p.replies["live"]
		f.WantLive(id, storetest.Rows(1, 1))
		if again := p.replies["live"]; again > first/2 {
			t.Errorf("the reply had %d bytes, and then %d", first, again)
		}
	}
}

type accepting struct{ features.Store }

func (accepting) RealtimeUpdate(_ context.Context, events []features.Event) (outcomes []features.Outcome, _ error) {
	for _, e := range events {
		outcomes = append(outcomes, features.Outcome(e.Key[0]))
	}
	return outcomes, nil
}

func TestEventsTooLargeForOneRequestGoInSeveral(t *testing.T) {
	_, store := newTap(accepting{inRedis(t)})
	id := strings.Repeat("x", 22<<20)
	got, err := store.RealtimeUpdate(t.Context(), []features.Event{{Key: "a", ID: id}, {Key: "r", ID: id}, {Key: "s", ID: id}})
	if err != nil || !slices.Equal(got, []features.Outcome("ars")) {
		t.Errorf("got %q and %v", got, err)
	}
}
