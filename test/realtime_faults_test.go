package test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/workflows"
)

func TestWorkerKilledBetweenWriteAndCommitCountsEachEventOnce(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks, latest: genre")
	x := p.throughProxy()
	p.baseline("2026-03-01", "id,clicks,genre\n1,100,v0\n")
	click := eventOf("click", 1, "02 10:00", `"clicks":1`)
	top.send(eventOf("a", 1, "02 10:01", `"genre":"v1"`), "", `{"id":1,`, eventOf("c", 1, "02 10:03", `"genre":"v3"`), click)

	d, wait := newDam(t)
	x.inject(func(command []string) ([]string, bool) {
		if command[0] == "hset" && strings.Contains(command[len(command)-1], `"offset":5`) {
			wait()
		}
		return command, false
	})
	worker, _ := p.worker()
	testwait.Until(t, "the worker is about to store its offset", d.reached.Load)
	must(t, worker.Kill())
	x.heal()
	p.reads("1", `{"clicks":101,"genre":"v3"}`)
	equal(t, "messages committed", top.committed(p)[0], 0)
	equal(t, "messages waiting", p.status().Stream.Waiting, 5)

	top.send(click, eventOf("b", 1, "02 10:02", `"genre":"v2"`), eventOf("d", 1, "02 10:04", `"genre":null,"clicks":0`))
	p.worker()
	s := p.caughtUp()
	p.reads("1", `{"clicks":101,"genre":"v3"}`)
	equal(t, "deliveries", [3]int64{s.Totals.Read, s.Totals.Written, s.Totals.Filtered}, [3]int64{13, 3, 3})
	p.setAside("/0 offset 2")
	testwait.Until(t, "the offset is committed", func() bool { return top.committed(p)[0] == 8 })
}

func TestCorrectionIsServedAndAnEventFrom2099FreezesNothing(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks, latest: genre")
	worker := p.start("worker")
	p.hasWorker = true
	p.baseline("2026-03-01", "id,clicks,genre\n1,5,none\n")
	top.send(`{"event":"a","id":1,"at":"2099-01-01T00:00:00Z","clicks":1000,"genre":"future"}`, "not JSON",
		eventOf("b", 1, "02 10:00", `"clicks":1,"genre":"drama"`),
		`{"event":"c","id":1,"at":"02/03/2026 10:30","time":"2026-03-02T10:30:00Z","clicks":10}`)
	equal(t, "the watermark", p.caughtUp().Watermark, march("02 10:00"))
	p.reads("1", `{"clicks":6,"genre":"drama"}`)
	p.baseline("2026-03-01", "id,clicks,genre\n1,7,none\n")
	p.reads("1", `{"clicks":8,"genre":"drama"}`)
	p.setAside(`offset 0: at "2099-01-01T00:00:00Z" is in the future`, "offset 1", "offset 3: at")

	worker.interrupt()
	worker.wait(0)
	p.hasWorker = false
	p.configure(strings.Replace(p.pipeline, "time: at", "time: time", 1))
	for _, want := range []receipt.Counts{{Read: 3, Written: 1, DeadLettered: 2}, {Read: 2, DeadLettered: 2}} {
		equal(t, "a replay", p.do(0, "dlq replay").Events.Counts, want)
	}
	// The version with the new time field has yet to get the other events, and says so.
	equal(t, "the watermark", p.watermark(), time.Time{})
	p.worker()
	p.awaitValue("1", `{"clicks":18,"genre":"drama"}`)
	p.caughtUp()
	p.setAside("offset 0", "offset 1")
	p.feeder(0, "dlq", "drop", "users")
	p.setAside()
}

func TestEventsAreReadAgainForANewColumnAndAfterRedisIsWiped(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.worker()
	p.baseline("2026-03-01", clicksOf(100))
	top.sendAt(march("02 10:00"), eventOf("a", 1, "02 10:00", `"clicks":5,"spend":1.5`))
	top.sendAt(march("03 10:00"), eventOf("b", 1, "03 10:00", `"clicks":3,"spend":0.25`), eventOf("c", 1, "03 10:00", `"spend":2`))
	p.caughtUp()
	p.reads("1", `{"clicks":108}`)

	// The first worker keeps its old config: what it writes follows the versions.
	p.configure(withEvents(top, "sum: [clicks, spend], columns: {spend: float}"))
	p.hasWorker = false
	equal(t, "outcome", p.do(0, "run").Outcome, receipt.Published)
	testwait.Until(t, "the new column is filled in", func() bool { return !strings.HasSuffix(string(p.get("1").Value), `"spend":0}`) })
	p.caughtUp()
	p.reads("1", `{"clicks":108,"spend":3.75}`)

	testwait.Until(t, "the offset is committed", func() bool { return top.committed(p)[0] == 3 })
	must(t, p.redis().Del(t.Context(), p.keys("")...).Err())
	top.sendAt(march("03 11:00"), eventOf("d", 1, "03 11:00", `"clicks":1`))
	p.baseline("2026-03-02", clicksOf(105))
	p.caughtUp()
	p.reads("1", `{"clicks":109,"spend":2.25}`)
}

