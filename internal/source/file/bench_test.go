package file

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

const benchRows = 200_000

// benchFiles returns rows of an int64 key, 10 float32, 7 int64 and 3 short strings in each format.
func benchFiles(b *testing.B) tree {
	b.Helper()
	schema, group := record.Schema{{Name: "id"}}, parquet.Group{"id": parquet.Int(64)}
	for i := range 20 {
		node := parquet.Leaf(parquet.FloatType)
		if i >= 17 {
			node = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
		} else if i >= 10 {
			node = parquet.Int(64)
		}
		// A group sorts its columns by name.
		name := fmt.Sprintf("v%02d", i)
		schema, group[name] = append(schema, record.Column{Name: name}), parquet.Optional(node)
	}
	var columnar bytes.Buffer
	w := parquet.NewWriter(&columnar, parquet.NewSchema("t", group), parquet.Compression(&parquet.Snappy))
	text, lines := []byte(strings.Join(schema.Names(), ",")), []byte(nil)
	random := rand.New(rand.NewPCG(1, 2))
	for id := range int64(benchRows) {
		row, values := parquet.Row{parquet.Int64Value(id).Level(0, 0, 0)}, []record.Value{record.IntValue(id)}
		text = fmt.Append(text, "\n", fmt.Sprint(id))
		for i := range 20 {
			f, n := random.Float32(), random.Int64N(10_000)
			cell, value := parquet.FloatValue(f), record.Float32Value(f)
			if i >= 17 {
				word := fmt.Sprint("w", n)
				cell, value = parquet.ValueOf(word), record.StringValue(word)
			} else if i >= 10 {
				cell, value = parquet.Int64Value(n), record.IntValue(n)
			}
			row, values = append(row, cell.Level(0, 1, i+1)), append(values, value)
			text = fmt.Append(text, ",", strings.Trim(value.String(), `"`))
		}
		_, err := w.WriteRows([]parquet.Row{row})
		must(b, err)
		lines = append(schema.AppendJSON(lines, values), '\n')
	}
	must(b, w.Close())
	return tree{"u.parquet": columnar.String(), "u.csv": string(text), "u.jsonl": string(lines)}
}

func BenchmarkSource(b *testing.B) {
	files := benchFiles(b)
	for _, name := range []string{"u.parquet", "u.csv", "u.jsonl"} {
		s := sourceOf(b, tree{name: files[name]}, spec.Source{}, spec.Covers{})
		plan, err := planOf(b, s, byID)
		must(b, err)
		held := types{}
		for _, c := range plan.Schema {
			held[c.Name] = c.Type
		}
		measure := func(step string, do func() error) {
			b.Run(name[len("u."):]+"/"+step, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					must(b, do())
				}
				b.ReportMetric(float64(b.N)*benchRows/b.Elapsed().Seconds(), "rows/s")
			})
		}
		for step, want := range map[string]source.Want{"plan": byID, "plan-held": holding(held)} {
			if name == "u.parquet" {
				break // Its plan reads only the footer.
			}
			measure(step, func() error {
				_, err := s.Plan(b.Context(), plan.Input, want, nil)
				return err
			})
		}
		measure("read", func() (err error) {
			for shard := 0; shard < len(plan.Shards) && err == nil; shard++ {
				err = eachBatch(b, s, plan, shard, func(*source.Batch) {})
			}
			return err
		})
	}
}
