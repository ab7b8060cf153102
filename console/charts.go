package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"feeder/internal/run/receipt"
)

// Charts are laid out in shares of their box, so that they fit any width and their text does not scale.

// A chart has a column for each run, the oldest first.
type chart struct {
	Title       string
	Top, Middle string
	First, Last time.Time
	Columns     []column
	Legend      []part
}

type column struct {
	// X and Width are the run's slot, and BarX and BarWidth its bar's.
	X, Width, BarX, BarWidth float64
	Link, Says               string
	Chosen                   bool
	Outcome                  tone
	Parts                    []part
}

// A part is one layer of a column.
type part struct {
	Name      string
	Tone      tone
	value     float64
	Y, Height float64
}

// fewestSlots keeps the bars of a short history narrow.
const fewestSlots = 12

func rowsChart(h history) chart {
	return plot("Rows by run", h, humanize.Commaf, roundUp, func(r receipt.Receipt) []part {
		c := counts(r)
		return []part{
			{Name: "written", Tone: busy, value: float64(c.Written)},
			{Name: "not needed", Tone: plain, value: float64(c.Unchanged + c.Superseded + c.Filtered)},
			{Name: "dead letters", Tone: bad, value: float64(c.DeadLettered)},
		}
	})
}

func durationChart(h history) chart {
	return plot("Duration by run", h, func(f float64) string { return lasting(duration(f)) }, roundUpTime, func(r receipt.Receipt) []part {
		began := cmp.Or(r.Times.Began, r.Times.Start)
		return []part{
			{Name: "working", Tone: busy, value: max(0, r.Times.End.Sub(began).Seconds())},
			{Name: "waiting", Tone: plain, value: max(0, began.Sub(r.Times.Start).Seconds())},
		}
	})
}

// counts are a run's rows or, if it was about events, its events.
func counts(r receipt.Receipt) receipt.Counts {
	if r.Counts.Read == 0 && r.Events != nil {
		return r.Events.Counts
	}
	return r.Counts
}

func plot(title string, h history, format func(float64) string, round func(float64) float64, layers func(receipt.Receipt) []part) chart {
	c := chart{Title: title, Legend: layers(receipt.Receipt{})}
	slot, most := 1/float64(max(len(h.Runs), fewestSlots)), 0.0
	for i, r := range slices.Backward(h.Runs) {
		x := 1 - float64(i+1)*slot
		col := column{
			X: x, Width: slot, BarX: x + slot*0.16, BarWidth: slot * 0.68, Link: h.Link(r), Chosen: r.Run == h.Chosen.Run,
			Outcome: outcomeTone(r.Outcome), Parts: layers(r), Says: fmt.Sprintf("%s UTC, %s", stamp(r.Times.End), r.Outcome),
		}
		total := 0.0
		for _, p := range col.Parts {
			total += p.value
			if p.value > 0 {
				col.Says += fmt.Sprintf(", %s %s", format(p.value), p.Name)
			}
		}
		c.Columns, most = append(c.Columns, col), max(most, total)
		c.First, c.Last = cmp.Or(c.First, r.Times.End), r.Times.End
	}
	top := round(most)
	c.Top, c.Middle = format(top), format(top/2)
	for _, col := range c.Columns {
		y := 1.0
		for i := range col.Parts {
			p := &col.Parts[i]
			if p.value > 0 {
				p.Height = max(p.value/top, 0.012) // one dead letter among a million rows still shows
			}
			y -= p.Height
			p.Y = y
		}
	}
	return c
}

// roundUp returns a round number, at least f, whose half is whole.
func roundUp(f float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(max(f, 1))))
	for _, m := range []float64{1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8} {
		if top := math.Round(m * unit); top >= f && math.Mod(top, 2) == 0 {
			return top
		}
	}
	return 10 * unit
}

// roundUpTime does the same for seconds, in the unit that they will be shown in.
func roundUpTime(seconds float64) float64 {
	for _, unit := range []float64{86400, 3600, 60, 1} {
		if seconds >= unit {
			return unit * roundUp(seconds/unit)
		}
	}
	return roundUp(seconds*1000) / 1000
}

// A lane is a step on a run's time line.
type lane struct {
	receipt.Span
	X, Width float64
}

func (l lane) Took() time.Duration { return l.End.Sub(l.Start) }

func timeline(r receipt.Receipt) []lane {
	start, end := r.Times.Start, r.Times.End
	for _, s := range r.Steps {
		if s.Start.Before(start) {
			start = s.Start
		}
		if s.End.After(end) {
			end = s.End
		}
	}
	const thinnest = 0.004
	whole, lanes := end.Sub(start).Seconds(), make([]lane, len(r.Steps))
	for i, s := range r.Steps {
		width := max(ratio(s.End.Sub(s.Start).Seconds(), whole), thinnest)
		lanes[i] = lane{Span: s, X: min(ratio(s.Start.Sub(start).Seconds(), whole), 1-width), Width: width}
	}
	return lanes
}

// A bar is a line of a list of bars.
type bar struct {
	Label, Value, Note string
	Tone               tone
	Length             float64
	// Target, if set, is marked on the bar's scale.
	Target *float64
}
