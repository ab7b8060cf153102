package test

import (
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

func TestSQLRowsWithEqualTimestampsAllArrive(t *testing.T) {
	sqlOnBoth(t, sqlPaged+sqlTightly+sqlInPairs, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("Drama", "10:00:02", 20, 30)
		s.sync(2)
		s.put("Comedy", "10:00:02", 10)
		equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 3, Written: 1, Unchanged: 2})
		s.put("Crime|War", "10:00:03", 100, 9, 25, 1, 40)
		equal(t, "counts", s.sync(5).Counts, receipt.Counts{Read: 8, Written: 5, Unchanged: 3})
		s.cursorAt("10:00:03")
	})
}

func TestSQLLateCommitArrivesByARunOrElseByReconciling(t *testing.T) {
	sqlOnBoth(t, sqlSource+sqlByTime, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("Drama", "10:05:00", 1)
		s.sync(1)
		s.put("Late", "10:00:00", 2)
		s.put("TooLate", "09:04:59.999999", 3)
		r := s.do(0, "run")
		equal(t, "found", s.searchable("genres"), map[string]string{"1": "Drama", "2": "Late"})
		equal(t, "late rows", r.Window.Late.Rows, 1)
		equal(t, "how late", r.Window.Late.Behind, "5m0s")
		equal(t, "warnings", r.Warnings, nil)
		s.cursorAt("10:05:00")

		r = s.reconcile(receipt.Differs, receipt.Differences{Missing: 1, Late: 1})
		equal(t, "examples", r.Differences.Examples, []string{`missing "3"`})
		equal(t, "documents after only comparing", len(s.searchable("genres")), 2)
		s.reconcile(receipt.Repaired, receipt.Differences{Missing: 1, Late: 1}, "--repair")
		s.inStep()

		s.put("JustInTime", "09:05:00", 4)
		contains(t, strings.Join(s.sync(1).Warnings, "\n"), "raise cursor.overlap")
		contains(t, s.alerts(), "late")
	})
}

func TestSQLCursorKeepsMicroseconds(t *testing.T) {
	sqlOnBoth(t, sqlSource+sqlTightly, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("First", "10:00:00.123100", 1)
		s.sync(1)
		s.cursorAt("10:00:00.1231")
		s.put("Second", "10:00:00.123901", 2)
		s.sync(1)
		s.put("Third", "10:00:00.123902", 2)
		equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 1, Written: 1})
		s.cursorAt("10:00:00.123902")
		s.put("Fourth", "10:00:00.123902", 2)
		s.sync(1)
	})
}

func (s *sqlProject) workerIn(zone string) {
	s.t.Helper()
	cmd := s.asProgram("feeder", []string{"TZ=" + zone}, []string{"worker"})
	must(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Wait() })
	s.hasWorker = true
}

func TestSQLTimesMeanTheSameInAnyWorkersZone(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		s := newSQLProject(t, service, "source: {database: 'URL', table: movies, zone: America/Chicago}\nfields: [at, seen]\n"+sqlTightly)
		s.exec("DROP TABLE movies")
		s.exec("CREATE TABLE movies (id bigint PRIMARY KEY, genres text, at %s, gone boolean, seen %s NULL)", s.either("timestamp", "datetime"), s.either("timestamptz", "timestamp"))
		s.exec(`INSERT INTO movies VALUES (1, 'Skipped', '2025-03-09 02:30', false, '2025-01-01 00:00'),
			(2, 'Repeated', '2025-11-02 01:30', false, '2025-01-01 00:00'), (3, 'Plain', '2025-11-02 03:00', false, '2025-01-01 00:00')`)
		s.sync(3)
		equal(t, "the cursor", s.cursor(), "2025-11-02T09:00:00Z")

		s.workerIn("Asia/Shanghai")
		equal(t, "counts", s.sync(0, "--full").Counts, receipt.Counts{Read: 3, Unchanged: 3})
		s.exec("INSERT INTO movies VALUES (4, 'Next', '2025-11-02 03:00:01', false, '2025-01-01 00:00')")
		equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 2, Written: 1, Unchanged: 1})
		equal(t, "the cursor", s.cursor(), "2025-11-02T09:00:01Z")
		for _, instant := range []string{"2025-03-09T08:30:00Z", "2025-11-02T06:30:00Z", "2025-11-02T09:00:00Z", "2025-11-02T09:00:01Z"} {
			equal(t, "documents at "+instant, s.count(`{"term":{"at":"`+instant+`"}}`), 1)
		}
		equal(t, "documents whose zoned time is kept", s.count(`{"term":{"seen":"2025-01-01T00:00:00Z"}}`), 4)
	})
}

