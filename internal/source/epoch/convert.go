package epoch

import (
	"cmp"
	"fmt"
	"strings"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/source/format/text"
)

// hiveList respells an array of Hive's text format, which its reader takes apart only for a list type.
var hiveList = strings.NewReplacer("\x02", "|", `\N`, "")

// A converter makes times of some columns of one schema.
type converter struct {
	Columns
	// schema is the source's, and keys how many columns its key has.
	schema record.Schema
	keys   int
	times  []source.TimeColumn
}

// cell returns a value with its text taken apart, where that is a list, and its date in the ISO order.
func (c *converter) cell(t source.TimeColumn, v record.Value) (record.Value, error) {
	switch {
	case t.To.IsList() && (v.Type().IsNumber() || v.Type() == record.Timestamp):
		return record.ListValue(v.Type(), []record.Value{v}), nil
	case v.Type() != record.String:
		return v, nil
	case !t.To.IsList():
		return record.StringValue(c.Dates.ISO(v.Text())), nil
	}
	separator := c.Split[c.schema[t.Place].Name]
	if separator != "" && !strings.HasPrefix(v.Text(), "[") && !strings.HasPrefix(v.Text(), "{") {
		return record.ParseElements(strings.Split(v.Text(), separator), record.String, nil)
	}
	return record.SplitTimes(hiveList.Replace(v.Text()))
}

func (c *converter) value(t source.TimeColumn, v record.Value) (record.Value, error) {
	v, err := c.cell(t, v)
	if err != nil {
		return record.Value{}, err
	}
	return t.Epoch.Convert(v, t.To, c.Zone)
}

// tallies are by the column's name.
type tallies map[string]record.EpochTally

// tally counts the cells of some columns, and reports whether that has settled the unit of each.
func (c *converter) tally(batch *source.Batch, times []source.TimeColumn, seen tallies) (settled bool) {
	settled = true
	for _, t := range times {
		name := c.schema[t.Place].Name
		tally := seen[name]
		for _, row := range batch.Rows {
			v, _ := c.cell(t, row.Values[t.Place]) // apply reports the fault
			tally.Add(v)
		}
		seen[name] = tally
		settled = settled && tally.Settled()
	}
	return settled
}

// takeUnits gives each column that has a tally, and no stated unit, the one that the tally shows.
func (c *converter) takeUnits(seen tallies) {
	for i, t := range c.times {
		if tally, ok := seen[c.schema[t.Place].Name]; ok && !t.Epoch.Sure {
			c.times[i].Epoch = tally.Epoch()
		}
	}
}

// apply converts a batch in place.
func (c *converter) apply(batch *source.Batch) {
	for i := range batch.Rejects {
		if reject := &batch.Rejects[i]; reject.Values != nil {
			c.convert(reject.Values, reject)
		}
	}
	table.Recheck(batch, c.schema, c.keys, c.convert)
}

// convert leaves null in a cell that it cannot read, and blames it.
func (c *converter) convert(values []record.Value, reject *source.Reject) {
	for _, t := range c.times {
		v, err := c.value(t, values[t.Place])
		if err != nil {
			if c.HasNulls && text.MayMeanNull(values[t.Place].Text()) {
				err = fmt.Errorf("%w; if it means null, list it under `nulls:`", err)
			}
			reject.Record = cmp.Or(reject.Record, source.Excerpt(c.schema, values))
			reject.Blame(c.schema[t.Place].Name, err)
		}
		values[t.Place] = v
	}
}
