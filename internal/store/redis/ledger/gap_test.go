package ledger_test

import (
	"testing"
	"time"
)

func TestAGapAlertsWhileTheLiveBaselineLacksTheLatestOne(t *testing.T) {
	f, ctx := shared(t), t.Context()
	f.must(f.RaiseGap(ctx, "first", noon))
	f.must(f.RaiseGap(ctx, "second", noon.Add(2*time.Hour)))
	f.must(f.RaiseGap(ctx, "an earlier one", noon.Add(-time.Hour)))
	for _, step := range []struct {
		baseline string
		covers   time.Duration
		alerts   int
	}{{"between the gaps", time.Hour, 1}, {"after both", 3 * time.Hour, 0}, {"rolled back to", time.Hour, 1}} {
		f.must(f.ReviewGap(ctx, noon.Add(step.covers)))
		alerts, err := f.Alerts(ctx)
		f.must(err)
		if len(alerts) != step.alerts || len(alerts) > 0 && alerts[0].Message != "second" {
			t.Errorf("under the baseline %s: got %v, want %d of the second gap", step.baseline, alerts, step.alerts)
		}
	}
}
