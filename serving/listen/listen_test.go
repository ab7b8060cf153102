package listen

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestAPortAloneIsLoopbackAndExitCodesTellMistakesFromFailures(t *testing.T) {
	l, url, err := Open(t.Context(), ":0", nil)
	if Exit(err, io.Discard) != 0 || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("got %q, %v", url, err)
	}
	defer l.Close()
	for address, want := range map[string]int{"99999": 2, "a:b:c": 2, l.Addr().String(): 1} {
		var stderr strings.Builder
		_, _, err := Open(t.Context(), address, nil)
		if code := Exit(err, &stderr); code != want || !strings.Contains(stderr.String(), "--listen") {
			t.Errorf("%s: exit %d, %q", address, code, stderr.String())
		}
	}
}

type closing struct {
	net.Listener
	closed func()
}

func (c closing) Close() error {
	defer c.closed()
	return c.Listener.Close()
}

func TestARequestInHandIsAnsweredAfterThePortHasClosed(t *testing.T) {
	l, url, err := Open(t.Context(), "0", nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	port, closed := context.WithCancel(t.Context())
	defer closed()
	served := make(chan error, 1)
	go func() {
		served <- Serve(ctx, closing{l, closed}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stop()
			if <-port.Done(); r.Context().Err() == nil {
				w.WriteHeader(http.StatusAccepted)
			}
		}), slog.New(slog.DiscardHandler))
	}()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := <-served; err != nil || response.StatusCode != http.StatusAccepted {
		t.Errorf("status %d, %v", response.StatusCode, err)
	}
}
