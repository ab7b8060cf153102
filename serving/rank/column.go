package rank

import (
	"math"
	"strconv"

	"feeder/internal/record"
)

type origin uint8

const (
	itemColumn origin = iota
	userColumn
	itemID
	userID
	recallScore
	sourceScore
)

// place is where an Input holds a value.
type place struct {
	origin origin
	index  int
	typ    record.Type
}

func (p place) ofUser() bool { return p.origin == userColumn || p.origin == userID }

// value takes no item for a place of the user's.
func (p place) value(in *Input, item *Item) record.Value {
	switch p.origin {
	case itemColumn:
		if p.index < len(item.Values) {
			return item.Values[p.index]
		}
	case userColumn:
		if p.index < len(in.User.Values) {
			return in.User.Values[p.index]
		}
	case itemID:
		return record.StringValue(item.ID)
	case userID:
		if in.UserID != "" {
			return record.StringValue(in.UserID)
		}
	case recallScore:
		return record.FloatValue(item.Recall)
	case sourceScore:
		if p.index < len(item.Scores) {
			return record.FloatValue(item.Scores[p.index])
		}
	}
	return record.Value{}
}

// column is a feature that has been found in the schemas.
type column struct {
	place
	// A cross takes the item's value from place, and the user's from user.
	cross string
	user  place
	// codes is nil for a feature that is not categorical.
	codes map[record.Value]float64
}

// numbers sets dst to each item's value, with NaN for a missing one.
func (c *column) numbers(in *Input, dst []float64) {
	switch {
	case c.cross == overlap:
		c.overlaps(in, dst)
	case c.cross == dot:
		c.dots(in, dst)
	case c.ofUser():
		fill(dst, c.encode(c.value(in, nil)))
	case c.origin == itemColumn && c.codes == nil && c.typ.IsNumber():
		// The commonest case makes no calls.
		for i := range dst {
			dst[i] = math.NaN()
			if values := in.Items[i].Values; c.index < len(values) && values[c.index].Type().IsNumber() {
				dst[i] = values[c.index].Float()
			}
		}
	default:
		for i := range dst {
			dst[i] = c.encode(c.value(in, &in.Items[i]))
		}
	}
}

func (c *column) encode(v record.Value) float64 {
	if c.codes == nil {
		return number(v)
	}
	if code, ok := c.codes[canonical(v)]; ok {
		return code
	}
	return math.NaN()
}

func number(v record.Value) float64 {
	switch v.Type() {
	case record.Float, record.Int64:
		return v.Float()
	case record.Bool:
		if v.Bool() {
			return 1
		}
		return 0
	case record.Timestamp:
		t := v.Time()
		return float64(t.Unix()) + float64(t.Nanosecond())/1e9
	case record.String:
		// Binding lets no string but an id get here.
		if x, err := strconv.ParseFloat(v.Text(), 64); err == nil {
			return x
		}
		return math.NaN()
	default:
		return math.NaN()
	}
}

// canonical makes equal floats equal as Values, whatever their width or the sign of their zero.
func canonical(v record.Value) record.Value {
	if v.Type() != record.Float {
		return v
	}
	if v.Float() == 0 {
		return record.FloatValue(0)
	}
	return record.FloatValue(v.Float())
}

func fill(dst []float64, x float64) {
	for i := range dst {
		dst[i] = x
	}
}
