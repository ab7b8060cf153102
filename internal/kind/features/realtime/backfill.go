package realtime

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
	"feeder/internal/run/receipt"
)

const (
	// checkEvery bounds how long a loss of writes goes unnoticed, and so how much is read again after a crash.
	checkEvery = 2 * time.Second
	// A backfill reads firstMessages at first, and then as many as make about backfillBytes.
	firstMessages = 64
	backfillBytes = 2 << 20
)

// A backfill is the messages before a partition's head that some columns lack.
type backfill struct {
	// lagging has, for each such column, the first offset that it lacks. It has all from until on.
	lagging map[string]int64
	until   int64
	// reached is the latest event time before the least of those offsets.
	reached time.Time
}

// backfillFrom returns what a mark lacks of a plan. A column that it does not know starts at the cut.
func (p *partition) backfillFrom(ctx context.Context, plan *plan, mark features.Mark) (backfill, error) {
	b := backfill{lagging: map[string]int64{}, until: p.head, reached: mark.Newest}
	var cut int64
	if !plan.within(slices.Collect(maps.Keys(mark.Offsets))) {
		claim, err := p.claim(ctx)
		if err != nil {
			return b, err
		}
		read := features.Progress{Offset: max(p.head, claim.Oldest), Columns: p.plan.columns, Newest: p.newest, Gap: p.gap}
		if err := p.checkRetention(ctx, plan, claim, read); err != nil {
			return b, err
		}
		if cut, err = p.firstOffset(ctx, plan, claim); err != nil {
			return b, err
		}
		b.reached = time.Time{}
	}
	for _, column := range plan.columns {
		offset, known := mark.Offsets[column]
		if !known {
			offset = cut
		}
		if offset < p.head {
			b.lagging[column] = offset
		}
	}
	return b, nil
}

// next returns the offset to read from, and false if nothing is left.
func (b backfill) next() (int64, bool) {
	if len(b.lagging) == 0 {
		return 0, false
	}
	return slices.Min(slices.Collect(maps.Values(b.lagging))), true
}

// advance notes that the messages from the last offset that next returned up to the given one are applied.
func (b *backfill) advance(to int64, newest time.Time) {
	b.reached = later(b.reached, newest)
	for column, offset := range b.lagging {
		b.lagging[column] = max(offset, to)
	}
	if to >= b.until {
		b.lagging = nil
	}
}

func (b backfill) lags(v *view) bool {
	return slices.ContainsFunc(v.columns(), func(column string) bool {
		_, lagging := b.lagging[column]
		return lagging
	})
}

func (p *partition) claim(ctx context.Context) (kafka.Claim, error) {
	extents, err := p.Topic.Client.Extents(ctx, p.Topic.Name)
	if err != nil {
		return kafka.Claim{}, err
	}
	i := slices.IndexFunc(extents, func(e kafka.Extent) bool { return e.Partition == p.number })
	if i < 0 {
		return kafka.Claim{}, fmt.Errorf("%w: %s is gone", consumer.ErrRestart, p.part)
	}
	return kafka.Claim{Extent: extents[i]}, nil
}

// keepUp stores marks and works off backfills, also while no message comes. It returns when ctx ends or on an error.
func (p *partition) keepUp(ctx context.Context) error {
	defer consumer.Note(context.WithoutCancel(ctx), p.leave)
	for limit, checked := firstMessages, time.Now(); ; {
		var busy bool
		err := consumer.Persist(ctx, func() (err error) {
			busy, err = p.fill(ctx, &limit)
			return err
		})
		if err != nil {
			return err
		}
		if busy && time.Since(checked) < checkEvery {
			continue
		}
		if !consumer.Pause(ctx, checkEvery-time.Since(checked)) {
			return ctx.Err()
		}
		checked = time.Now()
		// A store that is down is looked at again the next time.
		if err := p.check(ctx); consumer.EndsStay(err) {
			return err
		}
	}
}

// leave spares the partition's next owner reading again what came after the last mark.
func (p *partition) leave(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.setMark(ctx, p.trail, p.mark())
}

// check notices new columns and lost writes, the progress among them.
func (p *partition) check(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.follow(ctx); err != nil {
		return err
	}
	if err := p.checkpoint(ctx); err != nil {
		return err
	}
	all, err := p.Store.Progress(ctx)
	if progress := p.progress(); err == nil && !samePlace(all[p.part], progress) {
		err = p.Store.SaveProgress(ctx, p.part, progress)
	}
	return err
}

func samePlace(a, b features.Progress) bool {
	return a.Epoch == b.Epoch && a.Offset == b.Offset && a.Head == b.Head && a.Behind == b.Behind && slices.Equal(a.Columns, b.Columns)
}

// fill applies up to limit messages of the backfill, if there is one, and sets the limit for the next call.
func (p *partition) fill(ctx context.Context, limit *int) (busy bool, _ error) {
	p.mu.Lock()
	from, busy := p.next()
	p.mu.Unlock()
	if !busy {
		return false, nil
	}
	messages, err := p.Topic.Client.Peek(ctx, p.Topic.Name, p.number, from, min(*limit, p.batchMessages()))
	if err != nil {
		return true, err
	}
	if len(messages) == 0 || messages[0].Offset > from {
		if err := p.retains(ctx, from); err != nil {
			return true, err
		}
	}
	bytes := 1
	for _, m := range messages {
		bytes += len(m.Value)
	}
	*limit = min(max(len(messages)*backfillBytes/bytes, 1), writeEvents)
	return true, p.applyOlder(ctx, from, messages)
}

// retains ends the stay if retention has overtaken a backfill. The next one deals with the gap.
func (p *partition) retains(ctx context.Context, offset int64) error {
	claim, err := p.claim(ctx)
	if err == nil && (offset < claim.Oldest || offset >= claim.End) {
		return fmt.Errorf("%w: Kafka no longer has offset %d of %s", consumer.ErrRestart, offset, p.part)
	}
	return err
}

// applyOlder takes the messages that follow an offset.
func (p *partition) applyOlder(ctx context.Context, from int64, messages []kafka.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if next, busy := p.next(); !busy || next != from {
		return nil // the plan changed while they were fetched
	}
	to := p.until
	if len(messages) > 0 {
		to = min(messages[len(messages)-1].Offset+1, to)
	}
	messages = slices.DeleteFunc(messages, func(m kafka.Message) bool { return m.Offset >= to })
	views := slices.DeleteFunc(slices.Clone(p.plan.views), func(v *view) bool { return !p.lags(v) })
	applied, err := p.applyMessages(ctx, p.plan, views, &p.trail, p.number, messages)
	if err != nil {
		return err
	}
	// Only what changed something counts as a delivery: a failover that lost it has lost its count too.
	if written := applied.counts.Written; written > 0 && views[0] == p.plan.views[0] {
		consumer.Note(ctx, func(ctx context.Context) error {
			return p.Ledger.AddTotals(ctx, receipt.Counts{Read: written, Written: written})
		})
	}
	p.advance(to, applied.newest)
	p.newest = later(p.newest, applied.newest)
	return p.Store.SaveProgress(ctx, p.part, p.progress())
}
