package kafka

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

// Extent is what can be read of a partition: the offsets from Oldest up to, but without, End.
// End stops at the first transaction that is still open.
type Extent struct {
	Partition   int32
	Oldest, End int64
}

// Extents returns the extent of each partition, in order. A missing topic is a fault.Config error.
func (c *Client) Extents(ctx context.Context, topic string) ([]Extent, error) {
	return call(ctx, c, topic, func(client sarama.Client) ([]Extent, error) {
		partitions, err := freshPartitions(client, topic)
		if err != nil {
			return nil, err
		}
		return extents(ctx, client, topic, partitions...)
	})
}

// OffsetAt returns the first offset with a timestamp at or after t, or the partition's End if there is none.
// Kafka keeps whole milliseconds, so t is rounded down to one.
func (c *Client) OffsetAt(ctx context.Context, topic string, partition int32, t time.Time) (int64, error) {
	return call(ctx, c, topic, func(client sarama.Client) (int64, error) {
		// The end is asked first, so that a message which arrives in between is not passed over.
		ends, err := listOffsets(ctx, client, topic, sarama.ReadCommitted, sarama.OffsetNewest, partition)
		if err != nil {
			return 0, err
		}
		// Negative times have other meanings.
		found, err := listOffsets(ctx, client, topic, sarama.ReadCommitted, max(t.UnixMilli(), 0), partition)
		if err != nil {
			return 0, err
		}
		if found[partition] < 0 {
			return ends[partition], nil
		}
		return found[partition], nil
	})
}

func freshPartitions(client sarama.Client, topic string) ([]int32, error) {
	if err := client.RefreshMetadata(topic); err != nil {
		return nil, err
	}
	return client.Partitions(topic)
}

func extents(ctx context.Context, client sarama.Client, topic string, partitions ...int32) ([]Extent, error) {
	oldest, err := listOffsets(ctx, client, topic, sarama.ReadCommitted, sarama.OffsetOldest, partitions...)
	if err != nil {
		return nil, err
	}
	ends, err := listOffsets(ctx, client, topic, sarama.ReadCommitted, sarama.OffsetNewest, partitions...)
	if err != nil {
		return nil, err
	}
	all := make([]Extent, len(partitions))
	for i, p := range partitions {
		all[i] = Extent{Partition: p, Oldest: oldest[p], End: max(oldest[p], ends[p])}
	}
	return all, nil
}

// listOffsets asks each leader once. Sarama's own GetOffset would count uncommitted messages.
func listOffsets(
	ctx context.Context, client sarama.Client, topic string, isolation sarama.IsolationLevel, at int64, partitions ...int32,
) (map[int32]int64, error) {
	return persist(ctx, client, topic, func() (map[int32]int64, error) {
		led := map[*sarama.Broker][]int32{}
		for _, p := range partitions {
			leader, err := client.Leader(topic, p)
			if err != nil {
				return nil, err
			}
			led[leader] = append(led[leader], p)
		}
		offsets := make(map[int32]int64, len(partitions))
		for leader, own := range led {
			request := sarama.NewOffsetRequest(client.Config().Version)
			request.IsolationLevel = isolation
			for _, p := range own {
				request.AddBlock(topic, p, at, 1)
			}
			response, err := leader.GetAvailableOffsets(request)
			if err != nil {
				_ = leader.Close()
				return nil, err
			}
			for _, p := range own {
				block := response.GetBlock(topic, p)
				if block == nil {
					return nil, sarama.ErrIncompleteResponse
				}
				if block.Err != sarama.ErrNoError {
					return nil, block.Err
				}
				offsets[p] = block.Offset
			}
		}
		return offsets, nil
	})
}

// committedOffsets returns a group's offsets, with -1 where it has none.
func committedOffsets(client sarama.Client, group, topic string, partitions []int32) (map[int32]int64, error) {
	coordinator, err := client.Coordinator(group)
	if err != nil {
		return nil, err
	}
	response, err := coordinator.FetchOffset(sarama.NewOffsetFetchRequest(client.Config().Version, group,
		map[string][]int32{topic: partitions}))
	if err != nil {
		return nil, err
	}
	if err := response.GroupError(); err != sarama.ErrNoError {
		return nil, err
	}
	offsets := make(map[int32]int64, len(partitions))
	for _, p := range partitions {
		block := response.GetBlock(topic, p)
		if block == nil {
			return nil, sarama.ErrIncompleteResponse
		}
		if block.Err != sarama.ErrNoError {
			return nil, block.Err
		}
		offsets[p] = block.Offset
	}
	return offsets, nil
}
