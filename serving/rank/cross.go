package rank

import (
	"math"

	"feeder/internal/record"
)

// overlaps counts the distinct values that each item shares with the user. A scalar is a list of one.
func (c *column) overlaps(in *Input, dst []float64) {
	user := c.user.value(in, nil)
	if user.IsNull() || user.IsNaN() || c.typ == record.Unknown {
		fill(dst, math.NaN())
		return
	}
	places := setOf(record.Listed(user), c.typ.Elem())
	// countedFor has the last item, counting from 1, that had each of the user's values.
	countedFor := make([]int, len(places))
	for i := range dst {
		dst[i] = 0
		count := func(v record.Value) {
			if at, ok := places[canonical(v)]; ok && countedFor[at] != i+1 {
				countedFor[at] = i + 1
				dst[i]++
			}
		}
		switch v := record.Listed(c.value(in, &in.Items[i])); {
		case v.IsNull() || v.IsNaN():
			dst[i] = math.NaN()
		case v.Type().IsList():
			for elem := range v.Elements() {
				count(elem)
			}
		default:
			count(v)
		}
	}
}

// setOf numbers the distinct elements of v that can be had as the given type.
func setOf(v record.Value, typ record.Type) map[record.Value]int {
	places := map[record.Value]int{}
	add := func(elem record.Value) {
		elem, err := record.Convert(elem, typ, nil)
		if err != nil || elem.IsNull() || elem.IsNaN() {
			return
		}
		if _, ok := places[canonical(elem)]; !ok {
			places[canonical(elem)] = len(places)
		}
	}
	if !v.Type().IsList() {
		add(v)
		return places
	}
	for elem := range v.Elements() {
		add(elem)
	}
	return places
}

// dots multiplies vectors, at the precision of float32. Vectors of different lengths have no product.
func (c *column) dots(in *Input, dst []float64) {
	fill(dst, math.NaN())
	v := c.user.value(in, nil)
	if !v.Type().IsList() || v.Len() == 0 {
		return
	}
	user := v.AppendVector(nil)
	item := make([]float32, 0, len(user))
	for i := range dst {
		v := c.value(in, &in.Items[i])
		if !v.Type().IsList() || v.Len() != len(user) {
			continue
		}
		sum := 0.0
		for k, x := range v.AppendVector(item) {
			sum += float64(x) * float64(user[k])
		}
		dst[i] = sum
	}
}
