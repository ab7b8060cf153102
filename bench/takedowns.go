package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"feeder/internal/kafka"
	"feeder/internal/store/redis/rulestore"
	"feeder/test/load"
	"feeder/workflows"
)

const (
	takedownsPerSecond = 500
	maxTakedownDelay   = 500 * time.Millisecond
	// warmUp takedowns go first and are not timed, as the broker has only just started.
	warmUp = 5 * takedownsPerSecond

	takedownsConfig = `  kafka: %s
pipelines:
  editorial: {kind: rules, source: {file: rules.csv}, changes: {kafka: editorial}}
`
)

// A race follows takedowns, whose items count from zero, to a bare consumer and to a reader of rules.
type race struct {
	stream
	start           time.Time
	bare, reader    []time.Time
	joined, arrived atomic.Int64
	sent            atomic.Int64
	byWorkflow      workflows.StreamStatus
}

// takedowns measures the delay from a producer to a reader, at a steady rate.
func (b *bench) takedowns(ctx context.Context, count, _ int) error {
	if err := b.write("rules.csv", "id,updated_at,action,item\nfirst,2024-01-01 00:00:00,block,first\n"); err != nil {
		return err
	}
	return b.withStream(ctx, "editorial", takedownsConfig, func(s stream) error {
		r := &race{stream: s, bare: make([]time.Time, warmUp+count), reader: make([]time.Time, warmUp+count)}
		if _, err := b.withWorker(ctx, r.run); err != nil {
			return err
		}
		return r.report()
	})
}

func (r *race) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	all, ctx := errgroup.WithContext(ctx)
	reader := rulestore.Watch(ctx, r.Rules, 0)
	all.Go(func() error { return r.kafka.Consume(ctx, kafka.Subscription{Group: "bare", Topic: r.name}, r) })
	all.Go(func() error { return r.watch(ctx, reader) })
	all.Go(func() error {
		err := until(ctx, func() (bool, error) {
			progress, err := r.Rules.Progress(ctx)
			set := reader.Current()
			return len(progress.Parts) == partitions && r.joined.Load() >= partitions && set != nil && set.Reconciled, err
		})
		if err != nil {
			return err
		}
		r.produce(ctx, all)
		if err := until(ctx, func() (bool, error) { return r.arrived.Load() == 2*int64(len(r.bare)), nil }); err != nil {
			return err
		}
		defer stop()
		return r.askWorkflow(ctx)
	})
	return all.Wait()
}

func (r *race) due(item int) time.Time {
	return r.start.Add(time.Duration(item) * time.Second / takedownsPerSecond)
}

// produce keeps to its times whatever the broker does, so that a stall counts against every message that it holds up.
func (r *race) produce(ctx context.Context, all *errgroup.Group) {
	r.start = time.Now()
	for item := 0; item < len(r.bare) && ctx.Err() == nil; item++ {
		time.Sleep(time.Until(r.due(item)))
		r.sent.Add(1)
		all.Go(func() error {
			message := fmt.Appendf(nil, `{"id":"r%[1]d","updated_at":%q,"action":"block","item":"%[1]d"}`,
				item, r.due(item).Format(time.RFC3339Nano))
			return r.kafka.Produce(context.WithoutCancel(ctx), r.name, kafka.Record{Key: []byte(strconv.Itoa(item)), Value: message})
		})
	}
}

// Start implements kafka.Handler.
func (r *race) Start(_ context.Context, claim kafka.Claim) (int64, error) {
	r.joined.Add(1)
	return claim.Oldest, nil
}

// Apply implements kafka.Handler.
func (r *race) Apply(_ context.Context, batch kafka.Batch) error {
	for _, m := range batch.Messages {
		if at := &r.bare[gjson.GetBytes(m.Value, "item").Int()]; at.IsZero() {
			*at = time.Now()
			r.arrived.Add(1)
		}
	}
	return nil
}

func (r *race) watch(ctx context.Context, reader *rulestore.Watcher) error {
	for first := 0; first < len(r.reader); {
		changed := reader.Changed()
		set, now := reader.Current(), time.Now()
		for item := first; item < int(r.sent.Load()); item++ {
			if r.reader[item].IsZero() && set.Blocks(strconv.Itoa(item), "", "", now) {
				r.reader[item] = now
				r.arrived.Add(1)
			}
			if item == first && !r.reader[item].IsZero() {
				first++
			}
		}
		if first < len(r.reader) {
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// askWorkflow allows the workflow a moment to learn that its last batches are written.
func (r *race) askWorkflow(ctx context.Context) error {
	deadline := time.Now().Add(2 * time.Second)
	return until(ctx, func() (bool, error) {
		answer, err := r.temporal.QueryWorkflow(ctx, workflows.StreamID("default", r.name), "", workflows.StatusQuery)
		if err == nil {
			err = answer.Get(&r.byWorkflow)
		}
		return r.byWorkflow.Applied.Read >= int64(len(r.bare)) || time.Now().After(deadline), err
	})
}

// delays returns the median, the 99th percentile and the longest.
func (r *race) delays(arrivals []time.Time) [3]time.Duration {
	all := make([]time.Duration, len(arrivals))
	for item, at := range arrivals {
		all[item] = at.Sub(r.due(item)).Round(100 * time.Microsecond)
	}
	all = all[warmUp:]
	return [...]time.Duration{load.Percentile(all, 50), load.Percentile(all, 99), slices.Max(all)}
}

func (r *race) report() error {
	title := fmt.Sprintf("%s takedowns at %d a second", humanize.Comma(int64(len(r.bare)-warmUp)), takedownsPerSecond)
	fmt.Printf("\n%s, on %d cores\n\n", title, runtime.NumCPU())
	bare, reader := r.delays(r.bare), r.delays(r.reader)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "from the producer to\tmedian\tp99\tlongest")
	fmt.Fprintf(w, "a bare consumer\t%s\t%s\t%s\n", bare[0], bare[1], bare[2])
	fmt.Fprintf(w, "a reader of rules\t%s\t%s\t%s\n", reader[0], reader[1], reader[2])
	if err := w.Flush(); err != nil {
		return err
	}
	fmt.Printf("\nwritten by the workflow: %d of %d with the warm-up (runs: %d)\n",
		r.byWorkflow.Applied.Written, len(r.bare), r.byWorkflow.Runs)
	fmt.Printf("p99: %s (target: under %s)\n", reader[1], maxTakedownDelay)
	if reader[1] >= maxTakedownDelay {
		return errors.New(title + ": a target was missed")
	}
	return nil
}
