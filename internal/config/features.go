package config

import (
	"cmp"
	"slices"
	"strings"

	"feeder/internal/record"
)

func (d *draft) checkFeatures(f found) {
	p, validate := &d.spec, f.under("validate")
	if vector := p.Vector.Column; vector != "" && slices.Contains(p.Key, vector) {
		f["vector"].fail("column %s is in key too", quote(vector))
	} else if vector != "" {
		d.mentions = append(d.mentions, mention{vector, f["vector"]})
	}
	if validate.has("norm_drift") && !f.mentions("vector") {
		validate["norm_drift"].fail("needs a vector column, as in `vector: embedding`")
	}
	read := slices.Concat(p.Key, p.Select)
	for _, m := range d.mentions {
		if p.Key != nil && p.Select != nil && !slices.Contains(read, m.column) {
			m.at.fail("column %s is not in select (%s)", quote(m.column), addOrMend(m.column, read))
		} else {
			d.checkType(m)
		}
	}
	d.declare(p.Vector.Column, record.ListOf(record.Float))
	d.dropKeyTypes()
	d.checkServed(f)
}

// addOrMend is the hint for a column that is missing from a list.
func addOrMend(column string, listed []string) string {
	if best := closest(column, listed); best != "" {
		return didYouMean(best)
	}
	return "add it there"
}

func (m mention) checkKeyType(declared record.Type) {
	if declared != record.Unknown && declared != record.String && declared != record.Int64 {
		m.at.fail("a key column is string or int64, not %s", declared)
	}
}

// dropKeyTypes forgets what was declared for key columns, which are always read as text.
func (d *draft) dropKeyTypes() {
	p := &d.spec
	for _, column := range p.Key {
		delete(p.Columns, column)
	}
	if len(p.Columns) == 0 {
		p.Columns = nil
	}
}

// listOf reads the name of one thing, or a list of them.
func listOf(thing string) func(value) ([]string, bool) {
	return func(v value) ([]string, bool) {
		if v.n.shape == scalar && !v.n.quoted && strings.Contains(v.n.text, ",") {
			v.fail("write several %ss as a list, as in [a, b], and a name that holds a comma in quotes", thing)
			return nil, false
		}
		var names []string
		sound := v.r.sound(func() {
			for _, item := range v.items() {
				name, ok := item.text()
				if ok && slices.Contains(names, name) {
					item.fail("%s %s is listed twice", thing, item.shown())
				}
				names = append(names, name)
			}
		})
		return names, sound
	}
}

var (
	scalarTypes = []string{"string", "int64", "float", "bool", "timestamp"}

	// foreignTypes maps the type names of SQL, Spark, pandas and Arrow to Feeder's.
	foreignTypes = map[string]string{
		"int": "int64", "integer": "int64", "long": "int64", "bigint": "int64", "smallint": "int64", "int32": "int64",
		"double": "float", "float32": "float", "float64": "float", "real": "float", "number": "float", "decimal": "float", "numeric": "float",
		"str": "string", "text": "string", "varchar": "string", "utf8": "string", "object": "string",
		"boolean": "bool", "date": "timestamp", "datetime": "timestamp", "time": "timestamp", "timestamptz": "timestamp",
	}
)

func (v value) columnType() (record.Type, bool) {
	if v.n.shape == list {
		v.fail("write a list type as list<string>")
		return 0, false
	}
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	var t record.Type
	if t.UnmarshalText([]byte(text)) == nil && t.Elem() != record.Unknown {
		return t, true
	}
	v.fail("unknown type %s (%s)", v.shown(), suggestType(text))
	return 0, false
}

func suggestType(text string) string {
	text = strings.ToLower(text)
	elem := strings.Trim(strings.TrimPrefix(strings.TrimPrefix(text, "list"), "array"), "<>[]() ")
	best := cmp.Or(foreignTypes[elem], closest(elem, scalarTypes))
	switch {
	case best == "":
		return "use one of " + strings.Join(scalarTypes, ", ") + ", or a list such as list<string>"
	case elem != text:
		return didYouMean("list<" + best + ">")
	}
	return didYouMean(best)
}
