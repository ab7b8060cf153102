package listen

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAPortAloneIsLoopbackAndExitCodesTellMistakesFromFailures(t *testing.T) {
	l, url, err := Open(t.Context(), ":0", nil)
	if exit(err, io.Discard) != 0 || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("got %q, %v", url, err)
	}
	defer l.Close()
	for address, want := range map[string]int{"99999": 2, "a:b:c": 2, l.Addr().String(): 1} {
		var stderr strings.Builder
		_, _, err := Open(t.Context(), address, nil)
		if code := exit(err, &stderr); code != want || !strings.Contains(stderr.String(), "--listen") {
			t.Errorf("%s: exit %d, %q", address, code, stderr.String())
		}
	}
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	failed := make(chan error, 1)
	server := httptest.NewServer(timeWrites(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for part := make([]byte, 1<<16); err == nil; {
			_, err = w.Write(part)
		}
		failed <- err
	}), 50*time.Millisecond))
	defer server.Close()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the write ended with %v", err)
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
			<-port.Done()
			if r.Context().Err() == nil {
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
