package realtime

import (
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestEveryReadGivesOneSumThroughASwitchAndARollback(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	top.SendAt(e2e.March("01 23:59"), e2e.EventOf("in both baselines", 1, "01 23:59", `"clicks":40`))
	top.SendAt(e2e.March("02 23:59"), e2e.EventOf("in the second", 1, "02 23:59", `"clicks":5`))
	top.SendAt(e2e.March("03 00:00"), e2e.EventOf("at its cut", 1, "03 00:00", `"clicks":3`), e2e.EventOf("new user", 2, "03 00:00", `"clicks":1`))
	p.Worker()
	first := p.Baseline("2026-03-01", e2e.ClicksOf(100))
	e2e.Equal(t, "totals", p.CaughtUp().Totals, receipt.Counts{Read: 4, Written: 3, Filtered: 1})
	p.Reads("2", `{"clicks":1}`)

	url := p.Serve()
	reply, err := served(p, url)
	e2e.Must(t, err)
	e2e.Equal(t, "the watermark that is served", reply.Get("watermark").Time(), e2e.March("03 00:00"))
	e2e.Equal(t, "the watermark of get", watermark(p), e2e.March("03 00:00"))

	w := e2e.Watching(t, func() (string, int, error) {
		reply, err := served(p, url)
		return reply.Get("version").Str, int(reply.Get("results.0.value.clicks").Int()), err
	})
	defer w.Stop()
	// A version's first read is checked here, and every other against that one.
	gives108 := func(version string) {
		t.Helper()
		testwait.Until(t, "a reader has seen "+version, func() bool { _, seen := w.Editions.Load(version); return seen })
		sum, _ := w.Editions.Load(version)
		e2e.Equal(t, "the sum under "+version, sum, any(108))
		e2e.Equal(t, "the live version", p.Get("1").Version, version)
	}
	gives108(first.Version)
	gives108(p.Baseline("2026-03-02", e2e.ClicksOf(105)).Version)
	p.Do(0, "rollback")
	gives108(first.Version)
	w.Sees(first.Version, 108)
}

func TestLateEventsFollowTheRuleOfTheLiveVersion(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	p.Baseline("2026-03-02", e2e.ClicksOf(105))
	worker := p.Start("worker")
	top.SendAt(e2e.March("02 12:00"), e2e.EventOf("on time", 1, "02 12:00", `"clicks":5`))
	top.SendAt(e2e.March("03 00:30"), e2e.EventOf("late", 1, "02 23:00", `"clicks":2`), e2e.EventOf("after the cut", 1, "03 00:30", `"clicks":3`))
	top.SendAt(e2e.March("03 01:00"), e2e.EventOf("later", 1, "02 22:00", `"clicks":20`))
	e2e.Equal(t, "late events left out", p.CaughtUp().LateDropped, 2)
	p.Reads("1", `{"clicks":108}`)
	setAside(p, "offset 1: late", "offset 3: late")

	// This batch job ran at 01:00, and so saw the first of the two.
	worker.Interrupt()
	worker.Wait(0)
	p.Configure(e2e.WithEvents(top, "sum: clicks, late: compensate"))
	p.Land("2026-03-02", e2e.ClicksOf(107))
	e2e.Contains(t, p.Do(2, "run").Error, "compensate", "arrived_until")
	p.Write("lake/dt=2026-03-02/_MANIFEST.json", `{"arrived_until":"2026-03-03T01:00:00Z"}`)
	p.Worker()
	e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Published)
	p.Reads("1", `{"clicks":130}`)

	top.SendAt(e2e.March("03 02:00"), e2e.EventOf("later", 1, "02 22:00", `"clicks":20`), e2e.EventOf("latest", 1, "02 01:00", `"clicks":200`),
		`{"event":"ancient","id":1,"at":"2026-01-01T00:00:00Z","clicks":1000}`)
	s := p.CaughtUp()
	e2e.Equal(t, "the horizon", s.Horizon, e2e.March("02 00:00"))
	e2e.Equal(t, "late events left out", s.LateDropped, 0)
	p.Reads("1", `{"clicks":330}`)
	setAside(p, "offset 1: late", "offset 3: late", "offset 6: beyond the horizon")

	p.Do(0, "rollback")
	p.Reads("1", `{"clicks":108}`)
	e2e.Equal(t, "late events left out after the rollback", p.Status().Stream.LateDropped, 3)
}

func TestSumsNeedACutOnABucketsEdge(t *testing.T) {
	const events = "realtime: {source: {file: events/t=*}, time: at, sum: clicks}"
	p := e2e.NewProject(t, e2e.FromFile+events)
	p.Write("users.csv", e2e.ClicksOf(100))
	c := p.Start("run", "users", "--worker").Wait(2)
	e2e.Contains(t, c.Stdout.String()+c.Stderr.String(), "sum", "covers")

	p.Configure(e2e.FromLake + events)
	p.Land("2026-03-01", e2e.ClicksOf(100))
	p.Write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2026-03-01T23:58:00Z"}`)
	r := p.Do(1, "run")
	e2e.Equal(t, "kind", r.ErrorKind, fault.Refused)
	e2e.Contains(t, r.Error, "2026-03-01T23:58:00Z", "realtime.bucket")
	e2e.Equal(t, "a version is live", p.Status().Live != nil, false)

	p.Configure(e2e.FromLake + "realtime: {source: {file: events/t=*}, time: at, sum: clicks, bucket: 1m}")
	p.Write("events/t=202603012355/part-0.csv", "id,at,clicks\n1,2026-03-01T23:57:59Z,40\n1,2026-03-01T23:58:00Z,3\n")
	p.Write("events/t=202603012355/_SUCCESS", "")
	e2e.Equal(t, "the watermark", p.Do(0, "run").Events.Watermark, time.Date(2026, 3, 1, 23, 58, 0, 0, time.UTC))
	p.Reads("1", `{"clicks":103}`)
}
