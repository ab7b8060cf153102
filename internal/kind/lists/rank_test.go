package lists_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/kind/lists"
	"feeder/internal/record"
)

func TestGroupsWithColonsAndSharedPrefixesStayApart(t *testing.T) {
	type item struct {
		key   string
		score float64
	}
	var items []item
	for _, group := range []string{"a", "a:", `a\`, "a0", "a;", "a:b"} {
		for id, score := range map[string]float64{"9": 1, "10": 1, `b:\c`: 2, "low": 0.5} {
			items = append(items, item{record.JoinKey([]string{group, id}), score})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.key, b.key) })

	got := map[string]string{}
	ranker := lists.Ranker{KeyParts: 2, Top: 3, Emit: func(list record.Row) error {
		got[list.Key] += string(lists.JSON(list.Values))
		return nil
	}}
	for _, it := range items {
		if err := ranker.Add(it.key, it.score); err != nil {
			t.Fatal(err)
		}
	}
	if err := ranker.Flush(); err != nil {
		t.Fatal(err)
	}
	const list = `[{"id":"b:\\c","score":2},{"id":"10","score":1},{"id":"9","score":1}]`
	if diff := cmp.Diff(map[string]string{"a": list, "a:": list, `a\`: list, "a0": list, "a;": list, "a:b": list}, got); diff != "" {
		t.Error(diff)
	}
	if ranker.Lists != 6 || ranker.Filtered != 6 {
		t.Errorf("%d lists and %d filtered, want 6 of each", ranker.Lists, ranker.Filtered)
	}
}

func TestAFloat32ScoreIsTheNumberThatItPrints(t *testing.T) {
	if got := lists.Score(record.Float32Value(0.1)); got != 0.1 {
		t.Errorf("got %v", got)
	}
}
