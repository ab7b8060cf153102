package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
)

const (
	taggedFile    = "source: {file: users.csv}\nkey: id\ntags: genres\n"
	taggedFolders = "source: {file: lake/dt=*, mode: incremental}\nkey: id\ntags: genres\n"
	// severalChunks is more than two batches of the file reader, each of which is a chunk under chunk_rows: 1.
	severalChunks = 4000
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
	p := newTagsProject(t, taggedFile+"deleted: gone\nchunk_rows: 1")
	flagged := func(every int) string {
		return tagged("id,genres,gone", severalChunks, func(id int) string { return fmt.Sprintf("%d,a,%t", id, id%every == 0) })
	}
	p.publish(flagged(severalChunks + 1))
	p.write("users.csv", flagged(3))
	contains(t, p.do(3, "run").Error, "row_count.max_drop")
	left := p.status().Live.Rows
	equal(t, "some were deleted before the hold", left < severalChunks, true)

	p.write("users.csv", flagged(3))
	p.do(3, "run")
	p.do(0, "reject")
	p.do(3, "run")
	equal(t, "documents", p.status().Live.Rows, left)
}

func TestHeldBuildGivesWayToNewInputAndLeavesNothingOfItself(t *testing.T) {
	p := newTagsProject(t, "source: {file: lake/dt=*}\nkey: id\ntags: genres\nchunk_rows: 1\nvalidate: {null_rate: {genres: 10%}}")
	p.land("2026-03-01", tagged("id,genres", severalChunks, func(id int) string {
		return fmt.Sprintf("wrong%d,%s", id, "a"[:1-id/3000])
	}))
	equal(t, "some were written before the hold", p.do(3, "run").Counts.Written > 0, true)
	p.land("2026-03-02", "id,genres\n1,b\n")
	p.do(0, "run")
	equal(t, "documents", p.searchable("genres"), map[string]string{"1": "b"})
}

func TestHeldBackfillOutlastsAnOrdinaryRun(t *testing.T) {
	p := newTagsProject(t, taggedFile+"cursor: at\nvalidate: {max_changed: 0%}")
	p.publish("id,genres,at\n1,a,2026-01-01 00:00\n2,a,2026-03-01 00:00\n")
	p.write("users.csv", "id,genres,at\n1,b,2026-01-01 00:00\n2,a,2026-03-01 00:00\n")
	held := p.do(3, "run", "--from", "2026-01-01")
	equal(t, "what is held", p.do(3, "run").Version, held.Version)
	p.do(0, "approve", held.Version)
	equal(t, "documents", p.searchable("genres"), map[string]string{"1": "b", "2": "a"})
}

func TestRowMendedInALaterFolderBlocksNothing(t *testing.T) {
	p := newTagsProject(t, taggedFolders+"fields: year\ncolumns: {year: int64}\non_invalid: block\nchunk_rows: 1")
	p.land("2026-03-01", "id,genres,year\n1,a,n/a\n")
	p.land("2026-03-02", "id,genres,year\n1,b,1999\n")
	p.do(0, "run")
	equal(t, "cursor", p.cursor(), "2026-03-02T00:00:00Z")

	p.write("lake/dt=2026-03-03/part-0.csv", "id,genres,year\n2,a,1\n")
	p.land("2026-03-04", "id,genres,year\n3,a,1\n")
	equal(t, "reconciling behind an unready folder", p.do(1, "reconcile").ErrorKind, fault.NotReady)
}

func TestEpochCursorMustBeDeclared(t *testing.T) {
	p := newTagsProject(t, taggedFile+"cursor: at")
	p.write("users.csv", "id,genres,at\n1,a,1772359200\n2,a,4070908800\n")
	contains(t, p.do(2, "run").Error, "may be an epoch time")
	p.configure(p.pipeline + "\ncolumns: {at: timestamp}")
	equal(t, "counts", p.do(0, "run").Counts, receipt.Counts{Read: 2, Written: 1, DeadLettered: 1})
	equal(t, "cursor", p.cursor(), "2026-03-01T10:00:00Z")

	p.feeder(0, "cursor", "reset", "users")
	contains(t, p.feeder(2, "cursor", "set", "users", "20260301"), "not of its type")
}

func TestDeleteArrivesThoughAFieldIsBad(t *testing.T) {
	p := newTagsProject(t, taggedFile+"fields: [year, score]\ndeleted: gone")
	p.publish("id,genres,year,score,gone\n1,a,1999,0.5,false\n2,a,2001,0.5,false\n")
	p.publish("id,genres,year,score,gone\n1,,n/a,n/a,true\n2,a,2002,1.5,false\n")
	equal(t, "documents", p.searchable("genres"), map[string]string{"2": "a"})
	equal(t, "the other row", string(p.get("2").Value), `{"genres":["a"],"score":1.5,"year":2002}`)
}

func TestRepairFromARestoredCopyIsHeld(t *testing.T) {
	p := newTagsProject(t, taggedFile+"cursor: at")
	p.publish("id,genres,at\n1,new,2026-03-13 00:00\n2,new,2026-03-13 00:00\n")
	p.write("users.csv", "id,genres,at\n1,old,2026-03-01 00:00\n2,old,2026-03-01 00:00\n")
	contains(t, p.do(3, "reconcile", "--repair").Error, "older_source")
	equal(t, "documents", p.searchable("genres"), map[string]string{"1": "new", "2": "new"})
}

func TestDuplicateKeysInDifferentChunksAreHeld(t *testing.T) {
	p := newTagsProject(t, taggedFile+"chunk_rows: 1")
	p.write("users.csv", tagged("id,genres", severalChunks, func(id int) string { return fmt.Sprint(id, ",a") })+"1,b\n")
	contains(t, p.do(3, "run").Error, "duplicate_keys", `key "1"`)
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
	p := newTagsProject(t, pipeline("eu"))
	p.do(0, "run")
	p.configure(pipeline("all"))
	p.do(0, "run")
	equal(t, "documents", p.searchable("genres"), map[string]string{"1": "a", "2": "a"})
}
