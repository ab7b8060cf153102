package elasticsearch

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
)

func (h hit) own() gjson.Result { return gjson.GetBytes(h.Source, ownField) }

func (h hit) key() string { return h.own().Get("key").String() }

func (h hit) stamp() (docstore.Stamp, error) {
	own := h.own()
	stamp := docstore.Stamp{
		Key:     h.ID,
		Found:   true,
		Deleted: state(own.Get("state").Str) == stateDeleted,
		Hash:    own.Get("hash").Str,
		Seq:     own.Get("seq").Int(),
	}
	if err := stamp.At.UnmarshalText([]byte(own.Get("at").Str)); err != nil {
		return docstore.Stamp{}, fault.Corrupt.Errorf("document %q: %w (run with --rebuild)", h.ID, err)
	}
	return stamp, nil
}

// Stamps implements docstore.Inspector.
func (s *Store) Stamps(ctx context.Context, id string, keys []string, progress func(done int)) ([]docstore.Stamp, error) {
	stamps := make([]docstore.Stamp, 0, len(keys))
	for batch := range slices.Chunk(keys, pageSize) {
		found, err := s.getStamps(ctx, id, possibleKeys(batch))
		if err != nil {
			return nil, wrap(err, "read from", s.indexName(id))
		}
		for _, key := range batch {
			stamp := found[key]
			stamp.Key = key
			stamps = append(stamps, stamp)
		}
		if progress != nil {
			progress(len(stamps))
		}
	}
	return stamps, nil
}

func (s *Store) getStamps(ctx context.Context, id string, keys []string) (map[string]docstore.Stamp, error) {
	found := map[string]docstore.Stamp{}
	if len(keys) == 0 {
		return found, nil
	}
	var reply struct {
		Docs []struct {
			hit
			Found *bool
			Error *cause
		}
	}
	err := s.call(ctx, esapi.MgetRequest{
		Index:          s.writeAlias(id),
		Body:           object{"ids": keys}.reader(),
		SourceIncludes: []string{ownField},
		FilterPath:     []string{"docs.found", "docs.error", "docs._source"},
	}, &reply)
	if err != nil {
		return nil, err
	}
	if len(reply.Docs) != len(keys) {
		return nil, fmt.Errorf("asked for %d documents, and the answer has %d", len(keys), len(reply.Docs))
	}
	for i, doc := range reply.Docs {
		if doc.Error != nil || doc.Found == nil {
			return nil, fmt.Errorf("document %q: %w", keys[i], getFailure(doc.Error).classified())
		}
		if *doc.Found {
			doc.ID = keys[i]
			if found[doc.ID], err = doc.stamp(); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// Scan implements docstore.Inspector.
func (s *Store) Scan(ctx context.Context, id string) iter.Seq2[docstore.Stamp, error] {
	return s.scanWith(ctx, id, func(h hit) (docstore.Stamp, error) {
		// The order is that of the copy, since ids cannot be sorted.
		if key := h.key(); key != h.ID {
			return docstore.Stamp{}, fault.Corrupt.Errorf("document %q says that its key is %q (run with --rebuild)", h.ID, key)
		}
		return h.stamp()
	})
}

// scanWith yields what read makes of each document, unless that is not Found.
func (s *Store) scanWith(ctx context.Context, id string, read func(hit) (docstore.Stamp, error)) iter.Seq2[docstore.Stamp, error] {
	return func(yield func(docstore.Stamp, error) bool) {
		if err := s.scan(ctx, s.writeAlias(id), read, func(stamp docstore.Stamp) bool { return !stamp.Found || yield(stamp, nil) }); err != nil {
			yield(docstore.Stamp{}, wrap(err, "scan", s.indexName(id)))
		}
	}
}

func (s *Store) scan(ctx context.Context, name string, read func(hit) (docstore.Stamp, error), yield func(docstore.Stamp) bool) error {
	v, err := s.refreshed(ctx, name)
	if err != nil {
		return err
	}
	request := object{
		"query": inState(stateLive, stateDeleted), "sort": keyField, "size": pageSize,
		"_source": ownField, "track_total_hits": false,
	}
	for {
		page, err := s.search(ctx, v, request)
		if err != nil || len(page.Hits.Hits) == 0 {
			return err
		}
		for _, h := range page.Hits.Hits {
			if stamp, err := read(h); err != nil || !yield(stamp) {
				return err
			}
		}
		last := page.Hits.Hits[len(page.Hits.Hits)-1].key()
		if last == "" {
			return nil // documents without a key come last
		}
		request["search_after"] = []string{last}
	}
}

// Absent implements docstore.Inspector.
func (s *Store) Absent(ctx context.Context, from, in string, progress func(done int)) iter.Seq2[docstore.Stamp, error] {
	return func(yield func(docstore.Stamp, error) bool) {
		read := 0
		// A rebuild is the remedy for a damaged index, so a document that does not know its own key is passed over.
		outline := func(h hit) (docstore.Stamp, error) {
			read++
			if read%pageSize == 0 {
				progress(read)
			}
			return docstore.Stamp{Key: h.ID, Found: h.key() == h.ID, Deleted: state(h.own().Get("state").Str) == stateDeleted}, nil
		}
		next, stop := iter.Pull2(s.scanWith(ctx, in, outline))
		defer stop()
		other, otherErr, more := next()
		for stamp, err := range s.scanWith(ctx, from, outline) {
			for err == nil && otherErr == nil && more && other.Key < stamp.Key {
				other, otherErr, more = next()
			}
			if err == nil {
				err = otherErr
			}
			if err != nil {
				yield(docstore.Stamp{}, err)
				return
			}
			if other.Key != stamp.Key && !yield(stamp, nil) {
				return
			}
		}
	}
}
