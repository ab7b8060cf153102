// Package storetest checks that a vectors.Database keeps its contract.
package storetest

import (
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/spec"
)

// Run runs every scenario side by side, each on an empty database of its own.
func Run(t *testing.T, open func(*testing.T) vectors.Database) {
	t.Helper()
	for name, run := range map[string]func(Fixture){
		"a collection is empty, released and dropped":     Fixture.lifecycle,
		"a version is exposed, switched and withdrawn":    Fixture.alias,
		"a repeated write leaves one copy":                Fixture.repeatedWrites,
		"scalar fields come back and can be filtered":     Fixture.scalars,
		"a filter keeps the texts that may list a value":  Fixture.listedTexts,
		"any text is a key, a value and a column's name":  Fixture.anyText,
		"HNSW scores cosine as an exact scan does":        func(f Fixture) { f.scores(spec.HNSW, spec.Cosine) },
		"IVF_FLAT scores l2 as an exact scan does":        func(f Fixture) { f.scores(spec.IVFFlat, spec.L2) },
		"FLAT scores inner product as an exact scan does": func(f Fixture) { f.scores(spec.Flat, spec.InnerProduct) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(Fixture{T: t, DB: open(t)})
		})
	}
}
