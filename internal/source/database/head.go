package database

import (
	"context"
	"strconv"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// upper returns the greatest cursor value that is not later than now.
func (f *Feed) upper(ctx context.Context, s session, cursor column, now time.Time) (source.Mark, error) {
	if cursor.kind == integer {
		return f.upperNumber(ctx, s, cursor)
	}
	zone := cursor.zoneOf(f.zone)
	newest, err := f.newestTime(ctx, s, cursor, settledWall(now, zone), now)
	if err != nil || newest.IsZero() {
		return source.Mark{}, err
	}
	// A wall time that clocks skipped is read as later than those which sort just after it.
	if change, _ := newest.In(zone).ZoneBounds(); newest.Before(change.Add(shiftAt(change, zone))) {
		skipped, err := f.newestTime(ctx, s, cursor, wallAt(change, zone).Add(-time.Microsecond), now)
		return source.TimeMark(newest).Later(source.TimeMark(skipped)), err
	}
	return source.TimeMark(newest), nil
}

func (f *Feed) upperNumber(ctx context.Context, s session, cursor column) (source.Mark, error) {
	top, err := f.greatest(ctx, s, cursor, condition{column: cursor, op: isNotNull})
	if err != nil || !top.Valid {
		return source.Mark{}, err
	}
	n, err := strconv.ParseInt(top.String, 10, 64)
	if err != nil {
		return source.Mark{}, fault.BadInput.Errorf("the cursor column %q holds %s, which does not fit in an int64", cursor.name, top.String)
	}
	return source.NumberMark(n), nil
}

// newestTime returns the last value up to a wall time that is a real date and not after now, or zero.
func (f *Feed) newestTime(ctx context.Context, s session, cursor column, wall, now time.Time) (time.Time, error) {
	for limit := (condition{cursor, "<=", cursor.spell(wall)}); ; {
		top, err := f.greatest(ctx, s, cursor, limit)
		if err != nil || !top.Valid || isBlankTime(top.String) {
			return time.Time{}, err
		}
		if t, err := cursor.time(top.String, f.zone); err == nil && !t.After(now) {
			return t, nil
		}
		limit = condition{cursor, "<", top.String}
	}
}

func (f *Feed) greatest(ctx context.Context, s session, c column, where condition) (top cell, err error) {
	sel := selection{columns: []string{c.expr}, where: []condition{where}, orderBy: []string{c.expr + " DESC"}, limit: 1}
	err = s.query(ctx, f.statement(sel), func(r row) error {
		top = r[0]
		return nil
	})
	return top, err
}
