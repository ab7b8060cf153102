package realtime

import (
	"testing"

	"feeder/internal/catalog"
	"feeder/internal/checks"
)

func TestKeysAreFittedToTheBaselinesForms(t *testing.T) {
	v := &catalog.Version{Key: []string{"padded", "plain", "day"}}
	v.Review.Profile.Probes = []checks.Probe{{Key: "007:5:1990-03-01"}, {Key: "123:60:1990-03-02"}}
	for key, want := range map[string]string{
		"123:5:1990-03-01": "123:5:1990-03-01", "7:05:1990-03-01": "007:5:1990-03-01", "x:0:never": "x:0:never", "123:5:7364": "",
	} {
		if got, undated := formsOf(v).fit(key); undated != (want == "") || !undated && got != want {
			t.Errorf("%s: got %s, %t; want %q", key, got, undated, want)
		}
	}
}
