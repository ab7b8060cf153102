package dataset

import (
	"testing"
	"time"

	"feeder/internal/run/catalog"
)

func TestNewVersionsSpreadEvenlyOverACluster(t *testing.T) {
	size := catalog.Size{Rows: 1_000_000, RowBytes: 100}
	var worst float64
	for day := range 50 {
		id := NewVersionID(time.Date(2026, 1, day, 2, 0, 0, 0, time.UTC), size)
		worst = max(worst, skewOf(id, Buckets(size)))
	}
	// An id taken by chance is off by 7 on average.
	if worst >= 4 {
		t.Errorf("a master can be %.1f of %d buckets off an even share", worst, Buckets(size))
	}
}

func TestEverySizeGetsAnID(t *testing.T) {
	for _, size := range []catalog.Size{{}, {Rows: 1, RowBytes: 1}, {Rows: 1e9, RowBytes: 1000}} {
		if NewVersionID(time.Now(), size) == "" {
			t.Errorf("no id for %+v", size)
		}
	}
}
