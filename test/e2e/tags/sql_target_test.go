package tags

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// threeChunks gives a live index, and six newer rows.
func (s *sqlProject) threeChunks() {
	s.T.Helper()
	s.put("Old", "09:00:00", 1)
	s.sync(1)
	for id := 1; id <= 6; id++ {
		s.put("New", fmt.Sprintf("10:00:0%d", id), id)
	}
}

func TestSQLTargetThatFailsMidScanKeepsCursorAndPlace(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		s := newSQLProject(t, service, sqlPaged+sqlTightly+sqlInPairs)
		g := s.gate()
		s.Worker()
		s.threeChunks()
		g.refuseWrites(1)
		failed := s.Do(1, "run")
		e2e.Contains(t, failed.Error, "refused by the test")
		e2e.Equal(t, "counts", failed.Counts, receipt.Counts{Read: 2, Written: 2})
		e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"1": "New", "2": "New"})
		e2e.Equal(t, "dead letters", len(e2e.Report[dlq.DeadLetter](s.Project, "dlq", "list", "users")), 0)
		e2e.Equal(t, "a scan is unfinished", s.shown().Unfinished, true)
		s.cursorAt("09:00:00")

		g.heal()
		s.put("Newest", "10:00:07", 7)
		// Four rows are left of the old scan. The new one reads the row at its bound, and the newest.
		e2e.Equal(t, "counts", s.sync(5).Counts, receipt.Counts{Read: 6, Written: 5, Unchanged: 1})
		s.cursorAt("10:00:07")
		e2e.Equal(t, "spool keys", s.Keys("spool"), []string{})
	})
}

func TestSQLWorkerKilledBetweenWriteAndAdvanceLosesNothing(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		s := newSQLProject(t, service, sqlPaged+sqlTightly+sqlInPairs)
		g := s.gate()
		doomed, _ := s.Worker()
		s.threeChunks()
		d := g.dam(func(writes bool, before int64) bool { return !writes && before == 3 })
		run := s.Begin("run")
		testwait.Until(t, "the last chunk is written", d.Reached.Load)
		e2e.Must(t, doomed.Kill())
		s.cursorAt("09:00:00")
		g.heal()
		s.Worker()
		e2e.Equal(t, "counts", run.Receipt(0).Counts, receipt.Counts{Read: 6, Written: 6})
		s.inStep()
		s.cursorAt("10:00:06")
	})
}

// The failed scan has passed the place of the late row, which is within the overlap of the cursor as it stood.
func TestSQLLateCommitBehindAFailedScansPlaceArrives(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlPaged+sqlByTime+sqlInPairs)
	g := s.gate()
	s.Worker()
	s.threeChunks()
	s.put("Newest", "10:30:00", 7)
	g.refuseWrites(1)
	s.Do(1, "run")
	g.heal()
	s.put("Late", "10:00:00", 8)
	s.sync(6)
}

func TestSQLLostIndexOrCursorMeansAFullScan(t *testing.T) {
	t.Parallel()
	forget := func(part string) func(*sqlProject) {
		return func(s *sqlProject) { e2e.Must(s.T, s.Redis().Del(s.T.Context(), s.Keys(part)...).Err()) }
	}
	wipe := func(s *sqlProject, name string) {
		var deletes strings.Builder
		for _, id := range s.Elastic(http.MethodPost, "/"+name+"/_search", `{"size":100}`).Get("hits.hits.#._id").Array() {
			fmt.Fprintf(&deletes, "{\"delete\":{\"_id\":%s}}\n", id.Raw)
		}
		s.Elastic(http.MethodPost, "/"+s.Indices()[0]+"/_bulk?refresh=true", deletes.String())
		e2e.Equal(s.T, "documents left", len(s.Searchable("genres")), 0)
	}
	for name, test := range map[string]struct {
		lose    func(*sqlProject)
		written int64
		warning string
	}{
		"index deleted": {func(s *sqlProject) { s.Elastic(http.MethodDelete, "/"+s.Indices()[0], "") }, 10, "the index is gone"},
		"index recreated": {func(s *sqlProject) {
			index := s.Indices()[0]
			was := s.Elastic(http.MethodGet, "/"+index, "").Get("*")
			s.Elastic(http.MethodDelete, "/"+index, "")
			s.Elastic(http.MethodPut, "/"+index, fmt.Sprintf(`{"mappings":%s,"aliases":%s}`, was.Get("mappings").Raw, was.Get("aliases").Raw))
		}, 10, "replaced"},
		"index wiped":             {func(s *sqlProject) { wipe(s, s.Indices()[0]) }, 10, "wiped"},
		"wiped through the alias": {func(s *sqlProject) { wipe(s, s.Alias()) }, 10, "wiped"},
		"cursor deleted":          {forget(":cursor"), 1, "the cursor was lost"},
		"ledger deleted":          {forget("ledger"), 1, "the cursor was lost"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlTightly)
			s.Worker()
			s.fill(10, "Drama")
			s.sync(10)
			test.lose(s)
			s.put("BehindTheCursor", "10:01:00", 1)
			r := s.sync(test.written)
			e2e.Equal(t, "rows read", r.Counts.Read, 10)
			e2e.Contains(t, strings.Join(r.Warnings, "\n"), test.warning)
			s.put("Next", "11:00:00", 2)
			r = s.sync(1)
			e2e.Equal(t, "rows read", r.Counts.Read, 2)
			e2e.Equal(t, "warnings", r.Warnings, nil)
		})
	}
}

