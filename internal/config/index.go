package config

import (
	"fmt"

	"feeder/internal/spec"
)

func (d *draft) readIndex(v value) {
	index := &d.spec.Vector.Index
	typeKnown := true
	var f found
	sound := v.r.sound(func() {
		f = v.fields(index, readers{"type": func(v value) { typeKnown = v.into(&index.Type) }})
	})
	if typeKnown && !f.misspelt("type") {
		checkParameters(index.Type, f)
	}
	switch {
	case !f.has("nprobe"):
		index.NProbe = min(index.NProbe, index.NList)
	case sound && index.Type == spec.IVFFlat && index.NProbe > index.NList:
		f["nprobe"].fail("must be at most nlist, which is %d", index.NList)
	}
}

// checkParameters refuses the parameters of other types of index.
func checkParameters(t spec.IndexType, f found) {
	for owner, parameters := range map[spec.IndexType][]string{
		spec.HNSW:    f.among("m", "M", "ef_construction", "efConstruction", "ef"),
		spec.IVFFlat: f.among("nlist", "nprobe"),
	} {
		if owner == t {
			continue
		}
		hint := ""
		if !f.has("type") {
			hint = fmt.Sprintf(" (add `type: %s`)", owner)
		}
		for _, key := range parameters {
			f[key].fail("applies only to %s, not to %s%s", owner, t, hint)
		}
	}
}

// keepOwnParameters drops the defaults of the other types of index.
func keepOwnParameters(index *spec.Index) {
	if index.Type != spec.HNSW {
		index.M, index.EfConstruction, index.Ef = 0, 0, 0
	}
	if index.Type != spec.IVFFlat {
		index.NList, index.NProbe = 0, 0
	}
}
