package file

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// The files of these tests come from ../format/parquet/testdata/metadata.py.

func only(names ...string) source.Want { return source.Want{Select: names} }

func keyedBy(key string, names ...string) source.Want {
	return source.Want{Key: []string{key}, Select: names}
}

func onlyAs(name string, typ record.Type) source.Want {
	return source.Want{Select: []string{name}, Declared: types{name: typ}}
}

func partsBy(t *testing.T, names ...string) tree {
	t.Helper()
	files := tree{}
	for i, name := range names {
		files[fmt.Sprintf("d/%d.parquet", i)] = writtenBy(t, name)["u.parquet"]
	}
	return files
}

func TestParquetDurationsAreSeconds(t *testing.T) {
	arrow := writtenBy(t, "pyarrow-types")
	play(t, []scenario{
		{name: "units", files: arrow, want: only("s", "ms", "us", "ns"), expect: "s:float ms:float us:float ns:float / [90 90 90 90] / [null -0.001 0.000001 9223372036.854776]"},
		{name: "nested", files: arrow, want: only("list", "in.wait", "category"), expect: "list:list<float> in.wait:float category:float / [[1.5,null] 1.5 1.5] / [[] null 1.5]"},
		{name: "as text", files: arrow, want: onlyAs("ns", record.String), expect: `ns:string / ["90"] / ["9223372036.854775807"]`},
		{name: "as a time", files: arrow, want: onlyAs("s", record.Timestamp), kind: fault.Config, expect: "but the pipeline has it as timestamp"},
		{name: "held as integers", files: arrow, want: source.Want{Select: []string{"s"}, Held: types{"s": record.Int64}}, kind: fault.Config, expect: "declare it as float"},
		{name: "declared as integers", files: arrow, want: onlyAs("ns", record.Int64), kind: fault.Config, expect: "declare it as float"},
		{name: "declared as float", files: arrow, want: source.Want{Select: []string{"s"}, Declared: types{"s": record.Float}, Held: types{"s": record.Int64}}, expect: "s:float / [90] / [null]"},
		{name: "parts in two units", files: partsBy(t, "pyarrow-types", "polars-types"), want: only("s"), expect: "s:float / [90] / [null] / [90] / [null]"},
		{name: "a part with no unit", files: partsBy(t, "pyarrow-types", "pyarrow-plain"), want: only("s"), kind: fault.BadInput, expect: `column "s" is int64, but a duration in earlier parts`},
		{name: "Spark", files: writtenBy(t, "spark-types"), want: only("wait", "waits"), expect: "wait:float waits:list<float> / [90 [86400]]"},
	})
}

func TestParquetPeriodsAreAsPandasPrintsThem(t *testing.T) {
	got, err := load(t, sourceOf(t, writtenBy(t, "pandas-periods"), spec.Source{}, spec.Covers{}), source.Want{})
	must(t, err)
	checkAgainstCSV(t, got, filepath.Join("..", "format", "parquet", "testdata", "pandas-periods.csv"))
}

