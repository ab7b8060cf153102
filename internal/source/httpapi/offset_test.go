package httpapi

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// shelf is an API that pages by offset, and whose records change before each request but the first.
type shelf struct {
	records        []string
	size, requests int
	change         func(s *shelf)
}

func numbered(from, n int) []string {
	var records []string
	for id := range n {
		records = append(records, fmt.Sprintf(`{"id":"%d"}`, from+id))
	}
	return records
}

func (s *shelf) read(t *testing.T, q source.Query, stepwise bool) (records []string, _ error) {
	t.Helper()
	got := read(t, simulate(t, byCount, func(w http.ResponseWriter, r *http.Request) {
		s.requests++
		if s.requests > 1 && s.change != nil {
			s.change(s)
		}
		rest := s.records[min(number(r, "offset"), len(s.records)):]
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(rest[:min(s.size, len(rest))], ","))
	}), q, stepwise)
	for _, row := range got.rows {
		_, record, _ := strings.Cut(row, " ")
		records = append(records, record)
	}
	return records, got.err
}

var onlyID = source.Query{Want: source.Want{Key: []string{"id"}, Select: []string{"id"}}}

func TestOffsetsSkipAndRepeatNothingWhenRecordsShift(t *testing.T) {
	for name, c := range map[string]struct {
		records, size int
		change        func(records []string) []string
	}{
		"one deleted":           {300, 100, func(r []string) []string { return r[1:] }},
		"most of a page":        {300, 100, func(r []string) []string { return r[70:] }},
		"the last read":         {300, 100, func(r []string) []string { return slices.Delete(r, 85, 100) }},
		"before the last page":  {101, 100, func(r []string) []string { return r[50:] }},
		"pages inserted":        {300, 100, func(r []string) []string { return append(numbered(1000, 350), r...) }},
		"in pages of one":       {5, 1, func(r []string) []string { return slices.Concat(numbered(1000, 1), r) }},
		"moved behind the last": {11, 10, func(r []string) []string { return append(r[:8], r[10], `{"id":"9","v":2}`, `{"id":"8","v":2}`) }},
	} {
		bothWays(t, name, func(t *testing.T, stepwise bool) {
			t.Helper()
			s := shelf{records: numbered(0, c.records), size: c.size, change: func(s *shelf) { s.records, s.change = c.change(s.records), nil }}
			got, err := s.read(t, onlyID, stepwise)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, got, numbered(0, c.records))
		})
	}
}

func TestABusyAPIGivesEachLastingRecordOnce(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := shelf{records: numbered(0, 300), size: 10 + random.IntN(90)}
		s.change = func(s *shelf) {
			for range random.IntN(8) {
				i := random.IntN(len(s.records))
				s.records = slices.Delete(s.records, i, i+1)
			}
			s.records = slices.Insert(s.records, random.IntN(len(s.records)/2), numbered(1000*s.requests, random.IntN(8))...)
		}
		got, err := s.read(t, byID, seed%2 == 0)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, record := range numbered(0, 300) {
			if slices.Contains(s.records, record) && !slices.Contains(got, record) {
				t.Fatalf("seed %d: %s was skipped", seed, record)
			}
		}
		if len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(got) {
			t.Fatalf("seed %d: a record came twice", seed)
		}
	}
}

func TestAStableAPIIsReadAsItIs(t *testing.T) {
	records := slices.Concat(numbered(0, 9), numbered(8, 1), numbered(9, 21))
	for size := 1; size <= len(records)+1; size++ {
		// Each answer words its records anew, as with signed links.
		s := shelf{records: slices.Clone(records), size: size, change: func(s *shelf) {
			for i, record := range records {
				s.records[i] = fmt.Sprintf(`{"link":%d,%s`, s.requests, record[1:])
			}
		}}
		got, err := s.read(t, onlyID, size%2 == 0)
		if err != nil {
			t.Fatalf("pages of %d: %v", size, err)
		}
		equal(t, got, records)
	}
}

func TestAScanThatLosesItsPlaceFails(t *testing.T) {
	for snapshot, kind := range map[bool]fault.Kind{false: fault.BadInput, true: ""} {
		s := shelf{records: numbered(0, 300), size: 100, change: func(s *shelf) { s.records = numbered(100, 200) }}
		_, err := s.read(t, source.Query{Want: byID.Want, Snapshot: snapshot}, false)
		fails(t, err, kind, "have moved under the offset")
	}
	ignoring := simulate(t, byCount, script(`{"data":[{"id":1},{"id":2},{"id":3}]}`))
	fails(t, read(t, ignoring, byID, false).err, fault.BadInput, "check that `paging:`")
}
