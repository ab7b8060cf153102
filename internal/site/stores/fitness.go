package stores

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
)

const (
	// checkTimeout keeps a Redis that is down from holding up work that can do without it, such as a rollback.
	checkTimeout = time.Second
	recheckEvery = 2 * time.Second
)

// refusal returns the error of check only if it is a fault.Refused. Any other shows in the work that needs that server.
func refusal(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := check(ctx); fault.KindOf(err) == fault.Refused {
		return err
	}
	return nil
}

func refuseNewer(ctx context.Context, l *ledger.Ledger) error { return refusal(ctx, l.CheckFormat) }

// redisOf returns, by connection, each Redis that holds some of p's state. That of a feature server is the server's to check.
func (s *Stores) redisOf(ctx context.Context, p spec.Pipeline) (map[string]redisclient.Client, error) {
	names := []string{s.cfg.Ledger}
	switch {
	case p.Kind == spec.Vectors:
		names = append(names, p.Target.Catalog)
	case p.Kind != spec.Tags && !s.cfg.IsFeatureServer(p.Target.Connection):
		names = append(names, p.Target.Connection)
	}
	clients := map[string]redisclient.Client{}
	for _, name := range names {
		client, err := s.pool.Redis(ctx, name)
		if err != nil {
			return nil, err
		}
		clients[name] = client
	}
	return clients, nil
}

// RefuseEviction fails with fault.Refused if a Redis that holds the pipeline's state, the ledger's included, may evict it.
func (h Pipeline) RefuseEviction(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(h.redis)) {
		if err := redisclient.RefuseEviction(ctx, h.redis[name]); err != nil {
			return fmt.Errorf("connection %s: %w", name, err)
		}
	}
	return nil
}

// A Gate says why this process must not consume a topic, if so. It is never called concurrently.
type Gate func(context.Context) error

// refuseConsumer says why the pipeline's topic must not be consumed. Eviction does not stop rules, which carry takedowns.
func (h Pipeline) refuseConsumer(ctx context.Context, gate Gate) error {
	if err := gate(ctx); err != nil {
		return err
	}
	if err := refuseNewer(ctx, h.Ledger); err != nil || h.Rules != nil {
		return err
	}
	return refusal(ctx, h.RefuseEviction)
}

// Consume runs a consumer of the pipeline's topic until ctx ends. It stops the consumer for as long as
// the gate is shut, the ledger is in a newer format, or a Redis may evict events. The messages wait in Kafka meanwhile.
func (h Pipeline) Consume(ctx context.Context, log *slog.Logger, gate Gate, consume func(context.Context)) {
	for logged := ""; ; {
		err := h.refuseConsumer(ctx, gate)
		if err == nil {
			logged = ""
			h.consumeUntilRefused(ctx, gate, consume)
		} else if err.Error() != logged {
			logged = err.Error()
			log.Warn("not consuming", "reason", logged)
		}
		if !consumer.Pause(ctx, recheckEvery) {
			return
		}
	}
}

func (h Pipeline) consumeUntilRefused(ctx context.Context, gate Gate, consume func(context.Context)) {
	var checking sync.WaitGroup
	defer checking.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	checking.Go(func() {
		for consumer.Pause(ctx, recheckEvery) {
			if h.refuseConsumer(ctx, gate) != nil {
				stop()
			}
		}
	})
	consume(ctx)
}
