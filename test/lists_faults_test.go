package test

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/kind/lists"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// open connects to the project's stores as serving does, and returns them with the pipeline's target.
func (p *project) open() (*stores.Stores, spec.Target) {
	p.t.Helper()
	cfg, err := config.Load(filepath.Join(p.dir, "feeder.yaml"))
	must(p.t, err)
	pipeline, err := cfg.Pipeline(p.name)
	must(p.t, err)
	opened := stores.Open(cfg, io.Discard)
	p.t.Cleanup(func() { _ = opened.Close() })
	return opened, pipeline.Target
}

// A watch reads without a break, and fails the test if a read fails or a version gives two editions.
type watch struct {
	t        *testing.T
	editions sync.Map
	stop     func()
}

func watching(t *testing.T, read func() (version string, edition int, err error)) *watch {
	t.Helper()
	var (
		reader  sync.WaitGroup
		stopped atomic.Bool
	)
	w := &watch{t: t, stop: func() {
		stopped.Store(true)
		reader.Wait()
	}}
	reader.Go(func() {
		for !stopped.Load() {
			version, edition, err := read()
			if err != nil {
				t.Error(err)
				return
			}
			if first, _ := w.editions.LoadOrStore(version, edition); first != edition {
				t.Errorf("version %s gave edition %d, and %d before", version, edition, first)
				return
			}
		}
	})
	return w
}

// sees waits for a further read of the version, and checks its edition.
func (w *watch) sees(version string, edition int) {
	w.t.Helper()
	for range 2 {
		testwait.Until(w.t, "a reader has seen version "+version, func() bool {
			got, seen := w.editions.LoadAndDelete(version)
			if w.t.Failed() || seen && got != edition {
				w.t.Fatalf("version %s gave edition %v, want %d", version, got, edition)
			}
			return seen
		})
	}
}

// editionOf fails unless every list is a whole one of n entries from the same file of plays.
func editionOf(read lists.Result, n int) (int, error) {
	edition := -1
	for _, list := range read.Lists {
		if !list.Found || len(list.Entries) != n {
			return 0, fmt.Errorf("version %s gave a list of %d entries, not %d", read.Version.ID, len(list.Entries), n)
		}
		if edition < 0 {
			edition = int(list.Entries[0].Score) - n
		}
		for i, entry := range list.Entries {
			if entry.ID != fmt.Sprint(n-i) || int(entry.Score) != n-i+edition {
				return 0, fmt.Errorf("version %s gave %+v in place %d of edition %d", read.Version.ID, entry, i, edition)
			}
		}
	}
	return edition, nil
}

func TestListReadersNeverSeeAPartialOrMixedList(t *testing.T) {
	const genres, n = 12, 50
	p := newListsProject(t, listByGenre+"atomic: true\nkeep: {versions: 1}")
	p.worker()
	p.publish(plays(genres, n, 0))
	opened, target := p.open()
	view, err := opened.Lists(t.Context(), target)
	must(t, err)
	var names []string
	for genre := 1; genre <= genres; genre++ {
		names = append(names, fmt.Sprint("g", genre))
	}
	w := watching(t, func() (string, int, error) {
		read, err := lists.Get(t.Context(), view, names)
		if err != nil {
			return "", 0, err
		}
		edition, err := editionOf(read, n)
		return read.Version.ID, edition, err
	})
	defer w.stop()

	// Each round makes two switches and a rollback, and retires two versions under the reader.
	for good := 1; good < 8; good += 2 {
		w.sees(p.publish(plays(genres, n, good)).Version, good)
		p.publish(plays(genres, n, 1000+good))
		w.sees(p.do(0, "rollback").Version, good)
		p.write("users.csv", plays(genres, n, good+1))
		p.do(3, "run")
		w.sees(p.do(0, "approve").Version, good+1)
	}
}

