package connect_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/site/connect"
	"feeder/internal/store/redis/redisclient"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func newPool(t *testing.T, connections string, local func(context.Context, string) (string, error)) *connect.Pool {
	t.Helper()
	cfg, err := config.Parse("feeder.yaml", []byte("connections: "+connections), nil)
	if err != nil {
		t.Fatal(err)
	}
	pool := connect.NewPool(cfg, local)
	t.Cleanup(func() { must(t, pool.Close()) })
	return pool
}

// open returns the client of a config whose redis connection is the formatted text.
func open(t *testing.T, format string, args ...any) redisclient.Client {
	t.Helper()
	client, err := newPool(t, "{redis: "+fmt.Sprintf(format, args...)+"}", nil).Redis(t.Context(), "redis")
	must(t, err)
	return client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLocalIsResolvedOnceAndAgainAfterAnError(t *testing.T) {
	address, calls := stacktest.Address(t, localstack.Redis), 0
	notYet := errors.New("not yet")
	pool := newPool(t, "local", func(_ context.Context, service string) (string, error) {
		calls++
		if calls == 1 || service != "redis" {
			return "", notYet
		}
		return address, nil
	})
	if _, err := pool.Redis(t.Context(), "redis"); !errors.Is(err, notYet) {
		t.Fatalf("got %v", err)
	}

	clients := make([]redisclient.Client, 8)
	var wg sync.WaitGroup
	for i := range clients {
		wg.Go(func() { clients[i], _ = pool.Redis(t.Context(), "redis") })
	}
	wg.Wait()
	for _, client := range clients {
		if client == nil || client != clients[0] || calls != 2 {
			t.Fatalf("got clients %v after %d calls, want one client after 2", clients, calls)
		}
	}
	must(t, clients[0].Do(t.Context(), "ping").Err())

	must(t, pool.Close())
	if err := clients[0].Do(t.Context(), "ping").Err(); !errors.Is(err, redis.ErrClosed) {
		t.Errorf("the client after Close: %v", err)
	}
	if _, err := pool.Redis(t.Context(), "redis"); !errors.Is(err, connect.ErrClosed) {
		t.Errorf("the pool after Close: %v", err)
	}
}

func TestSlowLocalStartHoldsUpNobodyElse(t *testing.T) {
	started, release := make(chan struct{}), make(chan struct{})
	pool := newPool(t, "{redis: local, cache: redis://unused.invalid}", func(context.Context, string) (string, error) {
		close(started)
		<-release
		return "", errors.New("gave up")
	})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(release)
	wg.Go(func() { _, _ = pool.Redis(t.Context(), "redis") })
	<-started

	_, err := pool.Redis(t.Context(), "cache")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := pool.Redis(ctx, "redis"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMistakesArePermanent(t *testing.T) {
	pool := newPool(t, `{redis: local, unset: "${URL}", ca: {kind: redis, address: unused.invalid:1, tls: {ca: absent.pem}}}`, nil)
	for name, want := range map[string]string{"redis": "no local stack", "unset": "URL is not set", "ca": "absent.pem", "other": "no connection"} {
		if _, err := pool.Redis(t.Context(), name); fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}
