package localstack_test

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// spacedStack is a private stack whose home has a space in its path.
func spacedStack(t *testing.T) *localstack.Stack {
	t.Helper()
	s := stacktest.Private(t)
	spaced := &localstack.Stack{Home: filepath.Join(s.Home, "my home"), Programs: filepath.Join(s.Home, "programs")}
	check(t, os.Mkdir(spaced.Home, 0o750))
	check(t, os.WriteFile(filepath.Join(spaced.Home, localstack.FreePortsFile), nil, 0o600))
	t.Cleanup(func() {
		_, err := spaced.Down(context.WithoutCancel(t.Context()))
		check(t, err)
	})
	return spaced
}

func TestEveryServiceStartsOnLoopbackStopsAndRestarts(t *testing.T) {
	for _, service := range localstack.Services() {
		t.Run(string(service), func(t *testing.T) {
			t.Parallel()
			s := spacedStack(t)
			first := up(t, s, service)
			if got := status(t, s, service); got != first || !got.Installed || !got.Running || !got.Healthy {
				t.Fatalf("Up gave %+v, then Status %+v", first, got)
			}
			if runtime.GOOS == "linux" {
				wantLoopbackOnly(t, first.PID)
			}

			if stopped := down(t, s); len(stopped) != 1 || stopped[0].Service != service || stopped[0].Running {
				t.Errorf("Down gave %+v", stopped)
			}
			if left := sessionProcesses(first.PID); len(left) > 0 {
				t.Errorf("processes left: %v", left)
			}
			if again := up(t, s, service); again.Address != first.Address || again.PID == first.PID {
				t.Errorf("restarted as %+v, after %+v", again, first)
			}
		})
	}
}

func wantLoopbackOnly(t *testing.T, pid int) {
	t.Helper()
	listeners := 0
	for _, socket := range sessionSockets(pid) {
		if socket.listening {
			listeners++
		}
		if !isLoopback(socket.local) || (!socket.listening && !isLoopback(socket.remote)) {
			t.Errorf("socket beyond loopback: %+v", socket)
		}
	}
	if listeners == 0 {
		t.Error("found no listening socket")
	}
}

func redisClient(t *testing.T, address string) *redis.Client {
	t.Helper()
	c := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestRedisKeepsDataAcrossStopAndCrash(t *testing.T) {
	s := stacktest.Private(t)
	c := redisClient(t, up(t, s, localstack.Redis).Address)
	check(t, c.Set(t.Context(), "before-stop", "1", 0).Err())
	down(t, s)

	c = redisClient(t, up(t, s, localstack.Redis).Address)
	check(t, c.Set(t.Context(), "before-crash", "1", 0).Err())
	check(t, c.Do(t.Context(), "WAITAOF", 1, 0, 0).Err())
	check(t, s.Signal(localstack.Redis, syscall.SIGKILL))

	c = redisClient(t, up(t, s, localstack.Redis).Address)
	if n, err := c.Exists(t.Context(), "before-stop", "before-crash").Result(); n != 2 {
		t.Errorf("%d of 2 keys survived (%v)", n, err)
	}
	if got := c.ConfigGet(t.Context(), "maxmemory-policy").Val()["maxmemory-policy"]; got != "noeviction" {
		t.Errorf("maxmemory-policy is %q", got)
	}
}

func temporalClient(tb testing.TB, address string) client.Client {
	tb.Helper()
	c, err := client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	check(tb, err)
	tb.Cleanup(c.Close)
	return c
}

func TestTemporalKeepsWorkflowsAndServesItsUI(t *testing.T) {
	s := stacktest.Private(t)
	c := temporalClient(t, up(t, s, localstack.Temporal).Address)
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "kept", TaskQueue: "none"}, "waiting")
	check(t, err)
	c.Close()
	down(t, s)

	restarted := up(t, s, localstack.Temporal)
	described, err := temporalClient(t, restarted.Address).DescribeWorkflow(t.Context(), "kept", "")
	check(t, err)
	if got := described.WorkflowExecution.RunID; got != run.GetRunID() {
		t.Errorf("found run %q, want %q", got, run.GetRunID())
	}

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, restarted.UI+"/api/v1/namespaces/default", nil)
	check(t, err)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Errorf("the UI gave %s", resp.Status)
	}
}

func emptyActivity(context.Context) error { return nil }

func eightActivities(ctx workflow.Context) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range 8 {
		if err := workflow.ExecuteActivity(ctx, emptyActivity).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkWorkflowOnNewWorker has the shape of `feeder run`: a worker that lives for one short workflow.
func BenchmarkWorkflowOnNewWorker(b *testing.B) {
	address := stacktest.Up(b, stacktest.Private(b), localstack.Temporal)[0].Address
	for b.Loop() {
		c := temporalClient(b, address)
		w := worker.New(c, "bench", worker.Options{})
		w.RegisterWorkflow(eightActivities)
		w.RegisterActivity(emptyActivity)
		check(b, w.Start())
		run, err := c.ExecuteWorkflow(b.Context(), client.StartWorkflowOptions{TaskQueue: "bench"}, eightActivities)
		check(b, err)
		check(b, run.Get(b.Context(), nil))
		w.Stop()
		c.Close()
	}
}
