package ruleconsumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule"
	"feeder/internal/run/alerting"
)

const peekTimeout = 3 * time.Second

func describe(d decoded) string {
	return fmt.Sprintf("the takedown of %.100q (rule %.100q)", cmp.Or(d.takedown.Item, d.takedown.Author), d.takedown.ID)
}

func (f *Feed) overdue(d decoded) alerting.Alert {
	deadline := f.pipeline.Rules.Deadline
	return alerting.Alert{
		Name: alerting.LateTakedown, Since: d.arrived.Add(deadline).UTC(),
		Message: fmt.Sprintf("%s is not applied, and its deadline was %s", describe(d), deadline),
	}
}

// missed returns the alert for a waiting message, or nil unless it is a takedown that is past its deadline.
// applied, unless it is nil, tells of changes that have reached the store by another way.
func (f *Feed) missed(
	ctx context.Context, m kafka.Message, now time.Time, applied func(context.Context, []rule.Change) bool,
) *alerting.Alert {
	if m.Value == nil || now.Sub(m.Time) <= f.pipeline.Rules.Deadline {
		return nil
	}
	if d, _ := f.decode(ctx, 0, []kafka.Message{m}); d.takedown != nil && (applied == nil || !applied(ctx, d.changes)) {
		return new(f.overdue(d))
	}
	return nil
}

// pulled reports whether the store has each takedown, or something later, as it does after a snapshot that lists it.
func (f *Feed) pulled(ctx context.Context, changes []rule.Change) bool {
	for _, c := range changes {
		if !c.Rule.IsTakedown() {
			continue
		}
		_, stored, err := f.store.Get(ctx, []string{c.Rule.ID})
		if err != nil || stored[0] == nil {
			return false
		}
		r := stored[0]
		order := cmp.Or(r.UpdatedAt.Compare(c.Rule.UpdatedAt), cmp.Compare(r.Version, c.Rule.Version))
		if same := r.Action == c.Rule.Action && r.Item == c.Rule.Item && r.Author == c.Rule.Author; order < 0 || order == 0 && !same {
			return false
		}
	}
	return true
}

// trackUnread alerts while the store is out of reach, so it goes by the group's offset.
func (f *Feed) trackUnread(ctx context.Context, claim kafka.Claim) {
	// The first partition to fail ends ctx for all the others.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), peekTimeout)
	defer cancel()
	from := max(claim.Committed, claim.Oldest)
	if from >= claim.End {
		return
	}
	waiting, _ := f.topic.Client.Peek(ctx, f.topic.Name, claim.Partition, from, rule.MaxBatch) // the next attempt looks again
	for _, m := range waiting {
		if alert := f.missed(ctx, m, time.Now(), nil); alert != nil {
			consumer.Note(ctx, func(ctx context.Context) error { return f.ledger.Raise(ctx, *alert) })
			return
		}
	}
}

// track alerts when the deadline of d's first takedown passes, and returns what to call when the attempt to apply it ends.
func (f *Feed) track(ctx context.Context, d decoded) (ended func(applied bool)) {
	if d.takedown == nil {
		return func(bool) {}
	}
	alert, raised := f.overdue(d), make(chan struct{})
	timer := time.AfterFunc(time.Until(alert.Since), func() {
		defer close(raised)
		consumer.Note(ctx, func(ctx context.Context) error { return f.ledger.Raise(ctx, alert) })
	})
	return func(applied bool) {
		if !timer.Stop() {
			<-raised
		}
		if now := time.Now().UTC(); applied && now.After(alert.Since) {
			late := fmt.Sprintf("%s was applied after %s, and its deadline was %s", describe(d), now.Sub(d.arrived).Round(time.Millisecond),
				f.pipeline.Rules.Deadline)
			consumer.Note(ctx, func(ctx context.Context) error {
				return errors.Join(f.ledger.NoteLate(ctx, now, late), f.ledger.Clear(ctx, alerting.LateTakedown))
			})
		}
	}
}
