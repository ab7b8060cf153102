package transform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// A test is a condition fitted to its column.
type test struct {
	spec.Condition
	// place is -1 in a page that lacks the column.
	place int
	among map[record.Value]bool
	bound record.Value
	zone  *time.Location
}

func newTest(c spec.Condition, schema record.Schema, zone *time.Location) (test, error) {
	t := test{Condition: c, place: schema.Index(c.Column), among: map[record.Value]bool{}, zone: zone}
	if t.place < 0 || schema[t.place].Type.Elem() == record.Unknown {
		return t, nil
	}
	as := schema[t.place].Type.Elem()
	if c.Test != spec.In && c.Test != spec.NotIn && len(c.Values) > 0 {
		var err error
		if t.bound, err = boundOf(c.Values[0], as, zone); err != nil {
			return t, fault.Config.Errorf("where.%s: the column is %s, and %w", c.Column, as, err)
		}
		return t, nil
	}
	// A value of another type is no mistake: an inferred column's type depends on the day's rows.
	for _, text := range spelledOut(c.Values, as, zone) {
		v, err := record.Parse(text, as, zone)
		if errors.Is(err, record.ErrEpochUnit) {
			return t, fault.Config.Errorf("where.%s: %w", c.Column, err)
		}
		if err == nil {
			t.among[v] = true
			if as == record.Float {
				t.among[record.Float32Value(float32(v.Float()))] = true
			}
		}
	}
	return t, nil
}

// spelledOut adds the forms that true and false have in a column of numbers, or in one that a stray word has made text.
// It also adds the other form that a date has in a key.
func spelledOut(texts []string, as record.Type, zone *time.Location) []string {
	all := slices.Clone(texts)
	for _, text := range texts {
		if as == record.String {
			all = append(all, record.DateSpellings(text, 1, func() *time.Location { return cmp.Or(zone, time.UTC) })...)
		}
		switch forms := truths[strings.ToLower(text)]; {
		case forms == nil:
		case as.IsNumber():
			all = append(all, forms[0])
		case as == record.String:
			all = append(all, forms...)
		}
	}
	return all
}

var truths = map[string][]string{"true": {"1", "true", "True", "TRUE"}, "false": {"0", "false", "False", "FALSE"}}

// boundOf reads a bound for text as a number or a time if it is one, since as text 9 is above 10.
func boundOf(text string, as record.Type, zone *time.Location) (record.Value, error) {
	tries := []record.Type{as}
	switch as {
	case record.String:
		tries = []record.Type{record.Int64, record.Float, record.Timestamp, record.String}
	case record.Int64:
		tries = []record.Type{record.Int64, record.Float}
	default:
	}
	for _, to := range tries[:len(tries)-1] {
		if v, err := record.Parse(text, to, zone); err == nil && !v.IsNull() {
			return v, nil
		}
	}
	return record.Parse(text, tries[len(tries)-1], zone)
}

// holds is true of a list if it is true of any element, and for NotIn if no element is among the values.
func (t *test) holds(values []record.Value) (bool, error) {
	var v record.Value
	if t.place >= 0 {
		v = values[t.place]
	}
	empty := v.IsNull() || v.IsNaN() || v.Type().IsList() && v.Len() == 0 || v == record.StringValue("")
	if t.Test == spec.Filled || t.Test == spec.Empty {
		return empty == (t.Test == spec.Empty), nil
	}
	if !v.Type().IsList() {
		matches, err := t.matches(v)
		return matches != (t.Test == spec.NotIn), err
	}
	for element := range v.Elements() {
		if matches, err := t.matches(element); matches || err != nil {
			return t.Test != spec.NotIn, err
		}
	}
	return t.Test == spec.NotIn, nil
}

func (t *test) matches(v record.Value) (bool, error) {
	if t.Test == spec.In || t.Test == spec.NotIn {
		return t.among[v], nil
	}
	if to := t.bound.Type(); v.Type() == record.String && to != record.String {
		read, err := record.Parse(v.Text(), to, t.zone)
		if err != nil && to == record.Int64 {
			read, err = record.Parse(v.Text(), record.Float, nil)
		}
		if err != nil {
			return false, fmt.Errorf("%w, so `where:` cannot compare it", err)
		}
		v = read
	}
	if v.IsNull() || v.IsNaN() {
		return false, nil
	}
	order := compare(v, t.bound)
	switch t.Test {
	case spec.Above:
		return order > 0, nil
	case spec.AtLeast:
		return order >= 0, nil
	case spec.Below:
		return order < 0, nil
	default:
		return order <= 0, nil
	}
}

func compare(v, bound record.Value) int {
	switch {
	case v.Type() == record.String:
		return strings.Compare(v.Text(), bound.Text())
	case v.Type() == record.Timestamp:
		return v.Time().Compare(bound.Time())
	case v.Type() != record.Float && bound.Type() != record.Float:
		return cmp.Compare(v.Int(), bound.Int())
	case v == record.Float32Value(float32(bound.Float())):
		return 0 // 0.1 in four bytes is a little more than in eight
	}
	return cmp.Compare(v.Float(), bound.Float())
}
