package blend_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"feeder/internal/spec"
	"feeder/serving/blend"
)

func wantShare(t *testing.T, what string, got, want float64) {
	t.Helper()
	t.Logf("%s: %.1f%%", what, 100*got)
	if math.Abs(got-want) > 0.02 {
		t.Errorf("%s: the share is %.1f%%, want within 2 points of %.0f%%", what, 100*got, 100*want)
	}
}

func TestTheDefaultGainsSuitEveryRankerPageSizeAndDemand(t *testing.T) {
	rankers := map[string]ranker{"probabilities": probability, "reciprocal ranks": reciprocalRank, "play counts": playCount, "uniform": uniform}
	cases := []struct {
		count        int
		rate, target float64
	}{
		{10, 0.1, 0.3}, {50, 0.1, 0.3},
		{10, 0.7, 0.3}, {50, 0.7, 0.3},
		{10, 0.015, 0.3}, {50, 0.015, 0.1},
		{20, 0.3, 0.05}, {20, 0.3, 0.8},
	}
	for name, r := range rankers {
		for _, c := range cases {
			b, tr := holding(c.target), newTraffic(1, r, c.count, c.rate)
			tr.serve(b, 300)
			const batches, pages = 30, 10
			var sum, squares float64
			for range batches {
				share := tr.serve(b, pages)
				sum, squares = sum+share, squares+(share-c.target)*(share-c.target)
			}
			what := fmt.Sprintf("%s, pages of %d, from %g to %g", name, c.count, c.rate, c.target)
			wantShare(t, what, sum/batches, c.target)
			// A controller that swings is right on average too.
			chance := math.Sqrt(c.target * (1 - c.target) / float64(pages*c.count))
			if swing := math.Sqrt(squares/batches) / chance; swing > 2 {
				t.Errorf("%s: the share varies %.1f times as much as by chance", what, swing)
			}
		}
	}
}

func TestAShareHoldsWhenEveryRequestHasTheSameScores(t *testing.T) {
	for name, r := range map[string]ranker{"one popular list": playCount, "level scores": func(float64) float64 { return 1 }} {
		b, in := holding(0.25), newTraffic(2, r, 10, 0.1).request()
		var sum float64
		for page := range 1300 {
			if share := shareOf(b.Page(in).Items, documentary); page >= 300 {
				sum += share
			}
		}
		wantShare(t, name, sum/1000, 0.25)
	}
}

func TestOverlappingCategoriesHoldTheirSharesAndAddTheirBonuses(t *testing.T) {
	targets := map[string]float64{documentary: 0.3, "Short": 0.4, "Sequel": 0.1}
	b, tr := blend.New(spec.Scene{Shares: targets}), newTraffic(3, playCount, 20, 0.1)
	sums := map[string]float64{}
	for page := range 800 {
		in := tr.request()
		for i := range in.Ranked {
			if extra := []string{"Short", "Sequel", "Sequel", "", ""}[i%5]; extra != "" {
				in.Ranked[i].Categories = []string{in.Ranked[i].Categories[0], extra}
			}
		}
		items := b.Page(in).Items
		for category := range targets {
			if page >= 400 {
				sums[category] += shareOf(items, category)
			}
		}
	}
	for category, target := range targets {
		wantShare(t, category, sums[category]/400, target)
	}

	bonus := map[string]float64{}
	for _, item := range b.Page(blend.Input{Count: 3, Ranked: []blend.Candidate{
		{ID: "one", Score: 1, Categories: []string{documentary, documentary}},
		{ID: "other", Score: 2, Categories: []string{"Short"}},
		{ID: "both", Score: 4, Categories: []string{documentary, "Short"}},
	}}).Items {
		bonus[item.ID] = item.Bonus
	}
	if bonus["one"] <= 0 || bonus["other"] <= 0 || bonus["both"] != bonus["one"]+bonus["other"] {
		t.Errorf("bonuses = %v, want the third to be the sum of two positive ones", bonus)
	}
}

func TestTheBonusDoesNotWindUpWhileTheTargetIsOutOfReach(t *testing.T) {
	for name, rate := range map[string]float64{"no candidates": 0, "too few": 0.004, "too few others": 0.99, "no others": 1} {
		b, tr := holding(0.3), newTraffic(4, probability, 20, 0.1)
		tr.serve(b, 200)
		before := bonusOf(b)
		tr.rate = rate
		tr.serve(b, 1000)
		if after := bonusOf(b); math.Abs(after) > 5.5 || (rate == 0 || rate == 1) && after != before {
			t.Errorf("%s: the bonus went from %.2f to %.2f", name, before, after)
		}
		if observed := b.Shares()[0].Observed; math.Abs(observed-0.3) < 0.15 {
			t.Errorf("%s: the observed share is %.2f, which hides the miss", name, observed)
		}
		tr.rate = 0.1
		tr.serve(b, 200)
		wantShare(t, "after "+name, tr.serve(b, 200), 0.3)
	}

	scene := sceneOf(0.3, spec.DefaultControl())
	scene.Diversity.Category = 2
	b, tr := blend.New(scene), newTraffic(4, probability, 20, 0.1)
	for range 1000 {
		in := tr.request()
		for i := range in.Ranked {
			if in.Ranked[i].Categories[0] != documentary {
				in.Ranked[i].Categories = nil
			}
		}
		b.Page(in)
	}
	if bonusOf(b) > 3 {
		t.Errorf("the bonus is %.2f, although diversity allows no more of the category", bonusOf(b))
	}
}

