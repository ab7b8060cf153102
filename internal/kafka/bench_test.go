package kafka_test

import (
	"context"
	"testing"

	"feeder/internal/kafka"
)

// counter passes on the size of each batch.
type counter chan int

func (counter) Start(context.Context, kafka.Claim) (int64, error) { return 0, nil }

func (c counter) Apply(ctx context.Context, batch kafka.Batch) error {
	select {
	case c <- len(batch.Messages):
	case <-ctx.Done():
	}
	return nil
}

func BenchmarkBacklog(b *testing.B) {
	const partitions, each = 4, 250_000
	top := newTopic(b, partitions)
	for p := range int32(partitions) {
		top.fill(p, each)
	}
	for b.Loop() {
		sizes := make(counter)
		leave := top.join(sizes, 0)
		for n := 0; n < partitions*each; {
			n += <-sizes
		}
		leave()
	}
	b.ReportMetric(float64(b.N*partitions*each)/b.Elapsed().Seconds(), "messages/s")
}

func BenchmarkProducerToApply(b *testing.B) {
	top, sizes := newTopic(b, 1), make(counter, 1)
	top.join(sizes, 0)
	top.fill(0, 1)
	<-sizes
	for b.Loop() {
		top.fill(0, 1)
		<-sizes
	}
}
