package kafka_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
)

func TestMessagesAreFoundByOffsetAndTime(t *testing.T) {
	t.Parallel()
	top, ctx, base := newTopic(t, 2), t.Context(), time.Date(1997, 1, 1, 0, 0, 0, 0, time.UTC)
	want := []kafka.Message{
		{Offset: 0, Time: base, Value: []byte("gone")},
		{Offset: 1, Time: base.Add(time.Second), Key: []byte("tombstone")},
		{Offset: 2, Time: base.Add(2 * time.Second), Key: []byte("empty"), Value: []byte{}},
		{Offset: 3, Time: base.Add(3 * time.Second), Value: bytes.Repeat([]byte("x"), 900_000)},
		{Offset: 4, Time: base.Add(4 * time.Second), Value: bytes.Repeat([]byte("y"), 900_000)},
	}
	for _, m := range want {
		must(t, top.client.Produce(ctx, top.name, kafka.Record{Key: m.Key, Value: m.Value, Time: m.Time, Partition: new(int32(1))}))
	}
	must(t, top.client.CreateTopic(ctx, top.name, 2))
	must(t, kafkatest.DeleteRecords(top.broker, top.name, 1, 1))

	extents, err := top.client.Extents(ctx, top.name)
	must(t, err)
	same(t, "extents", extents, []kafka.Extent{{}, {Partition: 1, Oldest: 1, End: 5}})
	for _, c := range []struct{ from, limit, first, end int }{{0, 99, 1, 5}, {2, 1, 2, 3}, {5, 9, 5, 5}, {77, 9, 5, 5}} {
		got, err := top.client.Peek(ctx, top.name, 1, int64(c.from), c.limit)
		must(t, err)
		same(t, "messages", append([]kafka.Message{}, got...), want[c.first:c.end])
	}
	for at, offset := range map[time.Time]int64{{}: 1, base.Add(2 * time.Second): 2, base.Add(2001 * time.Millisecond): 3, time.Now(): 5} {
		got, err := top.client.OffsetAt(ctx, top.name, 1, at)
		must(t, err)
		same(t, at.String(), got, offset)
	}
	if _, err := top.client.Peek(ctx, top.name, 2, 0, 1); fault.KindOf(err) != fault.Config {
		t.Errorf("a missing partition: %v", err)
	}
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 7)
	// Kafka's murmur2 of "foobar" is -790332482.
	must(t, top.client.Produce(t.Context(), top.name, kafka.Record{Key: []byte("foobar")}))
	extents, err := top.client.Extents(t.Context(), top.name)
	must(t, err)
	same(t, "messages", extents[(-790332482&0x7fffffff)%7].End, 1)
}

// everyCall returns the error of each way to use a topic.
func everyCall(ctx context.Context, client *kafka.Client, topic string) map[string]error {
	errs := map[string]error{
		"Produce": client.Produce(ctx, topic, kafka.Record{}),
		"Consume": client.Consume(ctx, kafka.Subscription{Group: topic, Topic: topic}, &reader{}),
	}
	_, errs["Peek"] = client.Peek(ctx, topic, 0, 0, 1)
	_, errs["OffsetAt"] = client.OffsetAt(ctx, topic, 0, time.Now())
	_, errs["Extents"] = client.Extents(ctx, topic)
	return errs
}

func TestMissingTopicIsAMistakeAndStaysMissing(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 1)
	for name, err := range everyCall(t.Context(), top.client, top.name+"-typo") {
		if fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), "-typo") {
			t.Errorf("%s: %v", name, err)
		}
	}
	top.fill(0, 1)
}

func TestSilentBrokerIsGivenUpWithTheContextAndClosedOneAtOnce(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	options := kafka.Options{Brokers: []string{listener.Addr().String()}}
	client := newClient(t, options)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.Extents(ctx, "a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent broker: %v", err)
	}
	ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	must(t, client.Consume(ctx, kafka.Subscription{Group: "a", Topic: "a"}, &reader{}))
	must(t, client.Close())
	for name, err := range everyCall(t.Context(), client, "a") {
		if err == nil {
			t.Errorf("%s worked after Close", name)
		}
	}

	must(t, listener.Close())
	for name, err := range everyCall(t.Context(), newClient(t, options), "a") {
		if err == nil || fault.KindOf(err) != "" || !strings.Contains(err.Error(), "no broker answers") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// A real broker makes an empty batch only at its cleaner's own pace.
func TestBatchThatCompactionEmptiedIsPassed(t *testing.T) {
	t.Parallel()
	broker := sarama.NewMockBrokerAddr(t, 1, "127.0.0.1:0")
	defer broker.Close()
	emptied, next := &sarama.FetchResponse{Version: 10}, &sarama.FetchResponse{Version: 10}
	emptied.AddRecordBatch("a", 0, nil, nil, 0, 1, false)
	batch := emptied.GetBlock("a", 0).RecordsSet[0].RecordBatch
	batch.Records, batch.LastOffsetDelta = nil, 4
	next.AddRecordBatch("a", 0, nil, sarama.StringEncoder("kept"), 5, 1, false)
	answers := mockTopic(t, broker)
	answers["FetchRequest"] = sarama.NewMockSequence(emptied, next)
	broker.SetHandlerByMap(answers)
	got, err := newClient(t, kafka.Options{Brokers: []string{broker.Addr()}}).Peek(t.Context(), "a", 0, 0, 1)
	must(t, err)
	same(t, "offsets", offsets(got), []int64{5})
}

func TestClientOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	serve := func(address string) *sarama.MockBroker {
		broker := sarama.NewMockBrokerAddr(t, 1, address)
		broker.SetHandlerByMap(mockTopic(t, broker))
		return broker
	}
	broker := serve("127.0.0.1:0")
	client := newClient(t, kafka.Options{Brokers: []string{broker.Addr()}})
	for range 2 {
		extents, err := client.Extents(t.Context(), "a")
		must(t, err)
		same(t, "extents", extents, []kafka.Extent{{End: 6}})
		broker.Close()
		if _, err := client.Extents(t.Context(), "a"); err == nil || fault.KindOf(err) != "" {
			t.Error("during the outage:", err)
		}
		broker = serve(broker.Addr())
	}
	broker.Close()
}

// mockTopic answers for a topic "a" with one partition, which ends at 6.
func mockTopic(t *testing.T, broker *sarama.MockBroker) map[string]sarama.MockResponse {
	t.Helper()
	return map[string]sarama.MockResponse{
		"ApiVersionsRequest": sarama.NewMockApiVersionsResponse(t).SetApiKeys([]sarama.ApiVersionsResponseKey{
			{ApiKey: 1, MaxVersion: 10}, {ApiKey: 2, MaxVersion: 5}, {ApiKey: 3, MaxVersion: 9},
		}),
		"MetadataRequest": sarama.NewMockMetadataResponse(t).SetBroker(broker.Addr(), 1).SetLeader("a", 0, 1),
		"OffsetRequest":   sarama.NewMockOffsetResponse(t).SetOffset("a", 0, sarama.OffsetOldest, 0).SetOffset("a", 0, sarama.OffsetNewest, 6),
	}
}
