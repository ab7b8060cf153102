package spec_test

import (
	"testing"
	"time"

	"feeder/internal/spec"
)

func TestEveryStepIsBoundedByDefault(t *testing.T) {
	for _, step := range append(spec.Features.Steps(), spec.StepPrepare, spec.StepWait) {
		b := spec.Default("users").BudgetFor(step)
		if b.Stall <= 0 || b.Stall > b.Attempt || b.Attempt > b.Total || b.Backoff <= 0 || b.Backoff > b.MaxBackoff {
			t.Errorf("%s: %+v", step, b)
		}
	}
}

func TestDefaultsGiveWayToWhatIsSet(t *testing.T) {
	const s, m, h = time.Second, time.Minute, time.Hour
	for name, tt := range map[string]struct{ set, want spec.Budget }{
		"a long attempt raises the total": {spec.Budget{Attempt: h}, spec.Budget{Attempt: h, Stall: 30 * s, Total: h, Attempts: 6, Backoff: s, MaxBackoff: 15 * s}},
		"a long stall raises both":        {spec.Budget{Stall: h}, spec.Budget{Attempt: h, Stall: h, Total: h, Attempts: 6, Backoff: s, MaxBackoff: 15 * s}},
		"a total lifts the count":         {spec.Budget{Total: h}, spec.Budget{Attempt: m, Stall: 30 * s, Total: h, Backoff: s, MaxBackoff: 15 * s}},
		"unless that is set too":          {spec.Budget{Total: h, Attempts: 2}, spec.Budget{Attempt: m, Stall: 30 * s, Total: h, Attempts: 2, Backoff: s, MaxBackoff: 15 * s}},
		"a long backoff raises its cap":   {spec.Budget{Backoff: 20 * s}, spec.Budget{Attempt: m, Stall: 30 * s, Total: 3 * m, Attempts: 6, Backoff: 20 * s, MaxBackoff: 20 * s}},
	} {
		p := spec.Pipeline{Budget: map[spec.Step]spec.Budget{spec.StepRollback: tt.set}}
		if got := p.BudgetFor(spec.StepRollback); got != tt.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tt.want)
		}
	}
}

func TestWaitingPollsForAsLongAsItIsToldTo(t *testing.T) {
	for wait, pause := range map[time.Duration]time.Duration{4 * time.Hour: 15 * time.Second, 20 * time.Second: time.Second} {
		if b := (spec.Pipeline{Wait: wait}).BudgetFor(spec.StepWait); b.Total != wait || b.Attempts != 0 || b.MaxBackoff != pause {
			t.Errorf("%v: got %+v", wait, b)
		}
	}
}

func TestSharesPrintAsShortPercentages(t *testing.T) {
	for want, share := range map[string]spec.Share{
		"0%": spec.ShareOf(5, 0), "7%": 0.07, "33.33%": spec.ShareOf(1, 3), "0.00001%": 1e-7, "25000%": 250,
	} {
		if got := share.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDefaultsDoNotOverrideBackoffs(t *testing.T) {
	with := func(set spec.Budget) spec.Budget {
		return spec.Pipeline{Budget: map[spec.Step]spec.Budget{spec.StepRollback: set}}.BudgetFor(spec.StepRollback)
	}
	if b := with(spec.Budget{MaxBackoff: 100 * time.Millisecond}); b.MaxBackoff != 100*time.Millisecond {
		t.Errorf("max_backoff 100ms became %v", b.MaxBackoff)
	}
	if b := with(spec.Budget{Backoff: 5 * time.Minute}); b.Total <= b.Backoff {
		t.Errorf("a backoff of %v within a total of %v allows no retry", b.Backoff, b.Total)
	}
}
