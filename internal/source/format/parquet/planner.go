package parquet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// planner takes in the footers of an input's parts.
type planner struct {
	plan    source.Plan
	columns table.Columns
	// named are the columns that the pipeline names.
	named []string
	// found has an element for each of the columns' Names.
	found []finding
	// structIn has a part in which a name is a struct, and valuesIn one in which it has values of another type.
	structIn, valuesIn map[string]string
	// staleIndex has the error for an index that a part cannot supply, in case a later part makes it a column.
	staleIndex map[string]error
	rows       int64
}

// finding is what the parts so far say of one column.
type finding struct {
	// typ and sense are those of the parts that have values.
	typ   record.Type
	sense string
	// blank is the type in the parts that have only nulls or empty lists.
	blank record.Type
}

func newPlanner(in source.Input, want source.Want) *planner {
	return &planner{
		plan: source.Plan{Input: in}, columns: table.Columns{Want: want},
		named:    namedBy(want),
		structIn: map[string]string{}, valuesIn: map[string]string{}, staleIndex: map[string]error{},
	}
}

// namedBy leaves out the steps to a nested field, which a loose want selects in case one of them is JSON text.
func namedBy(want source.Want) []string {
	selected := slices.DeleteFunc(slices.Clone(want.Select), func(step string) bool {
		return want.Loose && slices.ContainsFunc(want.Select, func(name string) bool { return strings.HasPrefix(name, step+".") })
	})
	return append(table.Required(want), selected...)
}

func (p *planner) addPart(part int, file *table.File) error {
	l, err := openLayout(file)
	if err != nil {
		return err
	}
	_, names := l.offer(p.named)
	if _, err := p.columns.Match(file.Name, names); err != nil {
		return err
	}
	p.found = append(p.found, make([]finding, len(p.columns.Names)-len(p.found))...)
	for i, name := range p.columns.Names {
		e, ok := l.find(name)
		if !ok || e.isStruct && e.onRequest && !slices.Contains(p.named, name) {
			continue
		}
		if err := p.addColumn(&p.found[i], file.Name, l, e); err != nil {
			return err
		}
	}
	for name, i := range l.byName {
		switch e := l.entries[i]; {
		case e.isStruct && e.parts == nil:
			p.structIn[name] = file.Name
		case e.rows != nil && e.refusal != nil && p.staleIndex[name] == nil:
			p.staleIndex[name] = p.refuse(file.Name, l, name, e.refusal)
		case p.valuesIn[name] == "" && !l.isBlank(e.field):
			p.valuesIn[name] = file.Name
		}
	}
	return p.addShards(part, l)
}

func (p *planner) addShards(part int, l *layout) error {
	base := p.rows
	for i, group := range l.footer.Metadata().RowGroups {
		if group.NumRows < 0 {
			return fmt.Errorf("row group %d has %d rows", i+1, group.NumRows)
		}
		if group.NumRows > 0 {
			p.plan.Shards = append(p.plan.Shards, source.Shard{
				Part: part, Start: int64(i), End: int64(i) + 1, Position: p.rows + 1, Rows: group.NumRows,
			})
		}
		p.rows += group.NumRows
	}
	if p.rows-base < l.footer.NumRows() {
		return fmt.Errorf("its footer counts %d rows and its row groups %d", l.footer.NumRows(), p.rows-base)
	}
	return nil
}

