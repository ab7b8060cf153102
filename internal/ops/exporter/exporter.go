// Package exporter turns the state of a site's pipelines into gauges. The state is read from the stores,
// so any process can export it, and it stays true while every worker is dead.
package exporter

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/singleflight"

	"feeder/internal/ops/status"
)

const (
	// keepFor is how long a poll of the site answers scrapes.
	keepFor = 10 * time.Second
	// pollTimeout is how long a scrape waits for a new poll. It is within Prometheus's default timeout.
	pollTimeout = 5 * time.Second
)

// Poll reads the state of all pipelines. It must end by itself.
type Poll func(context.Context) []status.Pipeline

// Register adds the gauges to meter. It calls poll only when they are collected, and never twice at once.
func Register(meter metric.Meter, site string, poll Poll) error {
	var (
		all  []metric.Observable
		errs []error
	)
	instrument := func(name, unit, help string) metric.Float64ObservableGauge {
		g, err := meter.Float64ObservableGauge("feeder."+name, metric.WithUnit(unit), metric.WithDescription(help))
		all, errs = append(all, g), append(errs, err)
		return g
	}
	table, instruments := gauges(), map[string]metric.Float64ObservableGauge{}
	for _, g := range table {
		instruments[g.name] = instrument("pipeline."+g.name, g.unit, g.help)
	}
	age := instrument("site.state_age", "s", "Since this process last finished a look at the site, or since its start")

	c := &cache{poll: poll, at: time.Now()}
	ofSite := attribute.String("site", site)
	_, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		pipelines, at := c.get(ctx)
		o.ObserveFloat64(age, time.Since(at).Seconds(), metric.WithAttributes(ofSite))
		for _, p := range pipelines {
			for _, g := range table {
				g.read(seen{p, time.Since(at)}, func(value float64, labels ...attribute.KeyValue) {
					o.ObserveFloat64(instruments[g.name], value, metric.WithAttributes(append(labels, ofSite, attribute.String("pipeline", p.Name))...))
				})
			}
		}
		return nil
	}, all...)
	return errors.Join(append(errs, err)...)
}

// A cache shares polls between scrapes.
type cache struct {
	poll  Poll
	polls singleflight.Group

	mu        sync.Mutex
	pipelines []status.Pipeline
	at        time.Time
	polled    bool
}

// get returns the latest poll and its time. That is an old one while the stores are slow.
func (c *cache) get(ctx context.Context) ([]status.Pipeline, time.Time) {
	refreshed := c.polls.DoChan("", func() (any, error) {
		// Only this function writes the fields, and it never runs twice at once.
		if !c.polled || time.Since(c.at) >= keepFor {
			pipelines := c.poll(context.WithoutCancel(ctx))
			c.mu.Lock()
			defer c.mu.Unlock()
			c.pipelines, c.at, c.polled = pipelines, time.Now(), true
		}
		return nil, nil
	})
	select {
	case <-refreshed:
	case <-time.After(pollTimeout):
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pipelines, c.at
}
