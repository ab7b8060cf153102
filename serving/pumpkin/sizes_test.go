package pumpkin

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/telemetry"
	"feeder/serving/api"
	"feeder/serving/memory"
	"feeder/serving/peers"
)

func TestALargeReplyIsNoOutage(t *testing.T) {
	u := newUpstream(t)
	p := start(t, configure(t, "", ""), u)
	u.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(peers.MaxReply+1))
		w.WriteHeader(http.StatusOK)
	})))
	for range 6 {
		p.expect(feastPath, "{}", 413, "ask for fewer keys")
	}
	u.fault.Store(nil)
	p.expect(featuresPath, "{}", 200, featuresPath)
}

func TestBodiesCountAgainstThePumpkinsMemory(t *testing.T) {
	p := &pumpkin{process: &process{}}
	if err := p.memory.Claim().Take(memory.MaxRows * 2); err != nil {
		t.Fatal(err)
	}
	var err error
	p.telemetry, err = telemetry.New(t.Context(), "feeder-pumpkin")
	if err != nil {
		t.Fatal(err)
	}
	defer p.telemetry.Close(slog.New(slog.DiscardHandler))
	if p.metrics, err = newMetrics(p.telemetry.Meter(), p.process); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{api.Path, featuresPath, feastPath} {
		w := httptest.NewRecorder()
		p.handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(strings.Repeat(" ", 500_000))))
		if w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), memory.ErrBusyBody.Message) {
			t.Errorf("%s: got %d %s", path, w.Code, w.Body)
		}
	}
}
