package fallback

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"feeder/internal/kind/rule"
)

// Rules is a site's rules as the feed carries them.
type Rules struct {
	Site string
	// Set is nil where no rules apply.
	Set *rule.Set
}

type storedRules struct {
	Site        string        `json:"site"`
	NoneApply   bool          `json:"none_apply,omitempty"`
	Revision    int64         `json:"revision"`
	Reconciled  bool          `json:"reconciled"`
	ConfirmedAt time.Time     `json:"confirmed_at,omitzero"`
	Lag         time.Duration `json:"lag,omitempty"`
	Covers      time.Time     `json:"covers,omitzero"`
	Rules       []rule.Rule   `json:"rules"`
}

// Encode returns the form that is sent and saved. Equal rules give equal bytes.
// It leaves out boosts, for which the chain has no use.
func (r Rules) Encode() []byte {
	stored := storedRules{Site: r.Site, NoneApply: r.Set == nil}
	if r.Set != nil {
		stored.Revision, stored.Reconciled = r.Set.Revision, r.Set.Reconciled
		stored.ConfirmedAt, stored.Lag, stored.Covers = r.Set.ConfirmedAt, r.Set.Lag, r.Set.Covers
		for one := range r.Set.All() {
			if one.Action != rule.Boost {
				// All of a set is in force. Without its boosts, a group would look short.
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
	set.Revision, set.Reconciled = stored.Revision, stored.Reconciled
	set.ConfirmedAt, set.Lag, set.Covers = stored.ConfirmedAt, stored.Lag, stored.Covers
	return Rules{stored.Site, set}, nil
}

// Confirmed returns the same rules with another ConfirmedAt and Lag, at no cost.
func (r Rules) Confirmed(at time.Time, lag time.Duration) Rules {
	if r.Set != nil {
		set := *r.Set
		set.ConfirmedAt, set.Lag = at, lag
		r.Set = &set
	}
	return r
}

// takedowns returns the encoded rules' takedowns by id, each as its JSON.
func takedowns(encoded []byte) (map[string]string, error) {
	stored, err := unseal[storedRules](rulesKind, encoded)
	found := map[string]string{}
	for _, one := range stored.Rules {
		if one.IsTakedown() {
			text, _ := json.Marshal(one) // it has just been decoded
			found[one.ID] = string(text)
		}
	}
	return found, err
}
