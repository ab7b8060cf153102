package milvus

import (
	"cmp"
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
	"feeder/internal/kind/filter"
	"feeder/internal/spec"
)

// MaxLimit is the most hits that Milvus gives for one vector.
const MaxLimit = 16384

const (
	// maxVectors is the most that Zilliz Cloud's smaller plans take in one search.
	maxVectors       = 10
	searchesInFlight = 5
)

// maxEf is the widest search of an HNSW index that every Milvus takes.
const maxEf = 32768

// Query asks for the rows nearest to each of its vectors.
type Query struct {
	Vectors [][]float32
	Limit   int
	// Where must all hold.
	Where []filter.Condition
	// Exclude lists keys to leave out.
	Exclude []string
	// Breadth, if set, makes HNSW look at so many rows, within Milvus's limit, and IVF_FLAT at all of them.
	Breadth int
	// Strong makes the search see every earlier write, at the cost of a wait.
	Strong bool
	// Via is an alias to ask in place of Collection.Name.
	Via string
}

// Hit is a row that a search found.
type Hit struct {
	Key string
	// Score is higher for a nearer row. For l2 it is minus the squared distance.
	Score float32
	// Stamp is that of the collection which answered. It is filled only when Query.Via is set.
	Stamp int64
}

// Search returns the hits for each of the query's vectors, nearest first.
func (c *Client) Search(ctx context.Context, collection Collection, q Query) (hits [][]Hit, err error) {
	defer c.explain(&err, "search", cmp.Or(q.Via, collection.Name))
	l, filter, err := c.filterFor(ctx, collection, q)
	if err != nil {
		return nil, err
	}
	if err := q.check(l.dimension()); err != nil {
		return nil, err
	}
	if len(q.Vectors) <= maxVectors {
		return c.search(ctx, l, q, q.Vectors, filter)
	}
	// A strong search waits for the server's next tick, which the requests share by going side by side.
	hits = make([][]Hit, len(q.Vectors))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(searchesInFlight)
	for first := 0; first < len(q.Vectors); first += maxVectors {
		group.Go(func() error {
			some, err := c.search(groupCtx, l, q, q.Vectors[first:min(first+maxVectors, len(q.Vectors))], filter)
			copy(hits[first:], some)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return hits, nil
}

func (c *Client) search(ctx context.Context, l layout, q Query, vectors [][]float32, filter string) ([][]Hit, error) {
	if len(vectors) == 0 {
		return nil, nil
	}
	request, err := l.searchRequest(q, vectors, filter)
	if err != nil {
		return nil, err
	}
	reply, err := call(ctx, c, c.service.Search, request)
	if err != nil {
		return nil, err
	}
	return l.hits(reply.GetResults(), len(vectors), q.Via != "")
}

func (q Query) check(dimension int) error {
	if q.Limit < 1 || q.Limit > MaxLimit {
		return fault.Config.Errorf("the limit %d is not between 1 and %d", q.Limit, MaxLimit)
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

func (l layout) searchRequest(q Query, vectors [][]float32, filter string) (*milvuspb.SearchRequest, error) {
	placeholder := &commonpb.PlaceholderValue{Tag: "$0", Type: commonpb.PlaceholderType_FloatVector}
	for _, vector := range vectors {
		placeholder.Values = append(placeholder.Values, entity.FloatVector(vector).Serialize())
	}
	group, err := proto.Marshal(protoadapt.MessageV2Of(&commonpb.PlaceholderGroup{Placeholders: []*commonpb.PlaceholderValue{placeholder}}))
	fresh := bounded
	if q.Strong {
		fresh = strong
	}
	request := &milvuspb.SearchRequest{
		CollectionName: cmp.Or(q.Via, l.Name), PlaceholderGroup: group, Nq: int64(len(vectors)),
		Dsl: filter, DslType: commonpb.DslType_BoolExprV1, ConsistencyLevel: fresh.level, GuaranteeTimestamp: fresh.timestamp,
		SearchParams: entity.MapKvPairs(map[string]string{
			"anns_field": l.vectorField(), "metric_type": l.metric(), "topk": strconv.Itoa(q.Limit),
			"params": l.searchParams(q), "round_decimal": "-1",
		}),
	}
	if q.Via != "" {
		request.OutputFields = []string{stampField}
	}
	return request, err
}

func (l layout) searchParams(q Query) string {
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

func (l layout) hits(data *schemapb.SearchResultData, queries int, stamped bool) ([][]Hit, error) {
	keys, scores, stamps := data.GetIds().GetStrId().GetData(), data.GetScores(), columns(data.GetFieldsData()).integers(stampField)
	hits := make([][]Hit, queries)
	if data == nil || len(scores) != len(keys) || stamped && len(stamps) != len(keys) {
		return nil, errMalformed
	}
	if len(keys) == 0 {
		return hits, nil
	}
	if len(data.GetTopks()) != queries {
		return nil, errMalformed
	}
	all := make([]Hit, len(keys))
	for i, key := range keys {
		all[i] = Hit{Key: key, Score: scores[i]}
		if l.Vector.Space.Metric == spec.L2 {
			all[i].Score = 0 - scores[i]
		}
		if stamped {
			all[i].Stamp = stamps[i]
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