func TestTwoSitesOnOneTopicEachGetEverythingAndNeitherHidesAGap(t *testing.T) {
	strict, top := newEventProject(t, 3, "sum: clicks")
	lenient := anotherProject(t, spec.Features, localstack.Redis, fromLake)
	lenient.kafka = strict.kafka
	lenient.configure(withEvents(top, "sum: clicks, on_gap: skip"))
	sites := []*project{strict, lenient}
	top.sendAt(march("02 10:00"), eventOf("lost", 1, "02 10:00", `"clicks":4`))
	top.sendAt(march("02 11:00"), eventOf("kept", 1, "02 11:00", `"clicks":1`))
	top.expire(1)
	for _, p := range sites {
		p.baseline("2026-03-01", clicksOf(100))
		equal(t, "alerts while no worker runs", p.alerts(), "consumer_lag")
		equal(t, "the oldest waiting", p.status().Stream.Oldest, march("02 11:00"))
		p.worker()
	}
	testwait.Until(t, "the gap stops the stream", func() bool { return strings.Contains(strict.alerts(), "stream") })
	contains(t, strict.feeder(0, "status", "users"), "only from offset 1", "on_gap: skip")
	strict.reads("1", `{"clicks":100}`)
	lenient.caughtUp()
	lenient.reads("1", `{"clicks":101}`)
	equal(t, "alerts", lenient.alerts(), "gap")

	records := make([]kafka.Record, 90)
	for i := range records {
		records[i] = kafka.Record{Partition: new(int32(i % 3)), Value: []byte(eventOf(fmt.Sprint(i), 1, "03 10:00", `"clicks":1`))}
	}
	top.produce(records...)
	for _, p := range sites {
		p.baseline("2026-03-02", clicksOf(105))
	}
	for _, p := range sites {
		p.caughtUp()
		p.reads("1", `{"clicks":195}`)
	}
	// Nothing says when the lost events happened, only that it was before the gap was found.
	equal(t, "alerts under a baseline from before then", lenient.alerts(), "gap")
	lenient.baseline(time.Now().UTC().Format(time.DateOnly), clicksOf(195))
	c := lenient.temporal()
	for _, p := range sites {
		testwait.Until(t, "the alerts are over", func() bool { return p.alerts() == "" })
		must(t, c.SignalWorkflow(t.Context(), p.site+"/users/stream", "", workflows.LookSignal, nil))
		testwait.Until(t, "the workflow shows that the stream has caught up", func() bool {
			var shown workflows.StreamStatus
			answer, err := c.QueryWorkflow(t.Context(), p.site+"/users/stream", "", "status")
			must(t, err)
			must(t, answer.Get(&shown))
			return shown.Stream != nil && shown.Stream.Waiting == 0 && shown.Stream.Watermark.Equal(march("03 10:00"))
		})
	}
}

func TestEventsAreWrittenNoFasterThanTheRate(t *testing.T) {
	const rate, events, burst = 100, 205, 5
	p, top := newEventProject(t, 2, fmt.Sprint("sum: clicks, rate: ", rate))
	p.worker()
	p.baseline("2026-03-01", clicksOf(0))
	top.awaitReaders(p, 1)
	records := make([]kafka.Record, events)
	for i := range records {
		records[i] = kafka.Record{Partition: new(int32(i % 2)), Value: []byte(eventOf(fmt.Sprint(i), 1, "02 10:00", `"clicks":1`))}
	}
	sent := time.Now()
	top.produce(records...)
	p.caughtUp()
	if took, least := time.Since(sent), (events-burst)*time.Second/rate; took < least {
		t.Errorf("%d events took %s, and the rate allows no less than %s", events, took, least)
	}
	p.reads("1", fmt.Sprintf(`{"clicks":%d}`, events))
}
