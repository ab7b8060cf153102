package monitor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"feeder/internal/ops/notify"
	"feeder/internal/store/redis/ledger"
)

// A notifier keeps one receiver up to date. What that has been told is in the ledger, for whichever monitor comes next.
type notifier struct {
	leaderLease
	receiver *notify.Receiver
	log      *slog.Logger

	// told is the ledger's record as last read, with unsaved on top.
	told map[string]notify.Notice
	// unsaved has been delivered, and is not yet in the ledger.
	unsaved []notify.Notice
}

// deliver sends what has changed. Whatever fails is tried again at the next poll.
func (nf *notifier) deliver(ctx context.Context, before, now round) {
	if now.ledger == nil {
		if err := nf.catchUp(ctx); err != nil {
			nf.log.Warn("cannot tell what the receiver has heard", "error", err)
			return
		}
	}
	for _, n := range changes(nf.told, before, now) {
		if ctx.Err() != nil {
			return
		}
		// A slow poll or receiver can outlast the lease.
		if mine, _ := nf.claim(ctx); !mine {
			return
		}
		// Stopping between the delivery and its record would have the next monitor send it again.
		finishing := context.WithoutCancel(ctx)
		if err := nf.receiver.Send(finishing, n); err != nil {
			nf.log.Error("an alert was not delivered", "alert", n.Alert, "pipeline", n.Pipeline, "state", n.State, "error", err)
			if errors.Is(err, notify.ErrRefused) {
				continue
			}
			return
		}
		nf.log.Info("sent an alert", "alert", n.Alert, "pipeline", n.Pipeline, "state", n.State)
		nf.note(n)
		if now.ledger == nil {
			_ = nf.save(finishing) // the next poll tries again, and reports it
		}
	}
	if err := nf.receiver.Remind(ctx, nf.current(now)); err != nil && ctx.Err() == nil {
		nf.log.Error("the firing alerts were not repeated", "error", err)
	}
}

// current returns what the receiver knows to be firing, in the latest words.
func (nf *notifier) current(now round) []notify.Notice {
	firing := maps.Clone(nf.told)
	for _, n := range now.firing {
		if first, ok := firing[subject(n)]; ok {
			first.Message, first.Run = n.Message, n.Run
			firing[subject(n)] = first
		}
	}
	return slices.Collect(maps.Values(firing))
}

func (nf *notifier) note(n notify.Notice) {
	nf.unsaved = append(nf.unsaved, n)
	if n.State == notify.Firing {
		nf.told[subject(n)] = n
	} else {
		delete(nf.told, subject(n))
	}
}

func (nf *notifier) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	for ; len(nf.unsaved) > 0; nf.unsaved = nf.unsaved[1:] {
		var err error
		if n := nf.unsaved[0]; n.State == notify.Firing {
			err = ledger.SaveTold(ctx, nf.ledger, subject(n), n)
		} else {
			err = nf.ledger.ForgetTold(ctx, subject(n))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (nf *notifier) catchUp(ctx context.Context) error {
	if err := nf.save(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	told, err := ledger.Told[notify.Notice](ctx, nf.ledger)
	if err != nil {
		return err
	}
	clear(nf.told)
	for _, n := range told {
		nf.told[subject(n)] = n
	}
	return nil
}
