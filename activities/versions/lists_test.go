package versions

import (
	"testing"

	"feeder/activities/step"
	"feeder/internal/run/catalog"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestAListsSampleDoesNotGrowWithItsInput(t *testing.T) {
	const rows = 50_000
	for name, key := range map[string][]string{"one list": {"id"}, "a list for each row": {"id", "n"}} {
		loop := loopOver(t, key, numbered(0, rows))
		p := spec.Default("popular")
		p.Kind, p.List.Top = spec.Lists, 1000
		v := catalog.Version{Key: key, Schema: loop.plan.Schema[len(key):], Size: catalog.Size{Rows: rows, RowBytes: 20}}
		k := kindOf(&step.Attempt{Pipeline: p})
		noError(t, k.describe(&v, source.Input{}, nil, nil))
		var err error
		loop.inspector, err = newInspector(p, loop.plan, &v, nil, k.sampler(loop.plan, &v))
		noError(t, err)

		var j journal
		noError(t, j.resume(t.Context(), loop))
		if n := len(j.Samples); n < 3000 || n > 5000 {
			t.Errorf("%s: %d of %d rows are in the sample, want about 4,096", name, n, rows)
		}
	}
}
