package rulestore

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"feeder/internal/kind/rule"
)

const (
	// After a write the saver rests restPerWork times as long as that took, and at least leastRest.
	restPerWork = 9
	leastRest   = 100 * time.Millisecond
	// touchEvery is how often a file whose rules are unchanged gets a new time of confirmation.
	touchEvery = time.Minute
)

// WatchSaved is Watch with a file that outlasts the process. If the file holds this store's rules, Current has them
// at once, and the watcher goes on as the one that saved them would have. Trouble with the file is only logged.
// Wait for Done before exiting. Several processes may share a path.
func WatchSaved(ctx context.Context, s *Store, poll time.Duration, path string, log *slog.Logger) *Watcher {
	f, done := &follower{store: s}, make(chan struct{})
	var first *rule.Set
	if c, err := loadCheckpoint(path, s.keys[metaKey]); err == nil {
		first = f.restore(c)
	} else if !errors.Is(err, fs.ErrNotExist) {
		log.WarnContext(ctx, "ignoring the saved rules", "pipeline", s.name, "path", path, "error", err)
	}
	w := newWatcher(first, done)
	w.start(ctx, f, poll)
	file := &saver{watcher: w, follower: f, path: path, log: log}
	go func() {
		defer close(done)
		file.run(ctx)
	}()
	return w
}

// saver writes the file, apart from the watcher, so that a slow disk delays no takedown.
type saver struct {
	watcher  *Watcher
	follower *follower
	path     string
	log      *slog.Logger
	// written is the readAt of the last view that was saved.
	written time.Time
	failing bool
}

func (s *saver) run(ctx context.Context) {
	defer s.save(ctx)
	for ctx.Err() == nil {
		v, began, wait := s.watcher.view.Load(), time.Now(), touchEvery
		if !s.save(ctx) {
			wait = retryPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(leastRest, restPerWork*time.Since(began))):
		}
		select {
		case <-ctx.Done():
		case <-v.changed:
		case <-time.After(wait):
		}
	}
}

// save reports whether the file has all that the watcher has read.
func (s *saver) save(ctx context.Context) bool {
	v := s.watcher.view.Load()
	if v.readAt.Equal(s.written) {
		return true
	}
	// Another process has read the store since. A time in the future is that of a clock which was wrong.
	if h, err := readHeading(s.path); err == nil && h.ReadAt.After(v.readAt) && h.ReadAt.Before(time.Now()) {
		return false
	}
	err := s.follower.checkpoint(v).replace(s.path)
	if err == nil {
		s.written = v.readAt
	} else if !s.failing {
		s.log.WarnContext(ctx, "cannot save the rules, so after a restart this server may not answer until Redis does (see: serving.state)",
			"pipeline", s.follower.store.name, "path", s.path, "error", err)
	}
	s.failing = err != nil
	return err == nil
}

// checkpoint copies the follower's state, which is that of the view or later.
func (f *follower) checkpoint(v *view) checkpoint {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := checkpoint{lines: make([]line, 0, len(f.saved)), heading: heading{
		Format: fileFormat, Store: f.store.keys[metaKey], ReadAt: v.readAt, ConfirmedAt: v.set.ConfirmedAt, Lag: v.set.Lag,
		Covers: v.set.Covers, Epoch: f.epoch, Revision: f.revision, Reconciled: f.reconciled, CaughtUp: f.caughtUp, Diverged: f.diverged,
	}}
	if f.diverged {
		c.Revision = v.set.Revision
	}
	for id, saved := range f.saved {
		c.lines = append(c.lines, line{id, saved.entry, saved.rule})
	}
	return c
}

// restore gives a new follower a saved state, and returns its set.
func (f *follower) restore(c checkpoint) *rule.Set {
	f.saved, f.weights = make(map[string]savedRule, len(c.lines)), map[string]int64{}
	f.reconciled, f.diverged = c.Reconciled, c.Diverged
	f.caughtUp, f.lag, f.covers = c.CaughtUp, c.Lag, c.Covers
	for _, l := range c.lines {
		f.save(l.ID, savedRule{l.Entry, l.Rule})
		if l.Entry.isLive() && !c.Diverged {
			f.weights[l.ID] = l.Entry.weight()
		}
	}
	// Rules that had diverged do not tell what the store held, so the mirror stays empty and all is read again.
	if !c.Diverged {
		f.epoch, f.revision, f.digest = c.Epoch, c.Revision, f.savedDigest
	}
	set := f.Build()
	set.Revision, set.Reconciled = c.Revision, c.Reconciled != 0
	set.ConfirmedAt, set.Lag, set.Covers = c.ConfirmedAt, c.Lag, c.Covers
	return set
}
