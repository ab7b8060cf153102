package ruleconsumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule"
	"feeder/internal/run/alerting"
)

const (
	batchBytes = 128 << 10
	// flightBytes bounds what one worker has signalled and not yet seen applied.
	flightBytes = 256 << 10
	// A batch waits so long for the workflow before the bridge writes it itself: for backlogTimeout
	// within a backlog, and otherwise for signalTimeout, which a new run of the workflow can take to begin.
	backlogTimeout = time.Second
	signalTimeout  = 200 * time.Millisecond
	// bypassPeriod is how long the bridge then leaves alone a Temporal that took no signal, or has missed maxMisses.
	bypassPeriod = 5 * time.Second
	maxMisses    = 50

	offsetPoll = 4 * time.Millisecond
)

// A Relay reaches the pipeline's resident workflow, and starts it if need be.
type Relay interface {
	// Changes hands over a batch whose JSON has so many bytes.
	Changes(ctx context.Context, batch rule.Batch, bytes int) error
	// Gap asks for a reconcile.
	Gap(ctx context.Context) error
}

// Bridge consumes until ctx ends. A partition has one batch under way at a time, and its offset is
// committed only once the store has it, so a lost signal loses nothing.
func (f *Feed) Bridge(ctx context.Context, relay Relay, log *slog.Logger) {
	var checking sync.WaitGroup
	defer checking.Wait()
	checking.Go(func() { f.keepChecking(ctx, relay) })
	f.topic.Follow(ctx, f.ledger, log, func(ctx context.Context) error {
		b := &bridge{Feed: f, relay: relay, log: log, flight: semaphore.NewWeighted(flightBytes), starts: map[string]start{}}
		subscription := kafka.Subscription{Group: f.topic.Group, Topic: f.topic.Name, MaxMessages: rule.MaxBatch, MaxBytes: batchBytes}
		return consumer.Watched(ctx, func(ctx context.Context) error { return f.topic.Client.Consume(ctx, subscription, b) }, b.stale)
	})
}

// A bridge is one stay in the consumer group.
type bridge struct {
	*Feed
	relay  Relay
	log    *slog.Logger
	flight *semaphore.Weighted
	// bypassUntil is in Unix nanoseconds.
	bypassUntil atomic.Int64
	// misses counts the batches in a row that the workflow did not apply in time.
	misses atomic.Int64

	mu     sync.Mutex
	starts map[string]start
}

// A start is where the bridge took up a part.
type start struct {
	// reached is a position that the store has had, under the bridge's claim.
	reached rule.Position
	// revoked is closed once the group has taken the part away.
	revoked <-chan struct{}
	// history is the end of what was in the partition before it was ever read. Those takedowns have no deadline.
	history int64
}

func (b *bridge) started(part string, change func(*start)) start {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.starts[part]
	change(&s)
	b.starts[part] = s
	return s
}

// standsIn reports whether the store still has all that the bridge has given it of a part, under the same claim.
func (s start) standsIn(stored rule.Position) bool {
	return stored.Claim == s.reached.Claim && stored.Next >= s.reached.Next
}

// stale reports whether the store has lost changes or a claim, or the topic has been made anew.
func (b *bridge) stale(ctx context.Context) bool {
	b.mu.Lock()
	before := maps.Clone(b.starts)
	b.mu.Unlock()
	topicID := b.topicID.Load()
	progress, err := b.store.Progress(ctx)
	if err != nil {
		return false
	}
	for part, s := range before {
		select {
		case <-s.revoked:
		default:
			anew := topicID != nil && !s.reached.Of(*topicID)
			if anew || !s.standsIn(progress.Parts[part]) {
				return true
			}
		}
	}
	return false
}

// Start implements kafka.Handler. It goes by the store's offset, which is lost if the changes are.
func (b *bridge) Start(ctx context.Context, claim kafka.Claim) (int64, error) {
	part := b.topic.Part(claim.Partition)
	at, known, err := b.store.Claim(ctx, part)
	if err != nil {
		b.trackUnread(ctx, claim)
		return 0, err
	}
	lost := loss(part, at, known, claim)
	gap := lost != ""
	if gap {
		if err := b.gap(ctx, lost); err != nil {
			return 0, err
		}
	}
	// Kafka forgets a group's offsets with its topic, so one that it lacks may be of a topic that was made anew.
	sameTopic := claim.Committed >= 0 || at.Next == claim.Oldest
	known = known && at.Of(claim.TopicID) && (gap || sameTopic)
	if gap || !known {
		at.Next = claim.Oldest
	}
	at.TopicID = claim.TopicID
	if err := b.store.Seek(ctx, part, at); errors.Is(err, rule.ErrUnclaimed) {
		return 0, consumer.ErrRestart
	} else if err != nil {
		return 0, err
	}
	b.started(part, func(s *start) {
		s.reached, s.revoked = at, ctx.Done()
		if !known {
			s.history = claim.End
		}
	})
	return at.Next, nil
}

// loss says why the store may lack changes that Kafka no longer has. It is empty if there is no reason to think so.
func loss(part string, at rule.Position, known bool, claim kafka.Claim) string {
	outside := at.Next < claim.Oldest || at.Next > claim.End
	unidentified := at.TopicID == "" || claim.TopicID == ""
	switch {
	case !at.Of(claim.TopicID):
		return fmt.Sprintf("changes may be lost: %s was applied up to offset %d, and then its topic was deleted and made anew", part, at.Next)
	case outside && (known || claim.Committed >= 0): // a store without an offset has lost it if the group has one
		return fmt.Sprintf("changes were lost: %s was applied up to offset %d, and Kafka has %d to %d", part, at.Next, claim.Oldest, claim.End)
	case unidentified && at.Next > 0 && claim.Committed < 0:
		return fmt.Sprintf("changes may be lost: %s was applied up to offset %d, and Kafka has forgotten that, "+
			"as it does when a topic is made anew", part, at.Next)
	}
	return ""
}

