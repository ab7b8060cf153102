package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

// dumpEvents saves the keys under a prefix of the pipeline's events. What it returns takes them back to that moment.
func (p *project) dumpEvents(prefix string) (restore func()) {
	p.t.Helper()
	ctx, client, dumps := p.t.Context(), p.redis(), map[string]string{}
	prefix = "features:users:events:" + prefix
	for _, key := range p.keys(prefix) {
		dump, err := client.Dump(ctx, key).Result()
		must(p.t, err)
		dumps[key] = dump
	}
	return func() {
		p.t.Helper()
		keys := p.keys(prefix)
		_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.Del(ctx, keys...)
			for key, dump := range dumps {
				pipe.RestoreReplace(ctx, key, 0, dump)
			}
			return nil
		})
		must(p.t, err)
	}
}

func (p *project) awaitValue(key, want string) {
	p.t.Helper()
	testwait.Until(p.t, "the value of "+key+" is "+want, func() bool { return string(p.get(key).Value) == want })
}

// clickMessages returns clicks of user 1 that have no id.
func clickMessages(n int) []string {
	messages := make([]string, n)
	for i := range messages {
		messages[i] = `{"id":1,"at":"2026-03-02T10:00:00Z","clicks":1}`
	}
	return messages
}

func TestEventsThatAStoreLosesAreReadAgainWhileTheTopicIsQuiet(t *testing.T) {
	p := newProject(t, fromLake)
	top := p.newTopic(1)
	p.configure(fromLake + "realtime: {source: {kafka: " + top.name + "}, time: at, sum: clicks}")
	server := &project{t: t, kind: p.kind, name: p.name, dir: t.TempDir(), site: p.site, target: p.target, kafka: p.kafka, others: "serving: {publish_token: " + publishToken + "}"}
	server.configure(p.pipeline)
	config, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(t, err)
	online := fmt.Sprintf("{kind: feature_server, url: %q, token: %s}", server.serve(), publishToken)
	p.write("feeder.yaml", strings.Replace(string(config), "redis://"+p.target, online, 1))
	worker, _ := p.worker()
	p.baseline("2026-03-01", clicksOf(0))
	top.send(clickMessages(300)...)
	p.caughtUp()

	// The shards go back without the progress, then the progress alone, and then both.
	sent := 300
	for _, prefix := range []string{"{", "progress", ""} {
		restore := p.dumpEvents(prefix)
		top.send(clickMessages(10)...)
		sent += 10
		p.caughtUp()
		restore()
		p.awaitValue("1", fmt.Sprintf(`{"clicks":%d}`, sent))
		p.caughtUp()
	}
	equal(t, "totals", p.caughtUp().Totals, receipt.Counts{Read: 350, Written: 350})

	// The shards go back while no worker runs.
	restore := p.dumpEvents("{")
	top.send(clickMessages(10)...)
	p.caughtUp()
	must(t, worker.Signal(syscall.SIGTERM))
	top.awaitReaders(p, 0)
	restore()
	p.reads("1", `{"clicks":330}`)
	p.worker()
	p.awaitValue("1", `{"clicks":340}`)
}

func TestPartitionsThatAStoreLosesAreReadAgain(t *testing.T) {
	p := newProject(t, fromLake+"realtime: {source: {file: events/t=*}, time: at, sum: clicks}")
	p.worker()
	window := func(minute string, clicks int) {
		p.write("events/t=20260302"+minute+"/part.csv", fmt.Sprintf("id,at,clicks\n1,2026-03-02T00:00:00Z,%d\n", clicks))
		p.write("events/t=20260302"+minute+"/_SUCCESS", "")
	}
	applies := func(partitions int, value string) {
		t.Helper()
		equal(t, "partitions", p.do(0, "run").Events.Partitions, partitions)
		p.reads("1", value)
	}
	window("0000", 1)
	p.baseline("2026-03-01", clicksOf(100))
	restore := p.dumpEvents("{")
	window("0005", 20)
	applies(1, `{"clicks":121}`)

	restore()
	p.reads("1", `{"clicks":101}`)
	applies(1, `{"clicks":121}`)
	restore = p.dumpEvents("folders")
	window("0010", 300)
	applies(1, `{"clicks":421}`)
	restore()
	applies(1, `{"clicks":421}`)
	applies(0, `{"clicks":421}`)
}

func TestOffsetsThatWereStoredWithoutMarksAreKept(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	worker, _ := p.worker()
	p.baseline("2026-03-01", clicksOf(100))
	top.send(eventOf("a", 1, "02 10:00", `"clicks":1`), eventOf("b", 1, "02 10:00", `"clicks":2`))
	testwait.Until(t, "the offset is committed", func() bool { return top.committed(p)[0] == 2 })
	must(t, worker.Signal(syscall.SIGTERM))
	top.awaitReaders(p, 0)

	// This is all that the first release stored of a partition. Kafka has dropped the messages, so they cannot be read again.
	must(t, p.redis().Del(t.Context(), p.keys("features:users:events:*:trails")...).Err())
	must(t, p.redis().HSet(t.Context(), p.keys("features:users:events:progress")[0], top.name+"/0", `{"offset":2,"columns":["sum clicks from clicks"]}`).Err())
	top.expire(2)
	top.send(eventOf("c", 1, "02 10:00", `"clicks":4`))
	p.worker()
	equal(t, "totals", p.caughtUp().Totals, receipt.Counts{Read: 3, Written: 3})
	p.reads("1", `{"clicks":107}`)
	equal(t, "alerts", p.alerts(), "")
}

func TestNewEventsDoNotWaitWhileANewColumnIsFilledIn(t *testing.T) {
	// At this rate, reading them all again takes longer than a test waits.
	const events, settings = 5000, "sum: [clicks, likes], rate: 20"
	p, top := newEventProject(t, 1, "sum: clicks")
	worker, _ := p.worker()
	p.baseline("2026-03-01", clicksOf(0))
	messages := make([]string, events)
	for i := range messages {
		messages[i] = eventOf(fmt.Sprint(i), 1, "02 10:00", `"clicks":1,"likes":1`)
	}
	top.send(messages...)
	testwait.Until(t, "the offset is committed", func() bool { return top.committed(p)[0] == events })
	must(t, worker.Signal(syscall.SIGTERM))
	top.awaitReaders(p, 0)

	p.configure(withEvents(top, settings))
	p.worker()
	equal(t, "outcome", p.do(0, "run").Outcome, receipt.Published)
	testwait.Until(t, "the column is being filled in", func() bool { return gjson.GetBytes(p.get("1").Value, "likes").Int() > 0 })
	top.send(eventOf("new", 2, "02 11:00", `"clicks":1,"likes":1`))
	p.awaitValue("2", `{"clicks":1,"likes":1}`)
	s := p.status().Stream
	equal(t, "older events are still waiting", s.Waiting > 0, true)
	equal(t, "the watermark", s.Watermark, march("02 10:00"))
}
