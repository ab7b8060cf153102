// Package ruleconsumer takes a rules pipeline's changes from Kafka to its store.
package ruleconsumer

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Feed is one pipeline's stream of changes. It is safe for concurrent use.
type Feed struct {
	pipeline spec.Pipeline
	topic    *consumer.Topic
	store    Store
	ledger   Ledger
	decoder  *ruleinput.Decoder
	zone     *time.Location
	// topicID is the last that Kafka has given, or nil.
	topicID    atomic.Pointer[string]
	tombstones consumer.Tombstones
}

// New makes no call.
func New(p spec.Pipeline, topic *consumer.Topic, store Store, l Ledger) (*Feed, error) {
	zone, err := p.Source.Location()
	return &Feed{pipeline: p, topic: topic, store: store, ledger: l, decoder: ruleinput.NewDecoder(p.Rules.Changes, zone), zone: zone}, err
}

// Write applies a batch and counts it. The workflow and the bridge both write through it.
func Write(ctx context.Context, store Store, l Ledger, batch rule.Batch) (receipt.Counts, error) {
	applied, err := store.Apply(ctx, batch)
	if err != nil {
		return receipt.Counts{}, err
	}
	counts := receipt.Counts{
		Read: int64(len(batch.Changes)), Written: applied.Written, Unchanged: applied.Unchanged, Superseded: applied.Superseded,
	}
	consumer.Note(ctx, func(ctx context.Context) error { return l.AddTotals(ctx, counts) })
	return counts, nil
}

// decoded is what some messages hold.
type decoded struct {
	changes []rule.Change
	letters []dlq.StreamLetter
	// others accounts for what is not among the changes.
	others receipt.Counts
	// takedown is the first, and arrived its message's time.
	takedown *rule.Rule
	arrived  time.Time
}

func (d *decoded) addLetter(letter dlq.StreamLetter, reason string) {
	letter.Reason = reason
	d.letters = append(d.letters, letter)
	d.others.Add(receipt.Counts{Read: 1, DeadLettered: 1})
}

// decode fails only if a message should be tried again, as when the schema registry is down.
func (f *Feed) decode(ctx context.Context, partition int32, messages []kafka.Message) (d decoded, _ error) {
	for _, m := range messages {
		var (
			found   []rule.Rule
			ignored int
		)
		content, err := f.topic.Decode(ctx, m, f.zone)
		if err == nil {
			err = f.tombstones.Check(ctx, f.topic, partition, m, content)
		}
		if err == nil {
			envelope := rule.Envelope{Deleted: content.Deleted, Time: content.Time, Columns: content}
			found, ignored, err = f.decoder.Decode(content.Records, envelope, time.Now())
		}
		// The blocks of a message that is set aside are applied all the same. The letter tells of it, and a replay mends it.
		switch doubtful := slices.IndexFunc(found, func(r rule.Rule) bool { return r.Doubt != "" }); {
		case fault.KindOf(err) == fault.BadInput:
			d.addLetter(f.topic.Letter(partition, m), err.Error())
		case err != nil:
			return d, err
		case len(content.Records) == 0:
			ignored = 1
		case doubtful >= 0:
			letter := f.topic.Letter(partition, m)
			letter.Key = found[doubtful].ID
			d.addLetter(letter, rule.Doubt(found[doubtful]))
		}
		d.others.Add(receipt.Counts{Read: int64(ignored), Filtered: int64(ignored)})
		for _, r := range found {
			d.changes = append(d.changes, rule.Change{Rule: r, Offset: m.Offset})
			if d.takedown == nil && r.IsTakedown() {
				d.takedown, d.arrived = &r, m.Time
			}
		}
	}
	return d, nil
}

func (f *Feed) setAside(ctx context.Context, d decoded) error {
	return f.ledger.SetAside(ctx, d.letters, f.pipeline.Keep.DeadLetters)
}

// Replay applies the dead letters again. Once a letter is gone nothing would bring a lost change back, so it first waits for a replica.
func (f *Feed) Replay(ctx context.Context, progress func(done int)) (receipt.Counts, error) {
	apply := func(ctx context.Context, partition int32, messages []kafka.Message) (receipt.Counts, []dlq.StreamLetter, error) {
		d, err := f.decode(ctx, partition, messages)
		if err != nil {
			return d.others, nil, err
		}
		counts, err := Write(ctx, f.store, f.ledger, rule.Batch{Changes: d.changes})
		counts.Add(d.others)
		if err == nil {
			err = f.setAside(ctx, d)
		}
		return counts, d.letters, err
	}
	return f.topic.Replay(ctx, f.ledger, apply, f.store.AwaitReplicas, progress)
}

// Sample decodes the topic's last messages, and describes those that would be set aside.
func (f *Feed) Sample(ctx context.Context, count int) (found []rule.Rule, invalid []string, err error) {
	err = f.topic.Tail(ctx, count, func(partition int32, m kafka.Message) error {
		d, err := f.decode(ctx, partition, []kafka.Message{m})
		for _, change := range d.changes {
			found = append(found, change.Rule)
		}
		for _, letter := range d.letters {
			invalid = append(invalid, letter.String())
		}
		return err
	})
	return found, invalid, err
}

// Backlog measures the lag, and looks among the waiting messages for a takedown that is past its deadline.
// It needs no worker: a takedown stays in Kafka, beyond the stored offset, until it is applied.
func (f *Feed) Backlog(ctx context.Context, now time.Time) (lag consumer.Lag, late *alerting.Alert, err error) {
	progress, err := f.store.Progress(ctx)
	if err != nil {
		return lag, nil, err
	}
	head, err := f.topic.Client.Head(ctx, f.topic.Name)
	if err != nil {
		return consumer.Lag{Topic: f.topic.Name}, nil, err
	}
	offsets := map[string]int64{}
	for part, at := range progress.Parts {
		if at.Of(head.TopicID) {
			offsets[part] = at.Next
		}
	}
	lag, err = f.topic.Lag(ctx, offsets, rule.MaxBatch, func(m kafka.Message) {
		if late == nil {
			late = f.missed(ctx, m, now, f.pulled)
		}
	})
	return lag, late, err
}
