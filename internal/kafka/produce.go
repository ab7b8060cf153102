package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v5"
)

// Record is a message to write.
type Record struct {
	// Value is nil for a tombstone.
	Key, Value []byte
	// Partition, if nil, goes by the key as Java's producer does, or by chance without one.
	Partition *int32
	// Time, if zero, is now.
	Time time.Time
}

// CreateTopic makes a topic, unless it exists, and waits until it can be used.
// The topic keeps its messages for ever, so that old timestamps can be replayed.
func (c *Client) CreateTopic(ctx context.Context, topic string, partitions int) error {
	_, err := call(ctx, c, topic, func(client sarama.Client) (struct{}, error) {
		// The admin is not closed, as that would close the client.
		admin, err := sarama.NewClusterAdminFromClient(client)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, admin.CreateTopic(topic, &sarama.TopicDetail{
			NumPartitions: int32(partitions), ReplicationFactor: -1, ConfigEntries: map[string]*string{"retention.ms": new("-1")},
		}, false)
	})
	if err != nil && !errors.Is(err, sarama.ErrTopicAlreadyExists) {
		return err
	}
	_, err = backoff.Retry(ctx, func() ([]Extent, error) { return c.Extents(ctx, topic) },
		backoff.WithBackOff(backoff.NewConstantBackOff(retryBackoff/4)), backoff.WithMaxElapsedTime(requestTimeout))
	return err
}

// Produce writes records, in order within each partition, and returns once all replicas in sync have them.
// After an error, any of them may have been written. Many records in one call are much faster than many calls.
func (c *Client) Produce(ctx context.Context, topic string, records ...Record) error {
	messages := make([]*sarama.ProducerMessage, len(records))
	for i, record := range records {
		message := &sarama.ProducerMessage{Topic: topic, Timestamp: record.Time}
		if record.Key != nil {
			message.Key = sarama.ByteEncoder(record.Key)
		}
		if record.Value != nil {
			message.Value = sarama.ByteEncoder(record.Value)
		}
		if record.Partition != nil {
			message.Metadata = *record.Partition
		}
		messages[i] = message
	}
	_, err := call(ctx, c, topic, func(client sarama.Client) (struct{}, error) {
		// The producer would find a missing topic once for each record.
		if _, err := client.Partitions(topic); err != nil {
			return struct{}{}, err
		}
		producer, err := c.sharedProducer(client)
		if err == nil {
			err = producer.SendMessages(messages)
		}
		if failed, ok := errors.AsType[sarama.ProducerErrors](err); ok && len(failed) > 0 {
			err = fmt.Errorf("%d of %d records were not written: %w", len(failed), len(records), failed[0].Err)
		}
		return struct{}{}, err
	})
	return err
}

func (c *Client) sharedProducer(client sarama.Client) (_ sarama.SyncProducer, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.producer == nil {
		c.producer, err = sarama.NewSyncProducerFromClient(client)
	}
	return c.producer, err
}

// partitioner takes a partition from a message's Metadata, if it has one.
type partitioner struct{ byKey sarama.Partitioner }

func newPartitioner(topic string) sarama.Partitioner {
	return partitioner{byKey: sarama.NewMurmur2Partitioner(topic)}
}

func (p partitioner) Partition(message *sarama.ProducerMessage, partitions int32) (int32, error) {
	if chosen, ok := message.Metadata.(int32); ok {
		return chosen, nil
	}
	return p.byKey.Partition(message, partitions)
}

func (partitioner) RequiresConsistency() bool { return true }
