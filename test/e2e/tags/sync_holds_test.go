package tags

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"feeder/internal/run/receipt"
	"feeder/starters"
	"feeder/test/e2e"
)

// isHeld runs an action that the given check must hold, with nothing written and the cursor kept.
func isHeld(p *e2e.Project, check, action string) receipt.Receipt {
	p.T.Helper()
	before, cursor := p.Searchable("genres"), p.Cursor()
	r := p.Do(e2e.ExitHeld, action)
	e2e.Contains(p.T, r.Error, check)
	p.Elastic(http.MethodPost, "/"+p.Alias()+"*/_refresh", "")
	p.Shows(before)
	e2e.Equal(p.T, "cursor", p.Cursor(), cursor)
	e2e.Equal(p.T, "alerts", p.Alerts(), "held")
	return r
}

func TestBlankedTagsAreHeldUntilTheSourceIsMended(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "validate: {null_rate: {genres: 20%}}", 10, e2e.Films(1, 5, "old", 1)...)
	p.Syncs(5)
	a.Put(append(e2e.Films(1, 2, []string{}, 2), e2e.Film(3, nil, 2), e2e.Film(4, "new", 2))...)
	held := isHeld(p, "null_rate", "run")

	e2e.Equal(t, "outcome", p.Do(0, "reject").Outcome, receipt.Rejected)
	e2e.Equal(t, "alerts", p.Alerts(), "")
	e2e.Contains(t, p.Do(1, "approve").Error, "nothing is held")
	e2e.Equal(t, "what is held after a rejection", isHeld(p, "null_rate", "run").Version, held.Version)

	a.Put(e2e.Films(1, 3, "new", 3)...)
	p.Syncs(4)
	p.Shows(e2e.AsFound(e2e.Films(1, 4, "new", 0), e2e.Films(5, 5, "old", 0)))
	e2e.Equal(t, "alerts", p.Alerts(), "")
	e2e.Contains(t, p.Do(1, "approve").Error, "nothing is held")
}

func TestApproveWritesWhatWasHeldThoughTheSourceHasChanged(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "validate: {max_changed: 30%}", 10, e2e.Films(1, 10, "old", 1)...)
	p.Syncs(10)
	a.Put(e2e.Films(1, 4, "held", 2)...)
	isHeld(p, "max_changed", "run")
	a.Put(e2e.Films(1, 2, "unseen", 3)...)
	e2e.Equal(t, "counts", p.Do(0, "approve").Counts, receipt.Counts{Read: 10, Written: 4, Unchanged: 6})
	p.Shows(e2e.AsFound(e2e.Films(1, 4, "held", 0), e2e.Films(5, 10, "old", 0)))
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(2))
	e2e.Equal(t, "alerts", p.Alerts(), "")
	p.Syncs(2)
}

func TestApproveGoesOnWithTheScan(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "chunk_rows: 2\nvalidate: {max_changed: 30%}", 2, e2e.Films(1, 8, "old", 1)...)
	p.Syncs(8)
	a.Put(e2e.Films(1, 8, "new", 2)...)
	e2e.Contains(t, p.Do(e2e.ExitHeld, "run").Error, "max_changed")
	p.Shows(e2e.AsFound(e2e.Films(1, 2, "new", 0), e2e.Films(3, 8, "old", 0)))
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(1))
	e2e.Equal(t, "rows written", p.Do(0, "approve").Counts.Written, 6)
	p.Shows(e2e.AsFound(e2e.Films(1, 8, "new", 0)))
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(2))
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestApprovalAfterARepairCannotUndoIt(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "validate: {max_changed: 30%}", 10, e2e.Films(1, 4, "old", 1)...)
	p.Syncs(4)
	a.Put(e2e.Films(1, 4, "wrong", 2)...)
	isHeld(p, "max_changed", "run")
	a.Put(e2e.Films(1, 4, "old", 3)...)
	e2e.Equal(t, "outcome", p.Do(0, "reconcile", "--repair").Outcome, receipt.Matches)
	p.Do(1, "approve")
	p.Elastic(http.MethodPost, "/"+p.Alias()+"/_refresh", "")
	p.Shows(e2e.AsFound(e2e.Films(1, 4, "old", 0)))
}

func TestEmptyFirstLoadIsHeld(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 10)
	isHeld(p, "row_count", "run")
	e2e.Equal(t, "an index is live", p.Status().Live != nil, false)
	a.Put(e2e.Film(1, "a", 1))
	p.Syncs(1)
	p.Shows(e2e.GenresByID{"1": "a"})
	e2e.Equal(t, "indices", len(p.Indices()), 1)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestMassDeletionByFlagsIsHeld(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 100, e2e.Films(1, 30, "a", 1)...)
	p.Syncs(30)
	a.Put(flagged(true, e2e.Films(1, 20, "a", 2)...)...)
	isHeld(p, "row_count", "run")
	e2e.Equal(t, "rows written", p.Do(0, "approve").Counts.Written, 20)
	p.Shows(e2e.AsFound(e2e.Films(21, 30, "a", 0)))
	p.Syncs(0)
}

