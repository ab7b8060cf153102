package tags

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
	"feeder/test/e2e"
)

const changeHeader = "id,genres,gone\n"

func TestThreeDaysOfChangeFoldersArriveInOrder(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFolders)
	p.Land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n3,first,false\n4,first,false\n")
	p.Syncs(4)

	p.Land("2026-03-04", changeHeader+"1,fourth|last,false\n3,back,false\n6,,true\n")
	p.Land("2026-03-02", changeHeader+"1,second,false\n2,,true\n3,,true\n5,second,false\n")
	p.Land("2026-03-03", changeHeader+"1,third,false\n6,third,false\n7,third,false\n")
	p.Syncs(5)
	p.Shows(e2e.GenresByID{"1": "fourth|last", "3": "back", "4": "first", "5": "second", "7": "third"})
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(72))
	e2e.Equal(t, "reading them again", p.Syncs(0).Outcome, receipt.Unchanged)
}

func TestUnreadyChangeFolderIsNeverPassed(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFolders+"cursor: {overlap: 0}")
	p.Worker()
	p.Land("2026-03-01", changeHeader+"1,first,false\n")
	p.Syncs(1)
	p.Land("2026-03-02", changeHeader+"2,second,false\n")
	p.Write("lake/dt=2026-03-03/part-0.csv", changeHeader+"3,third,false\n")
	p.Syncs(1)

	p.Land("2026-03-04", changeHeader+"4,fourth,false\n")
	r := p.Do(1, "run")
	e2e.Equal(t, "kind", r.ErrorKind, fault.NotReady)
	e2e.Contains(t, r.Error, "2026-03-03", "2026-03-04")
	p.Shows(e2e.GenresByID{"1": "first", "2": "second"})
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(24))
	e2e.Equal(t, "alerts", p.Alerts(), "failed")

	p.Write("lake/dt=2026-03-03/_SUCCESS", "")
	p.Syncs(2)
	p.Shows(e2e.GenresByID{"1": "first", "2": "second", "3": "third", "4": "fourth"})
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestAbsenceFromChangeFoldersNeverDeletes(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFolders)
	p.Worker()
	p.Land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n")
	p.Land("2026-03-02", changeHeader+"2,second,false\n")
	p.Syncs(2)
	e2e.Must(t, os.RemoveAll(filepath.Join(p.Dir, "lake/dt=2026-03-01")))
	p.Land("2026-03-03", changeHeader+"3,third,false\n")
	p.Syncs(1)
	p.Do(0, "run", "--full")
	e2e.Equal(t, "outcome", p.Do(0, "reconcile", "--repair").Outcome, receipt.Matches)
	p.Shows(e2e.GenresByID{"1": "first", "2": "second", "3": "third"})
}

func TestLateChangeFolderArrivesAndUndoesNothingNewer(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFolders)
	p.Worker()
	p.Land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n3,first,false\n")
	p.Land("2026-03-20", changeHeader+"1,newest,false\n2,,true\n")
	p.Syncs(2)
	p.Land("2026-03-05", changeHeader+"1,late,false\n2,late,false\n3,late,false\n4,late,false\n")
	p.Syncs(2)
	p.Shows(e2e.GenresByID{"1": "newest", "3": "late", "4": "late"})
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(19*24))
}

func TestFileWithACursorTakesOnlyItsWindow(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFile)
	p.Worker()
	p.Write("movies.jsonl", e2e.JSONLines(e2e.Film(1, "a", 0), e2e.Film(2, "a", 52), e2e.Film(3, "a", 100), e2e.Film(4, "a", 100)))
	p.Syncs(4)
	p.Write("movies.jsonl", e2e.JSONLines(append(flagged(true, e2e.Film(4, "a", 101)), e2e.Film(1, "unstamped", 0), e2e.Film(2, "edge", 52), e2e.Film(3, "a", 100), e2e.Film(5, "new", 102))...))
	r := p.Do(0, "run")
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 5, Written: 3, Unchanged: 1, Filtered: 1})
	e2e.Equal(t, "window", []string{r.Window.From.String(), r.Window.Cursor.String()}, []string{e2e.Hour(52), e2e.Hour(102)})
	p.Shows(e2e.GenresByID{"1": "a", "2": "edge", "3": "a", "5": "new"})
}

