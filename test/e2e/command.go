package e2e

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"feeder/internal/cli"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

// Buffer may be read while a command writes to it.
type Buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// A Command is a feeder command that runs in the background, in this process.
type Command struct {
	t              *testing.T
	args           []string
	Stdout, Stderr Buffer
	Interrupt      context.CancelFunc
	Done           chan struct{}
	code           int
}

func (p *Project) Start(args ...string) *Command {
	// This only ends a command that hangs. Planning 10,000 parts takes minutes under the race detector on a busy machine.
	ctx, cancel := context.WithTimeout(p.T.Context(), 3*testwait.Timeout)
	c := &Command{t: p.T, args: args, Interrupt: cancel, Done: make(chan struct{})}
	go func() {
		defer close(c.Done)
		c.code = cli.Main(ctx, append([]string{"-c", filepath.Join(p.Dir, "feeder.yaml")}, args...), &c.Stdout, &c.Stderr)
	}()
	p.T.Cleanup(func() {
		cancel()
		// A command that relies on another worker cannot end its run once that worker has gone.
		if !slices.Contains(args, "--worker=false") {
			<-c.Done
		}
	})
	return c
}

// StartWorker runs `feeder worker` in this process, and returns once that takes tasks.
func (p *Project) StartWorker() *Command {
	p.T.Helper()
	p.HasWorker = true
	c := p.Start("worker")
	testwait.Until(p.T, "the worker has started", func() bool { return strings.Contains(c.Stderr.String(), "msg=working") })
	return c
}

func (c *Command) Wait(wantCode int) *Command {
	c.t.Helper()
	<-c.Done
	if c.code != wantCode {
		c.t.Fatalf("feeder %s: exit code %d, want %d\n%s%s", strings.Join(c.args, " "), c.code, wantCode, &c.Stdout, &c.Stderr)
	}
	return c
}

// Receipt waits for a command that was started with --json, and checks that its rows add up.
func (c *Command) Receipt(wantCode int) receipt.Receipt {
	c.t.Helper()
	r := Lines[receipt.Receipt](c.t, c.Wait(wantCode).Stdout.String())[0]
	n := r.Counts
	Equal(c.t, "rows accounted for", n.Written+n.Unchanged+n.Superseded+n.Filtered+n.DeadLettered, n.Read)
	return r
}

// Feeder runs a command to its end, and returns all that it printed.
func (p *Project) Feeder(wantCode int, args ...string) string {
	p.T.Helper()
	c := p.Start(args...).Wait(wantCode)
	return c.Stdout.String() + c.Stderr.String()
}

// Begin starts one of the commands that run a workflow, such as run or rollback.
func (p *Project) Begin(action string, flags ...string) *Command {
	args := append(strings.Fields(action), p.Name, "--json", fmt.Sprint("--worker=", !p.HasWorker))
	return p.Start(append(args, flags...)...)
}

func (p *Project) Do(wantCode int, action string, flags ...string) receipt.Receipt {
	p.T.Helper()
	return p.Begin(action, flags...).Receipt(wantCode)
}

func Report[T any](p *Project, args ...string) []T {
	p.T.Helper()
	return Lines[T](p.T, p.Start(append([]string{"--json"}, args...)...).Wait(0).Stdout.String())
}
