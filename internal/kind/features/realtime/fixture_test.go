package realtime

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/config"
	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kafka/message"
	"feeder/internal/kind/features"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// clock returns a time of the day that begins at the baseline's cut.
func clock(at string) time.Time {
	t, err := time.Parse(time.DateTime, "2026-03-02 "+at+":00")
	if err != nil {
		panic(err)
	}
	return t
}

// A fixture is a topic of one partition, and a live baseline in which user 1 has an n of 100. No consumer runs: the test applies messages.
type fixture struct {
	storetest.Fixture
	consumer Consumer
	sent     int64
	applied  int64
}

func newFixture(t *testing.T, settings string) *fixture {
	t.Helper()
	site := stacktest.Site(t)
	client := redis.NewClient(&redis.Options{Addr: stacktest.Address(t, localstack.Redis)})
	broker := kafka.New(kafka.Options{Brokers: []string{stacktest.Address(t, localstack.Kafka)}})
	t.Cleanup(func() { _, _ = client.Close(), broker.Close() })
	f := &fixture{Fixture: storetest.Fixture{T: t, Store: featurestore.New(redisclient.Wrap(client), site, spec.Features, "users")}}
	f.Must(broker.CreateTopic(t.Context(), site, 1))

	text := "connections: local\npipelines:\n  users: {kind: features, source: {file: lake/dt=*}, key: user, " +
		"realtime: {source: {kafka: " + site + "}, " + settings + "}}"
	cfg, err := config.Parse("feeder.yaml", []byte(text), nil)
	f.Must(err)
	p, err := cfg.Pipeline("users")
	f.Must(err)
	f.consumer.Writer, err = NewWriter(p, f.Store, ledger.New(redisclient.Wrap(client), site, "users").Realtime())
	f.Must(err)
	f.consumer.Topic = &consumer.Topic{Name: site, Client: broker, Decoder: message.NewDecoder(message.Registry{}, "")}

	v, cut := f.Candidate("v1", 1), clock("00:00")
	v.Realtime = &catalog.Boundary{Served: p.Realtime.Served(), Reading: p.Reading(), Cut: cut, Arrived: cut}
	f.Must(f.BeginBatchUpdate(t.Context(), v))
	f.Must(f.Write(v.ID, record.Row{Key: "1", Values: []record.Value{record.IntValue(100)}}))
	f.Must(f.Seal(t.Context(), v.ID))
	f.Must(f.Record(t.Context(), v.ID, v.Turn, catalog.Review{Covers: cut}))
	f.Must(f.CommitBatchUpdate(t.Context(), catalog.Commit{Version: v.ID, Turn: v.Turn}))
	f.Must(f.Settle(t.Context(), v.ID, 1))
	return f
}

// send writes messages with one key, or with none, each a second after the last.
func (f *fixture) send(key string, values ...string) {
	f.T.Helper()
	var records []kafka.Record
	for _, value := range values {
		r := kafka.Record{Value: []byte(value), Time: clock("13:00").Add(time.Duration(f.sent) * time.Second)}
		if key != "" {
			r.Key = []byte(key)
		}
		records = append(records, r)
		f.sent++
	}
	f.Must(f.consumer.Topic.Client.Produce(f.T.Context(), f.consumer.Topic.Name, records...))
}

// apply applies the messages at the given offsets, as one batch.
func (f *fixture) apply(offsets ...int64) {
	f.T.Helper()
	ctx, topic := f.T.Context(), f.consumer.Topic
	all, err := topic.Client.Peek(ctx, topic.Name, 0, 0, int(f.sent))
	f.Must(err)
	var messages []kafka.Message
	for _, offset := range offsets {
		messages, f.applied = append(messages, all[offset]), max(f.applied, offset+1)
	}
	p, err := f.consumer.currentPlan(ctx)
	f.Must(err)
	_, err = f.consumer.applyMessages(ctx, p, p.views, new(features.Trail), 0, messages)
	f.Must(err)
}

func (f *fixture) replay() {
	f.T.Helper()
	_, err := f.consumer.Replay(f.T.Context(), func(int) {})
	f.Must(err)
}

// wants applies what is waiting. It then checks user 1, and that there is one dead letter for each reason, oldest first.
func (f *fixture) wants(entity string, reasons ...string) {
	f.T.Helper()
	var waiting []int64
	for offset := f.applied; offset < f.sent; offset++ {
		waiting = append(waiting, offset)
	}
	f.apply(waiting...)
	read, err := features.Get(f.T.Context(), f.Store, []string{"1"})
	f.Must(err)
	if got := string(read.Schema.AppendJSON(nil, read.Entities[0].Values)); got != entity {
		f.T.Errorf("got %s, want %s", got, entity)
	}
	letters, err := f.consumer.Ledger.StreamLetters(f.T.Context(), 0, 100)
	f.Must(err)
	if len(letters) != len(reasons) {
		f.T.Fatalf("got the dead letters %v, want %q", letters, reasons)
	}
	for i, letter := range letters {
		if !strings.Contains(letter.Reason, reasons[i]) {
			f.T.Errorf("got the dead letter %q, want %q", letter.Reason, reasons[i])
		}
	}
}
