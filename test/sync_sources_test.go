package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
)

const changeHeader = "id,genres,gone\n"

func TestThreeDaysOfChangeFoldersArriveInOrder(t *testing.T) {
	p := newTagsProject(t, tagsFromFolders)
	p.land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n3,first,false\n4,first,false\n")
	p.syncs(4)

	p.land("2026-03-04", changeHeader+"1,fourth|last,false\n3,back,false\n6,,true\n")
	p.land("2026-03-02", changeHeader+"1,second,false\n2,,true\n3,,true\n5,second,false\n")
	p.land("2026-03-03", changeHeader+"1,third,false\n6,third,false\n7,third,false\n")
	p.syncs(5)
	p.shows(genresByID{"1": "fourth|last", "3": "back", "4": "first", "5": "second", "7": "third"})
	equal(t, "cursor", p.cursor(), hour(72))
	equal(t, "reading them again", p.syncs(0).Outcome, receipt.Unchanged)
}

func TestUnreadyChangeFolderIsNeverPassed(t *testing.T) {
	p := newTagsProject(t, tagsFromFolders+"cursor: {overlap: 0}")
	p.worker()
	p.land("2026-03-01", changeHeader+"1,first,false\n")
	p.syncs(1)
	p.land("2026-03-02", changeHeader+"2,second,false\n")
	p.write("lake/dt=2026-03-03/part-0.csv", changeHeader+"3,third,false\n")
	p.syncs(1)

	p.land("2026-03-04", changeHeader+"4,fourth,false\n")
	r := p.do(1, "run")
	equal(t, "kind", r.ErrorKind, fault.NotReady)
	contains(t, r.Error, "2026-03-03", "2026-03-04")
	p.shows(genresByID{"1": "first", "2": "second"})
	equal(t, "cursor", p.cursor(), hour(24))
	equal(t, "alerts", p.alerts(), "failed")

	p.write("lake/dt=2026-03-03/_SUCCESS", "")
	p.syncs(2)
	p.shows(genresByID{"1": "first", "2": "second", "3": "third", "4": "fourth"})
	equal(t, "alerts", p.alerts(), "")
}

func TestAbsenceFromChangeFoldersNeverDeletes(t *testing.T) {
	p := newTagsProject(t, tagsFromFolders)
	p.worker()
	p.land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n")
	p.land("2026-03-02", changeHeader+"2,second,false\n")
	p.syncs(2)
	must(t, os.RemoveAll(filepath.Join(p.dir, "lake/dt=2026-03-01")))
	p.land("2026-03-03", changeHeader+"3,third,false\n")
	p.syncs(1)
	p.do(0, "run", "--full")
	equal(t, "outcome", p.do(0, "reconcile", "--repair").Outcome, receipt.Matches)
	p.shows(genresByID{"1": "first", "2": "second", "3": "third"})
}

func TestLateChangeFolderArrivesAndUndoesNothingNewer(t *testing.T) {
	p := newTagsProject(t, tagsFromFolders)
	p.worker()
	p.land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n3,first,false\n")
	p.land("2026-03-20", changeHeader+"1,newest,false\n2,,true\n")
	p.syncs(2)
	p.land("2026-03-05", changeHeader+"1,late,false\n2,late,false\n3,late,false\n4,late,false\n")
	p.syncs(2)
	p.shows(genresByID{"1": "newest", "3": "late", "4": "late"})
	equal(t, "cursor", p.cursor(), hour(19*24))
}

func TestFileWithACursorTakesOnlyItsWindow(t *testing.T) {
	p := newTagsProject(t, tagsFromFile)
	p.worker()
	p.write("movies.jsonl", jsonLines(film(1, "a", 0), film(2, "a", 52), film(3, "a", 100), film(4, "a", 100)))
	p.syncs(4)
	p.write("movies.jsonl", jsonLines(append(flagged(true, film(4, "a", 101)), film(1, "unstamped", 0), film(2, "edge", 52), film(3, "a", 100), film(5, "new", 102))...))
	r := p.do(0, "run")
	equal(t, "counts", r.Counts, receipt.Counts{Read: 5, Written: 3, Unchanged: 1, Filtered: 1})
	equal(t, "window", []string{r.Window.From.String(), r.Window.Cursor.String()}, []string{hour(52), hour(102)})
	p.shows(genresByID{"1": "a", "2": "edge", "3": "a", "5": "new"})
}

