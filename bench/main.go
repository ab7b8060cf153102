// Command bench measures a publish beside `redis-cli --pipe` writing the same bytes to the same Redis.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	minRateRatio = 0.25
	maxPeakBytes = 300e6
)

func main() {
	var (
		feeder   = flag.String("feeder", "bin/feeder", "the program to measure")
		rows     = flag.Int("rows", 1_000_000, "rows to publish")
		rounds   = flag.Int("rounds", 5, "rounds, of which the median counts")
		generate = flag.String("generate", "", "only write the data, to this `folder`")
	)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if dir := *generate; dir != "" {
		if err = writeParquet(filepath.Join(dir, dataFile), *rows); err == nil {
			err = writeCommands(ctx, filepath.Join(dir, dataFile), filepath.Join(dir, commandsFile))
		}
	} else {
		err = compare(ctx, *feeder, *rows, *rounds)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// generateIn uses another process, because a child's peak memory starts from that of its parent.
func generateIn(ctx context.Context, dir string, rows int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, self, "-generate", dir, "-rows", strconv.Itoa(rows))
	child.Stderr = os.Stderr
	return child.Run()
}

func compare(ctx context.Context, feeder string, rows, rounds int) (err error) {
	b, err := setUp(ctx, feeder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.tearDown()) }()

	if err := generateIn(ctx, b.dir, rows/10); err != nil {
		return err
	}
	small, err := b.publish(ctx, rows/10)
	if err != nil {
		return err
	}
	if err := generateIn(ctx, b.dir, rows); err != nil {
		return err
	}
	var pipes, publishes []measurement
	for round := range rounds {
		pipe, err := b.pipe(ctx, rows)
		if err != nil {
			return err
		}
		publish, err := b.publish(ctx, rows)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "round %d: redis-cli %.2f s, feeder %.2f s\n", round+1, pipe.took.Seconds(), publish.took.Seconds())
		pipes, publishes = append(pipes, pipe), append(publishes, publish)
	}
	return report(rows, summarise(pipes), summarise(publishes), small)
}

// summarise takes the median time and the highest peak.
func summarise(all []measurement) measurement {
	slices.SortFunc(all, func(a, b measurement) int { return int(a.took - b.took) })
	median := all[len(all)/2]
	for _, m := range all {
		median.peak = max(median.peak, m.peak)
	}
	return median
}

func report(rows int, pipe, publish, small measurement) error {
	fmt.Printf("%s rows of 20 features from Parquet, on %d cores\n\n", humanize.Comma(int64(rows)), runtime.NumCPU())
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\ttime\trows/s\tpeak memory\tRedis memory")
	line := func(name string, rows int, m measurement, peak string) {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", name, m.took.Round(10*time.Millisecond),
			humanize.Comma(int64(float64(rows)/m.took.Seconds())), peak, humanize.Bytes(m.stored))
	}
	line("redis-cli --pipe", rows, pipe, "-")
	line("feeder run, with its worker", rows, publish, humanize.Bytes(publish.peak))
	line("the same on a tenth of the rows", rows/10, small, humanize.Bytes(small.peak))
	if err := w.Flush(); err != nil {
		return err
	}
	ratio := pipe.took.Seconds() / publish.took.Seconds()
	fmt.Printf("\nrate against redis-cli: %.2f (target: at least %.2f)\n", ratio, minRateRatio)
	fmt.Printf("peak memory: %s (target: under %s)\n", humanize.Bytes(publish.peak), humanize.Bytes(maxPeakBytes))
	if ratio < minRateRatio || publish.peak >= maxPeakBytes {
		return errors.New("a target was missed")
	}
	return nil
}
