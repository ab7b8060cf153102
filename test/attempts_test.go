package test

import (
	"sync/atomic"
	"testing"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/store/milvus/milvustest"
)

func TestLoadThatMakesProgressOutlastsItsAttempts(t *testing.T) {
	const n = 3*vectorBatch + 1
	v := newVectorProject(t, localstack.Milvus, embeddingsFile+"budget: {load: {attempts: 1, backoff: 10ms}}")
	x := v.throughMilvusProxy()
	limited := milvustest.AnswerError{Reply: &milvuspb.MutationResult{Status: &commonpb.Status{Code: 8, Reason: "rate limit exceeded"}}}
	var writes atomic.Int32
	x.Inject(func(method string, forward func() error) error {
		if method != "Insert" && method != "Upsert" {
			return forward()
		}
		// Each attempt is turned away once, writes one batch, and fails.
		switch writes.Add(1) % 3 {
		case 1:
			return limited
		case 2:
			return forward()
		}
		return errOutage
	})
	first := v.publish(embeddings(n, 0))
	equal(t, "rows", first.Counts.Written, n)

	v.configure(embeddingsFile + "budget: {load: {attempts: 1, stall: 3s}}")
	disturb(x, "Insert", func(func() error) error { return limited })
	v.write("users.csv", embeddings(10, 1))
	stuck := v.do(1, "run")
	equal(t, "kind", stuck.ErrorKind, fault.Stuck)
	contains(t, stuck.Error, "load spent its budget", "rate limit")
}
