package milvus

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"

	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
)

const (
	maxRowsPerCall  = 1000
	maxBytesPerCall = 32 << 20
)

var errMalformed = errors.New("the server's answer is incomplete")

// freshness is how recent the writes are that a read must see.
type freshness struct {
	level commonpb.ConsistencyLevel
	// timestamp says the same in the way that older servers understand.
	timestamp uint64
}

var (
	strong  = freshness{commonpb.ConsistencyLevel_Strong, 0}
	bounded = freshness{commonpb.ConsistencyLevel_Bounded, 2}
)

// columns is an answer's data.
type columns []*schemapb.FieldData

func (cs columns) field(name string) *schemapb.FieldData {
	for _, c := range cs {
		if c.GetFieldName() == name {
			return c
		}
	}
	return nil
}

func (cs columns) integers(name string) []int64 {
	return cs.field(name).GetScalars().GetLongData().GetData()
}
func (cs columns) texts(name string) []string {
	return cs.field(name).GetScalars().GetStringData().GetData()
}

func (c *Client) query(ctx context.Context, name, filter string, fresh freshness, fields ...string) (columns, error) {
	reply, err := call(ctx, c, c.service.Query, &milvuspb.QueryRequest{
		CollectionName: name, Expr: filter, OutputFields: fields, ConsistencyLevel: fresh.level, GuaranteeTimestamp: fresh.timestamp,
	})
	return reply.GetFieldsData(), err
}

// Count implements vectors.Searcher.
func (s *Store) Count(ctx context.Context, v *catalog.Version) (n int64, err error) {
	defer s.explain(&err, "count", s.CollectionName(v.ID))
	// Lite would count a collection that it cannot search.
	if err := s.loaded(ctx, s.CollectionName(v.ID)); err != nil {
		return 0, err
	}
	return s.count(ctx, s.CollectionName(v.ID), "", strong)
}

func (c *Client) count(ctx context.Context, name, filter string, fresh freshness) (int64, error) {
	const field = "count(*)"
	answer, err := c.query(ctx, name, filter, fresh, field)
	if err != nil {
		return 0, err
	}
	if counts := answer.integers(field); len(counts) == 1 {
		return counts[0], nil
	}
	return 0, errMalformed
}

// Read implements vectors.Searcher.
func (s *Store) Read(ctx context.Context, v *catalog.Version, keys []string) (entities []dataset.Entity, err error) {
	defer s.explain(&err, "read", s.CollectionName(v.ID))
	l, err := s.layout(v)
	if err != nil {
		return nil, err
	}
	found := make(map[string]dataset.Entity, len(keys))
	asked := storable(keys)
	if len(asked) == 0 && len(keys) > 0 {
		if err := s.loaded(ctx, l.Name); err != nil {
			return nil, err
		}
	}
	for chunk := range slices.Chunk(asked, l.rowsPerCall()) {
		rows, err := s.rows(ctx, l, l.keyIn(chunk), strong)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			found[row.Key] = dataset.Entity{Found: true, Position: row.Position, Values: row.Values}
		}
	}
	entities = make([]dataset.Entity, len(keys))
	for i, key := range keys {
		entities[i] = found[key]
	}
	return entities, nil
}

// rowsPerCall is how many rows surely fit in one message.
func (l layout) rowsPerCall() int {
	size := record.MaxKeyBytes + 4*l.dimension()
	if l.hasScalars() {
		size += maxScalarBytes
	}
	return min(maxRowsPerCall, max(maxBytesPerCall/size, 1))
}

func (c *Client) rows(ctx context.Context, l layout, filter string, fresh freshness) ([]record.Row, error) {
	answer, err := c.query(ctx, l.Name, filter, fresh, "*")
	if err != nil {
		return nil, err
	}
	keys, positions, dim := answer.texts(l.keyField), answer.integers(positionField), l.dimension()
	numbers := answer.field(l.vectorField()).GetVectors().GetFloatVector().GetData()
	scalars := answer.field(dynamicField).GetScalars().GetJsonData().GetData()
	if len(positions) != len(keys) || len(numbers) != dim*len(keys) || l.hasScalars() && len(scalars) != len(keys) {
		return nil, errMalformed
	}
	rows := make([]record.Row, len(keys))
	for i, key := range keys {
		values := make([]record.Value, len(l.Schema))
		values[l.vector] = record.VectorValue(numbers[i*dim : (i+1)*dim])
		if l.hasScalars() {
			l.readScalars(scalars[i], values)
		}
		rows[i] = record.Row{Key: key, Position: positions[i], Values: values}
	}
	return rows, nil
}

// CountMatching implements vectors.Searcher.
func (s *Store) CountMatching(ctx context.Context, v *catalog.Version, q vectors.Request) (n int64, err error) {
	defer s.explain(&err, "count", s.CollectionName(v.ID))
	_, filter, err := s.filterFor(ctx, v, q)
	if err != nil {
		return 0, err
	}
	return s.count(ctx, s.CollectionName(v.ID), filter, bounded)
}

// ReadMatching implements vectors.Searcher. The rows come in one reply.
func (s *Store) ReadMatching(ctx context.Context, v *catalog.Version, q vectors.Request, yield func(string, []float32)) (err error) {
	defer s.explain(&err, "read", s.CollectionName(v.ID))
	l, filter, err := s.filterFor(ctx, v, q)
	if err != nil {
		return err
	}
	// Milvus refuses a query that has neither a filter nor a limit.
	answer, err := s.query(ctx, l.Name, cmp.Or(filter, l.keyField+` != ""`), bounded, l.keyField, l.vectorField())
	if err != nil {
		return err
	}
	keys, dim := answer.texts(l.keyField), l.dimension()
	numbers := answer.field(l.vectorField()).GetVectors().GetFloatVector().GetData()
	if len(numbers) != dim*len(keys) {
		return errMalformed
	}
	for i, key := range keys {
		yield(key, numbers[i*dim:(i+1)*dim])
	}
	return nil
}

func (s *Store) filterFor(ctx context.Context, v *catalog.Version, q vectors.Request) (l layout, filter string, err error) {
	if l, err = s.layout(v); err != nil {
		return l, "", err
	}
	server, err := s.serverVersion(ctx)
	if err != nil {
		return l, "", err
	}
	filter, err = l.filter(q, server)
	return l, filter, err
}
