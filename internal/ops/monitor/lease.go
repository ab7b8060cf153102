package monitor

import (
	"context"
	"time"

	"feeder/internal/fault"
	"feeder/internal/store/redis/ledger"
)

const (
	ledgerTimeout = 5 * time.Second
	// standInAfter is how many of its leases a monitor waits, without the ledger, before it does a job that was another's.
	standInAfter = 6
)

// A leaderLease chooses the one of a site's monitors that does a job for all.
type leaderLease struct {
	ledger *ledger.Ledger
	holder string
	ttl    time.Duration

	// elsewhere says that, as last heard, another monitor had it.
	elsewhere bool
	// cutOff is when the ledger began to fail.
	cutOff time.Time
}

// claim takes or renews the lease. Without the ledger its holder goes on, and in time so do
// the others, as the holder may have died with it: to hear twice is better than never.
func (l *leaderLease) claim(ctx context.Context) (mine bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	turn, _, err := l.ledger.Acquire(ctx, l.holder, 0, l.ttl)
	if err == nil {
		l.elsewhere, l.cutOff = turn == 0, time.Time{}
		return !l.elsewhere, nil
	}
	if fault.KindOf(err) == fault.Refused {
		l.elsewhere = true // a newer monitor keeps this job's records
		return false, err
	}
	if l.cutOff.IsZero() {
		l.cutOff = time.Now()
	}
	return !l.elsewhere || time.Since(l.cutOff) > standInAfter*l.ttl, err
}

// resign lets another monitor take over at once.
func (l *leaderLease) resign(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.ledger.Release(ctx, l.holder) // or else it expires
}
