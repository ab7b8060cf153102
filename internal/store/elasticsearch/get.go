package elasticsearch

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
)

// getAttempts bounds how often Get starts again because the alias moved under it.
const getAttempts = 3

var errMoved = errors.New("the alias moved during the read, or points at several indices")

// Get implements docstore.Reader, by a search of the public alias.
func (s *Store) Get(ctx context.Context, keys []string) (indexID string, entities []docstore.Entity, err error) {
	for range getAttempts {
		if indexID, entities, err = s.get(ctx, keys); !errors.Is(err, errMoved) {
			break
		}
	}
	return indexID, entities, wrap(err, "read", s.alias)
}

func (s *Store) get(ctx context.Context, keys []string) (string, []docstore.Entity, error) {
	index, err := s.liveIndex(ctx)
	if err != nil {
		return "", nil, err
	}
	entities := make([]docstore.Entity, 0, len(keys))
	for batch := range slices.Chunk(keys, pageSize) {
		found, err := s.getBatch(ctx, index, batch)
		if err != nil {
			return "", nil, err
		}
		for _, key := range batch {
			entities = append(entities, found[key])
		}
	}
	return index.ID, entities, nil
}

func (s *Store) liveIndex(ctx context.Context) (docstore.Index, error) {
	v, err := s.survey(ctx)
	index := docstore.LiveIn(v.own)
	if err == nil && !index.Live {
		err = docstore.ErrNothingLive
	}
	return index, err
}

func (s *Store) getBatch(ctx context.Context, index docstore.Index, keys []string) (map[string]docstore.Entity, error) {
	r, err := s.search(ctx, view{name: s.alias}, object{"query": withKeys(possibleKeys(keys)), "size": len(keys)})
	if errors.Is(err, docstore.ErrIndexGone) {
		return nil, errMoved
	}
	if err != nil {
		return nil, err
	}
	// Only a hit says which index answered.
	if len(r.Hits.Hits) == 0 {
		now, err := s.liveIndex(ctx)
		if err == nil && now.UUID != index.UUID {
			err = errMoved
		}
		return nil, err
	}
	found := make(map[string]docstore.Entity, len(r.Hits.Hits))
	for _, h := range r.Hits.Hits {
		if h.Index != s.indexName(index.ID) {
			return nil, errMoved
		}
		found[h.ID] = docstore.Entity{Found: true, Value: rowOf(h.Source, index.Columns)}
	}
	return found, nil
}

// rowOf copies each value's text, so that no number passes through a float.
func rowOf(document []byte, columns record.Schema) json.RawMessage {
	fields := gjson.ParseBytes(document).Map()
	row := append(make([]byte, 0, len(document)), '{')
	for i, column := range columns {
		if i > 0 {
			row = append(row, ',')
		}
		row = append(gjson.AppendJSONString(row, column.Name), ':')
		if value, has := fields[docstore.FieldName(column.Name)]; has {
			row = append(row, value.Raw...)
		} else {
			row = append(row, "null"...)
		}
	}
	return append(row, '}')
}
