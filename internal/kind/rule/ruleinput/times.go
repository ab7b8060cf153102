package ruleinput

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/record"
	"feeder/internal/source"
)

// readPeriod leaves a takedown open at a side that cannot be read, and notes why. Any other rule is then invalid.
func (f *fields) readPeriod(r *rule.Rule) {
	side := func(field string) time.Time {
		alone := f.lenient()
		t := alone.time(field)
		if t.UTC().Year() < 1 {
			alone.fail(field, "is not in the years 1 to 9999")
		}
		if field == "ends_at" && r.IsTakedown() && isNoEnd(t, true) {
			alone.fail(field, fmt.Sprintf("%q may stand for no end; say so under `values.ends_at`, or to end the rule, delete it",
				alone.text(field)))
		}
		switch {
		case alone.flaw == nil:
			return t
		case r.IsTakedown():
			r.Doubt = cmp.Or(r.Doubt, f.explain("", alone.flaw))
		default:
			f.fail(field, alone.flaw.problem)
		}
		return time.Time{}
	}
	r.EndsAt, r.StartsAt = side("ends_at"), side("starts_at")
}

// time takes the epoch's zero and MySQL's zero date for no time.
func (f *fields) time(field string) time.Time {
	text := f.text(field)
	if text == "" || strings.HasPrefix(text, "0000-00-00") {
		return time.Time{}
	}
	var v record.Value
	if number, ok := epochNumber(text); ok {
		v = f.epoch(field, number)
	} else {
		v = f.parse(field, text, record.Timestamp)
	}
	if v.IsNull() || v.Time().Equal(time.Unix(0, 0)) {
		return time.Time{}
	}
	return v.Time()
}

func epochNumber(text string) (record.Value, bool) {
	v := record.StringValue(text)
	if strings.ContainsAny(text, "eE") {
		v, _ = record.Parse(text, record.Float, nil) // Some encoders write every large number as 1.7e9.
	}
	return v, record.IsEpochNumber(v)
}

// epoch reads a number in the stated unit, else in the one that it shows, else in its column's.
func (f *fields) epoch(field string, number record.Value) record.Value {
	unit := f.mapping.Epoch[field]
	v, err := record.StatedEpoch(unit).Convert(number, record.Timestamp, nil)
	if errors.Is(err, record.ErrEpochUnit) {
		v, err = f.unitless(field, number)
	}
	if err == nil && field == "ends_at" && isNoEnd(v.Time(), unit != "" || f.columns[field].Sure) {
		err = fmt.Errorf("%s would be %s, and may stand for no end; say so under `values.ends_at`, or state its unit under `epoch`", number, v)
	}
	if err != nil {
		f.fail(field, err.Error())
		return record.Value{}
	}
	return v
}

// unitless reads a number that does not show its own unit.
func (f *fields) unitless(field string, number record.Value) (record.Value, error) {
	column := f.columns[field]
	if n, err := record.Convert(number, record.Int64, nil); err == nil && field == "updated_at" && n.Int() > 0 && n.Int() < 1e9 {
		column = record.StatedEpoch(record.Seconds) // a counter, which orders changes alike in any unit
	}
	v, err := column.Convert(number, record.Timestamp, nil)
	if errors.Is(err, record.ErrEpochUnit) {
		err = fmt.Errorf("%s is a time in more than one epoch unit; state which, as in `epoch: {%s: ms}` (s, ms, us or ns)", number, field)
	}
	return v, err
}

// isNoEnd reports whether a time is more likely a stand-in, such as -1 or a row of nines, or one that has overflowed.
func isNoEnd(t time.Time, sureOfUnit bool) bool {
	if t.IsZero() || t.Equal(time.Unix(0, 0)) {
		return false
	}
	return t.Year() < 1971 || !sureOfUnit && (t.Year() < 2000 || t.Unix() == 999_999_999)
}

// tally adds a page's cells of a field, and returns what they and the earlier ones say of its unit.
func (p *puller) tally(seen *record.EpochTally, page *source.Page, field string) record.Epoch {
	if i := page.Schema.Index(p.decoder.mapping.Path(field)); i >= 0 {
		for _, row := range page.Rows {
			seen.Add(row.Values[i])
		}
	}
	return seen.Epoch()
}

// takedownIn returns the takedown in a record of which the source could read all but the start or the end.
func (p *puller) takedownIn(schema record.Schema, reject source.Reject) (rule.Rule, bool) {
	period := []string{p.decoder.mapping.Path("starts_at"), p.decoder.mapping.Path("ends_at")}
	if reject.Values == nil || slices.ContainsFunc(reject.Unread, func(column string) bool { return !slices.Contains(period, column) }) {
		return rule.Rule{}, false
	}
	r, flaw := p.decoder.decode(p.object(schema, reject.Values), rule.Envelope{}, p.PulledAt)
	r.Doubt = strings.Clone(reject.Reason)
	return r, flaw == nil && r.IsTakedown()
}
