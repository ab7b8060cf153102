package versions

import (
	"slices"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/source"
)

func planOf(shardRows []int64) (plan source.Plan) {
	for _, rows := range shardRows {
		plan.Shards = append(plan.Shards, source.Shard{Rows: rows})
	}
	return plan
}

func TestTasksTakeEveryRowOnce(t *testing.T) {
	for name, tt := range map[string]struct {
		shardRows []int64
		ends      []int
	}{
		"no rows need no task":          {[]int64{0, 0}, nil},
		"small shards share a task":     {[]int64{1, 0, 2}, []int{3}},
		"large shards get their own":    {[]int64{minTaskRows, minTaskRows, 1}, []int{1, 2, 3}},
		"one row short is not large":    {[]int64{minTaskRows - 1, 1, 1}, []int{2, 3}},
		"an empty end needs no task":    {[]int64{minTaskRows, 0}, []int{1}},
		"rows before an empty end stay": {[]int64{minTaskRows, 1, 0}, []int{1, 3}},
	} {
		var want []LoadTask
		first := 0
		for _, end := range tt.ends {
			want, first = append(want, LoadTask{Version: "v1", First: first, End: end}), end
		}
		if got := splitTasks("v1", planOf(tt.shardRows)); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestTasksAreBounded(t *testing.T) {
	for _, shards := range []int{maxTasks - 1, maxTasks, maxTasks + 1, 100_001} {
		tasks := splitTasks("v1", planOf(slices.Repeat([]int64{1_000_000}, shards)))
		if n := len(tasks); n > maxTasks || n < maxTasks/2 || tasks[n-1].End != shards {
			t.Errorf("%d shards give %d tasks, the last %+v", shards, n, tasks[n-1])
		}
	}
}

func TestOlderInputIsRefused(t *testing.T) {
	var unknown time.Time
	day := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	before, after := day.Add(-time.Nanosecond), day.Add(time.Nanosecond)
	live := &catalog.Version{Review: catalog.Review{Covers: day}, Origin: catalog.Origin{Partition: day}}
	for name, tt := range map[string]struct {
		live              *catalog.Version
		covers, partition time.Time
		refused           bool
	}{
		"a first publish":                    {nil, before, before, false},
		"a correction of the same day":       {live, day.In(time.FixedZone("west", -3600)), day, false},
		"less coverage in a newer partition": {live, before, after, true},
		"more coverage in an older one":      {live, after, before, false},
		"equal coverage in an older one":     {live, day, before, true},
		"unknown coverage in an older one":   {live, unknown, before, true},
		"an input that tells no time":        {live, unknown, unknown, false},
		"a live version that tells no time":  {&catalog.Version{}, before, before, false},
	} {
		err := refuseOlder(source.Input{Partition: tt.partition}, tt.covers, tt.live)
		if (err != nil) != tt.refused || tt.refused && fault.KindOf(err) != fault.Refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
