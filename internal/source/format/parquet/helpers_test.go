package parquet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"feeder/internal/blob"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// oneFile is a store that has data under every name. It spares the fuzzer a folder for each input.
type oneFile struct {
	blob.Store
	data []byte
}

func (oneFile) Stat(context.Context, string) (blob.Info, error) { return blob.Info{}, nil }

func (s oneFile) Open(context.Context, string) (blob.File, error) {
	return openFile{bytes.NewReader(s.data)}, nil
}

type openFile struct{ *bytes.Reader }

func (openFile) Close() error { return nil }

// spillOver lowers the size of a large page until the test ends. The test must not be parallel.
func spillOver(tb testing.TB, size int64) {
	tb.Helper()
	usual := largePage
	largePage = size
	tb.Cleanup(func() { largePage = usual })
}

// visit reads up to most records of each row group, and holds them to the plan's count and types.
func visit(tb testing.TB, data []byte, most int64, each func(*source.Batch)) error {
	tb.Helper()
	f := &Format{Files: table.Files{Store: oneFile{data: data}}, Zone: time.UTC}
	in := source.Input{Name: "u.parquet", Parts: []source.Part{{Path: "u.parquet", Size: int64(len(data))}}}
	plan, err := f.Plan(tb.Context(), in, source.Want{}, nil)
	if err != nil {
		return err
	}
	open, err := f.Opener(plan)
	must(tb, err)
	for i, shard := range plan.Shards {
		reader, err := open(tb.Context(), i)
		if err != nil {
			return err
		}
		var read int64
		for ; err == nil && read < most; read += int64(batch.Len()) {
			err = reader.Read(tb.Context(), &batch)
			checkTypes(tb, plan.Schema, batch.Rows)
			each(&batch)
		}
		must(tb, reader.Close())
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err != nil && read != shard.Rows {
			tb.Fatalf("shard %d gave %d records, and its plan says %d", i, read, shard.Rows)
		}
	}
	return nil
}

// batch is kept between reads, since its cells would be most of what the fuzzer allocates.
var batch source.Batch

func checkTypes(tb testing.TB, schema record.Schema, rows []record.Row) {
	tb.Helper()
	for _, row := range rows {
		for i, v := range row.Values {
			if !v.IsNull() && v.Type() != schema[i].Type {
				tb.Fatalf("%v is not of the type of %v", v, schema[i])
			}
		}
	}
}
