package funnel

import (
	"math"
	"testing"

	"feeder/serving/api"
)

func TestOverFetchFillsThePlaces(t *testing.T) {
	for _, tt := range []struct {
		places int
		loss   float64
		want   int
	}{{20, 0.3, 29}, {20, 0, 20}, {20, 0.5, 40}, {200, maxLoss, 1000}, {1, 0.1, 2}, {200, 1e-6, 200}} {
		if got := needed(tt.places, tt.loss); got != tt.want {
			t.Errorf("%d places at a loss of %v need %d, want %d", tt.places, tt.loss, got, tt.want)
		}
	}
}

func TestTheLossFollowsWhatIsObserved(t *testing.T) {
	var l loss
	after := func(requests, dropped, of int) int {
		for range requests {
			l.observe(dropped, of)
		}
		return needed(20, l.rate())
	}
	for _, tt := range []struct {
		what                        string
		requests, dropped, of, want int
	}{
		{"one request that lost everything", 1, 100, 100, 22},
		{"a steady 30%", 50, 30, 100, 29},
		{"requests with no candidates", 50, 0, 0, 29},
		{"losing everything", 200, 100, 100, 100},
		{"losing nothing again", 100, 0, 100, 20},
	} {
		if got := after(tt.requests, tt.dropped, tt.of); got != tt.want {
			t.Errorf("after %s, 20 places need %d, want %d", tt.what, got, tt.want)
		}
	}
}

func TestASourceLearnsOnlyFromWhatItCouldNotForesee(t *testing.T) {
	f := fetch{source: &source{}, reached: 8, hits: []*candidate{
		{}, {}, {drop: api.Blocked}, {drop: api.Deleted},
		{drop: api.Shown}, {drop: api.Excluded}, {seen: true}, {seen: true, drop: api.Filtered},
		{drop: api.Blocked}, // The filters did not reach it.
	}}
	f.learn(true)
	if plain, filtered := f.lossFor(false).rate(), f.lossFor(true).rate(); plain != 0 || math.Abs(filtered-lossWeight/2) > 1e-12 {
		t.Errorf("a filtered request that lost half left the rates %v and, for filtered requests, %v", plain, filtered)
	}
}
