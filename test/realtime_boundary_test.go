package test

import (
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

func TestEveryReadGivesOneSumThroughASwitchAndARollback(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	top.sendAt(march("01 23:59"), eventOf("in both baselines", 1, "01 23:59", `"clicks":40`))
	top.sendAt(march("02 23:59"), eventOf("in the second", 1, "02 23:59", `"clicks":5`))
	top.sendAt(march("03 00:00"), eventOf("at its cut", 1, "03 00:00", `"clicks":3`), eventOf("new user", 2, "03 00:00", `"clicks":1`))
	p.worker()
	first := p.baseline("2026-03-01", clicksOf(100))
	equal(t, "totals", p.caughtUp().Totals, receipt.Counts{Read: 4, Written: 3, Filtered: 1})
	p.reads("2", `{"clicks":1}`)

	url := p.serve()
	reply, err := p.served(url)
	must(t, err)
	equal(t, "the watermark that is served", reply.Get("watermark").Time(), march("03 00:00"))
	equal(t, "the watermark of get", p.watermark(), march("03 00:00"))

	w := watching(t, func() (string, int, error) {
		reply, err := p.served(url)
		return reply.Get("version").Str, int(reply.Get("results.0.value.clicks").Int()), err
	})
	defer w.stop()
	// A version's first read is checked here, and every other against that one.
	gives108 := func(version string) {
		t.Helper()
		testwait.Until(t, "a reader has seen "+version, func() bool { _, seen := w.editions.Load(version); return seen })
		sum, _ := w.editions.Load(version)
		equal(t, "the sum under "+version, sum, any(108))
		equal(t, "the live version", p.get("1").Version, version)
	}
	gives108(first.Version)
	gives108(p.baseline("2026-03-02", clicksOf(105)).Version)
	p.do(0, "rollback")
	gives108(first.Version)
	w.sees(first.Version, 108)
}

func TestLateEventsFollowTheRuleOfTheLiveVersion(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.baseline("2026-03-01", clicksOf(100))
	p.baseline("2026-03-02", clicksOf(105))
	worker := p.start("worker")
	top.sendAt(march("02 12:00"), eventOf("on time", 1, "02 12:00", `"clicks":5`))
	top.sendAt(march("03 00:30"), eventOf("late", 1, "02 23:00", `"clicks":2`), eventOf("after the cut", 1, "03 00:30", `"clicks":3`))
	top.sendAt(march("03 01:00"), eventOf("later", 1, "02 22:00", `"clicks":20`))
	equal(t, "late events left out", p.caughtUp().LateDropped, 2)
	p.reads("1", `{"clicks":108}`)
	p.setAside("offset 1: late", "offset 3: late")

	// This batch job ran at 01:00, and so saw the first of the two.
	worker.interrupt()
	worker.wait(0)
	p.configure(withEvents(top, "sum: clicks, late: compensate"))
	p.land("2026-03-02", clicksOf(107))
	contains(t, p.do(2, "run").Error, "compensate", "arrived_until")
	p.write("lake/dt=2026-03-02/_MANIFEST.json", `{"arrived_until":"2026-03-03T01:00:00Z"}`)
	p.worker()
	equal(t, "outcome", p.do(0, "run").Outcome, receipt.Published)
	p.reads("1", `{"clicks":130}`)

	top.sendAt(march("03 02:00"), eventOf("later", 1, "02 22:00", `"clicks":20`), eventOf("latest", 1, "02 01:00", `"clicks":200`),
		`{"event":"ancient","id":1,"at":"2026-01-01T00:00:00Z","clicks":1000}`)
	s := p.caughtUp()
	equal(t, "the horizon", s.Horizon, march("02 00:00"))
	equal(t, "late events left out", s.LateDropped, 0)
	p.reads("1", `{"clicks":330}`)
	p.setAside("offset 1: late", "offset 3: late", "offset 6: beyond the horizon")

	p.do(0, "rollback")
	p.reads("1", `{"clicks":108}`)
	equal(t, "late events left out after the rollback", p.status().Stream.LateDropped, 3)
}

func TestSumsNeedACutOnABucketsEdge(t *testing.T) {
	const events = "realtime: {source: {file: events/t=*}, time: at, sum: clicks}"
	p := newProject(t, fromFile+events)
	p.write("users.csv", clicksOf(100))
	c := p.start("run", "users", "--worker").wait(2)
	contains(t, c.stdout.String()+c.stderr.String(), "sum", "covers")

	p.configure(fromLake + events)
	p.land("2026-03-01", clicksOf(100))
	p.write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2026-03-01T23:58:00Z"}`)
	r := p.do(1, "run")
	equal(t, "kind", r.ErrorKind, fault.Refused)
	contains(t, r.Error, "2026-03-01T23:58:00Z", "realtime.bucket")
	equal(t, "a version is live", p.status().Live != nil, false)

	p.configure(fromLake + "realtime: {source: {file: events/t=*}, time: at, sum: clicks, bucket: 1m}")
	p.write("events/t=202603012355/part-0.csv", "id,at,clicks\n1,2026-03-01T23:57:59Z,40\n1,2026-03-01T23:58:00Z,3\n")
	p.write("events/t=202603012355/_SUCCESS", "")
	equal(t, "the watermark", p.do(0, "run").Events.Watermark, time.Date(2026, 3, 1, 23, 58, 0, 0, time.UTC))
	p.reads("1", `{"clicks":103}`)
}
