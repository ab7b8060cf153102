package tags

import (
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestSQLRepairClearsTheDeadLetterOfARowThatIsGone(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlTightly)
	s.Worker()
	s.fill(3, "Drama")
	s.exec("UPDATE movies SET genres = repeat('x', 40000) WHERE id = 1")
	e2e.Equal(t, "dead letters", s.Do(0, "run").Counts.DeadLettered, 1)
	s.reconcile(receipt.Matches, receipt.Differences{}, "--repair")
	e2e.Equal(t, "dead letters", len(e2e.Report[dlq.DeadLetter](s.Project, "dlq", "list", "users")), 1)
	s.exec("DELETE FROM movies WHERE id = 1")
	s.reconcile(receipt.Matches, receipt.Differences{}, "--repair")
	e2e.Equal(t, "dead letters", len(e2e.Report[dlq.DeadLetter](s.Project, "dlq", "list", "users")), 0)
}

// sqlHeldRebuild has a rebuild of several chunks held at its last, as the source lacks its older half.
func sqlHeldRebuild(t *testing.T) *sqlProject {
	t.Helper()
	s := newSQLProject(t, stacktest.Postgres, "source: {database: 'URL', table: movies, page_size: 15}\nchunk_rows: 15\n"+sqlTightly)
	s.Worker()
	s.fill(40, "Drama")
	s.sync(40)
	s.exec("DELETE FROM movies WHERE id <= 20")
	s.Do(3, "run", "--rebuild")
	e2e.Equal(t, "documents", len(s.Searchable("genres")), 40)
	return s
}

func TestSQLMendingTheSourceIsEnoughForAHeldRebuild(t *testing.T) {
	s := sqlHeldRebuild(t)
	s.fill(20, "Drama")
	e2e.Equal(t, "rebuilt", s.Do(0, "run", "--rebuild").Window.Rebuilt, true)
	s.inStep()
}

func TestSQLRejectedRebuildLetsTheLiveIndexGoOn(t *testing.T) {
	s := sqlHeldRebuild(t)
	s.Do(0, "reject")
	s.put("Next", "11:00:00", 41)
	s.Do(0, "run")
	e2e.Equal(t, "documents", len(s.Searchable("genres")), 41)
}

func TestSQLAnotherSourceWithOlderTimesReplacesTheDocuments(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.fill(3, "Drama")
	s.sync(3)
	s.exec("CREATE TABLE films AS SELECT id, 'Comedy' AS genres, at - interval '1 day' AS at, gone FROM movies")
	s.use("source: {database: 'URL', table: films}\n" + sqlByTime)
	s.Do(0, "run")
	e2e.Equal(t, "found", s.Searchable("genres"), s.pairs("SELECT id, genres FROM films"))
}
