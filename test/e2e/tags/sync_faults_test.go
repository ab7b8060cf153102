package tags

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestSilenceByRunsAlertsUntilDataReturns(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "silent_after: 2 runs", 10, e2e.Films(1, 3, "a", 1)...)
	first := p.Syncs(3)
	r := p.Syncs(0)
	e2e.Equal(t, "counts of the overlap", r.Counts, receipt.Counts{Read: 3, Unchanged: 3})
	e2e.Equal(t, "outcome", r.Outcome, receipt.Unchanged)
	e2e.Equal(t, "alerts after one quiet run", p.Alerts(), "")
	a.Replace()
	e2e.Equal(t, "covers", p.Syncs(0).Covers, first.Covers)
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(1))
	e2e.Equal(t, "alerts after two", p.Alerts(), "silent")
	a.Put(e2e.Film(4, "b", 2))
	p.Syncs(1)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestSilenceByTimeAlertsUntilDataReturns(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "silent_after: 1s", 10, e2e.Film(1, "a", 1))
	p.Syncs(1)
	testwait.Until(t, "the silence is noticed without a run", func() bool { return p.Alerts() == "silent" })
	since := p.Status().Alerts[0].Since
	p.Syncs(0)
	e2e.Equal(t, "the silence's start after re-reading the overlap", p.Status().Alerts[0].Since, since)
	a.Put(e2e.Film(1, "b", 2))
	r := p.Syncs(1)
	// A slow machine may be in the next silence already.
	for _, alert := range p.Status().Alerts {
		e2e.Equal(t, "the old silence goes on", alert.Since.Before(r.Times.Start), false)
	}
}

func TestRowsThatNearTheOverlapRaiseAWarning(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 10, e2e.Film(1, "a", 100))
	p.Syncs(1)
	a.Put(e2e.Film(2, "a", 90))
	r := p.Syncs(1)
	e2e.Equal(t, "lateness", r.Window.Late.Behind, "10h0m0s")
	e2e.Equal(t, "warnings and alerts", strings.Join(r.Warnings, "")+p.Alerts(), "")
	a.Put(e2e.Film(3, "a", 60))
	e2e.Contains(t, strings.Join(p.Syncs(1).Warnings, ""), "40h", "cursor.overlap")
	e2e.Equal(t, "alerts", p.Alerts(), "late")

	// A row that is only a little late does not end the day's alert.
	a.Put(e2e.Film(4, "a", 99))
	p.Syncs(1)
	e2e.Equal(t, "alerts", p.Alerts(), "late")
}

func TestBusyIndexIsRetriedAndAnOversizeRowSetAside(t *testing.T) {
	p, a, g := newGatedProject(t, "", e2e.Films(1, 2, "old", 1)...)
	var bulks atomic.Int64
	busy := answerItems(`{"status":429,"error":{"type":"es_rejected_execution_exception","reason":"busy"}}`)
	g.onWrites(func(w http.ResponseWriter, r *http.Request, body string) bool {
		return bulks.Add(1) <= 2 && busy(w, r, body)
	})
	a.Put(e2e.Film(1, "new", 2), e2e.Film(2, strings.Repeat("x", 40_000), 2), e2e.Film(3, "new", 2))
	e2e.Equal(t, "counts", p.Do(0, "run").Counts, receipt.Counts{Read: 3, Written: 2, DeadLettered: 1})
	e2e.Equal(t, "bulk requests", bulks.Load(), 3)
	p.Shows(e2e.GenresByID{"1": "new", "2": "old", "3": "new"})
	e2e.Equal(t, "dead letters", letterKeys(p), []string{"2"})
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(2))

	e2e.Equal(t, "counts of the overlap", p.Do(0, "run").Counts, receipt.Counts{Read: 3, Unchanged: 2, DeadLettered: 1})
	e2e.Equal(t, "reconciling", p.Do(0, "reconcile", "--repair").Counts.DeadLettered, 1)
	a.Put(e2e.Film(2, "short", 3))
	p.Syncs(1)
	e2e.Equal(t, "dead letters", letterKeys(p), []string{})
}

