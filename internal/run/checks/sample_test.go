package checks_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

func TestPSIAgainstWorkedValues(t *testing.T) {
	for name, pair := range map[string][2]record.Value{
		"numbers":      {one, two},
		"texts":        {record.StringValue("a"), record.StringValue("b")},
		"bools":        {record.BoolValue(false), record.BoolValue(true)},
		"times":        {record.TimeValue(time.Unix(1, 0)), record.TimeValue(time.Unix(2, 0))},
		"list lengths": {list(one), list(one, one)},
	} {
		a, b := pair[0], pair[1]
		for _, tt := range []struct {
			live, next data
			want       string
		}{
			{rows(50, a).and(50, b), rows(10, b).and(10, a).and(30, null), "PSI 0.000"},
			// 0.3 ln(0.8/0.5) - 0.3 ln(0.2/0.5) = 0.3 ln 4
			{rows(50, a).and(50, b), rows(80, a).and(20, b), "PSI 0.416"},
			// An empty bin counts as 0.0001: 2 × 0.9999 ln 10000
			{rows(50, a), rows(50, b), "PSI 18.419"},
			{rows(50, b), rows(50, a), "PSI 18.419"},
		} {
			findings := evaluate(defaults, tt.live, tt.next)
			if !slices.Contains(findings, checks.Finding{Check: "drift", Column: "x", Found: tt.want}) {
				t.Errorf("%s: no %s, without a limit, in %v", name, tt.want, []checks.Finding(findings))
			}
		}
	}
}

func TestDriftTellsAShiftFromNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, draw := range map[string]func(shift float64) record.Value{
		"normal": func(shift float64) record.Value { return record.FloatValue(random.NormFloat64() + shift) },
		"skewed": func(shift float64) record.Value { return record.IntValue(int64(random.ExpFloat64() * (1 + shift))) },
		"long-tailed text": func(shift float64) record.Value {
			return record.StringValue(fmt.Sprint(int(random.ExpFloat64() * 20 * (1 + shift))))
		},
	} {
		sample := func(shift float64) (d data) {
			for range 4096 {
				d.values = append(d.values, draw(shift))
			}
			return d
		}
		t.Run(name, func(t *testing.T) {
			live := sample(0)
			wantHeldBy(t, evaluate(spec.Validate{Drift: map[string]float64{"x": 0.03}}, live, sample(0)), "")
			wantHeldBy(t, evaluate(spec.Validate{Drift: map[string]float64{"x": 0.2}}, live, sample(1)), "drift.x")
		})
	}
}

func TestSampleSize(t *testing.T) {
	for name, tt := range map[string]struct{ rows, rowBytes, stride, want int64 }{
		"a small input is taken whole":  {4096, 100, 1, 4096},
		"a large one is capped":         {1_000_000, 100, 1, 4096},
		"gaps between positions":        {100_000, 0, 2, 4096},
		"wide rows fill 8 MiB":          {100_000, 16 << 10, 1, 512},
		"huge rows still give a sample": {100_000, 1 << 20, 1, 64},
	} {
		sampler, picked := checks.NewSampler(tt.rows, tt.rowBytes), int64(0)
		for i := range tt.rows {
			if sampler.Picks((i + 1) * tt.stride) {
				picked++
			}
		}
		if picked < tt.want-3 || picked > tt.want+3 {
			t.Errorf("%s: picked %d, want about %d", name, picked, tt.want)
		}
	}
}

func TestASampleOfLargeRowsStaysSmall(t *testing.T) {
	for name, tt := range map[string]struct{ rows, expected, size, want int64 }{
		"small rows":              {100_000, 100, 100, 4096},
		"the largest rows":        {1000, 16 << 20, 16 << 20, 2},
		"a few large rows":        {60, 2 << 20, 2 << 20, 16},
		"large rows after little": {100_000, 100, 1 << 20, 32},
	} {
		sampler, taken := checks.NewSampler(tt.rows, tt.expected), int64(0)
		values := []record.Value{record.StringValue(strings.Repeat("x", int(tt.size)))}
		for i := range tt.rows {
			if sampler.Takes(record.Row{Position: i + 1, Values: values}) {
				taken++
			}
		}
		if taken < tt.want-2 || taken > tt.want+2 {
			t.Errorf("%s: took %d, want about %d", name, taken, tt.want)
		}
	}
}

func TestThinSpreadsOverAllProbes(t *testing.T) {
	for _, tt := range []struct{ probes, step int }{{0, 1}, {256, 1}, {1024, 4}} {
		var want []string
		for i := 0; i < tt.probes; i += tt.step {
			want = append(want, strconv.Itoa(i))
		}
		if got := checks.Keys(checks.Thin(ones(tt.probes).load(defaults).Probes)); !slices.Equal(got, want) {
			t.Errorf("of %d probes, kept %q", tt.probes, got)
		}
	}
}
