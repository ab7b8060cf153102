package checks

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// Applicable fails if a limit could never be measured, as on a misspelt column. A column
// that only the live version has is let through, for the schema check to report.
func Applicable(limits spec.Validate, key []string, schema, live record.Schema) error {
	named := []struct {
		check   string
		columns []string
	}{
		{"null_rate", slices.Sorted(maps.Keys(limits.NullRate))},
		{"range", slices.Sorted(maps.Keys(limits.Range))},
		{"drift", slices.Sorted(maps.Keys(limits.Drift))},
		{"allow_constant", limits.AllowConstant},
	}
	for _, n := range named {
		for _, name := range n.columns {
			switch {
			case slices.Contains(key, name):
				return fault.Config.Errorf("validate.%s names the key column %q; a row without a key counts under invalid_rows", n.check, name)
			case schema.Index(name) < 0 && live.Index(name) < 0:
				return fault.Config.Errorf("validate.%s names %q, but the columns are %s", n.check, name, strings.Join(schema.Names(), ", "))
			}
		}
	}
	for _, column := range schema {
		_, ranged := limits.Range[column.Name]
		if elem := column.Type.Elem(); ranged && elem != record.Unknown && !elem.IsNumber() {
			return fault.Config.Errorf("validate.range needs numbers, but %q was read as %s; declare its type under columns:",
				column.Name, column.Type)
		}
	}
	return nil
}

// schema fails for each change that would break a reader of the live version.
func (e *evaluation) schema() {
	before := len(e.findings)
	if !slices.Equal(e.live.Key, e.load.Key) {
		live, now := strings.Join(e.live.Key, ", "), strings.Join(e.load.Key, ", ")
		e.add(Finding{Check: "schema", Expected: "key " + live, Found: "key " + now, Failed: true})
	}
	for _, was := range e.live.Schema {
		broken := Finding{Check: "schema", Column: was.Name, Expected: was.Type.String(), Found: "no such column", Failed: true}
		if i := e.load.Schema.Index(was.Name); i >= 0 {
			if compatible(was.Type, e.load.Schema[i].Type) {
				continue
			}
			broken.Found = e.load.Schema[i].Type.String()
		}
		e.add(broken)
	}
	if len(e.findings) > before {
		return
	}
	intact := Finding{Check: "schema", Expected: "every live column", Found: "every live column"}
	for _, column := range e.load.Schema {
		if e.live.Schema.Index(column.Name) < 0 {
			intact.Found += ", new " + column.Name
		}
	}
	e.add(intact)
}

func compatible(was, now record.Type) bool {
	if was == record.Unknown || now == record.Unknown {
		return true
	}
	from, to := was.Elem(), now.Elem()
	return was.IsList() == now.IsList() &&
		(from == to || from == record.Unknown || to == record.Unknown || from == record.Int64 && to == record.Float)
}

// column checks the load's i-th column and returns its profile.
func (e *evaluation) column(i int) ColumnProfile {
	column := e.load.Schema[i]
	sample := pointsOf(e.load.Sample, i)
	sample.addLarge(e.load.largeIn(i))
	before := e.liveColumn(column)
	c := compare(e.load, i, before)
	e.add(c.nulls(e.limits))
	e.findings = append(e.findings, c.values(e.limits)...)
	now := c.now.ColumnProfile
	now.Histogram = sample.histogram()

	if r, ok := e.limits.Range[column.Name]; ok {
		e.valueRange(column.Name, r)
	}
	if index, ok := before.Histogram.psi(sample); ok && (column.Name != e.load.Vector.Column || e.limits.Drift[column.Name] != 0) {
		drift := Finding{Check: "drift", Column: column.Name, Found: fmt.Sprintf("PSI %.3f", index)}
		if limit, ok := e.limits.Drift[column.Name]; ok {
			drift.Expected, drift.Failed = "PSI at most "+number(limit), index > limit
		}
		e.add(drift)
	}
	return now
}

// liveColumn returns a state with no rows if nothing live can be compared with the column.
func (e *evaluation) liveColumn(column record.Column) columnState {
	if e.live == nil {
		return columnState{}
	}
	i := e.live.Schema.Index(column.Name)
	if i < 0 || e.live.Profile.Rows == 0 || !compatible(e.live.Schema[i].Type, column.Type) {
		return columnState{}
	}
	return columnState{e.live.Profile.Columns[i], e.live.Profile.Rows}
}

func (e *evaluation) valueRange(name string, r spec.Range) {
	var bounds []string
	if r.Min != nil {
		bounds = append(bounds, "at least "+number(*r.Min))
	}
	if r.Max != nil {
		bounds = append(bounds, "at most "+number(*r.Max))
	}
	f := Finding{Check: "range", Column: name, Expected: strings.Join(bounds, " and "), Found: "no row outside"}
	if out, ok := e.load.Tally.Outside[name]; ok {
		f.Found, f.Failed = fmt.Sprintf("%s outside, as in %s: %s", Rows(out.Rows), e.load.Locate(out.Position), out.Value), true
	}
	e.add(f)
}

func number(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
