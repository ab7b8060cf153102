package featurestore_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisclient"
)

// A larger version has more buckets, so a write has fewer rows for each. This writes the start of one, with rows of 80 bytes.
func BenchmarkWriteByVersionSize(b *testing.B) {
	const batchRows, rowBytes = 16384, 80
	client := redis.NewClient(&redis.Options{Addr: stacktest.Redis(b, stacktest.Private(b), localstack.Redis, stacktest.RedisVersion, "maxmemory 1000gb")})
	defer client.Close()
	busy := func() (seconds float64) {
		info := client.InfoMap(b.Context(), "cpu")
		for _, part := range []string{"used_cpu_user", "used_cpu_sys"} {
			n, _ := strconv.ParseFloat(info.Item("CPU", part), 64)
			seconds += n
		}
		return seconds
	}
	values := []record.Value{record.StringValue(strings.Repeat("x", rowBytes-15))}
	for _, rows := range []int64{1e7, 1e8, 1e9} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			store, ctx := featurestore.New(redisclient.Wrap(client), stacktest.Site(b), spec.Features, "users"), b.Context()
			v := catalog.Version{ID: "v1", Key: []string{"id"}, Schema: record.Schema{{Name: "text", Type: record.String}}, Size: catalog.Size{Rows: rows, RowBytes: rowBytes}}
			if err := store.BeginBatchUpdate(ctx, v); err != nil {
				b.Fatal(err)
			}
			var batch features.Batch
			written, before := int64(0), busy()
			for b.Loop() {
				for batch.Reset(); batch.Len() < batchRows; written++ {
					batch.Add(record.Row{Key: strconv.FormatInt(written, 10), Position: written, Values: values})
				}
				if err := store.BatchUpdate(ctx, v.ID, &batch); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(written), "µs/row")
			b.ReportMetric((busy()-before)*1e6/float64(written), "redis-µs/row")
		})
	}
}

// Serving reads in pieces, so that it can stop a read that is too large. That must cost an ordinary read nothing.
func BenchmarkReadWholeAndInPieces(b *testing.B) {
	client := redis.NewClient(&redis.Options{Addr: stacktest.Address(b, localstack.Redis)})
	defer client.Close()
	store, ctx := featurestore.New(redisclient.Wrap(client), stacktest.Site(b), spec.Features, "users"), b.Context()
	v := catalog.Version{ID: "v1", Turn: 1, Key: []string{"id"}, Size: catalog.Size{Rows: 100, RowBytes: 180}}
	var values []record.Value
	for i := range 20 {
		v.Schema = append(v.Schema, record.Column{Name: fmt.Sprint("f", i), Type: record.Float})
		values = append(values, record.FloatValue(float64(i)))
	}
	var batch features.Batch
	var all []string
	for i := range v.Size.Rows {
		all = append(all, fmt.Sprint(i))
		batch.Add(record.Row{Key: all[i], Position: i, Values: values})
	}
	err := errors.Join(
		store.BeginBatchUpdate(ctx, v),
		store.BatchUpdate(ctx, v.ID, &batch),
		store.Seal(ctx, v.ID),
		store.Record(ctx, v.ID, v.Turn, catalog.Review{Keys: v.Size.Rows}),
		store.CommitBatchUpdate(ctx, catalog.Commit{Version: v.ID, Turn: v.Turn}),
	)
	if err != nil {
		b.Fatal(err)
	}
	for _, entities := range []int{1, 100} {
		keys := all[:entities]
		keysOf := func(*catalog.Version) ([]string, error) { return keys, nil } //nolint:unparam // GetMetered sets the signature.
		measure := func(how string, read func() (features.Result, error)) {
			b.Run(fmt.Sprint(entities, "/", how), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := read(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		measure("whole", func() (features.Result, error) { return features.Get(ctx, store, keys) })
		measure("pieces", func() (features.Result, error) {
			return features.GetMetered(ctx, store, spec.Pipeline{}, keysOf, func(int64) error { return nil })
		})
	}
}
