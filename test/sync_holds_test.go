package test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"feeder/internal/run/receipt"
	"feeder/starters"
)

// isHeld runs an action that the given check must hold, with nothing written and the cursor kept.
func (p *project) isHeld(check, action string) receipt.Receipt {
	p.t.Helper()
	before, cursor := p.searchable("genres"), p.cursor()
	r := p.do(exitHeld, action)
	contains(p.t, r.Error, check)
	p.elastic(http.MethodPost, "/"+p.alias()+"*/_refresh", "")
	p.shows(before)
	equal(p.t, "cursor", p.cursor(), cursor)
	equal(p.t, "alerts", p.alerts(), "held")
	return r
}

func TestBlankedTagsAreHeldUntilTheSourceIsMended(t *testing.T) {
	p, a := newAPIProject(t, "validate: {null_rate: {genres: 20%}}", 10, films(1, 5, "old", 1)...)
	p.syncs(5)
	a.put(append(films(1, 2, []string{}, 2), film(3, nil, 2), film(4, "new", 2))...)
	held := p.isHeld("null_rate", "run")

	equal(t, "outcome", p.do(0, "reject").Outcome, receipt.Rejected)
	equal(t, "alerts", p.alerts(), "")
	contains(t, p.do(1, "approve").Error, "nothing is held")
	equal(t, "what is held after a rejection", p.isHeld("null_rate", "run").Version, held.Version)

	a.put(films(1, 3, "new", 3)...)
	p.syncs(4)
	p.shows(asFound(films(1, 4, "new", 0), films(5, 5, "old", 0)))
	equal(t, "alerts", p.alerts(), "")
	contains(t, p.do(1, "approve").Error, "nothing is held")
}

func TestApproveWritesWhatWasHeldThoughTheSourceHasChanged(t *testing.T) {
	p, a := newAPIProject(t, "validate: {max_changed: 30%}", 10, films(1, 10, "old", 1)...)
	p.syncs(10)
	a.put(films(1, 4, "held", 2)...)
	p.isHeld("max_changed", "run")
	a.put(films(1, 2, "unseen", 3)...)
	equal(t, "counts", p.do(0, "approve").Counts, receipt.Counts{Read: 10, Written: 4, Unchanged: 6})
	p.shows(asFound(films(1, 4, "held", 0), films(5, 10, "old", 0)))
	equal(t, "cursor", p.cursor(), hour(2))
	equal(t, "alerts", p.alerts(), "")
	p.syncs(2)
}

func TestApproveGoesOnWithTheScan(t *testing.T) {
	p, a := newAPIProject(t, "chunk_rows: 2\nvalidate: {max_changed: 30%}", 2, films(1, 8, "old", 1)...)
	p.syncs(8)
	a.put(films(1, 8, "new", 2)...)
	contains(t, p.do(exitHeld, "run").Error, "max_changed")
	p.shows(asFound(films(1, 2, "new", 0), films(3, 8, "old", 0)))
	equal(t, "cursor", p.cursor(), hour(1))
	equal(t, "rows written", p.do(0, "approve").Counts.Written, 6)
	p.shows(asFound(films(1, 8, "new", 0)))
	equal(t, "cursor", p.cursor(), hour(2))
	equal(t, "alerts", p.alerts(), "")
}

func TestApprovalAfterARepairCannotUndoIt(t *testing.T) {
	p, a := newAPIProject(t, "validate: {max_changed: 30%}", 10, films(1, 4, "old", 1)...)
	p.syncs(4)
	a.put(films(1, 4, "wrong", 2)...)
	p.isHeld("max_changed", "run")
	a.put(films(1, 4, "old", 3)...)
	equal(t, "outcome", p.do(0, "reconcile", "--repair").Outcome, receipt.Matches)
	p.do(1, "approve")
	p.elastic(http.MethodPost, "/"+p.alias()+"/_refresh", "")
	p.shows(asFound(films(1, 4, "old", 0)))
}

func TestEmptyFirstLoadIsHeld(t *testing.T) {
	p, a := newAPIProject(t, "", 10)
	p.isHeld("row_count", "run")
	equal(t, "an index is live", p.status().Live != nil, false)
	a.put(film(1, "a", 1))
	p.syncs(1)
	p.shows(genresByID{"1": "a"})
	equal(t, "indices", len(p.indices()), 1)
	equal(t, "alerts", p.alerts(), "")
}

func TestMassDeletionByFlagsIsHeld(t *testing.T) {
	p, a := newAPIProject(t, "", 100, films(1, 30, "a", 1)...)
	p.syncs(30)
	a.put(flagged(true, films(1, 20, "a", 2)...)...)
	p.isHeld("row_count", "run")
	equal(t, "rows written", p.do(0, "approve").Counts.Written, 20)
	p.shows(asFound(films(21, 30, "a", 0)))
	p.syncs(0)
}

