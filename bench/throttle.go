package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"feeder/serving/feast"
	"feeder/test/load"
)

const (
	throttledRows  = 20_000
	readsPerSecond = 500
	maxSlowdown    = 2
)

// throttle measures reads while nothing else runs, and during the whole of a publish with a throttle and without.
func (b *bench) throttle(ctx context.Context, rows, rounds int) error {
	if err := b.generateFeatures(ctx, rows); err != nil {
		return err
	}
	if _, err := b.publish(ctx, rows); err != nil {
		return err
	}
	republish := func(settings string) func() error {
		return func() error {
			err := b.configure(featuresConfig(settings))
			if err == nil {
				_, _, err = b.run(ctx, "users", rows, "--republish")
			}
			return err
		}
	}
	cases := []struct {
		name   string
		during func() error
		times  []time.Duration
	}{
		{name: "idle", during: func() error { time.Sleep(20 * time.Second); return nil }},
		{name: "a publish at " + humanize.Comma(throttledRows) + " rows/s", during: republish(fmt.Sprintf("throttle: %d/s", throttledRows))},
		{name: "a publish with no throttle", during: republish("")},
	}
	err := b.withServer(ctx, featuresConfig(""), func(url string) error {
		for round := range min(rounds, 3) * len(cases) {
			c := &cases[round%len(cases)]
			times, err := readDuring(ctx, url+feast.Path, rows, c.during)
			c.times = append(c.times, times...)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Printf("\n%d reads a second of one entity\n\n", readsPerSecond)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\treads\tp50\tp99")
	for _, c := range cases {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", c.name, len(c.times),
			load.Percentile(c.times, 50).Round(10*time.Microsecond), load.Percentile(c.times, 99).Round(10*time.Microsecond))
	}
	fmt.Fprintln(w)
	slowdown := load.Percentile(cases[1].times, 99).Seconds() / load.Percentile(cases[0].times, 99).Seconds()
	return errors.Join(w.Flush(), atMost("p99 under the throttle against idle", slowdown, maxSlowdown))
}

// readDuring returns each read's time from when it was due.
func readDuring(ctx context.Context, url string, rows int, during func() error) (times []time.Duration, failed error) {
	reading, stop := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() {
		defer stop()
		done <- during()
	}()
	var mu sync.Mutex
	load.Open(reading, readsPerSecond, func(_ int, due time.Time) {
		_, err := load.Send(http.MethodPost, url, []byte(featuresRequest(strconv.Itoa(rand.IntN(rows)))))
		took := time.Since(due)
		mu.Lock()
		defer mu.Unlock()
		times = append(times, took)
		if err != nil {
			failed = err
		}
	})
	return times, errors.Join(<-done, failed)
}
