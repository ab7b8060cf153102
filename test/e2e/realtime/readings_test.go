package realtime

import (
	"strings"
	"syscall"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestEachVersionIsServedTheSumsOfItsOwnKey(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks, latest: genre")
	p.Worker()
	p.Baseline("2026-03-01", "id,clicks\n1,0\n2,0\n")
	top.Send(e2e.EventOf("a", 1, "02 10:00", `"account":2,"clicks":5,"genre":"noir"`))
	p.CaughtUp()

	p.Configure(strings.Replace(p.Pipeline, "key: id", "key: account", 1))
	p.HasWorker = false
	p.Land("2026-03-01", "account,clicks\n1,0\n2,0\n")
	e2e.Equal(t, "outcome", p.Do(3, "run").Outcome, receipt.Held)
	p.Reads("1", `{"clicks":5,"genre":"noir"}`)
	p.Do(0, "approve")
	p.Reads("1", `{"clicks":0,"genre":null}`)
	top.Send(e2e.EventOf("b", 1, "02 11:00", `"account":2,"clicks":20`), `{"event":"c","account":1,"at":"2026-03-02T11:00:00Z","clicks":300}`)
	awaitValue(p, "2", `{"clicks":25,"genre":"noir"}`)
	awaitValue(p, "1", `{"clicks":300,"genre":null}`)
	p.CaughtUp()
	setAside(p)

	p.Do(0, "rollback")
	p.Reads("1", `{"clicks":25,"genre":"noir"}`)
	p.Reads("2", `{"clicks":0,"genre":null}`)
}

func TestAnotherTimeOrFieldIsReadFromTheCut(t *testing.T) {
	const settings = e2e.FromLake + "realtime: {source: {file: events/t=*}, sum: clicks, "
	p := e2e.NewProject(t, settings+"time: logged}")
	p.Write("events/t=202603020000/part.csv", "id,logged,at,clicks,taps\n1,2026-03-02 00:01,2026-03-01 23:59,1,10\n1,2026-03-02 00:02,2026-03-02 00:01,2,20\n")
	p.Write("events/t=202603020000/_SUCCESS", "")
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	p.Reads("1", `{"clicks":103}`)
	for _, change := range [][2]string{{"time: at}", `{"clicks":102}`}, {"time: logged, fields: {clicks: taps}}", `{"clicks":130}`}} {
		p.Configure(settings + change[0])
		e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Published)
		p.Reads("1", change[1])
	}
	e2e.Equal(t, "a repeat's outcome", p.Do(0, "run").Outcome, receipt.Unchanged)
	p.Configure(settings + "time: logged}")
	e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Published)
	p.Reads("1", `{"clicks":103}`)
}

func TestAnotherTopicStartsAfreshAndAlertsOfWhatItMayLack(t *testing.T) {
	p, old := e2e.NewEventProject(t, 1, "sum: clicks")
	worker, _ := p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	old.Send(e2e.EventOf("a", 1, "02 10:00", `"clicks":5`))
	p.CaughtUp()
	e2e.Must(t, worker.Signal(syscall.SIGTERM))
	old.AwaitReaders(p, 0)

	top := p.NewTopic(1)
	top.Send(e2e.EventOf("b", 1, "02 11:00", `"clicks":20`))
	p.Configure(e2e.WithEvents(top, "sum: clicks"))
	p.Worker()
	testwait.Until(t, "the worker refuses the topic", func() bool { return p.Alerts() == "stream" })
	p.Reads("1", `{"clicks":105}`)
	e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Published)
	awaitValue(p, "1", `{"clicks":120}`)
	e2e.Contains(t, p.Alerts(), "gap")
}
