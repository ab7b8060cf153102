package database

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func paged(size int) spec.Database { return spec.Database{Table: "t", PageSize: size} }

func sortedWords(text string) []string { return slices.Sorted(strings.FieldsSeq(text)) }

func TestEqualTimestampsAllArrive(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int, at INSTANT); INSERT INTO t SELECT n, '2026-03-01 10:00:00' FROM " + s.numbers(5))
		f := s.feed(paged(2), "at")
		q := s.everything(f, byID)
		equal(s, s.scan(f, q).column(0), "1 2 3 4 5")
		s.exec("INSERT INTO t VALUES (0, '2026-03-01 10:00:00')")
		equal(s, s.finish(f, s.window(f, byID, q.Head.Upper, now), &result{}).column(0), "0 1 2 3 4 5")
	})
}

func TestWindowThenNullsThenFuture(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec(`CREATE TABLE t (id int, at INSTANT); INSERT INTO t VALUES (1, '2037-01-01'), (2, NULL), (3, NULL), (4, NULL),
			(5, '2026-03-01 11:00:00'), (6, '2026-03-01 10:00:00'), (7, '2026-02-01'), (8, '2026-03-01 12:30:00')`)
		f := s.feed(paged(2), "at")
		q := s.window(f, byID, mark("2026-03-01 10:00:00"), now)
		equal(s, q.Head, source.Head{Name: "t", Bounded: true, Upper: mark("2026-03-01 11:00:00")})
		equal(s, s.finish(f, q, &result{}).column(0), "6 5 2 3 4 1")
		q.Lower = source.Mark{}
		equal(s, s.scan(f, q).column(0), "7 6 5 2 3 4 1")
		q.Head.Upper = source.Mark{}
		equal(s, s.scan(f, q).column(0), "2 3 4 1")
		q.Snapshot = true
		equal(s, len(s.scan(f, q).rows), 8)
		f = s.feed(paged(3), "")
		equal(s, s.finish(f, s.everything(f, byID), &result{}).column(0), "1 2 3 4 5 6 7 8")
	})
}

func TestRowsThatChangeDuringAScanArriveByTheNext(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int, at int); INSERT INTO t SELECT n, n FROM " + s.numbers(5))
		f, r := s.feed(paged(2), "at"), &result{}
		q := s.everything(f, byID)
		s.step(f, q, r)
		s.exec("UPDATE t SET at = 9 WHERE id = 1; UPDATE t SET at = 10 WHERE id = 4")
		equal(s, s.finish(f, q, r).column(0), "1 2 3 5")
		equal(s, s.scan(f, s.window(f, byID, q.Head.Upper, now)).column(0), "5 1 4")
	})
}

func TestIntegersAboveTwoToThe53StayExact(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id bigint, small smallint); INSERT INTO t SELECT 9007199254740991 + n, n FROM " + s.numbers(4))
		f := s.feed(paged(1), "id")
		q := s.window(f, byID, source.NumberMark(9007199254740993), now)
		equal(s, q.Head.Upper, source.NumberMark(9007199254740995))
		equal(s, s.finish(f, q, &result{}).column(0), "9007199254740993 9007199254740994 9007199254740995")
		f = s.feed(table, "small")
		equal(s, len(s.scan(f, s.window(f, byID, source.NumberMark(-1<<40), now)).rows), 4)
	})
}

