package record_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/record"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func schemaOf(values ...record.Value) record.Schema {
	schema := make(record.Schema, len(values))
	for i, v := range values {
		schema[i] = record.Column{Name: string(rune('a' + i)), Type: v.Type()}
	}
	return schema
}

// Stores keep packed rows and their hashes, so a change here needs a new format.
func TestStoredFormsNeverChange(t *testing.T) {
	null, one := record.Value{}, record.IntValue(1)
	for name, tt := range map[string]struct {
		row    []record.Value
		packed string
		hash   uint64
	}{
		"null":         {[]record.Value{null}, "00", 0},
		"integers":     {[]record.Value{record.IntValue(-1), record.IntValue(300)}, "05 01 d804", 0x90ac2d22ad8cd540},
		"floats":       {[]record.Value{record.FloatValue(1.5), record.Float32Value(1.5)}, "09 000000000000f83f 0000c03f", 0xab875b974252f95c},
		"strings":      {[]record.Value{record.StringValue(""), record.StringValue("é")}, "05 00 02c3a9", 0xc3b6d9923d3352b7},
		"bools":        {[]record.Value{record.BoolValue(false), record.BoolValue(true)}, "09", 0x6adfb8f0ef7ad2ad},
		"timestamps":   {[]record.Value{record.TimeValue(time.Unix(1, 0)), record.TimeValue(time.Unix(-1, 5))}, "09 02 0105", 0x278f9b378d39483d},
		"lists":        {[]record.Value{record.ListValue(record.Int64, []record.Value{one, null}), record.ListValue(record.String, nil)}, "05 02020102 0000", 0xb5e2ad8b8b3e2732},
		"five columns": {[]record.Value{one, null, null, one, one}, "4101 020202", 0xa5e334afac25578e},
	} {
		packed := hex.EncodeToString(record.AppendPacked(nil, tt.row))
		if hash := schemaOf(tt.row...).Hash(tt.row); packed != strings.ReplaceAll(tt.packed, " ", "") || hash != tt.hash {
			t.Errorf("%s: got %s and %#x, want %s and %#x", name, packed, hash, tt.packed, tt.hash)
		}
	}
}

func randomValue(r *rand.Rand, t record.Type) record.Value {
	bits := r.Uint64()
	if r.IntN(5) == 0 {
		return record.Value{}
	}
	switch t {
	case record.Int64:
		return record.IntValue(int64(bits) >> r.IntN(64))
	case record.Float:
		return []record.Value{record.FloatValue(math.Float64frombits(bits)), record.Float32Value(math.Float32frombits(uint32(bits)))}[r.IntN(2)]
	case record.String:
		return record.StringValue(strings.Repeat(string(r.Int32N(0x110000)>>r.IntN(20)), r.IntN(70)))
	case record.Bool:
		return record.BoolValue(bits%2 == 0)
	case record.Timestamp:
		return record.TimeValue(time.Unix(int64(bits)>>28, r.Int64N(1e9)*r.Int64N(2)))
	default:
		elems := make([]record.Value, r.IntN(10))
		for i := range elems {
			elems[i] = randomValue(r, t.Elem())
		}
		return record.ListValue(t.Elem(), elems)
	}
}

func forRandomRows(do func(r *rand.Rand, schema record.Schema, row []record.Value, packed []byte)) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		row := make([]record.Value, r.IntN(10))
		for i := range row {
			t := record.String + record.Type(r.IntN(5))
			row[i] = randomValue(r, []record.Type{t, t, record.ListOf(t)}[r.IntN(3)])
		}
		do(r, schemaOf(row...), row, record.AppendPacked([]byte{0xff}, row)[1:])
	}
}

func TestPackedRowsComeBackExactly(t *testing.T) {
	forRandomRows(func(_ *rand.Rand, schema record.Schema, row []record.Value, packed []byte) {
		got, err := record.Unpack(string(packed), schema)
		if err != nil || !slices.Equal(got, row) {
			t.Fatalf("got %v, %v; want %v", got, err, row)
		}
		for _, v := range got {
			if v.Type().IsList() && record.ListValue(v.Type().Elem(), slices.Collect(v.Elements())) != v {
				t.Fatalf("the elements of %v do not make it again", v)
			}
		}
		if text := schema.AppendJSON(nil, got); !json.Valid(text) {
			t.Fatalf("not JSON: %s", text)
		}
	})
}

func TestDamagedBytesAreAnErrorAndNeverAPanic(t *testing.T) {
	forRandomRows(func(r *rand.Rand, schema record.Schema, _ []record.Value, packed []byte) {
		if len(packed) == 0 {
			return
		}
		for _, damaged := range []string{string(packed[:r.IntN(len(packed))]), string(packed) + "\x00"} {
			if _, err := record.Unpack(damaged, schema); !errors.Is(err, record.ErrDamaged) {
				t.Fatalf("%x as %v: got %v", damaged, schema, err)
			}
		}
		// There is no checksum, so a changed byte may still make a row.
		packed[r.IntN(len(packed))] = byte(r.Uint32())
		if row, err := record.Unpack(string(packed), schema); err == nil && !json.Valid(schema.AppendJSON(nil, row)) {
			t.Fatalf("%x as %v is not JSON", packed, schema)
		}
	})
}

