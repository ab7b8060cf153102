package config

import (
	"slices"

	"feeder/internal/record"
)

// role is a job that a setting gives to some columns. A column that is not known is empty.
type role struct {
	name    string
	columns []string
	at      value
}

func (d *draft) coversRole() role {
	return role{"covers.column", []string{d.spec.Covers.Column}, d.keys.under("covers")["column"]}
}

// apart refuses a column that has two of the roles, at the later one.
func apart(roles ...role) {
	first := map[string]string{}
	for _, r := range roles {
		for _, column := range r.columns {
			if other, taken := first[column]; taken && column != "" {
				r.at.fail("column %s is in %s too", quote(column), other)
			} else {
				first[column] = r.name
			}
		}
	}
}

// selectBesidesKey sets Select for a kind whose own settings say what is read.
func (d *draft) selectBesidesKey(columns ...string) {
	p := &d.spec
	for _, column := range columns {
		if column != "" && !slices.Contains(p.Key, column) && !slices.Contains(p.Select, column) {
			p.Select = append(p.Select, column)
		}
	}
}

// declare gives a column the type that its role needs.
func (d *draft) declare(column string, t record.Type) {
	if column == "" {
		return
	}
	if d.spec.Columns == nil {
		d.spec.Columns = map[string]record.Type{}
	}
	d.spec.Columns[column] = t
}

// checkType holds a column's declared type against what the mention needs of it.
func (d *draft) checkType(m mention) {
	p := &d.spec
	switch declared, under := p.Columns[m.column], m.at.parentKey; {
	case declared == record.Unknown:
	case under == "columns" && slices.Contains(p.Key, m.column):
		m.checkKeyType(declared)
	case under == "columns" && m.column == p.Vector.Column && declared != record.ListOf(record.Float):
		m.at.fail("a vector column is always list<float>, not %s", declared)
	case under == "range" && !declared.Elem().IsNumber():
		m.at.fail("a range needs numbers, but the column is declared %s", declared)
	}
}
