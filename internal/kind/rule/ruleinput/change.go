package ruleinput

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/rule"
	"feeder/internal/record"
)

// doubts has, by column, why its value cannot be used.
type doubts map[string]error

// spell writes a record's ids and text as the snapshot has them.
func (f *fields) spell(columns rule.Columns) (found doubts) {
	if columns == nil {
		return nil
	}
	f.liftNested()
	ids := []string{f.mapping.Path("id"), f.mapping.Path("item"), f.mapping.Path("author"), f.mapping.Path("scene")}
	for i, m := range f.members {
		var err error
		switch {
		case m.name == f.mapping.Path("boost"):
			_, err = columns.Value(m.name, m.value, record.Float)
		case strings.HasSuffix(m.value.Str, " "): // text loses its padding anyway
		case slices.Contains(ids, m.name):
			f.members[i].value, err = columns.Key(m.name, m.value)
		default:
			f.members[i].value, err = columns.Value(m.name, m.value, record.String)
		}
		if err != nil && found == nil {
			found = doubts{}
		}
		if err != nil {
			found[m.name] = err
		}
	}
	return found
}

// liftNested makes a member of each nested field that the mapping names, under its dotted path.
func (f *fields) liftNested() {
	for _, path := range f.mapping.Fields {
		if !strings.Contains(path, ".") || slices.ContainsFunc(f.members, func(m member) bool { return m.name == path }) {
			continue
		}
		if value := lookup(f.members, path); value.Type != gjson.Null {
			f.members = append(f.members, member{path, value})
		}
	}
}

// doubt returns the flaw of a rule that needs a column which is in doubt.
func (f *fields) doubt(found doubts, r rule.Rule) *flaw {
	if len(found) == 0 {
		return nil
	}
	for _, field := range f.needs(r) {
		path := f.mapping.Path(field)
		column, _, _ := strings.Cut(path, ".")
		for _, err := range []error{found[path], found[column]} {
			if err != nil {
				return &flaw{field, err.Error()}
			}
		}
	}
	return nil
}

// needs returns the fields that must be right. A takedown is applied even if its id or its times are not.
func (f *fields) needs(r rule.Rule) []string {
	if r.Deleted {
		return []string{"id"}
	}
	needed := []string{"action", "updated_at", "version", "deleted", "scene", "group"}
	switch r.Action {
	case rule.Block:
		return append(needed, "item")
	case rule.BlockAuthor:
		if lookup(f.members, f.mapping.Path("author")).Type == gjson.Null {
			needed = append(needed, "item")
		}
		return append(needed, "author")
	case rule.Boost:
		return append(needed, "id", "item", "starts_at", "ends_at", "boost")
	default:
		return append(needed, "id", "item", "starts_at", "ends_at", "position")
	}
}
