package file

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func loadPublic(t *testing.T, set, name string, want source.Want) (result, error) {
	t.Helper()
	dir := stacktest.Shared(t, set)
	s, err := New(blob.Local{}, spec.Source{Root: dir, File: filepath.Join(dir, name)}, spec.Covers{})
	must(t, err)
	s.ShardBytes = 100_000
	return load(t, s, want)
}

func checkAgainstCSV(t *testing.T, got result, path string) {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	must(t, err)
	if len(got.rows) != len(records)-1 {
		t.Fatalf("got %d rows, want %d", len(got.rows), len(records)-1)
	}
	for i, row := range got.rows {
		for j, v := range row.Values {
			if text, _ := record.Convert(v, record.String, nil); text.Text() != records[i+1][j] {
				t.Fatalf("row %d has %v, want %q", i+1, v, records[i+1][j])
			}
		}
	}
}

func TestMovieLensComesBackAsTheFilesHaveIt(t *testing.T) {
	for _, name := range []string{"movies.csv", "links.csv", "tags.csv"} {
		got, err := loadPublic(t, "movielens", name, source.Want{})
		must(t, err)
		checkAgainstCSV(t, got, filepath.Join(stacktest.Shared(t, "movielens"), name))
	}
}

func TestParquetFromOtherWriters(t *testing.T) {
	dir := stacktest.Shared(t, "parquet")
	paths, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	must(t, err)
	listAmongNested := map[string]string{"nullable.impala.parquet": "int_array"}
	// These are as pyarrow reads them.
	const lz4 = `c0:int64 c1:string v11:float / [1593604800 "abc" 42] / [1593604800 "def" 7.7] / [1593604801 "abc" 42.125] / [1593604801 "def" 7.7]`
	whole := map[string]string{
		"column_chunk_key_value_metadata.parquet":   "column1:int64 column2:int64",
		"datapage_v2_empty_datapage.snappy.parquet": "value:float / [null]",
		"hadoop_lz4_compressed.parquet":             lz4,
		"non_hadoop_lz4_compressed.parquet":         lz4,
		"lz4_raw_compressed.parquet":                lz4,
	}
	for _, path := range paths {
		name := filepath.Base(path)
		got, err := loadPublic(t, "parquet", name, source.Want{})
		if list, nested := listAmongNested[name]; nested {
			checkFault(t, err, fault.Config, "`select:`")
			if got, err = loadPublic(t, "parquet", name, source.Want{Select: []string{list}}); err == nil && !got.plan.Schema[0].Type.IsList() {
				t.Errorf("%s gave %v", name, got)
			}
		}
		if want, known := whole[name]; known {
			if err != nil || got.String() != want {
				t.Errorf("%s gave %v, %v\nwant %s", name, got, err, want)
			}
			continue
		}
		if err != nil || len(got.rows) == 0 || len(got.rejects) > 0 {
			t.Fatalf("%s gave %v, %v", name, got, err)
		}
		checkKnownValues(t, got, dir, name)
	}
}

func checkKnownValues(t *testing.T, got result, dir, name string) {
	t.Helper()
	switch {
	case strings.HasSuffix(name, "_decimal.parquet"):
		for i, row := range got.rows {
			if row.Values[0] != record.FloatValue(float64(i+1)) {
				t.Errorf("%s row %d is %v", name, i+1, row.Values)
			}
		}
	case name == "delta_encoding_optional_column.parquet":
		checkAgainstCSV(t, got, filepath.Join(dir, "delta_encoding_optional_column_expect.csv"))
	case name == "int96_from_spark.parquet":
		var micros []int64
		for _, row := range got.rows {
			micros = append(micros, row.Values[0].Time().UnixMicro())
		}
		if fmt.Sprint(micros) != "[1704141296123456 1704070800000000 253402225200000000 1735599600000000 0 9089380393200000000]" {
			t.Errorf("%s gave %v", name, micros)
		}
	}
}
