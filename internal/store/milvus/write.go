package milvus

import (
	"context"
	"fmt"
	"strings"

	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
)

// A batch is full at these sizes. Milvus takes at most 64 MiB in one request.
const (
	batchRows  = 8192
	batchBytes = 4 << 20
)

// batch holds rows for one request, by column.
type batch struct {
	client  *Client
	layout  layout
	replace bool
	waiting vectors.Progress
	// broken is reported when the batch is sent.
	broken    error
	keys      []string
	vectors   []float32
	positions []int64
	stamps    []int64
	scalars   [][]byte
	// objects is the memory behind scalars.
	objects []byte
	bytes   int
}

// NewBatch implements vectors.Builder.
func (s *Store) NewBatch(v *catalog.Version, replace bool, waiting vectors.Progress) vectors.Batch {
	l, err := s.layout(v)
	return &batch{client: s.Client, layout: l, replace: replace, waiting: waiting, broken: err}
}

func (b *batch) Add(row record.Row) {
	b.keys = append(b.keys, strings.Clone(row.Key))
	if b.broken != nil {
		return
	}
	vector := row.Values[b.layout.vector]
	if vector.Len() != b.layout.dimension() {
		b.broken = fault.BadInput.Errorf("the vector of key %q has %d numbers, not %d", row.Key, vector.Len(), b.layout.dimension())
	}
	b.vectors = vector.AppendVector(b.vectors)
	b.positions = append(b.positions, row.Position)
	b.stamps = append(b.stamps, b.layout.Stamp)
	start := len(b.objects)
	if b.layout.hasScalars() {
		b.objects = b.layout.appendScalars(b.objects, row.Values)
		b.scalars = append(b.scalars, b.objects[start:])
	}
	const positionAndStamp = 16
	b.bytes += len(row.Key) + 4*vector.Len() + positionAndStamp + len(b.objects) - start
}

func (b *batch) Full() bool { return len(b.keys) >= batchRows || b.bytes >= batchBytes }

func (b *batch) Write(ctx context.Context) (err error) {
	defer b.reset()
	ctx = whileLimited(ctx, func() { b.waiting("waiting for Milvus's rate limit") })
	if !b.replace {
		defer b.client.explain(&err, "insert into", b.layout.Name)
		return b.insert(ctx)
	}
	defer b.client.explain(&err, "upsert into", b.layout.Name)
	if len(b.keys) == 0 {
		return nil
	}
	lite, err := b.client.isLite(ctx)
	if err != nil {
		return err
	}
	// Lite's upsert keeps the old value of a column that is now null. Its insert replaces the row.
	if lite && b.layout.hasScalars() {
		return b.insert(ctx)
	}
	return b.upsert(ctx)
}

// reset empties the batch and keeps its memory.
func (b *batch) reset() {
	b.keys, b.vectors, b.positions, b.stamps = b.keys[:0], b.vectors[:0], b.positions[:0], b.stamps[:0]
	b.scalars, b.objects, b.bytes = b.scalars[:0], b.objects[:0], 0
	if b.layout.vector >= 0 {
		b.broken = nil
	}
}

func (b *batch) fieldData() []*schemapb.FieldData {
	scalars := func(name string, t schemapb.DataType, data *schemapb.ScalarField) *schemapb.FieldData {
		return &schemapb.FieldData{FieldName: name, Type: t, Field: &schemapb.FieldData_Scalars{Scalars: data}}
	}
	integers := func(name string, data []int64) *schemapb.FieldData {
		longs := &schemapb.ScalarField_LongData{LongData: &schemapb.LongArray{Data: data}}
		return scalars(name, schemapb.DataType_Int64, &schemapb.ScalarField{Data: longs})
	}
	keys := &schemapb.ScalarField_StringData{StringData: &schemapb.StringArray{Data: b.keys}}
	numbers := &schemapb.VectorField_FloatVector{FloatVector: &schemapb.FloatArray{Data: b.vectors}}
	vector := &schemapb.FieldData_Vectors{Vectors: &schemapb.VectorField{Dim: int64(b.layout.dimension()), Data: numbers}}
	fields := []*schemapb.FieldData{
		scalars(b.layout.keyField, schemapb.DataType_VarChar, &schemapb.ScalarField{Data: keys}),
		{FieldName: b.layout.vectorField(), Type: schemapb.DataType_FloatVector, Field: vector},
		integers(positionField, b.positions),
		integers(stampField, b.stamps),
	}
	if b.layout.hasScalars() {
		fields = append(fields, entity.NewColumnJSONBytes(dynamicField, b.scalars).WithIsDynamic(true).FieldData())
	}
	return fields
}

// insert sends the batch once. The full server keeps both copies of a row that is inserted again: see Deduplicate.
func (b *batch) insert(ctx context.Context) error {
	return b.send(ctx, func() (int64, error) {
		reply, err := call(ctx, b.client, b.client.service.Insert, &milvuspb.InsertRequest{
			CollectionName: b.layout.Name, FieldsData: b.fieldData(), NumRows: uint32(len(b.keys)),
		})
		return reply.GetInsertCnt(), err
	})
}

func (b *batch) upsert(ctx context.Context) error {
	return b.send(ctx, func() (int64, error) {
		reply, err := call(ctx, b.client, b.client.service.Upsert, &milvuspb.UpsertRequest{
			CollectionName: b.layout.Name, FieldsData: b.fieldData(), NumRows: uint32(len(b.keys)),
		})
		return reply.GetUpsertCnt(), err
	})
}

func (b *batch) send(ctx context.Context, request func() (acknowledged int64, err error)) error {
	if len(b.keys) == 0 || b.broken != nil {
		return b.broken
	}
	return b.client.alone(ctx, b.layout.Name, func() error {
		acknowledged, err := request()
		if err == nil && acknowledged != int64(len(b.keys)) {
			return fmt.Errorf("the server acknowledged %d of %d rows", acknowledged, len(b.keys))
		}
		return err
	})
}
