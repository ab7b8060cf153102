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

// A courier keeps one receiver up to date. What that has been told is in the ledger, for whichever monitor comes next.
type courier struct {
	duty
	receiver *notify.Receiver
	log      *slog.Logger

	// told is the ledger's record as last read, with unsaved on top.
	told map[string]notify.Notice
	// unsaved has been delivered, and is not yet in the ledger.
	unsaved []notify.Notice
}

// deliver sends what has changed. Whatever fails is tried again at the next look.
func (c *courier) deliver(ctx context.Context, before, now round) {
	if now.ledger == nil {
		if err := c.catchUp(ctx); err != nil {
			c.log.Warn("cannot tell what the receiver has heard", "error", err)
			return
		}
	}
	for _, n := range changes(c.told, before, now) {
		if ctx.Err() != nil {
			return
		}
		// A slow look or receiver can outlast the lease.
		if mine, _ := c.claim(ctx); !mine {
			return
		}
		// Stopping between the delivery and its record would have the next monitor send it again.
		finishing := context.WithoutCancel(ctx)
		if err := c.receiver.Send(finishing, n); err != nil {
			c.log.Error("an alert was not delivered", "alert", n.Alert, "pipeline", n.Pipeline, "state", n.State, "error", err)
			if errors.Is(err, notify.ErrRefused) {
				continue
			}
			return
		}
		c.log.Info("sent an alert", "alert", n.Alert, "pipeline", n.Pipeline, "state", n.State)
		c.note(n)
		if now.ledger == nil {
			_ = c.save(finishing) // the next look tries again, and reports it
		}
	}
	if err := c.receiver.Remind(ctx, c.current(now)); err != nil && ctx.Err() == nil {
		c.log.Error("the firing alerts were not repeated", "error", err)
	}
}

// current returns what the receiver knows to be firing, in the latest words.
func (c *courier) current(now round) []notify.Notice {
	firing := maps.Clone(c.told)
	for _, n := range now.firing {
		if first, ok := firing[subject(n)]; ok {
			first.Message, first.Run = n.Message, n.Run
			firing[subject(n)] = first
		}
	}
	return slices.Collect(maps.Values(firing))
}

func (c *courier) note(n notify.Notice) {
	c.unsaved = append(c.unsaved, n)
	if n.State == notify.Firing {
		c.told[subject(n)] = n
	} else {
		delete(c.told, subject(n))
	}
}

func (c *courier) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	for ; len(c.unsaved) > 0; c.unsaved = c.unsaved[1:] {
		var err error
		if n := c.unsaved[0]; n.State == notify.Firing {
			err = ledger.SaveTold(ctx, c.ledger, subject(n), n)
		} else {
			err = c.ledger.ForgetTold(ctx, subject(n))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *courier) catchUp(ctx context.Context) error {
	if err := c.save(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	told, err := ledger.Told[notify.Notice](ctx, c.ledger)
	if err != nil {
		return err
	}
	clear(c.told)
	for _, n := range told {
		c.told[subject(n)] = n
	}
	return nil
}
