package spec

import (
	"time"

	"feeder/internal/fault"
)

// Throttle limits how fast a pipeline's loads write, on all workers together. The zero Throttle sets no limit.
type Throttle struct {
	// Every is the time that one row is given.
	Every time.Duration `json:"every"`
	// Slow is how long a write may take before the rate is lowered.
	Slow time.Duration `json:"slow"`
}

// Rows returns from how many rows on a write is due: so few that only a target with under half the rate is slow.
func (t Throttle) Rows() int { return max(int(t.Slow/2/t.Every), 1) }

// Fits fails if the rate alone would take the rows past the budget that setting names.
func (t Throttle) Fits(rows int64, budget time.Duration, setting string) error {
	if need := time.Duration(rows) * t.Every; need > budget {
		return fault.Config.Errorf("at throttle.rate, %d rows take %s, and %s is %s; raise one of the two",
			rows, need.Round(time.Second), setting, budget)
	}
	return nil
}
