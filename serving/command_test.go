package serving_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/serving"
)

func TestExitCodes(t *testing.T) {
	path := writeConfig(t, stacktest.Address(t, localstack.Redis), "users")
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()

	for _, tt := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"--help"}, 0, `(default "127.0.0.1:8080")`},
		{[]string{"--port", "1"}, 2, "unknown flag: --port"},
		{[]string{"users"}, 2, `unexpected argument "users"`},
		{[]string{"-c", filepath.Join(t.TempDir(), "absent.yaml")}, 2, "absent.yaml"},
		{[]string{"-c", path, "--listen", taken.Addr().String()}, 1, "address already in use (see: --listen)"},
	} {
		var stderr strings.Builder
		if code := serving.Main(t.Context(), tt.args, &stderr); code != tt.code || !strings.Contains(stderr.String(), tt.says) {
			t.Errorf("%q: got %d and %q, want %d and %q", tt.args, code, stderr.String(), tt.code, tt.says)
		}
	}
}

func TestPortAloneListensOnLoopbackUntilStopped(t *testing.T) {
	path := writeConfig(t, stacktest.Address(t, localstack.Redis), "users")
	for _, listen := range []string{"0", ":0"} {
		t.Run(listen, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			log, stderr := io.Pipe()
			exited := make(chan int, 1)
			go func() {
				exited <- serving.Main(ctx, []string{"-c", path, "--listen", listen}, stderr)
				_ = stderr.Close()
			}()
			line, _ := bufio.NewReader(log).ReadString('\n')
			_ = log.Close()

			url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(line)
			if url == "" {
				t.Fatalf("it said %q", line)
			}
			got := ask(t, http.MethodGet, url+"/readyz", "")
			stop()
			if code := <-exited; got != "200 ok" || code != 0 {
				t.Errorf("got %q and the exit code %d", got, code)
			}
		})
	}
}

func TestMalformedListenIsBadUsage(t *testing.T) {
	path := writeConfig(t, stacktest.Address(t, localstack.Redis), "users")
	if code := serving.Main(t.Context(), []string{"-c", path, "--listen", "127.0.0.1"}, io.Discard); code != 2 {
		t.Errorf("exit code %d", code)
	}
}

func TestEveryRefusalIsJSON(t *testing.T) {
	serve(t, "users").wantGet("/v1/features", `405 {"error"`)
}
