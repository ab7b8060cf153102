package cli

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
)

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