func TestTheBonusIsBounded(t *testing.T) {
	for rate, want := range map[float64]float64{0.02: 0.5, 0.9: -0.5} {
		b := blend.New(sceneOf(0.3, spec.Control{P: 5, I: 5, MaxBonus: 0.5}))
		newTraffic(5, uniform, 20, rate).serve(b, 50)
		if bonusOf(b) != want {
			t.Errorf("at a rate of %g the bonus is %g, want %g", rate, bonusOf(b), want)
		}
	}
}

func TestTheDerivativeOpposesAChangeInTheShareAndIgnoresTheTarget(t *testing.T) {
	b, tr := blend.New(sceneOf(0.9, spec.Control{D: 1, MaxBonus: 10})), newTraffic(6, probability, 20, 0.1)
	tr.serve(b, 5)
	if bonusOf(b) != 0 {
		t.Errorf("the first batch kicked the bonus to %g", bonusOf(b))
	}
	tr.rate = 0.6
	tr.serve(b, 5)
	if bonusOf(b) >= 0 {
		t.Errorf("the bonus is %g after the share rose", bonusOf(b))
	}
}

func TestFilteredAndLightRequestsLeaveOtherPagesAlone(t *testing.T) {
	alone, disturbed := holding(0.3), holding(0.3)
	newTraffic(7, probability, 20, 0.1).serve(alone, 100)

	tr, without, only := newTraffic(7, probability, 20, 0.1), newTraffic(8, probability, 20, 0), newTraffic(8, probability, 20, 1)
	for range 100 {
		in := tr.request()
		disturbed.Page(in)
		without.serve(disturbed, 3)
		only.serve(disturbed, 1)
		in.Light = true
		if slices.ContainsFunc(disturbed.Page(in).Items, func(c blend.Candidate) bool { return c.Bonus != 0 }) {
			t.Fatal("a light page has a bonus")
		}
	}
	if bonusOf(disturbed) != bonusOf(alone) || bonusOf(alone) <= 0 {
		t.Errorf("the bonus is %g, and %g without the other requests", bonusOf(disturbed), bonusOf(alone))
	}
}

func TestEachReplicaHoldsTheShareOnItsOwnTraffic(t *testing.T) {
	keen, cool := holding(0.3), holding(0.3)
	for b, tr := range map[*blend.Blender]*traffic{keen: newTraffic(9, probability, 20, 0.5), cool: newTraffic(9, probability, 20, 0.05)} {
		tr.serve(b, 200)
		wantShare(t, fmt.Sprintf("demand of %g", tr.rate), tr.serve(b, 300), 0.3)
	}
	if bonusOf(keen) >= 0 || bonusOf(cool) <= 0 {
		t.Errorf("the bonuses are %g and %g, want one on each side of zero", bonusOf(keen), bonusOf(cool))
	}
}

func TestAReloadKeepsOnlyUnchangedControllers(t *testing.T) {
	old := holding(0.3)
	var clients sync.WaitGroup
	for seed := range uint64(4) {
		clients.Go(func() {
			newTraffic(seed, probability, 20, 0.1).serve(old, 150)
			holding(0.3).Inherit(old)
		})
	}
	clients.Wait()
	wantShare(t, "under concurrent requests", old.Shares()[0].Observed, 0.3)

	same := blend.New(spec.Scene{Shares: map[string]float64{"Animation": 0.1, documentary: 0.3}})
	retargeted, retuned := holding(0.2), blend.New(sceneOf(0.3, spec.Control{I: 1, MaxBonus: 1}))
	for _, b := range []*blend.Blender{same, retargeted, retuned} {
		b.Inherit(old)
	}
	if want := []blend.Share{{Category: "Animation", Target: 0.1}, old.Shares()[0]}; !slices.Equal(same.Shares(), want) {
		t.Errorf("shares = %v, want %v", same.Shares(), want)
	}
	if bonusOf(retargeted) != 0 || bonusOf(retuned) != 0 {
		t.Errorf("changed controllers inherited the bonuses %g and %g", bonusOf(retargeted), bonusOf(retuned))
	}
}

func BenchmarkPage(b *testing.B) {
	for name, scene := range map[string]spec.Scene{"plain": {}, "share": sceneOf(0.3, spec.DefaultControl())} {
		b.Run(name, func(b *testing.B) {
			blender, in := blend.New(scene), newTraffic(1, probability, 20, 0.1).request()
			b.ReportAllocs()
			for b.Loop() {
				blender.Page(in)
			}
		})
	}
}
