package milvus

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

// maxLimit is the most hits that Milvus gives for one vector.
const maxLimit = 16384

const (
	// maxVectors is the most that Zilliz Cloud's smaller plans take in one search.
	maxVectors       = 10
	searchesInFlight = 5
)

// maxEf is the widest search of an HNSW index that every Milvus takes.
const maxEf = 32768

// Search implements vectors.Searcher.
func (s *Store) Search(ctx context.Context, v *catalog.Version, q vectors.Request) (hits [][]vectors.Hit, err error) {
	defer s.explain(&err, "search", s.CollectionName(v.ID))
	l, filter, err := s.filterFor(ctx, v, q)
	if err != nil {
		return nil, err
	}
	if err := checkRequest(q, l.dimension()); err != nil {
		return nil, err
	}
	if len(q.Vectors) <= maxVectors {
		return s.search(ctx, l, q, q.Vectors, filter)
	}
	// A strong search waits for the server's next tick, which the requests share by going side by side.
	hits = make([][]vectors.Hit, len(q.Vectors))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(searchesInFlight)
	for first := 0; first < len(q.Vectors); first += maxVectors {
		group.Go(func() error {
			some, err := s.search(groupCtx, l, q, q.Vectors[first:min(first+maxVectors, len(q.Vectors))], filter)
			copy(hits[first:], some)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return hits, nil
}

func (c *Client) search(ctx context.Context, l layout, q vectors.Request, queries [][]float32, filter string) ([][]vectors.Hit, error) {
	if len(queries) == 0 {
		return nil, nil
	}
	request, err := l.searchRequest(q, queries, filter)
	if err != nil {
		return nil, err
	}
	reply, err := call(ctx, c, c.service.Search, request)
	if err != nil {
		return nil, err
	}
	return l.hits(reply.GetResults(), len(queries))
}

func checkRequest(q vectors.Request, dimension int) error {
	if q.Limit < 1 || q.Limit > maxLimit {
		return fault.Config.Errorf("the limit %d is not between 1 and %d", q.Limit, maxLimit)
	}
	for _, vector := range q.Vectors {
		if len(vector) != dimension {
			return fault.Config.Errorf("the query vector has %d numbers, and the collection's have %d", len(vector), dimension)
		}
		if slices.ContainsFunc(vector, func(f float32) bool { return math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) }) {
			return fault.Config.Errorf("the query vector holds NaN or an infinity")
		}
	}
	return nil
}

func (l layout) searchRequest(q vectors.Request, queries [][]float32, filter string) (*milvuspb.SearchRequest, error) {
	placeholder := &commonpb.PlaceholderValue{Tag: "$0", Type: commonpb.PlaceholderType_FloatVector}
	for _, vector := range queries {
		placeholder.Values = append(placeholder.Values, entity.FloatVector(vector).Serialize())
	}
	group, err := proto.Marshal(protoadapt.MessageV2Of(&commonpb.PlaceholderGroup{Placeholders: []*commonpb.PlaceholderValue{placeholder}}))
	fresh := bounded
	if q.Strong {
		fresh = strong
	}
	request := &milvuspb.SearchRequest{
		CollectionName: l.Name, PlaceholderGroup: group, Nq: int64(len(queries)),
		Dsl: filter, DslType: commonpb.DslType_BoolExprV1, ConsistencyLevel: fresh.level, GuaranteeTimestamp: fresh.timestamp,
		SearchParams: entity.MapKvPairs(map[string]string{
			"anns_field": l.vectorField(), "metric_type": l.metric(), "topk": strconv.Itoa(q.Limit),
			"params": l.searchParams(q), "round_decimal": "-1",
		}),
	}
	return request, err
}

// searchParams makes a request's Breadth the ef of HNSW, within Milvus's limit. IVF_FLAT then looks at all rows.
func (l layout) searchParams(q vectors.Request) string {
	switch index := l.Vector.Index; index.Type {
	case spec.HNSW:
		return fmt.Sprintf(`{"ef":%d}`, max(index.Ef, q.Limit, min(q.Breadth, maxEf)))
	case spec.IVFFlat:
		if q.Breadth > 0 {
			index.NProbe = index.NList
		}
		return fmt.Sprintf(`{"nprobe":%d}`, min(index.NProbe, index.NList))
	default:
		return "{}"
	}
}

func (l layout) hits(data *schemapb.SearchResultData, count int) ([][]vectors.Hit, error) {
	keys, scores := data.GetIds().GetStrId().GetData(), data.GetScores()
	hits := make([][]vectors.Hit, count)
	if data == nil || len(scores) != len(keys) {
		return nil, errMalformed
	}
	if len(keys) == 0 {
		return hits, nil
	}
	if len(data.GetTopks()) != count {
		return nil, errMalformed
	}
	all := make([]vectors.Hit, len(keys))
	for i, key := range keys {
		all[i] = vectors.Hit{Key: key, Score: scores[i]}
		if l.Vector.Space.Metric == spec.L2 {
			all[i].Score = 0 - scores[i]
		}
	}
	for i, n := range data.GetTopks() {
		if n < 0 || n > int64(len(all)) {
			return nil, errMalformed
		}
		hits[i], all = all[:n:n], all[n:]
	}
	return hits, nil
}
