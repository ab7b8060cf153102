package config

import (
	"slices"

	"feeder/internal/record"
)

func (d *draft) checkVectors(f found) {
	p, emergency, covers := &d.spec, f.under("emergency"), f.under("covers")
	keepOwnParameters(&p.Vector.Index)
	vector, priority := p.Vector.Column, p.Vector.Emergency.Priority
	key := role{"key", p.Key, f["key"]}
	embedding := role{"vector", []string{vector}, f["vector"]}
	ranking := role{"emergency.priority", []string{priority}, emergency["priority"]}
	apart(key, embedding, ranking)
	apart(embedding, role{"fields", d.fields, f["fields"]})
	apart(embedding, d.coversRole())
	d.selectBesidesKey(slices.Concat([]string{vector}, d.fields, []string{priority, p.Covers.Column})...)

	// A role that a mistake or an unset variable hides could be that of any column.
	allKnown := p.Key != nil && vector != "" && !f.hides("fields", d.fields != nil) &&
		!f.hides("emergency", emergency != nil) && !emergency.hides("priority", priority != "") &&
		!f.hides("covers", covers != nil) && !covers.hides("column", p.Covers.Column != "")
	read := slices.Concat(p.Key, p.Select)
	for _, m := range d.mentions {
		if allKnown && !slices.Contains(read, m.column) {
			m.at.fail("column %s is not in key, vector, fields, emergency.priority or covers.column (%s)",
				quote(m.column), addOrMend(m.column, read))
		} else {
			d.checkVectorsMention(m)
		}
	}
	d.declare(vector, record.ListOf(record.Float))
	if p.Columns[priority] != record.Int64 {
		d.declare(priority, record.Float)
	}
	d.dropKeyTypes()
}

func (d *draft) checkVectorsMention(m mention) {
	vector, declared := d.spec.Vector, d.spec.Columns[m.column]
	switch under := m.at.parentKey; {
	case under == "drift" && m.column == vector.Column:
		m.at.fail("the vector column's drift is that of its norms: write `norm_drift: 0.2` under validate")
	case under == "null_rate" && m.column == vector.Column:
		m.at.fail("a row without a vector is invalid, so invalid_rows limits those (and norm_drift watches the vectors)")
	case under == "columns" && m.column == vector.Emergency.Priority && declared != record.Unknown && !declared.IsNumber():
		m.at.fail("a priority column is float or int64, not %s", declared)
	default:
		d.checkType(m)
	}
}
