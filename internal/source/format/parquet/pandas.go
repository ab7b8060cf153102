package parquet

import (
	"regexp"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

const firstUnnamedIndex = "__index_level_0__"

var (
	// unnamedIndex is how pyarrow and Dask name an index that has no name. Other tools pass such a column on.
	unnamedIndex = regexp.MustCompile(`^__(index_level_\d+|null_dask_index)__$`)
	// fastparquetIndex is how fastparquet does.
	fastparquetIndex = regexp.MustCompile(`^(index|level_\d+)$`)
)

func pandasMetadata(footer *parquet.File, key string) []gjson.Result {
	metadata, _ := footer.Lookup("pandas")
	return gjson.Get(metadata, key).Array()
}

func byFastparquet(footer *parquet.File) bool {
	return strings.HasPrefix(footer.Metadata().CreatedBy, "fastparquet")
}

// pandasNotes is for files with no Arrow schema, such as fastparquet's.
func pandasNotes(footer *parquet.File) note {
	scales := map[string]int{"timedelta64[s]": 0, "timedelta64[ms]": 3, "timedelta64[us]": 6, "timedelta64[ns]": 9}
	root := note{fields: map[string]note{}}
	for _, column := range pandasMetadata(footer, "columns") {
		name, typ := column.Get("field_name").Str, column.Get("numpy_type").Str
		if scale, ok := scales[typ]; ok {
			root.fields[name] = note{kind: duration, scale: scale}
		} else if frequency, ok := strings.CutPrefix(typ, "period["); ok {
			root.fields[name] = note{kind: period, name: strings.TrimSuffix(frequency, "]")}
		} else if byFastparquet(footer) && misscalesTime(footer.Root().Column(name), typ) {
			root.fields[name] = note{
				kind: unreadable, name: "a time that fastparquet writes in the wrong unit",
				step: "write it with pyarrow, or call dt.as_unit('ns') on it first",
			}
		} else if column.Get("pandas_type").Str == "datetime" {
			root.fields[name] = note{kind: localTime, scale: unknownScale}
		}
	}
	return root
}

// misscalesTime reports whether fastparquet loses a column of times, which then all fall in 1970.
func misscalesTime(column *parquet.Column, numpyType string) bool {
	if column == nil || !column.Leaf() || !strings.HasPrefix(numpyType, "datetime64[") {
		return false
	}
	if column.Type().Kind() == parquet.Int96 {
		return !strings.HasPrefix(numpyType, "datetime64[ns")
	}
	return strings.HasPrefix(numpyType, "datetime64[s")
}

// rowRange is a RangeIndex, which pandas keeps only in the metadata.
type rowRange struct{ start, step int64 }

// addIndex leaves out an index with no name unless it is asked for, and makes a column of a RangeIndex.
func (l *layout) addIndex() {
	for i, e := range l.entries {
		if unnamedIndex.MatchString(e.name) {
			l.entries[i].onRequest = true
		}
	}
	for _, index := range pandasMetadata(l.footer, "index_columns") {
		if index.Get("kind").Str == "range" {
			l.addRange(index)
		} else if i, ok := l.byName[index.Str]; ok && byFastparquet(l.footer) && fastparquetIndex.MatchString(index.Str) {
			l.entries[i].onRequest = true
		}
	}
}

func (l *layout) addRange(index gjson.Result) {
	rows := &rowRange{start: index.Get("start").Int(), step: index.Get("step").Int()}
	e := entry{name: index.Get("name").String(), field: field{rows: rows, scalar: scalar{typ: record.Int64}}}
	if e.name == "" {
		e.name, e.onRequest = firstUnnamedIndex, true
	}
	if _, stored := l.byName[e.name]; stored {
		return
	}
	// A table that is sliced, filtered or written in pieces keeps the metadata of the whole frame.
	if !rows.endsAt(index.Get("stop").Int(), l.footer.NumRows()) {
		e.onRequest = true
		e.refusal = &refusal{
			what: "a RangeIndex of pandas that does not have as many rows as the file",
			step: "call reset_index() on the frame before it is written",
		}
	}
	l.add(e)
}

func (r *rowRange) endsAt(stop, rows int64) bool {
	next := r.start + rows*r.step
	if r.step < 0 {
		return next <= stop && (rows == 0 || stop < next-r.step)
	}
	return next >= stop && (rows == 0 || stop > next-r.step)
}

// rangeCells counts out a RangeIndex.
type rangeCells struct {
	unpaged
	name       string
	next, step int64
	goal       goal
}

func (*rangeCells) fit(rows, _ int) (int, error) { return rows, nil }

func (c *rangeCells) read(cells []record.Value, stride int, rows []verdict) error {
	for row := range rows {
		v, err := record.Convert(record.IntValue(c.next), c.goal.typ, c.goal.zone)
		if err != nil {
			rows[row].fail(c.name, err)
		}
		cells[row*stride] = v
		c.next += c.step
	}
	return nil
}