func TestWatermarkCapsTheCursorAndGivesFreshness(t *testing.T) {
	a := newMovieAPI(t, 2, append(films(1, 4, "a", 1), film(5, "a", 30))...)
	a.watermark = hour(10)
	p := newTagsProject(t, strings.Replace(a.pipeline(", watermark: as_of"), "cursor: at", "cursor: {column: at, overlap: 1h}", 1)+"freshness: 1h")
	p.worker()
	equal(t, "covers", p.syncs(5).Covers.Format(time.RFC3339), hour(10))
	equal(t, "cursor", p.cursor(), hour(10))
	equal(t, "alerts", p.alerts(), "stale")

	// This row is far behind the newest that was seen, but the source had not vouched for its time.
	now := time.Now().UTC().Truncate(time.Second)
	a.put(film(6, "behind", 12))
	a.locked(func() { a.watermark = now.Format(time.RFC3339) })
	r := p.syncs(1)
	a.locked(func() { equal(t, "since", a.since, hour(9)) })
	equal(t, "counts", r.Counts, receipt.Counts{Read: 2, Written: 1, Unchanged: 1})
	equal(t, "covers", r.Covers, now)
	equal(t, "cursor", p.cursor(), hour(30))
	equal(t, "alerts", p.alerts(), "")
	p.shows(asFound(films(1, 5, "a", 0), films(6, 6, "behind", 0)))
}

func TestSourceThatAlwaysTimesOutFailsWithinItsBudget(t *testing.T) {
	a := newMovieAPI(t, 10, film(1, "a", 1))
	p := newTagsProject(t, a.pipeline(""))
	p.syncs(1)
	a.put(film(2, "b", 2))
	a.fail(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	p.configure(a.pipeline(", timeout: 200ms") + "budget: {fetch: {attempts: 2, backoff: 10ms}}")
	r := p.do(1, "run")
	equal(t, "kind", r.ErrorKind, fault.Stuck)
	contains(t, r.Error, "fetch spent its budget", "/movies", "200ms")
	contains(t, p.failedStep(r), "/movies page 1", "no complete answer within 200ms")
	equal(t, "cursor", p.cursor(), hour(1))
	equal(t, "alerts", p.alerts(), "stuck")

	a.mend()
	p.configure(a.pipeline(""))
	p.syncs(1)
	equal(t, "alerts", p.alerts(), "")
}

func TestSourceThatRepeatsAPageForEverFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings   string
		freshToken bool
	}{
		"same token":                 {"", false},
		"fresh tokens":               {"", true},
		"same token across chunks":   {"chunk_rows: 1", false},
		"fresh tokens across chunks": {"chunk_rows: 1", true},
	} {
		t.Run(name, func(t *testing.T) {
			p, a := newAPIProject(t, c.settings, 10, film(1, "a", 1))
			p.syncs(1)
			a.fail(func(w http.ResponseWriter, _ *http.Request) {
				token, asked := int64(0), a.requests.Load()
				if c.freshToken {
					token = asked
				}
				if asked > 20 {
					t.Error("the same page was asked for 20 times")
					w.WriteHeader(http.StatusForbidden)
				}
				_ = json.NewEncoder(w).Encode(map[string]any{"data": films(2, 3, "b", 2), "next": fmt.Sprint("t", token)})
			})
			r := p.do(1, "run")
			equal(t, "kind", r.ErrorKind, fault.BadInput)
			contains(t, p.failedStep(r), "/movies page", "the same page for ever")
			equal(t, "cursor", p.cursor(), hour(1))
			equal(t, "alerts", p.alerts(), "failed")
		})
	}
}

