package milvus

import (
	"slices"
	"strconv"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// The fields that Feeder adds to every row.
const (
	positionField = "feeder_position"
	stampField    = "feeder_stamp"
)

// dynamicField is the JSON object in which Milvus keeps the fields that a schema does not declare.
// The carried columns go there, because it is the only place where a value can be absent.
const dynamicField = "$meta"

const maxNameBytes = 255

// Collection is all that is needed to create, write and read a collection.
type Collection struct {
	Name string
	// Stamp is stored in every row, so that an answer proves which collection gave it.
	Stamp int64
	// Key is the source's name of the key column.
	Key string
	// Schema has the vector column and the carried ones, in any order, but not the key.
	Schema record.Schema
	Vector spec.Vector
}

// layout names a collection's fields. Published collections depend on how it does so.
type layout struct {
	Collection
	keyField string
	// fields follow Schema.
	fields []string
	// vector is the vector column's place in Schema.
	vector int
}

// layout keeps every name that Milvus allows. Any other gets underscores for what is not allowed, and a number if it is then taken.
func (c Collection) layout() (layout, error) {
	l := layout{Collection: c, vector: c.Schema.Index(c.Vector.Column)}
	if l.vector < 0 {
		return l, fault.Config.Errorf("there is no vector column %q", c.Vector.Column)
	}
	columns := append([]string{c.Key}, c.Schema.Names()...)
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
func (l layout) carries() bool       { return len(l.Schema) > 1 }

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
