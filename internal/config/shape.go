package config

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"feeder/internal/record"
	"feeder/internal/spec"
)

func (d *draft) readWhere(v value) {
	s := &d.spec.Source.Shape
	var conditions map[string][]spec.Condition
	v.into(&conditions)
	for _, column := range slices.Sorted(maps.Keys(conditions)) {
		s.Where = append(s.Where, conditions[column]...)
	}
}

func (v value) listSeparator() (string, bool) {
	if v.n.shape != broken && (v.n.shape != scalar || v.n.text == "") {
		v.fail(`expected the text between the elements, in quotes, such as "|" or ","`)
		return "", false
	}
	return v.expand()
}

// literal is a value of a column. It may be empty or a space if it is quoted.
func (v value) literal() (string, bool) {
	switch {
	case v.n.shape == scalar && v.n.quoted:
		return v.expand()
	case v.n.shape == scalar && (v.n.text == "null" || v.n.text == "~"):
		v.fail(`for the text, write "null" in quotes; to test for a missing value, write {empty: true}`)
		return "", false
	}
	return v.text()
}

// filler is a literal, or a list of them as JSON.
func (v value) filler() (string, bool) {
	if v.n.shape != list {
		return v.literal()
	}
	texts := []string{}
	sound := v.r.sound(func() {
		if len(v.n.items) > 0 {
			texts = v.literals()
		}
	})
	document, err := json.Marshal(texts)
	return string(document), sound && err == nil
}

func (v value) literals() (texts []string) {
	for _, item := range v.items() {
		text, _ := item.literal()
		texts = append(texts, text)
	}
	return texts
}

func (v value) conditions() (all []spec.Condition, sound bool) {
	add := func(test spec.Test, values ...string) {
		all = append(all, spec.Condition{Column: v.key, Test: test, Values: values})
	}
	among := func(test spec.Test) func(value) { return func(v value) { add(test, v.literals()...) } }
	bound := func(test spec.Test) func(value) {
		return func(v value) {
			text, _ := v.text()
			add(test, text)
		}
	}
	sound = v.r.sound(func() {
		if v.n.shape != mapping {
			if v.n.shape == scalar && !v.n.quoted && comparison.MatchString(v.n.text) {
				v.fail("write a comparison as {gte: 18} or {not_in: [a]}, and text like this in quotes")
			}
			among(spec.In)(v)
			return
		}
		if len(v.n.entries) == 0 {
			v.fail("say what the column must hold, as in {gte: 18}")
		}
		v.fields(nil, readers{
			"in": among(spec.In), "not_in": among(spec.NotIn),
			"gt": bound(spec.Above), "gte": bound(spec.AtLeast), "lt": bound(spec.Below), "lte": bound(spec.AtMost),
			"empty": func(v value) {
				if empty, _ := v.boolean(); empty {
					add(spec.Empty)
				} else {
					add(spec.Filled)
				}
			},
		})
	})
	return all, sound
}

var comparison = regexp.MustCompile(`^[<>=]`)

// checkShape runs once the kind has said which columns it reads.
func (d *draft) checkShape(f found) {
	p := &d.spec
	s := p.Source.Shape
	targets := slices.Collect(maps.Values(s.Rename))
	read := slices.Concat(p.Key, p.Select, p.Sync.Tags, p.Sync.Fields, []string{p.Sync.Cursor.Column, p.Sync.Deleted})
	shaped := f.columns("split", "default", "where")
	others := slices.Concat(d.mentions, shaped)
	given := map[string]string{}
	for _, m := range f.columns("rename") {
		to := s.Rename[m.column]
		if other := given[to]; other != "" && to != "" {
			m.at.fail("column %s is renamed to %s too", quote(other), quote(to))
		}
		given[to] = m.column
		named := slices.Contains(read, m.column) || slices.ContainsFunc(others, func(other mention) bool { return other.column == m.column })
		if named && to != "" && !slices.Contains(targets, m.column) {
			m.at.fail("other settings name %s, which this renames: the source's name comes first, and all else uses the new one", quote(m.column))
		}
	}
	selects := f.has("select") && p.Select != nil || p.Kind != spec.Features && (p.Select != nil || p.Sync.Tags != nil)
	for _, m := range shaped {
		declared := p.Columns[m.column]
		tested := slices.ContainsFunc(s.Where, func(c spec.Condition) bool { return c.Column == m.column })
		switch under := m.at.parentKey; {
		case under == "where":
		case selects && !slices.Contains(read, m.column) && !tested:
			named := slices.DeleteFunc(slices.Clone(read), func(name string) bool { return name == "" })
			m.at.fail("the pipeline does not read column %s (%s)", quote(m.column), suggest(m.column, named))
		case under == "split" && slices.Contains(p.Key, m.column):
			m.at.fail("a key cannot be a list")
		case under == "split" && declared != record.Unknown && !declared.IsList():
			m.at.fail("splitting makes a list, but the column is %s (%s)", declared, didYouMean(record.ListOf(declared).String()))
		case under == "default" && declared != record.Unknown && s.Split[m.column] == "":
			if _, err := record.Parse(s.Default[m.column], declared, nil); err != nil {
				m.at.fail("%s is no %s", m.at.shown(), declared)
			}
		}
	}
}
