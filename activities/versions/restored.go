package versions

import (
	"slices"

	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/site/stores"
)

// restoredFinding holds what is loaded into a store that is behind the ledger.
func restoredFinding(c *stores.Standing) checks.Finding {
	return checks.Finding{Check: "restored", Expected: c.Expected(), Found: c.Found() + ", as Redis was restored or wiped", Failed: true}
}

// checkedBeforeLoss reports whether the store is behind the ledger, and v was not checked against what the ledger remembers.
// Such a version came back with a dump, or was checked before the store was lost.
func checkedBeforeLoss(c *stores.Standing, v *catalog.Version) bool {
	if c.Refillable() && v.State == catalog.Ready {
		return false
	}
	return c.Lost != nil && !slices.Contains(v.Review.Failed, restoredFinding(c))
}
