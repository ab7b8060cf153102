package file

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

var withVector = declaring(types{"v": record.ListOf(record.Float)})

// The two files name a list's child differently. They were written by:
//
//	import pyarrow as pa, pyarrow.parquet as pq
//	rows = [[0.1, -2], None, [], [1, None], [float("nan"), float("inf")], [1, 2, 3], [3, 4]]
//	pairs = [[0.1, -2], [0, 0], [5, 6], [1, None], rows[4], [7, 8], [3, 4]]
//	t = pa.table({"id": range(1, 8), "single": pa.array(rows, pa.list_(pa.float32())),
//	    "double": pa.array(rows, pa.large_list(pa.float64())), "fixed": pa.array(pairs, pa.list_(pa.float32(), 2))})
//	pq.write_table(t, "element.parquet", store_schema=False)
//	pq.write_table(t, "item.parquet", store_schema=False, use_compliant_nested_type=False, use_dictionary=False, data_page_version="2.0")
func TestVectorsFromPyArrowAreNeverPaddedOrEmptied(t *testing.T) {
	const (
		ragged = `["1" [0.1,-2]] / ["2" null] / ["3" []] / ["4" [1,null]] / ["5" ["NaN","Infinity"]] / ["6" [1,2,3]] / ["7" [3,4]]`
		pairs  = `["1" [0.1,-2]] / ["2" [0,0]] / ["3" [5,6]] / ["4" [1,null]] / ["5" ["NaN","Infinity"]] / ["6" [7,8]] / ["7" [3,4]]`
	)
	var scenarios []scenario
	for _, name := range []string{"element.parquet", "item.parquet"} {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		must(t, err)
		for column, rows := range map[string]string{"single": ragged, "double": ragged, "fixed": pairs} {
			want := selecting(column)
			want.Declared = types{column: record.ListOf(record.Float)}
			scenarios = append(scenarios, scenario{
				name: name + " " + column, files: tree{name: string(data)}, want: want, expect: "id:string " + column + ":list<float> / " + rows,
			})
		}
	}
	play(t, scenarios)
}

type embedding[T float32 | float64] struct {
	ID int64 `parquet:"id"`
	V  []T   `parquet:"v,list"`
}

func embeddings[T float32 | float64](rows int, length func() int) []embedding[T] {
	random, all := rand.New(rand.NewPCG(1, 2)), make([]embedding[T], rows)
	for i := range all {
		all[i] = embedding[T]{int64(i), make([]T, length())}
		for j := range all[i].V {
			all[i].V[j] = T(random.NormFloat64())
		}
	}
	return all
}

func TestVectorsStayExactAcrossPages(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rows := embeddings[float32](2000, func() int { return random.IntN(20) })
	small := []parquet.WriterOption{parquet.PageBufferSize(1024), parquet.MaxRowsPerRowGroup(700)}
	outgrown := append(slices.Clone(small), parquet.DefaultEncodingFor(parquet.Float, &parquet.RLEDictionary), parquet.DictionaryMaxBytes(8192))
	for _, options := range [][]parquet.WriterOption{small, outgrown} {
		got, err := load(t, sourceOf(t, tree{"u.parquet": parquetOf(t, rows, options...)}, spec.Source{}, spec.Covers{}), withVector)
		must(t, err)
		if len(got.rows) != len(rows) {
			t.Fatalf("got %d rows", len(got.rows))
		}
		for i, row := range got.rows {
			if row.Values[1] != record.VectorValue(rows[i].V) {
				t.Fatalf("row %d is %v, not %v", i+1, row.Values[1], rows[i].V)
			}
		}
	}
}

func TestVectorsInText(t *testing.T) {
	const schema, cutShort = "id:string v:list<float> / ", `v "[1 ... 2]" was cut short with "..." when it was printed; export it with tolist(), or as Parquet`
	type printed struct {
		ID int64  `parquet:"id"`
		V  string `parquet:"v"`
	}
	play(t, []scenario{
		{name: "CSV", files: csvFile("id,v\n1,\"[ 0.1\n -2. ]\"\n2,[1 ... 2]\n"), want: withVector, expect: schema + `["1" [0.1,-2]] / u.csv line 4: ` + cutShort},
		{name: "undeclared", files: csvFile("id,v\n1,[1 2]\n"), want: byID, expect: `id:string v:string / ["1" "[1 2]"]`},
		{name: "Parquet", files: tree{"u.parquet": parquetOf(t, []printed{{1, "{0.1,-2}"}, {2, "[1 ... 2]"}})}, want: withVector, expect: schema + `["1" [0.1,-2]] / u.parquet row 2: ` + cutShort},
		{
			name: "json.dumps", files: jsonlFile(`{"v": [0.1, NaN], "id": 1}` + "\n" + `{"id": "\"NaN", "v": [-Infinity]}` + "\n" + `{"id": "NaN", "v": "0.1 -2"}`), want: withVector,
			expect: schema + `["NaN" [0.1,-2]] / u.jsonl line 1: v has NaN, which JSON does not allow / u.jsonl line 2: v has -Infinity, which JSON does not allow`,
		},
		{name: "nothing but NaN", files: jsonlFile(`{"id":1,"v":[NaN]}`), want: withVector, expect: schema + "u.jsonl line 1: v has NaN, which JSON does not allow"},
		{name: "cut after NaN", files: jsonlFile(`{"id":1,"v":[1]}` + "\n" + `{"id":2,"v":[NaN, 0.`), want: withVector, kind: fault.BadInput, expect: "cut short"},
		{
			name: "a held list does not swallow an id", files: csvFile("id,v\n1,[8 007]\n"), want: holding(types{"v": record.ListOf(record.Int64)}),
			expect: `id:string v:list<int64> / u.csv line 2: v "[8 007]" would lose its spelling as list<int64>; declare the type under ` + "`columns:`",
		},
	})
}

func BenchmarkVectors(b *testing.B) {
	const rows = 50_000
	length, snappy := func() int { return 128 }, parquet.Compression(&parquet.Snappy)
	singles, text := embeddings[float32](rows, length), []byte("id,v\n")
	for _, row := range singles {
		text = fmt.Appendf(text, "%d,\"%s\"\n", row.ID, record.VectorValue(row.V))
	}
	for name, content := range (tree{
		"float32.parquet": parquetOf(b, singles, snappy),
		"float64.parquet": parquetOf(b, embeddings[float64](rows, length), snappy),
		"json.csv":        string(text),
	}) {
		s := sourceOf(b, tree{name: content}, spec.Source{}, spec.Covers{})
		plan, err := planOf(b, s, withVector)
		must(b, err)
		b.Run(name, func(b *testing.B) {
			read := 0
			for b.Loop() {
				for shard := range plan.Shards {
					must(b, eachBatch(b, s, plan, shard, func(batch *source.Batch) { read += len(batch.Rows) }))
				}
			}
			b.ReportMetric(float64(read)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
