package milvus_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"

	"feeder/internal/kind/vectors"
	"feeder/internal/kind/vectors/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/spec"
	"feeder/internal/store/milvus/milvustest"
)

func TestRateLimitsAreWaitedOutAndSearchesAreSmall(t *testing.T) {
	t.Parallel()
	ctx, c, proxy := t.Context(), storetest.Plain(spec.Flat, spec.L2), milvustest.Proxy(t, stacktest.Address(t, localstack.Milvus))
	e := fixture(t, proxy.Address())
	e.Create(c)
	limited := &commonpb.Status{Code: 8, Reason: "rate limit exceeded"}
	var calls atomic.Int32
	turnAway := func(method string, times int32, answer milvustest.AnswerError) {
		calls.Store(0)
		proxy.Inject(only(method, func(forward func() error) error {
			if calls.Add(1) <= times {
				return answer
			}
			return forward()
		}))
	}

	const n = 25
	rows, waits := storetest.Numbered(n), 0
	turnAway("Insert", 3, milvustest.AnswerError{Reply: &milvuspb.MutationResult{Status: limited}})
	batch := e.DB.NewBatch(c, false, func(string) { waits++ })
	for _, row := range rows {
		batch.Add(row)
	}
	e.Must(batch.Write(ctx))
	if waits != 3 {
		t.Errorf("waited %d times, want 3", waits)
	}
	e.Open(c)
	e.WantCount(c, n)

	query := vectors.Request{Limit: 1, Strong: true}
	for _, row := range rows {
		query.Vectors = append(query.Vectors, row.Values[0].AppendVector(nil))
	}
	searchLimited := milvustest.AnswerError{Reply: &milvuspb.SearchResults{Status: limited}}
	turnAway("Search", 2, searchLimited)
	answers, err := e.DB.Search(ctx, c, query)
	e.Must(err)
	if len(answers) != n || calls.Load() != 2+3 {
		t.Fatalf("got %d answers in %d calls, want %d in 2 that were turned away and 3", len(answers), calls.Load(), n)
	}
	for i, hits := range answers {
		if len(hits) != 1 || hits[0].Key != rows[i].Key {
			t.Errorf("the vector of %q found %v", rows[i].Key, hits)
		}
	}

	hurried, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	turnAway("Search", 1, searchLimited)
	query.Vectors = query.Vectors[:1]
	if second(e.DB.Search(hurried, c, query)) == nil {
		t.Error("a search with little time left was sent again")
	}
}
