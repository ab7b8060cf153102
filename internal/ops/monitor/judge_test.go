package monitor

import (
	"strings"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestWhenARunMakesNoProgress(t *testing.T) {
	const after = time.Hour
	recent, old := noon.Add(-time.Minute), noon.Add(-2*time.Hour)
	for name, c := range map[string]struct {
		run  status.Run
		want string
	}{
		"it is moving":              {status.Run{Step: "load", Started: old, Since: recent}, ""},
		"it is still":               {status.Run{Step: "load", Since: old, Position: "line 7"}, "load has made no progress for 2h0m0s; position: line 7"},
		"it has just been queued":   {status.Run{Unclaimed: true, Since: recent}, ""},
		"no worker takes it":        {status.Run{Unclaimed: true, Since: old}, "no worker has taken the run for 2h0m0s (see: feeder worker)"},
		"it waits for a partition":  {status.Run{Step: "wait", Attempt: 9, Started: old, Since: old}, ""},
		"it has failed once":        {status.Run{Step: "fetch", Attempt: 2, Started: old, Since: recent}, ""},
		"it fails but gets further": {status.Run{Step: "load", Attempt: 9, Progressed: 8, Started: old, Since: recent}, ""},
		"it failed long ago":        {status.Run{Step: "load", Attempt: 3, Started: old, FailedAt: old, Since: recent}, ""},
		"it keeps failing": {
			status.Run{Step: "fetch", Attempt: 3, Started: old, Since: recent, LastError: "refused"},
			"fetch keeps failing, and is at attempt 3; last error: refused",
		},
	} {
		alert, fires := noProgress(spec.Pipeline{Kind: spec.Features}, c.run, after, noon)
		if alert.Message != c.want || fires != (c.want != "") {
			t.Errorf("%s: fires %t with %q, want %q", name, fires, alert.Message, c.want)
		}
	}
}

// fires judges a pipeline in a series of states, ten minutes apart, and returns an x for each that alerts.
func fires(states ...func(*polledPipeline)) string {
	settings := config.Monitor{DeadLetters: 10, DeadLettersWithin: 15 * time.Minute}
	before := history{known: true, counts: ledger.Counts{}}
	var marks strings.Builder
	for i, set := range states {
		p := polledPipeline{history: before}
		set(&p)
		p.judge(settings, noon.Add(time.Duration(i)*10*time.Minute))
		if len(p.Alerts) > 0 {
			marks.WriteByte('x')
		} else {
			marks.WriteByte('.')
		}
	}
	return marks.String()
}

func TestWhenDeadLettersHaveGrown(t *testing.T) {
	load := func(n int64) func(*polledPipeline) { return func(p *polledPipeline) { p.DeadLetters = n } }
	sync := func(n int64) func(*polledPipeline) {
		return func(p *polledPipeline) { p.DeadLetters, p.DeadLettersAccrue = n, true }
	}
	stream := func(stored, total int64) func(*polledPipeline) {
		return func(p *polledPipeline) {
			p.DeadLetters, p.Stream = stored, &status.Stream{DeadLetters: stored, Totals: receipt.Counts{DeadLettered: total}}
		}
	}
	for name, c := range map[string]struct{ got, want string }{
		"up to the limit":            {fires(load(0), load(10)), ".."},
		"until the window has moved": {fires(load(0), load(11), load(11), load(11)), ".xx."},
		"a load much like the last":  {fires(load(1000), load(1100)), ".."},
		"the same growth in a sync":  {fires(sync(1000), sync(1100)), ".x"},
		"a stream at its cap":        {fires(stream(100, 500), stream(100, 600)), ".x"},
		"until they are dropped":     {fires(stream(0, 0), stream(50, 50), stream(0, 50)), ".x."},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", name, c.got, c.want)
		}
	}
}

func TestASkipAlertsUntilALaterRunHasEnded(t *testing.T) {
	state := func(skipped int64, action receipt.Action, started time.Duration) func(*polledPipeline) {
		return func(p *polledPipeline) {
			p.Schedules = []status.Schedule{{Action: receipt.Run, Skipped: skipped}}
			p.history.started = map[receipt.Action]time.Time{action: noon.Add(started)}
		}
	}
	got := fires(
		state(0, receipt.Run, -time.Hour),
		state(1, receipt.Run, -time.Hour),
		state(1, receipt.Run, time.Minute),
		state(1, receipt.Approve, 25*time.Minute),
		state(1, receipt.Run, 35*time.Minute),
	)
	if got != ".xxx." {
		t.Errorf("got %s", got)
	}
}
