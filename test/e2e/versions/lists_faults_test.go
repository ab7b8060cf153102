package versions

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kind/lists"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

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
	p := e2e.NewListsProject(t, listByGenre+"atomic: true\nkeep: {versions: 1}")
	p.Worker()
	p.Publish(plays(genres, n, 0))
	opened, target := p.Open()
	view, err := opened.Rows(t.Context(), spec.Lists, target)
	e2e.Must(t, err)
	var names []string
	for genre := 1; genre <= genres; genre++ {
		names = append(names, fmt.Sprint("g", genre))
	}
	w := e2e.Watching(t, func() (string, int, error) {
		read, err := lists.Get(t.Context(), view, names)
		if err != nil {
			return "", 0, err
		}
		edition, err := editionOf(read, n)
		return read.Version.ID, edition, err
	})
	defer w.Stop()

	// Each round makes two switches and a rollback, and retires two versions under the reader.
	for good := 1; good < 8; good += 2 {
		w.Sees(p.Publish(plays(genres, n, good)).Version, good)
		p.Publish(plays(genres, n, 1000+good))
		w.Sees(p.Do(0, "rollback").Version, good)
		p.Write("users.csv", plays(genres, n, good+1))
		p.Do(3, "run")
		w.Sees(p.Do(0, "approve").Version, good+1)
	}
}

func TestLostListWriteBlocksTheSwitchAndKeepsTheRollbackTarget(t *testing.T) {
	p := e2e.NewListsProject(t, listByGenre+"keep: {versions: 1}")
	x := p.ThroughProxy()
	p.Worker()
	good := p.Publish(plays(5, 20, 1))
	p.Publish(plays(5, 20, 2))
	bad := p.Do(0, "run", "--republish")

	var dropped atomic.Bool
	x.Inject(func(command []string) ([]string, bool) {
		if e2e.RowsIn(command) > 0 && !dropped.Swap(true) {
			command = []string{"echo", "open"}
		}
		return command, false
	})
	p.Write("users.csv", plays(5, 20, 3))
	failed := p.Do(1, "run")
	e2e.Equal(t, "kind", failed.ErrorKind, fault.Corrupt)
	e2e.Equal(t, "keys of the failed version", p.Keys(failed.Version), []string{})
	p.Ranks(bad.Version, 20, 2)

	e2e.Equal(t, "outcome", p.Do(0, "rollback").Outcome, receipt.RolledBack)
	p.Ranks(good.Version, 20, 1)
}

func TestListCountsAreExactAroundABatch(t *testing.T) {
	const batch = 16384
	p := e2e.NewListsProject(t, listByGenre)
	for _, n := range []int{batch - 1, batch, batch + 1, 2*batch + 1} {
		e2e.Equal(t, "counts", p.Publish(plays(n, 1, 0)).Counts, receipt.Counts{Read: int64(n), Written: int64(n)})
		e2e.Equal(t, "the last list is found", p.Get(fmt.Sprint("g", n)).Found, true)
		e2e.Equal(t, "the list after is found", p.Get(fmt.Sprint("g", n+1)).Found, false)
	}
}

func TestSlowEarlierRunCannotOverwriteLaterLists(t *testing.T) {
	// The slow run is held up first in its load, and then in the very write that would make it live.
	// Each function returns the version that a command does that for, or "".
	for name, versionOf := range map[string]func(command []string) string{
		"load": func(command []string) string {
			if e2e.RowsIn(command) == 0 {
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
			p := e2e.NewListsProject(t, "source: {file: lake/dt=*}\nitem: film\nscore: plays\ngroup_by: genre")
			x := p.ThroughProxy()
			p.Worker()
			d, wait := e2e.NewDam(t)
			var first atomic.Pointer[string]
			x.Inject(func(command []string) ([]string, bool) {
				// The client sends a command again after a few seconds without a reply, and that must be held up too.
				if version := versionOf(command); version != "" && (first.CompareAndSwap(nil, &version) || *first.Load() == version) {
					wait()
				}
				return command, false
			})
			p.Land("2026-03-01", plays(3, 20, 1))
			slow := p.Begin("run")
			testwait.Until(t, "the earlier run is held up", d.Reached.Load)

			// This is how the lease looks once it has run out.
			e2e.Must(t, p.Redis().HDel(t.Context(), p.Keys("lease")[0], "holder", "expires").Err())
			p.Land("2026-03-02", plays(3, 20, 2))
			later := p.ReceiptOf(p.FromUI(p.Temporal(), "later", "lists", `{"pipeline":"users"}`))
			e2e.Equal(t, "outcome", later.Outcome, receipt.Published)
			d.Open()

			earlier := slow.Receipt(1)
			e2e.Equal(t, "kind", earlier.ErrorKind, fault.Superseded)
			p.Ranks(later.Version, 20, 2)
			e2e.Equal(t, "states", p.States(), "live")
			e2e.Equal(t, "keys of the earlier version", p.Keys(earlier.Version), []string{})
		})
	}
}

func TestListsAreHeldWhenTheSourceOrTheirNumberShrinksAlthoughEachIsFull(t *testing.T) {
	p := e2e.NewListsProject(t, listByGenre+"top: 5")
	var small strings.Builder
	for genre := range 12 {
		fmt.Fprintf(&small, "small%d,1,1\n", genre)
	}
	live := p.Publish(plays(10, 100, 0) + small.String())

	p.Write("users.csv", plays(10, 5, 0)+small.String())
	e2e.Equal(t, "checks failed by a truncated source", p.Do(3, "run").Findings.Failed().Names(), []string{"row_count.max_drop"})
	p.Write("users.csv", plays(10, 100, 0))
	e2e.Equal(t, "checks failed by lost lists", p.Do(3, "run").Findings.Failed().Names(), []string{"row_count.max_drop.lists"})
	e2e.Equal(t, "the live version", p.Get("small0").Version, live.Version)
}
