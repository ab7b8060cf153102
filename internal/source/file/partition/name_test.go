package partition

import (
	"strings"
	"testing"
	"time"

	"feeder/internal/spec"
)

// FuzzNames holds that whatever time a path gives is one that its own spelling gives again.
func FuzzNames(f *testing.F) {
	for _, seed := range []string{"dt=2026-03-01/hour=14", "year=2026/month=3/day=1", "t=2026-03-01T14%3A05", "users-20260301-01.csv", "2026/03/01", "month=2026-13"} {
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, path string, hourly bool) {
		var covers spec.Covers
		if hourly {
			covers.Period = time.Hour
		}
		got, _, err := Parse(strings.Split(path, "/"), covers)
		if err != nil || !got.Dated() {
			return
		}
		again, _, err := Parse([]string{"t=" + got.Wall.Format("20060102150405")}, covers)
		if err != nil || !again.Wall.Equal(got.Wall) {
			t.Errorf("%q gave %v, and that %v, %v", path, got, again, err)
		}
	})
}
