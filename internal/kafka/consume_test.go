package kafka_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"

	"feeder/internal/kafka"
	"feeder/internal/kafka/kafkatest"
	"feeder/internal/localstack/testwait"
)

func TestOnlyWhatWasAppliedIsCommitted(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 1)
	top.fill(0, 10)
	// Each value has 7 bytes.
	sub := kafka.Subscription{Group: top.name, Topic: top.name, MaxBytes: 21}
	first := &reader{apply: func(_ context.Context, batch kafka.Batch) error {
		if batch.From == 6 {
			return io.ErrClosedPipe
		}
		return nil
	}}
	if err := top.client.Consume(t.Context(), sub, first); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatal("Consume:", err)
	}
	same(t, "applied", offsets(first.messages()), []int64{0, 1, 2, 3, 4, 5})
	same(t, "committed after the error", top.committed(), map[int32]int64{0: 6})

	second := &reader{}
	leave := top.join(second, 3)
	testwait.Until(t, "the rest", func() bool { return len(second.messages()) == 4 })
	leave()
	claims, batches := second.seen()
	for i := range batches {
		batches[i].Messages = nil
	}
	same(t, "claims", claims, []kafka.Claim{{Extent: kafka.Extent{End: 10}, Committed: 6, TopicID: top.id()}})
	same(t, "batches", batches, []kafka.Batch{{From: 6, Next: 9, Behind: true, Share: 1}, {From: 9, Next: 10, Share: 1}})
	same(t, "committed after leaving", top.committed(), map[int32]int64{0: 10})
	members, err := kafkatest.Members(top.broker, top.name)
	must(t, err)
	same(t, "members", len(members), 0)
}

func TestStartDecidesWhereverTheGroupStands(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 4)
	for p := range int32(4) {
		top.fill(p, 10)
		must(t, kafkatest.DeleteRecords(top.broker, top.name, p, 3))
	}
	stood := map[int32]int64{0: 1, 1: 500, 2: 10}
	must(t, kafkatest.SetCommitted(top.broker, top.name, top.name, stood))
	stood[3] = -1
	id := top.id()
	r := &reader{
		start: func(claim kafka.Claim) (int64, error) {
			same(t, "claim", claim, kafka.Claim{Extent: kafka.Extent{Partition: claim.Partition, Oldest: 3, End: 10}, Committed: stood[claim.Partition], TopicID: id})
			return 5, nil
		},
		apply: func(ctx context.Context, batch kafka.Batch) error {
			if batch.From != 5 {
				<-ctx.Done()
			}
			return ctx.Err()
		},
	}
	leave := top.join(r, 2)
	top.awaitCommitted(map[int32]int64{0: 7, 1: 7, 2: 7, 3: 7})
	leave()

	outside := &reader{start: func(kafka.Claim) (int64, error) { return 2, nil }}
	err := top.client.Consume(t.Context(), kafka.Subscription{Group: top.name, Topic: top.name}, outside)
	if err == nil || !strings.Contains(err.Error(), "outside 3 to 10") {
		t.Error("Consume:", err)
	}
}

func TestGapThatOpensWhileReadingIsPutToStart(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 1)
	top.fill(0, 1)
	busy, resume := make(chan struct{}), make(chan struct{})
	r := &reader{apply: func(ctx context.Context, batch kafka.Batch) error {
		if batch.From == 0 {
			close(busy)
			select {
			case <-resume:
			case <-ctx.Done():
			}
		}
		return nil
	}}
	top.join(r, 0)
	<-busy
	top.fill(0, 9)
	must(t, kafkatest.DeleteRecords(top.broker, top.name, 0, 8))
	close(resume)
	top.awaitCommitted(map[int32]int64{0: 10})
	claims, _ := r.seen()
	same(t, "claims", claims, []kafka.Claim{
		{Extent: kafka.Extent{End: 1}, Committed: -1, TopicID: top.id()},
		{Extent: kafka.Extent{Oldest: 8, End: 10}, Committed: 1, TopicID: top.id()},
	})
	same(t, "applied", offsets(r.messages()), []int64{0, 8, 9})
}

