package realtime

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
)

func TestMendingARowOrAddingAColumnRenumbersNoOther(t *testing.T) {
	const folders = e2e.FromLake + "realtime: {source: {file: nrt/t=*}, time: at, sum: clicks"
	p := e2e.NewProject(t, folders+"}")
	rows := "id,at,clicks,genre\n1,oops,50,\n1,2026-03-02 00:01,0,x\n1,2026-03-02 00:01,5,y\n"
	p.Write("nrt/t=202603020000/part.csv", rows)
	p.Write("nrt/t=202603020000/_SUCCESS", "")
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	p.Reads("1", `{"clicks":105}`)

	p.Write("nrt/t=202603020000/part.csv", strings.Replace(rows, "oops", "2026-03-02 00:00", 1))
	p.Configure(folders + ", latest: genre}")
	p.Do(0, "run")
	p.Reads("1", `{"clicks":155,"genre":"y"}`)
	setAside(p)

	p.Configure(folders + ", id: genre}")
	e2e.Contains(t, p.Do(2, "run").Error, "some could count twice")
}

func TestEventsSurviveAColumnThatTheWorkerDoesNotKnowAndATopicMadeAnew(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	top := p.NewTopic(1)
	batches := e2e.FromLake + "realtime: {source: {kafka: " + top.Name + "}, time: at, batch: event, freshness: 1h, "
	p.Configure(batches + "sum: clicks}")
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	worker, _ := p.Worker()
	batch := "[" + e2e.EventOf("b1", 1, "02 00:01", `"clicks":2,"stats":{"likes":3}`) + "," + e2e.EventOf("b1", 1, "02 00:01", `"clicks":30`) + "]"
	top.Send(batch, batch)
	p.CaughtUp()
	p.Reads("1", `{"clicks":132}`)
	e2e.Equal(t, "alerts for events of last March", p.Alerts(), "silent")

	p.Configure(batches + "sum: [clicks, likes], fields: {likes: stats.likes}}")
	p.HasWorker = false
	p.Do(0, "run")
	testwait.Until(t, "the new column is filled in", func() bool { return string(p.Get("1").Value) == `{"clicks":132,"likes":3}` })

	e2e.Must(t, worker.Signal(syscall.SIGTERM))
	top.AwaitReaders(p, 0)
	e2e.Must(t, kafkatest.DeleteTopic(top.Broker, top.Name))
	testwait.Until(t, "the topic is new", func() bool {
		return len(top.Committed(p)) == 0 && top.Client.CreateTopic(t.Context(), top.Name, 1) == nil
	})
	for _, id := range []string{"b2", "b3", "b4"} {
		top.Send(e2e.EventOf(id, 1, "02 00:02", `"clicks":1000`))
	}
	p.Worker()
	testwait.Until(t, "the new topic is read from its start", func() bool { return string(p.Get("1").Value) == `{"clicks":3132,"likes":3}` })
}

func TestATopicMadeAnewUnderARunningWorkerIsReadFromItsStart(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	worker, _ := p.Worker()
	top.Send(e2e.EventOf("e1", 1, "02 00:01", `"clicks":1`))
	p.CaughtUp()

	// The worker never sees the topic missing, and its offset lies within the new one.
	e2e.Must(t, worker.Signal(syscall.SIGSTOP))
	e2e.Must(t, kafkatest.DeleteTopic(top.Broker, top.Name))
	testwait.Until(t, "the topic is new", func() bool {
		if top.Client.CreateTopic(t.Context(), top.Name, 1) != nil {
			return false
		}
		extents, err := top.Client.Extents(t.Context(), top.Name)
		return err == nil && extents[0].End == 0
	})
	top.Send(e2e.EventOf("e2", 1, "02 00:02", `"clicks":20`), e2e.EventOf("e3", 1, "02 00:03", `"clicks":3000`))
	e2e.Must(t, worker.Signal(syscall.SIGCONT))

	testwait.Until(t, "the new topic is read from its start", func() bool { return string(p.Get("1").Value) == `{"clicks":3121}` })
	e2e.Contains(t, p.Alerts(), "gap")
}

func TestSumsThatCompactionHasThinnedRaiseAnAlert(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	event := func(id string, arrival time.Time) kafka.Record {
		return kafka.Record{Key: []byte("1"), Time: arrival, Value: []byte(e2e.EventOf(id, 1, "02 00:01", `"clicks":1`))}
	}
	top.Produce(event("e1", e2e.March("02 00:01")), event("e2", e2e.March("02 00:02")))
	top.Produce(event("e3", e2e.March("20 00:00")))
	e2e.Must(t, kafkatest.Compact(top.Broker, top.Name))
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	testwait.Until(t, "compaction has removed the first event", func() bool {
		first, err := top.Client.Peek(t.Context(), top.Name, 0, 0, 1)
		return err == nil && first[0].Offset == 1
	})

	p.Worker()
	p.CaughtUp()
	p.Reads("1", `{"clicks":102}`)
	e2e.Equal(t, "alerts", p.Alerts(), "gap")
}

func TestAnEmptiedPartitionStopsSumsOnlyUntilALaterBaseline(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	top.SendAt(e2e.March("01 10:00"), e2e.EventOf("e1", 1, "01 10:00", `"clicks":1`))
	top.Expire(1)
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	p.Worker()
	testwait.Until(t, "the consumer refuses", func() bool { return p.Alerts() == "stream" })
	p.Baseline(time.Now().UTC().Format(time.DateOnly), e2e.ClicksOf(200))
	top.AwaitReaders(p, 1)
	testwait.Until(t, "the consumer works", func() bool { return p.Alerts() == "" })
}
