package test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

func TestSilenceByRunsAlertsUntilDataReturns(t *testing.T) {
	p, a := newAPIProject(t, "silent_after: 2 runs", 10, films(1, 3, "a", 1)...)
	first := p.syncs(3)
	r := p.syncs(0)
	equal(t, "counts of the overlap", r.Counts, receipt.Counts{Read: 3, Unchanged: 3})
	equal(t, "outcome", r.Outcome, receipt.Unchanged)
	equal(t, "alerts after one quiet run", p.alerts(), "")
	a.replace()
	equal(t, "covers", p.syncs(0).Covers, first.Covers)
	equal(t, "cursor", p.cursor(), hour(1))
	equal(t, "alerts after two", p.alerts(), "silent")
	a.put(film(4, "b", 2))
	p.syncs(1)
	equal(t, "alerts", p.alerts(), "")
}

func TestSilenceByTimeAlertsUntilDataReturns(t *testing.T) {
	p, a := newAPIProject(t, "silent_after: 1s", 10, film(1, "a", 1))
	p.syncs(1)
	testwait.Until(t, "the silence is noticed without a run", func() bool { return p.alerts() == "silent" })
	since := p.status().Alerts[0].Since
	p.syncs(0)
	equal(t, "the silence's start after re-reading the overlap", p.status().Alerts[0].Since, since)
	a.put(film(1, "b", 2))
	r := p.syncs(1)
	// A slow machine may be in the next silence already.
	for _, alert := range p.status().Alerts {
		equal(t, "the old silence goes on", alert.Since.Before(r.Times.Start), false)
	}
}

func TestRowsThatNearTheOverlapRaiseAWarning(t *testing.T) {
	p, a := newAPIProject(t, "", 10, film(1, "a", 100))
	p.syncs(1)
	a.put(film(2, "a", 90))
	r := p.syncs(1)
	equal(t, "lateness", r.Window.Late.Behind, "10h0m0s")
	equal(t, "warnings and alerts", strings.Join(r.Warnings, "")+p.alerts(), "")
	a.put(film(3, "a", 60))
	contains(t, strings.Join(p.syncs(1).Warnings, ""), "40h", "cursor.overlap")
	equal(t, "alerts", p.alerts(), "late")

	// A row that is only a little late does not end the day's alert.
	a.put(film(4, "a", 99))
	p.syncs(1)
	equal(t, "alerts", p.alerts(), "late")
}

func TestBusyIndexIsRetriedAndAnOversizeRowSetAside(t *testing.T) {
	p, a, g := newGatedProject(t, "", films(1, 2, "old", 1)...)
	var bulks atomic.Int64
	busy := answerItems(`{"status":429,"error":{"type":"es_rejected_execution_exception","reason":"busy"}}`)
	g.onWrites(func(w http.ResponseWriter, r *http.Request, body string) bool {
		return bulks.Add(1) <= 2 && busy(w, r, body)
	})
	a.put(film(1, "new", 2), film(2, strings.Repeat("x", 40_000), 2), film(3, "new", 2))
	equal(t, "counts", p.do(0, "run").Counts, receipt.Counts{Read: 3, Written: 2, DeadLettered: 1})
	equal(t, "bulk requests", bulks.Load(), 3)
	p.shows(genresByID{"1": "new", "2": "old", "3": "new"})
	equal(t, "dead letters", p.letterKeys(), []string{"2"})
	equal(t, "cursor", p.cursor(), hour(2))

	equal(t, "counts of the overlap", p.do(0, "run").Counts, receipt.Counts{Read: 3, Unchanged: 2, DeadLettered: 1})
	equal(t, "reconciling", p.do(0, "reconcile", "--repair").Counts.DeadLettered, 1)
	a.put(film(2, "short", 3))
	p.syncs(1)
	equal(t, "dead letters", p.letterKeys(), []string{})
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
			p, a, g := newGatedProject(t, budget, film(1, "old", 1))
			a.put(film(1, "new", 2), film(2, "new", 200))
			c.inject(g, c.answer)
			code := 1
			if c.kind == fault.Config {
				code = 2
			}
			r := p.do(code, "run")
			g.heal()
			equal(t, "kind", r.ErrorKind, c.kind)
			contains(t, r.Error, c.text)
			equal(t, "cursor", p.cursor(), hour(1))
			equal(t, "dead letters", p.letterKeys(), []string{})
			equal(t, "alerts", p.alerts(), c.alert)
			p.shows(genresByID{"1": "old"})

			p.syncs(2)
			p.shows(genresByID{"1": "new", "2": "new"})
			equal(t, "alerts", p.alerts(), "")
		})
	}
}

