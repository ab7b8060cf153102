package fallback

import (
	"cmp"
	"slices"
	"time"

	"feeder/internal/rule"
)

// Rules is a site's rules as the feed carries them.
type Rules struct {
	Site string
	// Set is nil where no rules apply.
	Set *rule.Set
}

type storedRules struct {
	Site        string      `json:"site"`
	NoneApply   bool        `json:"none_apply,omitempty"`
	Revision    int64       `json:"revision"`
	Reconciled  bool        `json:"reconciled"`
	ConfirmedAt time.Time   `json:"confirmed_at,omitzero"`
	Rules       []rule.Rule `json:"rules"`
}

// Encode returns the form that is sent and saved. Equal rules give equal bytes.
// It leaves out boosts, for which the chain has no use.
func (r Rules) Encode() []byte {
	stored := storedRules{Site: r.Site, NoneApply: r.Set == nil}
	if r.Set != nil {
		stored.Revision, stored.Reconciled, stored.ConfirmedAt = r.Set.Revision, r.Set.Reconciled, r.Set.ConfirmedAt
		for one := range r.Set.All() {
			if one.Action != rule.Boost {
				// A set holds only whole groups. Without its boosts, one would look short.
				one.Group, one.GroupSize = "", 0
				stored.Rules = append(stored.Rules, one)
			}
		}
		slices.SortFunc(stored.Rules, func(a, b rule.Rule) int { return cmp.Compare(a.ID, b.ID) })
	}
	return seal(rulesKind, stored)
}

// DecodeRules refuses what is damaged, or in a newer format.
func DecodeRules(encoded []byte) (Rules, error) {
	stored, err := unseal[storedRules](rulesKind, encoded)
	if err != nil || stored.NoneApply {
		return Rules{Site: stored.Site}, err
	}
	set := rule.NewSet(stored.Rules)
	set.Revision, set.Reconciled, set.ConfirmedAt = stored.Revision, stored.Reconciled, stored.ConfirmedAt
	return Rules{stored.Site, set}, nil
}

// Confirmed returns the same rules with another ConfirmedAt, at no cost.
func (r Rules) Confirmed(at time.Time) Rules {
	if r.Set != nil {
		set := *r.Set
		set.ConfirmedAt = at
		r.Set = &set
	}
	return r
}
