package file

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

type sample struct {
	ID   int64   `parquet:"id"        json:"id"`
	Text string  `parquet:"text"      json:"text"`
	N    *int64  `parquet:"n"         json:"n"`
	List []int64 `parquet:"list,list" json:"list"`
}

func numbered(n int) []sample {
	rows := make([]sample, n)
	for i := range rows {
		rows[i] = sample{ID: int64(i), Text: "row " + strconv.Itoa(i), List: []int64{}}
	}
	return rows
}

func everyFormat(tb testing.TB, rows []sample, options ...parquet.WriterOption) tree {
	tb.Helper()
	var text, lines strings.Builder
	w := csv.NewWriter(&text)
	must(tb, w.Write([]string{"id", "text", "n", "list"}))
	for _, row := range rows {
		n := ""
		if row.N != nil {
			n = strconv.FormatInt(*row.N, 10)
		}
		list, err := json.Marshal(row.List)
		must(tb, err)
		must(tb, w.Write([]string{strconv.FormatInt(row.ID, 10), row.Text, n, string(list)}))
		must(tb, json.NewEncoder(&lines).Encode(row))
	}
	w.Flush()
	return tree{
		"u.csv": text.String(), "u.csv.gz": gzipped(text.String()),
		"u.jsonl": lines.String(), "u.jsonl.zst": zstded(lines.String()),
		"u.parquet": parquetOf(tb, rows, options...),
	}
}

func checkRoundTrip(t *testing.T, rows []sample, shardBytes int64, options ...parquet.WriterOption) {
	t.Helper()
	want := declaring(types{"text": record.String, "n": record.Int64, "list": record.ListOf(record.Int64)})
	for name, content := range everyFormat(t, rows, options...) {
		s := sourceOf(t, tree{name: content}, spec.Source{}, spec.Covers{})
		s.ShardBytes = shardBytes
		got, err := load(t, s, want)
		if err != nil || len(got.rows) != len(rows) {
			t.Fatalf("%s gave %d of %d rows, %v", name, len(got.rows), len(rows), err)
		}
		position := int64(1)
		for i, row := range rows {
			var n record.Value
			if row.N != nil {
				n = record.IntValue(*row.N)
			}
			var list []record.Value
			for _, item := range row.List {
				list = append(list, record.IntValue(item))
			}
			values := [4]record.Value{record.StringValue(strconv.FormatInt(row.ID, 10)), record.StringValue(row.Text), n, record.ListValue(record.Int64, list)}
			at := position
			position++
			if strings.Contains(name, ".csv") {
				at, position = at+1, position+int64(strings.Count(row.Text, "\n"))
			}
			if [4]record.Value(got.rows[i].Values) != values || got.rows[i].Position != at {
				t.Fatalf("%s has %v, want %v at %d", name, got.rows[i], values, at)
			}
		}
	}
}

func TestNoRowIsLostAtAnEdge(t *testing.T) {
	for _, n := range []int{0, 1, table.BatchRows - 1, table.BatchRows, table.BatchRows + 1, 2*table.BatchRows + 1} {
		checkRoundTrip(t, numbered(n), format.DefaultShardBytes)
		checkRoundTrip(t, numbered(n), 5000, parquet.MaxRowsPerRowGroup(table.BatchRows))
	}
	for shardBytes := range int64(45) {
		checkRoundTrip(t, numbered(5), shardBytes+1)
	}
}

func TestShardedReadingEqualsTheRowsWritten(t *testing.T) {
	pieces := []string{"a", "é", "日本", ",", "\"", "\n", "\n\n", " ", "\t", "1,b,2,[]\n", "\\", "-"}
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 1))
		rows := numbered(random.IntN(300))
		for i := range rows {
			for range random.IntN(6) {
				rows[i].Text += strings.Repeat(pieces[random.IntN(len(pieces))], 1+random.IntN(100)/99*random.IntN(9000))
			}
			if random.IntN(3) > 0 {
				rows[i].N = new(int64(random.Uint64()))
			}
			for range random.IntN(4) {
				rows[i].List = append(rows[i].List, random.Int64())
			}
		}
		checkRoundTrip(t, rows, 1+random.Int64N(1<<(8+seed%12)),
			parquet.MaxRowsPerRowGroup(1+random.Int64N(200)), parquet.PageBufferSize(64+random.IntN(500)), parquet.DataPageVersion(1+random.IntN(2)))
	}
}

func TestLargeRowsMakeShortBatches(t *testing.T) {
	rows := numbered(48)
	for i := range rows {
		rows[i].Text = strings.Repeat("x", table.BatchBytes/8)
	}
	for name, content := range everyFormat(t, rows) {
		s := sourceOf(t, tree{name: content}, spec.Source{}, spec.Covers{})
		plan, err := planOf(t, s, byID)
		must(t, err)
		must(t, eachBatch(t, s, plan, 0, func(batch *source.Batch) {
			if len(batch.Rows) > 10 {
				t.Errorf("%s gave a batch of %d rows", name, len(batch.Rows))
			}
		}))
	}
}

// FuzzText holds any text to the contract: a result that does not depend on the shards, or a fault.
func FuzzText(f *testing.F) {
	f.Add("id,a\n1,\"x\ny\"\n,\n2,3.5\n", false, false)
	f.Add("\ufeffid;a\r\n1;2\r\n\"\n", false, true)
	f.Add("{\"id\":1,\"a\":[1,\"x\"]}\n{\n{\"b\":{}}", true, false)
	f.Fuzz(func(t *testing.T, text string, jsonl, held bool) {
		src, want := spec.Source{Format: spec.CSV}, source.Want{}
		if jsonl {
			src.Format = spec.JSONL
		}
		if held {
			want = holding(types{"a": record.Int64})
		}
		s := sourceOf(t, tree{"u": text}, src, spec.Covers{})
		whole, err := load(t, s, want)
		s.ShardBytes = 1
		sharded, shardedErr := load(t, s, want)
		if whole.String() != sharded.String() || (err == nil) != (shardedErr == nil) || err != nil && strings.Contains(err.Error(), "during the run") {
			t.Errorf("whole: %v, %v\nsharded: %v, %v", whole, err, sharded, shardedErr)
		}
	})
}
