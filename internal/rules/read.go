package rules

import (
	"context"
)

// Read returns the rules as a Watcher would, once.
func (s *Store) Read(ctx context.Context) (*Set, error) {
	w := &Watcher{}
	w.view.Store(&view{changed: make(chan struct{})})
	w.refresh(ctx, &follower{store: s})
	return w.Current(), w.Err()
}
