package stores

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/rulestore"
)

// A recollection is what is kept of a store, in the ledger and by the witness.
type recollection[T any] interface {
	*T
	// After may be called on nil, and with nil.
	After(other *T) bool
	Outlined() *T
}

// Remember notes in the ledger, and tells the witness, what the store has published, unless the store is behind what either has.
// It may be called at any time, by anyone. A tags pipeline's cursor is such a note already.
// If the witness does not answer, it fails, but only after it has made the note in the ledger.
func (h Pipeline) Remember(ctx context.Context) error {
	switch {
	case h.Versions != nil:
		return remember(ctx, h, func(m *catalog.Memory) (*catalog.Memory, error) {
			c, err := h.Versions.Catalog(ctx)
			return c.Memory(m), err
		})
	case h.Rules != nil:
		return remember(ctx, h, func(m *RulesMemory) (*RulesMemory, error) {
			state, err := h.Rules.State(ctx)
			if err != nil || state.Reconciled == nil || m.lostBy(state) {
				return m, err
			}
			return &RulesMemory{Rules: state.Rules, Reconciled: state.Reconciled.At, AsOf: state.Reconciled.AsOf}, nil
		})
	}
	return nil
}

func remember[T any, M recollection[T]](ctx context.Context, h Pipeline, next func(*T) (*T, error)) error {
	witnessed, silence := askWitness[T](ctx, h)
	var latest M
	err := ledger.Remember(ctx, h.Ledger, h.target, func(m *T) (_ *T, err error) {
		if M(witnessed).After(m) {
			m = witnessed
		}
		latest, err = next(m)
		return latest, err
	})
	if err == nil && h.witness != nil && silence == nil && latest.After(witnessed) {
		silence = tellWitness(ctx, h, latest.Outlined())
	}
	return cmp.Or(err, h.unlessGlancing(silence))
}

// recall returns the later of the ledger's memory and the witness's, or nil.
func recall[T any, M recollection[T]](ctx context.Context, h Pipeline) (*T, error) {
	witnessed, err := askWitness[T](ctx, h)
	if h.unlessGlancing(err) != nil {
		return nil, err
	}
	m, err := ledger.Recall[T](ctx, h.Ledger, h.target)
	if M(witnessed).After(m) {
		m = witnessed
	}
	return m, err
}

// HasPublished reports whether the ledger remembers a version in the target.
func (h Pipeline) HasPublished(ctx context.Context) (bool, error) {
	memory, err := ledger.Recall[catalog.Memory](ctx, h.Ledger, h.target)
	return memory != nil, err
}

// Standing is a catalog, as it stands beside what the ledger remembers.
type Standing struct {
	catalog.Catalog
	// Lost is what the ledger remembers, if the store is behind that, and otherwise nil.
	Lost *catalog.Memory
}

// Baseline returns the version that a candidate is checked against, or nil: the last that was live.
func (s *Standing) Baseline() *catalog.Version {
	if s.Lost != nil {
		return &s.Lost.Live
	}
	return s.Newest(catalog.Live)
}

// Refillable reports whether Redis is empty, ledger and all, and has lost no rollback. It may have been wiped
// or replaced on purpose, and serves nothing wrong. So a version that passes its checks against Baseline needs no approval.
func (s *Standing) Refillable() bool {
	return s.Lost != nil && s.Lost.Outline && !s.Lost.Paused && s.Newest(catalog.Live) == nil
}

// Expected says what the ledger remembers of a store that is behind it.
func (s *Standing) Expected() string {
	expected := fmt.Sprintf("version %s live, with %s", s.Lost.Live.ID, checks.Rows(s.Lost.Live.Review.Profile.Rows))
	if s.Lost.Paused {
		expected += ", after a rollback"
	}
	return expected
}

// Found says what that store has instead.
func (s *Standing) Found() string {
	switch live := s.Newest(catalog.Live); {
	case live == nil:
		return "nothing live"
	case live.ID == s.Lost.Live.ID:
		return "no record of the rollback"
	default:
		return "version " + live.ID
	}
}

// Standing reads the memory and then the catalog, so that a switch between the two is no loss.
func (h Pipeline) Standing(ctx context.Context) (*Standing, error) {
	memory, err := recall[catalog.Memory](ctx, h)
	if err != nil {
		return nil, err
	}
	c, err := h.Versions.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	if !c.Behind(memory) {
		memory = nil
	}
	return &Standing{Catalog: c, Lost: memory}, nil
}

// Behind reports whether the store of versions is known to be behind the witness or the ledger.
// It waits only briefly for the ledger, so that a rollback can ask while that is down.
func (h Pipeline) Behind(ctx context.Context) (bool, error) {
	witnessed, err := askWitness[catalog.Memory](ctx, h)
	if err != nil {
		return false, err
	}
	brief, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	memory, err := ledger.Recall[catalog.Memory](brief, h.Ledger, h.target)
	if err != nil || witnessed.After(memory) {
		memory = witnessed
	}
	c, err := h.Versions.Catalog(ctx)
	return c.Behind(memory), err
}

// RulesMemory is what the ledger keeps of a store of rules.
type RulesMemory struct {
	Rules int64 `json:"rules"`
	// Reconciled is when the last snapshot was applied, and AsOf the time that it stated.
	Reconciled time.Time `json:"reconciled"`
	AsOf       time.Time `json:"as_of,omitzero"`
}

// After reports whether m remembers a later reconcile than other. Either may be nil.
func (m *RulesMemory) After(other *RulesMemory) bool {
	return m != nil && (other == nil || m.Reconciled.After(other.Reconciled))
}

// Outlined returns m, which quotes no rule.
func (m *RulesMemory) Outlined() *RulesMemory { return m }

// lostBy may be called on nil. Lost changes from the topic do not count, as the store loses its offsets with them, and they are read again.
func (m *RulesMemory) lostBy(state rulestore.State) bool {
	return m != nil && (state.Reconciled == nil || state.Reconciled.At.Before(m.Reconciled))
}

// LostRules returns what the ledger remembers of the rules, if their store is behind that, and otherwise nil.
func (h Pipeline) LostRules(ctx context.Context) (*RulesMemory, error) {
	memory, err := recall[RulesMemory](ctx, h)
	if err != nil || memory == nil {
		return nil, err
	}
	state, err := h.Rules.State(ctx)
	if err != nil || !memory.lostBy(state) {
		return nil, err
	}
	return memory, nil
}
