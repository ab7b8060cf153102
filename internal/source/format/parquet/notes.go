package parquet

import (
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"
)

// A kind is a type that a Parquet schema may leave unsaid.
type kind int

const (
	ordinary kind = iota
	duration
	period
	dateMillis
	localTime
	instant
	int128
	uint128
	halfFloat
	// unreadable is a type that Feeder has no value for.
	unreadable
)

// A note is what a writer says of a column in the file's metadata. The zero note says nothing.
type note struct {
	kind kind
	// scale is the unit of a duration or a timestamp, as digits of a second.
	scale int
	// name is the frequency of a period, or what an unreadable column is.
	name string
	// step mends an unreadable column, if the usual one does not.
	step string
	// extension names an Arrow extension type.
	extension string
	// fields are a struct's, and element is a list's.
	fields  map[string]note
	element *note
}

// notesOf reads the writer's own schema. That of pandas comes last, since a table keeps it when its types are changed.
func notesOf(footer *parquet.File) (note, error) {
	if schema, ok := footer.Lookup("ARROW:schema"); ok {
		return arrowNotes(schema)
	}
	if schema, ok := footer.Lookup("org.apache.spark.sql.parquet.row.metadata"); ok {
		return sparkNote(gjson.Parse(schema), 0), nil
	}
	return pandasNotes(footer), nil
}

// maxNesting is deeper than the library opens a schema.
const maxNesting = parquet.MaxColumnDepth + 1

func sparkNote(typ gjson.Result, depth int) note {
	if depth > maxNesting {
		return note{}
	}
	if typ.IsObject() {
		return sparkNested(typ, depth)
	}
	switch {
	case strings.HasPrefix(typ.Str, "interval year"), strings.HasPrefix(typ.Str, "interval month"):
		return note{kind: unreadable, name: "an interval of months"}
	case strings.HasPrefix(typ.Str, "interval "):
		return note{kind: duration, scale: 6}
	case typ.Str == "variant":
		return note{kind: unreadable, name: "a variant"}
	}
	return note{}
}

func sparkNested(typ gjson.Result, depth int) note {
	var n note
	switch typ.Get("type").Str {
	case "struct":
		n.fields = map[string]note{}
		for _, field := range typ.Get("fields").Array() {
			n.fields[field.Get("name").Str] = sparkNote(field.Get("type"), depth+1)
		}
	case "array":
		element := sparkNote(typ.Get("elementType"), depth+1)
		n.element = &element
	case "udt":
		n = sparkNote(typ.Get("sqlType"), depth+1)
		if n.extension = typ.Get("pyClass").Str; n.extension == "" {
			n.extension = typ.Get("class").Str
		}
	}
	return n
}
