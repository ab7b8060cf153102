package text

import (
	"fmt"
	"strings"
	"time"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

type csvDecoder struct {
	layout   layout
	splitter *splitter
	columns  []target
	zone     *time.Location
	dates    record.DateOrder
	totals   int64
}

func (d *csvDecoder) next(values []record.Value, reject *source.Reject) (int64, string, error) {
	s := d.splitter
	if err := s.next(); err != nil {
		return 0, "", err
	}
	reject.Reason = d.layout.flaw(s)
	if s.line == d.totals {
		reject.Reason = "this looks like a row of totals; remove it, or move it up if it is a record"
	} else if d.totals > 0 && s.line > d.totals {
		reject.Reason = "this looks like a note below the totals; remove it"
	}
	if reject.Reason != "" {
		// With a field too many or too few, any field may be a piece of another.
		clear(values)
		return s.line, s.raw, nil
	}
	for i := range d.columns {
		field := d.layout.field(i)
		text := ""
		if field != table.Absent {
			text = s.fields[field]
		}
		if text != "" && text[0] == '=' && !d.layout.Verbatim {
			text, _ = unwrapFormula(text)
		}
		if text == "" || s.isNull(field) {
			values[i] = record.Value{}
			continue
		}
		var err error
		if values[i], err = d.value(i, text); err != nil {
			values[i] = record.Value{}
			if MayMeanNull(text) {
				err = fmt.Errorf("%w; if it means null, list it under `nulls:`", err)
			}
			reject.Blame(d.columns[i].Name, err)
		}
	}
	return s.line, s.raw, nil
}

func (d *csvDecoder) value(i int, text string) (v record.Value, err error) {
	column := &d.columns[i]
	if column.Type != record.String && !column.Type.IsList() {
		text = table.Narrow(text)
	}
	switch {
	case column.key && !d.layout.Verbatim:
		key, err := realKey(text, column.style)
		return record.StringValue(key), err
	case column.Type == record.Int64 && isExponent(text, true):
		if text, err = writeOut(text); err != nil {
			return v, err
		}
		return record.Parse(text, column.Type, nil)
	case column.comma:
		v, err = comma.parse(text, column.Type)
	case column.Type == record.Timestamp:
		return record.Parse(d.dates.ISO(text), column.Type, d.zone)
	case column.Type.IsList() && d.layout.Separator == hiveSeparator && strings.Contains(text, hiveListSeparator):
		v, err = record.ParseElements(strings.Split(strings.ReplaceAll(text, hiveNull, ""), hiveListSeparator), column.Type.Elem(), d.zone)
	default:
		if v, err = record.Parse(text, column.Type, d.zone); err != nil && column.Type.IsNumber() {
			v, err = point.parse(text, column.Type)
		}
	}
	if err == nil && column.guarded {
		err = column.keepsSpelling(text)
	}
	return v, err
}