func TestSQLNullCursorsFollowTheirRule(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		const rule = sqlPaged + sqlColumns + sqlInPairs + "cursor:\n  column: at\n  overlap: 0\n  nulls: "
		s := newSQLProject(t, service, rule+"fail")
		s.put("Undated", "", 1, 2, 3)
		s.put("Dated", "10:00:05", 5)
		s.put("Dated", "10:00:06", 6)
		failed := s.do(1, "run")
		equal(t, "kind", failed.ErrorKind, fault.BadInput)
		contains(t, failed.Error, "at is null", "cursor.nulls")
		equal(t, "the cursor", s.cursor(), "")

		s.use(rule + "dead_letter")
		s.do(0, "run")
		equal(t, "found", s.searchable("genres"), map[string]string{"5": "Dated", "6": "Dated"})
		equal(t, "dead letters", len(report[dlq.DeadLetter](s.project, "dlq", "list", "users")), 3)

		s.use(rule + "include")
		equal(t, "counts", s.sync(3).Counts, receipt.Counts{Read: 4, Written: 3, Unchanged: 1})
		equal(t, "dead letters", len(report[dlq.DeadLetter](s.project, "dlq", "list", "users")), 0)
		s.put("Changed", "", 2, 5)
		s.sync(2)
		s.cursorAt("10:00:06")
	})
}

func TestSQLRowsThatChangeDuringAScanArriveByTheNextRun(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		s := newSQLProject(t, service, sqlPaged+sqlTightly+"chunk_rows: 2")
		d := s.gate().damWrites()
		s.worker()
		s.put("Old", "10:00:01", 1, 2, 3)
		s.put("Old", "10:00:06", 4, 5, 6)
		run := s.begin("run")
		testwait.Until(t, "the first chunk is read", d.reached.Load)
		s.put("WasRead", "10:00:09", 1)
		s.put("WasUnread", "10:00:10", 4)
		d.open()
		equal(t, "counts", run.receipt(0).Counts, receipt.Counts{Read: 5, Written: 5})
		s.cursorAt("10:00:06")
		s.sync(2)
		s.cursorAt("10:00:10")
	})
}

func TestSQLManyTiedRowsKeepStateAndPayloadsSmall(t *testing.T) {
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		const rows, small = 20_000, 4096
		s := newSQLProject(t, service, sqlSource+sqlTightly+"chunk_rows: 5000")
		s.exec("CREATE TABLE digits (n int); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
		s.exec(`INSERT INTO movies SELECT a.n + 10*b.n + 100*c.n + 1000*d.n + 10000*e.n, 'Tied', '%s 10:00:00', false
			FROM digits a, digits b, digits c, digits d, digits e WHERE e.n < 2`, sqlDay)
		stateIsSmall := func() {
			t.Helper()
			if size := s.redis().StrLen(t.Context(), s.keys(":cursor")[0]).Val(); size == 0 || size > small {
				t.Fatalf("the cursor's state has %d bytes", size)
			}
		}
		d := s.gate().dam(func(bool, int64) bool { return len(s.keys(":cursor")) > 0 && s.shown().Unfinished })
		s.worker()
		run := s.begin("run")
		testwait.Until(t, "a chunk is done", d.reached.Load)
		stateIsSmall()
		d.open()
		first := run.receipt(0)
		equal(t, "counts", first.Counts, receipt.Counts{Read: rows, Written: rows})

		s.put("Changed", "10:00:00", 12_345)
		second := s.do(0, "run")
		equal(t, "counts", second.Counts, receipt.Counts{Read: rows, Written: 1, Unchanged: rows - 1})
		equal(t, "unchanged documents", s.count(`{"term":{"genres":"Tied"}}`), rows-1)
		equal(t, "changed documents", s.count(`{"bool":{"filter":[{"term":{"genres":"Changed"}},{"ids":{"values":["12345"]}}]}}`), 1)
		stateIsSmall()
		for _, event := range append(s.events(first), s.events(second)...) {
			if event.Size() > 2*small {
				t.Fatalf("event %d, %s, has %d bytes", event.GetEventId(), event.GetEventType(), event.Size())
			}
		}
		equal(t, "spool keys", s.keys("spool"), []string{})
	})
}

func TestSQLRowThatLandsHoursAfterItsTimestampArrives(t *testing.T) {
	sqlOnBoth(t, sqlSource+sqlTightly, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("Drama", "09:00:00", 1)
		first := s.sync(1)
		equal(t, "covers", first.Covers.Format("15:04"), "09:00")
		for range 2 {
			r := s.sync(0)
			equal(t, "outcome", r.Outcome, receipt.Unchanged)
			equal(t, "covers", r.Covers, first.Covers)
			s.cursorAt("09:00:00")
		}
		equal(t, "quiet runs", s.shown().QuietRuns, 2)
		s.put("Comedy", "10:00:00", 1)
		equal(t, "covers", s.sync(1).Covers.Format("15:04"), "10:00")
		s.cursorAt("10:00:00")
	})
}

