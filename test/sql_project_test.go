package test

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
)

// A sqlProject's pipeline reads a database of its own, which starts with an empty table of movies.
type sqlProject struct {
	*project
	service localstack.Service
	url     string
	db      *sql.DB
}

const (
	sqlSource  = "source: {database: 'URL', table: movies}\n"
	sqlPaged   = "source: {database: 'URL', table: movies, page_size: 2}\n"
	sqlColumns = "key: id\ntags: [genres]\ndeleted: gone\n"
	sqlByTime  = sqlColumns + "cursor: {column: at, overlap: 1h}\n"
	// sqlTightly has no overlap to hide a wrong bound behind.
	sqlTightly = sqlColumns + "cursor: {column: at, overlap: 0}\n"
	// sqlInPairs goes with sqlPaged, and makes each page a chunk.
	sqlInPairs = "chunk_rows: 2\nbudget: {write: {attempts: 2, backoff: 10ms, stall: 4s}, confirm: {backoff: 10ms, stall: 4s}}\n"
	sqlDay     = "2025-03-01"
)

func newSQLProject(t *testing.T, service localstack.Service, pipeline string) *sqlProject {
	t.Helper()
	return sqlAttach(newTagsProject(t, ""), service, pipeline)
}

func sqlAttach(p *project, service localstack.Service, pipeline string) *sqlProject {
	p.t.Helper()
	s := &sqlProject{project: p, service: service}
	s.url, s.db = stacktest.Database(p.t, service)
	s.exec("CREATE TABLE movies (id bigint PRIMARY KEY, genres text, at %s NULL, gone boolean NOT NULL DEFAULT false)", s.either("timestamptz", "timestamp(6)"))
	s.exec("CREATE INDEX by_change ON movies (at, id)")
	s.use(pipeline)
	return s
}

// sqlOnBoth runs a test on each database, with a worker.
func sqlOnBoth(t *testing.T, pipeline string, test func(*testing.T, *sqlProject)) {
	t.Helper()
	sqlEach(t, func(t *testing.T, service localstack.Service) {
		t.Helper()
		s := newSQLProject(t, service, pipeline)
		s.worker()
		test(t, s)
	})
}

func sqlEach(t *testing.T, test func(*testing.T, localstack.Service)) {
	t.Helper()
	t.Parallel()
	for _, service := range []localstack.Service{stacktest.Postgres, stacktest.MySQL} {
		t.Run(string(service), func(t *testing.T) { test(t, service) })
	}
}

func (s *sqlProject) use(pipeline string) { s.configure(strings.Replace(pipeline, "URL", s.url, 1)) }

func (s *sqlProject) either(postgres, mysql string) string {
	if s.service == stacktest.MySQL {
		return mysql
	}
	return postgres
}

func (s *sqlProject) exec(format string, args ...any) {
	s.t.Helper()
	_, err := s.db.ExecContext(s.t.Context(), fmt.Sprintf(format, args...))
	must(s.t, err)
}

// put inserts or replaces movies. Their time is one of sqlDay, such as 10:00:00, or has its own date, or is empty for NULL.
func (s *sqlProject) put(genres, at string, ids ...int) {
	s.t.Helper()
	switch {
	case at == "":
		at = "NULL"
	case strings.Contains(at, "-"):
		at = "'" + at + "'"
	default:
		at = "'" + sqlDay + " " + at + "'"
	}
	upsert := s.either("ON CONFLICT (id) DO", "ON DUPLICATE KEY") + s.either(" UPDATE SET", " UPDATE")
	for _, id := range ids {
		s.exec("INSERT INTO movies VALUES (%d, '%s', %s, false) %s genres = '%[2]s', at = %[3]s, gone = false", id, genres, at, upsert)
	}
}

// fill adds the movies 1 to n to PostgreSQL, a minute apart from 10:01 on.
func (s *sqlProject) fill(n int, genres string) {
	s.t.Helper()
	s.exec("INSERT INTO movies SELECT n, '%s', timestamptz '%s 10:00' + n * interval '1 minute' FROM generate_series(1, %d) n", genres, sqlDay, n)
}

// pairs returns a query's two columns as a map.
func (s *sqlProject) pairs(query string) map[string]string {
	s.t.Helper()
	rows, err := s.db.QueryContext(s.t.Context(), query)
	must(s.t, err)
	defer rows.Close()
	found := map[string]string{}
	for rows.Next() {
		var key, value string
		must(s.t, rows.Scan(&key, &value))
		found[key] = value
	}
	must(s.t, rows.Err())
	return found
}

func (s *sqlProject) movies() map[string]string {
	s.t.Helper()
	return s.pairs("SELECT id, genres FROM movies WHERE NOT gone")
}

func (s *sqlProject) inStep() {
	s.t.Helper()
	equal(s.t, "what a search finds", s.searchable("genres"), s.movies())
}

