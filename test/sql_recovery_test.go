package test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

// strand interrupts a command whose first write is under way, and returns a function that lets that write land.
func (s *sqlProject) strand(g *sqlGate, action string, flags ...string) (land func()) {
	s.t.Helper()
	d := g.damWrites()
	c := s.begin(action, flags...)
	testwait.Until(s.t, "the write is under way", d.reached.Load)
	c.interrupt()
	c.wait(1)
	g.heal()
	return func() {
		d.open()
		testwait.Until(s.t, "the write has landed", func() bool { return g.open.Load() == 0 })
		s.elastic(http.MethodPost, "/"+s.alias()+"/_refresh", "")
	}
}

func TestSQLWriteOfAnInterruptedRunThatLandsLateDoesNoHarm(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlPaged+sqlByTime+sqlInPairs)
	g := s.gate()
	s.worker()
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
	s.worker()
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
	s.worker()
	s.fill(3, "Drama")
	s.sync(3)
	s.put("", "10:04:00", 1, 2)
	s.do(3, "run")
	s.put("Mended", "10:05:00", 1)
	s.reconcile(receipt.Held, receipt.Differences{Stale: 2, Pending: 2}, "--repair")
	s.put("Mended", "10:05:00", 2)
	s.reconcile(receipt.Repaired, receipt.Differences{Stale: 2, Pending: 2}, "--repair")
	contains(t, s.do(1, "approve").Error, "nothing is held")
	s.inStep()
	equal(t, "warnings", s.sync(0).Warnings, nil)
}

func TestSQLRebuildThatFailsAfterMovingTheAliasIsFinishedByTheNextRun(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlPaged+sqlTightly+sqlInPairs)
	g := s.gate()
	s.worker()
	s.fill(3, "Old")
	s.sync(3)
	s.exec("UPDATE movies SET genres = 'New'")
	var switched atomic.Bool
	g.inject(func(bool, int64) sqlFate {
		if switched.Load() || s.searchable("genres")["1"] == "New" {
			switched.Store(true)
			return sqlRefuse
		}
		return sqlPass
	})
	s.do(1, "run", "--rebuild")
	s.inStep()
	g.heal()
	s.put("Next", "11:00:00", 1)
	s.sync(1)
	s.cursorAt("11:00:00")
	equal(t, "indices", len(s.indices()), 1)
}
