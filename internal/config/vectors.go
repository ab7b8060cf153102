package config

import (
	"slices"

	"feeder/internal/record"
	"feeder/internal/spec"
)

const maxEmergencySize = 1_000_000

func vectorsKeys(d *draft) (keys, func(value, found)) {
	return keys{
		"key":       set(&d.spec.Key, value.columnNames),
		"vector":    d.readVector,
		"index":     d.readIndex,
		"fields":    set(&d.fields, value.columnNames),
		"emergency": d.readEmergency,
		"columns":   func(v value) { d.spec.Columns = perColumn(d, v, "{year: int64}", value.columnType) },
		"covers":    d.readCovers,
		"validate":  d.readValidate,
		"confirm":   d.readConfirm,
	}, d.checkVectors
}

func (d *draft) readEmergency(v value) {
	e := &d.spec.Vector.Emergency
	d.emergency = v.fields(keys{
		"size":     set(&e.Size, between(0, maxEmergencySize)),
		"priority": set(&e.Priority, value.text),
	})
}

func (d *draft) checkVectors(v value, f found) {
	f.require(v, "key", "movie_id")
	f.require(v, "vector", "embedding")
	p := &d.spec
	vector, priority := p.Vector.Column, p.Vector.Emergency.Priority
	key := role{"key", p.Key, f["key"]}
	embedding := role{"vector", []string{vector}, f["vector"]}
	ranking := role{"emergency.priority", []string{priority}, d.emergency["priority"]}
	apart(key, embedding, ranking)
	apart(embedding, role{"fields", d.fields, f["fields"]})
	apart(embedding, d.coversRole())
	d.selectBesidesKey(slices.Concat([]string{vector}, d.fields, []string{priority, p.Covers.Column})...)

	// A role that a mistake or an unset variable hides could be that of any column.
	allKnown := p.Key != nil && vector != "" && !f.hides("fields", d.fields != nil) &&
		!f.hides("emergency", d.emergency != nil) && !d.emergency.hides("priority", priority != "") &&
		!f.hides("covers", d.covers != nil) && !d.covers.hides("column", p.Covers.Column != "")
	read := slices.Concat(p.Key, p.Select)
	for _, m := range d.mentions {
		if allKnown && !slices.Contains(read, m.column) {
			m.at.fail("column %s is not in key, vector, fields, emergency.priority or covers.column (%s)", quote(m.column), addOrMend(m.column, read))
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

// readVector serves both kinds that have vectors: vectors, and features with those of users.
func (d *draft) readVector(v value) {
	vector := &d.spec.Vector
	if v.n.shape != mapping {
		set(&vector.Column, value.text)(v)
		return
	}
	v.fields(keys{
		"column":    set(&vector.Column, value.text),
		"metric":    set(&vector.Space.Metric, value.metric),
		"dimension": set(&vector.Space.Dimension, between(2, spec.MaxDimension)),
		"space":     d.readSpace,
	}).require(v, "column", "embedding")
}

func (d *draft) readSpace(v value) {
	space := &d.spec.Vector.Space
	if v.n.shape != mapping {
		set(&space.Name, value.text)(v)
		return
	}
	v.fields(keys{
		"name":          set(&space.Name, value.text),
		"model":         set(&space.Model, value.text),
		"preprocessing": set(&space.Preprocessing, value.text),
		"compatible":    set(&space.Compatible, namesOf("space")),
	})
}

// foreignMetrics maps the names that other vector stores use to Feeder's.
var foreignMetrics = map[string]spec.Metric{
	"dot": spec.InnerProduct, "dot_product": spec.InnerProduct, "dotproduct": spec.InnerProduct,
	"inner_product": spec.InnerProduct, "innerproduct": spec.InnerProduct, "max_inner_product": spec.InnerProduct,
	"euclidean": spec.L2, "euclid": spec.L2, "l2_norm": spec.L2, "cos": spec.Cosine, "angular": spec.Cosine,
}

func (v value) metric() (spec.Metric, bool) {
	return anyCaseOf(foreignMetrics, spec.Cosine, spec.InnerProduct, spec.L2)(v)
}
