package realtime

import (
	"testing"

	"feeder/internal/fault"
	"feeder/test/e2e"
)

// window lands a partition of events for the first hour of 2 March.
func window(p *e2e.Project, minute, rows string) {
	p.T.Helper()
	p.Write("events/t=2026030200"+minute+"/part.csv", "event,id,at,clicks\n"+rows)
	p.Write("events/t=2026030200"+minute+"/_SUCCESS", "")
}

func failsForRewriteOf(p *e2e.Project, minute string) {
	p.T.Helper()
	r := p.Do(1, "run")
	e2e.Equal(p.T, "kind", r.ErrorKind, fault.BadInput)
	e2e.Contains(p.T, r.Error, "t=2026030200"+minute, "rewritten with rows changed or removed", "covers until 2026-03-02T00:")
	e2e.Equal(p.T, "alerts", p.Alerts(), "failed")
}

func TestARewriteOfCountedRowsFailsUntilTheyAreBackOrABaselineHasThem(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"realtime: {source: {file: events/t=*}, time: at, sum: clicks}")
	p.Worker()
	const five, seven = "a,1,2026-03-02 00:01,5\n", "b,1,2026-03-02 00:01,7\n"
	window(p, "00", five+seven)
	p.Baseline("2026-03-01", e2e.ClicksOf(100))

	t.Log("a delta changes, and later partitions are applied all the same")
	window(p, "00", five+"b,1,2026-03-02 00:01,70\n")
	window(p, "05", "c,1,2026-03-02 00:06,1000\n")
	failsForRewriteOf(p, "00")
	p.Reads("1", `{"clicks":1112}`)

	t.Log("the rows come back in another order, with the correction as a new row")
	window(p, "00", seven+five+"d,1,2026-03-02 00:01,63\n")
	p.Do(0, "run")
	p.Reads("1", `{"clicks":1175}`)
	e2e.Equal(t, "alerts", p.Alerts(), "")

	t.Log("a row is removed, which matters to every version that lacks its day")
	window(p, "05", "")
	failsForRewriteOf(p, "05")
	p.Baseline("2026-03-02", e2e.ClicksOf(175))
	p.Reads("1", `{"clicks":175}`)
	e2e.Equal(t, "alerts", p.Alerts(), "")
	p.Do(0, "rollback")
	e2e.Report[any](p, "apply")
	e2e.Contains(t, p.Trigger("users/realtime").Error, "t=202603020005")
}

func TestARewriteMayDropARepeatOrMoveARowThatHasAnID(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"realtime: {source: {file: events/t=*}, time: at, id: event, sum: clicks}")
	p.Worker()
	const a, b, c = "a,1,2026-03-02 00:01,1\n", "b,1,2026-03-02 00:02,20\n", "c,1,2026-03-02 00:03,300\n"
	window(p, "00", a+b+c)
	window(p, "05", a+c)
	p.Baseline("2026-03-01", e2e.ClicksOf(0))

	window(p, "00", c)
	window(p, "10", b)
	p.Do(0, "run")
	p.Reads("1", `{"clicks":321}`)

	window(p, "00", "")
	window(p, "05", a)
	failsForRewriteOf(p, "00")
}

func TestARewriteCorrectsLatestAndRecentValues(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"realtime: {source: {file: events/t=*}, time: at, latest: genre, recent: {seen: {from: film, max: 2}}}")
	p.Worker()
	window := func(minute, rows string) {
		p.Write("events/t=2026030200"+minute+"/part.csv", "id,at,genre,film\n"+rows)
		p.Write("events/t=2026030200"+minute+"/_SUCCESS", "")
	}
	window("00", "1,2026-03-02 00:01,drama,a\n1,2026-03-02 00:02,noir,b\n")
	window("05", "1,2026-03-02 00:06,wrong,x\n2,2026-03-02 00:07,typo,y\n3,2026-03-02 00:08,war,z\n")
	p.Baseline("2026-03-01", "id,genre\n1,none\n2,none\n3,none\n")
	p.Reads("1", `{"genre":"wrong","seen":["x","b"]}`)
	restore := dumpEvents(p, "{")
	corrected := func() {
		t.Helper()
		p.Do(0, "run")
		p.Reads("1", `{"genre":"noir","seen":["b","a"]}`)
		p.Reads("2", `{"genre":"comedy","seen":["c"]}`)
		p.Reads("3", `{"genre":"none","seen":[]}`)
	}
	window("05", "2,2026-03-02 00:07,comedy,c\n")
	corrected()

	t.Log("a restore brings the withdrawn values back")
	restore()
	corrected()

	t.Log("a rewrite that only adds has no other partition read")
	window("05", "2,2026-03-02 00:07,comedy,c\n4,2026-03-02 00:09,war,d\n")
	e2e.Equal(t, "partitions", p.Do(0, "run").Events.Partitions, 1)
}
