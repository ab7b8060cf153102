package checks_test

import (
	"math"
	"testing"

	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

// ofNorm returns vectors in many directions, whose norms are least and up to spread times more.
func ofNorm(least, spread float64) func(int) record.Value {
	return func(i int) record.Value {
		norm := least * (1 + spread*float64(i%50)/50)
		return record.DoublesValue([]float64{norm * math.Sin(float64(i)), norm * math.Cos(float64(i)), 0, 0})
	}
}

func TestNormsAreHeldOnlyForALeapOrALostNormalisation(t *testing.T) {
	usual, unit := each(200, ofNorm(2, 1)), each(200, ofNorm(1, 0))
	cold := func(n int) data {
		return data{values: append(each(n, ofNorm(0.001, 1)).values, each(200-n, ofNorm(2, 1)).values...)}
	}
	for name, tt := range map[string]struct {
		live, next data
		metric     spec.Metric
		limit      *float64
		want       string
	}{
		"exploded":                    {live: usual, next: each(200, ofNorm(200, 1)), metric: spec.InnerProduct, want: "norm_drift"},
		"vanished":                    {live: usual, next: each(200, ofNorm(0.02, 1)), metric: spec.L2, want: "norm_drift"},
		"exploded, among features":    {live: usual, next: each(200, ofNorm(200, 1)), want: "norm_drift"},
		"no longer normalised":        {live: unit, next: usual, metric: spec.InnerProduct, want: "norm_drift"},
		"normalised in 16 bits":       {live: unit, next: each(200, ofNorm(0.996, 0.008)), metric: spec.InnerProduct},
		"normalised, and some zero":   {live: unit, next: unit.and(60, record.DoublesValue(make([]float64, 4)))},
		"tripled by a retraining":     {live: usual, next: each(200, ofNorm(6, 1)), metric: spec.InnerProduct},
		"cold users pass half":        {live: cold(95), next: cold(105)},
		"under cosine":                {live: unit, next: each(200, ofNorm(200, 1)), metric: spec.Cosine},
		"too few to tell":             {live: each(99, ofNorm(1, 0)), next: each(99, ofNorm(200, 1)), metric: spec.L2},
		"a limit replaces the others": {live: unit, next: each(200, ofNorm(200, 1)), metric: spec.L2, limit: new(100.0)},
	} {
		t.Run(name, func(t *testing.T) {
			space, limits := spec.Space{Dimension: 4, Metric: tt.metric}, defaults
			limits.NormDrift = tt.limit
			declared := func(l *checks.Load) { l.Vector = spec.Vector{Column: "x", Space: space} }
			live := tt.live.with(declared).load(limits)
			profile, _ := checks.Evaluate(limits, live, nil)
			baseline := &checks.Baseline{Key: live.Key, Schema: live.Schema, Profile: profile, Space: space}
			_, findings := checks.Evaluate(limits, tt.next.with(declared).load(limits), baseline)
			wantHeldBy(t, findings, tt.want)
		})
	}
}

func TestRecallIsHeldOnlyIfNineTenthsAreMissed(t *testing.T) {
	for name, tt := range map[string]struct {
		got  checks.Finding
		want checks.Result
	}{
		"next to nothing": {checks.Recall(99, 1000, 100, nil), checks.Failed},
		"a tenth":         {checks.Recall(100, 1000, 100, nil), checks.Passed},
		"too few queries": {checks.Recall(0, 990, 99, nil), checks.Measured},
		"a lower limit":   {checks.Recall(50, 1000, 100, new(spec.Share(0.01))), checks.Passed},
	} {
		if tt.got.Result() != tt.want {
			t.Errorf("%s: %s, want %s: %s", name, tt.got.Result(), tt.want, tt.got)
		}
	}
}
