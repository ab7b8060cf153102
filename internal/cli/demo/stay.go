package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/ops/status"
	"feeder/serving/api"
)

const (
	requestEvery = 250 * time.Millisecond
	// drainTimeout is how long a run that is going may take to end.
	drainTimeout = 30 * time.Second
)

// A service is something that runs beside the tour.
type service struct {
	name string
	stop func()
}

// launch runs until the service is stopped, and not just until ctx ends, as Ctrl-C must stop them in order.
func (t *Tour) launch(ctx context.Context, name string, run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	t.services = append(t.services, service{name, func() {
		cancel()
		running.Wait()
	}})
}

// launchFeeder runs a command with its log in a file. The context that it returns ends with ctx or with the command.
func (t *Tour) launchFeeder(ctx context.Context, out io.Writer, args ...string) (context.Context, error) {
	log, err := os.Create(filepath.Join(t.Dir, args[0]+".log"))
	if err != nil {
		return nil, err
	}
	alive, ended := context.WithCancelCause(ctx)
	t.launch(ctx, "the "+args[0], func(ctx context.Context) {
		defer log.Close()
		code := t.Feeder(ctx, append(args, "-c", t.configPath()), io.MultiWriter(log, out), log)
		ended(fmt.Errorf("feeder %s ended with code %d (see: %s)", args[0], code, log.Name()))
	})
	return alive, nil
}

// stopServices stops the latest first, and returns their names.
func (t *Tour) stopServices() (names []string) {
	for _, s := range slices.Backward(t.services) {
		s.stop()
		names = append(names, s.name)
	}
	t.services = nil
	return names
}

// firstWrite passes on the first text that is written to it.
type firstWrite chan string

func (c firstWrite) Write(text []byte) (int, error) {
	select {
	case c <- string(text):
	default:
	}
	return len(text), nil
}

// stay keeps the site running until ctx ends.
func (t *Tour) stay(ctx context.Context, s story) {
	if s.trouble != nil {
		s.trouble(ctx)
	}
	t.say("Now leave it running, with a console, schedules and a little traffic.")
	t.print("$ feeder console &> console.log &")
	var console string
	t.do(func() (err error) {
		printed := make(firstWrite, 1)
		if ctx, err = t.launchFeeder(ctx, printed, "console", "--listen", "0"); err != nil {
			return err
		}
		select {
		case console = <-printed:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	if t.err != nil {
		return
	}
	// Whatever happens from here on, no schedule is left firing.
	lasting := context.WithoutCancel(ctx)
	defer t.windDown(lasting)
	t.feeder(lasting, 0, "apply")
	t.print("\n  Console      %s\n  Temporal UI  %s\n  Serving      %s\n  Config       %s",
		strings.TrimSpace(console), t.temporalUI(lasting), t.url, t.configPath())
	t.say("Press Ctrl-C to stop.")
	t.do(func() error { return t.live(ctx, s) })
}

// live acts as the users and as the upstream jobs.
func (t *Tour) live(ctx context.Context, s story) error {
	var written time.Time
	for ticks := time.Tick(requestEvery); ; {
		// Half-way between the runs, since a run fails if its input changes.
		if due := time.Now().Add(-time.Minute / 2).Truncate(time.Minute); s.upstream != nil && due.After(written) {
			if err := s.upstream(); err != nil {
				return err
			}
			written = due
		}
		request := api.Request{Count: pageSize}
		if n := rand.IntN(s.users * 11 / 10); n < s.users {
			request.User = fmt.Sprint(1 + n)
		}
		_, _ = t.recommend(ctx, request) // the console shows what goes wrong, as when a store is stopped to see
		select {
		case <-ticks:
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
				return cause
			}
			return nil
		}
	}
}

// windDown pauses the schedules, lets their runs end, and only then stops the worker.
func (t *Tour) windDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	t.say("Stopping. Pause the schedules, and let their runs end.")
	failure := t.err
	for _, name := range t.cfg.Names() {
		if p, _ := t.cfg.Outline(name); p.Schedule.Cron != "" || p.Sync.Reconcile.Schedule.Cron != "" {
			t.err = nil
			t.feeder(ctx, 0, "pause", name, "--note=demo-ended")
			failure = errors.Join(failure, t.err)
		}
	}
	t.err = failure
	for deadline := time.Now().Add(drainTimeout); t.isRunning(ctx); time.Sleep(requestEvery) {
		if time.Now().After(deadline) {
			t.say("A run is still going. The next worker will take it up.")
			break
		}
	}
	t.say("Stopped %s.", strings.Join(t.stopServices(), ", then "))
}

func (t *Tour) isRunning(ctx context.Context) bool {
	for line := range strings.Lines(t.quietly(ctx, "status")) {
		var s status.Pipeline
		if json.Unmarshal([]byte(line), &s) == nil && len(s.Running) > 0 {
			return true
		}
	}
	return false
}

func (t *Tour) temporalUI(ctx context.Context) string {
	var s localstack.Status
	if json.Unmarshal([]byte(t.quietly(ctx, "up", "--status", "temporal")), &s) != nil || s.UI == "" {
		return "not running (see: feeder up temporal)"
	}
	return s.UI
}

// quietly returns what a command prints as JSON.
func (t *Tour) quietly(ctx context.Context, args ...string) string {
	var out strings.Builder
	t.Feeder(ctx, append(args, "--json", "-c", t.configPath()), &out, io.Discard)
	return out.String()
}
