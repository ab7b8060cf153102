package tags

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

const sqlEditions = "source: {database: 'URL', query: 'SELECT id, genres AS edition FROM movies ORDER BY id'}\nkey: id\n"

func TestSQLLoadWhoseWorkerDiesStartsAgainFromOneStateOfTheTable(t *testing.T) {
	s := sqlAttach(e2e.NewProject(t, ""), stacktest.Postgres, sqlEditions+"budget: {fetch: {stall: 5s}}")
	x := s.ThroughProxy()
	doomed, _ := s.Worker()
	s.fill(e2e.ManyRows, "old")
	d := s.DamAfter(x, e2e.SomeRows)
	run := s.Begin("run")
	testwait.Until(t, "the load is under way", d.Reached.Load)
	e2e.Equal(t, "copies in Redis", s.Keys("spool"), []string{})
	e2e.Must(t, doomed.Kill())
	abandoned := e2e.Report[struct{ Version string }](s.Project, "versions", s.Name)[0].Version

	s.exec("UPDATE movies SET genres = 'new'; DELETE FROM movies WHERE id = 2")
	x.Heal()
	s.Worker()
	r := run.Receipt(0)
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: e2e.ManyRows - 1, Written: e2e.ManyRows - 1})
	s.Serves(r.Version, "new")
	s.reconcile(receipt.Matches, receipt.Differences{})
	e2e.Equal(t, "versions", s.States(), "live")
	e2e.Equal(t, "keys of the first candidate", s.Keys(abandoned), []string{})
}

// refuseWrites answers writes with an error that may pass, for as long as refuse says so.
func refuseWrites(x *e2e.Proxy, refuse func() bool) {
	x.Inject(func(command []string) ([]string, bool) {
		if e2e.RowsIn(command) > 0 && refuse() {
			return []string{"eval", "return redis.error_reply('ERR refused by the test')", "0"}, false
		}
		return command, false
	})
}

func TestSnapshotOutlastsAFailedWriteAndLeavesNothingIfItCannot(t *testing.T) {
	var reads atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"id":1,"edition":"read %d"}]`, reads.Add(1))
	}))
	t.Cleanup(api.Close)
	pipeline := func(stall string) string {
		return "source: {http: '" + api.URL + "'}\nkey: id\nbudget: {fetch: {attempts: 1, backoff: 500ms, stall: " + stall + "}}"
	}
	p := e2e.NewProject(t, pipeline("1m"))
	x := p.ThroughProxy()
	p.Worker()
	var writes atomic.Int64
	refuseWrites(x, func() bool { return writes.Add(1) == 1 })
	first := p.Do(0, "run")
	p.Serves(first.Version, "read 1")

	refuseWrites(x, func() bool { return true })
	e2e.Stalling(t, func(stall string) bool {
		p.Configure(pipeline(stall))
		return strings.Contains(p.Do(1, "run").Error, "refused by the test")
	})
	e2e.Equal(t, "versions", p.States(), "live")
	e2e.Equal(t, "plans", p.Keys(":plan"), []string{})
	p.Serves(first.Version, "read 1")
}

func TestSQLListsArePublished(t *testing.T) {
	const pipeline = "source: {database: 'URL', table: plays}\nitem: film\nscore: plays\ngroup_by: genre"
	s := sqlAttach(e2e.NewListsProject(t, ""), stacktest.Postgres, pipeline)
	s.Worker()
	s.exec("CREATE TABLE plays AS SELECT 'g' || g AS genre, film, film + 1 AS plays FROM generate_series(1, 3) g, generate_series(1, 20) film")
	e2e.Equal(t, "a dry run", s.Do(0, "run", "--dry-run").Outcome, receipt.Passed)
	s.Ranks(s.Do(0, "run").Version, 20, 1)
	e2e.Equal(t, "outcome", s.Do(0, "run").Outcome, receipt.Unchanged)

	s.exec("TRUNCATE plays")
	s.Do(3, "run")
	e2e.Equal(t, "outcome", s.Do(0, "approve").Outcome, receipt.Published)
}

func TestSQLVectorsArePublishedWithTheirRecallAndEmergencySample(t *testing.T) {
	const items = 300
	pipeline := strings.Replace(e2e.EmbeddingsFile, "{file: users.csv}", "{database: 'URL', query: 'SELECT id, embedding FROM items ORDER BY n'}", 1)
	s := sqlAttach(e2e.NewProjectOf(t, spec.Vectors, localstack.Milvus, ""), stacktest.Postgres, pipeline+"validate: {duplicate_keys: 5%}")
	v := s.WithVectors()
	s.Worker()
	s.exec("CREATE TABLE items (n serial, id int, embedding real[])")
	s.exec("INSERT INTO items (id, embedding) VALUES (1, ARRAY%s)", e2e.Spelt(e2e.Embedding(7, items, 2)))
	for id := 1; id <= items; id++ {
		s.exec("INSERT INTO items (id, embedding) VALUES (%d, ARRAY%s)", id, e2e.Spelt(e2e.Embedding(id, items, 1)))
	}
	r := s.Do(0, "run")
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: items + 1, Written: items, Superseded: 1})
	e2e.Contains(t, fmt.Sprint(r.Findings), "recall@10 1.000 over 100 queries")
	v.Answers(r.Version, 1)
	sample, err := v.Store.Emergency(t.Context(), r.Version)
	e2e.Must(t, err)
	e2e.Equal(t, "emergency vectors", len(sample.Keys), items)
	e2e.Equal(t, "outcome", s.Do(0, "run").Outcome, receipt.Unchanged)
}
