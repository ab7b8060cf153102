package tags

import (
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestSQLRowsWithEqualTimestampsAllArrive(t *testing.T) {
	sqlOnBoth(t, sqlPaged+sqlTightly+sqlInPairs, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("Drama", "10:00:02", 20, 30)
		s.sync(2)
		s.put("Comedy", "10:00:02", 10)
		e2e.Equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 3, Written: 1, Unchanged: 2})
		s.put("Crime|War", "10:00:03", 100, 9, 25, 1, 40)
		e2e.Equal(t, "counts", s.sync(5).Counts, receipt.Counts{Read: 8, Written: 5, Unchanged: 3})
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
		r := s.Do(0, "run")
		e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"1": "Drama", "2": "Late"})
		e2e.Equal(t, "late rows", r.Window.Late.Rows, 1)
		e2e.Equal(t, "how late", r.Window.Late.Behind, "5m0s")
		e2e.Equal(t, "warnings", r.Warnings, nil)
		s.cursorAt("10:05:00")

		r = s.reconcile(receipt.Differs, receipt.Differences{Missing: 1, Late: 1})
		e2e.Equal(t, "examples", r.Differences.Examples, []string{`missing "3"`})
		e2e.Equal(t, "documents after only comparing", len(s.Searchable("genres")), 2)
		s.reconcile(receipt.Repaired, receipt.Differences{Missing: 1, Late: 1}, "--repair")
		s.inStep()

		s.put("JustInTime", "09:05:00", 4)
		e2e.Contains(t, strings.Join(s.sync(1).Warnings, "\n"), "raise cursor.overlap")
		e2e.Contains(t, s.Alerts(), "late")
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
		e2e.Equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 1, Written: 1})
		s.cursorAt("10:00:00.123902")
		s.put("Fourth", "10:00:00.123902", 2)
		s.sync(1)
	})
}

func (s *sqlProject) workerIn(zone string) {
	s.T.Helper()
	cmd := s.AsProgram("feeder", []string{"TZ=" + zone}, []string{"worker"})
	e2e.Must(s.T, cmd.Start())
	s.T.Cleanup(func() { _ = cmd.Wait() })
	s.HasWorker = true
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
		e2e.Equal(t, "the cursor", s.Cursor(), "2025-11-02T09:00:00Z")

		s.workerIn("Asia/Shanghai")
		e2e.Equal(t, "counts", s.sync(0, "--full").Counts, receipt.Counts{Read: 3, Unchanged: 3})
		s.exec("INSERT INTO movies VALUES (4, 'Next', '2025-11-02 03:00:01', false, '2025-01-01 00:00')")
		e2e.Equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 2, Written: 1, Unchanged: 1})
		e2e.Equal(t, "the cursor", s.Cursor(), "2025-11-02T09:00:01Z")
		for _, instant := range []string{"2025-03-09T08:30:00Z", "2025-11-02T06:30:00Z", "2025-11-02T09:00:00Z", "2025-11-02T09:00:01Z"} {
			e2e.Equal(t, "documents at "+instant, s.count(`{"term":{"at":"`+instant+`"}}`), 1)
		}
		e2e.Equal(t, "documents whose zoned time is kept", s.count(`{"term":{"seen":"2025-01-01T00:00:00Z"}}`), 4)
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
		failed := s.Do(1, "run")
		e2e.Equal(t, "kind", failed.ErrorKind, fault.BadInput)
		e2e.Contains(t, failed.Error, "at is null", "cursor.nulls")
		e2e.Equal(t, "the cursor", s.Cursor(), "")

		s.use(rule + "dead_letter")
		s.Do(0, "run")
		e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"5": "Dated", "6": "Dated"})
		e2e.Equal(t, "dead letters", len(e2e.Report[dlq.DeadLetter](s.Project, "dlq", "list", "users")), 3)

		s.use(rule + "include")
		e2e.Equal(t, "counts", s.sync(3).Counts, receipt.Counts{Read: 4, Written: 3, Unchanged: 1})
		e2e.Equal(t, "dead letters", len(e2e.Report[dlq.DeadLetter](s.Project, "dlq", "list", "users")), 0)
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
		s.Worker()
		s.put("Old", "10:00:01", 1, 2, 3)
		s.put("Old", "10:00:06", 4, 5, 6)
		run := s.Begin("run")
		testwait.Until(t, "the first chunk is read", d.Reached.Load)
		s.put("WasRead", "10:00:09", 1)
		s.put("WasUnread", "10:00:10", 4)
		d.Open()
		e2e.Equal(t, "counts", run.Receipt(0).Counts, receipt.Counts{Read: 5, Written: 5})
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
			if size := s.Redis().StrLen(t.Context(), s.Keys(":cursor")[0]).Val(); size == 0 || size > small {
				t.Fatalf("the cursor's state has %d bytes", size)
			}
		}
		d := s.gate().dam(func(bool, int64) bool { return len(s.Keys(":cursor")) > 0 && s.shown().Unfinished })
		s.Worker()
		run := s.Begin("run")
		testwait.Until(t, "a chunk is done", d.Reached.Load)
		stateIsSmall()
		d.Open()
		first := run.Receipt(0)
		e2e.Equal(t, "counts", first.Counts, receipt.Counts{Read: rows, Written: rows})

		s.put("Changed", "10:00:00", 12_345)
		second := s.Do(0, "run")
		e2e.Equal(t, "counts", second.Counts, receipt.Counts{Read: rows, Written: 1, Unchanged: rows - 1})
		e2e.Equal(t, "unchanged documents", s.count(`{"term":{"genres":"Tied"}}`), rows-1)
		e2e.Equal(t, "changed documents", s.count(`{"bool":{"filter":[{"term":{"genres":"Changed"}},{"ids":{"values":["12345"]}}]}}`), 1)
		stateIsSmall()
		for _, event := range append(s.events(first), s.events(second)...) {
			if event.Size() > 2*small {
				t.Fatalf("event %d, %s, has %d bytes", event.GetEventId(), event.GetEventType(), event.Size())
			}
		}
		e2e.Equal(t, "spool keys", s.Keys("spool"), []string{})
	})
}

