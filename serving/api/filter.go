package api

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/filter"
)

// Filters has a condition for each of some item columns. All must hold. A condition is a value,
// a list of values, or an object with any of in, not_in, gt, gte, lt and lte.
type Filters map[string]json.RawMessage

var opsByName = map[string]filter.Op{
	"in": filter.In, "not_in": filter.NotIn, "gt": filter.Greater, "gte": filter.AtLeast, "lt": filter.Less, "lte": filter.AtMost,
}

const knownOps = "in, not_in, gt, gte, lt, lte"

// clause is a comparison whose values have no type yet.
type clause struct {
	field  string
	op     filter.Op
	values []gjson.Result
}

// decodeFilters checks all that can be checked without a schema.
func decodeFilters(object gjson.Result) (Filters, *Problem) {
	if object.Type == gjson.Null {
		return nil, nil
	}
	if !object.IsObject() {
		return nil, mistyped("filters", "an object of columns", object)
	}
	filters, values := Filters{}, 0
	p := eachField("filters.", object, func(column string, given gjson.Result) *Problem {
		if len(filters) == MaxFilters {
			return Invalid("filters: has more than %d columns", MaxFilters)
		}
		clauses, p := parseFilter(column, given)
		for _, c := range clauses {
			values += len(c.values)
		}
		if p == nil && values > MaxFilterValues {
			return Invalid("filters: has more than %d values in all", MaxFilterValues)
		}
		filters[column] = json.RawMessage(given.Raw)
		return p
	})
	return filters, p
}

func parseFilter(column string, given gjson.Result) ([]clause, *Problem) {
	field := "filters." + quotable(column)
	if p := checkLength(field, column, MaxTextBytes); p != nil {
		return nil, p
	}
	if !given.IsObject() {
		c, p := parseClause(field, filter.In, given)
		return []clause{c}, p
	}
	var clauses []clause
	p := eachField(field+".", given, func(name string, operand gjson.Result) *Problem {
		op, known := opsByName[name]
		if !known {
			return Invalid("%s.%s: is not a comparison; the comparisons are %s", field, quotable(name), knownOps)
		}
		c, p := parseClause(field+"."+name, op, operand)
		clauses = append(clauses, c)
		return p
	})
	if p == nil && len(clauses) == 0 {
		p = Invalid("%s: has no comparison; the comparisons are %s", field, knownOps)
	}
	return clauses, p
}

func parseClause(field string, op filter.Op, operand gjson.Result) (c clause, p *Problem) {
	c = clause{field: field, op: op}
	if op.Orders() || !operand.IsArray() {
		c.values = []gjson.Result{operand}
		return c, checkScalar(field, operand)
	}
	operand.ForEach(func(_, value gjson.Result) bool {
		p = checkScalar(field, value)
		if len(c.values) == MaxFilterValues {
			p = Invalid("%s: has more than %d values", field, MaxFilterValues)
		}
		c.values = append(c.values, value)
		return p == nil
	})
	return c, p
}

func checkScalar(field string, value gjson.Result) *Problem {
	switch value.Type {
	case gjson.Null, gjson.JSON:
		return mistyped(field, "a string, a number, true or false", value)
	case gjson.String:
		_, p := decodeText(field, value, MaxTextBytes)
		return p
	default:
		return checkLength(field, value.Raw, MaxTextBytes)
	}
}
