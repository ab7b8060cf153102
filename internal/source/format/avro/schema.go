package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hamba/avro/v2"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

// Python's writers allow any name for a field, such as "User ID". The library has this setting only as a global.
func init() { avro.SkipNameValidation = true }

// A node reads the values of one Avro type.
type node struct {
	// typ is what its values are served as. Records, maps and other nested values are JSON text.
	typ record.Type
	// nested says that its values may be records, maps or arrays.
	nested bool
	read   func(d *decoder) datum
	// refusal says why none of its values can be read.
	refusal error

	// names and fields are a record's, and branches are a union's.
	names    []string
	fields   []*node
	branches []*node
}

// compile returns the node of a file's records.
func compile(from *container, zone *time.Location) (*node, error) {
	var document any
	if err := json.Unmarshal(from.schema, &document); err != nil {
		return nil, cutShort("its schema", err)
	}
	loosen(document)
	text, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	schema, err := avro.ParseBytesWithCache(text, "", &avro.SchemaCache{})
	if err != nil {
		return nil, fault.BadInput.Errorf("%s has an Avro schema that is not valid: %w", from.file.Name, err)
	}
	c := compiler{zone: zone, julian: from.julian, records: map[string]*node{}}
	root := c.node(schema)
	if root.record() == nil {
		return nil, fault.BadInput.Errorf("%s holds values of the Avro type %s; "+
			"have its writer put them in records, whose fields are the columns", from.file.Name, schema.Type())
	}
	return root, nil
}

// loosen removes what has no bearing on the data and is often not to the letter, and names the record that polars leaves unnamed.
func loosen(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, inner := range schema {
			loosen(inner)
		}
	case map[string]any:
		for _, key := range []string{"default", "aliases", "doc", "order"} {
			delete(schema, key)
		}
		if schema["type"] == "record" && schema["name"] == "" {
			schema["name"] = "unnamed"
		}
		for _, key := range []string{"type", "fields", "items", "values"} {
			loosen(schema[key])
		}
	}
}

// record returns n if it is a record, or its only branch but null if that is one.
func (n *node) record() *node {
	if n.fields != nil {
		return n
	}
	if given := n.given(); len(given) == 1 {
		return given[0].record()
	}
	return nil
}

func (n *node) given() []*node {
	return slices.DeleteFunc(slices.Clone(n.branches), func(branch *node) bool { return branch == nullNode })
}

// find returns the field of that name, or else the one that a dotted name leads to, with each step's index.
func (n *node) find(name string) (path []int, found *node) {
	if n = n.record(); n == nil {
		return nil, nil
	}
	if i := slices.Index(n.names, name); i >= 0 {
		return []int{i}, n.fields[i]
	}
	for i, field := range n.names {
		if rest, ok := strings.CutPrefix(name, field+"."); ok {
			if path, found = n.fields[i].find(rest); found != nil {
				return append([]int{i}, path...), found
			}
		}
	}
	return nil, nil
}

type compiler struct {
	zone   *time.Location
	julian bool
	// records has those met so far by their full names, since a record may hold its own kind.
	records map[string]*node
}

var nullNode = &node{read: func(*decoder) datum { return datum{} }}

func (c *compiler) node(schema avro.Schema) *node {
	switch schema := schema.(type) {
	case *avro.NullSchema:
		return nullNode
	case *avro.RefSchema:
		return c.node(schema.Schema())
	case *avro.RecordSchema:
		return c.record(schema)
	case *avro.UnionSchema:
		return c.union(schema)
	case *avro.ArraySchema:
		items := c.node(schema.Items())
		n := &node{typ: record.ListOf(items.typ), nested: true, refusal: items.refusal}
		n.read = func(d *decoder) datum { return d.collection(items, array) }
		if items.nested {
			n.typ = record.String
		}
		return n
	case *avro.MapSchema:
		values := c.node(schema.Values())
		return &node{typ: record.String, nested: true, read: func(d *decoder) datum { return d.collection(values, object) }}
	case *avro.EnumSchema:
		return enumNode(schema.Symbols())
	default:
		return c.scalar(schema)
	}
}

func (c *compiler) record(schema *avro.RecordSchema) *node {
	if known := c.records[schema.FullName()]; known != nil {
		return known
	}
	n := &node{typ: record.String, nested: true, fields: []*node{}}
	n.read = func(d *decoder) datum { return d.record(n) }
	c.records[schema.FullName()] = n
	for _, field := range schema.Fields() {
		n.names = append(n.names, field.Name())
		n.fields = append(n.fields, c.node(field.Type()))
	}
	return n
}

func (c *compiler) union(schema *avro.UnionSchema) *node {
	n := &node{}
	for _, member := range schema.Types() {
		branch := c.node(member)
		n.branches, n.nested = append(n.branches, branch), n.nested || branch.nested
		n.refusal = cmp.Or(n.refusal, branch.refusal)
		both, ok := table.Unify(n.typ, branch.typ)
		n.typ = both
		if !ok {
			n.typ = record.String
		}
	}
	n.read = func(d *decoder) datum {
		i := d.ReadLong()
		if i < 0 || i >= int64(len(n.branches)) {
			return d.fail(fmt.Errorf("a union of %d types has no type %d", len(n.branches), i))
		}
		return n.branches[i].read(d)
	}
	return n
}
