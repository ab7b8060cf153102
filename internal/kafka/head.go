package kafka

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

// Head is how far a topic has been written.
type Head struct {
	// TopicID tells a topic from a deleted one of the same name. It is empty before Kafka 2.8.
	TopicID string
	// Ends has each partition's offset after its last message, even if that is in or behind an open transaction.
	Ends map[int32]int64
}

// Head covers every message that Kafka had acknowledged to a producer with acks=all before the call.
func (c *Client) Head(ctx context.Context, topic string) (Head, error) {
	return call(ctx, c, topic, func(client sarama.Client) (head Head, err error) {
		partitions, err := freshPartitions(client, topic)
		if err != nil {
			return head, err
		}
		if head.Ends, err = listOffsets(ctx, client, topic, sarama.ReadUncommitted, sarama.OffsetNewest, partitions...); err != nil {
			return head, err
		}
		head.TopicID, err = topicID(ctx, client, topic, 0)
		return head, err
	})
}

// topicID asks the leader of a partition.
func topicID(ctx context.Context, client sarama.Client, topic string, partition int32) (string, error) {
	return persist(ctx, client, topic, func() (string, error) {
		leader, err := client.Leader(topic, partition)
		if err != nil {
			return "", err
		}
		return askTopicID(leader, client.Config().Version, topic)
	})
}

func askTopicID(broker *sarama.Broker, version sarama.KafkaVersion, topic string) (string, error) {
	response, err := broker.GetMetadata(sarama.NewMetadataRequest(version, []string{topic}))
	switch {
	case err != nil:
		_ = broker.Close()
		return "", err
	case len(response.Topics) != 1:
		return "", sarama.ErrIncompleteResponse
	case response.Topics[0].Err != sarama.ErrNoError:
		return "", response.Topics[0].Err
	case response.Topics[0].Uuid == sarama.Uuid{}:
		return "", nil
	}
	return response.Topics[0].Uuid.String(), nil
}

// Uncommitted counts the offsets that lie beyond the partitions' End, in or behind an open transaction.
// It also returns the time of the oldest message among them.
func (c *Client) Uncommitted(ctx context.Context, topic string) (offsets int64, oldest time.Time, _ error) {
	type waiting struct {
		offsets int64
		oldest  time.Time
	}
	found, err := call(ctx, c, topic, func(client sarama.Client) (w waiting, _ error) {
		partitions, err := client.Partitions(topic)
		if err != nil {
			return w, err
		}
		// In this order, a message that arrives in between is not taken for an open transaction.
		written, err := listOffsets(ctx, client, topic, sarama.ReadUncommitted, sarama.OffsetNewest, partitions...)
		if err != nil {
			return w, err
		}
		readable, err := extents(ctx, client, topic, partitions...)
		for _, extent := range readable {
			request := fetchRequest{
				topic: topic, partition: extent.Partition, from: extent.End, bytes: minFetchBytes, isolation: sarama.ReadUncommitted,
			}
			first, err := c.peek(ctx, client, request, written[extent.Partition], 1)
			if err != nil {
				return w, err
			} else if len(first) == 0 {
				continue
			}
			w.offsets += written[extent.Partition] - extent.End
			if w.oldest.IsZero() || first[0].Time.Before(w.oldest) {
				w.oldest = first[0].Time
			}
		}
		return w, err
	})
	return found.offsets, found.oldest, err
}
