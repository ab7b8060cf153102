package catalog

import "time"

// Memory is what is kept, apart from the store, of a catalog's last final switch.
// It tells a store that has gone back in time, and stands in for the live version there.
type Memory struct {
	Live   Version `json:"live"`
	Paused bool    `json:"paused,omitempty"`
	// ChosenAt is no earlier than any publish or rollback that is remembered.
	ChosenAt time.Time `json:"chosen_at"`
	// Outline says that it comes from the copy outside Redis, which has no keys or ids.
	Outline bool `json:"outline,omitempty"`
}

// Outlined returns a copy of m without what it quotes of the data.
func (m *Memory) Outlined() *Memory {
	outline := *m
	outline.Outline = true
	review := &outline.Live.Review
	review.Profile.Probes, review.Profile.Items, review.Failed = nil, nil, nil
	return &outline
}

// After reports whether m remembers a later switch than other. Either may be nil.
func (m *Memory) After(other *Memory) bool {
	return m != nil && (other == nil || m.ChosenAt.After(other.ChosenAt))
}

// ChosenAt returns when a publish or a rollback chose the live version, or zero if nothing is live.
// A switch-back chooses nothing: it returns to the earlier choice, and to its time.
func (c *Catalog) ChosenAt() (at time.Time) {
	for _, v := range c.Versions {
		rolledBackFrom := c.RolledBackBy != "" || v.State == Withdrawn && v.Confirmed
		switch {
		case v.State == Live:
			at = latest(at, v.PublishedAt)
		case rolledBackFrom:
			at = latest(at, v.LeftAt)
		}
	}
	return at
}

// SwitchTime returns now, unless the clock that dated an earlier switch was ahead. Each switch is dated after the last.
func (c *Catalog) SwitchTime(now time.Time) time.Time {
	for _, v := range c.Versions {
		if last := latest(v.PublishedAt, v.LeftAt); !now.After(last) {
			now = last.Add(time.Microsecond)
		}
	}
	return now
}

// Behind reports whether the catalog has lost a switch that m, which may be nil, remembers. It must have been read after m.
// It goes by time and not by generation, as a wiped or restored store counts the same generations again.
func (c *Catalog) Behind(m *Memory) bool {
	if m == nil || c.ChosenAt().After(m.ChosenAt) {
		return false
	}
	live := c.Newest(Live)
	return live == nil || live.ID != m.Live.ID || m.Paused && !c.Paused
}

// Memory returns what to remember in place of m. That is m itself while the catalog is behind it, or may yet be switched back.
func (c *Catalog) Memory(m *Memory) *Memory {
	live := c.Newest(Live)
	if live == nil || c.Pending != nil || c.Behind(m) {
		return m
	}
	next := &Memory{Live: *live, Paused: c.Paused, ChosenAt: c.ChosenAt()}
	if m != nil {
		next.ChosenAt = latest(next.ChosenAt, m.ChosenAt)
	}
	return next
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
