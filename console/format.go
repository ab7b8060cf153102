package console

import (
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/serving/api"
)

// A tone is a CSS class that says how worrying something is. A word always goes with it.
type tone string

const (
	good  tone = "good"
	warn  tone = "warn"
	bad   tone = "bad"
	busy  tone = "busy"
	plain tone = "plain"
)

const none = "–"

func formats() template.FuncMap {
	return template.FuncMap{
		"count": humanize.Comma, "number": number, "percent": percent, "extent": extent,
		"seconds": seconds, "age": age, "lasting": lasting, "stamp": stamp, "ago": ago,
		"since":       func(t time.Time) string { return lasting(time.Since(t).Truncate(time.Second)) },
		"ms":          func(ms float64) string { return lasting(time.Duration(ms * float64(time.Millisecond))) },
		"plural":      func(n int, word string) string { return english.Plural(n, word, "") },
		"score":       func(f float64) string { return strconv.FormatFloat(f, 'g', 4, 64) },
		"words":       func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
		"outcomeTone": outcomeTone, "stateTone": stateTone, "stepTone": stepTone,
	}
}

// lasting gives the two largest units.
func lasting(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, names string) string {
		text := fmt.Sprintf("%d%c", d/large, names[0])
		if rest := d % large / small; rest > 0 {
			text += fmt.Sprintf(" %d%c", rest, names[1])
		}
		return text
	}
	switch {
	case d <= 0:
		return "0s"
	case d < time.Second:
		return number(float64(d)/float64(time.Millisecond)) + "ms"
	case d < time.Minute:
		return number(d.Seconds()) + "s"
	case d < time.Hour:
		return two(time.Minute, time.Second, "ms")
	case d < day:
		return two(time.Hour, time.Minute, "hm")
	}
	return two(day, time.Hour, "dh")
}

func duration(seconds float64) time.Duration {
	const longest = 250 * 365 * 24 * 3600
	return time.Duration(min(seconds, longest) * float64(time.Second))
}

func seconds(s *float64) string {
	if s == nil {
		return none
	}
	return lasting(duration(*s))
}

func age(s *int64) string {
	if s == nil {
		return none
	}
	return lasting(duration(float64(*s)))
}

// number keeps a decimal only where it matters.
func number(f float64) string {
	switch {
	case math.Abs(f) >= 10:
		return humanize.Commaf(math.Round(f))
	case math.Abs(f) >= 1:
		return humanize.Ftoa(math.Round(f*10) / 10)
	}
	return humanize.Ftoa(math.Round(f*100) / 100)
}

func percent(share float64) string { return number(100*share) + "%" }

// extent is a share as an SVG length.
func extent(share float64) string { return fmt.Sprintf("%.2f%%", 100*max(0, min(share, 1))) }

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return none
	}
	return t.UTC().Format(time.DateTime)
}

func ago(t time.Time) string {
	switch d := time.Since(t).Truncate(time.Second); {
	case t.IsZero():
		return none
	case d == 0:
		return "just now"
	case d < 0:
		return "in " + lasting(-d)
	default:
		return lasting(d) + " ago"
	}
}

func outcomeTone(o receipt.Outcome) tone {
	switch o {
	case receipt.Published, receipt.Repaired, receipt.Passed, receipt.Matches:
		return good
	case receipt.Failed, receipt.Differs:
		return bad
	case receipt.Held, receipt.RolledBack, receipt.Cancelled:
		return warn
	default:
		return plain
	}
}

func stateTone(s catalog.State) tone {
	switch s {
	case catalog.Live:
		return good
	case catalog.Held:
		return warn
	case catalog.Loading, catalog.Ready:
		return busy
	default:
		return plain
	}
}

func stepTone(s api.Step) tone {
	switch {
	case s == api.Normal:
		return good
	case s.Below(api.Partial):
		return bad
	}
	return warn
}
