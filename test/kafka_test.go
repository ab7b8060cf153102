package test

import (
	"testing"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
)

// A topic is a Kafka topic of the test's own.
type topic struct {
	t            *testing.T
	client       *kafka.Client
	broker, name string
}

// newTopic makes a topic, and gives the project a connection to its broker from the next configure on.
func (p *project) newTopic(partitions int) *topic {
	p.t.Helper()
	p.kafka = stacktest.Address(p.t, localstack.Kafka)
	top := &topic{t: p.t, client: kafka.New(kafka.Options{Brokers: []string{p.kafka}}), broker: p.kafka, name: stacktest.Site(p.t)}
	p.t.Cleanup(func() { must(p.t, top.client.Close()) })
	must(p.t, top.client.CreateTopic(p.t.Context(), top.name, partitions))
	return top
}

func (top *topic) produce(records ...kafka.Record) {
	top.t.Helper()
	must(top.t, top.client.Produce(top.t.Context(), top.name, records...))
}

// send writes messages to the first partition. An empty one is a null value.
func (top *topic) send(messages ...string) {
	top.t.Helper()
	top.sendAt(time.Time{}, messages...)
}

// sendAt is send with a Kafka timestamp other than now.
func (top *topic) sendAt(arrival time.Time, messages ...string) {
	top.t.Helper()
	records := make([]kafka.Record, len(messages))
	for i, message := range messages {
		records[i] = kafka.Record{Partition: new(int32), Time: arrival}
		if message != "" {
			records[i].Value = []byte(message)
		}
	}
	top.produce(records...)
}

// expire removes the first partition's messages before an offset, as retention would.
func (top *topic) expire(before int64) {
	top.t.Helper()
	must(top.t, kafkatest.DeleteRecords(top.broker, top.name, 0, before))
}

// group names the consumer group of the project's pipeline.
func (p *project) group() string { return "feeder/" + p.site + "/" + p.name }

// committed returns the offsets that Kafka holds for the project's pipeline, by partition.
func (top *topic) committed(p *project) map[int32]int64 {
	top.t.Helper()
	offsets, err := kafkatest.Committed(top.broker, p.group(), top.name)
	must(top.t, err)
	return offsets
}

// awaitReaders waits until the project's group has so many members, each with a partition.
func (top *topic) awaitReaders(p *project, n int) {
	top.t.Helper()
	testwait.Until(top.t, "the group has shared out its partitions", func() bool {
		members, err := kafkatest.Members(top.broker, p.group())
		for _, member := range members {
			if len(member.Partitions) == 0 {
				return false
			}
		}
		return err == nil && len(members) == n
	})
}