func TestSQLDeletedRowIsNotResurrected(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.Worker()
	s.fill(3, "Drama")
	s.sync(3)
	index := s.Indices()[0]
	s.Elastic(http.MethodPut, "/"+index+"/_settings", `{"index.gc_deletes":"0s"}`)
	old := s.Elastic(http.MethodGet, "/"+index+"/_doc/2", "")
	s.put(strings.Repeat("x", 40_000), "10:04:00", 2)
	e2e.Equal(t, "dead letters", s.Do(0, "run").Counts.DeadLettered, 1)
	s.exec("UPDATE movies SET gone = true, at = '%s 10:05' WHERE id = 2", sqlDay)
	s.sync(1)
	s.Do(0, "dlq replay")
	s.inStep()

	// A write that was long under way lands, and then a replica that lags shows the old row.
	stale := fmt.Sprintf("{\"index\":{\"_id\":\"2\",\"version\":%d,\"version_type\":\"external_gte\"}}\n%s\n", old.Get("_version").Int(), old.Get("_source").Raw)
	e2e.Equal(t, "the old write's status", s.Elastic(http.MethodPost, "/"+index+"/_bulk?refresh", stale).Get("items.0.index.status").Int(), http.StatusConflict)
	s.put("Drama", "10:02:00", 2)
	e2e.Equal(t, "counts", s.Do(0, "run").Counts, receipt.Counts{Read: 3, Unchanged: 2, Superseded: 1})
	e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"1": "Drama", "3": "Drama"})

	s.put("Restored", "10:06:00", 2)
	s.sync(1)
}

func TestSQLHardDeleteArrivesAndARowAddedMeanwhileSurvives(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	g := s.gate()
	s.Worker()
	s.fill(3, "Drama")
	s.sync(3)
	s.exec("DELETE FROM movies WHERE id = 2")
	s.Do(0, "run", "--full")
	s.reconcile(receipt.Differs, receipt.Differences{Extra: 1})

	d := g.damWrites()
	repair := s.Begin("reconcile", "--repair")
	testwait.Until(t, "the repair writes", d.Reached.Load)
	s.put("Added", "10:04:00", 4)
	run := s.Begin("run")
	d.Open()
	e2e.Equal(t, "repaired", repair.Receipt(0).Differences.Examples, []string{`extra "2"`})
	run.Receipt(0)
	e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"1": "Drama", "3": "Drama", "4": "Added"})

	// The row comes back just as it was.
	s.put("Drama", "10:02:00", 2)
	s.sync(1)
	s.put("Pending", "10:05:00", 5)
	s.reconcile(receipt.Matches, receipt.Differences{Missing: 1, Pending: 1})
}

func TestSQLMassDeletionIsHeldForApproval(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.Worker()
	s.fill(50, "Drama")
	s.sync(50)
	s.exec("DELETE FROM movies WHERE id <= 20")
	s.reconcile(receipt.Held, receipt.Differences{Extra: 20}, "--repair")
	s.exec("DELETE FROM movies")
	s.Do(3, "approve")
	e2e.Equal(t, "documents after more went than was approved", len(s.Searchable("genres")), 50)
	s.fill(30, "Drama")
	e2e.Equal(t, "deleted", s.Do(0, "approve").Differences.Extra, 20)
	s.inStep()

	s.exec("UPDATE movies SET gone = true, at = '%s 11:00' WHERE id > 10", sqlDay)
	s.Do(3, "run")
	e2e.Equal(t, "documents while a run is held", len(s.Searchable("genres")), 30)
	s.cursorAt("10:50:00")
	e2e.Equal(t, "deleted", s.Do(0, "approve").Counts.Written, 20)
	s.inStep()
	s.cursorAt("11:00:00")
	e2e.Equal(t, "spool keys", s.Keys("spool"), []string{})
}

func TestSQLRebuildNeverShowsReadersAPartialIndex(t *testing.T) {
	t.Parallel()
	const rest = sqlTightly + sqlInPairs
	for name, test := range map[string]struct {
		pipeline string
		flags    []string
	}{
		"flag":        {sqlPaged + rest, []string{"--rebuild"}},
		"new version": {strings.Replace(sqlPaged, "}", ", version: v2}", 1) + rest, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSQLProject(t, stacktest.Postgres, sqlPaged+rest)
			s.fill(7, "Old")
			first := s.sync(7)
			before := fmt.Sprint(s.movies())
			s.exec("UPDATE movies SET genres = 'New'; DELETE FROM movies WHERE id = 3")
			after := fmt.Sprint(s.movies())
			s.use(test.pipeline)
			g := s.gate()
			s.Worker()
			g.refuseWrites(1)
			s.Do(1, "run", test.flags...)
			e2e.Equal(t, "found after a failed rebuild", fmt.Sprint(s.Searchable("genres")), before)

			g.heal()
			run, switched := s.Begin("run", test.flags...), false
			testwait.Until(t, "the rebuild has ended", func() bool {
				ended := run.Stdout.String() != ""
				found := fmt.Sprint(s.Searchable("genres"))
				if switched = switched || ended || found != before; switched {
					e2e.Equal(t, "found", found, after)
				}
				return ended
			})
			r := run.Receipt(0)
			e2e.Equal(t, "rebuilt", r.Window.Rebuilt && r.Version != first.Version, true)
			e2e.Equal(t, "documents written on resuming", r.Counts.Written, 4)
			e2e.Equal(t, "the next run's index", s.sync(0).Version, r.Version)
			e2e.Equal(t, "indices", len(s.Indices()), 1)
		})
	}
}
