package e2e

import (
	"testing"
	"time"
)

// Stalling is for a run that a fault is to stall. A stall budget that is short enough to wait for can also run out
// because the machine is busy. So run reports whether it got as far as the fault, and if not, it is given twice as long.
func Stalling(t *testing.T, run func(stall string) (reachedFault bool)) {
	t.Helper()
	for stall := 3 * time.Second; stall < time.Minute; stall *= 2 {
		if run(stall.String()) {
			return
		}
		t.Logf("with a stall of %s, the run did not get as far as the fault", stall)
	}
	t.Fatal("no run was stalled by the fault")
}