func TestWatermarkCapsTheCursorAndGivesFreshness(t *testing.T) {
	a := e2e.NewMovieAPI(t, 2, append(e2e.Films(1, 4, "a", 1), e2e.Film(5, "a", 30))...)
	a.Watermark = e2e.Hour(10)
	p := e2e.NewTagsProject(t, strings.Replace(a.Pipeline(", watermark: as_of"), "cursor: at", "cursor: {column: at, overlap: 1h}", 1)+"freshness: 1h")
	p.Worker()
	e2e.Equal(t, "covers", p.Syncs(5).Covers.Format(time.RFC3339), e2e.Hour(10))
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(10))
	e2e.Equal(t, "alerts", p.Alerts(), "stale")

	// This row is far behind the newest that was seen, but the source had not vouched for its time.
	now := time.Now().UTC().Truncate(time.Second)
	a.Put(e2e.Film(6, "behind", 12))
	a.Locked(func() { a.Watermark = now.Format(time.RFC3339) })
	r := p.Syncs(1)
	a.Locked(func() { e2e.Equal(t, "since", a.Since, e2e.Hour(9)) })
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 2, Written: 1, Unchanged: 1})
	e2e.Equal(t, "covers", r.Covers, now)
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(30))
	e2e.Equal(t, "alerts", p.Alerts(), "")
	p.Shows(e2e.AsFound(e2e.Films(1, 5, "a", 0), e2e.Films(6, 6, "behind", 0)))
}

func TestSourceThatAlwaysTimesOutFailsWithinItsBudget(t *testing.T) {
	a := e2e.NewMovieAPI(t, 10, e2e.Film(1, "a", 1))
	p := e2e.NewTagsProject(t, a.Pipeline(""))
	p.Syncs(1)
	a.Put(e2e.Film(2, "b", 2))
	a.Fail(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	p.Configure(a.Pipeline(", timeout: 200ms") + "budget: {fetch: {attempts: 2, backoff: 10ms}}")
	r := p.Do(1, "run")
	e2e.Equal(t, "kind", r.ErrorKind, fault.Stuck)
	e2e.Contains(t, r.Error, "fetch spent its budget", "/movies", "200ms")
	e2e.Contains(t, p.FailedStep(r), "/movies page 1", "no complete answer within 200ms")
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(1))
	e2e.Equal(t, "alerts", p.Alerts(), "stuck")

	a.Mend()
	p.Configure(a.Pipeline(""))
	p.Syncs(1)
	e2e.Equal(t, "alerts", p.Alerts(), "")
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
			p, a := e2e.NewAPIProject(t, c.settings, 10, e2e.Film(1, "a", 1))
			p.Syncs(1)
			a.Fail(func(w http.ResponseWriter, _ *http.Request) {
				token, asked := int64(0), a.Requests.Load()
				if c.freshToken {
					token = asked
				}
				if asked > 20 {
					t.Error("the same page was asked for 20 times")
					w.WriteHeader(http.StatusForbidden)
				}
				_ = json.NewEncoder(w).Encode(map[string]any{"data": e2e.Films(2, 3, "b", 2), "next": fmt.Sprint("t", token)})
			})
			r := p.Do(1, "run")
			e2e.Equal(t, "kind", r.ErrorKind, fault.BadInput)
			e2e.Contains(t, p.FailedStep(r), "/movies page", "the same page for ever")
			e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(1))
			e2e.Equal(t, "alerts", p.Alerts(), "failed")
		})
	}
}

