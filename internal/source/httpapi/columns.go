package httpapi

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// decoder turns records into rows, and keeps their columns from page to page.
type decoder struct {
	want    source.Want
	paths   table.Paths
	zone    *time.Location
	columns []column
	index   map[string]int
}

type column struct {
	record.Column
	// stated says that the pipeline gives the type, and inferred that nothing does. Otherwise it is held.
	stated, inferred bool
	guess            record.Guess
	// seenAt is the position of the last record that had the column.
	seenAt int64
}

// examples stand for the values of earlier pages, of which only the type is kept.
var examples = map[record.Type]string{
	record.Unknown: "null", record.String: `""`, record.Int64: "0", record.Float: "0.5", record.Bool: "true",
}

func newDecoder(want source.Want, earlier record.Schema, zone *time.Location) *decoder {
	d := &decoder{want: want, paths: table.PathsOf(want), zone: zone, index: map[string]int{}}
	names := slices.Concat(want.Key, want.Select)
	if len(want.Select) == 0 {
		names = append(names, earlier.Names()...)
	}
	for _, name := range names {
		if _, known := d.index[name]; !known {
			d.add(name)
		}
	}
	for _, before := range earlier {
		if i, known := d.index[before.Name]; known && d.columns[i].inferred {
			example := examples[before.Type.Elem()]
			if before.Type.IsList() {
				example = "[" + example + "]"
			}
			d.columns[i].guess.AddJSON(gjson.Parse(example))
			d.columns[i].Type = before.Type
		}
	}
	return d
}

func (d *decoder) add(name string) int {
	c := column{Column: record.Column{Name: name, Type: table.Settled(d.want, name)}}
	_, c.stated = table.Stated(d.want, name)
	c.inferred = c.Type == record.Unknown
	d.index[name] = len(d.columns)
	d.columns = append(d.columns, c)
	return len(d.columns) - 1
}

func (d *decoder) schema() record.Schema {
	schema := make(record.Schema, len(d.columns))
	for i, c := range d.columns {
		schema[i] = c.Column
	}
	return schema
}

// survey adds a page's new columns, and widens the inferred types to fit its values.
func (d *decoder) survey(items []gjson.Result) error {
	for _, item := range items {
		if !item.IsObject() {
			continue
		}
		for name, value := range d.paths.Fields(item) {
			i, known := d.index[name]
			switch {
			case known:
			case len(d.want.Select) > 0 || !utf8.ValidString(name):
				continue
			case len(d.columns) >= table.MaxColumns:
				return table.TooManyColumns("the source")
			default:
				i = d.add(strings.Clone(name))
			}
			if c := &d.columns[i]; c.inferred {
				c.guess.AddJSON(value)
			}
		}
	}
	for i := range d.columns {
		if c := &d.columns[i]; c.inferred {
			c.Type = c.guess.Type()
		}
	}
	return nil
}
