package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
)

// activityRows are the lines of `feeder status` on delays, schedules, unfinished runs and the probe.
func activityRows(s status.Pipeline) (rows [][]string) {
	add := func(label, text string) { rows = append(rows, []string{label, text}) }
	delay := func(label string, seconds *float64) {
		if seconds != nil {
			d, unit := time.Duration(*seconds*float64(time.Second)), time.Millisecond
			if d > time.Minute {
				unit = time.Second
			}
			add(label, d.Round(unit).String())
		}
	}
	delay("sync duration", s.Times.Sync)
	delay("publish delay", s.Times.Publish)
	delay("end-to-end delay", s.Times.EndToEnd)
	for _, schedule := range s.Schedules {
		add("schedule", describeSchedule(schedule))
	}
	for _, run := range s.Running {
		add("running", describeRun(run))
	}
	if probe := s.Probe; probe != nil {
		add("probe", timestamp(probe.At)+", "+cmp.Or(probe.Error, "passed"))
	}
	return rows
}

// describeLastRun gives a failure's step and kind, which the runbook goes by.
func describeLastRun(r receipt.Receipt) string {
	text := timestamp(r.Times.End) + ", " + string(r.Action) + ": " + string(r.Outcome)
	if r.Outcome == receipt.Failed && r.Step != "" {
		text += " in step " + r.Step
	}
	if r.Outcome == receipt.Failed && r.ErrorKind != "" {
		text += " (" + string(r.ErrorKind) + ")"
	}
	return text
}

func describeSchedule(s status.Schedule) string {
	text := s.Cron
	if s.Action != receipt.Run {
		text += " (" + string(s.Action) + ")"
	}
	switch {
	case !s.Applied:
		text += ", not applied (see: feeder apply)"
	case s.Paused:
		text += ", paused: " + cmp.Or(s.Note, "no note")
	default:
		text += ", next at " + timestamp(s.Next)
	}
	if s.Skipped > 0 {
		text += ", " + english.Plural(int(s.Skipped), "run", "") + " skipped"
	}
	return text
}

func describeRun(r status.Run) string {
	text := r.Workflow + " since " + timestamp(r.Started)
	if r.Step != "" {
		text += fmt.Sprintf(", %s at attempt %d", r.Step, r.Attempt)
	}
	if r.Unclaimed {
		text += ", waiting for a worker"
	}
	if r.Position != "" {
		text += "; position: " + r.Position
	}
	if r.LastError != "" {
		text += "; last error: " + r.LastError
	}
	return text
}

func streamRows(s status.Stream) (rows [][]string) {
	add := func(label, text string) { rows = append(rows, []string{label, text}) }
	switch {
	case len(s.Partitions) > 0 && s.Waiting == 0:
		add("topic", s.Topic+", nothing waiting")
	case s.Waiting > 0 && s.Oldest.IsZero():
		add("topic", fmt.Sprintf("%s, %s waiting", s.Topic, humanize.Comma(s.Waiting)))
	case s.Waiting > 0:
		waited := time.Since(s.Oldest).Truncate(time.Second)
		add("topic", fmt.Sprintf("%s, %s waiting, the oldest for %s", s.Topic, humanize.Comma(s.Waiting), waited))
	}
	if s.Totals.Read > 0 {
		add("messages", describeEvents(s.Totals))
	}
	if r := s.LastRun; r != nil {
		add("last events", timestamp(r.Times.End)+": "+string(r.Outcome))
	}
	if !s.Watermark.IsZero() {
		add("watermark", timestamp(s.Watermark))
	}
	if !s.Horizon.IsZero() {
		add("horizon", "events from "+timestamp(s.Horizon)+" on are counted once")
	}
	if s.LateDropped > 0 {
		add("late", english.Plural(int(s.LateDropped), "event", "")+" left out of the live sums")
	}
	if late := s.LateTakedowns; late.Count > 0 {
		add("late", fmt.Sprintf("%d so far; at %s %s", late.Count, timestamp(late.At), late.Last))
	}
	return rows
}

func describeEvents(counts receipt.Counts) string {
	return describeCounts(wording{filtered: filteredRows}, receipt.Receipt{Action: receipt.Realtime, Counts: counts})
}