func TestSQLIntegerCursorAndKeysAbove2To53AreExact(t *testing.T) {
	sqlOnBoth(t, sqlPaged+sqlColumns+sqlInPairs+"fields: [rev]\ncursor: {column: rev, overlap: 0}", func(t *testing.T, s *sqlProject) {
		t.Helper()
		const big = int64(1) << 53
		s.exec("ALTER TABLE movies ADD rev bigint")
		for n := big - 1; n <= big+1; n++ {
			s.exec("INSERT INTO movies (id, genres, rev) VALUES (%d, 'g%[1]d', %[1]d)", n)
		}
		equal(t, "the receipt's cursor", s.sync(3).Window.Cursor.String(), "9007199254740993")
		s.exec("UPDATE movies SET genres = 'Changed', rev = %d WHERE id = %d", big+3, big)
		r := s.sync(1)
		equal(t, "counts", r.Counts, receipt.Counts{Read: 2, Written: 1, Unchanged: 1})
		equal(t, "lower bound", r.Window.From.String(), "9007199254740993")
		equal(t, "the cursor", s.cursor(), "9007199254740995")
		equal(t, "documents of that revision", s.count(`{"term":{"rev":9007199254740993}}`), 1)
		equal(t, "rows read", s.sync(0, "--from", "9007199254740993").Counts.Read, 2)
		s.reconcile(receipt.Matches, receipt.Differences{})
	})
}

func TestSQLRowDated2099MovesNothingAndFreezesNothing(t *testing.T) {
	sqlOnBoth(t, sqlSource+sqlTightly, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.exec("%s", s.either("SELECT 1", "ALTER TABLE movies MODIFY at datetime(6)"))
		s.put("Drama", "10:00:00", 1, 2)
		s.sync(2)
		s.put("Future", "2099-01-01 00:00:00", 2, 3)
		equal(t, "counts", s.do(0, "run").Counts, receipt.Counts{Read: 3, Unchanged: 1, DeadLettered: 2})
		s.cursorAt("10:00:00")
		s.reconcile(receipt.Matches, receipt.Differences{}, "--repair")
		equal(t, "found", s.searchable("genres"), map[string]string{"1": "Drama", "2": "Drama"})
		contains(t, s.feeder(0, "dlq", "list", "users"), "2099-01-01", "in the future")

		s.put("Mended", "10:00:01", 2)
		s.exec("DELETE FROM movies WHERE id = 3")
		s.sync(1)
		s.cursorAt("10:00:01")
		equal(t, "dead letters", len(report[dlq.DeadLetter](s.project, "dlq", "list", "users")), 0)
	})
}

func TestSQLBackfillDoesNotMoveTheCursorBack(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.worker()
	s.put("Drama", "10:00:00", 1)
	s.sync(1)
	s.exec("DELETE FROM movies")
	s.put("Early", "04:59:59", 2)
	s.put("Wanted", "05:00:00", 3)
	r := s.do(0, "run", "--from", sqlDay+"T13:00:00+08:00")
	equal(t, "lower bound", r.Window.From.String(), sqlDay+"T05:00:00Z")
	equal(t, "found", s.searchable("genres"), map[string]string{"1": "Drama", "3": "Wanted"})
	s.cursorAt("10:00:00")

	s.put("Next", "10:30:00", 4)
	equal(t, "written from a later value", s.do(0, "run", "--from", sqlDay+"T12:00:00Z").Counts.Written, 1)
	contains(t, s.feeder(2, "run", "users", "--worker=false", "--from", "17"), "not of its type")
	s.cursorAt("10:30:00")
}

func TestSQLCursorCanBeShownSetAndReset(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.worker()
	contains(t, s.feeder(1, "cursor", "set", "users", sqlDay), "feeder run users")
	s.put("Drama", "10:00:00", 1)
	s.sync(1)
	contains(t, s.feeder(0, "cursor", "show", "users"), "10:00:00", "09:00:00")
	for value, why := range map[string]string{"2099-01-01": "in the future", "17": "not of its type", "soon": "neither a time"} {
		contains(t, s.feeder(2, "cursor", "set", "users", value), why)
	}

	s.put("Behind", "06:00:00", 2)
	s.feeder(0, "cursor", "set", "users", sqlDay+" 07:00:00")
	equal(t, "next lower bound", s.shown().NextFrom.String(), sqlDay+"T06:00:00Z")
	s.sync(1)
	s.cursorAt("10:00:00")

	s.put("Skipped", "11:59:59", 3)
	s.put("Taken", "12:00:00", 4)
	s.feeder(0, "cursor", "set", "users", sqlDay+"T12:00:00Z", "--skip")
	for range 2 {
		s.do(0, "run")
		equal(t, "found", s.searchable("genres"), map[string]string{"1": "Drama", "2": "Behind", "4": "Taken"})
	}

	s.feeder(0, "cursor", "reset", "users")
	equal(t, "the cursor", s.cursor(), "")
	equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 4, Written: 1, Unchanged: 3})
	s.cursorAt("12:00:00")
}