// trigger has a schedule start a run now, and waits for its receipt.
func (p *project) trigger(schedule string) receipt.Receipt {
	p.t.Helper()
	c := p.temporal()
	handle := c.ScheduleClient().GetHandle(p.t.Context(), p.site+"/"+schedule)
	actions := func() []client.ScheduleActionResult {
		described, err := handle.Describe(p.t.Context())
		must(p.t, err)
		return described.Info.RecentActions
	}
	before := len(actions())
	must(p.t, handle.Trigger(p.t.Context(), client.ScheduleTriggerOptions{Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL}))
	testwait.Until(p.t, "the schedule has started a run", func() bool { return len(actions()) > before })
	started := actions()[before].StartWorkflowResult
	return p.receiptOf(c.GetWorkflow(p.t.Context(), started.WorkflowID, started.FirstExecutionRunID))
}

func TestBreakerStopsScheduledRunsUntilAnOperatorActs(t *testing.T) {
	t.Parallel()
	for name, skip := range map[string]bool{"mend and run": false, "skip the window": true} {
		t.Run(name, func(t *testing.T) {
			p, a := newAPIProject(t, "breaker: 2\non_invalid: block\nschedule: '0 2 3 3 *'\nreconcile: off", 10, film(1, "a", 1))
			p.syncs(1)
			p.apply()
			a.fail(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"error":"upstream is broken"}`)) })
			equal(t, "kind", p.trigger("users").ErrorKind, fault.BadInput)
			equal(t, "alerts after one failure", p.alerts(), "failed")
			a.mend()
			a.put(flagged("perhaps", film(2, "a", 2))...)
			equal(t, "kind", p.trigger("users").ErrorKind, fault.BadInput)

			asked := a.requests.Load()
			equal(t, "kind", p.trigger("users").ErrorKind, fault.Refused)
			equal(t, "requests to the source", a.requests.Load(), asked)
			alerts := p.status().Alerts
			i := slices.IndexFunc(alerts, func(alert alerting.Alert) bool { return alert.Name == alerting.Breaker })
			equal(t, "the breaker alerts", i >= 0, true)
			contains(t, alerts[i].Message, "perhaps", "feeder run users", "feeder cursor set users VALUE --skip")

			want := genresByID{"1": "a", "4": "b"}
			if skip {
				p.feeder(0, "cursor", "set", "users", hour(3), "--skip")
			} else {
				a.put(film(2, "mended", 2))
				p.syncs(1)
				want["2"] = "mended"
			}
			a.put(film(4, "b", 4))
			equal(t, "the next scheduled run", p.trigger("users").Outcome, receipt.Published)
			p.shows(want)
			equal(t, "alerts", p.alerts(), "")
		})
	}
}

func TestBadRowIsPassedAndCanBeReplayed(t *testing.T) {
	p, a := newAPIProject(t, "", 10, films(1, 2, "old", 1)...)
	p.syncs(2)
	a.put(append(flagged("perhaps", film(2, "bad", 2)), film(3, "new", 200))...)
	equal(t, "counts", p.do(0, "run").Counts, receipt.Counts{Read: 3, Written: 1, Unchanged: 1, DeadLettered: 1})
	equal(t, "cursor", p.cursor(), hour(200))
	p.shows(genresByID{"1": "old", "2": "old", "3": "new"})
	letter := report[dlq.DeadLetter](p, "dlq", "list", "users")[0]
	equal(t, "column", letter.Column, "gone")
	contains(t, letter.Place+letter.Reason, "/movies", "perhaps")

	a.put(film(2, "mended", 2))
	p.syncs(0)
	equal(t, "dead letters behind the overlap", p.letterKeys(), []string{"2"})
	equal(t, "rows replayed", p.do(0, "dlq replay").Counts.Written, 1)
	p.shows(genresByID{"1": "old", "2": "mended", "3": "new"})
	equal(t, "dead letters", p.letterKeys(), []string{})
}

func TestBlockingRowKeepsTheCursorUntilMendedOrDropped(t *testing.T) {
	p, a := newAPIProject(t, "on_invalid: block", 10, film(1, "old", 1))
	p.syncs(1)
	a.put(append(flagged("perhaps", films(2, 3, "bad", 2)...), film(4, "new", 200))...)
	contains(t, p.do(1, "run").Error, "on_invalid: block", "feeder dlq drop users")
	p.shows(genresByID{"1": "old", "4": "new"})
	equal(t, "dead letters", p.letterKeys(), []string{"2", "3"})

	a.put(film(2, "mended", 2))
	equal(t, "rows written", p.do(1, "run").Counts.Written, 1)
	equal(t, "dead letters", p.letterKeys(), []string{"3"})
	equal(t, "cursor", p.cursor(), hour(1))

	contains(t, p.feeder(0, "dlq", "drop", "users"), "dropped: 1")
	p.syncs(0)
	equal(t, "cursor", p.cursor(), hour(200))
	equal(t, "dead letters", p.letterKeys(), []string{})
	equal(t, "alerts", p.alerts(), "")
	p.shows(genresByID{"1": "old", "2": "mended", "4": "new"})
}

func TestProbeAndTombstonesAreNeverSearchable(t *testing.T) {
	p, a := newAPIProject(t, "", 10, append(films(1, 2, "a", 1), flagged(true, film(3, "a", 1))...)...)
	p.syncs(2)
	a.put(flagged(true, film(2, "a", 2))...)
	times := p.syncs(1).Times
	p.shows(genresByID{"1": "a"})
	equal(t, "documents behind the alias", p.elastic(http.MethodGet, "/"+p.indices()[0]+"/_count", "").Get("count").Int(), 4)
	equal(t, "rows in the status", p.status().Live.Rows, 1)
	if !times.Start.Before(times.Written) || !times.Written.Before(times.Searchable) || times.End.Before(times.Searchable) {
		t.Fatalf("the times are out of order: %+v", times)
	}
}

func TestTimedOutWriteThatLandsLateOverwritesNothing(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"run", "reconcile --repair"} {
		t.Run(action, func(t *testing.T) {
			p, a, g := newGatedProject(t, "", films(1, 3, "old", 1)...)
			delayed, usual := make(chan [2]string, 1), p.pipeline
			g.onWrites(func(_ http.ResponseWriter, r *http.Request, body string) bool {
				delayed <- [2]string{r.URL.RequestURI(), body}
				<-r.Context().Done()
				return true
			})
			a.put(films(1, 3, "delayed", 1)...)
			p.configure(usual + "budget: {write: {stall: 3s, attempts: 1}, reconcile: {stall: 3s, attempts: 1}}")
			equal(t, "kind", p.do(1, action).ErrorKind, fault.Stuck)
			equal(t, "writes on their way", len(delayed), 1)

			g.heal()
			p.configure(usual)
			a.put(append(flagged(true, film(3, "", 2)), film(1, "newer", 2), film(2, "old", 1))...)
			p.syncs(2)
			write := <-delayed
			equal(t, "items that landed", len(p.elastic(http.MethodPost, write[0]+"&refresh", write[1]).Get("items").Array()), 3)
			p.shows(genresByID{"1": "newer", "2": "old"})
		})
	}
}

func TestSyncsStartedAtOnceDoNotBothAct(t *testing.T) {
	p, a, g := newGatedProject(t, "", film(1, "old", 1))
	p.worker()
	var bulks atomic.Int64
	opened := make(chan struct{})
	open := sync.OnceFunc(func() { close(opened) })
	defer open()
	g.onWrites(func(http.ResponseWriter, *http.Request, string) bool {
		bulks.Add(1)
		<-opened
		return false
	})
	a.put(films(1, 2, "new", 2)...)
	first := p.begin("run")
	testwait.Until(t, "one run writes", func() bool { return bulks.Load() == 1 })
	asked, c := a.requests.Load(), p.temporal()
	second := p.fromUI(c, "ui", "tags", `{"pipeline":"users"}`)
	p.awaitStep(c, second.GetID(), "lease")
	contains(t, p.feeder(1, "cursor", "reset", "users"), "is working on the pipeline")
	equal(t, "requests to the source", a.requests.Load(), asked)
	open()
	equal(t, "the first run", first.receipt(0).Counts, receipt.Counts{Read: 2, Written: 2})
	equal(t, "the second", p.receiptOf(second).Counts, receipt.Counts{Read: 2, Unchanged: 2})
	equal(t, "bulk requests", bulks.Load(), 1)
}
