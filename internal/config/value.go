package config

import (
	"fmt"
	"slices"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

// reader holds what reading one file needs, and collects what it finds.
type reader struct {
	file, dir string
	env       func(string) (string, bool)

	problems, unset, warnings Problems
	// holes has the place of each problem in unset, and variables the values of those that are set.
	holes     map[Problem]hole
	variables map[string]Secret
}

func (r *reader) problem(at position, message string) Problem {
	return Problem{File: r.file, Line: at.line, Column: at.column, Message: message}
}

func (r *reader) fail(at position, message string) {
	r.problems = append(r.problems, r.problem(at, message))
}

// unsetIn returns the unset variables that read meets.
func (r *reader) unsetIn(read func()) Problems {
	before := len(r.unset)
	read()
	return slices.Clone(r.unset[before:])
}

// unsetApart is unsetIn for variables that no worker needs. It keeps them out of Unset.
func (r *reader) unsetApart(read func()) Problems {
	before := len(r.unset)
	unset := r.unsetIn(read)
	r.unset = r.unset[:before]
	return unset
}

// sound reports whether read met neither a mistake nor an unset variable. A check
// that compares settings runs only on sound ones, so that a mistake is reported once.
func (r *reader) sound(read func()) bool {
	before := len(r.problems)
	return len(r.unsetIn(read)) == 0 && len(r.problems) == before
}

// value is a node at a path. Its typed methods, such as duration, return false when
// the node is wrong or holds an unset variable, and have then recorded why.
type value struct {
	r *reader
	n *node
	// key is empty for the root.
	key, parentKey string
	path           string
	// at is where the key stands.
	at position
	// outer lists the enclosing mappings, nearest first.
	outer []scope

	// desc describes the key. The items of a list share it, and so do the entries under names that the user chooses.
	desc    *keys.Key
	isEntry bool
	// kind is empty outside a pipeline.
	kind spec.Kind
	got  *outcome
}

type scope struct {
	path string
	keys []*keys.Key
}

// outcome is what reading a value met.
type outcome struct {
	keys found
	// columns are the names in a mapping whose names the user chooses.
	columns []mention
	unset   Problems
}

// mention is a place that names a column.
type mention struct {
	column string
	at     value
}

func (v value) problem(at position, format string, args ...any) Problem {
	message := fmt.Sprintf(format, args...)
	if v.path != "" {
		message = v.path + ": " + message
	}
	return v.r.problem(at, message)
}

func (v value) fail(format string, args ...any) { v.failAt(v.at, format, args...) }

func (v value) failAt(at position, format string, args ...any) {
	v.r.problems = append(v.r.problems, v.problem(at, format, args...))
}

func (v value) warn(format string, args ...any) {
	v.r.warnings = append(v.r.warnings, v.problem(v.at, format, args...))
}

// shown is the scalar for a message: as written, since a variable's value may be a secret.
func (v value) shown() string { return quote(v.n.text) }

// is reports whether v has the shape, and otherwise records that want was expected.
func (v value) is(s shape, want string) bool {
	if v.n.shape != s && v.n.shape != broken {
		v.fail("expected %s, found %s", want, v.n.shape)
	}
	return v.n.shape == s
}

func (v value) child(e entry) value {
	name := e.key
	if !validName(name) {
		name = quote(name)
	}
	if v.path != "" {
		name = v.path + "." + name
	}
	return value{
		r: v.r, n: e.value, key: e.key, parentKey: v.key, path: name, at: e.at, outer: v.outer,
		desc: v.desc, isEntry: true, kind: v.kind, got: &outcome{},
	}
}

// as returns v as the value of a key under its own.
func (v value) as(key string) value {
	v.desc, v.isEntry = keys.Find(v.desc.Keys, key, v.kind), false
	return v
}

// with returns v's place with another node in it.
func (v value) with(n *node) value {
	v.n = n
	return v
}

// isEmpty reports whether v has nothing under it, or only {}.
func (v value) isEmpty() bool {
	return v.n.shape == nothing || v.n.shape == mapping && len(v.n.entries) == 0
}

// lookup returns the value under key, without reading it.
func (v value) lookup(key string) (value, bool) {
	i := v.n.index(key)
	if i < 0 {
		return value{}, false
	}
	return v.child(v.n.entries[i]).as(key), true
}

// entries returns the values of a mapping whose keys the user chooses. A key with nothing under it has none.
func (v value) entries(want string) []value {
	if v.n.shape == nothing || !v.is(mapping, want) {
		return nil
	}
	var values []value
	for _, e := range v.n.entries {
		if e.stray {
			v.failAt(e.at, "expected `key: value` here: put a space after the colon, and quotes around a value that holds a comma")
			continue
		}
		values = append(values, v.child(e))
	}
	return values
}

// items returns the values of a list. A single value counts as a list of one.
func (v value) items() []value {
	if v.n.shape != list {
		return []value{v}
	}
	if len(v.n.items) == 0 {
		v.fail("the list is empty")
	}
	values := make([]value, len(v.n.items))
	for i, item := range v.n.items {
		values[i] = v
		values[i].n, values[i].at = item, item.at
	}
	return values
}
