// Package test drives Feeder as its users do, through its commands, against real Temporal and Redis.
package test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/cli"
	"feeder/internal/stack/stacktest"
	"feeder/serving"
	"feeder/serving/pumpkin"
)

// asFeeder makes the test binary act as the feeder command, or as the server that it names, for tests that need a process.
const asFeeder = "FEEDER_TEST_AS_COMMAND"

// patience bounds every wait, so that a broken test fails and does not hang.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	if program := os.Getenv(asFeeder); program != "" {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		var code int
		switch program {
		case "feeder-serve":
			code = serving.Main(ctx, os.Args[1:], os.Stderr)
		case "feeder-pumpkin":
			code = pumpkin.Main(ctx, os.Args[1:], os.Stderr)
		default:
			code = cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr)
		}
		stop()
		os.Exit(code)
	}
	os.Exit(stacktest.Main(m))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ticker := time.NewTicker(25 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// lines decodes a line of JSON per item.
func lines[T any](t *testing.T, output string) []T {
	t.Helper()
	var items []T
	for line := range strings.Lines(output) {
		var item T
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			t.Fatalf("%v in output: %s", err, line)
		}
		items = append(items, item)
	}
	return items
}

// buffer may be read while a command writes to it.
type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
