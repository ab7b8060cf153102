package keys

import (
	"cmp"
	"reflect"
	"slices"

	"feeder/internal/spec"
)

// Effect is what a key of a pipeline changes, and so which hashes it is part of.
type Effect string

// The effects.
const (
	// Data changes what the source's bytes become in the target.
	Data Effect = "data"
	// Place changes which input is found, and the time that it covers.
	Place Effect = "place"
	// Pace changes how fast a source is read.
	Pace Effect = "pace"
	// Checks changes what may be published.
	Checks Effect = "checks"
	// Nothing is the effect of a key that states none, and is under none that does.
	Nothing Effect = "nothing"
)

// Only returns p without the values of the keys that have none of the effects. Fields that no key sets stay.
func Only(p spec.Pipeline, effects ...Effect) spec.Pipeline {
	keepOnly(effects, Find(Group("top"), "pipelines", ""), reflect.ValueOf(&p).Elem(), Nothing)
	return p
}

func keepOnly(effects []Effect, parent *Key, owner reflect.Value, inherited Effect) {
	for _, k := range parent.Keys {
		if !k.HasField() {
			continue
		}
		field, effect := k.In(owner), cmp.Or(k.Changes, inherited)
		if k.Keys != nil && field.Kind() == reflect.Struct {
			keepOnly(effects, k, field, effect)
		} else if !slices.Contains(effects, effect) {
			field.SetZero()
		}
	}
}
