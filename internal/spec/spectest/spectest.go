// Package spectest lets a test go through every setting of a pipeline, so that none can be added unnoticed.
package spectest

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

// CheckHash sets each setting in turn, and fails unless that changes the hash exactly when its key has one of the effects.
// Ignored names more fields that must not count, such as Sync, each with all that is below it.
func CheckHash(t *testing.T, hash func(spec.Pipeline) string, effects []keys.Effect, ignored ...string) {
	t.Helper()
	// No key sets these directly.
	ignored = append(ignored, "Name", "Kind", "Followers", "Servers", "Unset", "Disputed", "Source.Root", "Source.Options")
	var p spec.Pipeline
	plain := hash(p)
	var visit func(name string, v reflect.Value)
	visit = func(name string, v reflect.Value) {
		if v.Kind() == reflect.Struct {
			for i := range v.NumField() {
				if field := v.Type().Field(i); field.IsExported() {
					visit(name+field.Name+".", v.Field(i))
				}
			}
			return
		}
		fill(v)
		counts := hash(p) != plain
		should := !reflect.ValueOf(keys.Only(p, effects...)).IsZero() &&
			!slices.ContainsFunc(ignored, func(prefix string) bool { return strings.HasPrefix(name, prefix+".") })
		v.SetZero()
		if counts != should {
			t.Errorf("%s changes the hash: %t, but the `changes` of its key says %t", strings.TrimSuffix(name, "."), counts, should)
		}
	}
	visit("", reflect.ValueOf(&p).Elem())
}

// fill gives v some value that is not its zero.
func fill(v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	case v.CanFloat():
		v.SetFloat(1)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString("x")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	}
}
