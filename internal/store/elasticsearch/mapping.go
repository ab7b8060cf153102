package elasticsearch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
)

// layoutFormat rises with any change to the layout that an older release would misread.
const layoutFormat = 1

const (
	ownField   = "_feeder"
	keyField   = ownField + ".key"
	seqField   = ownField + ".seq"
	stateField = ownField + ".state"
)

type state string

const (
	stateLive    state = "live"
	stateDeleted state = "deleted"
	stateProbe   state = "probe"
)

// label is what the mapping's _meta says of an index.
type label struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Shape  string `json:"shape"`
	// UUID tells the index from one made with a copy of its mapping. It is empty until Create has finished.
	UUID string `json:"uuid,omitempty"`
}

func (l label) meta() object { return object{"feeder": l} }

func (s *Store) definition(l label, settings map[string]string) object {
	unsearched := object{"type": "keyword", "index": false, "doc_values": false}
	return object{
		"settings": settings,
		"aliases":  object{s.writeAlias(l.ID): object{}},
		"mappings": object{
			"dynamic": "strict",
			"_meta":   l.meta(),
			"properties": object{ownField: object{"properties": object{
				"key":   object{"type": "keyword"},
				"seq":   object{"type": "long"},
				"state": object{"type": "keyword"},
				"at":    unsearched,
				"hash":  unsearched,
			}}},
		},
	}
}

var fieldTypes = map[record.Type]string{
	record.String:    "keyword",
	record.Int64:     "long",
	record.Float:     "double",
	record.Bool:      "boolean",
	record.Timestamp: "date",
}

// field is a column's mapping. Its meta has the column's own type, since a mapping cannot say "list".
// Unlike a list in the index's _meta, it is added with the field, so concurrent additions lose nothing.
type field struct {
	Type string `json:"type"`
	Meta struct {
		Type string `json:"feeder_type"`
	} `json:"meta"`
}

// AddColumns implements docstore.Writer.
func (s *Store) AddColumns(ctx context.Context, id string, columns record.Schema) error {
	fields := map[string]field{}
	for _, column := range columns {
		if fieldType, known := fieldTypes[column.Type.Elem()]; known {
			f := field{Type: fieldType}
			f.Meta.Type = column.Type.String()
			fields[docstore.FieldName(column.Name)] = f
		}
	}
	if len(fields) == 0 {
		return nil
	}
	err := s.putMapping(ctx, id, object{"properties": fields})
	if fault.KindOf(err) == fault.Refused && strings.Contains(err.Error(), "cannot be changed") {
		err = fmt.Errorf("%w (a new type needs a new index: run with --rebuild)", err)
	}
	return wrap(err, "map columns of", s.indexName(id))
}

func (s *Store) putMapping(ctx context.Context, id string, mapping object) error {
	return s.change(ctx, esapi.IndicesPutMappingRequest{Index: []string{s.writeAlias(id)}, Body: mapping.reader()})
}

// columnsOf returns the columns among the fields, sorted by name.
func columnsOf(fields map[string]field) record.Schema {
	var columns record.Schema
	for name, f := range fields {
		column := record.Column{Name: docstore.ColumnName(name)}
		if column.Type.UnmarshalText([]byte(f.Meta.Type)) == nil {
			columns = append(columns, column)
		}
	}
	slices.SortFunc(columns, func(a, b record.Column) int { return strings.Compare(a.Name, b.Name) })
	return columns
}
