package httpapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"feeder/internal/source"
	"feeder/internal/spec"
)

// snapshotOf reads pages of ten, and lets edit change the records before the second. A token names the record that a page follows.
func snapshotOf(t *testing.T, settings spec.HTTP, records []string, edit func([]string) []string) (got []string, requests int) {
	t.Helper()
	records = slices.Clone(records)
	f := simulate(t, settings, func(w http.ResponseWriter, r *http.Request) {
		requests++
		if requests == 2 && edit != nil {
			records = edit(records)
		}
		start := max(number(r, "offset"), slices.Index(records, r.URL.Query().Get("cursor"))+1)
		page := records[min(start, len(records)):min(start+10, len(records))]
		next := ""
		if settings.Paging.Token != "" && start+10 < len(records) {
			next = page[len(page)-1]
		}
		fmt.Fprintf(w, `{"data":[%s],"meta":{"next":%q}}`, strings.Join(page, ","), next)
	})
	result := read(t, f, source.Query{Want: byID.Want, Snapshot: true}, false)
	if result.err != nil {
		t.Fatal(result.err)
	}
	for i, row := range result.rows {
		position, record, _ := strings.Cut(row, " ")
		equal(t, position, fmt.Sprint(i+1))
		got = append(got, record)
	}
	return got, requests
}

func TestASnapshotHasARecordThatAnEditMovesIntoPagesAlreadyRead(t *testing.T) {
	byKey := numbered(0, 40)
	byTitle := slices.Concat(numbered(20, 20), numbered(0, 20))
	move := func(from, to int) func([]string) []string {
		return func(records []string) []string {
			record := records[from]
			return slices.Insert(slices.Delete(records, from, from+1), to, record)
		}
	}
	for name, c := range map[string]struct {
		records []string
		edit    func([]string) []string
	}{
		"newest first, never edited before": {byKey, move(25, 0)},
		"newest first":                      {byTitle, move(25, 0)},
		"by title":                          {byTitle, move(39, 3)},
		"the only record of the last page":  {byTitle[15:26], move(10, 0)},
	} {
		for paging, settings := range map[string]spec.HTTP{"token": byToken, "offset": byCount} {
			t.Run(name+" by "+paging, func(t *testing.T) {
				got, _ := snapshotOf(t, settings, c.records, c.edit)
				equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(c.records)))
			})
		}
	}
}

func TestASnapshotIsReadAgainOnlyAsFarAsItsOrderCallsFor(t *testing.T) {
	falling := numbered(0, 40)
	slices.Reverse(falling)
	for name, c := range map[string]struct {
		records  []string
		requests int
	}{
		"one page":         {slices.Concat(numbered(5, 3), numbered(0, 3)), 1},
		"by key":           {numbered(0, 40), 5},
		"by key, falling":  {falling, 5},
		"by key, as text":  {slices.Sorted(slices.Values(falling)), 5},
		"in another order": {slices.Concat(numbered(20, 20), numbered(0, 20)), 8},
	} {
		t.Run(name, func(t *testing.T) {
			got, requests := snapshotOf(t, byToken, c.records, nil)
			equal(t, got, c.records)
			equal(t, requests, c.requests)
		})
	}
}

func TestASnapshotGoesByANestedID(t *testing.T) {
	f := simulate(t, byToken, script(
		`{"data":[{"rule":{"id":1}}],"meta":{"next":"2"}}`, `{"data":[]}`,
		`{"data":[{"rule":{"id":2}},{"rule":{"id":1,"edited":true}}]}`,
	))
	got := read(t, f, source.Query{Snapshot: true, Identity: "rule.id"}, false)
	equal(t, got.err, nil)
	equal(t, len(got.rows), 2)
	equal(t, strings.Contains(strings.Join(got.rows, ""), "edited"), false)
}