func TestAbortedAndOpenTransactionsAreHiddenAndLeaveNoLag(t *testing.T) {
	t.Parallel()
	top, ctx := newTopic(t, 1), t.Context()
	producer := top.transactional()
	begin := func() {
		must(t, producer.BeginTxn())
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: top.name, Value: sarama.StringEncoder("{}")})
		must(t, err)
	}
	// Each takes two offsets: its message and its marker.
	for _, end := range []func() error{producer.CommitTxn, producer.AbortTxn, producer.CommitTxn, producer.AbortTxn} {
		begin()
		must(t, end())
	}
	begin()
	r := &reader{}
	top.join(r, 1)
	top.awaitCommitted(map[int32]int64{0: 8})
	extents, err := top.client.Extents(ctx, top.name)
	must(t, err)
	same(t, "extents", extents, []kafka.Extent{{End: 8}})
	for from, want := range map[int64][]int64{0: {0, 4}, 2: {4}, 3: {4}, 5: nil} {
		got, err := top.client.Peek(ctx, top.name, 0, from, 9)
		must(t, err)
		same(t, "peeked", offsets(got), want)
	}

	must(t, producer.AbortTxn())
	top.awaitCommitted(map[int32]int64{0: 10})
	_, batches := r.seen()
	same(t, "applied", offsets(r.messages()), []int64{0, 4})
	same(t, "last batch", batches[len(batches)-1], kafka.Batch{From: 8, Next: 10, Messages: []kafka.Message{}, Share: 1})
}

func TestRebalancesAndNewPartitionsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 2)
	top.fill(0, 20)
	top.fill(1, 20)
	var stuck atomic.Bool
	first := &reader{apply: func(ctx context.Context, batch kafka.Batch) error {
		if batch.Partition == 0 && batch.From > 0 && !stuck.Swap(true) {
			<-ctx.Done()
			return errors.New("interrupted, in words of its own")
		}
		return nil
	}}
	leave := top.join(first, 5)
	// The stuck partition does not hold up the other.
	top.awaitCommitted(map[int32]int64{0: 5, 1: 20})

	second := &reader{}
	top.join(second, 5)
	testwait.Until(t, "the second member's claim", func() bool { claims, _ := second.seen(); return len(claims) > 0 })
	top.fill(0, 5)
	top.fill(1, 5)
	top.awaitCommitted(map[int32]int64{0: 25, 1: 25})
	_, batches := second.seen()
	same(t, "share", batches[0].Share, 0.5)

	must(t, kafkatest.GrowTopic(top.broker, top.name, 3))
	testwait.Until(t, "the new partition", func() bool { extents, _ := top.client.Extents(t.Context(), top.name); return len(extents) == 3 })
	top.fill(2, 5)
	top.awaitCommitted(map[int32]int64{0: 25, 1: 25, 2: 5})
	leave()
	for p := range int32(3) {
		top.fill(p, 1)
	}
	top.awaitCommitted(map[int32]int64{0: 26, 1: 26, 2: 6})
	same(t, "messages applied", len(slices.Concat(first.messages(), second.messages())), 58)
}

func TestPartitionsOfADeadMemberMove(t *testing.T) {
	t.Parallel()
	top := newTopic(t, 1)
	top.fill(0, 1)
	// Closing a client cuts its connections without a goodbye.
	doomed := newClient(t, kafka.Options{Brokers: []string{top.broker}})
	var running sync.WaitGroup
	running.Go(func() {
		if doomed.Consume(t.Context(), kafka.Subscription{Group: top.name, Topic: top.name}, &reader{}) == nil {
			t.Error("Consume hid that its client was closed")
		}
	})
	top.awaitCommitted(map[int32]int64{0: 1})
	must(t, doomed.Close())
	running.Wait()
	members, err := kafkatest.Members(top.broker, top.name)
	must(t, err)
	if len(members) != 1 || !slices.Equal(members[0].Partitions, []int32{0}) {
		t.Fatalf("members: %v", members)
	}
	top.fill(0, 1)
	heir := &reader{}
	top.join(heir, 0)
	top.awaitCommitted(map[int32]int64{0: 2})
	same(t, "applied", offsets(heir.messages()), []int64{1})
}
