package rulestore

import (
	"context"

	"feeder/internal/kind/rule"
)

// Read returns the rules as a Watcher would, once.
func (s *Store) Read(ctx context.Context) (*rule.Set, error) {
	w := newWatcher(nil, ctx.Done())
	w.refresh(ctx, &follower{store: s})
	return w.Current(), w.Err()
}

// Seen is what a reader's Set would say of the store.
type Seen struct {
	Revision   int64
	Reconciled bool
}

func (d delta) seen() Seen { return Seen{d.meta.number("revision"), d.meta.number("reconciled") != 0} }

// Verify reads and decodes every rule as a Watcher does, but keeps none. After each page it tells progress how many it has read.
func (s *Store) Verify(ctx context.Context, progress func(done int)) (Seen, error) {
	advance := counting(progress)
	d, err := s.scan(ctx, 0, func(page []keyed) error {
		advance(len(page))
		return decodable(page)
	})
	return d.seen(), err
}

// Probe is Verify for the first page only, so it takes one call whatever the number of rules.
func (s *Store) Probe(ctx context.Context) (Seen, error) {
	d, page, _, err := s.page(ctx, 0)
	if err != nil {
		return Seen{}, err
	}
	return d.seen(), decodable(page)
}

func decodable(page []keyed) error {
	for _, k := range page {
		if _, err := k.Entry.rule(k.ID); err != nil {
			return err
		}
	}
	return nil
}