func TestParquetTypesThatOnlyMetadataExplains(t *testing.T) {
	arrow, polars, spark := writtenBy(t, "pyarrow-types"), writtenBy(t, "polars-types"), writtenBy(t, "spark-types")
	shanghai := spec.Source{Zone: "Asia/Shanghai"}
	play(t, []scenario{
		{name: "times", files: arrow, src: shanghai, want: only("date64", "tokyo"), expect: `date64:timestamp tokyo:timestamp / ["2026-02-28T16:00:00Z" "2026-03-01T14:05:00Z"] / [null null]`},
		{name: "INT96", files: writtenBy(t, "pyarrow-int96"), src: shanghai, expect: `local:timestamp tokyo:timestamp / ["2026-03-01T06:05:00Z" "2026-03-01T14:05:00Z"]`},
		{name: "known extensions", files: arrow, want: only("bool8", "json", "tensor"), expect: `bool8:bool json:string tensor:list<float> / [true "{}" [1,2]] / [false null [3,4]]`},
		{name: "unknown extension", files: arrow, kind: fault.Config, expect: `column "cents" is of the type shop.cents`},
		{name: "unknown extension declared", files: arrow, want: onlyAs("cents", record.Int64), expect: "cents:int64 / [1250] / [null]"},
		{name: "interval", files: writtenBy(t, "pandas-interval"), kind: fault.Config, expect: "as in span.left"},
		{name: "ends of an interval", files: writtenBy(t, "pandas-interval"), want: only("span.left", "span.right"), expect: "span.left:int64 span.right:int64 / [0 1]"},
		{name: "128 bits", files: polars, want: only("signed", "unsigned", "enum"), expect: `signed:int64 unsigned:int64 enum:string / [-5 258 "b"] / u.parquet row 2: signed "-170141183460469231731687303715884105728" does not fit in an int64`},
		{name: "128 bits as a key", files: polars, want: keyedBy("unsigned", "enum"), expect: `unsigned:string enum:string / ["258" "b"] / ["340282366920938463463374607431768211455" "a"]`},
		{name: "months", files: spark, want: only("months"), kind: fault.Config, expect: "is an interval of months"},
		{name: "variant", files: spark, want: only("variant"), kind: fault.Config, expect: "is a variant"},
		{name: "matrix", files: spark, kind: fault.Config, expect: "MatrixUDT"},
	})
}

func TestPandasIndex(t *testing.T) {
	const ages = "age:int64 / [30] / [40] / [50]"
	ranged, sliced := writtenBy(t, "pandas-range"), writtenBy(t, "pandas-range-sliced")
	play(t, []scenario{
		{name: "unnamed", files: writtenBy(t, "pandas-unnamed"), expect: ages},
		{name: "unnamed as the key", files: writtenBy(t, "pandas-unnamed"), want: keyedBy("__index_level_0__"), expect: `__index_level_0__:string age:int64 / ["7" 30] / ["3" 40] / ["9" 50]`},
		{name: "multi", files: writtenBy(t, "pandas-multi"), want: byID, expect: `id:string age:int64 / ["7" 30] / ["3" 40] / ["9" 50]`},
		{name: "range as the key", files: ranged, want: byID, expect: `id:string age:int64 / ["10" 30] / ["8" 40] / ["6" 50]`},
		{name: "range as a column", files: ranged, expect: "age:int64 id:int64 / [30 10] / [40 8] / [50 6]"},
		{name: "range of other rows", files: sliced, want: byID, kind: fault.Config, expect: "reset_index()"},
		{name: "range of other rows, not wanted", files: sliced, expect: "age:int64 / [40] / [50]"},
		{name: "range of other rows in one part", files: partsBy(t, "pandas-range-sliced", "pandas-range"), kind: fault.Config, expect: "reset_index()"},
	})
}

func TestParquetFromFastparquet(t *testing.T) {
	snappy := writtenBy(t, "fastparquet-snappy")
	play(t, []scenario{
		{name: "uncompressed", files: writtenBy(t, "fastparquet-plain"), expect: `city:string / ["Bonn"] / [null] / [""]`},
		{name: "compressed", files: snappy, want: keyedBy("index", "city", "kind", "wait"), expect: `index:string city:string kind:string wait:float / ["7" "Bonn" "a" 90] / ["3" null "b" null] / ["9" "" "a" 1.5]`},
		{name: "duration in the wrong unit", files: snappy, want: only("coarse"), kind: fault.Config, expect: `column "coarse"`},
		{name: "time in the wrong unit", files: snappy, want: only("day"), kind: fault.Config, expect: "as_unit"},
	})
}

