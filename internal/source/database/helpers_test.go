package database

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

var (
	now   = utc("2026-03-01 12:00:00")
	table = spec.Database{Table: "t"}
	byID  = source.Want{Key: []string{"id"}}
)

// server is an empty database. Its statements may use INSTANT, WALL and NOCASE as column types.
type server struct {
	*testing.T
	service localstack.Service
	url     string
	db      *sql.DB
}

func on(t *testing.T, service localstack.Service) server {
	t.Helper()
	url, db := stacktest.Database(t, service)
	s := server{t, service, url, db}
	if service == stacktest.Postgres {
		s.exec("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
	} else {
		db.SetMaxOpenConns(1)
		s.exec("SET sql_mode = 'ALLOW_INVALID_DATES'")
	}
	return s
}

func onBoth(t *testing.T, scenario func(s server)) {
	t.Helper()
	for _, service := range []localstack.Service{stacktest.Postgres, stacktest.MySQL} {
		t.Run(string(service), func(t *testing.T) { scenario(on(t, service)) })
	}
}

func (s server) pick(postgres, mysql string) string {
	if s.service == stacktest.Postgres {
		return postgres
	}
	return mysql
}

func (s server) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s server) exec(statements string) {
	s.Helper()
	_, err := s.db.ExecContext(s.Context(), strings.NewReplacer(
		"INSTANT", s.pick("timestamptz", "timestamp(6)"),
		"WALL", s.pick("timestamp", "datetime(6)"),
		"NOCASE", s.pick("text COLLATE nocase", "varchar(40) COLLATE utf8mb4_0900_ai_ci"),
	).Replace(statements))
	s.check(err)
}

// numbers is a table of the integers n from 1 to count.
func (s server) numbers(count int) string {
	if s.service == stacktest.MySQL {
		s.exec("SET cte_max_recursion_depth = 1000000")
	}
	return fmt.Sprintf("(WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < %d) SELECT n FROM r) AS numbers", count)
}

func (s server) feed(from spec.Database, cursor string) *Feed { return s.feedIn("", from, cursor) }

func (s server) feedIn(zone string, from spec.Database, cursor string) *Feed {
	s.Helper()
	f, err := New(spec.Source{Database: from, Zone: zone}, s.url, cursor)
	s.check(err)
	return f
}

// window asks for everything from lower on, as a run at the given time does.
func (s server) window(f *Feed, want source.Want, lower source.Mark, at time.Time) source.Query {
	s.Helper()
	head, err := f.Head(s.Context(), source.HeadRequest{Now: at, Lower: lower})
	s.check(err)
	return source.Query{Head: head, Want: want, Lower: lower, Future: at.Add(time.Hour)}
}

func (s server) everything(f *Feed, want source.Want) source.Query {
	s.Helper()
	return s.window(f, want, source.Mark{}, now)
}

// result is what a scan yielded.
type result struct {
	schema  record.Schema
	rows    [][]record.Value
	rejects []source.Reject
	pages   []int
	resume  []byte
}

func (r *result) add(s server, page *source.Page) {
	s.Helper()
	var positions []int64
	before := int64(len(r.rows) + len(r.rejects))
	for _, row := range page.Rows {
		r.rows, positions = append(r.rows, slices.Clone(row.Values)), append(positions, row.Position)
	}
	for _, reject := range page.Rejects {
		r.rejects, positions = append(r.rejects, reject), append(positions, reject.Position)
	}
	slices.Sort(positions)
	for i, position := range positions {
		if position != before+int64(i)+1 {
			s.Fatalf("position %d follows %d", position, before+int64(i))
		}
	}
	if len(page.Resume) == 0 || len(page.Resume) > 300 {
		s.Fatalf("Resume is %q", page.Resume)
	}
	r.schema, r.resume, r.pages = page.Schema, slices.Clone(page.Resume), append(r.pages, len(positions))
}

// column joins the values of one column with spaces.
func (r *result) column(i int) string {
	texts := make([]string, len(r.rows))
	for n, values := range r.rows {
		texts[n] = strings.Trim(values[i].String(), `"`)
	}
	return strings.Join(texts, " ")
}

func (s server) scan(f *Feed, q source.Query) *result {
	s.Helper()
	var r result
	for page, err := range f.Scan(s.Context(), q) {
		s.check(err)
		r.add(s, page)
	}
	return &r
}

// step reads one page in a scan of its own, and reports whether there was one.
func (s server) step(f *Feed, q source.Query, r *result) bool {
	s.Helper()
	q.After = r.resume
	for page, err := range f.Scan(s.Context(), q) {
		s.check(err)
		r.add(s, page)
		return true
	}
	return false
}

// finish resumes after every page.
func (s server) finish(f *Feed, q source.Query, r *result) *result {
	s.Helper()
	for s.step(f, q, r) {
		if len(r.pages) > 500 {
			s.Fatal("the scan loops")
		}
	}
	return r
}

// failure returns the error that ends a run.
func (s server) failure(f *Feed, want source.Want) error {
	head, err := f.Head(s.Context(), source.HeadRequest{Now: now})
	if err != nil {
		return err
	}
	return s.scanFailure(f, source.Query{Head: head, Want: want})
}

func (s server) scanFailure(f *Feed, q source.Query) error {
	for _, err := range f.Scan(s.Context(), q) {
		if err != nil {
			return err
		}
	}
	return nil
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(record.Value{})); diff != "" {
		tb.Errorf("(-want +got)\n%s", diff)
	}
}

func wantFault(tb testing.TB, err error, kind fault.Kind, texts ...string) {
	tb.Helper()
	if err == nil || fault.KindOf(err) != kind {
		tb.Fatalf("got %v of kind %q, want the kind %q", err, fault.KindOf(err), kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			tb.Errorf("%q lacks %q", err, text)
		}
	}
}

func utc(text string) time.Time {
	t, err := time.Parse(time.DateTime, text)
	if err != nil {
		panic(err)
	}
	return t
}

func mark(text string) source.Mark { return source.TimeMark(utc(text)) }
