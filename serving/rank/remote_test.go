package rank

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"feeder/internal/spec"
	"feeder/serving/api"
)

func predictor(t *testing.T, handler http.HandlerFunc, features ...string) (Ranker, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	url := strings.Replace(server.URL, "//", "//me:secret@", 1) + "/secret/ranker:predict?key=secret"
	return ranker(t, spec.Rank{URL: url, Headers: map[string]string{"x-key": "secret"}, Features: features}), server
}

func TestAPredictionServerGetsFeaturesDeadlineAndTrace(t *testing.T) {
	const trace = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	otel.SetTextMapPropagator(propagation.TraceContext{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": trace})

	callers := make(chan string, 2)
	r, _ := predictor(t, func(w http.ResponseWriter, r *http.Request) {
		callers <- r.RemoteAddr
		const want = `{"instances":[` +
			`{"user.id":"u1","item.id":"7","price":2.5,"new":1,"at":100.5,"tags":["b","a","b","c",null],"dot(taste, vector)":4},` +
			`{"user.id":"u1","item.id":"8","price":null,"new":0,"at":null,"tags":[],"dot(taste, vector)":null},` +
			`{"user.id":"u1","item.id":"x","price":null,"new":null,"at":null,"tags":null,"dot(taste, vector)":null}]}`
		if body := string(must(io.ReadAll(r.Body))); body != want {
			t.Errorf("the body is %s", body)
		}
		left, _ := time.ParseDuration(r.Header.Get(api.TimeoutHeader))
		_, password, _ := r.BasicAuth()
		if left <= 0 || left > time.Minute || r.Header.Get("Traceparent") != trace || r.Header.Get("X-Key") != "secret" || password != "secret" {
			t.Errorf("the headers are %v", r.Header)
		}
		_, _ = io.WriteString(w, `{"predictions": [0.5, [ -2e0 ], 3], "model": "x"}`)
	}, "user.id", "item.id", "price", "new", "at", "tags", "dot(taste, vector)")
	for range 2 {
		if got := must(r.Rank(ctx, shop())); !slices.Equal(got.Scores, []float64{0.5, -2, 3}) || got.Cells != 21 || got.Missing != 8 {
			t.Errorf("got %+v", got)
		}
	}
	if first, second := <-callers, <-callers; first != second {
		t.Error("the connection was not kept")
	}
	_, err := r.Rank(ctx, &Input{})
	wantUnfit(t, err, `"price"`)
}

func TestABadPredictionServerGivesAnErrorWithoutSecrets(t *testing.T) {
	check := func(ctx context.Context, r Ranker, want string) {
		t.Helper()
		_, err := r.Rank(ctx, shop())
		if err == nil || errors.Is(err, ErrUnfit) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, c := range []struct {
		status      int
		reply, want string
	}{
		{500, "secret", "500"},
		{307, "", "redirects are not followed"},
		{200, "secret", "not JSON"},
		{200, `{"predictions": [1, 2, NaN]}`, "not JSON"},
		{200, `{"predictions": [1, 2]}`, "2 predictions for 3"},
		{200, `{"predictions": [1, 2, null]}`, "prediction 3"},
		{200, `{"predictions": [1, 1e999, 3]}`, "prediction 2"},
		{200, `{"predictions": ["NaN", 2, 3]}`, "prediction 1"},
		{200, `{"predictions": [[0.1, 0.9], [], []]}`, "prediction 1"},
		{200, strings.Repeat(" ", 1<<20), "reply is over"},
	} {
		r, server := predictor(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/secret")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.reply)
		})
		check(t.Context(), r, c.want)
		server.Close()
	}
	r, _ := predictor(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	check(t.Context(), r, "prediction server")

	ctx, cancel := context.WithCancel(t.Context())
	r, _ = predictor(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	check(ctx, r, "canceled")
}
