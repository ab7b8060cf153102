package pumpkin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/spec"
	"feeder/serving/fallback"
)

// doubtRefreshes is for how many refreshes the pumpkin refuses lists that are too short for no reason that it can see.
const doubtRefreshes = 300

// offerLists takes a replica's lists unless they are older than those held, or look like an accident. It reports whether it did.
func (p *pumpkin) offerLists(next *fallback.Lists, encoded []byte) (taken bool, err error) {
	p.listsMu.Lock()
	defer p.listsMu.Unlock()
	last := p.lists.Load()
	// Lists from a clock that was wrong must not stay for good.
	taken = last == nil || next.MadeAt.After(last.MadeAt) || time.Until(last.MadeAt) > skew && !next.MadeAt.Equal(last.MadeAt)
	if taken {
		if err := p.vet(last, next); err != nil {
			return false, err
		}
		p.lists.Store(next)
		p.listsUnsaved, p.doubtedSince = encoded, time.Time{}
	}
	return taken, p.saveLists()
}

func (p *pumpkin) saveLists() error {
	if p.listsUnsaved == nil {
		return nil
	}
	err := p.save(listsPart, p.listsUnsaved)
	if err == nil {
		p.listsUnsaved = nil
	}
	return err
}

// vet refuses lists that may come from a replica whose stores have lost their data.
func (p *pumpkin) vet(last, next *fallback.Lists) error {
	if last == nil || p.republished(last, next) {
		return nil
	}
	if next.Len() == 0 && last.Len() > 0 {
		return errors.New("the lists are empty, and no new version accounts for that (see: feeder status)")
	}
	err := p.worse(last, next)
	if err == nil {
		return nil
	}
	if p.doubtedSince.IsZero() {
		p.doubtedSince = time.Now()
	}
	if until := p.doubtedSince.Add(doubtRefreshes * p.Pumpkin.Refresh); time.Now().Before(until) {
		return fmt.Errorf("the lists fail the check that the last ones pass, so they wait until %s: %w", until.UTC().Format(time.RFC3339), err)
	}
	return nil
}

// republished reports whether next comes from other versions than last, and has lost no pipeline that the
// config still has. Such lists have passed their pipelines' checks, or been approved, and are right however short.
func (p *pumpkin) republished(last, next *fallback.Lists) bool {
	for name := range last.Versions {
		removed := p.described && !slices.Contains(p.pipelines, name)
		if next.Versions[name] == "" && !removed {
			return false
		}
	}
	return !maps.Equal(last.Versions, next.Versions)
}

// worse returns the check that next fails and last passes. Both are also tried without the fixed list, which would hide a gap.
func (p *pumpkin) worse(last, next *fallback.Lists) error {
	var rules *rule.Set
	if held := p.rules.Load(); held != nil {
		rules = held.Set
	}
	for _, fixed := range [][]spec.FixedItem{nil, p.Pumpkin.Fixed} {
		if err := p.check(next, fixed, rules); err != nil && p.check(last, fixed, rules) == nil {
			return err
		}
	}
	return nil
}
