package elasticsearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// pageSize is how many documents one request reads. It is well under the default max_result_window.
const pageSize = 2000

type shards struct {
	Total, Successful, Failed int
	Failures                  []struct{ Reason *cause }
}

// err is transient: shards come back.
func (s shards) err() error {
	var reason *cause
	if len(s.Failures) > 0 {
		reason = s.Failures[0].Reason
	}
	return fmt.Errorf("%d of %d shards answered: %s", s.Successful, s.Total, reason)
}

type hit struct {
	Index  string          `json:"_index"`
	ID     string          `json:"_id"`
	Source json.RawMessage `json:"_source"`
}

type results struct {
	TimedOut bool   `json:"timed_out"`
	Shards   shards `json:"_shards"`
	Hits     struct {
		Total struct{ Value int64 }
		Hits  []hit
	}
	Aggregations json.RawMessage
}

// search fails unless every shard gave its whole answer.
func (s *Store) search(ctx context.Context, v view, body object) (results, error) {
	var r results
	err := s.call(ctx, esapi.SearchRequest{
		Index: []string{v.name}, Preference: v.preference(), Body: body.reader(), AllowPartialSearchResults: new(false),
	}, &r)
	switch {
	case err != nil:
		return results{}, err
	case r.TimedOut:
		return results{}, errors.New("the search timed out")
	case r.Shards.Failed > 0 || r.Shards.Successful < max(r.Shards.Total, 1):
		return results{}, r.Shards.err()
	}
	return r, nil
}

func (s *Store) count(ctx context.Context, v view, query object) (int64, error) {
	r, err := s.search(ctx, v, object{"query": query, "size": 0, "track_total_hits": true})
	return r.Hits.Total.Value, err
}

// refresh accepts fewer successes than shards, as the total includes replicas that have no node.
func (s *Store) refresh(ctx context.Context, name string) error {
	var reply struct {
		Shards shards `json:"_shards"`
	}
	if err := s.call(ctx, esapi.IndicesRefreshRequest{Index: []string{name}}, &reply); err != nil {
		return err
	}
	if reply.Shards.Failed > 0 || reply.Shards.Successful == 0 {
		return fmt.Errorf("refresh: %w", reply.Shards.err())
	}
	return nil
}

func inState(states ...state) object { return object{"terms": object{stateField: states}} }

func withKeys(keys []string) object { return object{"ids": object{"values": keys}} }

func allOf(queries ...object) object { return object{"bool": object{"filter": queries}} }

// possibleKeys leaves out the keys that no row can have, which would fail a request or find the probe.
func possibleKeys(keys []string) []string {
	possible := make([]string, 0, len(keys))
	for _, key := range keys {
		if checkKey(key) == nil {
			possible = append(possible, key)
		}
	}
	return possible
}