func TestAPISecretsAreInNoOutputOrHistory(t *testing.T) {
	const header, query = "header-s3cret", "query-s3cret"
	a := newMovieAPI(t, 1, append(films(1, 2, "a", 1), flagged("perhaps", film(3, "a", 1))...)...)
	a.url += "?token=" + query
	p := newTagsProject(t, a.pipeline(", headers: {Authorization: Bearer "+header+"}")+"chunk_rows: 1\nbudget: {fetch: {attempts: 1}}")
	_, log := p.worker()
	var seen []string
	note := func(code int, action string) {
		c := p.begin(action)
		r := c.receipt(code)
		seen = append(seen, c.stdout.String(), c.stderr.String(), p.history(r.Workflow, r.Run), p.feeder(0, "--json", "status", "users"))
	}
	note(0, "run")
	note(0, "reconcile")
	a.fail(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	note(1, "run")
	a.fail(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+header || r.FormValue("token") != query {
			t.Error("the secrets were not sent")
		}
		http.Error(w, fmt.Sprintf(`{"error":"%s may not read %s"}`, r.Header.Get("Authorization"), r.URL), http.StatusUnauthorized)
	})
	note(2, "run")
	all := strings.Join(append(seen, log.String(), p.feeder(0, "check"), p.feeder(0, "dlq", "list", "users")), "\n")
	contains(t, all, "/movies", "401", "perhaps")
	for line := range strings.Lines(all) {
		if strings.Contains(line, "s3cret") {
			t.Fatalf("a secret is in: %s", line)
		}
	}
}

func TestScanThatContinuesAsNewLosesNothing(t *testing.T) {
	rows := films(1, 12, "a", 1)
	rows[0].At = hour(2)
	// Every step's input holds the pipeline, so a long version fills a history in 8 chunks and not in 130.
	p := newTagsProject(t, newMovieAPI(t, 1, rows...).pipeline(", version: "+strings.Repeat("v", 100_000))+"chunk_rows: 1")
	p.worker()
	r := p.do(0, "run")
	equal(t, "counts", r.Counts, receipt.Counts{Read: 12, Written: 12})
	equal(t, "the run continued another", strings.Contains(p.history(r.Workflow, r.Run), "continued_execution_run_id"), true)
	p.shows(asFound(rows))
	equal(t, "cursor", p.cursor(), hour(2))
	equal(t, "indices", len(p.indices()), 1)
	equal(t, "alerts", p.alerts(), "")
}

func TestDryRunOfASyncWritesNothing(t *testing.T) {
	p := newTagsProject(t, tagsFromFile+"validate: {null_rate: {genres: 50%}}")
	p.write("movies.jsonl", jsonLines(films(1, 3, "a", 1)...))
	r := p.do(0, "run", "--dry-run")
	equal(t, "outcome", r.Outcome, receipt.Passed)
	equal(t, "rows read", r.Counts.Read, 3)
	equal(t, "keys and indices", len(p.keys(""))+len(p.indices()), 0)

	p.syncs(3)
	before := p.status()
	p.write("movies.jsonl", jsonLines(append(films(1, 3, nil, 2), flagged("perhaps", film(4, "a", 2))...)...))
	contains(t, p.do(exitHeld, "run", "--dry-run").Error, "null_rate")
	after := p.status()
	after.FreshnessSeconds = before.FreshnessSeconds
	was, _ := json.Marshal(before)
	is, _ := json.Marshal(after)
	equal(t, "status", string(is), string(was))
	p.elastic(http.MethodPost, "/"+p.alias()+"/_refresh", "")
	p.shows(asFound(films(1, 3, "a", 0)))
}

func TestFeaturesArePublishedFromAnAPI(t *testing.T) {
	a := newMovieAPI(t, 2, films(1, 5, "old", 1)...)
	a.watermark = hour(7)
	p := newProject(t, "source: {http: '"+a.url+"', items: data, paging: {token: next, param: after}, watermark: as_of}\nkey: id")
	p.worker()
	r := p.syncs(5)
	equal(t, "covers", r.Covers.Format(time.RFC3339), hour(7))
	a.locked(func() { a.pageSize = 3 })
	equal(t, "the same records in other pages", p.do(0, "run").Outcome, receipt.Unchanged)

	a.replace(slices.Concat(films(1, 4, "new", 2), films(6, 6, "new", 2))...)
	p.syncs(5)
	contains(t, string(p.get("6").Value), `"genres":"new"`)
	equal(t, "the dropped row is found", p.get("5").Found, false)
	equal(t, "reconciling", p.do(0, "reconcile").Outcome, receipt.Matches)
}
