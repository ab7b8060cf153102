// Package parquet reads Parquet files, one row group to a shard and one column at a time.
package parquet

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

const readBufferBytes = 32 << 10

var fileOptions = []parquet.FileOption{
	parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBufferBytes), codecs,
}

// Format reads Parquet.
type Format struct {
	Files table.Files
	// Zone is that of dates, and of timestamps that are not adjusted to UTC.
	Zone *time.Location
}

// detail is what a reader needs beyond the plan.
type detail struct {
	Keys int `json:"keys"`
}

// Plan reads only footers. A shard's Start is the index of its row group.
func (f *Format) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	p := newPlanner(in, want)
	for i, part := range in.Parts {
		if err := ctx.Err(); err != nil {
			return source.Plan{}, err
		}
		p.plan.Spans = append(p.plan.Spans, source.Span{Base: p.rows, Place: f.Files.Name(part.Path), Unit: "row"})
		add := func(file *table.File) error {
			return guard(func() error { return p.addPart(i, file) })
		}
		if err := f.Files.Visit(ctx, part, progress, add); err != nil {
			return source.Plan{}, err
		}
	}
	var err error
	if p.plan.Schema, err = p.schema(); err != nil {
		return source.Plan{}, err
	}
	p.plan.Detail, err = json.Marshal(detail{Keys: len(want.Key)})
	return p.plan, err
}

func openLayout(file *table.File) (*layout, error) {
	footer, err := parquet.OpenFile(file, file.Size, fileOptions...)
	if err != nil {
		return nil, err
	}
	return layoutOf(footer)
}

// guard turns a panic into an error, since the library trusts the sizes and indexes in a file.
func guard(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return do()
}
