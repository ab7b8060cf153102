package realtime

import (
	"context"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kafka/message"
)

// What a topic's tombstones stand for.
const (
	tombstonesUnknown int32 = iota
	tombstonesTidy
	tombstonesDelete
)

// checkTombstone fails with fault.BadInput for a tombstone that is all that Debezium has sent of a delete.
func (w *Writer) checkTombstone(
	ctx context.Context, topic *consumer.Topic, partition int32, m kafka.Message, decoded message.Decoded,
) error {
	const lookBack = 64
	if m.Value != nil {
		w.learnTombstones(decoded)
		return nil
	}
	if w.tombstones.Load() == tombstonesUnknown {
		earlier, err := topic.Client.Peek(ctx, topic.Name, partition, max(m.Offset-lookBack, 0), lookBack)
		if err != nil {
			return err
		}
		for _, other := range earlier {
			row, err := topic.Decode(ctx, other, nil)
			if err != nil && fault.KindOf(err) != fault.BadInput {
				return err
			}
			w.learnTombstones(row)
		}
		w.tombstones.CompareAndSwap(tombstonesUnknown, tombstonesTidy)
	}
	if w.tombstones.Load() != tombstonesDelete {
		return nil
	}
	return fault.BadInput.Errorf("a row was deleted, and its tombstone does not show which; " +
		"take ExtractNewRecordState off the connector, or set its delete.tombstone.handling.mode=rewrite")
}

func (w *Writer) learnTombstones(decoded message.Decoded) {
	meaning := tombstonesTidy
	if decoded.DeletesByTombstone {
		meaning = tombstonesDelete
	}
	if len(decoded.Records) > 0 && w.tombstones.Load() != meaning {
		w.tombstones.Store(meaning)
	}
}
