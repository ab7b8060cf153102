package httpapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// These bound a page in memory, which its size in bytes does not when records are tiny or sparse.
const (
	maxRecords = 1_000_000
	maxCells   = 8_000_000
)

var errPageTooLarge = fault.BadInput.Errorf("the page has more than %d records or %d values; ask for smaller pages, or set `select:`",
	maxRecords, maxCells)

// decode replaces the batch's content with the items, of which the first has the given position.
func (d *decoder) decode(items []gjson.Result, position int64, batch *source.Batch) error {
	if err := d.survey(items); err != nil {
		return err
	}
	width := len(d.columns)
	cells := len(items) * width
	if cells > maxCells {
		return errPageTooLarge
	}
	batch.Rows, batch.Rejects = batch.Rows[:0], batch.Rejects[:0]
	batch.Cells = slices.Grow(batch.Cells[:0], cells)[:cells]
	schema := d.schema()
	for _, item := range items {
		values := table.Slot(batch, width, len(batch.Rows))
		if reject := d.row(item, position, values); reject.Reason == "" {
			batch.Rows = append(batch.Rows, record.Row{Position: position, Values: values})
		} else {
			reject.Position, reject.Record, reject.Key = position, table.Excerpt(item.Raw), source.KeyOf(values[:len(d.want.Key)])
			reject.Keep(schema, values)
			batch.Rejects = append(batch.Rejects, reject)
		}
		position++
	}
	return nil
}

// row fills values and returns the record's first fault, if any. It reads on past a fault, to reach the key.
func (d *decoder) row(item gjson.Result, position int64, values []record.Value) (reject source.Reject) {
	clear(values)
	if !item.IsObject() {
		return source.Reject{Reason: "not a JSON object"}
	}
	for name, value := range d.paths.Fields(item) {
		i, known := d.index[name]
		if !known {
			if len(d.want.Select) == 0 {
				reject = source.Reject{Reason: "a column's name is not valid UTF-8"}
			}
			continue
		}
		c := &d.columns[i]
		v, err := d.value(i, value)
		if c.seenAt == position {
			v, err = record.Value{}, errors.New("is given twice")
		}
		values[i], c.seenAt = v, position
		if err != nil {
			reject.Blame(c.Name, err)
		}
	}
	return reject
}

func (d *decoder) value(i int, value gjson.Result) (record.Value, error) {
	c, isKey := &d.columns[i], i < len(d.want.Key)
	switch {
	case !utf8.ValidString(value.Raw):
		return record.Value{}, errors.New("is not valid UTF-8")
	case isKey && value.Type == gjson.JSON:
		return record.Value{}, errors.New("is an array or an object, which cannot be a key")
	case isKey && value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return record.Convert(record.FloatValue(value.Num), record.String, nil)
	case d.want.Loose && value.Type == gjson.Number:
		value.Raw = table.Whole(value.Raw)
	case c.stated && c.Type.IsList() && (value.Type == gjson.Number || value.IsBool()):
		value = gjson.Parse("[" + value.Raw + "]")
	case !c.stated && c.Type.Elem().IsNumber() && value.Type != gjson.Number && record.ListSpelledAsID(value.String()):
		// 007 must not turn into 7 only because the live version had no such id.
		return record.Value{}, fmt.Errorf("%.80q would lose its spelling as %s; declare the type under `columns:`", value.String(), c.Type)
	}
	return record.ParseJSON(value, c.Type, d.zone)
}
