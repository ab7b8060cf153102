package source

import (
	"fmt"
	"strconv"
	"time"

	"feeder/internal/record"
)

// Mark is a value of a cursor: a time with all its precision, or an integer. The zero Mark is none.
type Mark struct{ value record.Value }

// TimeMark returns the mark of t, and none for the zero time.
func TimeMark(t time.Time) Mark {
	if t.IsZero() {
		return Mark{}
	}
	return Mark{record.TimeValue(t)}
}

// NumberMark returns the mark of n.
func NumberMark(n int64) Mark { return Mark{record.IntValue(n)} }

// MarkOf reads a cursor column's value. Null gives none, and text is read as an integer or else as a time in zone.
func MarkOf(v record.Value, zone *time.Location) (Mark, error) {
	if v.Type() == record.Timestamp && (v.Time().Year() < 1 || v.Time().Year() > 9999) {
		return Mark{}, fmt.Errorf("%s is not in the years 1 to 9999", v)
	}
	if v.IsNull() || v.Type() == record.Timestamp {
		return Mark{v}, nil
	}
	if number, err := record.Convert(v, record.Int64, zone); err == nil {
		return Mark{number}, nil
	}
	if v.Type() == record.String {
		if t, err := record.Convert(v, record.Timestamp, zone); err == nil {
			return Mark{t}, nil
		}
	}
	return Mark{}, fmt.Errorf("%s is neither a time nor an integer", v)
}

// Like reads an integer as an epoch time, if other is a time.
func (m Mark) Like(other Mark) Mark {
	if v, err := record.Convert(m.value, record.Timestamp, time.UTC); err == nil && other.value.Type() == record.Timestamp {
		return Mark{v}
	}
	return m
}

// IsZero reports whether m is none.
func (m Mark) IsZero() bool { return m.value.IsNull() }

// Time returns m's time, if it is one.
func (m Mark) Time() (time.Time, bool) {
	if m.value.Type() != record.Timestamp {
		return time.Time{}, false
	}
	return m.value.Time(), true
}

// Number returns m's integer, if it is one.
func (m Mark) Number() (int64, bool) { return m.value.Int(), m.value.Type() == record.Int64 }

// Comparable reports whether both are times or both are integers.
func (m Mark) Comparable(other Mark) bool { return !m.IsZero() && m.value.Type() == other.value.Type() }

// Before reports whether m is earlier than other. Marks that are not comparable are in no order.
func (m Mark) Before(other Mark) bool {
	if !m.Comparable(other) {
		return false
	}
	if t, isTime := m.Time(); isTime {
		return t.Before(other.value.Time())
	}
	return m.value.Int() < other.value.Int()
}

// Equal reports whether m and other are the same mark.
func (m Mark) Equal(other Mark) bool { return m == other }

// Later returns the later of two marks, or whichever is not none.
func (m Mark) Later(other Mark) Mark {
	if m.IsZero() || m.Before(other) {
		return other
	}
	return m
}

// String gives RFC 3339 in UTC, or decimal digits, or nothing for none.
func (m Mark) String() string {
	if t, isTime := m.Time(); isTime {
		return t.Format(time.RFC3339Nano)
	}
	if n, isNumber := m.Number(); isNumber {
		return strconv.FormatInt(n, 10)
	}
	return ""
}

// MarshalText makes a Mark a string in JSON, where a number could be rounded.
func (m Mark) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads an integer, or a time in an ISO or SQL form, which is in UTC unless it says otherwise.
func (m *Mark) UnmarshalText(text []byte) (err error) {
	*m = (Mark{})
	if len(text) > 0 {
		*m, err = MarkOf(record.StringValue(string(text)), time.UTC)
	}
	return err
}

// MarshalBinary is for spooling, where parsing text again would be most of the cost: the type, then the packed value.
func (m Mark) MarshalBinary() ([]byte, error) { return m.value.MarshalBinary() }

// UnmarshalBinary reads what MarshalBinary writes.
func (m *Mark) UnmarshalBinary(data []byte) error { return m.value.UnmarshalBinary(data) }