func TestFailuresOfTheIndexKeepTheCursorAndBlameNoRow(t *testing.T) {
	t.Parallel()
	const budget = "breaker: 1\nbudget: {write: {attempts: 2, backoff: 10ms}, advance: {attempts: 2, backoff: 10ms}}"
	down := func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}
	for name, c := range map[string]struct {
		inject      func(*gate, intercept)
		answer      intercept
		kind        fault.Kind
		text, alert string
	}{
		"forbidden":                {(*gate).onWrites, answerItems(`{"status":403,"error":{"type":"security_exception","reason":"no"}}`), fault.Config, "403", "failed"},
		"acknowledged but dropped": {(*gate).onWrites, answerItems(`{"status":201}`), fault.Corrupt, "expected 2 documents", "failed"},
		"shards unavailable":       {(*gate).onWrites, answerItems(`{"status":503,"error":{"type":"unavailable_shards_exception"}}`), fault.Stuck, "unavailable_shards", "stuck"},
		"outage":                   {(*gate).inject, down, fault.Stuck, "503", "stuck"},
	} {
		t.Run(name, func(t *testing.T) {
			p, a, g := newGatedProject(t, budget, e2e.Film(1, "old", 1))
			a.Put(e2e.Film(1, "new", 2), e2e.Film(2, "new", 200))
			c.inject(g, c.answer)
			code := 1
			if c.kind == fault.Config {
				code = 2
			}
			r := p.Do(code, "run")
			g.heal()
			e2e.Equal(t, "kind", r.ErrorKind, c.kind)
			e2e.Contains(t, r.Error, c.text)
			e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(1))
			e2e.Equal(t, "dead letters", letterKeys(p), []string{})
			e2e.Equal(t, "alerts", p.Alerts(), c.alert)
			p.Shows(e2e.GenresByID{"1": "old"})

			p.Syncs(2)
			p.Shows(e2e.GenresByID{"1": "new", "2": "new"})
			e2e.Equal(t, "alerts", p.Alerts(), "")
		})
	}
}

