package config

import (
	"strconv"
	"strings"
	"time"
)

var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// countPer takes a rate such as 600/m apart. It returns false once it has reported that text is not like the examples.
func (v value) countPer(text, examples string) (n float64, per time.Duration, ok bool) {
	count, unit, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	n, err := strconv.ParseFloat(count, 64)
	if err != nil || !isDecimal(count) || rateUnits[unit] == 0 {
		v.fail("expected a rate such as %s, found %s", examples, v.shown())
		return 0, 0, false
	}
	return n, rateUnits[unit], true
}

// rate reads a number of requests per unit of time, and returns the time between two of them.
func (v value) rate(text string) time.Duration {
	n, per, ok := v.countPer(text, "10/s, 600/m or 1000/h")
	gap := float64(per) / n
	if ok && gap > float64(time.Hour) {
		v.fail("must be at least 1/h")
	}
	return time.Duration(gap)
}

// Outside these bounds, one batch of rows would wait for minutes, or a row's time could not be told in nanoseconds.
const slowestRow, fastestRow = time.Second / 100, time.Second / 10_000_000

func (v value) rowRate(text string) time.Duration {
	n, per, ok := v.countPer(text, "50000/s or 3000000/m")
	gap := float64(per) / n
	if ok && (gap > float64(slowestRow) || gap < float64(fastestRow)) {
		v.fail("must be from 100/s to 10000000/s: it counts rows, not requests")
	}
	return time.Duration(gap)
}

// perSecond reads a rate such as 500/s or 600/m. A bare number is for each second.
func (v value) perSecond(text string) float64 {
	if !strings.Contains(text, "/") {
		text += "/s"
	}
	n, per, _ := v.countPer(strings.ReplaceAll(text, "_", ""), "500/s or 600/m")
	return n / per.Seconds()
}
