package monitor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"feeder/internal/config"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const (
	// failingAttempt is the first, since the last that made progress, at which a step keeps failing, rather than has failed.
	failingAttempt = 3
	// loadShare is by how much a load's dead letters may exceed the last load's, as no two days are alike.
	loadShare = 0.2
	// maxSamples is about how many samples of a count are kept.
	maxSamples = 60
)

// history is what a poll compares the present with.
type history struct {
	known  bool
	counts ledger.Counts
	// changed says that counts have been added to since they were read.
	changed bool
	// started has when the last finished run of each action began.
	started map[receipt.Action]time.Time
}

func readHistory(ctx context.Context, p spec.Pipeline, l *ledger.Ledger) (history, error) {
	counts, err := l.Counts(ctx)
	if err != nil {
		return history{}, err
	}
	latest, err := l.Latest(ctx)
	if err == nil && p.Realtime.IsSet() {
		var events ledger.Latest
		events, err = l.Realtime().Latest(ctx)
		maps.Copy(latest.Started, events.Started)
	}
	if counts == nil {
		counts = ledger.Counts{}
	}
	return history{known: err == nil, counts: counts, started: latest.Started}, err
}

// note adds a count's value, and returns its samples: those within window, and the one before them.
func (p *history) note(name string, value int64, now time.Time, window time.Duration) []ledger.Sample {
	samples := p.counts[name]
	for len(samples) > 1 && now.Sub(samples[1].At) > window {
		samples = samples[1:]
	}
	if n := len(samples); n == 0 || samples[n-1].Value != value {
		if n > 1 && samples[n-1].At.Sub(samples[n-2].At) < window/maxSamples && samples[n-2].Value <= samples[n-1].Value {
			samples = samples[:n-1]
		}
		samples, p.changed = append(samples, ledger.Sample{At: now, Value: value}), true
	}
	p.counts[name] = samples
	return samples
}

// judge adds the alerts that a pipeline's stores alone cannot tell.
func (p *polledPipeline) judge(m config.Monitor, now time.Time) {
	for _, run := range p.Running {
		if alert, ok := noProgress(p.spec, run, m.NoProgressAfter, now); ok {
			p.Alerts = append(p.Alerts, alert)
			break
		}
	}
	if p.history.known {
		p.judgeSkips(now)
	}
	if p.err == nil {
		p.judgeDeadLetters(m, now)
	}
	if probe := p.Probe; probe != nil && !probe.OK && (!probe.NothingLive || p.Live == nil) {
		p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.Probe, Message: probe.Error, Since: probe.Since})
	}
}

// waits reports whether a run waits for its partition. That step polls by failing, and `wait` bounds it.
func waits(run status.Run) bool { return run.Step == string(spec.StepWait) }

func noProgress(p spec.Pipeline, run status.Run, after time.Duration, now time.Time) (alerting.Alert, bool) {
	alert := alerting.Alert{Name: alerting.NoProgress, Workflow: run.Workflow, Run: run.Run}
	// A step that may be still for longer, such as building an index, gets that long.
	limit := max(after, p.BudgetFor(spec.Step(run.Step)).Stall)
	what, still := cmp.Or(run.Step, "the run"), now.Sub(run.Since)
	failedLately := run.Retrying || run.FailedAt.IsZero() || now.Sub(run.FailedAt) <= limit
	failing, began := run.Attempt-run.Progressed >= failingAttempt && failedLately, cmp.Or(run.StepBegan, run.Started)
	switch {
	case run.Unclaimed && still > after:
		alert.Since = run.Since.Add(after)
		alert.Message = fmt.Sprintf("no worker has taken %s for %s (see: feeder worker)", what, still.Truncate(time.Second))
	case waits(run):
		return alert, false
	case failing && now.Sub(began) > after:
		alert.Since, alert.Message = began.Add(after), fmt.Sprintf("%s keeps failing, and is at attempt %d", what, run.Attempt)
	case !run.Unclaimed && still > limit:
		alert.Since, alert.Message = run.Since.Add(limit), fmt.Sprintf("%s has made no progress for %s", what, still.Truncate(time.Second))
	default:
		return alert, false
	}
	if run.Position != "" {
		alert.Message += "; position: " + run.Position
	}
	if run.LastError != "" {
		alert.Message += "; last error: " + run.LastError
	}
	return alert, true
}

// judgeSkips alerts from a skip until a run that began after it has ended. Temporal
// only counts skips, so the time of one is when a monitor first saw it.
func (p *polledPipeline) judgeSkips(now time.Time) {
	var alert *alerting.Alert
	for _, s := range p.Schedules {
		samples := p.history.note("skipped:"+string(s.Action), s.Skipped, now, 0)
		if last := samples[len(samples)-1]; alert == nil && s.Skipped > 0 && !p.history.started[s.Action].After(last.At) {
			what := map[receipt.Action]string{receipt.Reconcile: "reconcile", receipt.Realtime: "real-time run"}[s.Action]
			message := fmt.Sprintf("a scheduled %s was skipped, as the last one was still going (%s so far)",
				cmp.Or(what, "run"), english.Plural(int(s.Skipped), "skip", ""))
			alert = &alerting.Alert{Name: alerting.Overlapping, Message: message, Since: last.At, Workflow: s.Workflow, Run: s.Run}
		}
	}
	if alert != nil {
		p.Alerts = append(p.Alerts, *alert)
	}
}

// judgeDeadLetters goes by a stream's total, since what it stores is capped. Mending or dropping letters ends the alert.
func (p *polledPipeline) judgeDeadLetters(m config.Monitor, now time.Time) {
	var (
		grown int64
		since time.Time
	)
	add := func(name string, value int64, share float64) {
		samples := p.history.note(name, value, now, m.DeadLettersWithin)
		least := slices.MinFunc(samples, func(a, b ledger.Sample) int { return cmp.Compare(a.Value, b.Value) }).Value
		if float64(value-least) > share*float64(least) {
			grown, since = grown+value-least, samples[len(samples)-1].At
		}
	}
	stored, share := p.DeadLetters, 0.0
	if p.Stream != nil {
		stored -= p.Stream.DeadLetters
		add("dead:stream", p.Stream.Totals.DeadLettered, 0)
	}
	if !p.DeadLettersAccrue {
		share = loadShare
	}
	add("dead", stored, share)
	grown = min(grown, p.DeadLetters)
	if grown > m.DeadLetters {
		message := fmt.Sprintf("dead letters have grown by %s within %s, to %s (see: feeder dlq list %s)",
			humanize.Comma(grown), m.DeadLettersWithin, humanize.Comma(p.DeadLetters), p.Name)
		p.Alerts = append(p.Alerts, alerting.Alert{Name: alerting.DeadLetters, Message: message, Since: since})
	}
}
