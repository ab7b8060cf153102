package tags

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// A sqlHistory changes a table at random.
type sqlHistory struct {
	*sqlProject
	random *rand.Rand
	now    time.Time
	// stamps has each key's latest time. Unseen has the keys whose last change no run is bound to deliver.
	stamps map[int]time.Time
	unseen map[string]bool
}

func (h *sqlHistory) change() {
	id, kind := h.random.IntN(24), h.random.IntN(10)
	h.now = h.now.Add(time.Duration(h.random.IntN(3)) * 4 * time.Minute)
	at, key := h.now, strconv.Itoa(id)
	switch kind {
	case 0:
		h.T.Logf("delete %d", id)
		h.exec("DELETE FROM movies WHERE id = %d", id)
		h.unseen[key] = true
		return
	case 1, 2:
		at = at.Add(-time.Duration(h.random.IntN(61)) * time.Minute)
	case 3:
		at = at.Add(-3 * time.Hour)
	}
	if at.Before(h.stamps[id]) {
		at = h.stamps[id]
	}
	h.stamps[id], h.unseen[key] = at, h.now.Sub(at) > time.Hour
	h.T.Logf("change %d at %s, kind %d", id, at.Format(time.DateTime), kind)
	h.put(fmt.Sprintf("a%d|b%d", h.random.IntN(3), h.random.IntN(3)), at.Format(time.DateTime), id)
	if kind >= 8 {
		h.exec("UPDATE movies SET gone = true, at = at WHERE id = %d", id)
	}
}

// crash makes a run that meets a fault, unless it ends first.
func (h *sqlHistory) crash(g *sqlGate, kind int) {
	n := h.random.Int64N(2)
	h.T.Logf("crash of kind %d after %d writes", kind, n)
	defer g.heal()
	if kind < 2 {
		g.inject(func(writes bool, before int64) sqlFate {
			if writes && before >= n {
				return []sqlFate{sqlRefuse, sqlLoseReply}[kind]
			}
			return sqlPass
		})
		<-h.Begin("run").Done
		return
	}
	// The run is interrupted before a write, or between that and its confirmation.
	d := g.dam(func(writes bool, before int64) bool { return before > n || kind == 2 && writes && before == n })
	defer d.Open()
	run := h.Begin("run")
	testwait.Until(h.T, "the run is stopped or has ended", func() bool { return d.Reached.Load() || run.Stdout.String() != "" })
	run.Interrupt()
	<-run.Done
}

func TestSQLRandomChangesAndCrashesEndWithTargetEqualToSource(t *testing.T) {
	t.Parallel()
	for seed, service := range []localstack.Service{stacktest.Postgres, stacktest.MySQL, stacktest.Postgres} {
		t.Run(fmt.Sprint(service, seed), func(t *testing.T) {
			s := newSQLProject(t, service, "source: {database: 'URL', table: movies, page_size: 3}\n"+sqlByTime+
				"chunk_rows: 5\nvalidate: {row_count: {max_drop: 100%}}\nbudget: {write: {attempts: 6, backoff: 10ms, stall: 3s}, confirm: {stall: 3s}}")
			g := s.gate()
			s.Worker()
			h := &sqlHistory{
				sqlProject: s, random: rand.New(rand.NewPCG(uint64(seed), 0)), now: time.Date(2025, 3, 1, 10, 0, 0, 0, time.UTC),
				stamps: map[int]time.Time{}, unseen: map[string]bool{},
			}
			s.put("Fixed", "09:00:00", 100)
			changes := func() {
				for range 4 + h.random.IntN(8) {
					h.change()
				}
			}
			for round := range 4 {
				changes()
				h.crash(g, (round+seed)%4)
				changes()
				s.Do(0, "run")
				got, want := s.Searchable("genres"), s.movies()
				for _, side := range []map[string]string{got, want} {
					maps.DeleteFunc(side, func(key, _ string) bool { return h.unseen[key] })
				}
				e2e.Equal(t, fmt.Sprintf("what runs alone deliver, in round %d", round), got, want)
			}
			s.Do(0, "reconcile", "--repair")
			s.inStep()
			s.sync(0)
			s.reconcile(receipt.Matches, receipt.Differences{})
		})
	}
}
