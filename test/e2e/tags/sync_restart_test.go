package tags

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// tagged returns a CSV with the given header, and a line for each of ids 1 to n.
func tagged(header string, n int, line func(id int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for id := 1; id <= n; id++ {
		text.WriteString(line(id) + "\n")
	}
	return text.String()
}

func TestStartingOverLetsNoMassDeletionThroughInPieces(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFile+"deleted: gone\nchunk_rows: 1")
	flagged := func(every int) string {
		return tagged("id,genres,gone", e2e.SeveralChunks, func(id int) string { return fmt.Sprintf("%d,a,%t", id, id%every == 0) })
	}
	p.Publish(flagged(e2e.SeveralChunks + 1))
	p.Write("users.csv", flagged(3))
	e2e.Contains(t, p.Do(3, "run").Error, "row_count.max_drop")
	left := p.Status().Live.Rows
	e2e.Equal(t, "some were deleted before the hold", left < e2e.SeveralChunks, true)

	p.Write("users.csv", flagged(3))
	p.Do(3, "run")
	p.Do(0, "reject")
	p.Do(3, "run")
	e2e.Equal(t, "documents", p.Status().Live.Rows, left)
}

func TestHeldBuildGivesWayToNewInputAndLeavesNothingOfItself(t *testing.T) {
	p := e2e.NewTagsProject(t, "source: {file: lake/dt=*}\nkey: id\ntags: genres\nchunk_rows: 1\nvalidate: {null_rate: {genres: 10%}}")
	p.Land("2026-03-01", tagged("id,genres", e2e.SeveralChunks, func(id int) string {
		return fmt.Sprintf("wrong%d,%s", id, "a"[:1-id/3000])
	}))
	e2e.Equal(t, "some were written before the hold", p.Do(3, "run").Counts.Written > 0, true)
	p.Land("2026-03-02", "id,genres\n1,b\n")
	p.Do(0, "run")
	e2e.Equal(t, "documents", p.Searchable("genres"), map[string]string{"1": "b"})
}

func TestHeldBackfillOutlastsAnOrdinaryRun(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFile+"cursor: at\nvalidate: {max_changed: 0%}")
	p.Publish("id,genres,at\n1,a,2026-01-01 00:00\n2,a,2026-03-01 00:00\n")
	p.Write("users.csv", "id,genres,at\n1,b,2026-01-01 00:00\n2,a,2026-03-01 00:00\n")
	held := p.Do(3, "run", "--from", "2026-01-01")
	e2e.Equal(t, "what is held", p.Do(3, "run").Version, held.Version)
	p.Do(0, "approve", held.Version)
	e2e.Equal(t, "documents", p.Searchable("genres"), map[string]string{"1": "b", "2": "a"})
}

func TestRowMendedInALaterFolderBlocksNothing(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFolders+"fields: year\ncolumns: {year: int64}\non_invalid: block\nchunk_rows: 1")
	p.Land("2026-03-01", "id,genres,year\n1,a,n/a\n")
	p.Land("2026-03-02", "id,genres,year\n1,b,1999\n")
	p.Do(0, "run")
	e2e.Equal(t, "cursor", p.Cursor(), "2026-03-02T00:00:00Z")

	p.Write("lake/dt=2026-03-03/part-0.csv", "id,genres,year\n2,a,1\n")
	p.Land("2026-03-04", "id,genres,year\n3,a,1\n")
	e2e.Equal(t, "reconciling behind an unready folder", p.Do(1, "reconcile").ErrorKind, fault.NotReady)
}

func TestEpochCursorMustBeDeclared(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFile+"cursor: at")
	p.Write("users.csv", "id,genres,at\n1,a,1772359200\n2,a,4070908800\n")
	e2e.Contains(t, p.Do(2, "run").Error, "may be an epoch time")
	p.Configure(p.Pipeline + "\ncolumns: {at: timestamp}")
	e2e.Equal(t, "counts", p.Do(0, "run").Counts, receipt.Counts{Read: 2, Written: 1, DeadLettered: 1})
	e2e.Equal(t, "cursor", p.Cursor(), "2026-03-01T10:00:00Z")

	p.Feeder(0, "cursor", "reset", "users")
	e2e.Contains(t, p.Feeder(2, "cursor", "set", "users", "20260301"), "not of its type")
}

func TestDeleteArrivesThoughAFieldIsBad(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFile+"fields: [year, score]\ndeleted: gone")
	p.Publish("id,genres,year,score,gone\n1,a,1999,0.5,false\n2,a,2001,0.5,false\n")
	p.Publish("id,genres,year,score,gone\n1,,n/a,n/a,true\n2,a,2002,1.5,false\n")
	e2e.Equal(t, "documents", p.Searchable("genres"), map[string]string{"2": "a"})
	e2e.Equal(t, "the other row", string(p.Get("2").Value), `{"genres":["a"],"score":1.5,"year":2002}`)
}

func TestRepairFromARestoredCopyIsHeld(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFile+"cursor: at")
	p.Publish("id,genres,at\n1,new,2026-03-13 00:00\n2,new,2026-03-13 00:00\n")
	p.Write("users.csv", "id,genres,at\n1,old,2026-03-01 00:00\n2,old,2026-03-01 00:00\n")
	e2e.Contains(t, p.Do(3, "reconcile", "--repair").Error, "older_source")
	e2e.Equal(t, "documents", p.Searchable("genres"), map[string]string{"1": "new", "2": "new"})
}

func TestDuplicateKeysInDifferentChunksAreHeld(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFile+"chunk_rows: 1")
	p.Write("users.csv", tagged("id,genres", e2e.SeveralChunks, func(id int) string { return fmt.Sprint(id, ",a") })+"1,b\n")
	e2e.Contains(t, p.Do(3, "run").Error, "duplicate_keys", `key "1"`)
}

func TestAnotherQueryInTheURLMeansAFullScan(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		older := map[string]string{"all": `{"id":2,"genres":"a","at":"2026-01-01T00:00:00Z"},`}[r.URL.Query().Get("region")]
		fmt.Fprintf(w, `[%s{"id":1,"genres":"a","at":"2026-03-01T00:00:00Z"}]`, older)
	}))
	defer api.Close()
	pipeline := func(region string) string {
		return "source: {http: '" + api.URL + "?region=" + region + "'}\nkey: id\ntags: genres\ncursor: at"
	}
	p := e2e.NewTagsProject(t, pipeline("eu"))
	p.Do(0, "run")
	p.Configure(pipeline("all"))
	p.Do(0, "run")
	e2e.Equal(t, "documents", p.Searchable("genres"), map[string]string{"1": "a", "2": "a"})
}