func TestLostListWriteBlocksTheSwitchAndKeepsTheRollbackTarget(t *testing.T) {
	p := newListsProject(t, listByGenre+"keep: {versions: 1}")
	x := p.throughProxy()
	p.worker()
	good := p.publish(plays(5, 20, 1))
	p.publish(plays(5, 20, 2))
	bad := p.do(0, "run", "--republish")

	var dropped atomic.Bool
	x.inject(func(command []string) ([]string, bool) {
		if rowsIn(command) > 0 && !dropped.Swap(true) {
			command = []string{"echo", "open"}
		}
		return command, false
	})
	p.write("users.csv", plays(5, 20, 3))
	failed := p.do(1, "run")
	equal(t, "kind", failed.ErrorKind, fault.Corrupt)
	equal(t, "keys of the failed version", p.keys(failed.Version), []string{})
	p.ranks(bad.Version, 20, 2)

	equal(t, "outcome", p.do(0, "rollback").Outcome, receipt.RolledBack)
	p.ranks(good.Version, 20, 1)
}

func TestListCountsAreExactAroundABatch(t *testing.T) {
	const batch = 16384
	p := newListsProject(t, listByGenre)
	for _, n := range []int{batch - 1, batch, batch + 1, 2*batch + 1} {
		equal(t, "counts", p.publish(plays(n, 1, 0)).Counts, receipt.Counts{Read: int64(n), Written: int64(n)})
		equal(t, "the last list is found", p.get(fmt.Sprint("g", n)).Found, true)
		equal(t, "the list after is found", p.get(fmt.Sprint("g", n+1)).Found, false)
	}
}

func TestSlowEarlierRunCannotOverwriteLaterLists(t *testing.T) {
	// The slow run is held up first in its load, and then in the very write that would make it live.
	// Each function returns the version that a command does that for, or "".
	for name, versionOf := range map[string]func(command []string) string{
		"load": func(command []string) string {
			if rowsIn(command) == 0 {
				return ""
			}
			return command[3][strings.LastIndex(command[3], "{")+1 : strings.LastIndex(command[3], ":")]
		},
		"switch": func(command []string) string {
			if !changesCatalog(command) || !strings.Contains(command[5], `"pending"`) {
				return ""
			}
			return command[6]
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newListsProject(t, "source: {file: lake/dt=*}\nitem: film\nscore: plays\ngroup_by: genre")
			x := p.throughProxy()
			p.worker()
			d, wait := newDam(t)
			var first atomic.Pointer[string]
			x.inject(func(command []string) ([]string, bool) {
				// The client sends a command again after a few seconds without a reply, and that must be held up too.
				if version := versionOf(command); version != "" && (first.CompareAndSwap(nil, &version) || *first.Load() == version) {
					wait()
				}
				return command, false
			})
			p.land("2026-03-01", plays(3, 20, 1))
			slow := p.begin("run")
			testwait.Until(t, "the earlier run is held up", d.reached.Load)

			// This is how the lease looks once it has run out.
			must(t, p.redis().HDel(t.Context(), p.keys("lease")[0], "holder", "expires").Err())
			p.land("2026-03-02", plays(3, 20, 2))
			later := p.receiptOf(p.fromUI(p.temporal(), "later", "lists", `{"pipeline":"users"}`))
			equal(t, "outcome", later.Outcome, receipt.Published)
			d.open()

			earlier := slow.receipt(1)
			equal(t, "kind", earlier.ErrorKind, fault.Superseded)
			p.ranks(later.Version, 20, 2)
			equal(t, "states", p.states(), "live")
			equal(t, "keys of the earlier version", p.keys(earlier.Version), []string{})
		})
	}
}

func TestListsAreHeldWhenTheSourceOrTheirNumberShrinksAlthoughEachIsFull(t *testing.T) {
	p := newListsProject(t, listByGenre+"top: 5")
	var small strings.Builder
	for genre := range 12 {
		fmt.Fprintf(&small, "small%d,1,1\n", genre)
	}
	live := p.publish(plays(10, 100, 0) + small.String())

	p.write("users.csv", plays(10, 5, 0)+small.String())
	equal(t, "checks failed by a truncated source", p.do(3, "run").Findings.Failed().Names(), []string{"row_count.max_drop"})
	p.write("users.csv", plays(10, 100, 0))
	equal(t, "checks failed by lost lists", p.do(3, "run").Findings.Failed().Names(), []string{"row_count.max_drop.lists"})
	equal(t, "the live version", p.get("small0").Version, live.Version)
}
