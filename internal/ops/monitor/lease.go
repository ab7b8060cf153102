package monitor

import (
	"context"
	"time"

	"feeder/internal/fault"
	"feeder/internal/store/redis/ledger"
)

const (
	ledgerTimeout = 5 * time.Second
	// standInAfter is how many of its leases a monitor waits, without the ledger, before it does a duty that was another's.
	standInAfter = 6
)

// A duty is a job that one of a site's monitors does for all.
type duty struct {
	ledger *ledger.Ledger
	holder string
	ttl    time.Duration

	// elsewhere says that, as last heard, another monitor had it.
	elsewhere bool
	// cutOff is when the ledger began to fail.
	cutOff time.Time
}

// claim takes or renews the duty. Without the ledger its holder goes on, and in time so do
// the others, as the holder may have died with it: to hear twice is better than never.
func (d *duty) claim(ctx context.Context) (mine bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	turn, _, err := d.ledger.Acquire(ctx, d.holder, 0, d.ttl)
	if err == nil {
		d.elsewhere, d.cutOff = turn == 0, time.Time{}
		return !d.elsewhere, nil
	}
	if fault.KindOf(err) == fault.Refused {
		d.elsewhere = true // a newer monitor keeps this duty's records
		return false, err
	}
	if d.cutOff.IsZero() {
		d.cutOff = time.Now()
	}
	return !d.elsewhere || time.Since(d.cutOff) > standInAfter*d.ttl, err
}

// resign lets another monitor take over at once.
func (d *duty) resign(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = d.ledger.Release(ctx, d.holder) // or else it expires
}
