package config

import (
	"fmt"
	"math"

	"feeder/internal/spec"
)

// Milvus's limits.
const (
	maxM     = 2048
	maxEf    = math.MaxInt32
	maxNList = 65536
)

var foreignIndexTypes = map[string]spec.IndexType{"ivf": spec.IVFFlat, "exact": spec.Flat, "brute_force": spec.Flat}

func (v value) indexType() (spec.IndexType, bool) {
	return anyCaseOf(foreignIndexTypes, spec.HNSW, spec.IVFFlat, spec.Flat)(v)
}

func (d *draft) readIndex(v value) {
	index := &d.spec.Vector.Index
	typeKnown := true
	if named, ok := v.lookup("type"); ok {
		index.Type, typeKnown = named.indexType()
	} else if v.n.shape != mapping {
		index.Type, typeKnown = v.indexType()
	}
	*index = spec.DefaultIndex(index.Type)
	if v.n.shape != mapping {
		return
	}

	var f found
	m, efConstruction := set(&index.M, between(2, maxM)), set(&index.EfConstruction, between(1, maxEf))
	sound := v.r.sound(func() {
		f = v.fields(keys{
			"type":            alreadyRead,
			"m":               m,
			"M":               m,
			"ef_construction": efConstruction,
			"efConstruction":  efConstruction,
			"ef":              set(&index.Ef, between(1, maxEf)),
			"nlist":           set(&index.NList, between(1, maxNList)),
			"nprobe":          set(&index.NProbe, between(1, maxNList)),
		})
	})
	for own, milvus := range map[string]string{"m": "M", "ef_construction": "efConstruction"} {
		if f.has(own) && f.has(milvus) {
			f[milvus].fail("is the same setting as %s: keep one of them", own)
		}
	}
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
