package tags

import (
	"net/http"
	"sync/atomic"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// strand interrupts a command whose first write is under way, and returns a function that lets that write land.
func (s *sqlProject) strand(g *sqlGate, action string, flags ...string) (land func()) {
	s.T.Helper()
	d := g.damWrites()
	c := s.Begin(action, flags...)
	testwait.Until(s.T, "the write is under way", d.Reached.Load)
	c.Interrupt()
	c.Wait(1)
	g.heal()
	return func() {
		d.Open()
		testwait.Until(s.T, "the write has landed", func() bool { return g.open.Load() == 0 })
		s.Elastic(http.MethodPost, "/"+s.Alias()+"/_refresh", "")
	}
}

func TestSQLWriteOfAnInterruptedRunThatLandsLateDoesNoHarm(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlPaged+sqlByTime+sqlInPairs)
	g := s.gate()
	s.Worker()
	s.fill(2, "Drama")
	s.sync(2)
	s.put("Mistake", "10:02:00", 2)
	land := s.strand(g, "run")
	s.put("Drama", "10:02:00", 2)
	s.sync(0)
	land()
	s.inStep()
}

func TestSQLWriteOfAnInterruptedRepairThatLandsLateDoesNoHarm(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime+"budget: {reconcile: {stall: 4s}}")
	g := s.gate()
	s.Worker()
	s.fill(2, "Drama")
	s.sync(2)
	s.exec("DELETE FROM movies WHERE id = 2")
	land := s.strand(g, "reconcile", "--repair")
	s.put("Drama", "10:02:00", 2)
	s.sync(0)
	land()
	s.inStep()
}

func TestSQLApprovalCannotOverwriteALaterRepair(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime+"validate: {null_rate: {genres: 10%}}")
	s.Worker()
	s.fill(3, "Drama")
	s.sync(3)
	s.put("", "10:04:00", 1, 2)
	s.Do(3, "run")
	s.put("Mended", "10:05:00", 1)
	s.reconcile(receipt.Held, receipt.Differences{Stale: 2, Pending: 2}, "--repair")
	s.put("Mended", "10:05:00", 2)
	s.reconcile(receipt.Repaired, receipt.Differences{Stale: 2, Pending: 2}, "--repair")
	e2e.Contains(t, s.Do(1, "approve").Error, "nothing is held")
	s.inStep()
	e2e.Equal(t, "warnings", s.sync(0).Warnings, nil)
}

func TestSQLRebuildThatFailsAfterMovingTheAliasIsFinishedByTheNextRun(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlPaged+sqlTightly+sqlInPairs)
	g := s.gate()
	s.Worker()
	s.fill(3, "Old")
	s.sync(3)
	s.exec("UPDATE movies SET genres = 'New'")
	var switched atomic.Bool
	g.inject(func(bool, int64) sqlFate {
		if switched.Load() || s.Searchable("genres")["1"] == "New" {
			switched.Store(true)
			return sqlRefuse
		}
		return sqlPass
	})
	s.Do(1, "run", "--rebuild")
	s.inStep()
	g.heal()
	s.put("Next", "11:00:00", 1)
	s.sync(1)
	s.cursorAt("11:00:00")
	e2e.Equal(t, "indices", len(s.Indices()), 1)
}
