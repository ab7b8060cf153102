package database

import (
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/source"
)

func TestMicrosecondsAreKept(t *testing.T) {
	onBoth(t, func(s server) {
		for _, typ := range []string{"INSTANT", "WALL"} {
			s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, at " + typ + `); INSERT INTO t VALUES
				(3, '2026-03-01 10:00:00.123455'), (2, '2026-03-01 10:00:00.123456'), (1, '2026-03-01 10:00:00.123457'), (0, '2026-03-01 10:00:00.123458')`)
			f := s.feed(paged(1), "at")
			q := s.window(f, byID, mark("2026-03-01 10:00:00.1234569"), utc("2026-03-01 10:00:00.1234579"))
			equal(s, q.Head.Upper, mark("2026-03-01 10:00:00.123457"))
			equal(s, s.finish(f, q, &result{}).column(1), "2026-03-01T10:00:00.123456Z 2026-03-01T10:00:00.123457Z")
		}
	})
}

func TestBoundsFinerThanTheColumnLoseNothing(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec(`CREATE TABLE t (id int, at timestamp(0), day date); CREATE INDEX a ON t (at, id); CREATE INDEX d ON t (day, id);
			INSERT INTO t VALUES (1, '2026-03-01 10:00:00', '2026-02-27'), (2, '2026-03-01 10:00:01', '2026-02-28'), (3, '2026-03-01 10:00:02', '2026-03-01')`)
		f, at := s.feed(paged(1), "at"), utc("2026-03-01 10:00:01.9")
		q := s.window(f, byID, mark("2026-03-01 10:00:00.6"), at)
		q.Future = at
		equal(s, q.Head.Upper, mark("2026-03-01 10:00:01"))
		equal(s, s.scan(f, q).column(0), "2 3")

		f = s.feedIn("Asia/Shanghai", paged(1), "day")
		q = s.window(f, byID, mark("2026-02-28 03:00:00"), utc("2026-02-28 17:00:00"))
		equal(s, q.Head.Upper, mark("2026-02-28 16:00:00"))
		equal(s, s.scan(f, q).column(0), "2 3")
	})
}

func TestZonelessTimesAreInTheSourcesZone(t *testing.T) {
	onBoth(t, func(s server) {
		s.Setenv("PGTZ", "Asia/Tokyo")
		s.exec(`CREATE TABLE t (id int, wall WALL, at INSTANT); INSERT INTO t VALUES
			(1, '2026-03-01 03:00:00', '2026-03-01 09:00:00'), (2, '2026-03-01 05:00:00', '2026-03-01 11:00:00'), (3, '2026-03-01 06:30:00', '2026-03-01 12:30:00')`)
		for _, cursor := range []string{"wall", "at"} {
			f := s.feedIn("America/Chicago", table, cursor)
			q := s.window(f, byID, mark("2026-03-01 10:00:00"), now.In(time.FixedZone("host", 8*3600)))
			equal(s, q.Head.Upper, mark("2026-03-01 11:00:00"))
			r := s.scan(f, q)
			equal(s, r.column(1)+" "+r.column(2), "2026-03-01T11:00:00Z 2026-03-01T11:00:00Z")
		}
	})
}

// On 2025-11-02 Chicago's clocks showed 01:00 to 02:00 from 06:00 UTC, and again from 07:00.
func TestTheCursorWaitsOutARepeatedHour(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int, at WALL); INSERT INTO t VALUES (1, '2025-11-02 00:59:00'), (2, '2025-11-02 01:50:00')")
		f, before := s.feedIn("America/Chicago", table, "at"), mark("2025-11-02 05:59:00")
		equal(s, s.window(f, byID, before, utc("2025-11-02 06:55:00")).Head.Upper, before)
		s.exec("INSERT INTO t VALUES (3, '2025-11-02 01:10:00')")
		equal(s, s.window(f, byID, before, utc("2025-11-02 07:59:59")).Head.Upper, before)

		q := s.window(f, byID, before, utc("2025-11-02 08:00:00"))
		equal(s, q.Head.Upper, mark("2025-11-02 06:50:00"))
		equal(s, s.scan(f, q).column(1), "2025-11-02T05:59:00Z 2025-11-02T06:10:00Z 2025-11-02T06:50:00Z")

		// A lower bound in the second pass takes the rows that may be from it.
		q.Lower = mark("2025-11-02 07:05:00")
		equal(s, s.scan(f, q).column(0), "3 2")
	})
}

// On 2025-03-09 Chicago's clocks went from 02:00 to 03:00, at 08:00 UTC.
func TestATimeThatClocksSkippedArrives(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int, at WALL); INSERT INTO t VALUES (1, '2025-03-09 01:00:00'), (2, '2025-03-09 02:30:00')")
		f := s.feedIn("America/Chicago", table, "at")
		equal(s, s.window(f, byID, source.Mark{}, utc("2025-03-09 08:05:00")).Head.Upper, mark("2025-03-09 07:00:00"))
		s.exec("INSERT INTO t VALUES (3, '2025-03-09 03:10:00')")
		q := s.window(f, byID, mark("2025-03-09 08:10:00"), utc("2025-03-09 09:00:00"))
		equal(s, q.Head.Upper, mark("2025-03-09 08:30:00"))
		equal(s, s.scan(f, q).column(0), "2 3")
	})
}

func TestStandInsForNeverAreNull(t *testing.T) {
	onBoth(t, func(s server) {
		never := s.pick("'-infinity'", "'0000-00-00'")
		for _, typ := range []string{"INSTANT", "WALL", "date"} {
			for _, index := range []string{"", ", UNIQUE (at, id)"} {
				s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, at " + typ + " NOT NULL" + index + ");" +
					"INSERT INTO t VALUES (1, " + never + "), (2, " + never + "), (3, " + never + ")")
				f := s.feed(paged(2), "at")
				equal(s, s.everything(f, byID).Head.Upper, source.Mark{})
				s.exec("INSERT INTO t VALUES (4, '2026-01-01')")
				for _, lower := range []source.Mark{{}, mark("1960-01-01 00:00:00"), mark("2026-01-01 00:00:00")} {
					r := s.scan(f, s.window(f, byID, lower, now))
					equal(s, r.column(0)+" "+r.column(1), "4 1 2 3 2026-01-01T00:00:00Z null null null")
				}
			}
		}
		s.exec("DROP TABLE t; CREATE TABLE t (id int, at WALL); INSERT INTO t VALUES (1, '0001-01-01')")
		f := s.feed(table, "at")
		equal(s, s.scan(f, s.everything(f, byID)).column(1), "null")
	})
}

func TestInfinityIsInTheFuture(t *testing.T) {
	s := on(t, stacktest.Postgres)
	s.exec("CREATE TABLE t (id int, at INSTANT); INSERT INTO t VALUES (1, 'infinity'), (2, 'infinity'), (3, '2026-01-01'), (4, '12026-01-01')")
	f := s.feed(paged(1), "at")
	r := s.finish(f, s.everything(f, byID), &result{})
	equal(t, r.column(1), "2026-01-01T00:00:00Z 9999-12-31T23:59:59.999999Z 9999-12-31T23:59:59.999999Z")
	equal(t, r.rejects[0].Key, []string{"4"})
}

func TestAnImpossibleDateIsRejectedAndPassed(t *testing.T) {
	s := on(t, stacktest.MySQL)
	s.exec("CREATE TABLE t (id int, at WALL); INSERT INTO t VALUES (1, '2026-01-01'), (2, '2026-02-00'), (3, '2026-02-31')")
	f := s.feed(paged(1), "at")
	equal(t, s.everything(f, byID).Head.Upper, mark("2026-01-01 00:00:00"))
	s.exec("INSERT INTO t VALUES (4, '2026-03-01')")
	r := s.scan(f, s.everything(f, byID))
	equal(t, r.column(0), "1 4")
	equal(t, len(r.rejects), 2)
}

func TestAMarkOfAnotherTypeIsRefused(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int, at INSTANT)")
		err := s.scanFailure(s.feed(table, "at"), source.Query{Want: byID, Lower: source.NumberMark(7)})
		wantFault(s, err, fault.Config, "feeder cursor reset")
	})
}
