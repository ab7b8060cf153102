package kafka_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack/testwait"
)

func TestAMessageThatExpandsTooFarCostsNoOtherInItsBatch(t *testing.T) {
	huge := bytes.Repeat([]byte(" "), 65<<20)
	for _, codec := range []sarama.CompressionCodec{sarama.CompressionGZIP, sarama.CompressionSnappy, sarama.CompressionLZ4, sarama.CompressionZSTD} {
		t.Run(codec.String(), func(t *testing.T) {
			top := newTopic(t, 1)
			must(t, kafkatest.SendBatch(top.broker, top.name, codec, []byte("before"), huge, []byte("after")))
			top.fill(0, 1)
			r := &reader{}
			top.join(r, 0)
			top.awaitCommitted(map[int32]int64{0: 4})
			got := r.messages()
			same(t, "offsets", offsets(got), []int64{0, 1, 2, 3})
			same(t, "values", fmt.Sprintf("%s,%s,%s,%s", got[0].Value, got[1].Value, got[2].Value, got[3].Value), `before,,after,{"n":0}`)
			if err := got[1].Err; fault.KindOf(err) != fault.BadInput || !strings.Contains(err.Error(), "65 MiB") {
				t.Errorf("the large message has the error %v", err)
			}
			peeked, err := top.client.Peek(t.Context(), top.name, 0, 2, 9)
			must(t, err)
			same(t, "what a peek finds behind it", peeked, got[2:])
		})
	}
}

func TestABatchThatExpandsFarIsDeliveredInParts(t *testing.T) {
	const count, size = 80, 1 << 20
	top := newTopic(t, 1)
	values := make([][]byte, count)
	for i := range values {
		values[i] = bytes.Repeat([]byte{byte(i)}, size)
	}
	must(t, kafkatest.SendBatch(top.broker, top.name, sarama.CompressionZSTD, values...))

	// The subscription would take it all at once, so only the reader's own bound makes parts.
	r := &reader{}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- top.client.Consume(ctx, kafka.Subscription{Group: top.name, Topic: top.name, MaxBytes: 2 * count * size}, r)
	}()
	testwait.Until(t, "the messages", func() bool { return len(r.messages()) >= count })
	stop()
	must(t, <-ended)
	for i, m := range r.messages() {
		same(t, "the message is whole and in its place", m.Offset == int64(i) && bytes.Equal(m.Value, values[i]), true)
	}
	_, batches := r.seen()
	for _, batch := range batches {
		if len(batch.Messages) > 8 {
			t.Errorf("%d MiB were held at once", len(batch.Messages))
		}
	}
}

func TestTheHeadIncludesWhatAnOpenTransactionHoldsBack(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 1)
	top.fill(0, 1)
	producer := top.transactional()
	must(t, producer.BeginTxn())
	_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: top.name, Value: sarama.StringEncoder("open")})
	must(t, err)
	top.fill(0, 1)

	head, err := top.client.Head(t.Context(), top.name)
	must(t, err)
	same(t, "ends", head.Ends, map[int32]int64{0: 3})
	same(t, "the topic has an id", head.TopicID != "", true)
	waiting, oldest, err := top.client.Uncommitted(t.Context(), top.name)
	must(t, err)
	same(t, "offsets held back", waiting, 2)

	must(t, producer.CommitTxn())
	testwait.Until(t, "nothing is held back", func() bool {
		waiting, _, err := top.client.Uncommitted(t.Context(), top.name)
		return err == nil && waiting == 0
	})
	first, err := top.client.Peek(t.Context(), top.name, 0, 1, 1)
	must(t, err)
	same(t, "the time of the oldest", oldest, first[0].Time)
}
