package data

import (
	"context"
	"reflect"
	"testing"
	"time"

	"feeder/internal/kind/filter"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

func TestACacheKeepsPipelinesVersionsAndNamesApart(t *testing.T) {
	r := &Reader{settings: Settings{Cache: spec.Cache{TTL: time.Hour}}}
	of := func(name string) *pipeline { return &pipeline{Pipeline: spec.Pipeline{Name: name}} }
	rows := func(pipeline, version, name string) key {
		return keysIn(r.describe(of(pipeline), &catalog.Version{ID: version}).shared, []string{name})[0]
	}
	index := func(id string, seq int64) key {
		return key{r.describeIndex(of("a"), docstore.Pin{Index: id, Seq: seq}).shared, "c"}
	}
	keys := func() []key {
		return []key{
			rows("a", "b", "c"), rows("x", "b", "c"), rows("a", "x", "c"), rows("a", "b", "x"), rows("b", "a", "c"),
			rows("ab", "", "c"), rows("a", "bc", ""), rows("a:b", "c", "d"), rows("a", "b:c", "d"), rows("a", "b", "c:d"),
			index("i", 11), index("i", 12), index("j", 11), index("i1", 1),
		}
	}
	c := newCache(1<<20, func(int) int { return 0 })
	defer c.Close()
	for round, offset := range []int{0, 100} {
		for i, k := range keys() {
			got, err := c.Get(t.Context(), k, func(context.Context) (int, error) { return offset + i, nil })
			if got != i || err != nil {
				t.Errorf("round %d: key %d (%+v %q) has the value %d, %v", round, i, k.Value(), k.name, got, err)
			}
		}
	}
}

func TestRowsThatEventsChangeAreKeptBrieflyAndAUsersNotAtAll(t *testing.T) {
	r := &Reader{settings: Settings{Cache: spec.Cache{TTL: time.Hour, EventsTTL: time.Second}}}
	for _, tt := range []struct {
		events           *catalog.Boundary
		shared, personal time.Duration
	}{{nil, time.Hour, time.Hour}, {&catalog.Boundary{}, time.Second, 0}} {
		v := r.describe(&pipeline{}, &catalog.Version{ID: "v1", Realtime: tt.events})
		if shared, personal := v.shared.Value().ttl, v.personal.Value().ttl; shared != tt.shared || personal != tt.personal {
			t.Errorf("%+v: got %s and %s", tt, shared, personal)
		}
	}
}

// variants calls visit with each exported leaf of v changed in turn, and with each slice longer by one.
func variants(t *testing.T, path string, v reflect.Value, visit func(path string)) {
	t.Helper()
	was := reflect.New(v.Type()).Elem()
	was.Set(v)
	defer v.Set(was)
	switch {
	case v.Type() == reflect.TypeFor[record.Value]():
		v.Set(reflect.ValueOf(record.StringValue("changed")))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				variants(t, path+"."+field.Name, value, visit)
			}
		}
		return
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		variants(t, path+"[0]", v.Index(0), visit)
	case v.Kind() == reflect.String:
		v.SetString("changed")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(1)
	case v.CanFloat():
		v.SetFloat(1)
	default:
		t.Fatalf("%s: this test cannot change a %s", path, v.Type())
	}
	visit(path)
}

func TestEveryFieldOfAQueryChangesItsDigest(t *testing.T) {
	var q Query
	seen := map[string]string{q.digest(): "the empty query"}
	variants(t, "Query", reflect.ValueOf(&q).Elem(), func(path string) {
		// A search takes the dimension from the vector's length.
		if path == "Query.Space.Dimension" {
			return
		}
		if other, taken := seen[q.digest()]; taken {
			t.Errorf("changing %s gives the digest of %s", path, other)
		}
		seen[q.digest()] = path
	})
	if len(seen) < 20 {
		t.Errorf("only %d queries were tried", len(seen))
	}
}

func TestQueriesThatSpellTheSameTextHaveTheirOwnDigests(t *testing.T) {
	text, number := record.StringValue, record.IntValue
	in := func(column string, values ...record.Value) filter.Condition {
		return filter.Condition{Column: column, Op: filter.In, Values: values}
	}
	where := func(conditions ...filter.Condition) Query { return Query{Where: conditions} }
	queries := func() []Query {
		return []Query{
			{Tags: []string{"ab"}}, {Tags: []string{"a", "b"}}, {Tags: []string{"ab", ""}}, {Tags: []string{"a\x01b"}},
			{Tags: []string{"a"}, Exclude: []string{"b"}}, {Exclude: []string{"a", "b"}},
			{Tags: []string{"a"}, OrderBy: "b"}, {OrderBy: "ab"}, {OrderBy: "a", Space: spec.Space{Name: "b"}},
			{Space: spec.Space{Name: "a", Model: "b"}}, {Space: spec.Space{Name: "a", Compatible: []string{"b"}}},
			{Vector: []float32{1, 0}}, {Vector: []float32{0, 1}}, {Vector: []float32{1}}, {Vector: []float32{1.0000001}},
			where(in("a", text("1"))), where(in("a", number(1))), where(in("a", record.FloatValue(1))),
			where(in("a", record.BoolValue(true))), where(in("a", record.TimeValue(time.Unix(1, 0)))),
			where(in("a", record.TimeValue(time.Unix(1, 1)))), where(in("a", number(1<<53))), where(in("a", number(1<<53+1))),
			where(in("a", text("bc"))), where(in("a", text("b"), text("c"))), where(in("a", text("b")), in("a", text("c"))),
			where(in("a", text("b")), in("c")), where(in("a"), in("c", text("b"))),
		}
	}
	first := map[string]int{}
	for i, q := range queries() {
		first[q.digest()] = i
	}
	for i, q := range queries() {
		if other, found := first[q.digest()]; !found || other != i {
			t.Errorf("query %d, %+v: its digest is query %d's (found: %v)", i, q, other, found)
		}
	}
}

func TestALimitThatDriftsKeepsItsEntryAndCostsAtMostAQuarter(t *testing.T) {
	entries := map[int]bool{}
	for limit := 1; limit <= MaxDepth; limit++ {
		rounded := roundUp(limit)
		if rounded < limit || 4*rounded > 5*limit {
			t.Fatalf("%d becomes %d", limit, rounded)
		}
		if limit >= 200 && limit <= 300 {
			entries[rounded] = true
		}
	}
	if len(entries) > 3 {
		t.Errorf("the limits from 200 to 300 have the entries %v", entries)
	}
}
