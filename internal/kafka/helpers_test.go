package kafka_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/google/go-cmp/cmp"

	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// topic is a topic of the test's own. Its name is also that of the group that reads it.
type topic struct {
	tb           testing.TB
	client       *kafka.Client
	broker, name string
}

func newClient(tb testing.TB, options kafka.Options) *kafka.Client {
	tb.Helper()
	client := kafka.New(options)
	tb.Cleanup(func() { must(tb, client.Close()) })
	return client
}

func newTopic(tb testing.TB, partitions int) topic {
	tb.Helper()
	broker := stacktest.Address(tb, localstack.Kafka)
	top := topic{tb: tb, client: newClient(tb, kafka.Options{Brokers: []string{broker}}), broker: broker, name: stacktest.Site(tb)}
	must(tb, top.client.CreateTopic(tb.Context(), top.name, partitions))
	return top
}

// fill adds n messages to a partition.
func (top topic) fill(partition int32, n int) {
	top.tb.Helper()
	records := make([]kafka.Record, n)
	for i := range records {
		records[i] = kafka.Record{Partition: &partition, Value: fmt.Appendf(nil, `{"n":%d}`, i)}
	}
	must(top.tb, top.client.Produce(top.tb.Context(), top.name, records...))
}

func (top topic) id() string {
	top.tb.Helper()
	head, err := top.client.Head(top.tb.Context(), top.name)
	must(top.tb, err)
	return head.TopicID
}

func (top topic) committed() map[int32]int64 {
	top.tb.Helper()
	offsets, err := kafkatest.Committed(top.broker, top.name, top.name)
	must(top.tb, err)
	return offsets
}

func (top topic) awaitCommitted(want map[int32]int64) {
	top.tb.Helper()
	testwait.Until(top.tb, fmt.Sprint("the commit of ", want), func() bool { return maps.Equal(top.committed(), want) })
}

func (top topic) transactional() sarama.SyncProducer {
	top.tb.Helper()
	config := sarama.NewConfig()
	config.Metadata.Retry.Max = 50
	config.Producer.Transaction.ID, config.Producer.Idempotent = top.name, true
	config.Producer.RequiredAcks, config.Producer.Return.Successes, config.Net.MaxOpenRequests = sarama.WaitForAll, true, 1
	config.Producer.Compression, config.Producer.Retry.Max = sarama.CompressionZSTD, 50
	producer, err := sarama.NewSyncProducer([]string{top.broker}, config)
	must(top.tb, err)
	top.tb.Cleanup(func() { _ = producer.Close() })
	return producer
}

// reader is a handler that notes its calls. By default it starts at the group's offset, within the extent.
type reader struct {
	start func(kafka.Claim) (int64, error)
	apply func(context.Context, kafka.Batch) error

	mu      sync.Mutex
	claims  []kafka.Claim
	batches []kafka.Batch
}

func (r *reader) Start(_ context.Context, claim kafka.Claim) (int64, error) {
	r.mu.Lock()
	r.claims = append(r.claims, claim)
	r.mu.Unlock()
	if r.start != nil {
		return r.start(claim)
	}
	return max(claim.Committed, claim.Oldest), nil
}

func (r *reader) Apply(ctx context.Context, batch kafka.Batch) error {
	if r.apply != nil {
		if err := r.apply(ctx, batch); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches = append(r.batches, batch)
	return nil
}

func (r *reader) seen() ([]kafka.Claim, []kafka.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.claims), slices.Clone(r.batches)
}

func (r *reader) messages() []kafka.Message {
	_, batches := r.seen()
	var all []kafka.Message
	for _, batch := range batches {
		all = append(all, batch.Messages...)
	}
	return all
}

// join consumes in the background. The result leaves the group, and expects no error.
func (top topic) join(handler kafka.Handler, maxMessages int) (leave func()) {
	ctx, cancel := context.WithCancel(top.tb.Context())
	done := make(chan error, 1)
	go func() {
		done <- top.client.Consume(ctx, kafka.Subscription{Group: top.name, Topic: top.name, MaxMessages: maxMessages}, handler)
	}()
	leave = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			top.tb.Error("Consume:", err)
		}
	})
	top.tb.Cleanup(leave)
	return leave
}

func offsets(messages []kafka.Message) []int64 {
	var all []int64
	for _, message := range messages {
		all = append(all, message.Offset)
	}
	return all
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func same[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	// Diff alone takes many seconds over a large message.
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}