func TestAPISecretsAreInNoOutputOrHistory(t *testing.T) {
	const header, query = "header-s3cret", "query-s3cret"
	a := e2e.NewMovieAPI(t, 1, append(e2e.Films(1, 2, "a", 1), flagged("perhaps", e2e.Film(3, "a", 1))...)...)
	a.URL += "?token=" + query
	p := e2e.NewTagsProject(t, a.Pipeline(", headers: {Authorization: Bearer "+header+"}")+"chunk_rows: 1\nbudget: {fetch: {attempts: 1}}")
	_, log := p.Worker()
	var seen []string
	note := func(code int, action string) {
		c := p.Begin(action)
		r := c.Receipt(code)
		seen = append(seen, c.Stdout.String(), c.Stderr.String(), p.History(r.Workflow, r.Run), p.Feeder(0, "--json", "status", "users"))
	}
	note(0, "run")
	note(0, "reconcile")
	a.Fail(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	note(1, "run")
	a.Fail(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+header || r.FormValue("token") != query {
			t.Error("the secrets were not sent")
		}
		http.Error(w, fmt.Sprintf(`{"error":"%s may not read %s"}`, r.Header.Get("Authorization"), r.URL), http.StatusUnauthorized)
	})
	note(2, "run")
	all := strings.Join(append(seen, log.String(), p.Feeder(0, "check"), p.Feeder(0, "dlq", "list", "users")), "\n")
	e2e.Contains(t, all, "/movies", "401", "perhaps")
	for line := range strings.Lines(all) {
		if strings.Contains(line, "s3cret") {
			t.Fatalf("a secret is in: %s", line)
		}
	}
}

func TestScanThatContinuesAsNewLosesNothing(t *testing.T) {
	rows := e2e.Films(1, 12, "a", 1)
	rows[0].At = e2e.Hour(2)
	// Every step's input holds the pipeline, so a long version fills a history in 8 chunks and not in 130.
	p := e2e.NewTagsProject(t, e2e.NewMovieAPI(t, 1, rows...).Pipeline(", version: "+strings.Repeat("v", 100_000))+"chunk_rows: 1")
	p.Worker()
	r := p.Do(0, "run")
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 12, Written: 12})
	e2e.Equal(t, "the run continued another", strings.Contains(p.History(r.Workflow, r.Run), "continued_execution_run_id"), true)
	p.Shows(e2e.AsFound(rows))
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(2))
	e2e.Equal(t, "indices", len(p.Indices()), 1)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestDryRunOfASyncWritesNothing(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFile+"validate: {null_rate: {genres: 50%}}")
	p.Write("movies.jsonl", e2e.JSONLines(e2e.Films(1, 3, "a", 1)...))
	r := p.Do(0, "run", "--dry-run")
	e2e.Equal(t, "outcome", r.Outcome, receipt.Passed)
	e2e.Equal(t, "rows read", r.Counts.Read, 3)
	e2e.Equal(t, "keys and indices", len(p.Keys(""))+len(p.Indices()), 0)

	p.Syncs(3)
	before := p.Status()
	p.Write("movies.jsonl", e2e.JSONLines(append(e2e.Films(1, 3, nil, 2), flagged("perhaps", e2e.Film(4, "a", 2))...)...))
	e2e.Contains(t, p.Do(e2e.ExitHeld, "run", "--dry-run").Error, "null_rate")
	after := p.Status()
	after.FreshnessSeconds = before.FreshnessSeconds
	was, _ := json.Marshal(before)
	is, _ := json.Marshal(after)
	e2e.Equal(t, "status", string(is), string(was))
	p.Elastic(http.MethodPost, "/"+p.Alias()+"/_refresh", "")
	p.Shows(e2e.AsFound(e2e.Films(1, 3, "a", 0)))
}

func TestFeaturesArePublishedFromAnAPI(t *testing.T) {
	a := e2e.NewMovieAPI(t, 2, e2e.Films(1, 5, "old", 1)...)
	a.Watermark = e2e.Hour(7)
	p := e2e.NewProject(t, "source: {http: '"+a.URL+"', items: data, paging: {token: next, param: after}, watermark: as_of}\nkey: id")
	p.Worker()
	r := p.Syncs(5)
	e2e.Equal(t, "covers", r.Covers.Format(time.RFC3339), e2e.Hour(7))
	a.Locked(func() { a.PageSize = 3 })
	e2e.Equal(t, "the same records in other pages", p.Do(0, "run").Outcome, receipt.Unchanged)

	a.Replace(slices.Concat(e2e.Films(1, 4, "new", 2), e2e.Films(6, 6, "new", 2))...)
	p.Syncs(5)
	e2e.Contains(t, string(p.Get("6").Value), `"genres":"new"`)
	e2e.Equal(t, "the dropped row is found", p.Get("5").Found, false)
	e2e.Equal(t, "reconciling", p.Do(0, "reconcile").Outcome, receipt.Matches)
}
