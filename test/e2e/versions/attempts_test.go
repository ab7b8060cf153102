package versions

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/run/receipt"
	"feeder/internal/store/milvus/milvustest"
	"feeder/test/e2e"
)

func TestLoadThatMakesProgressOutlastsItsAttempts(t *testing.T) {
	const n = 3*e2e.VectorBatch + 1
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile+"budget: {load: {attempts: 1, backoff: 10ms}}")
	x := v.ThroughMilvusProxy()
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
		return e2e.ErrOutage
	})
	first := v.Publish(e2e.Embeddings(n, 0))
	e2e.Equal(t, "rows", first.Counts.Written, n)

	e2e.Disturb(x, "Insert", func(func() error) error { return limited })
	v.Write("users.csv", e2e.Embeddings(10, 1))
	var stuck receipt.Receipt
	e2e.Stalling(t, func(stall string) bool {
		v.Configure(e2e.EmbeddingsFile + "budget: {load: {attempts: 1, stall: " + stall + "}}")
		stuck = v.Do(1, "run")
		return strings.Contains(stuck.Error, "rate limit")
	})
	e2e.Equal(t, "kind", stuck.ErrorKind, fault.Stuck)
	e2e.Contains(t, stuck.Error, "load spent its budget", "rate limit")
}
