package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/kind/features"
	"feeder/internal/site/intake"
	"feeder/internal/source"
	"feeder/internal/spec"
)

const rowGroupRows = 100_000

func featureNames() []string {
	return strings.Fields("F0 F1 F2 F3 F4 F5 F6 F7 F8 F9 N0 N1 N2 N3 N4 N5 N6 Country Device Segment")
}

// user has a key and 20 features: 10 float32, 7 int64 and 3 short strings. Only Feast needs the time.
type user struct {
	ID                                     int64
	F0, F1, F2, F3, F4, F5, F6, F7, F8, F9 float32
	N0, N1, N2, N3, N4, N5, N6             int64
	Country                                string `parquet:",dict"`
	Device                                 string `parquet:",dict"`
	Segment                                string `parquet:",dict"`
	At                                     int64  `parquet:",timestamp(microsecond)"`
}

// writeParquet writes the rows that next makes from their numbers.
func writeParquet[T any](path string, rows int, next func(id int64) T, options ...parquet.WriterOption) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	options = append(options, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(rowGroupRows))
	writer := parquet.NewGenericWriter[T](file, options...)
	batch := make([]T, 0, 1000)
	for id := range int64(rows) {
		batch = append(batch, next(id))
		if len(batch) == cap(batch) || id == int64(rows)-1 {
			if _, err := writer.Write(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return errors.Join(writer.Close(), file.Close())
}

func writeUsers(path string, rows int) error {
	random := rand.New(rand.NewPCG(1, 2))
	f, n := random.Float32, random.Int64N
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	return writeParquet(path, rows, func(id int64) user {
		return user{
			id, f(), f(), f(), f(), f(), f(), f(), f(), f(), f(),
			n(100), n(1000), n(1000), n(100_000), n(100_000), n(10_000_000), 1_700_000_000 + n(50_000_000),
			pick("BR", "DE", "IN", "JP", "US"), pick("android", "ios", "web", "tv"), pick("new", "casual", "regular", "lapsed"),
			time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC).UnixMicro(),
		}
	})
}

// writeCommands writes one SET per row of the Parquet file, with the very key and value that Feeder stores.
func writeCommands(ctx context.Context, parquetPath, path string) error {
	p := spec.Default("users")
	p.Source.File, p.Key, p.Select = parquetPath, []string{"ID"}, featureNames()
	src, err := intake.Reopen(nil, p, nil)
	if err != nil {
		return err
	}
	in, err := src.Find(ctx, time.Time{})
	if err != nil {
		return err
	}
	plan, err := intake.Plan(ctx, src, in, p, nil, func(int64) {})
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	var packed features.Batch
	for batch, err := range source.Batches(ctx, src, plan, 0, len(plan.Shards)) {
		if err != nil {
			return err
		}
		for _, row := range batch.Rows {
			row.Key, row.Values = row.Values[0].Text(), row.Values[1:]
			packed.Reset()
			packed.Add(row)
			key, value := packed.At(0)
			fmt.Fprintf(out, "*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(key), key, len(value), value)
		}
	}
	return errors.Join(out.Flush(), file.Close())
}
