package storetest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"feeder/internal/kind/filter"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
)

func (f Fixture) pins() {
	ctx, dramas := f.T.Context(), docstore.Query{Columns: []string{"genre"}, Tags: []string{"Drama"}, Limit: 5}
	f.Prepare(First, Second)
	_, err := f.Pin(ctx)
	same(f.T, errors.Is(err, docstore.ErrNothingLive), true)
	Must(f.T, f.Switch(ctx, "", First))
	same(f.T, f.Pinned(), docstore.Pin{Index: First, Columns: Movies})

	at := time.Now().Truncate(time.Microsecond)
	seq := at.UnixMicro()
	f.Publish(First, seq, Movie("1", "Drama"), Movie("2", "Drama"))
	old := f.Pinned()
	same(f.T, old, docstore.Pin{Index: First, Seq: seq, Columns: Movies, At: at})

	Must(f.T, f.AddColumns(ctx, First, record.Schema{{Name: "added", Type: record.Bool}}))
	_, err = f.Write(ctx, First, seq+1, []docstore.Document{docstore.Tombstone("2", source.NumberMark(2))}, nil)
	Must(f.T, err)
	same(f.T, f.Pinned(), old)
	Must(f.T, f.Confirm(ctx, First, seq+1, 1, nil))
	next := f.Pinned()
	same(f.T, []any{next.Version() != old.Version(), len(next.Columns), f.Found(next, dramas)}, []any{true, 3, "1"})

	keys := []string{"2", "1", "", docstore.ProbeKey, "\xff", "2"}
	want := []docstore.Presence{docstore.Deleted, docstore.Live, docstore.Absent, docstore.Absent, docstore.Absent, docstore.Deleted}
	for i := range 10_000 {
		keys, want = append(keys, fmt.Sprint("x", i)), append(want, docstore.Absent)
	}
	states, err := f.States(ctx, next, append(keys, "1"))
	Must(f.T, err)
	same(f.T, states, append(want, docstore.Live))

	f.Publish(Second, seq+1, Movie("3", "Drama"))
	Must(f.T, f.Switch(ctx, First, Second))
	rebuilt := f.Pinned()
	same(f.T, []any{rebuilt.Version() != next.Version(), f.Found(rebuilt, dramas), f.Found(next, dramas)}, []any{true, "3", "1"})
	Must(f.T, f.Drop(ctx, First))
	_, searchErr := f.Search(ctx, next, dramas)
	_, statesErr := f.States(ctx, next, keys)
	same(f.T, []bool{errors.Is(searchErr, docstore.ErrIndexGone), errors.Is(statesErr, docstore.ErrIndexGone)}, []bool{true, true})
}

func (f Fixture) searches() {
	text, number, float := record.StringValue, record.IntValue, record.FloatValue
	list := func(tags ...string) record.Value {
		var values []record.Value
		for _, tag := range tags {
			values = append(values, text(tag))
		}
		return record.ListValue(record.String, values)
	}
	moment := func(ms int64) record.Value { return record.TimeValue(time.UnixMilli(1_700_000_000_000 + ms)) }
	schema := record.Schema{
		{Name: "a.tags", Type: record.ListOf(record.String)}, {Name: "year", Type: record.Int64},
		{Name: "stars", Type: record.Float}, {Name: "at", Type: record.Timestamp}, {Name: "free", Type: record.Bool},
		{Name: "genre", Type: record.String},
	}
	const odd = `"}]* OR \ é`
	var docs []docstore.Document
	for key, values := range map[string][]record.Value{
		"both": {list("common", "rare"), number(1990), float(1.5), moment(0), record.BoolValue(true), text("War")},
		"rare": {list("rare"), number(2000), float(2), moment(500), record.BoolValue(false), text("Drama")},
		"c1":   {list("common"), {}, {}, {}, {}, text("Horror|\nWar")},
		"c2":   {list("common"), number(-5), {}, {}, {}, text(`["War"]`)},
		"c3":   {list("common"), number(2010), {}, {}, {}, text("{Horror,War}")},
		odd:    {list(odd), {}, {}, {}, {}, {}},
	} {
		docs = append(docs, docstore.NewDocument(key, source.NumberMark(1), schema, values))
	}
	f.Prepare(First)
	Must(f.T, f.AddColumns(f.T.Context(), First, schema))
	f.Publish(First, 1, docs...)
	Must(f.T, f.Switch(f.T.Context(), "", First))
	pin := f.Pinned()

	const all = "both rare c1 c2 c3"
	var many []string
	for i := range 70_000 {
		many = append(many, fmt.Sprint(-10-i))
	}
	type query = docstore.Query
	where := func(column string, op filter.Op, values ...record.Value) func(*query) {
		return func(q *query) { q.Where = []filter.Condition{{Column: column, Op: op, Values: values}} }
	}
	for i, c := range []struct {
		change func(*query)
		want   string
	}{
		{func(q *query) { q.Limit = 1 << 40 }, all},
		{func(q *query) { q.Limit = 3 }, "both rare c1"},
		{func(q *query) { q.Limit = 0 }, ""},
		{func(q *query) { q.OrderBy = "year" }, "both rare c3 c2 c1"},
		{func(q *query) { q.OrderBy = "lacking" }, all},
		{func(q *query) { q.Tags = nil }, ""},
		{func(q *query) { q.Columns = []string{"lacking"} }, ""},
		{func(q *query) { q.Tags = []string{odd, "*", "", "\xff", "1e99", "2.5", strings.Repeat("x", 40_000)} }, odd},
		{func(q *query) { q.Tags = []string{"2010"} }, "c3"},
		{func(q *query) { q.Tags = slices.Concat(many[:3000], []string{"rare", "2010"}) }, "both c3 rare"},
		{func(q *query) { q.Exclude = slices.Concat(many, []string{"", odd, "c2", "both"}) }, "rare c1 c3"},
		{where("a.tags", "in", text("rare"), text(odd)), "both rare"},
		{where("a.tags", "not in", text("rare")), "c1 c2 c3"},
		{where("a.tags", ">", text("d")), "both rare"},
		{where("genre", filter.InOrListed, text("War")), "both c1 c2 c3"},
		{where("genre", filter.InOrListed), ""},
		{where("year", "in"), ""},
		{where("year", "not in"), all},
		{where("year", "in", text("x"), float(2000), float(1990.5)), "rare"},
		{where("year", "not in", number(2000)), "both c1 c2 c3"},
		{where("year", "<", number(2000)), "both c2"},
		{where("year", "<", float(2000.5)), "both rare c2"},
		{where("year", ">", float(-5.5)), "both rare c2 c3"},
		{where("year", "<=", float(1e30)), "both rare c2 c3"},
		{where("year", ">=", float(1e30)), ""},
		{where("year", ">", text("x")), ""},
		{where("stars", ">=", number(2)), "rare"},
		{where("stars", ">", float(math.Inf(-1))), "both rare"},
		{where("at", ">", moment(0)), "rare"},
		{where("at", "in", moment(0)), "both"},
		{where("free", "in", record.BoolValue(false)), "rare"},
		{where("lacking", "in", text("x")), ""},
		{where("lacking", ">", number(1)), ""},
		{where("lacking", "not in", text("x")), all},
	} {
		q := query{Columns: []string{"a.tags", "year", "lacking"}, Tags: []string{"common", "rare", "common", "common"}, Limit: 10}
		c.change(&q)
		if got := f.Found(pin, q); got != c.want {
			f.T.Errorf("case %d (%v): got %q, want %q", i, q.Where, got, c.want)
		}
	}
}
