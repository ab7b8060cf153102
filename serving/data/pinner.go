package data

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// pinAge is how long one read of a live pointer serves, which bounds how often it is read.
	pinAge = 20 * time.Millisecond
	// A pipeline that no request has used for idleAfter takes a new version at once: there is no load to soften.
	idleAfter = 500 * time.Millisecond
	// keptVersions is how many versions stay at hand for requests that were pinned elsewhere.
	keptVersions = 4
)

// pinner follows one pipeline's live version. Requests share its reads, and go on using
// the old version while a new one is warmed.
type pinner struct {
	base context.Context
	read func(context.Context) (*Version, error)
	warm func(ctx context.Context, from, to *Version)
	// warmWait is how long requests wait for a warm-up, in the hope that it is a short one.
	readTimeout, warmTimeout, warmWait time.Duration

	mu      sync.Mutex
	current *Version
	// err is that of the last read.
	err         error
	asked, used time.Time
	flight      *flight
	recent      []*Version
}

// flight is one read of the pointer, and the warm-up that may follow.
type flight struct {
	// settled is closed when there is no more reason to wait.
	settled chan struct{}
	cancel  context.CancelFunc
	// abandoned says that an unpin has cut it short, so that it has no answer.
	abandoned bool
}

func (p *pinner) pin(ctx context.Context, traffic bool) (*Version, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for f := p.refresh(traffic); f != nil; f = p.refresh(traffic) {
		p.mu.Unlock()
		select {
		case <-f.settled:
		case <-ctx.Done():
		}
		p.mu.Lock()
		if !f.abandoned || ctx.Err() != nil {
			break
		}
	}
	if p.current != nil {
		return p.current, nil
	}
	return nil, cmp.Or(p.err, context.DeadlineExceeded)
}

func (p *pinner) fresh() *Version {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refresh(true) != nil {
		return nil
	}
	return p.current
}

// refresh returns the flight to wait for, if any.
func (p *pinner) refresh(traffic bool) *flight {
	now := time.Now()
	busy := now.Sub(p.used) < idleAfter
	if traffic {
		p.used = now
	}
	if p.flight == nil && now.Sub(p.asked) >= pinAge {
		ctx, cancel := context.WithCancel(p.base)
		p.asked, p.flight = now, &flight{settled: make(chan struct{}), cancel: cancel}
		go p.fly(ctx, p.flight, p.current, busy)
	}
	// Nobody waits for a store that failed the last time, while there is a version to go on with.
	if p.err != nil && p.current != nil {
		return nil
	}
	return p.flight
}

func (p *pinner) fly(ctx context.Context, f *flight, old *Version, busy bool) {
	settle := sync.OnceFunc(func() { close(f.settled) })
	defer settle()
	defer f.cancel()

	reading, cancel := context.WithTimeout(ctx, p.readTimeout)
	live, err := p.read(reading)
	cancel()
	if err == nil {
		live = p.remember(live)
		if old != nil && live.ID != old.ID && busy {
			warming, cancel := context.WithTimeout(ctx, p.warmTimeout)
			defer cancel()
			defer time.AfterFunc(p.warmWait, settle).Stop()
			p.warm(warming, old, live)
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flight != f {
		return
	}
	p.flight, p.err = nil, err
	if err == nil || NothingLive(err) {
		p.current = live
	}
}

func (p *pinner) unpin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flight != nil {
		p.flight.abandoned = true
		p.flight.cancel()
	}
	p.flight, p.err, p.asked, p.used = nil, nil, time.Time{}, time.Time{}
}

// catchUp returns once the version is in use, or the pointer has been read again and what it named has been warmed.
func (p *pinner) catchUp(ctx context.Context, id string) {
	ticker := time.NewTicker(pinAge)
	defer ticker.Stop()
	for began := time.Now(); ctx.Err() == nil; <-ticker.C {
		p.mu.Lock()
		done := p.current == nil || p.current.ID == id || p.flight == nil && p.asked.After(began)
		p.refresh(false)
		p.mu.Unlock()
		if done {
			return
		}
	}
}

func (p *pinner) last() *Version {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// remember returns the one Version that stands for v's id.
func (p *pinner) remember(v *Version) *Version {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.find(v.ID); known != nil {
		return known
	}
	p.recent = slices.Insert(p.recent[:min(len(p.recent), keptVersions-1)], 0, v)
	return v
}

func (p *pinner) recall(id string) *Version {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.find(id)
}

func (p *pinner) find(id string) *Version {
	if i := slices.IndexFunc(p.recent, func(v *Version) bool { return v.ID == id }); i >= 0 {
		return p.recent[i]
	}
	return nil
}
