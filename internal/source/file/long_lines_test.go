package file

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"feeder/internal/source"
	"feeder/internal/spec"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAKeyDoesNotKeepItsLongLine(t *testing.T) {
	const rows = 20
	s := sourceOf(t, tree{"u.csv": "id,doc\n" + strings.Repeat("a,"+strings.Repeat("x", 1<<20)+"\n", rows)}, spec.Source{}, spec.Covers{})
	liveHeap() // pools outlast one collection
	before := liveHeap()
	read, err := load(t, s, source.Want{Key: []string{"id"}, Select: []string{"id"}})
	must(t, err)
	if held := liveHeap() - before; len(read.rows) != rows || held > rows<<20/2 {
		t.Errorf("%d keys hold %d MiB", len(read.rows), held>>20)
	}
	runtime.KeepAlive(read)
}

func TestPlanningKeepsNoRunOfLongLinesAndStillFindsTheirTotals(t *testing.T) {
	const rows, size = 9, 4 << 20
	content := func() string {
		var text strings.Builder
		text.WriteString("id,n,doc\n")
		for i := range rows {
			fmt.Fprintf(&text, "%d,1,%s\n", i+1, strings.Repeat("x", size))
		}
		return text.String() + "Total,9,\n"
	}
	s := sourceOf(t, tree{"u.csv": content()}, spec.Source{}, spec.Covers{})
	in, err := s.Find(t.Context(), time.Time{})
	must(t, err)
	liveHeap() // pools outlast one collection
	before := liveHeap()
	var read, looked, most int64
	plan, err := s.Plan(t.Context(), in, byID, func(bytes int64) {
		if read += bytes; read >= looked+size {
			looked = read
			most = max(most, liveHeap()-before)
		}
	})
	must(t, err)
	if most == 0 || most > 6*size {
		t.Errorf("planning held %d MiB", most>>20)
	}
	if totals := fmt.Sprintf(`"totals":%d`, rows+2); !strings.Contains(string(plan.Detail), totals) {
		t.Errorf("the plan lacks %s: %s", totals, plan.Detail)
	}
}
