package rules

import (
	"context"

	"feeder/internal/rule"
)

// Read returns the rules as a Watcher would, once.
func (s *Store) Read(ctx context.Context) (*rule.Set, error) {
	w := newWatcher(nil, ctx.Done())
	w.refresh(ctx, &follower{store: s})
	return w.Current(), w.Err()
}
