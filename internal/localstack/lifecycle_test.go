package localstack_test

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
)

// squat answers on address as a Redis would, as somebody else's server does.
func squat(t *testing.T, address string) net.Listener {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	if err != nil {
		t.Error(err)
		return nil
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Write([]byte("+PONG\r\n"))
			_ = conn.Close()
		}
	}()
	return l
}

func wantOwnRedis(t *testing.T, got localstack.Status) {
	t.Helper()
	info, err := redisClient(t, got.Address).InfoMap(t.Context(), "server").Result()
	if pid := info["Server"]["process_id"]; pid != strconv.Itoa(got.PID) {
		t.Errorf("%s is served by process %q, want %d (%v)", got.Address, pid, got.PID, err)
	}
}

// varyRedis makes the stack pass Redis's command through change at each start.
func varyRedis(s *localstack.Stack, change func(localstack.Instance, *localstack.Command)) {
	def := localstack.RedisDefinition()
	def.Command = func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
		command, err := localstack.RedisDefinition().Command(ctx, in)
		change(in, &command)
		return command, err
	}
	s.Extra = []localstack.Definition{def}
}

func TestConventionalPortIsUsedUnlessTakenOrAvoided(t *testing.T) {
	for _, situation := range []string{"free", "taken", "avoided"} {
		t.Run(situation, func(t *testing.T) {
			s := stacktest.Private(t)
			l := squat(t, localstack.Host+":0")
			def := localstack.RedisDefinition()
			def.Ports = localstack.Ports{localstack.MainPort: l.Addr().(*net.TCPAddr).Port}
			s.Extra = []localstack.Definition{def}
			if situation != "taken" {
				check(t, l.Close())
			}
			if situation != "avoided" {
				check(t, os.Remove(filepath.Join(s.Home, localstack.FreePortsFile)))
			}
			got := up(t, s, localstack.Redis)
			if (got.Address == l.Addr().String()) != (situation == "free") {
				t.Errorf("started on %s, with %s %s", got.Address, l.Addr(), situation)
			}
			wantOwnRedis(t, got)
		})
	}
}

func TestStrangerOnTheRecordedPort(t *testing.T) {
	s := stacktest.Private(t)
	first := up(t, s, localstack.Redis)
	down(t, s)
	squat(t, first.Address)
	if got := status(t, s, localstack.Redis); got.Running || got.Healthy {
		t.Errorf("took the stranger for ours: %+v", got)
	}

	moved := up(t, s, localstack.Redis)
	wantOwnRedis(t, moved)
	down(t, s)
	if address := status(t, s, localstack.Redis).Address; address != moved.Address {
		t.Errorf("recorded %q, want %s", address, moved.Address)
	}
}

func TestPortTakenBetweenChoiceAndStart(t *testing.T) {
	s := stacktest.Private(t)
	var once sync.Once
	varyRedis(s, func(in localstack.Instance, _ *localstack.Command) {
		once.Do(func() { squat(t, in.Ports.Address(localstack.MainPort)) })
	})
	wantOwnRedis(t, up(t, s, localstack.Redis))
}

func TestStalePIDOfAnotherProcessIsNotSignalled(t *testing.T) {
	s := stacktest.Private(t, localstack.Redis)
	check(t, s.Signal(localstack.Redis, syscall.SIGKILL))
	testwait.Until(t, "the crash shows", func() bool { return !status(t, s, localstack.Redis).Running })

	// The bystander leads a process group, as a server does, and exits cleanly only if left alone.
	bystander := exec.CommandContext(t.Context(), "cat")
	bystander.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := bystander.StdinPipe()
	check(t, err)
	check(t, bystander.Start())
	check(t, os.WriteFile(filepath.Join(s.Home, "redis", "pid"), []byte(strconv.Itoa(bystander.Process.Pid)), 0o600))

	if stopped := down(t, s); len(stopped) > 0 {
		t.Errorf("Down stopped %+v", stopped)
	}
	wantError(t, s.Signal(localstack.Redis, syscall.SIGKILL), "not running")
	wantOwnRedis(t, up(t, s, localstack.Redis))
	down(t, s)
	if err := errors.Join(stdin.Close(), bystander.Wait()); err != nil {
		t.Errorf("the bystander was harmed: %v", err)
	}
}

