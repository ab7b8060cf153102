package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/milvus-io/milvus-sdk-go/v2/client"
	"github.com/milvus-io/milvus-sdk-go/v2/entity"
	"golang.org/x/sync/errgroup"
)

// insertLoop is the bare client. It has every column ready in memory.
type insertLoop struct {
	milvus client.Client
	// like is the collection that Feeder made.
	like    *entity.Collection
	rows    int
	columns []entity.Column
}

// newInsertLoop copies the fields of the server's only collection.
func (b *bench) newInsertLoop(ctx context.Context, rows int) (*insertLoop, error) {
	all, err := b.milvus.ListCollections(ctx)
	if err != nil {
		return nil, err
	}
	if len(all) != 1 {
		return nil, fmt.Errorf("one publish left %d collections", len(all))
	}
	l := &insertLoop{milvus: b.milvus, rows: rows}
	if l.like, err = b.milvus.DescribeCollection(ctx, all[0].Name); err != nil {
		return nil, err
	}
	l.like.Schema.CollectionName = bareCollection
	numbers, keys, vectors := make([]int64, rows), make([]string, rows), make([][]float32, rows)
	for i := range rows {
		numbers[i], keys[i], vectors[i] = int64(i), strconv.Itoa(i), embedding(int64(i))
	}
	for _, field := range l.like.Schema.Fields {
		switch field.DataType {
		case entity.FieldTypeVarChar:
			l.columns = append(l.columns, entity.NewColumnVarChar(field.Name, keys))
		case entity.FieldTypeInt64:
			l.columns = append(l.columns, entity.NewColumnInt64(field.Name, numbers))
		case entity.FieldTypeFloatVector:
			l.columns = append(l.columns, entity.NewColumnFloatVector(field.Name, dimension, vectors))
		default:
			return nil, fmt.Errorf("the bare loop has no data for the field %s of type %s", field.Name, field.DataType.Name())
		}
	}
	return l, nil
}

// bestSize gives each size two tries, as one can meet the server's background work.
func (l *insertLoop) bestSize(ctx context.Context) (best int, err error) {
	var least time.Duration
	for _, size := range slices.Repeat(batchSizes, 2) {
		m, err := l.run(ctx, size, 1)
		if err != nil {
			return 0, err
		}
		fmt.Fprintf(os.Stderr, "batches of %d: bare %.2f s\n", size, m.took.Seconds())
		if best == 0 || m.took < least {
			best, least = size, m.took
		}
	}
	return best, nil
}

// run times the inserts alone, into a new collection.
func (l *insertLoop) run(ctx context.Context, size, atOnce int) (measurement, error) {
	if err := dropCollections(ctx, l.milvus); err != nil {
		return measurement{}, err
	}
	if err := l.milvus.CreateCollection(ctx, l.like.Schema, l.like.ShardNum); err != nil {
		return measurement{}, err
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	start := time.Now()
	for from := 0; from < l.rows; from += size {
		var batch []entity.Column
		for _, column := range l.columns {
			batch = append(batch, column.Slice(from, min(from+size, l.rows)))
		}
		want := batch[0].Len()
		group.Go(func() error {
			ids, err := l.milvus.Insert(ctx, bareCollection, "", batch...)
			if err == nil && ids.Len() != want {
				err = fmt.Errorf("the bare loop had %d of %d vectors taken", ids.Len(), want)
			}
			return err
		})
	}
	err := group.Wait()
	return measurement{rows: l.rows, took: time.Since(start)}, err
}
