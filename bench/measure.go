package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

const maxPeakMB = 300

type measurement struct {
	name string
	rows int
	// whole is the command's time, where took is that of one step.
	took, whole time.Duration
	// peak is the process's memory, and stored is what Redis grew by. Either is zero if it was not measured.
	peak, stored uint64
}

func (m measurement) named(name string) measurement {
	m.name = name
	return m
}

func measure(command *exec.Cmd) (m measurement, output []byte, err error) {
	start := time.Now()
	output, err = command.Output()
	m.took = time.Since(start)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return m, nil, fmt.Errorf("%s: %w\n%s", command, err, exit.Stderr)
	} else if err != nil {
		return m, nil, err
	}
	m.peak = peakOf(command.ProcessState)
	return m, output, nil
}

func peakOf(process *os.ProcessState) (bytes uint64) {
	if usage, ok := process.SysUsage().(*syscall.Rusage); ok {
		bytes = uint64(usage.Maxrss)
		if runtime.GOOS != "darwin" {
			bytes *= 1024
		}
	}
	return bytes
}

// alternate lets the two take turns, so that both meet the same noise.
func alternate(rounds int, bare, feeder func() (measurement, error)) (measurement, measurement, error) {
	var bares, feeders []measurement
	for round := range rounds {
		a, err := bare()
		if err != nil {
			return a, a, err
		}
		b, err := feeder()
		if err != nil {
			return a, b, err
		}
		fmt.Fprintf(os.Stderr, "round %d: bare %.2f s, feeder %.2f s\n", round+1, a.took.Seconds(), b.took.Seconds())
		bares, feeders = append(bares, a), append(feeders, b)
	}
	return summarise(bares), summarise(feeders), nil
}

// summarise takes the median time and the highest peak.
func summarise(all []measurement) measurement {
	slices.SortFunc(all, func(a, b measurement) int { return cmp.Compare(a.took, b.took) })
	median := all[len(all)/2]
	for _, m := range all {
		median.peak = max(median.peak, m.peak)
	}
	return median
}

// report prints the measurements, and fails if Feeder misses a target.
func report(title string, minRatio float64, bare, feeder measurement, others ...measurement) error {
	fmt.Printf("\n%s, on %d cores\n\n", title, runtime.NumCPU())
	size := func(bytes uint64) string {
		if bytes == 0 {
			return "-"
		}
		return humanize.Bytes(bytes)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\ttime\trows/s\tpeak memory\tRedis memory")
	for _, m := range append([]measurement{bare, feeder}, others...) {
		rate := int64(float64(m.rows) / m.took.Seconds())
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", m.name, m.took.Round(10*time.Millisecond), humanize.Comma(rate), size(m.peak), size(m.stored))
	}
	if err := w.Flush(); err != nil {
		return err
	}
	fmt.Println()
	return errors.Join(
		atLeast("rate against "+bare.name, bare.took.Seconds()/feeder.took.Seconds(), minRatio),
		atMost("peak memory in MB", float64(feeder.peak)/1e6, maxPeakMB))
}

func atLeast(what string, figure, target float64) error {
	return verdict(fmt.Sprintf("%s: %.2f (target: at least %g)", what, figure, target), figure >= target)
}

func atMost(what string, figure, target float64) error {
	return verdict(fmt.Sprintf("%s: %.2f (target: at most %g)", what, figure, target), figure <= target)
}

func verdict(line string, met bool) error {
	fmt.Println(line)
	if !met {
		return errors.New("missed: " + line)
	}
	return nil
}
