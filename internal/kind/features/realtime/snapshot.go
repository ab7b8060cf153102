package realtime

import (
	"context"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kafka/message"
	"feeder/internal/kind/features"
)

// An opening is the first message of a partition that the sums may have counted.
type opening struct {
	offset int64
	message.Decoded
}

// mayRepeat reports whether a message is a snapshot's row that has no id, and follows messages from before that snapshot.
// All the rows of one snapshot have one position in the database's log.
func (b *batch) mayRepeat(ctx context.Context, topic *consumer.Topic, partition int32, m kafka.Message, row message.Decoded) (bool, error) {
	if settings := &b.Pipeline.Realtime; row.Op != "r" || len(b.view.Sum) == 0 || len(settings.ID) > 0 || settings.Batch != "" {
		return false, nil
	}
	if b.opening == nil {
		first, err := b.readOpening(ctx, topic, partition)
		if err != nil {
			return false, err
		}
		b.opening = &first
	}
	sameSnapshot := b.opening.Op == "r" && b.opening.Position() == row.Position()
	return b.opening.offset < m.Offset && !sameSnapshot, nil
}

func (b *batch) readOpening(ctx context.Context, topic *consumer.Topic, partition int32) (first opening, err error) {
	if !b.plan.from.IsZero() {
		if first.offset, err = topic.Client.OffsetAt(ctx, topic.Name, partition, b.plan.from); err != nil {
			return first, err
		}
	}
	messages, err := topic.Client.Peek(ctx, topic.Name, partition, first.offset, 1)
	if err != nil || len(messages) == 0 {
		return first, err
	}
	first.offset = messages[0].Offset
	first.Decoded, err = topic.Decode(ctx, messages[0], nil)
	if fault.KindOf(err) == fault.BadInput {
		return first, nil
	}
	return first, err
}

// withholdSums takes the increments from a snapshot's row that may have been counted, and returns the reason.
func (b *batch) withholdSums(e *features.Event, c *change) error {
	if c == nil || !c.mayRepeat || len(e.Sums) == 0 || e.Time.Before(b.plan.kept.Floor) {
		return nil
	}
	e.Sums = nil
	return fault.BadInput.Errorf("the row is from a snapshot that follows earlier changes, and without realtime.id nothing tells " +
		"whether it was counted, so it is not summed; if it was not, the next baseline that has it mends the sums")
}
