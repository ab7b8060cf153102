package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"feeder/internal/kafka"
	"feeder/internal/kind/features"
)

const (
	minEventRatio = 0.1
	eventsPerKey  = 10
	repeatEvery   = 20
	pipelined     = 1000

	eventsConfig = `  kafka: %s
pipelines:
  clicks:
    kind: features
    source: {file: clicks/dt=*}
    key: user
    covers: {partition: dt, through: end_of_day, zone: UTC}
    realtime: {source: {kafka: clicks}, time: at, id: event, sum: [clicks]}
`
)

// events measures a worker counting a topic's increments once each, beside HINCRBY of the distinct ones.
func (b *bench) events(ctx context.Context, events, rounds int) error {
	keys := max(events/eventsPerKey, 1)
	events = keys * eventsPerKey
	day := "clicks/dt=" + time.Now().UTC().AddDate(0, 0, -2).Format(time.DateOnly)
	if err := errors.Join(b.write(day+"/part-0.csv", "user,clicks\n0,0\n"), b.write(day+"/_SUCCESS", "")); err != nil {
		return err
	}
	return b.withStream(ctx, "clicks", eventsConfig, func(s stream) error {
		messages, err := s.fill(ctx, events, keys)
		if err != nil {
			return err
		}
		bare, worker, err := alternate(rounds,
			func() (measurement, error) {
				return b.intoEmptyRedis(ctx, func() (measurement, error) { return b.hincrby(ctx, events, keys) })
			},
			func() (measurement, error) {
				return b.intoEmptyRedis(ctx, func() (measurement, error) { return s.count(ctx, messages, keys) })
			})
		if err != nil {
			return err
		}
		title := fmt.Sprintf("%s increments in %s messages from Kafka to Redis", humanize.Comma(int64(events)), humanize.Comma(messages))
		return report(title, minEventRatio, bare.named("bare pipelined HINCRBY"), worker.named("feeder worker"))
	})
}

// fill spreads the events over the last hour.
func (s stream) fill(ctx context.Context, events, keys int) (messages int64, _ error) {
	first, step := time.Now().UTC().Add(-time.Hour), time.Hour/time.Duration(events)
	var records []kafka.Record
	for i := range events {
		user, at := strconv.Itoa(i%keys), first.Add(time.Duration(i)*step).Format(time.RFC3339Nano)
		record := kafka.Record{Key: []byte(user), Value: fmt.Appendf(nil, `{"event":"e%012d","user":%s,"at":%q,"clicks":1}`, i, user, at)}
		records = append(records, record)
		if i%repeatEvery == 0 {
			records = append(records, record)
		}
		if len(records) >= 10_000 || i == events-1 {
			if err := s.kafka.Produce(ctx, s.name, records...); err != nil {
				return 0, err
			}
			messages, records = messages+int64(len(records)), nil
		}
	}
	return messages, nil
}

func (b *bench) hincrby(ctx context.Context, events, keys int) (measurement, error) {
	var sending errgroup.Group
	sending.SetLimit(partitions)
	start := time.Now()
	for from := 0; from < events; from += pipelined {
		sending.Go(func() error {
			pipe := b.redis.Pipeline()
			for i := from; i < min(from+pipelined, events); i++ {
				pipe.HIncrBy(ctx, "user:"+strconv.Itoa(i%keys), "clicks", 1)
			}
			_, err := pipe.Exec(ctx)
			return err
		})
	}
	err := sending.Wait()
	return measurement{rows: events, took: time.Since(start)}, err
}

// count times a worker from its first stored offset to its last.
func (s stream) count(ctx context.Context, messages int64, keys int) (m measurement, err error) {
	if _, _, err := s.run(ctx, s.name, 1); err != nil {
		return m, err
	}
	var start time.Time
	m.rows = keys * eventsPerKey
	m.peak, err = s.withWorker(ctx, func(ctx context.Context) error {
		return until(ctx, func() (bool, error) {
			progress, err := s.Features.Progress(ctx)
			if len(progress) > 0 && start.IsZero() {
				start = time.Now()
			}
			left := messages
			for _, part := range progress {
				left -= part.Offset
			}
			m.took = time.Since(start)
			return left == 0, err
		})
	})
	if err != nil {
		return m, err
	}
	return m, s.checkSums(ctx, keys)
}

func (s stream) checkSums(ctx context.Context, keys int) error {
	for from := 0; from < keys; from += pipelined {
		var users []string
		for user := from; user < min(from+pipelined, keys); user++ {
			users = append(users, strconv.Itoa(user))
		}
		read, err := features.Get(ctx, s.Features, users)
		if err != nil {
			return err
		}
		for i, user := range read.Entities {
			if !user.Found || user.Values[read.Schema.Index("clicks")].Int() != eventsPerKey {
				return fmt.Errorf("user %s has %v, not %d clicks", users[i], user.Values, eventsPerKey)
			}
		}
	}
	return nil
}
