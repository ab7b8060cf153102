package xlsx

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"feeder/internal/record"
)

// maxExact is the first number with more than the 15 digits that a spreadsheet keeps.
const maxExact = 1e15

var errUncalculated = errors.New("is a formula with no saved result; " +
	"open the workbook in a spreadsheet program and save it, or write values")

// A formulaError is what a cell shows in place of a result, such as #N/A.
type formulaError string

func (e formulaError) Error() string {
	return fmt.Sprintf("has the error %.20s; if it means null, list it under `nulls:`", string(e))
}

// A cell has a value of its own type, whatever its column's. A time is as clocks show it, in no zone.
type cell struct {
	column int
	value  record.Value
	// err says why the cell has no value to serve.
	err error
}

// cell returns an error for damage.
func (b *book) cell(s stored) (cell, error) {
	// XlsxWriter saves 0 as the result of every formula.
	if s.Formula != nil && (s.Value == "" && s.Type != "str" || s.Value == "0" && s.Type != "b" && b.uncalculated) {
		return cell{err: errUncalculated}, nil
	}
	switch {
	case s.Type == "inlineStr":
		return textCell(unescape(s.Inline + strings.Join(s.Runs, ""))), nil
	case s.Value == "":
		return cell{}, nil
	case s.Type == "str":
		return textCell(unescape(s.Value)), nil
	case s.Type == "s":
		i, err := strconv.Atoi(strings.TrimSpace(s.Value))
		if err != nil || i < 0 || i >= len(b.texts) {
			return cell{}, fmt.Errorf("there is no shared string %.20q", s.Value)
		}
		return textCell(b.texts[i]), nil
	case s.Type == "e":
		return cell{err: formulaError(s.Value)}, nil
	case s.Type == "b":
		truth, err := strconv.ParseBool(s.Value)
		return cell{value: record.BoolValue(truth)}, err
	case s.Type == "d":
		if wall, err := record.Parse(s.Value, record.Timestamp, nil); err == nil {
			return cell{value: wall}, nil
		}
		return textCell(s.Value), nil
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(s.Value), 64)
	switch {
	case err != nil:
		return cell{err: fmt.Errorf("%.40q is not a number", s.Value)}, nil //nolint:nilerr // The cell is bad, and the sheet is sound.
	case s.Style >= 0 && s.Style < len(b.shows) && b.shows[s.Style] != asNumber:
		return b.timeCell(number, b.shows[s.Style]), nil
	case number == math.Trunc(number) && math.Abs(number) < maxExact:
		return cell{value: record.IntValue(int64(number))}, nil
	}
	return cell{value: record.FloatValue(number)}, nil
}

func textCell(text string) cell {
	if text == "" {
		return cell{}
	}
	return cell{value: record.StringValue(text)}
}

// escaped is how a workbook holds a character that XML cannot, such as _x000D_.
var escaped = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func unescape(text string) string {
	return escaped.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16)
		return string(rune(code))
	})
}

// as returns the cell as a value of a column's type.
func (c cell) as(to record.Type, zone *time.Location) (record.Value, error) {
	switch own := c.value.Type(); {
	case c.err != nil:
		return record.Value{}, c.err
	case own == record.Float && to.Elem() != record.Float && to != record.Timestamp && math.Abs(c.value.Float()) >= maxExact:
		return record.Value{}, fmt.Errorf("%s has more than the 15 digits that a spreadsheet keeps of a number; store the column as text",
			c.value)
	case own == record.Timestamp && to.Elem() == record.String:
		return record.Convert(record.StringValue(c.text()), to, zone)
	case own == record.Timestamp:
		return record.Convert(record.TimeValue(record.InZone(c.value.Time(), zone)), to, zone)
	}
	return record.Convert(c.value, to, zone)
}

// text returns the cell as a name, or a time as a string.
func (c cell) text() string {
	switch c.value.Type() {
	case record.Unknown, record.String:
		return strings.TrimSpace(c.value.Text())
	case record.Timestamp:
		return strings.TrimSuffix(c.value.Time().Format("2006-01-02T15:04:05.999"), "T00:00:00")
	default:
		return c.value.String()
	}
}