func (p *planner) addColumn(found *finding, place string, l *layout, e entry) error {
	want := p.columns.Want
	if refused := p.refusalOf(e); refused != nil {
		return p.refuse(place, l, e.name, refused)
	}
	if l.isBlank(e.field) {
		found.blank = cmp.Or(found.blank, e.typ())
		return nil
	}
	if l.lacksElements(e.field) {
		if found.blank.Elem() == record.Unknown || !found.blank.IsList() {
			found.blank = e.typ()
		}
		e.scalar.typ, e.sense = record.Unknown, found.sense
	}
	if found.typ.Elem() != record.Unknown && found.sense != e.sense {
		return fault.BadInput.Errorf("%s: column %q is %s, but %s in earlier parts; rewrite the parts with one type",
			place, e.name, cmp.Or(e.sense, e.typ().String()), cmp.Or(found.sense, found.typ.String()))
	}
	switch {
	case e.list && slices.Contains(want.Key, e.name):
		return fault.Config.Errorf("%s: column %q is a list, which cannot be a key", place, e.name)
	case e.sense == durations && !takesSeconds(table.Settled(want, e.name)):
		return fault.Config.Errorf("%s: column %q is a duration, which Feeder reads as seconds, but the pipeline has it as %s; "+
			"once its readers expect seconds, declare it as %s under `columns:`", place, e.name, table.Settled(want, e.name), e.typ())
	}
	both, err := table.Merge(want, place, e.name, found.typ, e.typ())
	found.typ, found.sense = both, e.sense
	return err
}

// takesSeconds is false for integers, whose readers may count in another unit and would not notice the change.
func takesSeconds(typ record.Type) bool {
	return slices.Contains([]record.Type{record.Unknown, record.Float, record.String}, typ.Elem())
}

func (p *planner) refusalOf(e entry) *refusal {
	if _, declared := p.columns.Want.Declared[e.name]; e.refusal == nil && e.extension != "" && !declared {
		return &refusal{
			what: "of the type " + e.extension,
			step: fmt.Sprintf("have the job write a plain type, or take the values as they are stored by declaring it as %s under `columns:`",
				e.typ()),
		}
	}
	return e.refusal
}

// UnreadableError refuses a column, and lists those of its file that could be read.
type UnreadableError struct {
	error
	Column   string
	Readable []string
}

func (e *UnreadableError) Unwrap() error { return e.error }

func (p *planner) refuse(place string, l *layout, name string, why *refusal) error {
	step := cmp.Or(why.step, "have the job write it as numbers, text or timestamps")
	if !slices.Contains(p.named, name) {
		step += ", or leave it out by naming the columns to publish under `select:`"
	}
	unreadable := &UnreadableError{
		Column: name, error: fault.Config.Errorf("%s: column %q is %s, which Feeder cannot read; %s", place, name, why.what, step),
	}
	entries, _ := l.offer(nil)
	for _, e := range entries {
		if p.refusalOf(e) == nil {
			unreadable.Readable = append(unreadable.Readable, e.name)
		}
	}
	return unreadable
}

func (p *planner) schema() (record.Schema, error) {
	if err := p.columns.Finish(); err != nil {
		return nil, err
	}
	if len(p.found) == 0 {
		return table.EmptySchema(p.columns.Want), nil
	}
	var schema record.Schema
	for i, name := range p.columns.Names {
		if err := cmp.Or(p.staleIndex[name], p.checkNesting(name)); err != nil {
			return nil, err
		}
		// A part in which a struct is always null may not know it for a struct. Its fields stand for it.
		if p.structIn[name] == "" {
			schema = append(schema, record.Column{Name: name, Type: settle(p.columns.Want, name, p.found[i])})
		}
	}
	return schema, nil
}

// checkNesting keeps a field from being null in a part that has its struct in another form, such as a map or JSON text.
func (p *planner) checkNesting(name string) error {
	for end, r := range name + "." {
		outer := name[:end]
		if r == '.' && p.structIn[outer] != "" && p.valuesIn[outer] != "" {
			return fault.BadInput.Errorf("%s: column %q is not a struct, as it is in %s; rewrite the parts with one type",
				p.valuesIn[outer], outer, p.structIn[outer])
		}
	}
	return nil
}

// settle takes the type of the parts without values, where neither the pipeline nor any value says more.
func settle(want source.Want, name string, found finding) record.Type {
	t := table.SettleTyped(want, name, found.typ)
	if _, stated := table.Stated(want, name); !stated && t.Elem() == record.Unknown {
		return found.blank
	}
	return t
}
