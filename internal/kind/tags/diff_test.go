package tags

import (
	"slices"
	"testing"

	"feeder/internal/kind/tags/docstore"
)

// diffOf compares rows with an index that was filled from indexed, whose keys must rise.
func diffOf(t *testing.T, state *State, indexed, rows table) *Diff {
	t.Helper()
	stamps := stampsOf(t, indexed, fill(t, films(), newScan(), indexed).Keys()...)
	index := func(yield func(docstore.Stamp, error) bool) {
		for _, stamp := range stamps {
			if !yield(stamp, nil) {
				return
			}
		}
	}
	d := &Diff{Input: inputOf(films(), rows), State: state, Chunk: Chunk{Scan: newScan(), Seq: 2}}
	t.Cleanup(d.Close)
	must(t, d.Run(t.Context(), index, 1))
	return d
}

func TestAComparisonFindsWhatIsMissingStaleAndExtra(t *testing.T) {
	d := diffOf(t, &State{},
		table{"a war 9", "b war 9", "c war 9", "d war 9 true", "e war 9", "f war 11"},
		table{"g war 9", "f drama 9", "e war soon", "b drama 10", "b old 8", "a war 9"})
	var repairs []string
	for batch, err := range d.Repairs() {
		must(t, err)
		repairs = append(repairs, describe(batch)...)
	}
	same(t, repairs, []string{"b drama", "c deleted", "f drama", "g war"})
	same(t, []int64{d.Found.Missing, d.Found.Stale, d.Found.Extra}, []int64{1, 2, 1})
}

func TestWhatHoldsARepair(t *testing.T) {
	indexed := table{"a war 9", "b war 9", "c war 9"}
	for want, d := range map[string]*Diff{
		"row_count.max_drop": diffOf(t, &State{}, indexed, nil),
		"unreadable_rows":    diffOf(t, &State{}, indexed, table{"a war 9", "b war 9", "- war 9"}),
		"older_source":       diffOf(t, &State{Cursor: hour(9)}, indexed, table{"a old -100", "b old -100", "c war -100"}),
	} {
		spool := blocks{}
		_, hold, err := d.Judge(t.Context(), spool, nil, "")
		if err != nil || hold == nil || !slices.Equal(hold.Failed.Names(), []string{want}) {
			t.Fatalf("got %+v, %v; want a hold for %s", hold, err, want)
		}
		d.State.HeldRepair = hold
		if _, again, err := d.Judge(t.Context(), spool, nil, hold.ID); err != nil || again != nil {
			t.Errorf("%s: once approved, got %+v, %v", want, again, err)
		}
	}
}

func TestAnApprovalDoesNotCoverDeletionsThatItDidNotSee(t *testing.T) {
	indexed, spool := numbered(900, "war 9"), blocks{}
	_, hold, err := diffOf(t, &State{}, indexed, indexed[:500]).Judge(t.Context(), spool, nil, "")
	if err != nil || hold == nil {
		t.Fatalf("got %v, %v; want a hold", hold, err)
	}
	for left, held := range map[int]bool{499: false, 1: true} {
		_, again, err := diffOf(t, &State{HeldRepair: hold}, indexed, indexed[:left]).Judge(t.Context(), spool, nil, hold.ID)
		if err != nil || (again != nil) != held {
			t.Errorf("with %d rows left: got %+v, %v", left, again, err)
		}
	}
}
