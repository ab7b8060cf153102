package kafka

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/IBM/sarama"

	"feeder/internal/fault"
)

// stretch is the outcome of one fetch.
type stretch struct {
	messages []Message
	// next is the offset after all that was fetched, with markers and aborted messages.
	next int64
	// end is the partition's End, or -1 if the broker did not say.
	end int64
	// cut means that the fetch ended inside a batch.
	cut bool
}

// unpack picks the committed messages at and after an offset. A broker sends
// aborted ones too, and lists the transactions that they belong to.
func unpack(block *sarama.FetchResponseBlock, from int64) (stretch, error) {
	got := stretch{next: from, end: block.LastStableOffset, cut: block.Partial}
	count := 0
	for _, records := range block.RecordsSet {
		if records.RecordBatch == nil {
			return stretch{}, fault.Config.Errorf("the topic holds messages in the format of Kafka 0.10 or older, which is not supported")
		}
		count += len(records.RecordBatch.Records)
	}
	got.messages = make([]Message, 0, count)

	aborts := slices.SortedFunc(slices.Values(block.AbortedTransactions), func(a, b *sarama.AbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	for _, records := range block.RecordsSet {
		batch := records.RecordBatch
		if batch.PartialTrailingRecord {
			got.cut = true
			break
		}
		for ; len(aborts) > 0 && aborts[0].FirstOffset <= batch.LastOffset(); aborts = aborts[1:] {
			aborting[aborts[0].ProducerID] = true
		}
		switch {
		case batch.Control:
			if isAbortMarker(batch) {
				delete(aborting, batch.ProducerID)
			}
		case !batch.IsTransactional || !aborting[batch.ProducerID]:
			got.messages = appendMessages(got.messages, batch, from)
		}
		got.next = max(got.next, batch.LastOffset()+1)
	}
	if len(block.RecordsSet) == 0 {
		got.next = max(got.next, afterEmptyBatches(block))
	}
	return got, nil
}

func appendMessages(messages []Message, batch *sarama.RecordBatch, from int64) []Message {
	for _, record := range batch.Records {
		message := Message{Offset: batch.FirstOffset + record.OffsetDelta, Time: batch.MaxTimestamp.UTC(), Key: record.Key, Value: record.Value}
		if !batch.LogAppendTime {
			message.Time = batch.FirstTimestamp.Add(record.TimestampDelta).UTC()
		}
		if message.Offset >= from {
			messages = append(messages, message)
		}
	}
	return messages
}

// isAbortMarker reads a control record's key: two bytes of version, then two of type.
func isAbortMarker(batch *sarama.RecordBatch) bool {
	if len(batch.Records) == 0 || len(batch.Records[0].Key) < 4 {
		return false
	}
	return binary.BigEndian.Uint16(batch.Records[0].Key[2:]) == uint16(sarama.ControlRecordAbort)
}

// afterEmptyBatches returns the offset after a fetch of batches that compaction has emptied, or 0.
// Sarama drops such batches and keeps their end in a private field. Stepping on blindly
// instead would lose messages, since a broker may also answer with nothing when its storage is slow.
func afterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	next := reflect.Indirect(reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset"))
	if !next.CanInt() {
		return 0
	}
	return next.Int()
}
