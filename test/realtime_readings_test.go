package test

import (
	"strings"
	"syscall"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

func TestEachVersionIsServedTheSumsOfItsOwnKey(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks, latest: genre")
	p.worker()
	p.baseline("2026-03-01", "id,clicks\n1,0\n2,0\n")
	top.send(eventOf("a", 1, "02 10:00", `"account":2,"clicks":5,"genre":"noir"`))
	p.caughtUp()

	p.configure(strings.Replace(p.pipeline, "key: id", "key: account", 1))
	p.hasWorker = false
	p.land("2026-03-01", "account,clicks\n1,0\n2,0\n")
	equal(t, "outcome", p.do(3, "run").Outcome, receipt.Held)
	p.reads("1", `{"clicks":5,"genre":"noir"}`)
	p.do(0, "approve")
	p.reads("1", `{"clicks":0,"genre":null}`)
	top.send(eventOf("b", 1, "02 11:00", `"account":2,"clicks":20`), `{"event":"c","account":1,"at":"2026-03-02T11:00:00Z","clicks":300}`)
	p.awaitValue("2", `{"clicks":25,"genre":"noir"}`)
	p.awaitValue("1", `{"clicks":300,"genre":null}`)
	p.caughtUp()
	p.setAside()

	p.do(0, "rollback")
	p.reads("1", `{"clicks":25,"genre":"noir"}`)
	p.reads("2", `{"clicks":0,"genre":null}`)
}

func TestAnotherTimeOrFieldIsReadFromTheCut(t *testing.T) {
	const settings = fromLake + "realtime: {source: {file: events/t=*}, sum: clicks, "
	p := newProject(t, settings+"time: logged}")
	p.write("events/t=202603020000/part.csv", "id,logged,at,clicks,taps\n1,2026-03-02 00:01,2026-03-01 23:59,1,10\n1,2026-03-02 00:02,2026-03-02 00:01,2,20\n")
	p.write("events/t=202603020000/_SUCCESS", "")
	p.baseline("2026-03-01", clicksOf(100))
	p.reads("1", `{"clicks":103}`)
	for _, change := range [][2]string{{"time: at}", `{"clicks":102}`}, {"time: logged, fields: {clicks: taps}}", `{"clicks":130}`}} {
		p.configure(settings + change[0])
		equal(t, "outcome", p.do(0, "run").Outcome, receipt.Published)
		p.reads("1", change[1])
	}
	equal(t, "a repeat's outcome", p.do(0, "run").Outcome, receipt.Unchanged)
	p.configure(settings + "time: logged}")
	equal(t, "outcome", p.do(0, "run").Outcome, receipt.Published)
	p.reads("1", `{"clicks":103}`)
}

func TestAnotherTopicStartsAfreshAndAlertsOfWhatItMayLack(t *testing.T) {
	p, old := newEventProject(t, 1, "sum: clicks")
	worker, _ := p.worker()
	p.baseline("2026-03-01", clicksOf(100))
	old.send(eventOf("a", 1, "02 10:00", `"clicks":5`))
	p.caughtUp()
	must(t, worker.Signal(syscall.SIGTERM))
	old.awaitReaders(p, 0)

	top := p.newTopic(1)
	top.send(eventOf("b", 1, "02 11:00", `"clicks":20`))
	p.configure(withEvents(top, "sum: clicks"))
	p.worker()
	testwait.Until(t, "the worker refuses the topic", func() bool { return p.alerts() == "stream" })
	p.reads("1", `{"clicks":105}`)
	equal(t, "outcome", p.do(0, "run").Outcome, receipt.Published)
	p.awaitValue("1", `{"clicks":120}`)
	contains(t, p.alerts(), "gap")
}