func TestParquetTimesThatStandForNoneOrForever(t *testing.T) {
	const end = `"9999-12-31T23:59:59.999999Z"`
	chicago := spec.Source{Zone: "America/Chicago"}
	play(t, []scenario{
		{name: "DuckDB", files: writtenBy(t, "duckdb-infinity"), src: chicago, expect: "day:timestamp us:timestamp ns:timestamp list:list<timestamp> / " +
			"[" + end + " " + end + " " + end + " [" + end + "]] / [null null null [null]]"},
		{name: "as text", files: writtenBy(t, "duckdb-infinity"), want: onlyAs("day", record.String), expect: "day:string / [" + end + "] / [null]"},
		{name: "pandas' latest", files: writtenBy(t, "pandas-latest"), expect: `ns:timestamp / ["2262-04-11T23:47:16.854775807Z"]`},
		{name: "NaT", files: writtenBy(t, "fastparquet-nat"), src: chicago, expect: `ns:timestamp us:timestamp wait:float / ["2026-03-01T20:05:00Z" "2026-03-01T20:05:00Z" 90] / [null null null]`},
		{name: "INT96", files: partsBy(t, "fastparquet-int96", "fastparquet-int96-nat"), src: chicago, expect: `ns:timestamp / ["2026-03-01T20:05:00Z"] / [null] / ["2026-03-01T20:05:00Z"] / [null]`},
	})
}

func TestParquetPartsWithEmptyListsLeaveTheTypeToOthers(t *testing.T) {
	const both = "words:list<string> waits:list<float> / "
	play(t, []scenario{
		{name: "first", files: partsBy(t, "duckdb-empty-lists", "pyarrow-empty-lists", "pyarrow-lists"), expect: both + `[[] []] / [null null] / [[] []] / [["a"] [3]]`},
		{name: "last", files: partsBy(t, "pyarrow-lists", "pyarrow-empty-lists", "duckdb-empty-lists"), expect: both + `[["a"] [3]] / [[] []] / [[] []] / [null null]`},
		{name: "alone", files: partsBy(t, "pyarrow-empty-lists", "duckdb-empty-lists"), want: only("words"), expect: "words:list<int64> / [[]] / [[]] / [null]"},
	})
}

// The library prints with println, which only another process can see.
func TestParquetLibraryPrintsNoWarning(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestParquetFromFastparquet$").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS") || strings.Contains(string(out), "parquet: warning") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestParquetStructFieldsHaveDottedNames(t *testing.T) {
	files := writtenBy(t, "pyarrow-struct")
	const rows = ` / [1 "Bonn" ["a",null]] / [2 null []] / [3 "" null] / [4 null null] / [null null null]`
	const schema, cities = "user.id:int64 user.geo.city:string user.geo.tags:list<string>", ` / ["Bonn"] / [null] / [""] / [null] / [null]`
	type twice struct {
		A struct {
			B int64 `parquet:"b"`
		} `parquet:"a"`
		AB int64 `parquet:"a.b"`
	}
	play(t, []scenario{
		{name: "all", files: files, expect: schema + rows},
		{name: "as the key", files: files, want: keyedBy("user.id", "user.geo.city"), expect: `user.id:string user.geo.city:string / ["1" "Bonn"] / ["2" null] / ["3" ""] / ["4" null] / [null null]`},
		{name: "loose", files: files, want: source.Want{Loose: true, Select: []string{"user", "user.geo", "user.geo.city"}}, expect: "user.geo.city:string" + cities},
		{name: "the struct itself", files: files, want: only("user.geo"), kind: fault.Config, expect: "as in user.geo.city"},
		{name: "mistyped", files: files, want: only("user.geo.cty"), kind: fault.Config, expect: `did you mean "user.geo.city"`},
		{name: "a column of that name wins", files: tree{"u.parquet": parquetOf(t, []twice{{AB: 7}})}, expect: "a.b:int64 / [7]"},
		{name: "null in a part", files: partsBy(t, "pyarrow-nulls", "pyarrow-struct"), expect: "s:string " + schema + " / [null null null null]" + strings.ReplaceAll(rows, "/ [", "/ [null ")},
		{name: "text in a part", files: partsBy(t, "pyarrow-struct", "pyarrow-plain"), want: only("user.id"), kind: fault.BadInput, expect: `d/1.parquet: column "user" is not a struct`},
	})
}

