package test

import (
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

func TestSQLRepairClearsTheDeadLetterOfARowThatIsGone(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlTightly)
	s.worker()
	s.fill(3, "Drama")
	s.exec("UPDATE movies SET genres = repeat('x', 40000) WHERE id = 1")
	equal(t, "dead letters", s.do(0, "run").Counts.DeadLettered, 1)
	s.reconcile(receipt.Matches, receipt.Differences{}, "--repair")
	equal(t, "dead letters", len(report[dlq.DeadLetter](s.project, "dlq", "list", "users")), 1)
	s.exec("DELETE FROM movies WHERE id = 1")
	s.reconcile(receipt.Matches, receipt.Differences{}, "--repair")
	equal(t, "dead letters", len(report[dlq.DeadLetter](s.project, "dlq", "list", "users")), 0)
}

// sqlHeldRebuild has a rebuild of several chunks held at its last, as the source lacks its older half.
func sqlHeldRebuild(t *testing.T) *sqlProject {
	t.Helper()
	s := newSQLProject(t, stacktest.Postgres, "source: {database: 'URL', table: movies, page_size: 15}\nchunk_rows: 15\n"+sqlTightly)
	s.worker()
	s.fill(40, "Drama")
	s.sync(40)
	s.exec("DELETE FROM movies WHERE id <= 20")
	s.do(3, "run", "--rebuild")
	equal(t, "documents", len(s.searchable("genres")), 40)
	return s
}

func TestSQLMendingTheSourceIsEnoughForAHeldRebuild(t *testing.T) {
	s := sqlHeldRebuild(t)
	s.fill(20, "Drama")
	equal(t, "rebuilt", s.do(0, "run", "--rebuild").Window.Rebuilt, true)
	s.inStep()
}

func TestSQLRejectedRebuildLetsTheLiveIndexGoOn(t *testing.T) {
	s := sqlHeldRebuild(t)
	s.do(0, "reject")
	s.put("Next", "11:00:00", 41)
	s.do(0, "run")
	equal(t, "documents", len(s.searchable("genres")), 41)
}

func TestSQLAnotherSourceWithOlderTimesReplacesTheDocuments(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.fill(3, "Drama")
	s.sync(3)
	s.exec("CREATE TABLE films AS SELECT id, 'Comedy' AS genres, at - interval '1 day' AS at, gone FROM movies")
	s.use("source: {database: 'URL', table: films}\n" + sqlByTime)
	s.do(0, "run")
	equal(t, "found", s.searchable("genres"), s.pairs("SELECT id, genres FROM films"))
}
