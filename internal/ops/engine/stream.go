package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/dustin/go-humanize/english"

	"feeder/internal/kafka/consumer"
	"feeder/internal/run/alerting"
	"feeder/internal/store/redis/ledger"
)

const kafkaTimeout = 5 * time.Second

// addTotals adds what a stream of events, or of changes to rules, has counted in its ledger.
func (r *report) addTotals(ctx context.Context, l *ledger.Ledger) error {
	letters, err := l.CountStreamLetters(ctx)
	r.Stream.DeadLetters = letters
	r.DeadLetters += letters
	if err != nil {
		return err
	}
	if r.Stream.Totals, err = l.Totals(ctx); err != nil {
		return err
	}
	latest, err := l.Latest(ctx)
	r.Times.EndToEnd = cmp.Or(latest.Applied, latest.EndToEnd, r.Times.EndToEnd)
	return err
}

type lagMeter func(context.Context, *consumer.Topic) (consumer.Lag, error)

// addLag adds what measure finds waiting in the topic, and alerts if a message has waited longer than limit.
func (r *report) addLag(ctx context.Context, limit time.Duration, measure lagMeter) error {
	topic, err := r.stores.Topic(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	lag, advice := &r.Stream.Lag, "see: feeder worker"
	*lag, err = measure(ctx, topic)
	if err == nil {
		// An open transaction keeps messages from every consumer.
		uncommitted, oldest, failure := topic.Client.Uncommitted(ctx, topic.Name)
		lag.Waiting += uncommitted
		if uncommitted > 0 && (lag.Oldest.IsZero() || oldest.Before(lag.Oldest)) {
			lag.Oldest, advice = oldest, "a producer has left a transaction open"
		}
		err = failure
	}
	if waited := r.now.Sub(lag.Oldest); !lag.Oldest.IsZero() && waited > limit {
		r.alert(alerting.Lag, lag.Oldest.Add(limit), "%s waiting in %s, the oldest for %s (%s)",
			english.Plural(int(lag.Waiting), "message is", "messages are"), topic.Name, waited.Truncate(time.Second), advice)
	}
	return err
}
