package tags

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
	"feeder/test/e2e"
)

// A sqlProject's pipeline reads a database of its own, which starts with an empty table of movies.
type sqlProject struct {
	*e2e.Project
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
	// sqlInPairs goes with sqlPaged, and makes each page a chunk. Its attempts are soon spent on a target that refuses,
	// and are enough for one that is only slow.
	sqlInPairs = "chunk_rows: 2\nbudget: {write: {attempts: 6, backoff: 10ms, stall: 4s}, confirm: {backoff: 10ms, stall: 4s}}\n"
	sqlDay     = "2025-03-01"
)

func newSQLProject(t *testing.T, service localstack.Service, pipeline string) *sqlProject {
	t.Helper()
	return sqlAttach(e2e.NewTagsProject(t, ""), service, pipeline)
}

func sqlAttach(p *e2e.Project, service localstack.Service, pipeline string) *sqlProject {
	p.T.Helper()
	s := &sqlProject{Project: p, service: service}
	s.url, s.db = stacktest.Database(p.T, service)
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
		s.Worker()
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

func (s *sqlProject) use(pipeline string) { s.Configure(strings.Replace(pipeline, "URL", s.url, 1)) }

func (s *sqlProject) either(postgres, mysql string) string {
	if s.service == stacktest.MySQL {
		return mysql
	}
	return postgres
}

func (s *sqlProject) exec(format string, args ...any) {
	s.T.Helper()
	_, err := s.db.ExecContext(s.T.Context(), fmt.Sprintf(format, args...))
	e2e.Must(s.T, err)
}

// put inserts or replaces movies. Their time is one of sqlDay, such as 10:00:00, or has its own date, or is empty for NULL.
func (s *sqlProject) put(genres, at string, ids ...int) {
	s.T.Helper()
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
	s.T.Helper()
	s.exec("INSERT INTO movies SELECT n, '%s', timestamptz '%s 10:00' + n * interval '1 minute' FROM generate_series(1, %d) n", genres, sqlDay, n)
}

// pairs returns a query's two columns as a map.
func (s *sqlProject) pairs(query string) map[string]string {
	s.T.Helper()
	rows, err := s.db.QueryContext(s.T.Context(), query)
	e2e.Must(s.T, err)
	defer rows.Close()
	found := map[string]string{}
	for rows.Next() {
		var key, value string
		e2e.Must(s.T, rows.Scan(&key, &value))
		found[key] = value
	}
	e2e.Must(s.T, rows.Err())
	return found
}

func (s *sqlProject) movies() map[string]string {
	s.T.Helper()
	return s.pairs("SELECT id, genres FROM movies WHERE NOT gone")
}

func (s *sqlProject) inStep() {
	s.T.Helper()
	e2e.Equal(s.T, "what a search finds", s.Searchable("genres"), s.movies())
}

// sync makes a run that must write so many documents, and leave the index equal to the table.
func (s *sqlProject) sync(written int64, flags ...string) receipt.Receipt {
	s.T.Helper()
	r := s.Do(0, "run", flags...)
	s.inStep()
	e2e.Equal(s.T, "documents written", r.Counts.Written, written)
	return r
}

func (s *sqlProject) cursorAt(clock string) {
	s.T.Helper()
	e2e.Equal(s.T, "the cursor", s.Cursor(), sqlDay+"T"+clock+"Z")
}

func (s *sqlProject) shown() status.Cursor {
	s.T.Helper()
	return e2e.Report[status.Cursor](s.Project, "cursor", "show", "users")[0]
}

// reconcile checks the outcome and the differences, less their examples.
func (s *sqlProject) reconcile(outcome receipt.Outcome, want receipt.Differences, flags ...string) receipt.Receipt {
	s.T.Helper()
	r := s.Do(map[receipt.Outcome]int{receipt.Differs: 1, receipt.Held: 3}[outcome], "reconcile", flags...)
	if r.Differences == nil {
		s.T.Fatalf("nothing was compared: %s", r.Error)
	}
	want.Examples = r.Differences.Examples
	e2e.Equal(s.T, "differences", *r.Differences, want)
	e2e.Equal(s.T, "outcome", r.Outcome, outcome)
	return r
}

func (s *sqlProject) count(query string) int64 {
	s.T.Helper()
	return s.Elastic(http.MethodPost, "/"+s.Alias()+"/_count", `{"query":`+query+`}`).Get("count").Int()
}

func (s *sqlProject) events(r receipt.Receipt) []*history.HistoryEvent {
	s.T.Helper()
	var all []*history.HistoryEvent
	for events := s.Temporal().GetWorkflowHistory(s.T.Context(), r.Workflow, r.Run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		e2e.Must(s.T, err)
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
func (g *sqlGate) dam(match func(writes bool, before int64) bool) *e2e.Dam {
	opened := make(chan struct{})
	d := &e2e.Dam{Open: sync.OnceFunc(func() { close(opened) })}
	g.t.Cleanup(d.Open)
	g.inject(func(writes bool, before int64) sqlFate {
		select {
		case <-opened: // a worker's requests go on while the test cleans up, when match can no longer use its clients
			return sqlPass
		default:
		}
		if match(writes, before) {
			d.Reached.Store(true)
			<-opened
		}
		return sqlPass
	})
	return d
}

// damWrites holds back every write.
func (g *sqlGate) damWrites() *e2e.Dam {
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
	g := &sqlGate{t: s.T}
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Target})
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
			relay.ServeHTTP(httptest.NewRecorder(), r.WithContext(s.T.Context()))
			panic(http.ErrAbortHandler)
		}
	}))
	s.T.Cleanup(server.Close)
	s.Target = server.Listener.Addr().String()
	s.Configure(s.Pipeline)
	return g
}
