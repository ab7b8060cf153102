package milvus

import (
	"context"
	"fmt"
	"strings"

	"github.com/milvus-io/milvus-proto/go-api/v2/milvuspb"
	"github.com/milvus-io/milvus-proto/go-api/v2/schemapb"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"

	"feeder/internal/fault"
	"feeder/internal/record"
)

// Batch holds rows for one request, by column. It is for one goroutine at a time.
type Batch struct {
	layout layout
	// broken is reported when the batch is sent.
	broken    error
	keys      []string
	vectors   []float32
	positions []int64
	stamps    []int64
	carried   [][]byte
	// objects is the memory behind carried.
	objects []byte
	bytes   int
}

// NewBatch returns an empty batch.
func NewBatch(collection Collection) *Batch {
	l, err := collection.layout()
	return &Batch{layout: l, broken: err}
}

// Add copies a row, whose values follow the collection's schema and have passed Conform.
func (b *Batch) Add(row record.Row) {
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
	if b.layout.carries() {
		b.objects = b.layout.appendCarried(b.objects, row.Values)
		b.carried = append(b.carried, b.objects[start:])
	}
	const positionAndStamp = 16
	b.bytes += len(row.Key) + 4*vector.Len() + positionAndStamp + len(b.objects) - start
}

// Len counts the rows.
func (b *Batch) Len() int { return len(b.keys) }

// Bytes is about the size of the request. Milvus takes at most 64 MiB.
func (b *Batch) Bytes() int { return b.bytes }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.keys, b.vectors, b.positions, b.stamps = b.keys[:0], b.vectors[:0], b.positions[:0], b.stamps[:0]
	b.carried, b.objects, b.bytes = b.carried[:0], b.objects[:0], 0
	if b.layout.vector >= 0 {
		b.broken = nil
	}
}

func (b *Batch) fieldData() []*schemapb.FieldData {
	scalars := func(name string, t schemapb.DataType, data *schemapb.ScalarField) *schemapb.FieldData {
		return &schemapb.FieldData{FieldName: name, Type: t, Field: &schemapb.FieldData_Scalars{Scalars: data}}
	}
	integers := func(name string, data []int64) *schemapb.FieldData {
		return scalars(name, schemapb.DataType_Int64, &schemapb.ScalarField{Data: &schemapb.ScalarField_LongData{LongData: &schemapb.LongArray{Data: data}}})
	}
	fields := []*schemapb.FieldData{
		scalars(b.layout.keyField, schemapb.DataType_VarChar, &schemapb.ScalarField{
			Data: &schemapb.ScalarField_StringData{StringData: &schemapb.StringArray{Data: b.keys}},
		}),
		{FieldName: b.layout.vectorField(), Type: schemapb.DataType_FloatVector, Field: &schemapb.FieldData_Vectors{Vectors: &schemapb.VectorField{
			Dim: int64(b.layout.dimension()), Data: &schemapb.VectorField_FloatVector{FloatVector: &schemapb.FloatArray{Data: b.vectors}},
		}}},
		integers(positionField, b.positions),
		integers(stampField, b.stamps),
	}
	if b.layout.carries() {
		fields = append(fields, entity.NewColumnJSONBytes(dynamicField, b.carried).WithIsDynamic(true).FieldData())
	}
	return fields
}

// Insert sends a batch once. After an error its rows may be there or not, and the full
// server keeps both copies of a row that is inserted again: see MendTwins.
func (c *Client) Insert(ctx context.Context, b *Batch) (err error) {
	defer c.explain(&err, "insert into", b.layout.Name)
	return c.insert(ctx, b)
}

func (c *Client) insert(ctx context.Context, b *Batch) error {
	return c.write(ctx, b, func() (int64, error) {
		reply, err := call(ctx, c, c.service.Insert, &milvuspb.InsertRequest{
			CollectionName: b.layout.Name, FieldsData: b.fieldData(), NumRows: uint32(b.Len()),
		})
		return reply.GetInsertCnt(), err
	})
}

// Upsert is Insert, but replaces every row that has one of the batch's keys.
func (c *Client) Upsert(ctx context.Context, b *Batch) (err error) {
	defer c.explain(&err, "upsert into", b.layout.Name)
	if b.Len() == 0 {
		return nil
	}
	lite, err := c.isLite(ctx)
	if err != nil {
		return err
	}
	// Lite's upsert keeps the old value of a column that is now null. Its insert replaces the row.
	if lite && b.layout.carries() {
		return c.insert(ctx, b)
	}
	return c.upsert(ctx, b)
}

func (c *Client) upsert(ctx context.Context, b *Batch) error {
	return c.write(ctx, b, func() (int64, error) {
		reply, err := call(ctx, c, c.service.Upsert, &milvuspb.UpsertRequest{
			CollectionName: b.layout.Name, FieldsData: b.fieldData(), NumRows: uint32(b.Len()),
		})
		return reply.GetUpsertCnt(), err
	})
}

func (c *Client) write(ctx context.Context, b *Batch, send func() (acknowledged int64, err error)) error {
	if b.Len() == 0 || b.broken != nil {
		return b.broken
	}
	return c.alone(ctx, b.layout.Name, func() error {
		acknowledged, err := send()
		if err == nil && acknowledged != int64(b.Len()) {
			return fmt.Errorf("the server acknowledged %d of %d rows", acknowledged, b.Len())
		}
		return err
	})
}