func TestConcurrentUpStartsOneServer(t *testing.T) {
	home := stacktest.Private(t).Home
	stacktest.Address(t, localstack.Redis)
	var (
		log  strings.Builder
		wg   sync.WaitGroup
		got  [8][]localstack.Status
		errs [8]error
	)
	// Each Stack opens the locks for itself, so these contend as processes do.
	for i := range got {
		wg.Go(func() { got[i], errs[i] = (&localstack.Stack{Home: home, Log: &log}).Up(t.Context(), localstack.Redis) })
	}
	wg.Wait()
	check(t, errors.Join(errs[:]...))
	for _, statuses := range got {
		wantOwnRedis(t, statuses[0])
	}
	if n := strings.Count(log.String(), "started redis on "+got[0][0].Address); n != 1 {
		t.Errorf("started %d times:\n%s", n, &log)
	}

	log.Reset()
	up(t, &localstack.Stack{Home: home, Log: &log}, localstack.Redis)
	if log.Len() > 0 {
		t.Errorf("Up of a running server said %q", &log)
	}
}

func TestFailedFirstStartShowsTheLogAndLeavesNoData(t *testing.T) {
	s := stacktest.Private(t)
	stacktest.Address(t, localstack.Redis)
	debris := filepath.Join(s.Home, "redis", "data", "half-a-schema")
	varyRedis(s, func(_ localstack.Instance, c *localstack.Command) {
		c.Args = append(c.Args, "--no-such-setting", "1")
	})
	_, err := s.Up(t.Context(), localstack.Redis)
	wantError(t, err, "start redis", "no-such-setting", filepath.Join(s.Home, "redis", "server.log"))
	check(t, os.WriteFile(debris, nil, 0o600))

	s.Extra = nil
	up(t, s, localstack.Redis)
	if _, err := os.Stat(debris); err == nil {
		t.Error("the failed start's data is still there")
	}
}

func TestFailedRestartKeepsData(t *testing.T) {
	s := stacktest.Private(t)
	check(t, redisClient(t, up(t, s, localstack.Redis).Address).Set(t.Context(), "k", "v", 0).Err())
	down(t, s)
	varyRedis(s, func(_ localstack.Instance, c *localstack.Command) { c.Args = append(c.Args, "--no-such-setting", "1") })
	_, err := s.Up(t.Context(), localstack.Redis)
	wantError(t, err, "start redis")

	s.Extra = nil
	if got, err := redisClient(t, up(t, s, localstack.Redis).Address).Get(t.Context(), "k").Result(); got != "v" {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestFrozenServerIsUnhealthyAndCanBeStopped(t *testing.T) {
	s := stacktest.Private(t, localstack.Redis)
	check(t, s.Signal(localstack.Redis, syscall.SIGSTOP))
	testwait.Until(t, "it is running but unhealthy", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		got, err := s.Status(ctx, localstack.Redis)
		return err == nil && got[0].Running && !got[0].Healthy
	})
	stopped := down(t, s)
	if log, err := os.ReadFile(stopped[0].LogFile); !strings.Contains(string(log), "ready to exit") {
		t.Errorf("it did not stop cleanly (%v):\n%s", err, log)
	}
}

func TestServerThatIgnoresTheRequestToStopIsKilled(t *testing.T) {
	s := stacktest.Private(t, localstack.Redis)
	const ignoredByRedis = syscall.SIGHUP
	check(t, s.StopWithin(t.Context(), localstack.Redis, ignoredByRedis, 100*time.Millisecond))
	if got := status(t, s, localstack.Redis); got.Running {
		t.Errorf("still running: %+v", got)
	}
}

func TestEmptyHomeIsOnlyRead(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	t.Setenv("FEEDER_HOME", home)
	s, err := localstack.Default(nil)
	check(t, err)

	statuses, err := s.Status(t.Context())
	check(t, err)
	for i, service := range localstack.Services() {
		if got := statuses[i]; got.Version == "" || got != (localstack.Status{Service: service, Version: got.Version}) {
			t.Errorf("got %+v", got)
		}
	}
	if stopped := down(t, s); len(stopped) > 0 {
		t.Errorf("stopped %+v", stopped)
	}
	if _, err := os.Stat(home); err == nil {
		t.Error("the home was created")
	}
}

func TestParseService(t *testing.T) {
	if got, err := localstack.ParseService("Redis"); got != localstack.Redis {
		t.Errorf("got %q (%v)", got, err)
	}
	_, err := localstack.ParseService("reddis")
	wantError(t, err, `"reddis"`, "temporal, redis, elasticsearch, kafka, milvus")
}
