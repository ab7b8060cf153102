package realtime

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
	"feeder/test/e2e"
)

// dumpEvents saves the keys under a prefix of the pipeline's events. What it returns takes them back to that moment.
func dumpEvents(p *e2e.Project, prefix string) (restore func()) {
	p.T.Helper()
	ctx, client, dumps := p.T.Context(), p.Redis(), map[string]string{}
	prefix = "features:users:events:" + prefix
	for _, key := range p.Keys(prefix) {
		dump, err := client.Dump(ctx, key).Result()
		e2e.Must(p.T, err)
		dumps[key] = dump
	}
	return func() {
		p.T.Helper()
		keys := p.Keys(prefix)
		_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.Del(ctx, keys...)
			for key, dump := range dumps {
				pipe.RestoreReplace(ctx, key, 0, dump)
			}
			return nil
		})
		e2e.Must(p.T, err)
	}
}

func awaitValue(p *e2e.Project, key, want string) {
	p.T.Helper()
	testwait.Until(p.T, "the value of "+key+" is "+want, func() bool { return string(p.Get(key).Value) == want })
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
	p := e2e.NewProject(t, e2e.FromLake)
	top := p.NewTopic(1)
	p.Configure(e2e.FromLake + "realtime: {source: {kafka: " + top.Name + "}, time: at, sum: clicks}")
	server := &e2e.Project{T: t, Kind: p.Kind, Name: p.Name, Dir: t.TempDir(), Site: p.Site, Target: p.Target, Kafka: p.Kafka, Others: "serving: {publish_token: " + e2e.PublishToken + "}"}
	server.Configure(p.Pipeline)
	config, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(t, err)
	online := fmt.Sprintf("{kind: feature_server, url: %q, token: %s}", server.Serve(), e2e.PublishToken)
	p.Write("feeder.yaml", strings.Replace(string(config), "redis://"+p.Target, online, 1))
	worker, _ := p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(0))
	top.Send(clickMessages(300)...)
	p.CaughtUp()

	// The shards go back without the progress, then the progress alone, and then both.
	sent := 300
	for _, prefix := range []string{"{", "progress", ""} {
		restore := dumpEvents(p, prefix)
		top.Send(clickMessages(10)...)
		sent += 10
		p.CaughtUp()
		restore()
		awaitValue(p, "1", fmt.Sprintf(`{"clicks":%d}`, sent))
		p.CaughtUp()
	}
	e2e.Equal(t, "totals", p.CaughtUp().Totals, receipt.Counts{Read: 350, Written: 350})

	// The shards go back while no worker runs.
	restore := dumpEvents(p, "{")
	top.Send(clickMessages(10)...)
	p.CaughtUp()
	e2e.Must(t, worker.Signal(syscall.SIGTERM))
	top.AwaitReaders(p, 0)
	restore()
	p.Reads("1", `{"clicks":330}`)
	p.Worker()
	awaitValue(p, "1", `{"clicks":340}`)
}

func TestPartitionsThatAStoreLosesAreReadAgain(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"realtime: {source: {file: events/t=*}, time: at, sum: clicks}")
	p.Worker()
	window := func(minute string, clicks int) {
		p.Write("events/t=20260302"+minute+"/part.csv", fmt.Sprintf("id,at,clicks\n1,2026-03-02T00:00:00Z,%d\n", clicks))
		p.Write("events/t=20260302"+minute+"/_SUCCESS", "")
	}
	applies := func(partitions int, value string) {
		t.Helper()
		e2e.Equal(t, "partitions", p.Do(0, "run").Events.Partitions, partitions)
		p.Reads("1", value)
	}
	window("0000", 1)
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	restore := dumpEvents(p, "{")
	window("0005", 20)
	applies(1, `{"clicks":121}`)

	restore()
	p.Reads("1", `{"clicks":101}`)
	applies(1, `{"clicks":121}`)
	restore = dumpEvents(p, "folders")
	window("0010", 300)
	applies(1, `{"clicks":421}`)
	restore()
	applies(1, `{"clicks":421}`)
	applies(0, `{"clicks":421}`)
}

func TestOffsetsThatWereStoredWithoutMarksAreKept(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	worker, _ := p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	top.Send(e2e.EventOf("a", 1, "02 10:00", `"clicks":1`), e2e.EventOf("b", 1, "02 10:00", `"clicks":2`))
	testwait.Until(t, "the offset is committed", func() bool { return top.Committed(p)[0] == 2 })
	e2e.Must(t, worker.Signal(syscall.SIGTERM))
	top.AwaitReaders(p, 0)

	// This is all that the first release stored of a partition. Kafka has dropped the messages, so they cannot be read again.
	e2e.Must(t, p.Redis().Del(t.Context(), p.Keys("features:users:events:*:trails")...).Err())
	e2e.Must(t, p.Redis().HSet(t.Context(), p.Keys("features:users:events:progress")[0], top.Name+"/0", `{"offset":2,"columns":["sum clicks from clicks"]}`).Err())
	top.Expire(2)
	top.Send(e2e.EventOf("c", 1, "02 10:00", `"clicks":4`))
	p.Worker()
	e2e.Equal(t, "totals", p.CaughtUp().Totals, receipt.Counts{Read: 3, Written: 3})
	p.Reads("1", `{"clicks":107}`)
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestNewEventsDoNotWaitWhileANewColumnIsFilledIn(t *testing.T) {
	// At this rate, reading them all again takes longer than a test waits.
	const events, settings = 5000, "sum: [clicks, likes], rate: 20"
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	worker, _ := p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(0))
	messages := make([]string, events)
	for i := range messages {
		messages[i] = e2e.EventOf(fmt.Sprint(i), 1, "02 10:00", `"clicks":1,"likes":1`)
	}
	top.Send(messages...)
	testwait.Until(t, "the offset is committed", func() bool { return top.Committed(p)[0] == events })
	e2e.Must(t, worker.Signal(syscall.SIGTERM))
	top.AwaitReaders(p, 0)

	p.Configure(e2e.WithEvents(top, settings))
	p.Worker()
	e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Published)
	testwait.Until(t, "the column is being filled in", func() bool { return gjson.GetBytes(p.Get("1").Value, "likes").Int() > 0 })
	top.Send(e2e.EventOf("new", 2, "02 11:00", `"clicks":1,"likes":1`))
	awaitValue(p, "2", `{"clicks":1,"likes":1}`)
	s := p.Status().Stream
	e2e.Equal(t, "older events are still waiting", s.Waiting > 0, true)
	e2e.Equal(t, "the watermark", s.Watermark, e2e.March("02 10:00"))
}
