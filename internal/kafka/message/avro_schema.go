package message

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/hamba/avro/v2"
)

// Registries accept names that Avro's specification does not, such as a namespace with a hyphen. The library has only this switch.
func init() { avro.SkipNameValidation = true }

// parseAvro leaves out what only a reader's schema needs. Registries do not check defaults, and the library would.
func parseAvro(text string, names *avro.SchemaCache) (avro.Schema, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, err
	}
	dropDefaults(tree)
	bare, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return avro.ParseBytesWithCache(bare, "", names)
}

func dropDefaults(tree any) {
	switch node := tree.(type) {
	case []any:
		for _, child := range node {
			dropDefaults(child)
		}
	case map[string]any:
		for _, key := range []string{"default", "order", "doc"} {
			delete(node, key)
		}
		for _, key := range []string{"type", "fields", "items", "values"} {
			dropDefaults(node[key])
		}
	}
}

// meaningOf takes the logical type, even one that the library does not know, or else Kafka Connect's name.
func meaningOf(schema avro.Schema) (m meaning) {
	properties, ok := schema.(avro.PropertySchema)
	if !ok {
		return m
	}
	m.isBytes = schema.Type() == avro.Bytes || schema.Type() == avro.Fixed
	m.name, _ = properties.Prop("logicalType").(string)
	if m.name == "decimal" {
		// The library has turned it down for its precision, which reading does not need.
		m.scale = fmt.Sprint(cmp.Or(properties.Prop("scale"), any(0)))
	}
	if typed, ok := schema.(avro.LogicalTypeSchema); ok && typed.Logical() != nil {
		m.name = string(typed.Logical().Type())
		if decimal, ok := typed.Logical().(*avro.DecimalLogicalSchema); ok {
			m.scale = strconv.Itoa(decimal.Scale())
		}
	}
	name, _ := properties.Prop("connect.name").(string)
	// Its Timestamp is marked as an instant even where it is none.
	if m.name == "" || name == connectTimestamp {
		m.name = name
	}
	parameters, _ := properties.Prop("connect.parameters").(map[string]any)
	if m.scale == "" {
		m.scale, _ = parameters["scale"].(string)
	}
	m.sqlType, _ = parameters[sqlTypeKey].(string)
	return m
}

// present returns what an optional value is when it is not null.
func present(schema avro.Schema) avro.Schema {
	if union, ok := schema.(*avro.UnionSchema); ok && union.Nullable() {
		_, i := union.Indices()
		schema = union.Types()[i]
	}
	if ref, ok := schema.(*avro.RefSchema); ok {
		return ref.Schema()
	}
	return schema
}

// describeAvro adds to a schema's meaning those of its items or fields. A record is described once, in known, as it may contain itself.
func describeAvro(schema avro.Schema, known map[*avro.RecordSchema]meaning) meaning {
	schema = present(schema)
	m := meaningOf(schema)
	switch s := schema.(type) {
	case *avro.ArraySchema:
		items := present(s.Items())
		m.itemType, m.itemName, m.itemsInBase64 = connectType(items), property(items, "connect.name"), meaningOf(items).isBase64()
	case *avro.RecordSchema:
		if earlier, ok := known[s]; ok {
			return earlier
		}
		m.fields = map[string]meaning{}
		known[s] = m
		for _, field := range s.Fields() {
			m.fields[field.Name()] = describeAvro(field.Type(), known)
		}
	}
	return m
}

func connectType(schema avro.Schema) string {
	return cmp.Or(property(schema, "connect.type"), string(schema.Type()))
}

func property(schema avro.Schema, name string) (value string) {
	if properties, ok := schema.(avro.PropertySchema); ok {
		value, _ = properties.Prop(name).(string)
	}
	return value
}
