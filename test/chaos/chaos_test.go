// Package chaos runs every kind of pipeline, and serving, on real servers under a seeded schedule of faults.
// docs/contributing/testing.md describes it.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"feeder/test/program"
)

var (
	full   = flag.Bool("full", false, "run the whole campaign, the mutants and the 200 publishes")
	seed   = flag.Uint64("seed", 1, "the seed of the schedule")
	faults = flag.Int("faults", 500, "how many faults the whole campaign has")
	keep   = flag.String("logs", "", "keep the logs in this `folder`, even if the campaign passes")
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }

func TestPromisesHoldUnderFaults(t *testing.T) {
	options := options{rows: 3000, faults: 14, first: []string{failoverOfData, restoreOfData, oldLimitsWorker}}
	if *full {
		options = options.whole()
	}
	c := newCampaign(t, options)
	c.run()
	t.Log("\n" + c.report())
	if len(c.violations) > 0 {
		t.Fatalf("%d violations with -seed %d", len(c.violations), *seed)
	}
}

type options struct {
	rows, faults int
	// own gives the campaign stores of its own, which it may restart. Temporal and Redis always are.
	own bool
	// sweep kills a worker at the first start of each step, and freezes one at the second.
	sweep bool
	// first names faults that are dealt before the shuffled ones.
	first []string
	// only limits the schedule to the faults of these names.
	only []string
	// worker is the program that workers run, if not the test's own.
	worker string
}

// whole has enough users for two tasks of a load.
func (options) whole() options {
	return options{rows: 110_000, faults: *faults, own: true, sweep: true}
}

// A campaign is a site, the traffic on it, the faults, and what the checker has found.
type campaign struct {
	*site
	options
	datasets []*dataset
	tags     *tags
	events   *events
	rules    *rules

	// ctx ends at the first violation.
	ctx  context.Context
	halt context.CancelFunc
	// starts offers each start of a step to a fault that waits for one.
	starts chan start
	// restores rises before and after each restore of Redis, so it is odd during one.
	restores atomic.Int64
	// restoredAt is the Unix time at which the last restore ended.
	restoredAt atomic.Int64

	mu         sync.Mutex
	began      time.Time
	violations []string
	// tallies counts by heading and then by name.
	tallies map[string]map[string]int
	past    []start
	// begun has each step of each run, and moved when each pipeline last began a new one.
	begun   map[string]bool
	moved   map[string]time.Time
	slowest time.Duration
	// thawed has when each process that was frozen could last go on.
	thawed map[*os.Process]time.Time
	// sweeping is set while the sweep is on, and swept counts the starts of each step since then.
	sweeping bool
	swept    map[string]int
}

const (
	faultsHeading = "Faults"
	runsHeading   = "Commands"
	readsHeading  = "Answers checked"
)

func newCampaign(t *testing.T, o options) *campaign {
	t.Helper()
	c := &campaign{options: o, starts: make(chan start), tallies: map[string]map[string]int{}, swept: map[string]int{}, began: time.Now()}
	c.begun, c.moved, c.thawed = map[string]bool{}, map[string]time.Time{}, map[*os.Process]time.Time{}
	c.ctx, c.halt = context.WithCancel(t.Context())
	c.events, c.rules, c.tags = &events{campaign: c, baselines: map[int]clicks{}}, newRules(t, c), &tags{campaign: c}
	c.site = newSite(t, o.own, c.rules.url)
	c.datasets = []*dataset{c.users(), c.popular(), c.vectors()}
	c.startProcesses()
	c.events.publishTotals()
	return c
}

func (c *campaign) run() {
	c.publishAll()
	traffic, stop := context.WithCancel(c.ctx)
	var actors sync.WaitGroup
	repeat := func(pause time.Duration, act func()) {
		actors.Go(func() {
			for ; traffic.Err() == nil; sleep(traffic, pause) {
				act()
			}
		})
	}
	for _, d := range c.datasets {
		repeat(time.Second, d.turn)
		repeat(100*time.Millisecond, func() { d.check(d.sample()) })
	}
	repeat(time.Second, func() { c.tags.sync() })
	repeat(time.Second, func() { c.tags.check() })
	repeat(100*time.Millisecond, c.events.send)
	repeat(500*time.Millisecond, c.rules.change)
	repeat(5*time.Second, func() { c.rules.pull() })
	repeat(500*time.Millisecond, func() { c.rules.check() })
	repeat(100*time.Millisecond, c.rules.recommend)

	c.inflict()
	stop()
	actors.Wait()
	c.publishAll()
	c.checkFinalState()
}

// publishAll brings every pipeline to a green run of a new edition. With no fault in force, that must not take long.
func (c *campaign) publishAll() {
	var all sync.WaitGroup
	for _, d := range c.datasets {
		all.Go(func() { c.await("11", d.name+" has a green run", d.publish) })
	}
	all.Go(func() { c.await("11", "tags has a green run", c.tags.sync) })
	all.Go(func() { c.await("11", "editorial has a green run", c.rules.pull) })
	all.Wait()
}

// patience bounds every wait for Feeder, and is longer than the budget of any step.
const patience = 4 * time.Minute

func (c *campaign) await(promise, what string, holds func() bool) {
	for deadline := time.Now().Add(patience); c.ctx.Err() == nil && !holds(); sleep(c.ctx, 500*time.Millisecond) {
		if time.Now().After(deadline) {
			c.violate(promise, "gave up waiting until %s", what)
		}
	}
}

// ownPatience bounds what the campaign itself asks of a server. That is no test of Feeder, so a busy machine must not exceed it.
const ownPatience = 15 * time.Minute

// patiently repeats something that the campaign does to its servers, and that is safe to repeat, until it succeeds.
func patiently(do func() error) error {
	deadline := time.Now().Add(ownPatience)
	for {
		err := do()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// violate takes the promise's number in docs/reference/guarantees.md.
func (c *campaign) violate(promise, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.violations = append(c.violations, fmt.Sprintf("promise %s: ", promise)+fmt.Sprintf(format, args...))
		c.note("VIOLATION %s", c.violations[len(c.violations)-1])
	}
	c.halt()
}

func (c *campaign) tally(heading, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tallies[heading] == nil {
		c.tallies[heading] = map[string]int{}
	}
	c.tallies[heading][name]++
}

func (c *campaign) total(heading string) (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, each := range c.tallies[heading] {
		n += each
	}
	return n
}

func (c *campaign) report() string {
	var text strings.Builder
	for _, heading := range []string{faultsHeading, runsHeading, readsHeading} {
		fmt.Fprintln(&text, heading)
		for _, name := range slices.Sorted(maps.Keys(c.tallies[heading])) {
			fmt.Fprintf(&text, "%8d  %s\n", c.tallies[heading][name], name)
		}
	}
	if c.sweep {
		var hit, missed []string
		for _, step := range slices.Sorted(maps.Keys(c.swept)) {
			if c.swept[step] > 1 {
				hit = append(hit, step)
			} else {
				missed = append(missed, step)
			}
		}
		fmt.Fprintf(&text, "Steps killed and frozen at: %s\nSteps only killed at: %s\n", hit, missed)
	}
	fmt.Fprintf(&text, "The slowest command took %s\n", c.slowest)
	fmt.Fprintf(&text, "seed %d: %d faults in %s, %d violations\n%s", *seed, c.total(faultsHeading), time.Since(c.began).Round(time.Second), len(c.violations), strings.Join(c.violations, "\n"))
	return text.String()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