func TestSQLRowThatLandsHoursAfterItsTimestampArrives(t *testing.T) {
	sqlOnBoth(t, sqlSource+sqlTightly, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("Drama", "09:00:00", 1)
		first := s.sync(1)
		e2e.Equal(t, "covers", first.Covers.Format("15:04"), "09:00")
		for range 2 {
			r := s.sync(0)
			e2e.Equal(t, "outcome", r.Outcome, receipt.Unchanged)
			e2e.Equal(t, "covers", r.Covers, first.Covers)
			s.cursorAt("09:00:00")
		}
		e2e.Equal(t, "quiet runs", s.shown().QuietRuns, 2)
		s.put("Comedy", "10:00:00", 1)
		e2e.Equal(t, "covers", s.sync(1).Covers.Format("15:04"), "10:00")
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
		e2e.Equal(t, "the receipt's cursor", s.sync(3).Window.Cursor.String(), "9007199254740993")
		s.exec("UPDATE movies SET genres = 'Changed', rev = %d WHERE id = %d", big+3, big)
		r := s.sync(1)
		e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 2, Written: 1, Unchanged: 1})
		e2e.Equal(t, "lower bound", r.Window.From.String(), "9007199254740993")
		e2e.Equal(t, "the cursor", s.Cursor(), "9007199254740995")
		e2e.Equal(t, "documents of that revision", s.count(`{"term":{"rev":9007199254740993}}`), 1)
		e2e.Equal(t, "rows read", s.sync(0, "--from", "9007199254740993").Counts.Read, 2)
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
		e2e.Equal(t, "counts", s.Do(0, "run").Counts, receipt.Counts{Read: 3, Unchanged: 1, DeadLettered: 2})
		s.cursorAt("10:00:00")
		s.reconcile(receipt.Matches, receipt.Differences{}, "--repair")
		e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"1": "Drama", "2": "Drama"})
		e2e.Contains(t, s.Feeder(0, "dlq", "list", "users"), "2099-01-01", "in the future")

		s.put("Mended", "10:00:01", 2)
		s.exec("DELETE FROM movies WHERE id = 3")
		s.sync(1)
		s.cursorAt("10:00:01")
		e2e.Equal(t, "dead letters", len(e2e.Report[dlq.DeadLetter](s.Project, "dlq", "list", "users")), 0)
	})
}

func TestSQLBackfillDoesNotMoveTheCursorBack(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.Worker()
	s.put("Drama", "10:00:00", 1)
	s.sync(1)
	s.exec("DELETE FROM movies")
	s.put("Early", "04:59:59", 2)
	s.put("Wanted", "05:00:00", 3)
	r := s.Do(0, "run", "--from", sqlDay+"T13:00:00+08:00")
	e2e.Equal(t, "lower bound", r.Window.From.String(), sqlDay+"T05:00:00Z")
	e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"1": "Drama", "3": "Wanted"})
	s.cursorAt("10:00:00")

	s.put("Next", "10:30:00", 4)
	e2e.Equal(t, "written from a later value", s.Do(0, "run", "--from", sqlDay+"T12:00:00Z").Counts.Written, 1)
	e2e.Contains(t, s.Feeder(2, "run", "users", "--worker=false", "--from", "17"), "not of its type")
	s.cursorAt("10:30:00")
}

func TestSQLCursorCanBeShownSetAndReset(t *testing.T) {
	s := newSQLProject(t, stacktest.Postgres, sqlSource+sqlByTime)
	s.Worker()
	e2e.Contains(t, s.Feeder(1, "cursor", "set", "users", sqlDay), "feeder run users")
	s.put("Drama", "10:00:00", 1)
	s.sync(1)
	e2e.Contains(t, s.Feeder(0, "cursor", "show", "users"), "10:00:00", "09:00:00")
	for value, why := range map[string]string{"2099-01-01": "in the future", "17": "not of its type", "soon": "neither a time"} {
		e2e.Contains(t, s.Feeder(2, "cursor", "set", "users", value), why)
	}

	s.put("Behind", "06:00:00", 2)
	s.Feeder(0, "cursor", "set", "users", sqlDay+" 07:00:00")
	e2e.Equal(t, "next lower bound", s.shown().NextFrom.String(), sqlDay+"T06:00:00Z")
	s.sync(1)
	s.cursorAt("10:00:00")

	s.put("Skipped", "11:59:59", 3)
	s.put("Taken", "12:00:00", 4)
	s.Feeder(0, "cursor", "set", "users", sqlDay+"T12:00:00Z", "--skip")
	for range 2 {
		s.Do(0, "run")
		e2e.Equal(t, "found", s.Searchable("genres"), map[string]string{"1": "Drama", "2": "Behind", "4": "Taken"})
	}

	s.Feeder(0, "cursor", "reset", "users")
	e2e.Equal(t, "the cursor", s.Cursor(), "")
	e2e.Equal(t, "counts", s.sync(1).Counts, receipt.Counts{Read: 4, Written: 1, Unchanged: 3})
	s.cursorAt("12:00:00")
}
