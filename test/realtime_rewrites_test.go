package test

import (
	"testing"

	"feeder/internal/fault"
)

// window lands a partition of events for the first hour of 2 March.
func (p *project) window(minute, rows string) {
	p.t.Helper()
	p.write("events/t=2026030200"+minute+"/part.csv", "event,id,at,clicks\n"+rows)
	p.write("events/t=2026030200"+minute+"/_SUCCESS", "")
}

func (p *project) failsForRewriteOf(minute string) {
	p.t.Helper()
	r := p.do(1, "run")
	equal(p.t, "kind", r.ErrorKind, fault.BadInput)
	contains(p.t, r.Error, "t=2026030200"+minute, "rewritten with rows changed or removed", "covers until 2026-03-02T00:")
	equal(p.t, "alerts", p.alerts(), "failed")
}

func TestARewriteOfCountedRowsFailsUntilTheyAreBackOrABaselineHasThem(t *testing.T) {
	p := newProject(t, fromLake+"realtime: {source: {file: events/t=*}, time: at, sum: clicks}")
	p.worker()
	const five, seven = "a,1,2026-03-02 00:01,5\n", "b,1,2026-03-02 00:01,7\n"
	p.window("00", five+seven)
	p.baseline("2026-03-01", clicksOf(100))

	t.Log("a delta changes, and later partitions are applied all the same")
	p.window("00", five+"b,1,2026-03-02 00:01,70\n")
	p.window("05", "c,1,2026-03-02 00:06,1000\n")
	p.failsForRewriteOf("00")
	p.reads("1", `{"clicks":1112}`)

	t.Log("the rows come back in another order, with the correction as a new row")
	p.window("00", seven+five+"d,1,2026-03-02 00:01,63\n")
	p.do(0, "run")
	p.reads("1", `{"clicks":1175}`)
	equal(t, "alerts", p.alerts(), "")

	t.Log("a row is removed, which matters to every version that lacks its day")
	p.window("05", "")
	p.failsForRewriteOf("05")
	p.baseline("2026-03-02", clicksOf(175))
	p.reads("1", `{"clicks":175}`)
	equal(t, "alerts", p.alerts(), "")
	p.do(0, "rollback")
	report[any](p, "apply")
	contains(t, p.trigger("users/realtime").Error, "t=202603020005")
}

func TestARewriteMayDropARepeatOrMoveARowThatHasAnID(t *testing.T) {
	p := newProject(t, fromLake+"realtime: {source: {file: events/t=*}, time: at, id: event, sum: clicks}")
	p.worker()
	const a, b, c = "a,1,2026-03-02 00:01,1\n", "b,1,2026-03-02 00:02,20\n", "c,1,2026-03-02 00:03,300\n"
	p.window("00", a+b+c)
	p.window("05", a+c)
	p.baseline("2026-03-01", clicksOf(0))

	p.window("00", c)
	p.window("10", b)
	p.do(0, "run")
	p.reads("1", `{"clicks":321}`)

	p.window("00", "")
	p.window("05", a)
	p.failsForRewriteOf("00")
}

func TestARewriteCorrectsLatestAndRecentValues(t *testing.T) {
	p := newProject(t, fromLake+"realtime: {source: {file: events/t=*}, time: at, latest: genre, recent: {seen: {from: film, max: 2}}}")
	p.worker()
	window := func(minute, rows string) {
		p.write("events/t=2026030200"+minute+"/part.csv", "id,at,genre,film\n"+rows)
		p.write("events/t=2026030200"+minute+"/_SUCCESS", "")
	}
	window("00", "1,2026-03-02 00:01,drama,a\n1,2026-03-02 00:02,noir,b\n")
	window("05", "1,2026-03-02 00:06,wrong,x\n2,2026-03-02 00:07,typo,y\n3,2026-03-02 00:08,war,z\n")
	p.baseline("2026-03-01", "id,genre\n1,none\n2,none\n3,none\n")
	p.reads("1", `{"genre":"wrong","seen":["x","b"]}`)
	restore := p.dumpEvents("{")
	corrected := func() {
		t.Helper()
		p.do(0, "run")
		p.reads("1", `{"genre":"noir","seen":["b","a"]}`)
		p.reads("2", `{"genre":"comedy","seen":["c"]}`)
		p.reads("3", `{"genre":"none","seen":[]}`)
	}
	window("05", "2,2026-03-02 00:07,comedy,c\n")
	corrected()

	t.Log("a restore brings the withdrawn values back")
	restore()
	corrected()

	t.Log("a rewrite that only adds has no other partition read")
	window("05", "2,2026-03-02 00:07,comedy,c\n4,2026-03-02 00:09,war,d\n")
	equal(t, "partitions", p.do(0, "run").Events.Partitions, 1)
}
