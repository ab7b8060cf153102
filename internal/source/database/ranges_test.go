package database

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// splitting returns a feed that takes every table for a large one.
func (s server) splitting(from spec.Database) *Feed {
	from.PageSize = 50
	f := s.feed(from, "")
	f.splitBytes = 0
	return f
}

// ranges returns how many a snapshot would be read in.
func (s server) ranges(f *Feed, want source.Want) (count int) {
	s.Helper()
	s.check(f.open(s.Context(), func(session session, columns []column) error {
		l, err := f.layOut(columns, want)
		s.check(err)
		parts, err := f.split(s.Context(), session.(postgresSession), l)
		count = len(parts.ranges)
		return err
	}))
	return count
}

func (s server) number(query string) (n int) {
	s.Helper()
	s.check(s.db.QueryRowContext(s.Context(), query).Scan(&n))
	return n
}

func (s server) connections() int {
	return s.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'feeder'")
}

func (r *result) sorted() []string {
	var lines []string
	for _, values := range r.rows {
		lines = append(lines, string(r.schema.AppendJSON(nil, values)))
	}
	return slices.Sorted(slices.Values(lines))
}

func inAnyOrder(want source.Want) source.Query {
	return source.Query{Want: want, Snapshot: true, AnyOrder: true}
}

func TestRangesGiveEachRowOnce(t *testing.T) {
	s := on(t, stacktest.Postgres)
	s.exec("CREATE TYPE size AS ENUM ('small', 'large'); CREATE DOMAIN fit AS size")
	for i, c := range []struct {
		columns, values, key string
		ranges               int
	}{
		{"id int PRIMARY KEY", "n", "id", 5},
		{"id bigint PRIMARY KEY", "CASE WHEN n < 990 THEN n ELSE n * 1e15 END", "id", 5},
		{"id uuid PRIMARY KEY", "md5(n::text)::uuid", "id", 5},
		{"id NOCASE PRIMARY KEY", "(ARRAY['a', 'B', 'é', '''', ' '])[n % 5 + 1] || n", "id", 5},
		{"id bytea PRIMARY KEY", "('k' || n)::bytea", "id", 5},
		{"id numeric(9, 2) PRIMARY KEY", "n / 4.0", "id", 5},
		{"id int UNIQUE", "CASE WHEN n % 3 > 0 THEN n END", "id", 5},
		{"id int UNIQUE", "NULL::int", "id", 0},
		{"a int, b text, PRIMARY KEY (b, a)", "n, CASE WHEN n < 900 THEN 'most' ELSE n::text END", "a b", 5},
		{"a size, b int, PRIMARY KEY (a, b)", "(enum_range(NULL::size))[n % 2 + 1], n", "a b", 5},
		{"a fit, b int, PRIMARY KEY (a, b)", "(enum_range(NULL::size))[n % 2 + 1], n", "a b", 0},
		{"id int PRIMARY KEY, code text UNIQUE", "n, 'c' || n", "code", 5},
		{"id int", "n % 7", "id", 0},
		{"a int, b int, PRIMARY KEY (a, b)", "n % 7, n", "a", 0},
	} {
		name := fmt.Sprint("T", i)
		s.exec(fmt.Sprintf(`CREATE TABLE %q (v int, %s); INSERT INTO %[1]q SELECT n, %[3]s FROM generate_series(1, 1000) n`, name, c.columns, c.values))
		f, want := s.splitting(spec.Database{Table: name}), source.Want{Key: strings.Fields(c.key)}
		if got := s.ranges(f, want); got != c.ranges {
			t.Errorf("%s: %d ranges, want %d", c.columns, got, c.ranges)
		}
		got := s.scan(f, inAnyOrder(want)).sorted()
		equal(t, len(got), 1000)
		equal(t, got, s.scan(f, source.Query{Want: want, Snapshot: true}).sorted())
	}
}

func TestWhatCouldDifferBetweenSessionsIsReadInOne(t *testing.T) {
	s := on(t, stacktest.Postgres)
	s.exec(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 100); CREATE VIEW seen AS TABLE t;
		CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parted DEFAULT;
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent);
		CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON guarded USING (true);
		INSERT INTO parted TABLE t; INSERT INTO parent TABLE t; INSERT INTO guarded TABLE t`)
	for _, name := range []string{"seen", "parted", "parent", "guarded"} {
		f := s.splitting(spec.Database{Table: name})
		equal(t, []int{s.ranges(f, byID), len(s.scan(f, inAnyOrder(byID)).rows)}, []int{0, 100})
	}
	equal(t, s.ranges(s.feed(table, ""), byID), 0)
	ordered := s.splitting(spec.Database{Query: "SELECT id FROM t WHERE id < 4 ORDER BY id DESC"})
	equal(t, s.scan(ordered, inAnyOrder(byID)).column(0), "3 2 1")
}

func TestRangesAreOfOneMoment(t *testing.T) {
	s := on(t, stacktest.Postgres)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'old' FROM generate_series(1, 1000) n")
	f := s.splitting(table)
	var r result
	s.check(f.open(s.Context(), func(first session, columns []column) error {
		l, err := f.layOut(columns, byID)
		s.check(err)
		parts, err := f.split(s.Context(), first.(postgresSession), l)
		s.check(err)
		s.exec("UPDATE t SET v = 'new', id = id + 5000 WHERE id % 2 = 0")
		return f.readRanges(s.Context(), first, l, parts, func(page *source.Page) error {
			if len(r.rows) == 0 {
				const reading = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT src.%'`
				testwait.Until(t, "each connection has a range", func() bool { return s.number(reading) == readers })
			}
			for _, row := range page.Rows {
				r.rows = append(r.rows, slices.Clone(row.Values))
			}
			return nil
		})
	}))
	equal(t, r.column(1), strings.TrimSpace(strings.Repeat("old ", 1000)))
}

func TestRangesNeedNoSecondConnectionAndNoExport(t *testing.T) {
	s := on(t, stacktest.Postgres)
	address, err := url.Parse(s.url)
	s.check(err)
	role := address.Path[1:]
	s.exec(fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 1000);
		CREATE ROLE %s LOGIN PASSWORD 'reader' CONNECTION LIMIT 1; GRANT SELECT ON t TO %[1]s`, role))
	defer s.exec(fmt.Sprintf("DROP OWNED BY %s; DROP ROLE %[1]s", role))
	address.User = url.UserPassword(role, "reader")
	s.url = address.String()
	equal(t, len(s.scan(s.splitting(table), inAnyOrder(byID)).rows), 1000)

	s.exec("REVOKE EXECUTE ON FUNCTION pg_export_snapshot FROM PUBLIC; ALTER ROLE " + role + " CONNECTION LIMIT -1")
	equal(t, s.ranges(s.splitting(table), byID), 0)
	equal(t, len(s.scan(s.splitting(table), inAnyOrder(byID)).rows), 1000)
}

func TestRangesEndWithTheirScan(t *testing.T) {
	s := on(t, stacktest.Postgres)
	// No socket's buffer holds a range of this.
	s.exec("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, repeat('x', 100000) FROM generate_series(1, 1000) n")
	f := s.splitting(table)
	for _, err := range f.Scan(s.Context(), inAnyOrder(byID)) {
		s.check(err)
		break
	}
	testwait.Until(t, "no connection is left", func() bool { return s.connections() == 0 })

	var failure error
	cut := false
	for _, failure = range f.Scan(s.Context(), inAnyOrder(byID)) {
		if !cut {
			s.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'feeder'")
			cut = true
		}
	}
	wantFault(t, failure, "")
}
