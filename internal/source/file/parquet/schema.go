package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/record"
)

// field is a top-level column that can be read: a scalar, or a list of scalars.
type field struct {
	leaf   *parquet.Column
	scalar scalar
	list   bool
	// entryLevel is the definition level at which a list has an element, null or not.
	entryLevel byte
}

func (f field) typ() record.Type {
	if f.list {
		return record.ListOf(f.scalar.typ)
	}
	return f.scalar.typ
}

// describe's error completes the phrase "the column is".
func describe(file *parquet.File, top *parquet.Column) (field, error) {
	f := field{leaf: top}
	repeated := top
	if !top.Leaf() {
		if !isList(top) {
			return field{}, errors.New("a struct or a map")
		}
		repeated = top.Columns()[0]
		f.leaf = repeated
	}
	if !repeated.Leaf() {
		// By the format's rules for old writers, a group with one of these names is itself the element.
		children := repeated.Columns()
		if len(children) != 1 || repeated.Name() == "array" || repeated.Name() == top.Name()+"_tuple" ||
			!children[0].Leaf() || children[0].Repeated() {
			return field{}, errors.New("a list of lists, structs or maps")
		}
		f.leaf = children[0]
	}
	f.list, f.entryLevel = repeated.Repeated(), byte(repeated.MaxDefinitionLevel())

	metadata, index := file.Metadata(), f.leaf.Index()
	for _, group := range metadata.RowGroups {
		// The library decodes every row group with the first one's codec.
		chunk := &group.Columns[index]
		if chunk.FilePath != "" || chunk.MetaData.Codec != metadata.RowGroups[0].Columns[index].MetaData.Codec {
			return field{}, errors.New("stored in another file or with several codecs")
		}
	}
	element := leafElement(metadata, index)
	var ok bool
	if f.scalar, ok = scalarOf(element, f.leaf.Type()); !ok {
		return field{}, fmt.Errorf("of the Parquet type %s", f.leaf.Type())
	}
	return f, nil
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

func leafElement(metadata *format.FileMetaData, index int) *format.SchemaElement {
	for i := range metadata.Schema {
		if element := &metadata.Schema[i]; element.Type.Valid {
			if index == 0 {
				return element
			}
			index--
		}
	}
	return &format.SchemaElement{}
}

// unify returns the type that holds the values of two parts, if there is one.
func unify(a, b record.Type) (record.Type, bool) {
	switch {
	case a == b || b == record.Unknown:
		return a, true
	case a == record.Unknown:
		return b, true
	case a.IsList() && b.IsList():
		elem, ok := unify(a.Elem(), b.Elem())
		return record.ListOf(elem), ok
	}
	return record.Float, a.IsNumber() && b.IsNumber()
}

// convertible reports whether any value of one type can be a value of the other.
func convertible(from, to record.Type) bool {
	switch {
	case from == record.Unknown || from == record.String || to == record.ListOf(record.String):
		return true
	case from.IsList() || to.IsList():
		return from.IsList() && to.IsList() && convertible(from.Elem(), to.Elem())
	case from == record.Timestamp:
		return to == record.Timestamp || to == record.String
	}
	return from != record.Bool || to != record.Timestamp
}
