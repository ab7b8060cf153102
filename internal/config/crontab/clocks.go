package crontab

import (
	"iter"
	"slices"
	"strings"
	"time"
)

// MakeUps returns the moments between two times at which the clocks go forward over a time that the line names.
// Crontab then runs the job at once, unless its minute or hour starts with a star. Temporal would skip it.
func MakeUps(line string, from, until time.Time) ([]time.Time, error) {
	fires, err := atFixedTimes(line)
	if fires == nil {
		return nil, err
	}
	var moments []time.Time
	for change, shift := range clockChanges(from, until) {
		if skipsOver(fires, change, shift) {
			moments = append(moments, change)
		}
	}
	return moments, nil
}

// Repeats returns the moments between two times at which the line fires, and whose time of day comes again as the clocks go back.
// Crontab runs the job only then, unless its minute or hour starts with a star. Temporal would run it both times.
func Repeats(line string, from, until time.Time) ([]time.Time, error) {
	fires, err := atFixedTimes(line)
	if fires == nil {
		return nil, err
	}
	var moments []time.Time
	for change, shift := range clockChanges(from, until) {
		for t := range minutes(change.Add(shift), change) {
			if fires(t) {
				moments = append(moments, t)
			}
		}
	}
	return moments, nil
}

// A Stretch is the hours around a change of the clocks, and the moments in them at which crontab runs the job.
type Stretch struct {
	// Hours has one moment of each hour that the clocks show.
	Hours []time.Time
	Runs  []time.Time
}

// OddStretches returns those with a run in which the clocks move by more or less than an hour.
// Temporal takes every change to be an hour, and there it would add runs and leave others out.
func OddStretches(line string, from, until time.Time) ([]Stretch, error) {
	fires, err := atFixedTimes(line)
	if fires == nil {
		return nil, err
	}
	var stretches []Stretch
	for change, shift := range clockChanges(from, until) {
		if shift == 0 || shift.Abs() == time.Hour {
			continue
		}
		if s := stretchAround(fires, change, shift); len(s.Runs) > 0 {
			stretches = append(stretches, s)
		}
	}
	return stretches, nil
}

func stretchAround(fires func(time.Time) bool, change time.Time, shift time.Duration) Stretch {
	var s Stretch
	covers := func(t time.Time) bool {
		return slices.ContainsFunc(s.Hours, func(h time.Time) bool { return h.Day() == t.Day() && h.Hour() == t.Hour() })
	}
	reach := shift.Abs() + time.Hour
	for t := range minutes(change.Add(-reach), change.Add(reach)) {
		if !covers(t) {
			s.Hours = append(s.Hours, t)
		}
	}
	for t := range minutes(change.Add(-2*reach), change.Add(2*reach)) {
		secondCopy := !t.Before(change) && t.Before(change.Add(-shift))
		madeUp := t.Equal(change) && skipsOver(fires, change, shift)
		if madeUp || covers(t) && fires(t) && !secondCopy {
			s.Runs = append(s.Runs, t)
		}
	}
	return s
}

// skipsOver reports whether a change takes the clocks over a time at which the line fires.
func skipsOver(fires func(time.Time) bool, change time.Time, shift time.Duration) bool {
	// The old zone's clock goes on through the times that are skipped.
	old := time.FixedZone(change.Add(-time.Second).Zone())
	return slices.ContainsFunc(slices.Collect(minutes(change.In(old), change.Add(shift))), fires)
}

func minutes(from, until time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for t := from; t.Before(until); t = t.Add(time.Minute) {
			if !yield(t) {
				return
			}
		}
	}
}

// atFixedTimes returns nil for a line whose minute or hour starts with a star, which follows the clock wherever it goes.
func atFixedTimes(line string) (fires func(time.Time) bool, _ error) {
	calendars, err := Parse(line)
	if fields, _ := split(line); err != nil || strings.Contains(fields[0][:1]+fields[1][:1], "*") {
		return nil, err
	}
	return func(t time.Time) bool {
		return slices.ContainsFunc(calendars, func(c Calendar) bool { return c.has(t) })
	}, nil
}

// clockChanges yields the moments at which the clocks of from's zone are moved, and by how much.
func clockChanges(from, until time.Time) iter.Seq2[time.Time, time.Duration] {
	return func(yield func(time.Time, time.Duration) bool) {
		for t := from; ; {
			_, before := t.Zone()
			_, change := t.ZoneBounds()
			_, after := change.Zone()
			if change.IsZero() || change.After(until) || !yield(change, time.Duration(after-before)*time.Second) {
				return
			}
			t = change.Add(24 * time.Hour)
		}
	}
}

func (c Calendar) has(t time.Time) bool {
	return slices.Contains(c.Minute, t.Minute()) && slices.Contains(c.Hour, t.Hour()) && slices.Contains(c.DayOfMonth, t.Day()) &&
		slices.Contains(c.Month, int(t.Month())) && slices.Contains(c.DayOfWeek, int(t.Weekday()))
}
