package activities

import (
	"context"
	"slices"
	"time"

	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/site/stores"
)

// restoredCheck holds what is loaded into a store that is behind the ledger.
const restoredCheck = "restored"

func restoredFinding(c *stores.Standing) checks.Finding {
	return checks.Finding{Check: restoredCheck, Expected: c.Expected(), Found: c.Found() + ", as Redis was restored or wiped", Failed: true}
}

// checkedBeforeLoss reports whether the store is behind the ledger, and v was not checked against what the ledger remembers.
// Such a version came back with a dump, or was checked before the store was lost.
func checkedBeforeLoss(c *stores.Standing, v *catalog.Version) bool {
	if c.Refillable() && v.State == catalog.Ready {
		return false
	}
	return c.Lost != nil && !slices.Contains(v.Review.Failed, restoredFinding(c))
}

// restoredRulesCheck returns the check of a snapshot against the rules that their store has lost, or nil if it has lost none.
// A whole snapshot passes it, as takedowns must come back without waiting for a person.
func (s *session) restoredRulesCheck(ctx context.Context) (func(left int64, asOf time.Time) checks.Findings, error) {
	lost, err := s.stores.LostRules(ctx)
	if lost == nil {
		return nil, err
	}
	return func(left int64, asOf time.Time) checks.Findings {
		f := checks.Drop(lost.Rules, left, s.pipeline.Validate.MaxDrop)
		f.Check, f.Found = restoredCheck, f.Found+", against the rules from before Redis was restored or wiped"
		if !asOf.IsZero() && asOf.Before(lost.AsOf) {
			f.Expected = "a snapshot no older than " + lost.AsOf.Format(time.RFC3339) + ", which was applied before Redis was restored or wiped"
			f.Found, f.Failed = asOf.UTC().Format(time.RFC3339), true
		}
		return checks.Findings{f}
	}, nil
}
