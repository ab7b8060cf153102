package table

import (
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
)

// Unify returns the type that holds the values of two others, if there is one.
func Unify(a, b record.Type) (record.Type, bool) {
	switch {
	case a == b || b == record.Unknown:
		return a, true
	case a == record.Unknown:
		return b, true
	case a.IsList() && b.IsList():
		elem, ok := Unify(a.Elem(), b.Elem())
		return record.ListOf(elem), ok
	}
	return record.Float, a.IsNumber() && b.IsNumber()
}

// convertible reports whether any value of one type can be a value of the other.
func convertible(from, to record.Type) bool {
	switch {
	case from == record.Unknown || from == record.String || to == record.ListOf(record.String):
		return true
	case from.IsList() || to.IsList():
		return from.IsList() && to.IsList() && convertible(from.Elem(), to.Elem())
	case from == record.Timestamp:
		return to == record.Timestamp || to == record.String
	}
	return from != record.Bool || to != record.Timestamp
}

// Merge returns the type of a column that is own in one part, and earlier in those before it. It fails if the column cannot be read so.
func Merge(want source.Want, place, name string, earlier, own record.Type) (record.Type, error) {
	stated, isStated := Stated(want, name)
	both, unified := Unify(earlier, own)
	switch {
	case isStated && !convertible(own, stated):
		return both, fault.Config.Errorf("%s: column %q is %s and cannot be read as %s, its type under `columns:`", place, name, own, stated)
	case !isStated && !unified:
		return both, fault.BadInput.Errorf("%s: column %q is %s, but %s in earlier parts; "+
			"rewrite the parts, or declare one type under `columns:`", place, name, own, earlier)
	}
	return both, nil
}

// SettleTyped returns the type of a column whose file gives it one. A held type wins only where the
// file's is the other number type or says nothing. Any other difference stays, for the schema check to find.
func SettleTyped(want source.Want, name string, own record.Type) record.Type {
	if stated, ok := Stated(want, name); ok {
		return stated
	}
	if held := want.Held[name]; held.Elem() != record.Unknown {
		if _, ok := Unify(own, held); ok {
			return held
		}
	}
	return own
}