func TestBreakerStopsScheduledRunsUntilAnOperatorActs(t *testing.T) {
	t.Parallel()
	for name, skip := range map[string]bool{"mend and run": false, "skip the window": true} {
		t.Run(name, func(t *testing.T) {
			p, a := e2e.NewAPIProject(t, "breaker: 2\non_invalid: block\nschedule: '0 2 3 3 *'\nreconcile: off", 10, e2e.Film(1, "a", 1))
			p.Syncs(1)
			p.Apply()
			a.Fail(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"error":"upstream is broken"}`)) })
			e2e.Equal(t, "kind", p.Trigger("users").ErrorKind, fault.BadInput)
			e2e.Equal(t, "alerts after one failure", p.Alerts(), "failed")
			a.Mend()
			a.Put(flagged("perhaps", e2e.Film(2, "a", 2))...)
			e2e.Equal(t, "kind", p.Trigger("users").ErrorKind, fault.BadInput)

			asked := a.Requests.Load()
			e2e.Equal(t, "kind", p.Trigger("users").ErrorKind, fault.Refused)
			e2e.Equal(t, "requests to the source", a.Requests.Load(), asked)
			alerts := p.Status().Alerts
			i := slices.IndexFunc(alerts, func(alert alerting.Alert) bool { return alert.Name == alerting.Breaker })
			e2e.Equal(t, "the breaker alerts", i >= 0, true)
			e2e.Contains(t, alerts[i].Message, "perhaps", "feeder run users", "feeder cursor set users VALUE --skip")

			want := e2e.GenresByID{"1": "a", "4": "b"}
			if skip {
				p.Feeder(0, "cursor", "set", "users", e2e.Hour(3), "--skip")
			} else {
				a.Put(e2e.Film(2, "mended", 2))
				p.Syncs(1)
				want["2"] = "mended"
			}
			a.Put(e2e.Film(4, "b", 4))
			e2e.Equal(t, "the next scheduled run", p.Trigger("users").Outcome, receipt.Published)
			p.Shows(want)
			e2e.Equal(t, "alerts", p.Alerts(), "")
		})
	}
}

func TestBadRowIsPassedAndCanBeReplayed(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 10, e2e.Films(1, 2, "old", 1)...)
	p.Syncs(2)
	a.Put(append(flagged("perhaps", e2e.Film(2, "bad", 2)), e2e.Film(3, "new", 200))...)
	e2e.Equal(t, "counts", p.Do(0, "run").Counts, receipt.Counts{Read: 3, Written: 1, Unchanged: 1, DeadLettered: 1})
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(200))
	p.Shows(e2e.GenresByID{"1": "old", "2": "old", "3": "new"})
	letter := e2e.Report[dlq.DeadLetter](p, "dlq", "list", "users")[0]
	e2e.Equal(t, "column", letter.Column, "gone")
	e2e.Contains(t, letter.Place+letter.Reason, "/movies", "perhaps")

	a.Put(e2e.Film(2, "mended", 2))
	p.Syncs(0)
	e2e.Equal(t, "dead letters behind the overlap", letterKeys(p), []string{"2"})
	e2e.Equal(t, "rows replayed", p.Do(0, "dlq replay").Counts.Written, 1)
	p.Shows(e2e.GenresByID{"1": "old", "2": "mended", "3": "new"})
	e2e.Equal(t, "dead letters", letterKeys(p), []string{})
}

func TestBlockingRowKeepsTheCursorUntilMendedOrDropped(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "on_invalid: block", 10, e2e.Film(1, "old", 1))
	p.Syncs(1)
	a.Put(append(flagged("perhaps", e2e.Films(2, 3, "bad", 2)...), e2e.Film(4, "new", 200))...)
	e2e.Contains(t, p.Do(1, "run").Error, "on_invalid: block", "feeder dlq drop users")
	p.Shows(e2e.GenresByID{"1": "old", "4": "new"})
	e2e.Equal(t, "dead letters", letterKeys(p), []string{"2", "3"})

	a.Put(e2e.Film(2, "mended", 2))
	e2e.Equal(t, "rows written", p.Do(1, "run").Counts.Written, 1)
	e2e.Equal(t, "dead letters", letterKeys(p), []string{"3"})
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(1))

	e2e.Contains(t, p.Feeder(0, "dlq", "drop", "users"), "dropped: 1")
	p.Syncs(0)
	e2e.Equal(t, "cursor", p.Cursor(), e2e.Hour(200))
	e2e.Equal(t, "dead letters", letterKeys(p), []string{})
	e2e.Equal(t, "alerts", p.Alerts(), "")
	p.Shows(e2e.GenresByID{"1": "old", "2": "mended", "4": "new"})
}

func TestProbeAndTombstonesAreNeverSearchable(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 10, append(e2e.Films(1, 2, "a", 1), flagged(true, e2e.Film(3, "a", 1))...)...)
	p.Syncs(2)
	a.Put(flagged(true, e2e.Film(2, "a", 2))...)
	times := p.Syncs(1).Times
	p.Shows(e2e.GenresByID{"1": "a"})
	e2e.Equal(t, "documents behind the alias", p.Elastic(http.MethodGet, "/"+p.Indices()[0]+"/_count", "").Get("count").Int(), 4)
	e2e.Equal(t, "rows in the status", p.Status().Live.Rows, 1)
	if !times.Start.Before(times.Written) || !times.Written.Before(times.Searchable) || times.End.Before(times.Searchable) {
		t.Fatalf("the times are out of order: %+v", times)
	}
}

func TestTimedOutWriteThatLandsLateOverwritesNothing(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"run", "reconcile --repair"} {
		t.Run(action, func(t *testing.T) {
			p, a, g := newGatedProject(t, "", e2e.Films(1, 3, "old", 1)...)
			delayed, usual := make(chan [2]string, 1), p.Pipeline
			g.onWrites(func(_ http.ResponseWriter, r *http.Request, body string) bool {
				delayed <- [2]string{r.URL.RequestURI(), body}
				<-r.Context().Done()
				return true
			})
			a.Put(e2e.Films(1, 3, "delayed", 1)...)
			e2e.Stalling(t, func(stall string) bool {
				p.Configure(usual + "budget: {write: &once {stall: " + stall + ", attempts: 1}, reconcile: *once}")
				e2e.Equal(t, "kind", p.Do(1, action).ErrorKind, fault.Stuck)
				return len(delayed) > 0
			})
			e2e.Equal(t, "writes on their way", len(delayed), 1)

			g.heal()
			p.Configure(usual)
			a.Put(append(flagged(true, e2e.Film(3, "", 2)), e2e.Film(1, "newer", 2), e2e.Film(2, "old", 1))...)
			p.Syncs(2)
			write := <-delayed
			e2e.Equal(t, "items that landed", len(p.Elastic(http.MethodPost, write[0]+"&refresh", write[1]).Get("items").Array()), 3)
			p.Shows(e2e.GenresByID{"1": "newer", "2": "old"})
		})
	}
}

func TestSyncsStartedAtOnceDoNotBothAct(t *testing.T) {
	p, a, g := newGatedProject(t, "", e2e.Film(1, "old", 1))
	p.Worker()
	var bulks atomic.Int64
	opened := make(chan struct{})
	open := sync.OnceFunc(func() { close(opened) })
	defer open()
	g.onWrites(func(http.ResponseWriter, *http.Request, string) bool {
		bulks.Add(1)
		<-opened
		return false
	})
	a.Put(e2e.Films(1, 2, "new", 2)...)
	first := p.Begin("run")
	testwait.Until(t, "one run writes", func() bool { return bulks.Load() == 1 })
	asked, c := a.Requests.Load(), p.Temporal()
	second := p.FromUI(c, "ui", "tags", `{"pipeline":"users"}`)
	p.AwaitStep(c, second.GetID(), "lease")
	e2e.Contains(t, p.Feeder(1, "cursor", "reset", "users"), "is working on the pipeline")
	e2e.Equal(t, "requests to the source", a.Requests.Load(), asked)
	open()
	e2e.Equal(t, "the first run", first.Receipt(0).Counts, receipt.Counts{Read: 2, Written: 2})
	e2e.Equal(t, "the second", p.ReceiptOf(second).Counts, receipt.Counts{Read: 2, Unchanged: 2})
	e2e.Equal(t, "bulk requests", bulks.Load(), 1)
}
