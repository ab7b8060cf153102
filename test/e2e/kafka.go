package e2e

import (
	"testing"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
)

// A Topic is a Kafka topic of the test's own.
type Topic struct {
	t            *testing.T
	Client       *kafka.Client
	Broker, Name string
}

// NewTopic makes a topic, and gives the project a connection to its broker from the next configure on.
func (p *Project) NewTopic(partitions int) *Topic {
	p.T.Helper()
	p.Kafka = stacktest.Address(p.T, localstack.Kafka)
	top := &Topic{t: p.T, Client: kafka.New(kafka.Options{Brokers: []string{p.Kafka}}), Broker: p.Kafka, Name: stacktest.Site(p.T)}
	p.T.Cleanup(func() { Must(p.T, top.Client.Close()) })
	Must(p.T, top.Client.CreateTopic(p.T.Context(), top.Name, partitions))
	return top
}

func (top *Topic) Produce(records ...kafka.Record) {
	top.t.Helper()
	Must(top.t, top.Client.Produce(top.t.Context(), top.Name, records...))
}

// Send writes messages to the first partition. An empty one is a null value.
func (top *Topic) Send(messages ...string) {
	top.t.Helper()
	top.SendAt(time.Time{}, messages...)
}

// SendAt is send with a Kafka timestamp other than now.
func (top *Topic) SendAt(arrival time.Time, messages ...string) {
	top.t.Helper()
	records := make([]kafka.Record, len(messages))
	for i, message := range messages {
		records[i] = kafka.Record{Partition: new(int32), Time: arrival}
		if message != "" {
			records[i].Value = []byte(message)
		}
	}
	top.Produce(records...)
}

// Expire removes the first partition's messages before an offset, as retention would.
func (top *Topic) Expire(before int64) {
	top.t.Helper()
	Must(top.t, kafkatest.DeleteRecords(top.Broker, top.Name, 0, before))
}

// group names the consumer group of the project's pipeline.
func (p *Project) group() string { return "feeder/" + p.Site + "/" + p.Name }

// Committed returns the offsets that Kafka holds for the project's pipeline, by partition.
func (top *Topic) Committed(p *Project) map[int32]int64 {
	top.t.Helper()
	offsets, err := kafkatest.Committed(top.Broker, p.group(), top.Name)
	Must(top.t, err)
	return offsets
}

// AwaitReaders waits until the project's group has so many members, each with a partition.
func (top *Topic) AwaitReaders(p *Project, n int) {
	top.t.Helper()
	testwait.Until(top.t, "the group has shared out its partitions", func() bool {
		members, err := kafkatest.Members(top.Broker, p.group())
		for _, member := range members {
			if len(member.Partitions) == 0 {
				return false
			}
		}
		return err == nil && len(members) == n
	})
}
