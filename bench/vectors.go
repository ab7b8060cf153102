package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/milvus-io/milvus-sdk-go/v2/client"
	"github.com/parquet-go/parquet-go"

	"feeder/internal/localstack/stacktest"
)

const (
	minInsertRatio = 0.9
	dimension      = 128
	vectorsFile    = "embeddings.parquet"
	vectorsConfig  = `  milvus: %s
pipelines:
  movies: {kind: vectors, source: {file: ` + vectorsFile + `}, key: id, vector: embedding, index: FLAT}
`
	bareCollection = "bare"
)

// batchSizes are tried in turn, and the bare loop keeps the quickest.
var batchSizes = []int{1000, 2500, 5000, 10_000, 25_000}

// vectors measures the insert step beside a bare loop that fills a collection of the same fields.
func (b *bench) vectors(ctx context.Context, rows, rounds int) error {
	server := stacktest.FullMilvus()
	b.stack.Extra = append(b.stack.Extra, server)
	up, err := b.stack.Up(ctx, server.Service)
	if err != nil {
		return err
	}
	if b.milvus, err = client.NewClient(ctx, client.Config{Address: up[0].Address}); err != nil {
		return err
	}
	defer b.milvus.Close()
	if err := errors.Join(b.configure(fmt.Sprintf(vectorsConfig, up[0].Address)), b.writeEmbeddings(rows)); err != nil {
		return err
	}
	// A child's peak memory starts at its parent's, so only this run, before the bare loop has its data, shows Feeder's.
	first, err := b.insertStep(ctx, rows)
	if err != nil {
		return err
	}
	loop, err := b.newInsertLoop(ctx, rows)
	if err != nil {
		return err
	}
	size, err := loop.bestSize(ctx)
	if err != nil {
		return err
	}
	bare, insert, err := alternate(rounds,
		func() (measurement, error) { return loop.run(ctx, size, 1) },
		func() (measurement, error) { return b.insertStep(ctx, rows) })
	if err != nil {
		return err
	}
	parallel, err := loop.run(ctx, size, 3)
	if err != nil {
		return err
	}
	insert.peak = first.peak
	whole := insert
	whole.took = insert.whole
	return report(fmt.Sprintf("%s vectors of %d from Parquet to Milvus", humanize.Comma(int64(rows)), dimension), minInsertRatio,
		bare.named("bare insert loop, "+humanize.Comma(int64(size))+" at a time"), insert.named("feeder's insert step"),
		whole.named("the whole of feeder run"), parallel.named("three bare loops at once, one round"))
}

// embedding returns the same vector for the same id.
func embedding(id int64) []float32 {
	random, vector := rand.New(rand.NewPCG(5, uint64(id))), make([]float32, dimension)
	for i := range vector {
		vector[i] = float32(random.NormFloat64())
	}
	return vector
}

func (b *bench) writeEmbeddings(rows int) error {
	type movie struct {
		ID        int64     `parquet:"id"`
		Embedding []float32 `parquet:"embedding,list"`
	}
	pages := parquet.ColumnPageBuffers(parquet.NewFileBufferPool(b.dir, "pages-*"))
	return writeParquet(filepath.Join(b.dir, vectorsFile), rows, func(id int64) movie { return movie{id, embedding(id)} }, pages)
}

func dropCollections(ctx context.Context, milvus client.Client) error {
	all, err := milvus.ListCollections(ctx)
	for _, c := range all {
		if alias, _, versioned := strings.Cut(c.Name, "__v"); versioned {
			err = errors.Join(err, milvus.DropAlias(ctx, alias))
		}
		err = errors.Join(err, milvus.DropCollection(ctx, c.Name))
	}
	return err
}

// insertStep makes a first publish. The time is that of its load step as the workflow saw it, scheduling included.
func (b *bench) insertStep(ctx context.Context, rows int) (measurement, error) {
	if err := errors.Join(dropCollections(ctx, b.milvus), b.wipe(ctx)); err != nil {
		return measurement{}, err
	}
	m, r, err := b.run(ctx, "movies", rows)
	m.whole, m.took = m.took, r.Times.Written.Sub(r.Times.Writing)
	return m, err
}
