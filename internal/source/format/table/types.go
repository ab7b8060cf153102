package table

import (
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

// Convertible reports whether any value of one type can be a value of the other.
func Convertible(from, to record.Type) bool {
	switch {
	case from == record.Unknown || from == record.String || to == record.ListOf(record.String):
		return true
	case from.IsList() || to.IsList():
		return from.IsList() && to.IsList() && Convertible(from.Elem(), to.Elem())
	case from == record.Timestamp:
		return to == record.Timestamp || to == record.String
	}
	return from != record.Bool || to != record.Timestamp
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