func TestParquetPartOfNullsHasNoSayInTheType(t *testing.T) {
	play(t, []scenario{
		{name: "first", files: partsBy(t, "pyarrow-nulls", "pyarrow-plain"), want: only("s"), expect: "s:int64 / [null] / [90]"},
		{name: "last", files: partsBy(t, "polars-types", "pyarrow-nulls"), want: only("s"), expect: "s:float / [90] / [null] / [null]"},
		{name: "alone", files: writtenBy(t, "pyarrow-nulls"), want: only("s"), expect: "s:string / [null]"},
	})
}

func TestSparkVectorsAreLists(t *testing.T) {
	const rows = "v:list<float> / [[0.1,0.2,0.3]] / [[0,0,1.5]] / [null] / [[0,0,0]]" +
		" / u.parquet row 5: v is a sparse vector of size 2147483647, which is larger than 16 MiB with its zeros"
	files := writtenBy(t, "spark-vectors")
	play(t, []scenario{
		{name: "found", files: files, expect: rows},
		{name: "declared", files: files, want: onlyAs("v", record.ListOf(record.Float)), expect: rows},
		{name: "as a key", files: files, want: keyedBy("v"), kind: fault.Config, expect: "cannot be a key"},
	})
}

func TestSparkLegacyCalendar(t *testing.T) {
	utc, tokyo := writtenBy(t, "spark-legacy-utc"), writtenBy(t, "spark-legacy-tokyo")
	play(t, []scenario{
		{name: "dates", files: tokyo, want: onlyAs("day", record.String), expect: `day:string / ["0001-01-01"] / ["1582-10-04"] / ["2026-03-01"]`},
		{name: "times in UTC", files: utc, want: only("at"), expect: `at:timestamp / ["0001-01-01T09:00:00Z"] / ["1582-10-04T09:00:00Z"] / ["2026-03-01T09:00:00Z"]`},
	})
	got, err := load(t, sourceOf(t, tokyo, spec.Source{}, spec.Covers{}), only("at"))
	if err != nil || len(got.rejects) != 2 || !strings.Contains(got.String(), `["2026-03-01T00:00:00Z"] / u.parquet row 1: at `) {
		t.Errorf("times in another zone gave %v, %v", got, err)
	}
}

func TestDuckDBNullArrayIsNull(t *testing.T) {
	const rows = "v:list<float> s.v:list<float> / [[1,2] [1,2]] / [null null] / [[5,6] null] / [[7,8] [7,8]] / [null null]"
	play(t, []scenario{{name: "read", files: writtenBy(t, "duckdb-null-array"), expect: rows}})
}

func TestDamagedArrowSchemaIsBadInputAndNeverAPanic(t *testing.T) {
	whole := writtenBy(t, "polars-types")["u.parquet"]
	footer, err := parquet.OpenFile(strings.NewReader(whole), int64(len(whole)))
	must(t, err)
	encoded, _ := footer.Lookup("ARROW:schema")
	schema, err := base64.StdEncoding.DecodeString(encoded)
	must(t, err)
	s, refused := sourceOf(t, tree{"u.parquet": whole}, spec.Source{}, spec.Covers{}), 0
	for i := range schema {
		schema[i] ^= 0xc6
		tree{"u.parquet": strings.Replace(whole, encoded, base64.StdEncoding.EncodeToString(schema), 1)}.write(t, s.spec.Root)
		schema[i] ^= 0xc6
		got, err := load(t, s, source.Want{})
		if err != nil && fault.KindOf(err) == "" || err == nil && len(got.rows)+len(got.rejects) != 2 {
			t.Errorf("damage at byte %d gave %v, %v", i, got, err)
		}
		if err != nil && strings.Contains(err.Error(), "its Arrow schema") {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
