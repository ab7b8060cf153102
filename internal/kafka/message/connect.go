package message

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
)

// maxShapeBytes bounds the text of the schemas that are cached.
const maxShapeBytes = 8 << 20

// A shape is a schema from Kafka Connect's JSON wrapper.
type shape struct {
	meaning
	members map[string]*shape
	// elements is that of an array's items, or of a map's values.
	elements *shape
	// plain says that nothing in the value needs spelling.
	plain bool
}

// wrapperSchemas caches shapes by their text, which every message repeats.
type wrapperSchemas struct {
	mu    sync.RWMutex
	known map[string]*shape
	bytes int
}

func (w *wrapperSchemas) get(schema gjson.Result) (*shape, error) {
	w.mu.RLock()
	found, ok := w.known[schema.Raw]
	w.mu.RUnlock()
	if ok {
		return found, nil
	}
	text := strings.Clone(schema.Raw)
	root, err := newShape(gjson.Parse(text), 0)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bytes += len(text); w.known == nil || w.bytes > maxShapeBytes {
		w.known, w.bytes = map[string]*shape{}, len(text)
	}
	w.known[text] = root
	return root, nil
}

func newShape(schema gjson.Result, depth int) (s *shape, err error) {
	if depth > maxDepth {
		return nil, fault.BadInput.Errorf("the message's schema is nested more than %d deep", maxDepth)
	}
	kind, parameters := schema.Get("type").Str, schema.Get("parameters")
	s = &shape{meaning: meaning{
		name: schema.Get("name").Str, isBytes: kind == "bytes",
		scale: parameters.Get("scale").String(), sqlType: parameters.Get(gjson.Escape(sqlTypeKey)).Str,
	}}
	switch {
	case s.name == variableDecimal:
	case kind == "struct":
		s.members, s.fields, s.plain = map[string]*shape{}, map[string]meaning{}, true
		for _, field := range schema.Get("fields").Array() {
			child, err := newShape(field, depth+1)
			if err != nil {
				return nil, err
			}
			name := field.Get("field").Str
			s.members[name], s.fields[name] = child, child.meaning
			s.plain = s.plain && child.plain
		}
	case kind == "array":
		s.elements, err = newShape(schema.Get("items"), depth+1)
		s.plain = err == nil && s.elements.plain
		s.itemType, s.itemName = schema.Get("items.type").Str, schema.Get("items.name").Str
		s.itemsInBase64 = err == nil && s.elements.isBase64()
	case kind == "map":
		s.elements, err = newShape(schema.Get("values"), depth+1)
		// A map whose keys are not strings is written as a list of pairs, which no column can hold.
		s.plain = err == nil && s.elements.plain || schema.Get("keys.type").Str != "string"
	default:
		s.plain = s.isPlain()
	}
	return s, err
}

// isDebeziums goes by the names that Debezium gives to a change, and to the row that flattening leaves.
func isDebeziums(schemaName string) bool {
	return strings.HasSuffix(schemaName, ".Envelope") || strings.HasSuffix(schemaName, ".Value")
}

// isFlattenedRow reports whether a schema has the name that Debezium gives to a row: prefix.schema.table.Value.
func (m meaning) isFlattenedRow() bool {
	return strings.HasSuffix(m.name, ".Value") && strings.Count(m.name, ".") >= 3
}

// spell returns a payload with each value written as what it means.
func (s speller) spell(root *shape, payload gjson.Result) (gjson.Result, error) {
	if root.plain {
		return payload, nil
	}
	out, err := s.appendShaped(make([]byte, 0, len(payload.Raw)+128), root, payload)
	if err != nil {
		return payload, fault.BadInput.Errorf("the message does not fit its schema: %w", err)
	}
	return gjson.Parse(string(out)), nil
}

func (s speller) appendShaped(out []byte, of *shape, value gjson.Result) (_ []byte, err error) {
	switch {
	case of == nil || of.plain || Unchanged(value):
		return append(out, value.Raw...), nil
	case value.Type != gjson.JSON || of.members == nil && of.elements == nil:
		return s.append(out, of.meaning, value)
	}
	isObject, closing := value.IsObject(), byte(']')
	out = append(out, value.Raw[0])
	if isObject {
		closing = '}'
	}
	for key, member := range value.ForEach {
		child := of.elements
		if isObject {
			out = append(append(out, key.Raw...), ':')
		}
		if of.members != nil {
			child = of.members[key.Str]
		}
		if out, err = s.appendShaped(out, child, member); err != nil {
			return out, fmt.Errorf("%.80s: %w", key.String(), err)
		}
		out = append(out, ',')
	}
	return finish(out, closing), nil
}

// spellVariableDecimals reads the only decimals that a row without a schema explains: they come with their scale.
func spellVariableDecimals(row gjson.Result) (gjson.Result, error) {
	const start = `{"scale":`
	if !strings.Contains(row.Raw, start) {
		return row, nil
	}
	root, decimal := &shape{members: map[string]*shape{}}, &shape{meaning: meaning{name: variableDecimal}}
	isDecimal := func(value gjson.Result) bool {
		return strings.HasPrefix(value.Raw, start) && len(value.Map()) == 2 && value.Get("value").Type == gjson.String
	}
	for key, value := range row.ForEach {
		switch {
		case isDecimal(value):
			root.members[key.Str] = decimal
		case value.IsArray() && slices.ContainsFunc(value.Array(), isDecimal):
			root.members[key.Str] = &shape{elements: decimal}
		}
	}
	return speller{}.spell(root, row)
}
