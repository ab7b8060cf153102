package tags

import (
	"math"
	"strconv"
	"time"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// clockSkew is how far a source's clock may be ahead before its rows count as dated in the future.
const clockSkew = 5 * time.Minute

// overlapped returns the lower bound of the window after cursor.
func overlapped(cursor source.Mark, c spec.Cursor) (source.Mark, error) {
	if t, isTime := cursor.Time(); isTime {
		switch {
		case c.Overlap != nil:
			return source.TimeMark(t.Add(-*c.Overlap)), nil
		case c.OverlapRows != nil:
			return source.Mark{}, fault.Config.Errorf("the cursor is a time, so cursor.overlap needs a unit, as in 48h")
		}
		return source.TimeMark(t.Add(-spec.DefaultOverlap)), nil
	}
	n, isNumber := cursor.Number()
	rows := spec.DefaultOverlapRows
	switch {
	case !isNumber:
		return source.Mark{}, nil
	case c.OverlapRows != nil:
		rows = *c.OverlapRows
	case c.Overlap != nil:
		return source.Mark{}, fault.Config.Errorf("the cursor is an integer, so cursor.overlap is a plain number; " +
			"for epoch times, declare the column a timestamp")
	}
	return source.NumberMark(max(n, math.MinInt64+rows) - rows), nil
}

// suits fails if a pipeline's settings do not fit the first cursor value that its source shows. An epoch
// time read as an integer would lose the overlap, and one row in the future would drag the cursor along.
func suits(first source.Mark, p spec.Pipeline) error {
	c := p.Sync.Cursor
	_, isNumber := first.Number()
	_, declared := p.Columns[c.Column]
	guessed := isNumber && !declared && c.OverlapRows == nil && c.Overlap == nil
	asTime, _ := first.Like(source.TimeMark(time.Unix(0, 0))).Time()
	if guessed && asTime.Year() >= 2000 && asTime.Year() <= 2100 {
		return fault.Config.Errorf("cursor %s has the value %s, which may be an epoch time. If it is, declare it a timestamp under columns, "+
			"or convert it in the query. If not, declare it int64", c.Column, first)
	}
	_, err := overlapped(first, c)
	return err
}

// Lower returns the inclusive lower bound of the next ordinary run, or none if that is a full scan.
func (s *State) Lower(c spec.Cursor) (source.Mark, error) {
	lower, err := overlapped(s.Cursor, c)
	if s.Unsettled && (s.Earlier.IsZero() || s.Earlier.Before(lower)) {
		lower = s.Earlier
	}
	if lower.Before(s.Floor) {
		lower = s.Floor
	}
	return lower, err
}

// lateness describes a change that is dated at, and was first seen when the cursor stood at cursor.
func lateness(at, cursor source.Mark, c spec.Cursor) receipt.Late {
	lower, _ := overlapped(cursor, c)
	if !at.Before(cursor) || at.Before(lower) {
		return receipt.Late{}
	}
	if t, isTime := at.Time(); isTime {
		end, _ := cursor.Time()
		start, _ := lower.Time()
		return receipt.Late{Rows: 1, Behind: end.Sub(t).String(), Share: spec.ShareOf(int64(end.Sub(t)), int64(end.Sub(start)))}
	}
	n, _ := at.Number()
	end, _ := cursor.Number()
	start, _ := lower.Number()
	return receipt.Late{Rows: 1, Behind: strconv.FormatInt(end-n, 10), Share: spec.ShareOf(end-n, end-start)}
}

// SetCursor moves the cursor by an operator's order, and gives up any scan under way. With skip, the overlap does not reach behind it.
func (s *State) SetCursor(p spec.Pipeline, indexUUID string, to source.Mark, skip bool, now time.Time) error {
	switch {
	case p.Sync.Cursor.Column == "" && !p.Source.Incremental:
		return fault.Config.Errorf("the pipeline has no cursor, and every run reads everything")
	case !s.Typed.IsZero() && !s.Typed.Comparable(to):
		return fault.Config.Errorf("the cursor has values such as %s, and %s is not of its type", s.Typed, to)
	case s.Settings != "" && !s.sameAs(p, ""):
		return fault.Refused.Errorf("the source or the columns have changed, so everything must be read first (see: feeder run %s)", p.Name)
	case source.TimeMark(now).Before(to):
		return fault.Config.Errorf("%s is in the future, and every row up to then would be passed over", to)
	}
	if _, err := overlapped(to, p.Sync.Cursor); err != nil {
		return err
	}
	s.ResetCursor()
	if s.Index != indexUUID {
		s.Seq, s.Documents, s.Key = 0, 0, nil
	}
	s.Index, s.Settings, s.Cursor, s.Scanned = indexUUID, Settings(p), to, now
	if skip {
		s.Floor = to
	}
	return nil
}

// ResetCursor makes the next run a full scan.
func (s *State) ResetCursor() {
	s.Cursor, s.Floor, s.Scanned, s.Scan, s.Held, s.Failures = source.Mark{}, source.Mark{}, time.Time{}, nil, nil, Failures{}
	s.Spent, s.Rebuild = Spent{}, false
	s.Unsettled, s.Earlier = false, source.Mark{}
}