// Few distinct values make NULLs, repeats and differences of case fall on every page edge.
func TestEveryRowArrivesOnceWhateverTheTies(t *testing.T) {
	onBoth(t, func(s server) {
		random := rand.New(rand.NewPCG(1, 2))
		oneOf := func(values ...string) string { return values[random.IntN(len(values))] }
		var values, want []string
		for n := range 70 {
			row := fmt.Sprintf("(%s, %s, %s, %d)", oneOf("NULL", "'a'", "'A'", "'b'", "''"), oneOf("NULL", "1", "2"),
				oneOf("NULL", "'2026-01-01'", "'2026-01-02'", "'2030-01-01'"), n)
			for range 1 + 3*min(1, n%10/9) {
				values, want = append(values, row), append(want, strconv.Itoa(n))
			}
		}
		slices.Sort(want)
		s.exec("CREATE TABLE t (a NOCASE, b int, at INSTANT, n int); INSERT INTO t VALUES " + strings.Join(values, ","))
		wanted := source.Want{Key: []string{"a", "b"}, Select: []string{"n"}}
		for _, cursor := range []string{"at", ""} {
			for _, size := range []int{1, 2, 3, 7, 1000} {
				f := s.feed(paged(size), cursor)
				equal(s, sortedWords(s.scan(f, s.everything(f, wanted)).column(2)), want)
			}
			f := s.feed(paged(3), cursor)
			equal(s, sortedWords(s.finish(f, s.everything(f, wanted), &result{}).column(2)), want)
		}
	})
}

func TestDeletingATiedRowSkipsNoOther(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int, n int); INSERT INTO t SELECT NULL, n FROM " + s.numbers(6))
		f, r := s.feed(paged(2), ""), &result{}
		q := s.everything(f, byID)
		for more := true; more && len(r.rows) == 0; {
			more = s.step(f, q, r)
		}
		s.exec("DELETE FROM t WHERE n IN (" + strings.ReplaceAll(r.column(1), " ", ",") + ")")
		equal(s, sortedWords(s.finish(f, q, r).column(1)), sortedWords("1 2 3 4 5 6"))
	})
}

func TestKeysOfAnyType(t *testing.T) {
	onBoth(t, func(s server) {
		if s.service == stacktest.Postgres {
			s.exec("CREATE TYPE mood AS ENUM ('z', 'a', 'm')")
		}
		long := strings.Repeat("x", 40)
		for _, c := range []struct{ typ, values, want string }{
			{s.pick("uuid", "char(36)"), "'f0000000-0000-0000-0000-000000000000' '00000000-0000-0000-0000-00000000000a'", ""},
			{s.pick("mood", "enum('z', 'a', 'm')"), "'z' 'a' 'm'", ""},
			{s.pick("numeric", "bigint unsigned"), "18446744073709551615 18446744073709551614 9223372036854775807 0", ""},
			{"decimal(30, 2)", "90071992547409931.01 90071992547409931.02 -1.50", "90071992547409931.01 90071992547409931.02 -1.5"},
			{s.pick("real", "float"), "0.1 0.2 1.2345678", ""},
			{"double precision", "0.1 0.30000000000000004 0.3", ""},
			{"text", "'é' 'e' 'E' '😀' '😁' '%' '?' '007' '7' '" + long + "b' '" + long + "a'", ""},
			{s.pick("boolean", "bit(1)"), "true false", s.pick("true false", "1 0")},
			{"date", "'2026-01-02' '2026-01-01'", "2026-01-01T00:00:00Z 2026-01-02T00:00:00Z"},
			{"INSTANT", "'2026-01-01T00:00:00.000001' '2026-01-01'", "2026-01-01T00:00:00Z 2026-01-01T00:00:00.000001Z"},
		} {
			s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id " + c.typ + "); INSERT INTO t VALUES (" + strings.ReplaceAll(c.values, " ", "), (") + ")")
			if c.want == "" {
				c.want = strings.ReplaceAll(c.values, "'", "")
			}
			f := s.feed(paged(1), "")
			equal(s, sortedWords(s.scan(f, s.everything(f, byID)).column(0)), sortedWords(c.want))
		}
	})
}

// explaining records the plan of every query that a session runs.
type explaining struct {
	session
	prefix string
	plans  *[]string
}

func (e explaining) query(ctx context.Context, st statement, each func(row) error) error {
	plan := fmt.Sprintln(st.text, st.args)
	if err := e.session.query(ctx, statement{e.prefix + st.text, st.args}, func(r row) error {
		plan += r[0].String + "\n"
		return nil
	}); err != nil {
		return err
	}
	*e.plans = append(*e.plans, plan)
	return e.session.query(ctx, st, each)
}

