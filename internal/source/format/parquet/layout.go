package parquet

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/record"
)

// layout has the columns that one file offers. A struct's fields are columns with dotted names.
type layout struct {
	footer *parquet.File
	// elements has the schema of each leaf.
	elements []*format.SchemaElement
	entries  []entry
	// byName gives, of the entries with one name, the one that is nested least.
	byName map[string]int
	// rowsBefore has, for each row group, the rows of the earlier ones.
	rowsBefore []int64
}

type entry struct {
	name string
	field
	// refusal is set if the column cannot be read.
	refusal *refusal
	// onRequest marks a column that is read only if the pipeline names it.
	onRequest bool
	depth     int
	isStruct  bool
}

// A refusal says why a column cannot be read.
type refusal struct {
	// what completes the phrase "the column is".
	what string
	// step is empty where it is the usual one.
	step string
}

func layoutOf(footer *parquet.File) (*layout, error) {
	notes, err := notesOf(footer)
	if err != nil {
		return nil, err
	}
	l := &layout{footer: footer, byName: map[string]int{}}
	for i := range footer.Metadata().Schema {
		if element := &footer.Metadata().Schema[i]; element.Type.Valid {
			l.elements = append(l.elements, element)
		}
	}
	for _, top := range footer.Root().Columns() {
		l.addColumn(entry{name: top.Name()}, top, notes.fields[top.Name()])
	}
	l.addIndex()
	var rows int64
	for _, group := range footer.Metadata().RowGroups {
		l.rowsBefore = append(l.rowsBefore, rows)
		rows += group.NumRows
	}
	return l, nil
}

func (l *layout) add(e entry) {
	if i, taken := l.byName[e.name]; !taken || e.depth < l.entries[i].depth {
		l.byName[e.name] = len(l.entries)
	}
	l.entries = append(l.entries, e)
}

func (l *layout) addColumn(e entry, node *parquet.Column, n note) {
	if !isStruct(node) {
		e.field, e.refusal = l.describe(node, n)
		l.add(e)
		return
	}
	inner := entry{depth: e.depth + 1, onRequest: true}
	example := fmt.Sprintf("name its fields under `select:`, as in %s.%s", e.name, node.Columns()[0].Name())
	e.isStruct = true
	switch vector := l.sparkVector(node); {
	case vector != nil:
		e.field = vectorField(vector)
	case n.kind == unreadable:
		e.refusal = &refusal{what: n.name, step: n.step}
		l.add(e)
		return
	case n.extension != "":
		e.refusal = &refusal{what: "of the type " + n.extension, step: example}
	default:
		// The fields stand for the struct.
		inner.onRequest = e.onRequest
		e.refusal, e.onRequest = &refusal{what: "a struct", step: example}, true
	}
	l.add(e)
	for _, child := range node.Columns() {
		inner.name = e.name + "." + child.Name()
		l.addColumn(inner, child, n.fields[child.Name()])
	}
}

func isStruct(node *parquet.Column) bool {
	return !node.Leaf() && !node.Repeated() && annotation(node.Type()) == nil && len(node.Columns()) > 0 && !isOldMap(node)
}

// isOldMap finds the maps of writers that mark only the repeated group within.
func isOldMap(node *parquet.Column) bool {
	children := node.Columns()
	return len(children) == 1 && children[0].Repeated() && slices.Contains([]string{"map", "key_value"}, children[0].Name())
}

func (l *layout) find(name string) (entry, bool) {
	i, ok := l.byName[name]
	if !ok {
		return entry{}, false
	}
	return l.entries[i], true
}

// offer returns the columns that are read by default, and those that are asked for.
func (l *layout) offer(asked []string) (entries []entry, names []string) {
	for _, e := range l.entries {
		hidden := e.depth > l.entries[l.byName[e.name]].depth
		if !hidden && (!e.onRequest || slices.Contains(asked, e.name)) {
			entries, names = append(entries, e), append(names, e.name)
		}
	}
	return entries, names
}

// isBlank reports whether the footer shows a column to have only nulls. Writers give such a column any type.
func (l *layout) isBlank(f field) bool {
	for _, group := range l.footer.Metadata().RowGroups {
		if group.NumRows == 0 {
			continue
		}
		// The statistics count an empty list as null.
		if f.leaf == nil || f.list {
			return false
		}
		if f.typ() != record.Unknown && group.Columns[f.leaf.Index()].MetaData.Statistics.NullCount != group.NumRows {
			return false
		}
	}
	return true
}

// lacksElements reports whether the footer shows that no list of a column has a value. Writers give its elements any type.
func (l *layout) lacksElements(f field) bool {
	if f.leaf == nil || !f.list {
		return false
	}
	return !slices.ContainsFunc(l.footer.Metadata().RowGroups, func(group format.RowGroup) bool {
		chunk := &group.Columns[f.leaf.Index()].MetaData
		return f.scalar.typ != record.Unknown && chunk.Statistics.NullCount != chunk.NumValues
	})
}