func TestApprovedRepairSparesRowsThatHaveComeBack(t *testing.T) {
	p, a := newAPIProject(t, "", 100, films(1, 40, "a", 1)...)
	p.syncs(40)
	a.replace(films(21, 40, "a", 1)...)
	equal(t, "extra rows", p.isHeld("row_count", "reconcile --repair").Differences.Extra, 20)
	p.syncs(0)
	equal(t, "alerts after a run", p.alerts(), "held")

	a.put(films(1, 5, "a", 1)...)
	equal(t, "outcome", p.do(0, "approve").Outcome, receipt.Repaired)
	p.shows(asFound(films(1, 5, "a", 0), films(21, 40, "a", 0)))
	equal(t, "alerts", p.alerts(), "")

	// The repair's tombstone yields to the row's return, however old its time.
	a.put(film(6, "back", 0))
	p.syncs(1)
	equal(t, "the row that returned", p.searchable("genres")["6"], "back")
}

func TestApprovedRepairDeletesNoOtherRows(t *testing.T) {
	p, a := newAPIProject(t, "", 100, films(1, 40, "a", 1)...)
	p.syncs(40)
	a.replace(films(21, 40, "a", 1)...)
	p.isHeld("row_count", "reconcile --repair")
	a.replace(films(1, 20, "a", 1)...)
	p.isHeld("row_count", "approve")
}

func TestRepairNeverDeletesAnUnreadableRow(t *testing.T) {
	p := newTagsProject(t, tagsFromFile)
	p.worker()
	p.write("movies.jsonl", jsonLines(films(1, 5, "a", 1)...))
	p.syncs(5)
	readable := jsonLines(films(1, 2, "a", 1)...)
	p.write("movies.jsonl", readable+jsonLines(append(flagged("perhaps", film(3, "a", 1)), film(4, map[string]int{"no": 1}, 1))...))
	r := p.do(0, "reconcile", "--repair")
	equal(t, "differences", r.Differences.Examples, []string{`extra "5"`})
	equal(t, "rows that are searchable", len(p.searchable("genres")), 4)

	for _, spoilt := range []string{`{"id":3,"genres":`, `{"id":{"oid":3},"genres":"a"}`, `{"id":null,"genres":"a"}`} {
		p.write("movies.jsonl", readable+spoilt+"\n"+jsonLines(film(4, "a", 1)))
		p.isHeld("unreadable_rows", "reconcile --repair")
	}
}

func TestDailyReconcileIsScheduledAndRepairs(t *testing.T) {
	p, a := newAPIProject(t, "", 2, slices.Concat(films(1, 3, "a", 1), films(4, 4, "a", 200))...)
	p.syncs(4)
	for _, effect := range []starters.Effect{starters.Created, starters.Unchanged} {
		equal(t, "apply", report[starters.Change](p, "apply"), []starters.Change{{Schedule: "users/reconcile", Effect: effect, Cron: "17 4 * * *", Zone: "UTC"}})
	}
	a.replace(film(1, "a", 1), film(2, "unstamped", 1), film(4, "a", 200), film(5, "late", 2))
	p.syncs(0)
	found := p.do(1, "reconcile").Differences
	equal(t, "differences", *found, receipt.Differences{Missing: 1, Stale: 1, Extra: 1, Late: 2, Examples: []string{`stale "2"`, `extra "3"`, `missing "5"`}})
	equal(t, "alerts", p.alerts(), "reconcile")
	p.shows(asFound(films(1, 4, "a", 0)))

	equal(t, "outcome", p.trigger("users/reconcile").Outcome, receipt.Repaired)
	p.shows(genresByID{"1": "a", "2": "unstamped", "4": "a", "5": "late"})
	equal(t, "alerts", p.alerts(), "")
	equal(t, "cursor", p.cursor(), hour(200))
}

func TestFeaturesAreReconciledAndRepaired(t *testing.T) {
	p := newProject(t, fromFile)
	p.worker()
	first := p.publish(users(20, "a"))
	equal(t, "outcome", p.do(0, "reconcile").Outcome, receipt.Matches)
	p.write("users.csv", strings.Replace(users(19, "a"), "\n1,19,a\n", "\n1,19,b\n", 1)+"21,30,a\n")
	found := p.do(1, "reconcile").Differences
	equal(t, "differences", found.String(), "1 missing, 1 stale, 1 extra")
	equal(t, "alerts", p.alerts(), "reconcile")
	p.serves(first.Version, "a")

	r := p.do(0, "reconcile", "--repair")
	equal(t, "outcome", r.Outcome, receipt.Repaired)
	p.serves(r.Version, "b")
	equal(t, "the dropped row is found", p.get("20").Found, false)
	equal(t, "alerts", p.alerts(), "")
	equal(t, "a second repair", p.do(0, "reconcile", "--repair").Outcome, receipt.Matches)
}
