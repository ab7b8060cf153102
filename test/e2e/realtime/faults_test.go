package realtime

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
	"feeder/test/e2e"
	"feeder/workflows"
)

func TestWorkerKilledBetweenWriteAndCommitCountsEachEventOnce(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks, latest: genre")
	x := p.ThroughProxy()
	p.Baseline("2026-03-01", "id,clicks,genre\n1,100,v0\n")
	click := e2e.EventOf("click", 1, "02 10:00", `"clicks":1`)
	top.Send(e2e.EventOf("a", 1, "02 10:01", `"genre":"v1"`), "", `{"id":1,`, e2e.EventOf("c", 1, "02 10:03", `"genre":"v3"`), click)

	d, wait := e2e.NewDam(t)
	x.Inject(func(command []string) ([]string, bool) {
		if command[0] == "hset" && strings.Contains(command[len(command)-1], `"offset":5`) {
			wait()
		}
		return command, false
	})
	worker, _ := p.Worker()
	testwait.Until(t, "the worker is about to store its offset", d.Reached.Load)
	e2e.Must(t, worker.Kill())
	x.Heal()
	p.Reads("1", `{"clicks":101,"genre":"v3"}`)
	e2e.Equal(t, "messages committed", top.Committed(p)[0], 0)
	e2e.Equal(t, "messages waiting", p.Status().Stream.Waiting, 5)

	top.Send(click, e2e.EventOf("b", 1, "02 10:02", `"genre":"v2"`), e2e.EventOf("d", 1, "02 10:04", `"genre":null,"clicks":0`))
	p.Worker()
	s := p.CaughtUp()
	p.Reads("1", `{"clicks":101,"genre":"v3"}`)
	e2e.Equal(t, "deliveries", [3]int64{s.Totals.Read, s.Totals.Written, s.Totals.Filtered}, [3]int64{13, 3, 3})
	setAside(p, "/0 offset 2")
	testwait.Until(t, "the offset is committed", func() bool { return top.Committed(p)[0] == 8 })
}

func TestCorrectionIsServedAndAnEventFrom2099FreezesNothing(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks, latest: genre")
	worker := p.StartWorker()
	p.Baseline("2026-03-01", "id,clicks,genre\n1,5,none\n")
	top.Send(`{"event":"a","id":1,"at":"2099-01-01T00:00:00Z","clicks":1000,"genre":"future"}`, "not JSON",
		e2e.EventOf("b", 1, "02 10:00", `"clicks":1,"genre":"drama"`),
		`{"event":"c","id":1,"at":"02/03/2026 10:30","time":"2026-03-02T10:30:00Z","clicks":10}`)
	e2e.Equal(t, "the watermark", p.CaughtUp().Watermark, e2e.March("02 10:00"))
	p.Reads("1", `{"clicks":6,"genre":"drama"}`)
	p.Baseline("2026-03-01", "id,clicks,genre\n1,7,none\n")
	p.Reads("1", `{"clicks":8,"genre":"drama"}`)
	setAside(p, `offset 0: at "2099-01-01T00:00:00Z" is in the future`, "offset 1", "offset 3: at")

	worker.Interrupt()
	worker.Wait(0)
	p.HasWorker = false
	p.Configure(strings.Replace(p.Pipeline, "time: at", "time: time", 1))
	for _, want := range []receipt.Counts{{Read: 3, Written: 1, DeadLettered: 2}, {Read: 2, DeadLettered: 2}} {
		e2e.Equal(t, "a replay", p.Do(0, "dlq replay").Events.Counts, want)
	}
	// The version with the new time field has yet to get the other events, and says so.
	e2e.Equal(t, "the watermark", watermark(p), time.Time{})
	p.Worker()
	awaitValue(p, "1", `{"clicks":18,"genre":"drama"}`)
	p.CaughtUp()
	setAside(p, "offset 0", "offset 1")
	p.Feeder(0, "dlq", "drop", "users")
	setAside(p)
}

func TestEventsAreReadAgainForANewColumnAndAfterRedisIsWiped(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	top.SendAt(e2e.March("02 10:00"), e2e.EventOf("a", 1, "02 10:00", `"clicks":5,"spend":1.5`))
	top.SendAt(e2e.March("03 10:00"), e2e.EventOf("b", 1, "03 10:00", `"clicks":3,"spend":0.25`), e2e.EventOf("c", 1, "03 10:00", `"spend":2`))
	p.CaughtUp()
	p.Reads("1", `{"clicks":108}`)

	// The first worker keeps its old config: what it writes follows the versions.
	p.Configure(e2e.WithEvents(top, "sum: [clicks, spend], columns: {spend: float}"))
	p.HasWorker = false
	e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Published)
	testwait.Until(t, "the new column is filled in", func() bool { return !strings.HasSuffix(string(p.Get("1").Value), `"spend":0}`) })
	p.CaughtUp()
	p.Reads("1", `{"clicks":108,"spend":3.75}`)

	testwait.Until(t, "the offset is committed", func() bool { return top.Committed(p)[0] == 3 })
	e2e.Must(t, p.Redis().Del(t.Context(), p.Keys("")...).Err())
	top.SendAt(e2e.March("03 11:00"), e2e.EventOf("d", 1, "03 11:00", `"clicks":1`))
	p.Baseline("2026-03-02", e2e.ClicksOf(105))
	p.CaughtUp()
	p.Reads("1", `{"clicks":109,"spend":2.25}`)
}

