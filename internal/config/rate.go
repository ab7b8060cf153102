package config

import (
	"strconv"
	"strings"
	"time"
)

var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// rate reads a number of requests per unit of time, and returns the time between two of them.
func (v value) rate() (time.Duration, bool) {
	return v.rateWithin("10/s, 600/m or 1000/h", 0, time.Hour, "must be at least 1/h")
}

func (v value) rateWithin(examples string, shortest, longest time.Duration, outside string) (time.Duration, bool) {
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	count, unit, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	per := rateUnits[unit]
	n, err := strconv.ParseFloat(count, 64)
	switch {
	case err != nil || !isDecimal(count) || per == 0:
		v.fail("expected a rate such as %s, found %s", examples, v.shown())
	case float64(per)/n > float64(longest) || float64(per)/n < float64(shortest):
		v.fail("%s", outside)
	default:
		return time.Duration(float64(per) / n), true
	}
	return 0, false
}

// Outside these bounds, one batch of rows would wait for minutes, or a row's time could not be told in nanoseconds.
const slowestRow, fastestRow = time.Second / 100, time.Second / 10_000_000

func (v value) rowRate() (time.Duration, bool) {
	return v.rateWithin("50000/s or 3000000/m", fastestRow, slowestRow, "must be from 100/s to 10000000/s: it counts rows, not requests")
}

// perSecond reads a rate such as 500/s or 600/m. A bare number is for each second.
func (v value) perSecond() (float64, bool) {
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	count, unit, hasUnit := strings.Cut(strings.NewReplacer(" ", "", "_", "").Replace(text), "/")
	per := rateUnits[unit]
	if !hasUnit {
		per = time.Second
	}
	n, err := strconv.ParseFloat(count, 64)
	if err != nil || !isDecimal(count) || per == 0 {
		v.fail("expected a rate such as 500/s or 600/m, found %s", v.shown())
		return 0, false
	}
	return n / per.Seconds(), true
}