// sync makes a run that must write so many documents, and leave the index equal to the table.
func (s *sqlProject) sync(written int64, flags ...string) receipt.Receipt {
	s.t.Helper()
	r := s.do(0, "run", flags...)
	s.inStep()
	equal(s.t, "documents written", r.Counts.Written, written)
	return r
}

func (s *sqlProject) cursorAt(clock string) {
	s.t.Helper()
	equal(s.t, "the cursor", s.cursor(), sqlDay+"T"+clock+"Z")
}

func (s *sqlProject) shown() status.Cursor {
	s.t.Helper()
	return report[status.Cursor](s.project, "cursor", "show", "users")[0]
}

// reconcile checks the outcome and the differences, less their examples.
func (s *sqlProject) reconcile(outcome receipt.Outcome, want receipt.Differences, flags ...string) receipt.Receipt {
	s.t.Helper()
	r := s.do(map[receipt.Outcome]int{receipt.Differs: 1, receipt.Held: 3}[outcome], "reconcile", flags...)
	if r.Differences == nil {
		s.t.Fatalf("nothing was compared: %s", r.Error)
	}
	want.Examples = r.Differences.Examples
	equal(s.t, "differences", *r.Differences, want)
	equal(s.t, "outcome", r.Outcome, outcome)
	return r
}

func (s *sqlProject) count(query string) int64 {
	s.t.Helper()
	return s.elastic(http.MethodPost, "/"+s.alias()+"/_count", `{"query":`+query+`}`).Get("count").Int()
}

func (s *sqlProject) events(r receipt.Receipt) []*history.HistoryEvent {
	s.t.Helper()
	var all []*history.HistoryEvent
	for events := s.temporal().GetWorkflowHistory(s.t.Context(), r.Workflow, r.Run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		must(s.t, err)
		all = append(all, event)
	}
	return all
}

// A sqlGate stands between Feeder and Elasticsearch, to inject faults.
type sqlGate struct {
	t    *testing.T
	rule atomic.Pointer[sqlRule]
	// open counts the requests that are under way.
	open atomic.Int64
}

// A sqlRule sees each request, and may block. It is told whether the request writes rows, and how many such came before it.
type sqlRule func(writes bool, before int64) sqlFate

type sqlFate int

const (
	sqlPass sqlFate = iota
	sqlRefuse
	sqlLoseReply
)

func (g *sqlGate) inject(rule sqlRule) {
	var seen atomic.Int64
	var counting sqlRule = func(writes bool, _ int64) sqlFate {
		if writes {
			return rule(true, seen.Add(1)-1)
		}
		return rule(false, seen.Load())
	}
	g.rule.Store(&counting)
}

func (g *sqlGate) heal() { g.rule.Store(nil) }

// dam holds back the requests that match until it is opened.
func (g *sqlGate) dam(match func(writes bool, before int64) bool) *dam {
	opened := make(chan struct{})
	d := &dam{open: sync.OnceFunc(func() { close(opened) })}
	g.t.Cleanup(d.open)
	g.inject(func(writes bool, before int64) sqlFate {
		if match(writes, before) {
			d.reached.Store(true)
			<-opened
		}
		return sqlPass
	})
	return d
}

// damWrites holds back every write.
func (g *sqlGate) damWrites() *dam {
	return g.dam(func(writes bool, _ int64) bool { return writes })
}

// refuseWrites lets n writes through.
func (g *sqlGate) refuseWrites(n int64) {
	g.inject(func(writes bool, before int64) sqlFate {
		if writes && before >= n {
			return sqlRefuse
		}
		return sqlPass
	})
}

// gate must come before the worker.
func (s *sqlProject) gate() *sqlGate {
	g := &sqlGate{t: s.t}
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.target})
	relay.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.open.Add(1)
		defer g.open.Add(-1)
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		fate := sqlPass
		if rule := g.rule.Load(); rule != nil {
			fate = (*rule)(strings.HasSuffix(r.URL.Path, "/_bulk") && !bytes.Contains(body, []byte("_feeder_probe")), 0)
		}
		if fate == sqlPass && r.Context().Err() != nil {
			fate = sqlLoseReply // a request that was held back lands, though its sender has left
		}
		switch fate {
		case sqlPass:
			relay.ServeHTTP(w, r)
		case sqlRefuse:
			http.Error(w, `{"error":{"type":"cluster_block_exception","reason":"refused by the test"}}`, http.StatusForbidden)
		case sqlLoseReply:
			relay.ServeHTTP(httptest.NewRecorder(), r.WithContext(s.t.Context()))
			panic(http.ErrAbortHandler)
		}
	}))
	s.t.Cleanup(server.Close)
	s.target = server.Listener.Addr().String()
	s.configure(s.pipeline)
	return g
}
