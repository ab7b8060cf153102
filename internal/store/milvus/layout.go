package milvus

import (
	"slices"
	"strconv"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// The fields that Feeder adds to every row.
const (
	positionField = "feeder_position"
	stampField    = "feeder_stamp"
)

// dynamicField is the JSON object in which Milvus keeps the fields that a schema does not declare.
// The scalar fields go there, because it is the only place where a value can be absent.
const dynamicField = "$meta"

const maxNameBytes = 255

// layout names a collection's fields. Published collections depend on how it does so.
type layout struct {
	// Name is the collection's, and Key the source's name of the key column.
	Name, Key string
	Stamp     int64
	// Schema has the vector column and the scalar ones, in any order, but not the key.
	Schema record.Schema
	Vector spec.Vector

	keyField string
	// fields follow Schema.
	fields []string
	// vector is the vector column's place in Schema.
	vector int
}

// layout keeps every name that Milvus allows. Any other gets underscores for what is not allowed, and a number if it is then taken.
func (s *Store) layout(v *catalog.Version) (layout, error) {
	l := layout{Name: s.CollectionName(v.ID), Key: strings.Join(v.Key, "_"), Stamp: stampOf(v.ID), Schema: v.Schema, Vector: v.Vector}
	l.vector = v.Schema.Index(v.Vector.Column)
	if l.vector < 0 {
		return l, fault.Config.Errorf("there is no vector column %q", v.Vector.Column)
	}
	columns := append([]string{l.Key}, v.Schema.Names()...)
	fields := make([]string, len(columns))
	free := func(name string) bool {
		return name != positionField && name != stampField && !slices.Contains(fields, name)
	}
	for i, name := range columns {
		if allowedName(name) == name && free(name) {
			fields[i] = name
		}
	}
	for i, name := range columns {
		if fields[i] != "" {
			continue
		}
		base := allowedName(name)
		name = base
		for n := 2; !free(name); n++ {
			suffix := "_" + strconv.Itoa(n)
			name = base[:min(len(base), maxNameBytes-len(suffix))] + suffix
		}
		fields[i] = name
	}
	l.keyField, l.fields = fields[0], fields[1:]
	return l, nil
}

func (l layout) vectorField() string { return l.fields[l.vector] }
func (l layout) dimension() int      { return l.Vector.Space.Dimension }
func (l layout) hasScalars() bool    { return len(l.Schema) > 1 }

func allowedName(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	if reserved(name) {
		name += "_"
	}
	return name[:min(len(name), maxNameBytes)]
}

// reserved reports whether either edition has a field of that name, or such a word in its filters.
func reserved(name string) bool {
	switch name {
	case "RowID", "Timestamp", "_seq", "_partition":
		return true
	}
	switch strings.ToLower(name) {
	case "and", "or", "not", "in", "like", "is", "null", "true", "false", "exists", "iso", "interval",
		"json_contains", "json_contains_all", "json_contains_any",
		"array_contains", "array_contains_all", "array_contains_any", "array_length",
		"text_match", "phrase_match", "random_sample":
		return true
	}
	return false
}
