package elasticsearch

import (
	"context"
	"encoding/json"

	"feeder/internal/kind/tags/docstore"
)

// Stats implements docstore.Inspector.
func (s *Store) Stats(ctx context.Context, id string) (_ docstore.Stats, err error) {
	defer explain(&err, "measure", s.indexName(id))
	v, err := s.refreshed(ctx, s.writeAlias(id))
	if err != nil {
		return docstore.Stats{}, err
	}
	highest := object{"max": object{"field": seqField}}
	r, err := s.search(ctx, v, object{"size": 0, "aggs": object{
		"live":    object{"filter": inState(stateLive)},
		"highest": highest,
		"probe":   object{"filter": inState(stateProbe), "aggs": object{"highest": highest}},
	}})
	if err != nil {
		return docstore.Stats{}, err
	}
	// A maximum comes as a double, which is why Write keeps seq under 2^53.
	type maximum struct{ Value float64 }
	var found struct {
		Live struct {
			Count int64 `json:"doc_count"`
		}
		Highest maximum
		Probe   struct{ Highest maximum }
	}
	err = json.Unmarshal(r.Aggregations, &found)
	return docstore.Stats{Documents: found.Live.Count, HighestSeq: int64(found.Highest.Value), ProbeSeq: int64(found.Probe.Highest.Value)}, err
}

// AnyFilled implements docstore.Inspector.
func (s *Store) AnyFilled(ctx context.Context, id, column string, keys []string) (bool, error) {
	var count int64
	v, err := s.refreshed(ctx, s.writeAlias(id))
	if err == nil {
		filled := object{"exists": object{"field": docstore.FieldName(column)}}
		count, err = s.count(ctx, v, allOf(withKeys(possibleKeys(keys)), inState(stateLive), filled))
	}
	return count > 0, wrap(err, "search", s.indexName(id))
}

// Latest implements docstore.Inspector.
func (s *Store) Latest(ctx context.Context, id string, limit int) ([]string, error) {
	r, err := s.search(ctx, view{name: s.writeAlias(id)}, object{
		"query": inState(stateLive), "sort": object{seqField: "desc"}, "size": limit, "_source": false, "track_total_hits": false,
	})
	var keys []string
	for _, h := range r.Hits.Hits {
		keys = append(keys, h.ID)
	}
	return keys, wrap(err, "search", s.indexName(id))
}