// gap asks for a pull. If Temporal does not take that, the workflow finds the alert when it is back.
func (b *bridge) gap(ctx context.Context, lost string) error {
	b.log.Warn(lost)
	if err := b.store.NoteGap(ctx); err != nil {
		return err
	}
	// Raising keeps the time of an alert that fires, and the workflow goes by that time.
	if err := b.ledger.Clear(ctx, alerting.Gap); err != nil {
		return err
	}
	message := fmt.Sprintf("%s; a reconcile follows, and the next ends this alert (see: feeder run %s)", lost, b.pipeline.Name)
	if err := b.ledger.Raise(ctx, alerting.Alert{Name: alerting.Gap, Since: time.Now().UTC(), Message: message}); err != nil {
		return err
	}
	consumer.Note(ctx, b.relay.Gap)
	return nil
}

// Apply implements kafka.Handler.
func (b *bridge) Apply(ctx context.Context, from kafka.Batch) error {
	var d decoded
	err := consumer.Persist(ctx, func() (err error) {
		d, err = b.decode(ctx, from.Partition, from.Messages)
		return err
	})
	if err != nil {
		return err
	}
	part := b.topic.Part(from.Partition)
	started := b.started(part, func(*start) {})
	batch := rule.Batch{Part: part, Claim: started.reached.Claim, From: from.From, Next: from.Next, Changes: d.changes}
	history := started.history
	if from.From < history {
		d.takedown = nil
	}
	applied := b.track(ctx, d)
	err = consumer.Persist(ctx, func() error { return b.deliver(ctx, from, batch, d) })
	applied(err == nil)
	if err != nil {
		return err
	}
	b.started(batch.Part, func(s *start) { s.reached.Next = from.Next })
	if from.From < history && from.Next >= history {
		consumer.Note(ctx, b.relay.Gap) // old messages may have brought back a rule that the source has since forgotten
	}
	if from.From >= history && len(d.changes) > 0 {
		newest := slices.MaxFunc(d.changes, func(x, y rule.Change) int { return x.Rule.UpdatedAt.Compare(y.Rule.UpdatedAt) }).Rule.UpdatedAt
		consumer.Note(ctx, func(ctx context.Context) error { return b.ledger.NoteApplied(ctx, newest, time.Now()) })
	}
	if d.others.Read > 0 {
		consumer.Note(ctx, func(ctx context.Context) error { return b.ledger.AddTotals(ctx, d.others) })
	}
	return nil
}

// deliver returns once the store has had the batch. If the store loses that, or refuses its offset, the next batch or stale finds out.
func (b *bridge) deliver(ctx context.Context, from kafka.Batch, batch rule.Batch, d decoded) error {
	progress, err := b.store.Progress(ctx)
	if err != nil {
		return err
	}
	if stored := progress.Parts[batch.Part]; stored.Claim != batch.Claim || stored.Next < batch.From {
		return consumer.ErrRestart
	}
	// The offset must wait for the dead letters, but the changes must not wait for a ledger that is down.
	filing, cancel := context.WithTimeout(ctx, backlogTimeout)
	defer cancel()
	if err := b.setAside(filing, d); err != nil {
		_, writeErr := b.store.Apply(ctx, rule.Batch{Changes: batch.Changes})
		return errors.Join(err, writeErr)
	}
	wait := signalTimeout
	if from.Behind {
		wait = min(backlogTimeout, b.pipeline.Rules.Deadline/2)
	}
	if len(batch.Changes) > 0 && b.relayed(ctx, batch, wait) {
		return nil
	}
	_, err = Write(ctx, b.store, b.ledger, batch)
	return err
}

// relayed reports whether the workflow has applied the batch in time.
func (b *bridge) relayed(ctx context.Context, batch rule.Batch, wait time.Duration) bool {
	document, err := json.Marshal(batch)
	size := int64(len(document))
	if err != nil || size > flightBytes || time.Now().UnixNano() < b.bypassUntil.Load() {
		return false
	}
	signalling, done := context.WithTimeout(context.WithoutCancel(ctx), backlogTimeout)
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if b.flight.Acquire(ctx, size) != nil {
		done()
		return false
	}
	defer b.flight.Release(size)
	// The signal goes on after the wait, so that only a Temporal that is really out of reach is bypassed.
	go func() {
		defer done()
		if err := b.relay.Changes(signalling, batch, len(document)); err != nil {
			b.bypassUntil.Store(time.Now().Add(bypassPeriod).UnixNano())
			b.log.Warn("Temporal took no signal, so changes are written directly", "error", err)
		}
	}()
	for consumer.Pause(ctx, offsetPoll) {
		progress, _ := b.store.Progress(ctx) // after a failure it has no parts
		if stored := progress.Parts[batch.Part]; stored.Claim == batch.Claim && stored.Next >= batch.Next {
			b.misses.Store(0)
			return true
		}
	}
	if b.misses.Add(1) >= maxMisses {
		b.bypassUntil.Store(time.Now().Add(bypassPeriod).UnixNano())
	}
	return false
}
