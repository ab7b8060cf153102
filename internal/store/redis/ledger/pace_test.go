package ledger_test

import (
	"testing"
	"time"

	"feeder/internal/store/redis/ledger"
)

func TestSlowWritesHalveTheRateAndQuickOnesRestoreIt(t *testing.T) {
	f := shared(t)
	// A write is given an hour at the full rate, so the time that the test takes does not show.
	var due time.Duration
	for n, step := range []struct {
		last  ledger.Pace
		share float64
	}{{ledger.Unknown, 32}, {ledger.Quick, 32}, {ledger.Slow, 16}, {ledger.Slow, 8}, {ledger.Slow, 4}, {ledger.Slow, 2}, {ledger.Slow, 2}, {ledger.Quick, 3}, {ledger.Quick, 4}} {
		wait, share, err := f.Reserve(t.Context(), time.Second, 3600, step.last)
		f.must(err)
		if wait.Round(10*time.Minute) != due || share != step.share/32 {
			t.Fatalf("write %d waits %s at %g of the rate, want %s and %g", n, wait, share, due, step.share/32)
		}
		due += (32 * time.Hour) / time.Duration(step.share)
	}
	if wait, share, err := f.Reserve(t.Context(), time.Millisecond, 1, ledger.Unknown); wait != 0 || share != 1 || err != nil {
		t.Errorf("a new rate waits %s at %g of it: %v", wait, share, err)
	}
}
