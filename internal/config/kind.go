package config

import (
	"fmt"
	"maps"
	"slices"

	"feeder/internal/spec"
)

// kind is what differs between the kinds of pipeline.
type kind struct {
	target service
	// keys returns the kind's own keys, and the check to run once they are read.
	keys func(*draft) (keys, func(value, found))
}

func kinds() map[spec.Kind]kind {
	return map[spec.Kind]kind{
		spec.Features: {target: redisService, keys: featuresKeys},
		spec.Tags:     {target: elasticsearchService, keys: tagsKeys},
	}
}

var unsupportedKinds = []spec.Kind{"vectors", "lists", "rules"}

// readKind returns false for a kind whose keys this version does not know.
func (d *draft) readKind(v value) bool {
	text, ok := v.text()
	if ok && slices.Contains(unsupportedKinds, spec.Kind(text)) {
		v.fail("%s is not supported by this version", v.shown())
		return false
	}
	if ok {
		set(&d.spec.Kind, oneOf(slices.Sorted(maps.Keys(kinds()))...))(v)
	}
	return true
}

func (d *draft) isTags() bool { return d.spec.Kind == spec.Tags }

func (d *draft) onlyFor(owner spec.Kind) string {
	return fmt.Sprintf("applies only to kind %s, not to %s", owner, d.spec.Kind)
}

func (d *draft) onlyForFeatures(keys ...string) refusals {
	if d.spec.Kind == spec.Features {
		return nil
	}
	return refusals{}.add(d.onlyFor(spec.Features), keys...)
}

// otherKindsKeys refuses the keys that other kinds of pipeline have and own lacks.
func (d *draft) otherKindsKeys(own keys) refusals {
	refused := refusals{}
	for name, k := range kinds() {
		theirs, _ := k.keys(new(draft))
		for key := range theirs {
			if _, shared := own[key]; !shared {
				refused.add(d.onlyFor(name), key)
			}
		}
	}
	return refused
}