func TestHashFollowsContentAlone(t *testing.T) {
	one, two := record.IntValue(1), record.IntValue(2)
	ab := schemaOf(one, two)
	want := ab.Hash([]record.Value{one, two})
	if got := (record.Schema{ab[1], {Name: "new"}, ab[0]}).Hash([]record.Value{two, {}, one}); got != want {
		t.Error("column order, or a null column, changes the hash")
	}
	if ab.Hash([]record.Value{two, one}) == want {
		t.Error("swapping two values keeps the hash")
	}
	seen := map[uint64]record.Value{}
	for _, v := range []record.Value{
		{}, record.IntValue(0), record.FloatValue(0), record.BoolValue(false), record.StringValue(""), record.ListValue(record.Int64, nil),
		record.ListValue(record.Int64, make([]record.Value, 1)), record.ListValue(record.Int64, make([]record.Value, 2)),
		record.TimeValue(time.Unix(0, 0)), record.TimeValue(time.Unix(0, 1)), record.IntValue(1 << 53), record.IntValue(1<<53 + 1),
	} {
		hash := schemaOf(v).Hash([]record.Value{v})
		if other, taken := seen[hash]; taken {
			t.Errorf("%v and %v share a hash", v, other)
		}
		seen[hash] = v
	}
}

func TestJSONIsExact(t *testing.T) {
	for want, v := range map[string]record.Value{
		`null`:                             {},
		`9007199254740993`:                 record.IntValue(1<<53 + 1),
		`-9223372036854775808`:             record.IntValue(math.MinInt64),
		`0.1`:                              record.Float32Value(0.1),
		`0.10000000149011612`:              record.FloatValue(float64(float32(0.1))),
		`100000000000000000000`:            record.FloatValue(1e20),
		`1e+21`:                            record.FloatValue(1e21),
		`5e-324`:                           record.FloatValue(math.SmallestNonzeroFloat64),
		`"NaN"`:                            record.FloatValue(math.NaN()),
		`"Infinity"`:                       record.FloatValue(math.Inf(1)),
		`"-Infinity"`:                      record.FloatValue(math.Inf(-1)),
		`"007"`:                            record.StringValue("007"),
		`"é\"\\\n\u0000"`:                  record.StringValue("é\"\\\n\x00"),
		`"2026-03-01T12:00:00.000000001Z"`: record.TimeValue(noon.Add(1).In(time.FixedZone("east", 3600))),
		`"0001-01-01T00:00:00Z"`:           record.TimeValue(time.Time{}),
		`[]`:                               record.ListValue(record.Bool, nil),
		`[null,true,false]`:                record.ListValue(record.Bool, []record.Value{{}, record.BoolValue(true), record.BoolValue(false)}),
	} {
		got := string(record.Schema{{Name: `"`}, {Name: "b"}}.AppendJSON(nil, []record.Value{v, {}}))
		if got != `{"\"":`+want+`,"b":null}` {
			t.Errorf("got %s, want the value %s", got, want)
		}
	}
}

func TestTypeNames(t *testing.T) {
	for name, want := range map[string]record.Type{
		"unknown": record.Unknown, "string": record.String, "int64": record.Int64, "float": record.Float,
		"bool": record.Bool, "timestamp": record.Timestamp, "list<float>": record.ListOf(record.Float),
	} {
		var got record.Type
		if err := got.UnmarshalText([]byte(name)); err != nil || got != want || want.String() != name {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for _, name := range []string{"", "int", "list<>", "list<float", "list<list<float>>"} {
		if new(record.Type).UnmarshalText([]byte(name)) == nil {
			t.Errorf("%q passes for a type", name)
		}
	}
}

func TestCompositeKeysNeverCollide(t *testing.T) {
	for want, parts := range map[string][]string{`a:b\`: {`a:b\`}, `007:x`: {"007", "x"}, `a\:b:c\\`: {"a:b", `c\`}} {
		if got := record.JoinKey(parts); got != want {
			t.Errorf("%q: got %s, want %s", parts, got, want)
		}
	}
	texts := []string{""}
	for i := 0; len(texts[i]) < 4; i++ {
		texts = append(texts, texts[i]+"a", texts[i]+":", texts[i]+`\`)
	}
	seen := map[string][]string{}
	for _, a := range texts {
		for _, b := range texts {
			key := record.JoinKey([]string{a, b})
			if other, taken := seen[key]; taken {
				t.Fatalf("%q and %q both give %s", []string{a, b}, other, key)
			}
			seen[key] = []string{a, b}
		}
	}
}

func TestDamageWithinAValueIsAnError(t *testing.T) {
	for packed, typ := range map[string]record.Type{
		"\x01\x02\x02\x05\x02":         record.ListOf(record.Int64), // two elements, one payload
		"\x03\x02":                     record.Int64,                // an unused tag
		"\x02\x02\xff\xff\xff\xff\x0f": record.Timestamp,            // over a second of nanoseconds
	} {
		if row, err := record.Unpack(packed, record.Schema{{Type: typ}}); err == nil {
			t.Errorf("%x reads as %v", packed, row)
		}
	}
}
