package realtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"golang.org/x/time/rate"

	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

// Consumer applies a pipeline's topic. Offsets are stored beside the events as well as
// committed to Kafka, and those count: if Redis loses events, it loses their offsets too.
type Consumer struct {
	*Writer
	Topic *consumer.Topic
}

// Run consumes until ctx ends.
func (c Consumer) Run(ctx context.Context, log *slog.Logger) {
	c.Topic.Follow(ctx, c.Ledger, log, func(ctx context.Context) error { return c.consume(ctx, log) })
}

// consume is one stay in the consumer group.
func (c Consumer) consume(ctx context.Context, log *slog.Logger) error {
	if _, err := c.ready(ctx); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	m := &member{Consumer: c, log: log, fail: fail, partitions: map[int32]*partition{}}
	subscription := kafka.Subscription{Group: c.Topic.Group, Topic: c.Topic.Name, MaxMessages: c.batchMessages()}
	fail(c.Topic.Client.Consume(ctx, subscription, m))
	m.upkeep.Wait()
	return context.Cause(ctx)
}

func (c Consumer) batchMessages() int {
	if limit := c.Pipeline.Realtime.Rate; limit > 0 {
		return min(limit/4+1, writeEvents) // the offset then moves several times a second
	}
	return writeEvents
}

func (c Consumer) ready(ctx context.Context) (*plan, error) {
	p, err := c.currentPlan(ctx)
	if errors.Is(err, ErrNoBaseline) {
		err = fmt.Errorf("%w: %w (see: feeder run %s)", consumer.ErrNotYet, err, c.Pipeline.Name)
	}
	return p, err
}

// Replay applies the dead letters again. Reading from a mark would not bring them back, so a letter stays until a replica has its event.
func (c Consumer) Replay(ctx context.Context, progress func(done int)) (receipt.Counts, error) {
	trail := features.NewTrail("dead letters")
	if _, err := c.Store.OpenTrail(ctx, trail); err != nil {
		return receipt.Counts{}, err
	}
	apply := func(ctx context.Context, partition int32, messages []kafka.Message) (receipt.Counts, []dlq.StreamLetter, error) {
		p, err := c.currentPlan(ctx)
		if err != nil {
			return receipt.Counts{}, nil, err
		}
		applied, err := c.applyMessages(ctx, p, p.views, &trail, partition, messages)
		return applied.counts, applied.letters, err
	}
	confirm := func(ctx context.Context) error {
		if err := c.Store.AwaitReplicas(ctx); err != nil {
			return err
		}
		return c.setMark(ctx, trail, features.Mark{})
	}
	return c.Topic.Replay(ctx, c.Ledger, apply, confirm, progress)
}

// A member is the handler of one stay in the consumer group.
type member struct {
	Consumer
	log *slog.Logger
	// fail ends the stay.
	fail   context.CancelCauseFunc
	upkeep sync.WaitGroup

	mu         sync.Mutex
	partitions map[int32]*partition
}

func (m *member) partition(number int32) *partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.partitions[number]
}

// Start implements kafka.Handler.
func (m *member) Start(ctx context.Context, claim kafka.Claim) (int64, error) {
	if earlier := m.partition(claim.Partition); earlier != nil {
		earlier.stop()
	}
	p := &partition{Consumer: m.Consumer, number: claim.Partition, part: m.Topic.Part(claim.Partition), log: m.log, topicID: claim.TopicID}
	if err := p.open(ctx, claim); err != nil {
		return 0, err
	}
	head := p.head
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	p.stop = func() {
		cancel()
		<-stopped
	}
	m.upkeep.Go(func() {
		defer close(stopped)
		err := p.keepUp(ctx)
		if ctx.Err() == nil {
			m.fail(err)
		}
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.partitions[claim.Partition] = p
	return head, nil
}

// Apply implements kafka.Handler.
func (m *member) Apply(ctx context.Context, from kafka.Batch) error {
	if limit := m.Pipeline.Realtime.Rate; limit > 0 {
		m.limiter.SetLimit(rate.Limit(float64(limit) * from.Share))
	}
	p := m.partition(from.Partition)
	return consumer.Persist(ctx, func() error { return p.apply(ctx, from) })
}
