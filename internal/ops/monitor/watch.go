package monitor

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"feeder/internal/featureapi"
	"feeder/internal/kafka/consumer"
	"feeder/internal/ops/notify"
)

// Watcher polls a site, probes it and tells the receivers. A site may have any number: each job is done by one at a time.
type Watcher struct {
	Site      *Site
	Receivers []*notify.Receiver
	// Serving, if set, is the deployed service, which probes then ask too.
	Serving *featureapi.Client
	Log     *slog.Logger
	// Delayed puts off the first poll and probe by one period, so that a worker can first do what is due.
	Delayed bool
}

// Run watches until ctx ends.
func (w Watcher) Run(ctx context.Context) error {
	site, err := w.Site.Stores.Ledger(ctx, "")
	if err != nil {
		return err
	}
	settings, holder := w.Site.Config.Monitor(), rand.Text()
	newLease := func(name string, every time.Duration) leaderLease {
		return leaderLease{ledger: site.LeaderLease(name), holder: holder, ttl: 3*every + notify.Timeout}
	}
	l := &leader{Watcher: w, leaderLease: newLease("look", settings.Every), logged: map[string]notify.Notice{}}
	leases := []*leaderLease{&l.leaderLease}
	for _, r := range w.Receivers {
		nf := &notifier{
			leaderLease: newLease("receiver/"+r.Name(), settings.Every), receiver: r,
			log: w.Log.With("receiver", r.Name()), told: map[string]notify.Notice{},
		}
		l.notifiers, leases = append(l.notifiers, nf), append(leases, &nf.leaderLease)
	}
	probing := newLease("probe", settings.ProbeEvery)

	var loops sync.WaitGroup
	loops.Go(func() { w.repeat(ctx, settings.Every, l.round, leases...) })
	loops.Go(func() {
		w.repeat(ctx, settings.ProbeEvery, func(ctx context.Context) { w.probeAll(ctx, &probing) }, &probing)
	})
	if w.Site.Temporal != nil {
		every := min(settings.Every, upkeepEvery)
		keeping := &upkeep{Watcher: w, leaderLease: newLease("upkeep", every), tries: make([]confirmTries, len(w.Site.Config.Names()))}
		loops.Go(func() { w.repeat(ctx, every, keeping.round, &keeping.leaderLease) })
	}
	loops.Wait()
	return nil
}

// repeat calls do each period until ctx ends, and then gives up the leases that do may have taken.
func (w Watcher) repeat(ctx context.Context, period time.Duration, do func(context.Context), leases ...*leaderLease) {
	if w.Delayed && !consumer.Pause(ctx, period) {
		return
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		do(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			for _, lease := range leases {
				lease.resign(ctx)
			}
			return
		}
	}
}

// A leader polls the site. While it has the lease, it keeps the counts that later polls compare with, and logs the alerts.
type leader struct {
	Watcher
	leaderLease
	notifiers []*notifier
	last      round
	logged    map[string]notify.Notice
}

func (l *leader) round(ctx context.Context) {
	leads, cutOff := l.claim(ctx)
	var active []*notifier
	for _, c := range l.notifiers {
		if mine, err := c.claim(ctx); mine {
			active, cutOff = append(active, c), cmp.Or(cutOff, err)
		}
	}
	if !leads && len(active) == 0 {
		l.last = round{}
		return
	}
	v := l.Site.poll(ctx, nil)
	if ctx.Err() != nil {
		return
	}
	v.ledger = cutOff
	if cutOff == nil && v.failed() {
		_, v.ledger = l.claim(ctx) // it may have gone during the poll
	}
	now := round{view: v, firing: l.Site.notices(v)}
	var sending sync.WaitGroup
	for _, c := range active {
		sending.Go(func() { c.deliver(ctx, l.last, now) })
	}
	if leads {
		l.record(ctx, now)
	}
	sending.Wait()
	l.last = now
}

func (l *leader) record(ctx context.Context, now round) {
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
		if p.history.known && p.history.changed {
			if err := p.ledger.SaveCounts(ctx, p.history.counts); err != nil {
				l.Log.Warn("the counts were not saved", "pipeline", p.Name, "error", err)
			}
		}
	}
}
