package monitor

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"feeder/internal/featureapi"
	"feeder/internal/ops/notify"
)

// Watcher looks at a site, probes it and tells the receivers. A site may have any number: each job is done by one at a time.
type Watcher struct {
	Site      *Site
	Receivers []*notify.Receiver
	// Serving, if set, is the deployed service, which probes then ask too.
	Serving *featureapi.Client
	Log     *slog.Logger
	// Patient puts off the first look and probe by one period, so that a worker can first do what is due.
	Patient bool
}

// Start watches until stop is called or ctx ends.
func (w Watcher) Start(ctx context.Context) (stop func(), _ error) {
	site, err := w.Site.Stores.Ledger(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, name := range w.Site.Config.Names() {
		if _, err := w.Site.Stores.Ledger(ctx, name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	settings, holder := w.Site.Config.Monitor(), rand.Text()
	newDuty := func(name string, every time.Duration) duty {
		return duty{ledger: site.LeaderLease(name), holder: holder, ttl: 3*every + notify.Timeout}
	}
	l := &lookout{Watcher: w, duty: newDuty("look", settings.Every)}
	for _, r := range w.Receivers {
		l.couriers = append(l.couriers, &courier{
			duty: newDuty("receiver/"+r.Name(), settings.Every), receiver: r, log: w.Log.With("receiver", r.Name()), told: map[string]notify.Notice{},
		})
	}
	probing := newDuty("probe", settings.ProbeEvery)

	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() {
		if w.repeat(ctx, settings.Every, l.round) {
			l.resign(ctx)
			for _, c := range l.couriers {
				c.resign(ctx)
			}
		}
	})
	loops.Go(func() {
		if w.repeat(ctx, settings.ProbeEvery, func(ctx context.Context) { w.probeAll(ctx, &probing) }) {
			probing.resign(ctx)
		}
	})
	if w.Site.Temporal != nil {
		every := min(settings.Every, upkeepEvery)
		keeping := &upkeep{Watcher: w, duty: newDuty("upkeep", every), tries: map[string]*confirmTries{}}
		loops.Go(func() {
			if w.repeat(ctx, every, keeping.round) {
				keeping.resign(ctx)
			}
		})
	}
	return func() {
		cancel()
		loops.Wait()
	}, nil
}

// repeat calls do each period until ctx ends, and reports whether it ever did.
func (w Watcher) repeat(ctx context.Context, period time.Duration, do func(context.Context)) (did bool) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	if did = !w.Patient; did {
		do(ctx)
	}
	for {
		select {
		case <-ctx.Done():
			return did
		case <-ticker.C:
			did = true
			do(ctx)
		}
	}
}

// A lookout holds the duty to keep the counts that later looks compare with, and to log the alerts.
type lookout struct {
	Watcher
	duty
	couriers []*courier
	last     round
	logged   map[string]notify.Notice
}

func (l *lookout) round(ctx context.Context) {
	looks, cutOff := l.claim(ctx)
	var active []*courier
	for _, c := range l.couriers {
		if mine, err := c.claim(ctx); mine {
			active, cutOff = append(active, c), cmp.Or(cutOff, err)
		}
	}
	if !looks && len(active) == 0 {
		l.last = round{}
		return
	}
	v := l.Site.look(ctx, nil)
	if ctx.Err() != nil {
		return
	}
	v.ledger = cutOff
	if cutOff == nil && v.failed() {
		_, v.ledger = l.claim(ctx) // it may have gone during the look
	}
	now := round{view: v, firing: l.Site.notices(v)}
	var sending sync.WaitGroup
	for _, c := range active {
		sending.Go(func() { c.deliver(ctx, l.last, now) })
	}
	if looks {
		l.record(ctx, now)
	}
	sending.Wait()
	l.last = now
}

func (l *lookout) record(ctx context.Context, now round) {
	if l.logged == nil {
		l.logged = map[string]notify.Notice{}
	}
	for _, n := range changes(l.logged, l.last, now) {
		if n.State == notify.Firing {
			l.logged[subject(n)] = n
			l.Log.Warn("an alert fires", "alert", n.Alert, "pipeline", n.Pipeline, "message", n.Message, "runbook", n.Runbook)
		} else {
			delete(l.logged, subject(n))
			l.Log.Info("an alert has ended", "alert", n.Alert, "pipeline", n.Pipeline)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	for _, p := range now.pipelines {
		if p.past.known && p.past.changed {
			if err := p.ledger.SaveCounts(ctx, p.past.counts); err != nil {
				l.Log.Warn("the counts were not saved", "pipeline", p.Name, "error", err)
			}
		}
	}
}
