package docstore

import (
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// Values returns a document's values in the order of columns, for the checks to compare with those of an Entity.
// An empty list is null, any other list is its JSON text, and a time is text.
func (d *Document) Values(columns record.Schema) []record.Value {
	return valuesOf(d.Body, columns, ColumnName)
}

// Values is as that of a Document.
func (e Entity) Values(columns record.Schema) []record.Value {
	return valuesOf(e.Value, columns, func(name string) string { return name })
}

func valuesOf(row []byte, columns record.Schema, columnOf func(name string) string) []record.Value {
	values := make([]record.Value, len(columns))
	gjson.ParseBytes(row).ForEach(func(name, value gjson.Result) bool {
		if i := columns.Index(columnOf(name.Str)); i >= 0 {
			values[i] = valueOf(value)
		}
		return true
	})
	return values
}

func valueOf(v gjson.Result) record.Value {
	// As a float, a long id would lose the digits that tell it from the next.
	const floatDigits = 15
	switch {
	case v.Type == gjson.Null || v.Raw == "[]":
		return record.Value{}
	case v.Type == gjson.String:
		return record.StringValue(v.Str)
	case v.Type != gjson.Number:
		return record.StringValue(v.Raw)
	case len(v.Raw) > floatDigits && !strings.ContainsAny(v.Raw, ".eE"):
		return record.IntValue(v.Int())
	}
	return record.FloatValue(v.Num)
}
