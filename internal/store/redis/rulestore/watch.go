package rulestore

import (
	"context"
	"sync/atomic"
	"time"

	"feeder/internal/kind/rule"
)

const (
	// retryPause is the longest that a watcher waits after a failed read.
	retryPause = time.Second
	// pageTimeout is when a watcher gives up a silent connection. The client's own timeout and retries come to 20 s.
	pageTimeout = 2 * time.Second
)

// Watcher holds a store's current rules for a reader. It is safe for concurrent use.
type Watcher struct {
	view atomic.Pointer[view]
	done <-chan struct{}
}

type view struct {
	set *rule.Set
	// readAt is when the last read began that succeeded. It is zero for a set that is only from a file.
	readAt  time.Time
	err     error
	changed chan struct{}
}

// Watch follows a store until ctx ends: when it is notified, and also every poll, which defaults to a second.
// It does not wait for the first read.
func Watch(ctx context.Context, s *Store, poll time.Duration) *Watcher {
	w := newWatcher(nil, ctx.Done())
	w.start(ctx, &follower{store: s}, poll)
	return w
}

func newWatcher(first *rule.Set, done <-chan struct{}) *Watcher {
	w := &Watcher{done: done}
	w.view.Store(&view{set: first, changed: make(chan struct{})})
	return w
}

func (w *Watcher) start(ctx context.Context, f *follower, poll time.Duration) {
	if poll <= 0 {
		poll = time.Second
	}
	f.store = new(*f.store)
	f.store.timeout = pageTimeout
	wake := make(chan struct{}, 1)
	go listen(ctx, f.store, wake)
	go w.follow(ctx, f, poll, wake)
}

// Done returns a channel that is closed once the watcher's context has ended, and its file, if any, has been written.
func (w *Watcher) Done() <-chan struct{} { return w.done }

// Current returns nil until the rules have been read once, from the store or a file, and never again.
func (w *Watcher) Current() *rule.Set { return w.view.Load().set }

// Changed returns a channel that is closed when Current next has other rules or another Revision, and after the first read.
// Take it before calling Current, and take a new one each time.
func (w *Watcher) Changed() <-chan struct{} { return w.view.Load().changed }

// Err returns why the last read failed, or nil if it did not.
func (w *Watcher) Err() error { return w.view.Load().err }

// listen also wakes the watcher on each new subscription, as a notice may have been missed before it.
func listen(ctx context.Context, s *Store, wake chan<- struct{}) {
	notices, stop := s.client.Subscribe(ctx, s.keys[metaKey])
	defer func() { _ = stop() }()
	for {
		select {
		case <-ctx.Done():
			return
		case _, open := <-notices:
			if !open {
				return
			}
		}
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) follow(ctx context.Context, f *follower, poll time.Duration, wake <-chan struct{}) {
	for {
		pause := poll
		w.refresh(ctx, f)
		if w.Err() != nil {
			pause = min(poll, retryPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(pause):
		}
	}
}

func (w *Watcher) refresh(ctx context.Context, f *follower) {
	last, began := w.view.Load(), time.Now()
	if err := f.sync(ctx); err != nil {
		w.view.Store(&view{set: last.set, readAt: last.readAt, err: err, changed: last.changed})
		return
	}
	set := f.Build()
	set.Revision, set.Reconciled = f.revision, f.reconciled != 0
	set.ConfirmedAt, set.Lag, set.Covers = began, f.lag, f.covers
	if f.diverged {
		set.Revision, set.ConfirmedAt = last.set.Revision, last.set.ConfirmedAt
	}
	if !last.readAt.IsZero() && !f.changed && set.Revision == last.set.Revision && set.Reconciled == last.set.Reconciled {
		w.view.Store(&view{set: set, readAt: began, changed: last.changed})
		return
	}
	f.changed = false
	w.view.Store(&view{set: set, readAt: began, changed: make(chan struct{})})
	close(last.changed)
}
