package spec_test

import (
	"testing"

	"feeder/internal/spec"
)

func TestWhichSpacesMayBePaired(t *testing.T) {
	v3 := spec.Space{Name: "v3", Model: "tower", Preprocessing: "unit", Dimension: 64, Metric: spec.Cosine}
	for name, c := range map[string]struct {
		other spec.Space
		pair  bool
	}{
		"the name alone":            {spec.Space{Name: "v3"}, true},
		"another name":              {spec.Space{Name: "v4", Dimension: 64}, false},
		"no name":                   {spec.Space{Dimension: 64}, false},
		"declared":                  {spec.Space{Name: "v3.1", Model: "retrained", Compatible: []string{"v3"}}, true},
		"declared, but longer":      {spec.Space{Name: "v3.1", Dimension: 128, Compatible: []string{"v3"}}, false},
		"another metric":            {spec.Space{Name: "v3", Metric: spec.L2}, false},
		"another model":             {spec.Space{Name: "v3", Model: "other"}, false},
		"other preprocessing":       {spec.Space{Name: "v3", Preprocessing: "raw"}, false},
		"renamed by a manifest":     {spec.Space{Name: "v3.1", Compatible: []string{"v3"}}.Named("v4"), false},
		"confirmed by the manifest": {spec.Space{Name: "v3.1", Compatible: []string{"v3"}}.Named("v3.1"), true},
	} {
		if there, back := v3.Mismatch(c.other), c.other.Mismatch(v3); (there == "") != c.pair || (back == "") != c.pair {
			t.Errorf("%s: mismatches are %q and %q, but pairing should be %t", name, there, back, c.pair)
		}
	}
}
