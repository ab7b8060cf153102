package realtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"feeder/internal/features"
	"feeder/internal/kafka"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/stream"
)

// Consumer applies a pipeline's topic. Offsets are stored beside the events as well as
// committed to Kafka, and those count: if Redis loses events, it loses their offsets too.
type Consumer struct {
	*Writer
	Topic *stream.Topic
}

// Run consumes until ctx ends.
func (c Consumer) Run(ctx context.Context, log *slog.Logger) {
	c.Topic.Follow(ctx, c.Ledger, log, func(ctx context.Context) error {
		p, err := c.ready(ctx)
		if err != nil {
			return err
		}
		m := &member{Consumer: c, columns: p.columns()}
		subscription := kafka.Subscription{Group: c.Topic.Group, Topic: c.Topic.Name, MaxMessages: writeEvents}
		if limit := c.Pipeline.Realtime.Rate; limit > 0 {
			subscription.MaxMessages = min(limit/4+1, writeEvents) // the offset then moves several times a second
		}
		return stream.Watched(ctx, func(ctx context.Context) error { return c.Topic.Client.Consume(ctx, subscription, m) }, m.stale)
	})
}

func (c Consumer) ready(ctx context.Context) (*plan, error) {
	p, err := c.currentPlan(ctx)
	if errors.Is(err, ErrNoBaseline) {
		err = fmt.Errorf("%w: %w (see: feeder run %s)", stream.ErrNotYet, err, c.Pipeline.Name)
	}
	return p, err
}

// Replay applies the dead letters again.
func (c Consumer) Replay(ctx context.Context, progress func(done int)) (receipt.Counts, error) {
	return c.Topic.Replay(ctx, c.Ledger, func(ctx context.Context, partition int32, messages []kafka.Message) (receipt.Counts, []ledger.StreamLetter, error) {
		p, err := c.currentPlan(ctx)
		if err != nil {
			return receipt.Counts{}, nil, err
		}
		b, err := c.apply(ctx, p, partition, messages)
		return b.counts, b.letters, err
	}, progress)
}

func (c Consumer) apply(ctx context.Context, p *plan, partition int32, messages []kafka.Message) (*batch, error) {
	b := c.newBatch(p)
	if err := b.decodeMessages(ctx, c.Topic, partition, messages); err != nil {
		return b, err
	}
	return b, b.write(ctx)
}

// A member is one stay in the consumer group, during which no column is added.
type member struct {
	Consumer
	columns []string
	// started has the parts that this member has stored progress for.
	started sync.Map
}

func (m *member) stale(ctx context.Context) bool {
	var started []string
	for part := range m.started.Range {
		started = append(started, part.(string)) // Start stores only strings
	}
	p, err := m.currentPlan(ctx)
	if err != nil {
		return errors.Is(err, ErrNoBaseline)
	}
	progress, err := m.Store.Progress(ctx)
	for _, part := range started {
		if err == nil && !p.within(progress[part].Columns) {
			return true
		}
	}
	return !p.within(m.columns)
}

// Start implements kafka.Handler. It honours a group that an operator has rewound, as a repeat does no harm.
func (m *member) Start(ctx context.Context, claim kafka.Claim) (int64, error) {
	p, err := m.ready(ctx)
	if err != nil {
		return 0, err
	}
	all, err := m.Store.Progress(ctx)
	if err != nil {
		return 0, err
	}
	part := m.Topic.Part(claim.Partition)
	progress := all[part]
	// Kafka forgets a group's offsets with its topic, so one that it lacks may be of a topic that was made anew.
	if p.within(progress.Columns) && claim.Oldest <= progress.Offset && progress.Offset <= claim.End && claim.Committed >= 0 {
		if claim.Committed >= claim.Oldest {
			progress.Offset = min(progress.Offset, claim.Committed)
		}
	} else {
		if err := m.checkRetention(ctx, p, claim, progress); err != nil {
			return 0, err
		}
		if progress.Offset, err = m.offsetAt(ctx, claim, p.from.Add(-clockSlack)); err != nil {
			return 0, err
		}
		if progress.Offset < claim.End {
			progress.Newest = time.Time{} // the watermark waits for what is read again
		}
	}
	progress.Columns, progress.Behind = p.columns(), progress.Offset < claim.End
	var others []string
	for other := range all {
		if !strings.HasPrefix(other, m.Topic.Name+"/") {
			others = append(others, other)
		}
	}
	if err := m.Store.SaveProgress(ctx, part, progress, others...); err != nil {
		return 0, err
	}
	m.started.Store(part, true)
	return progress.Offset, nil
}

// Apply implements kafka.Handler.
func (m *member) Apply(ctx context.Context, from kafka.Batch) error {
	if limit := m.Pipeline.Realtime.Rate; limit > 0 {
		m.limiter.SetLimit(rate.Limit(float64(limit) * from.Share))
	}
	return stream.Persist(ctx, func() error {
		p, err := m.ready(ctx)
		if err != nil {
			return err
		}
		b, err := m.apply(ctx, p, from.Partition, from.Messages)
		if err != nil {
			return err
		}
		all, err := m.Store.Progress(ctx)
		part := m.Topic.Part(from.Partition)
		progress := all[part]
		if err != nil {
			return err
		} else if progress.Offset < from.From || !p.within(progress.Columns) {
			return stream.ErrRestart
		}
		if b.counts.Written > 0 {
			stream.Note(ctx, func(ctx context.Context) error { return m.Ledger.NoteApplied(ctx, b.newest, time.Now()) })
		}
		if b.newest.Before(progress.Newest) {
			b.newest = progress.Newest
		}
		stream.Note(ctx, func(ctx context.Context) error { return m.Ledger.AddTotals(ctx, b.counts) })
		return m.Store.SaveProgress(ctx, part, features.Progress{Offset: from.Next, Columns: p.columns(), Newest: b.newest, Behind: from.Behind})
	})
}
