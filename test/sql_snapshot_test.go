package test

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
)

const sqlEditions = "source: {database: 'URL', query: 'SELECT id, genres AS edition FROM movies ORDER BY id'}\nkey: id\n"

func TestSQLLoadWhoseWorkerDiesStartsAgainFromOneStateOfTheTable(t *testing.T) {
	s := sqlAttach(newProject(t, ""), stacktest.Postgres, sqlEditions+"budget: {fetch: {stall: 5s}}")
	x := s.throughProxy()
	doomed, _ := s.worker()
	s.fill(manyRows, "old")
	d := s.damAfter(x, someRows)
	run := s.begin("run")
	testwait.Until(t, "the load is under way", d.reached.Load)
	equal(t, "copies in Redis", s.keys("spool"), []string{})
	must(t, doomed.Kill())
	abandoned := report[struct{ Version string }](s.project, "versions", s.name)[0].Version

	s.exec("UPDATE movies SET genres = 'new'; DELETE FROM movies WHERE id = 2")
	x.heal()
	s.worker()
	r := run.receipt(0)
	equal(t, "counts", r.Counts, receipt.Counts{Read: manyRows - 1, Written: manyRows - 1})
	s.serves(r.Version, "new")
	s.reconcile(receipt.Matches, receipt.Differences{})
	equal(t, "versions", s.states(), "live")
	equal(t, "keys of the first candidate", s.keys(abandoned), []string{})
}

// refuseWrites answers writes with an error that may pass, for as long as refuse says so.
func (x *proxy) refuseWrites(refuse func() bool) {
	x.inject(func(command []string) ([]string, bool) {
		if rowsIn(command) > 0 && refuse() {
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
	p := newProject(t, "source: {http: '"+api.URL+"'}\nkey: id\nbudget: {fetch: {attempts: 1, backoff: 500ms, stall: 3s}}")
	x := p.throughProxy()
	p.worker()
	var writes atomic.Int64
	x.refuseWrites(func() bool { return writes.Add(1) == 1 })
	first := p.do(0, "run")
	p.serves(first.Version, "read 1")

	x.refuseWrites(func() bool { return true })
	contains(t, p.do(1, "run").Error, "refused by the test")
	equal(t, "versions", p.states(), "live")
	equal(t, "plans", p.keys(":plan"), []string{})
	p.serves(first.Version, "read 1")
}

func TestSQLListsArePublished(t *testing.T) {
	const pipeline = "source: {database: 'URL', table: plays}\nitem: film\nscore: plays\ngroup_by: genre"
	s := sqlAttach(newListsProject(t, ""), stacktest.Postgres, pipeline)
	s.worker()
	s.exec("CREATE TABLE plays AS SELECT 'g' || g AS genre, film, film + 1 AS plays FROM generate_series(1, 3) g, generate_series(1, 20) film")
	equal(t, "a dry run", s.do(0, "run", "--dry-run").Outcome, receipt.Passed)
	s.ranks(s.do(0, "run").Version, 20, 1)
	equal(t, "outcome", s.do(0, "run").Outcome, receipt.Unchanged)

	s.exec("TRUNCATE plays")
	s.do(3, "run")
	equal(t, "outcome", s.do(0, "approve").Outcome, receipt.Published)
}

func TestSQLVectorsArePublishedWithTheirRecallAndEmergencySample(t *testing.T) {
	const items = 300
	pipeline := strings.Replace(embeddingsFile, "{file: users.csv}", "{database: 'URL', query: 'SELECT id, embedding FROM items ORDER BY n'}", 1)
	s := sqlAttach(newProjectOf(t, spec.Vectors, localstack.Milvus, ""), stacktest.Postgres, pipeline+"validate: {duplicate_keys: 5%}")
	v := s.withVectors()
	s.worker()
	s.exec("CREATE TABLE items (n serial, id int, embedding real[])")
	s.exec("INSERT INTO items (id, embedding) VALUES (1, ARRAY%s)", spelt(embedding(7, items, 2)))
	for id := 1; id <= items; id++ {
		s.exec("INSERT INTO items (id, embedding) VALUES (%d, ARRAY%s)", id, spelt(embedding(id, items, 1)))
	}
	r := s.do(0, "run")
	equal(t, "counts", r.Counts, receipt.Counts{Read: items + 1, Written: items, Superseded: 1})
	contains(t, fmt.Sprint(r.Findings), "recall@10 1.000 over 100 queries")
	v.answers(r.Version, 1)
	sample, err := v.store.Emergency(t.Context(), r.Version)
	must(t, err)
	equal(t, "emergency vectors", len(sample.Keys), items)
	equal(t, "outcome", s.do(0, "run").Outcome, receipt.Unchanged)
}
