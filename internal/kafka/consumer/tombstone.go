package consumer

import (
	"context"
	"sync/atomic"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/message"
)

// What a topic's tombstones stand for.
const (
	tombstonesUnknown int32 = iota
	tombstonesTidy
	tombstonesDelete
)

// Tombstones is what a topic's last row has shown of its tombstones. It is safe for concurrent use.
type Tombstones struct{ meaning atomic.Int32 }

// Check fails with fault.BadInput for a tombstone that is all that Debezium has sent of a delete. It learns from other messages.
func (t *Tombstones) Check(ctx context.Context, topic *Topic, partition int32, m kafka.Message, decoded message.Decoded) error {
	const lookBack = 64
	if m.Value != nil {
		t.learn(decoded)
		return nil
	}
	if t.meaning.Load() == tombstonesUnknown {
		earlier, err := topic.Client.Peek(ctx, topic.Name, partition, max(m.Offset-lookBack, 0), lookBack)
		if err != nil {
			return err
		}
		for _, other := range earlier {
			row, err := topic.Decode(ctx, other, nil)
			if err != nil && fault.KindOf(err) != fault.BadInput {
				return err
			}
			t.learn(row)
		}
		t.meaning.CompareAndSwap(tombstonesUnknown, tombstonesTidy)
	}
	if t.meaning.Load() != tombstonesDelete {
		return nil
	}
	return fault.BadInput.Errorf("a row was deleted, and its tombstone does not show which; " +
		"take ExtractNewRecordState off the connector, or set its delete.tombstone.handling.mode=rewrite")
}

func (t *Tombstones) learn(decoded message.Decoded) {
	meaning := tombstonesTidy
	if decoded.DeletesByTombstone {
		meaning = tombstonesDelete
	}
	if len(decoded.Records) > 0 && t.meaning.Load() != meaning {
		t.meaning.Store(meaning)
	}
}
