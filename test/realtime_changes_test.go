package test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack/testwait"
)

func TestMendingARowOrAddingAColumnRenumbersNoOther(t *testing.T) {
	const folders = fromLake + "realtime: {source: {file: nrt/t=*}, time: at, sum: clicks"
	p := newProject(t, folders+"}")
	rows := "id,at,clicks,genre\n1,oops,50,\n1,2026-03-02 00:01,0,x\n1,2026-03-02 00:01,5,y\n"
	p.write("nrt/t=202603020000/part.csv", rows)
	p.write("nrt/t=202603020000/_SUCCESS", "")
	p.baseline("2026-03-01", clicksOf(100))
	p.reads("1", `{"clicks":105}`)

	p.write("nrt/t=202603020000/part.csv", strings.Replace(rows, "oops", "2026-03-02 00:00", 1))
	p.configure(folders + ", latest: genre}")
	p.do(0, "run")
	p.reads("1", `{"clicks":155,"genre":"y"}`)
	p.setAside()

	p.configure(folders + ", id: genre}")
	contains(t, p.do(2, "run").Error, "some could count twice")
}

func TestEventsSurviveAColumnThatTheWorkerDoesNotKnowAndATopicMadeAnew(t *testing.T) {
	p := newProject(t, fromLake)
	top := p.newTopic(1)
	batches := fromLake + "realtime: {source: {kafka: " + top.name + "}, time: at, batch: event, freshness: 1h, "
	p.configure(batches + "sum: clicks}")
	p.baseline("2026-03-01", clicksOf(100))
	worker, _ := p.worker()
	batch := "[" + eventOf("b1", 1, "02 00:01", `"clicks":2,"stats":{"likes":3}`) + "," + eventOf("b1", 1, "02 00:01", `"clicks":30`) + "]"
	top.send(batch, batch)
	p.caughtUp()
	p.reads("1", `{"clicks":132}`)
	equal(t, "alerts for events of last March", p.alerts(), "silent")

	p.configure(batches + "sum: [clicks, likes], fields: {likes: stats.likes}}")
	p.hasWorker = false
	p.do(0, "run")
	testwait.Until(t, "the new column is filled in", func() bool { return string(p.get("1").Value) == `{"clicks":132,"likes":3}` })

	must(t, worker.Signal(syscall.SIGTERM))
	top.awaitReaders(p, 0)
	must(t, kafkatest.DeleteTopic(top.broker, top.name))
	testwait.Until(t, "the topic is new", func() bool {
		return len(top.committed(p)) == 0 && top.client.CreateTopic(t.Context(), top.name, 1) == nil
	})
	for _, id := range []string{"b2", "b3", "b4"} {
		top.send(eventOf(id, 1, "02 00:02", `"clicks":1000`))
	}
	p.worker()
	testwait.Until(t, "the new topic is read from its start", func() bool { return string(p.get("1").Value) == `{"clicks":3132,"likes":3}` })
}

func TestATopicMadeAnewUnderARunningWorkerIsReadFromItsStart(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.baseline("2026-03-01", clicksOf(100))
	worker, _ := p.worker()
	top.send(eventOf("e1", 1, "02 00:01", `"clicks":1`))
	p.caughtUp()

	// The worker never sees the topic missing, and its offset lies within the new one.
	must(t, worker.Signal(syscall.SIGSTOP))
	must(t, kafkatest.DeleteTopic(top.broker, top.name))
	testwait.Until(t, "the topic is new", func() bool {
		if top.client.CreateTopic(t.Context(), top.name, 1) != nil {
			return false
		}
		extents, err := top.client.Extents(t.Context(), top.name)
		return err == nil && extents[0].End == 0
	})
	top.send(eventOf("e2", 1, "02 00:02", `"clicks":20`), eventOf("e3", 1, "02 00:03", `"clicks":3000`))
	must(t, worker.Signal(syscall.SIGCONT))

	testwait.Until(t, "the new topic is read from its start", func() bool { return string(p.get("1").Value) == `{"clicks":3121}` })
	contains(t, p.alerts(), "gap")
}

func TestSumsThatCompactionHasThinnedRaiseAnAlert(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	event := func(id string, arrival time.Time) kafka.Record {
		return kafka.Record{Key: []byte("1"), Time: arrival, Value: []byte(eventOf(id, 1, "02 00:01", `"clicks":1`))}
	}
	top.produce(event("e1", march("02 00:01")), event("e2", march("02 00:02")))
	top.produce(event("e3", march("20 00:00")))
	must(t, kafkatest.Compact(top.broker, top.name))
	p.baseline("2026-03-01", clicksOf(100))
	testwait.Until(t, "compaction has removed the first event", func() bool {
		first, err := top.client.Peek(t.Context(), top.name, 0, 0, 1)
		return err == nil && first[0].Offset == 1
	})

	p.worker()
	p.caughtUp()
	p.reads("1", `{"clicks":102}`)
	equal(t, "alerts", p.alerts(), "gap")
}

func TestAnEmptiedPartitionStopsSumsOnlyUntilALaterBaseline(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	top.sendAt(march("01 10:00"), eventOf("e1", 1, "01 10:00", `"clicks":1`))
	top.expire(1)
	p.baseline("2026-03-01", clicksOf(100))
	p.worker()
	testwait.Until(t, "the consumer refuses", func() bool { return p.alerts() == "stream" })
	p.baseline(time.Now().UTC().Format(time.DateOnly), clicksOf(200))
	top.awaitReaders(p, 1)
	testwait.Until(t, "the consumer works", func() bool { return p.alerts() == "" })
}