func TestTwoSitesOnOneTopicEachGetEverythingAndNeitherHidesAGap(t *testing.T) {
	strict, top := e2e.NewEventProject(t, 3, "sum: clicks")
	lenient := e2e.AnotherProject(t, spec.Features, localstack.Redis, e2e.FromLake)
	lenient.Kafka = strict.Kafka
	lenient.Configure(e2e.WithEvents(top, "sum: clicks, on_gap: skip"))
	sites := []*e2e.Project{strict, lenient}
	top.SendAt(e2e.March("02 10:00"), e2e.EventOf("lost", 1, "02 10:00", `"clicks":4`))
	top.SendAt(e2e.March("02 11:00"), e2e.EventOf("kept", 1, "02 11:00", `"clicks":1`))
	top.Expire(1)
	for _, p := range sites {
		p.Baseline("2026-03-01", e2e.ClicksOf(100))
		e2e.Equal(t, "alerts while no worker runs", p.Alerts(), "consumer_lag")
		e2e.Equal(t, "the oldest waiting", p.Status().Stream.Oldest, e2e.March("02 11:00"))
		p.Worker()
	}
	testwait.Until(t, "the gap stops the stream", func() bool { return strings.Contains(strict.Alerts(), "stream") })
	e2e.Contains(t, strict.Feeder(0, "status", "users"), "only from offset 1", "on_gap: skip")
	strict.Reads("1", `{"clicks":100}`)
	lenient.CaughtUp()
	lenient.Reads("1", `{"clicks":101}`)
	e2e.Equal(t, "alerts", lenient.Alerts(), "gap")

	records := make([]kafka.Record, 90)
	for i := range records {
		records[i] = kafka.Record{Partition: new(int32(i % 3)), Value: []byte(e2e.EventOf(fmt.Sprint(i), 1, "03 10:00", `"clicks":1`))}
	}
	top.Produce(records...)
	for _, p := range sites {
		p.Baseline("2026-03-02", e2e.ClicksOf(105))
	}
	for _, p := range sites {
		p.CaughtUp()
		p.Reads("1", `{"clicks":195}`)
	}
	// Nothing says when the lost events happened, only that it was before the gap was found.
	e2e.Equal(t, "alerts under a baseline from before then", lenient.Alerts(), "gap")
	lenient.Baseline(time.Now().UTC().Format(time.DateOnly), e2e.ClicksOf(195))
	c := lenient.Temporal()
	for _, p := range sites {
		testwait.Until(t, "the alerts are over", func() bool { return p.Alerts() == "" })
		e2e.Must(t, c.SignalWorkflow(t.Context(), p.Site+"/users/stream", "", workflows.LookSignal, nil))
		testwait.Until(t, "the workflow shows that the stream has caught up", func() bool {
			var shown workflows.StreamStatus
			answer, err := c.QueryWorkflow(t.Context(), p.Site+"/users/stream", "", "status")
			e2e.Must(t, err)
			e2e.Must(t, answer.Get(&shown))
			return shown.Stream != nil && shown.Stream.Waiting == 0 && shown.Stream.Watermark.Equal(e2e.March("03 10:00"))
		})
	}
}

func TestEventsAreWrittenNoFasterThanTheRate(t *testing.T) {
	const rate, events, burst = 100, 205, 5
	p, top := e2e.NewEventProject(t, 2, fmt.Sprint("sum: clicks, rate: ", rate))
	p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(0))
	top.AwaitReaders(p, 1)
	records := make([]kafka.Record, events)
	for i := range records {
		records[i] = kafka.Record{Partition: new(int32(i % 2)), Value: []byte(e2e.EventOf(fmt.Sprint(i), 1, "02 10:00", `"clicks":1`))}
	}
	sent := time.Now()
	top.Produce(records...)
	p.CaughtUp()
	if took, least := time.Since(sent), (events-burst)*time.Second/rate; took < least {
		t.Errorf("%d events took %s, and the rate allows no less than %s", events, took, least)
	}
	p.Reads("1", fmt.Sprintf(`{"clicks":%d}`, events))
}
