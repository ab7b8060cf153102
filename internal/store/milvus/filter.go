package milvus

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"feeder/internal/fault"
	"feeder/internal/kind/filter"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
)

// escaper uses only the escapes that both editions know.
var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

func quote(text string) string { return `"` + escaper.Replace(text) + `"` }

// storable returns, sorted and once each, those of the keys that a row can have.
func storable(keys []string) []string {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return key == "" || len(key) > record.MaxKeyBytes || !utf8.ValidString(key)
	})
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (l layout) keyIn(keys []string) string {
	quoted := make([]string, len(keys))
	for i, key := range keys {
		quoted[i] = quote(key)
	}
	return l.keyField + " in " + list(quoted)
}

func list(literals []string) string { return "[" + strings.Join(literals, ",") + "]" }

// filter returns what a row must meet to answer q, or "" if any may.
func (l layout) filter(q vectors.Request, server serverVersion) (string, error) {
	var terms []string
	for _, condition := range q.Where {
		if condition.Op == filter.InOrListed && server.matchesOnlyPrefixes() {
			continue
		}
		term, err := l.term(condition, server.isLite())
		if err != nil {
			return "", fault.Config.Errorf("filter on column %q: %w", condition.Column, err)
		}
		if term != "" {
			terms = append(terms, "("+term+")")
		}
	}
	if keys := storable(q.Exclude); len(keys) > 0 {
		terms = append(terms, "(not ("+l.keyIn(keys)+"))")
	}
	return strings.Join(terms, " and "), nil
}

func (l layout) term(c filter.Condition, lite bool) (string, error) {
	field, t, err := l.filterable(c.Column)
	if err != nil {
		return "", err
	}
	literals, err := literalsOf(c, t)
	// The full server reads a number's digits before its sign, and so cannot read the lowest.
	if i := slices.Index(literals, "-9223372036854775808"); i >= 0 && !lite {
		literals[i] = "(-9223372036854775807 - 1)"
	}
	switch {
	case err != nil:
		return "", err
	case len(literals) == 0 && c.Op == filter.NotIn:
		return "", nil
	case len(literals) == 0:
		return l.keyField + ` == ""`, nil
	case c.Op == filter.ContainsAny:
		return fmt.Sprintf("json_contains_any(%s, %s)", field, list(literals)), nil
	case c.Op == filter.In:
		return field + " in " + list(literals), nil
	case c.Op == filter.InOrListed:
		terms := []string{field + " in " + list(literals)}
		for _, mark := range filter.ListMarks {
			terms = append(terms, fmt.Sprintf(`%s like "%%%c%%"`, field, mark))
		}
		return strings.Join(terms, " or "), nil
	case c.Op != filter.NotIn:
		return fmt.Sprintf("%s %s %s", field, c.Op, literals[0]), nil
	case field == l.keyField:
		return fmt.Sprintf("not (%s in %s)", field, list(literals)), nil
	case lite:
		return fmt.Sprintf("%s is null or not (%[1]s in %s)", field, list(literals)), nil
	default:
		return fmt.Sprintf("not (exists %s) or not (%[1]s in %s)", field, list(literals)), nil
	}
}

func (l layout) filterable(column string) (field string, t record.Type, err error) {
	if i := l.Schema.Index(column); i >= 0 && i != l.vector {
		return l.fields[i], l.Schema[i].Type, nil
	}
	if column == l.Key {
		return l.keyField, record.String, nil
	}
	names := append([]string{l.Key}, slices.Delete(l.Schema.Names(), l.vector, l.vector+1)...)
	return "", 0, fmt.Errorf("it is not carried (choose from: %s)", strings.Join(names, ", "))
}

// literalsOf spells the condition's values for a column of type t, but for those that no cell can match.
func literalsOf(c filter.Condition, t record.Type) ([]string, error) {
	ordered := c.Op.Orders()
	switch {
	case !ordered && !slices.Contains([]filter.Op{filter.In, filter.NotIn, filter.ContainsAny, filter.InOrListed}, c.Op):
		return nil, fmt.Errorf("%q is not a comparison", c.Op)
	case ordered && len(c.Values) != 1:
		return nil, fmt.Errorf("%q takes one value, not %d", c.Op, len(c.Values))
	case t == record.Unknown:
		return nil, nil
	case t.IsList() != (c.Op == filter.ContainsAny), ordered && t == record.Bool:
		return nil, fmt.Errorf("%q does not apply to a column of type %s", c.Op, t)
	case t.Elem() == record.Unknown:
		return nil, nil
	}
	var literals []string
	for _, v := range c.Values {
		literal, err := spell(t.Elem(), v, ordered)
		if err != nil {
			return nil, err
		}
		if literal != "" {
			literals = append(literals, literal)
		}
	}
	slices.Sort(literals)
	return slices.Compact(literals), nil
}

// spell returns v as a literal, or "" if it cannot match a cell of type t.
func spell(t record.Type, v record.Value, ordered bool) (string, error) {
	if v.IsNull() || v.IsNaN() {
		return "", nil
	}
	if t == record.Int64 && v.Type() == record.Float {
		// The values of one list must be of one type.
		if f := v.Float(); f >= -(1<<63) && f < 1<<63 && float64(int64(f)) == f {
			v = record.IntValue(int64(f))
		} else if ordered {
			t = record.Float
		} else {
			return "", nil
		}
	}
	if v.Type() != t && (t != record.Float || v.Type() != record.Int64) {
		return "", fmt.Errorf("%s is not of type %s", v, t)
	}
	v, problem := conform(t, v)
	switch {
	case problem != "":
		return "", fmt.Errorf("%s %s", v, problem)
	case t != record.String:
		return string(appendCell(nil, v)), nil
	case !utf8.ValidString(v.Text()):
		return "", fmt.Errorf("%s is not valid UTF-8", v)
	default:
		return quote(v.Text()), nil
	}
}
