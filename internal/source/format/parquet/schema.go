package parquet

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/record"
)

// field is a column that can be read: a scalar, or a list of scalars.
type field struct {
	// One of these holds the values: a column of the file, the fields of a Spark vector, or the metadata.
	leaf  *parquet.Column
	parts []field
	rows  *rowRange

	scalar scalar
	list   bool
	// entryLevel is the definition level at which a list has an element, null or not.
	entryLevel byte
	// sense names what the values are, where their type does not say it.
	sense string
	// extension names a type that is unknown, of which scalar reads only the stored form.
	extension string
}

func (f field) typ() record.Type {
	if f.list {
		return record.ListOf(f.scalar.typ)
	}
	return f.scalar.typ
}

func (l *layout) describe(top *parquet.Column, n note) (field, *refusal) {
	f := field{leaf: top}
	repeated := top
	if !top.Leaf() {
		if !isList(top) {
			return field{}, &refusal{what: describeGroup(top)}
		}
		repeated = top.Columns()[0]
		f.leaf = repeated
	}
	if !repeated.Leaf() {
		// By the format's rules for old writers, a group with one of these names is itself the element.
		children := repeated.Columns()
		if len(children) != 1 || repeated.Name() == "array" || repeated.Name() == top.Name()+"_tuple" ||
			!children[0].Leaf() || children[0].Repeated() {
			return field{}, &refusal{what: "a list of lists, structs or maps"}
		}
		f.leaf = children[0]
	}
	f.list, f.entryLevel = repeated.Repeated(), byte(repeated.MaxDefinitionLevel())

	metadata, index := l.footer.Metadata(), f.leaf.Index()
	for _, group := range metadata.RowGroups {
		// The library decodes every row group with the first one's codec.
		chunk := &group.Columns[index]
		if chunk.FilePath != "" || chunk.MetaData.Codec != metadata.RowGroups[0].Columns[index].MetaData.Codec {
			return field{}, &refusal{what: "stored in another file or with several codecs", step: "write the file again in one piece"}
		}
	}
	if f.list && n.element != nil {
		if !isTensor(n.extension) {
			f.extension = n.extension
		}
		n = *n.element
	}
	refused := f.applyNote(l.elements[index], n)
	if f.scalar.typ == record.Timestamp {
		f.scalar = withSparkCalendar(l.footer, f.leaf.Type(), f.scalar)
	}
	f.scalar = withSentinels(l.footer, f)
	return f, refused
}

func describeGroup(group *parquet.Column) string {
	switch annotation(group.Type()).(type) {
	case *format.MapType:
		return "a map"
	case *format.VariantType:
		return "a variant"
	}
	if group.Repeated() {
		return "a list of lists, structs or maps"
	}
	return "a map or an empty struct"
}

func isList(group *parquet.Column) bool {
	_, ok := annotation(group.Type()).(*format.ListType)
	return ok && !group.Repeated() && len(group.Columns()) == 1 && group.Columns()[0].Repeated()
}

func annotation(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}
