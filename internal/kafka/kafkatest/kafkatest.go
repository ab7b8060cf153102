// Package kafkatest does to a plain-text broker what only tests, benchmarks and the demo need.
// Each function makes a connection of its own. Topics are created and written with kafka.Client.
package kafkatest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

func newConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.V2_8_0_0
	config.Metadata.Full = false
	config.Metadata.AllowAutoTopicCreation = false
	// A new broker takes a moment to get its coordinators.
	config.Metadata.Retry.Max, config.Metadata.Retry.Backoff = 20, 100*time.Millisecond
	config.Admin.Retry.Max = 50
	return config
}

func withAdmin(broker string, f func(sarama.ClusterAdmin) error) error {
	admin, err := sarama.NewClusterAdmin([]string{broker}, newConfig())
	if err != nil {
		return err
	}
	return errors.Join(f(admin), admin.Close())
}

// DeleteRecords removes a partition's messages before an offset, as retention would.
func DeleteRecords(broker, topic string, partition int32, before int64) error {
	return withAdmin(broker, func(admin sarama.ClusterAdmin) error {
		return admin.DeleteRecords(topic, map[int32]int64{partition: before})
	})
}

// DeleteTopic removes a topic.
func DeleteTopic(broker, topic string) error {
	return withAdmin(broker, func(admin sarama.ClusterAdmin) error { return admin.DeleteTopic(topic) })
}

// Compact has the broker keep only the last message of each key, once a message dated over a week later has closed their segment.
func Compact(broker, topic string) error {
	return withAdmin(broker, func(admin sarama.ClusterAdmin) error {
		policy := sarama.IncrementalAlterConfigsEntry{Operation: sarama.IncrementalAlterConfigsOperationSet, Value: new("compact")}
		settings := map[string]sarama.IncrementalAlterConfigsEntry{"cleanup.policy": policy}
		return admin.IncrementalAlterConfig(sarama.TopicResource, topic, settings, false)
	})
}

// GrowTopic adds partitions to a topic until it has so many.
func GrowTopic(broker, topic string, partitions int) error {
	return withAdmin(broker, func(admin sarama.ClusterAdmin) error {
		return admin.CreatePartitions(topic, int32(partitions), nil, false)
	})
}

// Committed returns a group's offsets by partition. A partition without one is left out.
func Committed(broker, group, topic string) (map[int32]int64, error) {
	offsets := map[int32]int64{}
	return offsets, withAdmin(broker, func(admin sarama.ClusterAdmin) error {
		response, err := admin.ListConsumerGroupOffsets(group, nil)
		if err != nil {
			return err
		}
		for partition, block := range response.Blocks[topic] {
			if block.Offset >= 0 {
				offsets[partition] = block.Offset
			}
		}
		return nil
	})
}

// SetCommitted sets offsets of a group that has no members.
func SetCommitted(broker, group, topic string, offsets map[int32]int64) error {
	return withAdmin(broker, func(admin sarama.ClusterAdmin) error {
		// Unlike the commit, this waits for a coordinator that is still loading.
		if _, err := admin.ListConsumerGroupOffsets(group, nil); err != nil {
			return err
		}
		coordinator, err := admin.Coordinator(group)
		if err != nil {
			return err
		}
		request := &sarama.OffsetCommitRequest{Version: 6, ConsumerGroup: group, ConsumerGroupGeneration: sarama.GroupGenerationUndefined}
		for partition, offset := range offsets {
			request.AddBlockWithLeaderEpoch(topic, partition, offset, -1, 0, "")
		}
		response, err := coordinator.CommitOffset(request)
		if err != nil {
			return err
		}
		for partition, err := range response.Errors[topic] {
			if err != sarama.ErrNoError {
				return fmt.Errorf("partition %d: %w", partition, err)
			}
		}
		return nil
	})
}

// Member is a member of a group. It has no partitions during a rebalance.
type Member struct {
	ID         string
	Partitions []int32
}

// Members lists a group's members, in no order.
func Members(broker, group string) ([]Member, error) {
	var members []Member
	err := withAdmin(broker, func(admin sarama.ClusterAdmin) error {
		groups, err := admin.DescribeConsumerGroups([]string{group})
		if err != nil || len(groups) == 0 {
			return err
		}
		for id, description := range groups[0].Members {
			assignment, err := description.GetMemberAssignment()
			if err != nil {
				return err
			}
			member := Member{ID: id}
			if assignment != nil {
				for _, partitions := range assignment.Topics {
					member.Partitions = append(member.Partitions, partitions...)
				}
			}
			slices.Sort(member.Partitions)
			members = append(members, member)
		}
		return nil
	})
	return members, err
}
