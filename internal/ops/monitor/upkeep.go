package monitor

import (
	"context"
	"time"
)

const (
	// upkeepEvery bounds the time between two rounds of upkeep, whatever that between polls.
	upkeepEvery = 10 * time.Second
	// A switch that stays unconfirmed is tried again after as long as it has been so, up to lastConfirmPause.
	lastConfirmPause = time.Hour
)

// An upkeep does what a run that was cut short has left undone: to note its switch in the ledger, and to confirm it.
type upkeep struct {
	Watcher
	leaderLease
	// tries has an entry for each pipeline, in the config's order. During a round, only that pipeline's goroutine uses it.
	tries []confirmTries
}

// confirmTries are the times at which a confirm workflow was first and last started for a run's switch.
type confirmTries struct {
	run         string
	first, last time.Time
}

func (u *upkeep) round(ctx context.Context) {
	if mine, err := u.claim(ctx); !mine || err != nil {
		return
	}
	names := u.Site.Config.Names()
	// A store that cannot be read has its alert, so that is not logged each round.
	sideBySide(len(names), func(i int) { _ = u.tend(ctx, names[i], &u.tries[i]) })
}

func (u *upkeep) tend(ctx context.Context, name string, tries *confirmTries) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	p, err := u.Site.Config.Outline(name)
	if err != nil {
		return err
	}
	h, err := u.Site.Stores.Of(ctx, p)
	if err != nil {
		return err
	}
	if err := h.Glancing().Remember(ctx); err != nil {
		return err
	}
	left, err := u.Site.findUnconfirmed(ctx, p, h)
	if left == nil || !left.abandoned {
		return err
	}
	now := time.Now()
	if tries.run != left.Run {
		*tries = confirmTries{run: left.Run, first: now}
	} else if now.Sub(tries.last) < min(tries.last.Sub(tries.first), lastConfirmPause) {
		return nil
	}
	tries.last = now
	if err := u.Site.Temporal.StartConfirm(ctx, name); err != nil {
		u.Log.Warn("an unconfirmed version was not handed to the workers", "pipeline", name, "version", left.version, "error", err)
	}
	return nil
}