func TestApprovedRepairSparesRowsThatHaveComeBack(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 100, e2e.Films(1, 40, "a", 1)...)
	p.Syncs(40)
	a.Replace(e2e.Films(21, 40, "a", 1)...)
	e2e.Equal(t, "extra rows", isHeld(p, "row_count", "reconcile --repair").Differences.Extra, 20)
	p.Syncs(0)
	e2e.Equal(t, "alerts after a run", p.Alerts(), "held")

	a.Put(e2e.Films(1, 5, "a", 1)...)
	e2e.Equal(t, "outcome", p.Do(0, "approve").Outcome, receipt.Repaired)
	p.Shows(e2e.AsFound(e2e.Films(1, 5, "a", 0), e2e.Films(21, 40, "a", 0)))
	e2e.Equal(t, "alerts", p.Alerts(), "")

	// The repair's tombstone yields to the row's return, however old its time.
	a.Put(e2e.Film(6, "back", 0))
	p.Syncs(1)
	e2e.Equal(t, "the row that returned", p.Searchable("genres")["6"], "back")
}

func TestApprovedRepairDeletesNoOtherRows(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 100, e2e.Films(1, 40, "a", 1)...)
	p.Syncs(40)
	a.Replace(e2e.Films(21, 40, "a", 1)...)
	isHeld(p, "row_count", "reconcile --repair")
	a.Replace(e2e.Films(1, 20, "a", 1)...)
	isHeld(p, "row_count", "approve")
}

func TestRepairNeverDeletesAnUnreadableRow(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFile)
	p.Worker()
	p.Write("movies.jsonl", e2e.JSONLines(e2e.Films(1, 5, "a", 1)...))
	p.Syncs(5)
	readable := e2e.JSONLines(e2e.Films(1, 2, "a", 1)...)
	p.Write("movies.jsonl", readable+e2e.JSONLines(append(flagged("perhaps", e2e.Film(3, "a", 1)), e2e.Film(4, map[string]int{"no": 1}, 1))...))
	r := p.Do(0, "reconcile", "--repair")
	e2e.Equal(t, "differences", r.Differences.Examples, []string{`extra "5"`})
	e2e.Equal(t, "rows that are searchable", len(p.Searchable("genres")), 4)

	for _, spoilt := range []string{`{"id":3,"genres":`, `{"id":{"oid":3},"genres":"a"}`, `{"id":null,"genres":"a"}`} {
		p.Write("movies.jsonl", readable+spoilt+"\n"+e2e.JSONLines(e2e.Film(4, "a", 1)))
		isHeld(p, "unreadable_rows", "reconcile --repair")
	}
}

func TestDailyReconcileIsScheduledAndRepairs(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 2, slices.Concat(e2e.Films(1, 3, "a", 1), e2e.Films(4, 4, "a", 200))...)
	p.Syncs(4)
	for _, effect := range []starters.Effect{starters.Created, starters.Unchanged} {
		e2e.Equal(t, "apply", e2e.Report[starters.Change](p, "apply"), []starters.Change{{Schedule: "users/reconcile", Effect: effect, Cron: "17 4 * * *", Zone: "UTC"}})
	}
	a.Replace(e2e.Film(1, "a", 1), e2e.Film(2, "unstamped", 1), e2e.Film(4, "a", 200), e2e.Film(5, "late", 2))
	p.Syncs(0)
	found := p.Do(1, "reconcile").Differences
	e2e.Equal(t, "differences", *found, receipt.Differences{Missing: 1, Stale: 1, Extra: 1, Late: 2, Examples: []string{`stale "2"`, `extra "3"`, `missing "5"`}})
	e2e.Equal(t, "alerts", p.Alerts(), "reconcile")
	p.Shows(e2e.AsFound(e2e.Films(1, 4, "a", 0)))

	e2e.Equal(t, "outcome", p.Trigger("users/reconcile").Outcome, receipt.Repaired)
	p.Shows(e2e.GenresByID{"1": "a", "2": "unstamped", "4": "a", "5": "late"})
	e2e.Equal(t, "alerts", p.Alerts(), "")
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(200))
}

func TestFeaturesAreReconciledAndRepaired(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Worker()
	first := p.Publish(e2e.Users(20, "a"))
	e2e.Equal(t, "outcome", p.Do(0, "reconcile").Outcome, receipt.Matches)
	p.Write("users.csv", strings.Replace(e2e.Users(19, "a"), "\n1,19,a\n", "\n1,19,b\n", 1)+"21,30,a\n")
	found := p.Do(1, "reconcile").Differences
	e2e.Equal(t, "differences", found.String(), "1 missing, 1 stale, 1 extra")
	e2e.Equal(t, "alerts", p.Alerts(), "reconcile")
	p.Serves(first.Version, "a")

	r := p.Do(0, "reconcile", "--repair")
	e2e.Equal(t, "outcome", r.Outcome, receipt.Repaired)
	p.Serves(r.Version, "b")
	e2e.Equal(t, "the dropped row is found", p.Get("20").Found, false)
	e2e.Equal(t, "alerts", p.Alerts(), "")
	e2e.Equal(t, "a second repair", p.Do(0, "reconcile", "--repair").Outcome, receipt.Matches)
}