type explainingDialect struct {
	dialect
	explaining
}

func (d explainingDialect) connect(ctx context.Context) (_ session, err error) {
	d.session, err = d.dialect.connect(ctx)
	return d.explaining, err
}

func TestManyRowsWithOneTimestampAreReadFromTheIndex(t *testing.T) {
	onBoth(t, func(s server) {
		const count = 240_000
		s.exec(`CREATE TABLE t (id int NOT NULL, at INSTANT, name text); INSERT INTO t SELECT n, CASE
			WHEN n <= 200000 THEN TIMESTAMP '2026-01-01 00:00:00' WHEN n <= 220000 THEN TIMESTAMP '2026-01-02 00:00:00' END, 'x' FROM ` + s.numbers(count))
		s.exec("CREATE INDEX by_change ON t (at, id); " + s.pick("ANALYZE t", "ANALYZE TABLE t"))
		var plans []string
		f := s.feed(table, "at")
		f.dialect = explainingDialect{f.dialect, explaining{prefix: s.pick("EXPLAIN (ANALYZE, TIMING OFF) ", "EXPLAIN ANALYZE "), plans: &plans}}
		r := s.scan(f, s.everything(f, byID))
		equal(s, len(r.rows), count)
		for i, values := range r.rows {
			if values[0].Text() != strconv.Itoa(i+1) {
				s.Fatalf("row %d has the key %s", i+1, values[0])
			}
		}
		equal(s, slices.Max(r.pages), defaultPageRows)
		for _, plan := range plans {
			for _, m := range rowsTouched.FindAllStringSubmatch(plan, -1) {
				if n, _ := strconv.ParseFloat(m[1], 64); n > 4*defaultPageRows {
					s.Fatalf("one page takes %v rows:\n%s", n, plan)
				}
			}
		}
		equal(s, rowsTouched.MatchString(plans[1]), true)
	})
}

var rowsTouched = regexp.MustCompile(`(?:actual (?:time=\S+ )?rows=|Removed by Filter: )([\d.e+]+)`)

func TestLargeRowsMakeSmallPages(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, body " + s.pick("text", "longtext") + "); INSERT INTO t SELECT n, REPEAT('x', 1048576) FROM " + s.numbers(20))
		f := s.feed(table, "")
		equal(s, s.scan(f, s.everything(f, byID)).pages, []int{8, 8, 4})
		equal(s, s.scan(f, source.Query{Want: byID, Snapshot: true}).pages, []int{8, 8, 4})
	})
}

func TestSnapshotIsOfOneMoment(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t SELECT n, REPEAT('x', 1000) FROM " + s.numbers(20_000))
		var r result
		for page, err := range s.feed(table, "").Scan(s.Context(), source.Query{Want: byID, Snapshot: true}) {
			s.check(err)
			r.add(s, page)
			if len(r.pages) == 1 {
				s.exec("DELETE FROM t WHERE id > 19000")
			}
		}
		equal(s, len(r.rows), 20_000)
	})
}

func TestSnapshotStreamsAndCanBeAbandoned(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int); INSERT INTO t SELECT n FROM " + s.numbers(40_000))
		f, r := s.feed(spec.Database{Query: "SELECT a.id FROM t a, t b"}, ""), &result{}
		s.step(f, source.Query{Want: byID, Snapshot: true}, r)
		equal(s, len(r.rows), defaultPageRows)
	})
}

func TestLongKeysThatDifferAtTheEnd(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id " + s.pick("text", "text COLLATE utf8mb4_unicode_ci") + ", n int);" +
			"INSERT INTO t SELECT CONCAT(REPEAT('x', 1000), 9 - n), n FROM " + s.numbers(5))
		f := s.feed(paged(2), "")
		var got []int64
		for page, err := range f.Scan(s.Context(), source.Query{Want: byID}) {
			s.check(err)
			for _, row := range page.Rows {
				got = append(got, row.Values[1].Int())
			}
		}
		equal(s, got, []int64{5, 4, 3, 2, 1})
	})
}
