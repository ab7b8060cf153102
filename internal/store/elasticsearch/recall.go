package elasticsearch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/kind/tags/docstore"
)

// maxHits is the default max_result_window.
const maxHits = 10_000

// Search implements docstore.Reader.
func (s *Store) Search(ctx context.Context, pin docstore.Pin, q docstore.Query) ([]docstore.Hit, error) {
	body := searchBody(q, pin.Columns)
	if body == nil {
		return nil, nil
	}
	hits := make([]docstore.Hit, 0, min(q.Limit, maxHits))
	err := s.sorted(ctx, pin, body, func(score, key gjson.Result) {
		// A key may stay in a cache, where it must not hold the whole answer in memory.
		hits = append(hits, docstore.Hit{Key: strings.Clone(key.Str), Score: score.Num})
	})
	if err != nil {
		return nil, wrap(err, "search", s.indexName(pin.Index))
	}
	return hits, nil
}

// Some implements docstore.Reader.
func (s *Store) Some(ctx context.Context, pin docstore.Pin, limit int) ([]string, error) {
	var keys []string
	body := append(appendHead(nil, limit), `"sort":["_doc","`+keyField+`"],"query":{"term":{"`+stateField+`":"`+string(stateLive)+`"}}}`...)
	err := s.sorted(ctx, pin, body, func(_, key gjson.Result) { keys = append(keys, key.Str) })
	return keys, wrap(err, "search", s.indexName(pin.Index))
}

// States implements docstore.Reader.
func (s *Store) States(ctx context.Context, pin docstore.Pin, keys []string) ([]docstore.Presence, error) {
	found := map[string]docstore.Presence{}
	for batch := range slices.Chunk(possibleKeys(keys), maxHits) {
		body := appendHead(make([]byte, 0, 256+12*len(batch)), len(batch))
		body = append(body, `"sort":["`+stateField+`","`+keyField+`"],"query":{"ids":{"values":`...)
		err := s.sorted(ctx, pin, append(appendStrings(body, batch), "}}}"...), func(first, key gjson.Result) {
			if state(first.Str) == stateDeleted {
				found[key.Str] = docstore.Deleted
			} else {
				found[key.Str] = docstore.Live
			}
		})
		if err != nil {
			return nil, wrap(err, "read from", s.indexName(pin.Index))
		}
	}
	states := make([]docstore.Presence, len(keys))
	for i, key := range keys {
		states[i] = found[key]
	}
	return states, nil
}

var sortedParts = []string{"error", "timed_out", "_shards", "hits.hits.sort"}

// sorted runs a search and yields the first and the last of each hit's sort values. These come from
// doc values and are at hand once the hits are sorted, while an _id must be decompressed from stored fields.
func (s *Store) sorted(ctx context.Context, pin docstore.Pin, query []byte, yield func(first, last gjson.Result)) error {
	body, err := s.fetch(ctx, esapi.SearchRequest{
		Index: []string{s.writeAlias(pin.Index)}, Body: bytes.NewReader(query), FilterPath: sortedParts, AllowPartialSearchResults: new(false),
		// Replicas differ in their term statistics, so a query keeps to one.
		Preference: strconv.FormatUint(xxh3.Hash(query), 36),
	})
	if err != nil {
		return err
	}
	reply := gjson.ParseBytes(body)
	counts := reply.Get("_shards")
	switch total, successful := counts.Get("total").Int(), counts.Get("successful").Int(); {
	case reply.Get("timed_out").Bool():
		return errors.New("the search timed out")
	case counts.Get("failed").Int() > 0 || successful < max(total, 1):
		return fmt.Errorf("%d of %d shards answered", successful, total)
	}
	reply.Get("hits.hits").ForEach(func(_, hit gjson.Result) bool {
		var first, last gjson.Result
		hit.Get("sort").ForEach(func(_, value gjson.Result) bool {
			last = value
			if !first.Exists() {
				first = value
			}
			return true
		})
		yield(first, last)
		return true
	})
	return nil
}
