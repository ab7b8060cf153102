package file

import (
	"bytes"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func parquetOf[Row any](tb testing.TB, rows []Row, options ...parquet.WriterOption) string {
	tb.Helper()
	var out bytes.Buffer
	must(tb, parquet.Write(&out, rows, options...))
	return out.String()
}

// columnOf returns a file whose only column is v.
func columnOf(tb testing.TB, node parquet.Node, rows ...parquet.Row) string {
	tb.Helper()
	var out bytes.Buffer
	w := parquet.NewWriter(&out, parquet.NewSchema("t", parquet.Group{"v": node}))
	_, err := w.WriteRows(rows)
	must(tb, err)
	must(tb, w.Close())
	return out.String()
}

func scalars(tb testing.TB, node parquet.Node, values ...any) string {
	tb.Helper()
	var rows []parquet.Row
	for _, v := range values {
		rows = append(rows, parquet.Row{parquet.ValueOf(v).Level(0, 0, 0)})
	}
	return columnOf(tb, node, rows...)
}

func TestParquetScalars(t *testing.T) {
	one := func(node parquet.Node, values ...any) tree { return tree{"u.parquet": scalars(t, node, values...)} }
	const instant, minus = `v:timestamp / ["2026-03-01T14:05:00.123Z"]`, "v:float / [-1.25]"
	const nanosOfDay = (14*3600+5*60)*1_000_000_000 + 123_000_000
	key, shanghai := source.Want{Key: []string{"v"}}, spec.Source{Zone: "Asia/Shanghai"}
	double, long := parquet.Leaf(parquet.DoubleType), parquet.Int(64)
	held := func(typ record.Type) source.Want { return source.Want{Held: types{"v": typ}} }
	play(t, []scenario{
		{name: "ms", files: one(parquet.Timestamp(parquet.Millisecond), int64(1772373900123)), src: shanghai, expect: instant},
		{name: "us", files: one(parquet.Timestamp(parquet.Microsecond), int64(1772373900123000)), expect: instant},
		{name: "ns", files: one(parquet.Timestamp(parquet.Nanosecond), int64(1772373900123000000)), expect: instant},
		{name: "INT96", files: one(parquet.Leaf(parquet.Int96Type), deprecated.Int96{nanosOfDay & math.MaxUint32, nanosOfDay >> 32, 2461101}), expect: instant},
		{name: "local time", files: one(parquet.TimestampAdjusted(parquet.Millisecond, false), int64(1772373900123+8*3600_000)), src: shanghai, expect: instant},
		{name: "date", files: one(parquet.Date(), int32(20513)), expect: `v:timestamp / ["2026-03-01T00:00:00Z"]`},
		{name: "date as key", files: one(parquet.Date(), int32(20513)), src: shanghai, want: key, expect: `v:string / ["2026-03-01"]`},
		{name: "decimal32", files: one(parquet.Decimal(2, 9, parquet.Int32Type), int32(-125)), expect: minus},
		{name: "decimal64", files: one(parquet.Decimal(2, 18, parquet.Int64Type), int64(-125)), expect: minus},
		{name: "decimal bytes", files: one(parquet.Decimal(2, 4, parquet.FixedLenByteArrayType(2)), [2]byte{0xff, 0x83}), expect: minus},
		{name: "decimal as key", files: one(parquet.Decimal(2, 18, parquet.Int64Type), int64(900719925474099300), int64(-5)), want: key, expect: `v:string / ["9007199254740993"] / ["-0.05"]`},
		{name: "decimal id", files: one(parquet.Decimal(2, 18, parquet.Int64Type), int64(900719925474099300)), expect: `v:float / u.parquet row 1: v "9007199254740993" would lose digits as a float`},
		{name: "float32", files: one(parquet.Leaf(parquet.FloatType), float32(0.1), float32(math.NaN())), expect: `v:float / [0.1] / ["NaN"]`},
		{name: "uint32", files: one(parquet.Uint(32), uint32(math.MaxUint32)), expect: "v:int64 / [4294967295]"},
		{name: "uint64", files: one(parquet.Uint(64), uint64(1), uint64(math.MaxUint64)), expect: `v:int64 / [1] / u.parquet row 2: v "18446744073709551615" does not fit in an int64`},
		{name: "uint64 as key", files: one(parquet.Uint(64), uint64(math.MaxUint64)), want: key, expect: `v:string / ["18446744073709551615"]`},
		{name: "uuid", files: one(parquet.UUID(), [16]byte{15: 1}), expect: `v:string / ["00000000-0000-0000-0000-000000000001"]`},
		{name: "half a character each", files: one(parquet.String(), "\xc3", "\xa9", "é"), expect: `v:string / ["é"] / u.parquet row 1: v "\xc3" is not valid UTF-8 / u.parquet row 2: v "\xa9" is not valid UTF-8`},
		{name: "held int64", files: one(double, 3.0, math.NaN(), 3.5), want: held(record.Int64), expect: "v:int64 / [3] / [null] / u.parquet row 3: v 3.5 is not an integer"},
		{name: "held float", files: one(long, int64(3)), want: held(record.Float), expect: "v:float / [3]"},
		{name: "held string", files: one(long, int64(3)), want: held(record.String), expect: "v:int64 / [3]"},
		{name: "declared", files: one(long, int64(1772373900123)), want: source.Want{Declared: types{"v": record.Timestamp}}, expect: instant},
		{name: "declared in vain", files: one(long, int64(1)), want: source.Want{Declared: types{"v": record.ListOf(record.Int64)}}, kind: fault.Config, expect: "cannot be read as list<int64>"},
		{name: "time of day", files: one(parquet.Time(parquet.Millisecond), int32(1)), kind: fault.Config, expect: `column "v" is of the Parquet type TIME`},
		{name: "parts of both number types", files: tree{"d/0.parquet": "", "d/1.parquet": scalars(t, long, int64(1)), "d/2.parquet": scalars(t, double, 0.5)}, expect: "v:float / [1] / [0.5]"},
		{name: "parts at odds", files: tree{"d/1.parquet": scalars(t, long, int64(1)), "d/2.parquet": scalars(t, parquet.String(), "a")}, kind: fault.BadInput, expect: `d/2.parquet: column "v" is string, but int64 in earlier parts`},
		{name: "no rows", files: one(long), expect: "v:int64"},
	})
}

func TestParquetListsKeepNullAndEmptyApart(t *testing.T) {
	null, one := parquet.NullValue(), parquet.FloatValue(0.1)
	files := tree{"u.parquet": columnOf(t, parquet.Optional(parquet.List(parquet.Optional(parquet.Leaf(parquet.FloatType)))),
		parquet.Row{null.Level(0, 0, 0)},
		parquet.Row{null.Level(0, 1, 0)},
		parquet.Row{null.Level(0, 2, 0)},
		parquet.Row{one.Level(0, 3, 0), null.Level(1, 2, 0)},
	)}
	play(t, []scenario{
		{name: "read", files: files, expect: "v:list<float> / [null] / [[]] / [[null]] / [[0.1,null]]"},
		{name: "held", files: files, want: source.Want{Held: types{"v": record.ListOf(record.Int64)}}, expect: "v:list<int64> / [null] / [[]] / [[null]] / u.parquet row 4: v element 1: 0.1 is not an integer"},
		{name: "as a key", files: files, want: source.Want{Key: []string{"v"}}, kind: fault.Config, expect: "cannot be a key"},
	})
}

func TestDamagedParquetIsBadInputAndNeverAPanic(t *testing.T) {
	type row struct {
		ID   int64    `parquet:"id"`
		Name string   `parquet:"name,dict,optional"`
		Tags []string `parquet:"tags,list"`
	}
	whole := parquetOf(t, []row{{1, "a", []string{"x", "y"}}, {2, "", nil}, {3, "b", []string{"z"}}}, parquet.Compression(&parquet.Snappy))
	s := sourceOf(t, tree{"u.parquet": whole}, spec.Source{}, spec.Covers{})
	for i := range len(whole) {
		damaged := []byte(whole)
		damaged[i] ^= 0x06
		tree{"u.parquet": string(damaged)}.write(t, s.spec.Root)
		got, err := load(t, s, byID)
		if err != nil && fault.KindOf(err) == "" || err == nil && len(got.rows)+len(got.rejects) != 3 {
			t.Errorf("damage at byte %d gave %v, %v", i, got, err)
		}
	}
}
