package elasticsearch_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/kind/filter"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
)

func TestPinsFollowConfirmedWrites(t *testing.T) { pins(t, newFixture(t)) }

func TestSearchRanksFiltersAndKeepsTextAsData(t *testing.T) { searches(t, newFixture(t)) }

func (f *fixture) pin() docstore.Pin {
	f.tb.Helper()
	pin, err := f.Pin(f.tb.Context())
	must(f.tb, err)
	return pin
}

func (f *fixture) found(pin docstore.Pin, q docstore.Query) string {
	f.tb.Helper()
	hits, err := f.Search(f.tb.Context(), pin, q)
	must(f.tb, err)
	var keys []string
	for i, hit := range hits {
		keys = append(keys, hit.Key)
		if hit.Score <= 0 || i > 0 && hit.Score > hits[i-1].Score {
			f.tb.Errorf("scores out of order: %v", hits)
		}
	}
	return strings.Join(keys, " ")
}

func pins(t *testing.T, f *fixture) {
	t.Helper()
	ctx, dramas := t.Context(), docstore.Query{Columns: []string{"genre"}, Tags: []string{"Drama"}, Limit: 5}
	f.create(first, second)
	_, err := f.Pin(ctx)
	same(t, errors.Is(err, docstore.ErrNothingLive), true)
	must(t, f.Switch(ctx, "", first))
	same(t, f.pin(), docstore.Pin{Index: first, Columns: movies})

	at := time.Now().Truncate(time.Microsecond)
	seq := at.UnixMicro()
	f.publish(first, seq, movie("1", "Drama"), movie("2", "Drama"))
	old := f.pin()
	same(t, old, docstore.Pin{Index: first, Seq: seq, Columns: movies, At: at})

	// A confirmation that gets no further than its probe leaves the deletion unsearchable, and the pin as it was.
	f.send("PUT /"+f.index(first)+"/_settings", `{"refresh_interval": -1}`)
	must(t, f.AddColumns(ctx, first, record.Schema{{Name: "added", Type: record.Bool}}))
	_, err = f.Write(ctx, first, seq+1, []docstore.Document{docstore.Tombstone("2", source.NumberMark(2))}, nil)
	must(t, err)
	wantError(t, f.through("_refresh", always(http.StatusBadGateway, "")).Confirm(ctx, first, seq+1, 1, nil), transient, "502")
	same(t, f.pin(), old)
	must(t, f.Confirm(ctx, first, seq+1, 1, nil))
	next := f.pin()
	same(t, []any{next.Version() != old.Version(), len(next.Columns), f.found(next, dramas)}, []any{true, 3, "1"})

	keys := []string{"2", "1", "", "_feeder_probe", "\xff", "2"}
	want := []docstore.Presence{docstore.Deleted, docstore.Live, docstore.Absent, docstore.Absent, docstore.Absent, docstore.Deleted}
	for i := range 10_000 {
		keys, want = append(keys, fmt.Sprint("x", i)), append(want, docstore.Absent)
	}
	states, err := f.States(ctx, next, append(keys, "1"))
	must(t, err)
	same(t, states, append(want, docstore.Live))

	f.publish(second, seq+1, movie("3", "Drama"))
	must(t, f.Switch(ctx, first, second))
	rebuilt := f.pin()
	same(t, []any{rebuilt.Version() != next.Version(), f.found(rebuilt, dramas), f.found(next, dramas)}, []any{true, "3", "1"})
	must(t, f.Drop(ctx, first))
	_, searchErr := f.Search(ctx, next, dramas)
	_, statesErr := f.States(ctx, next, keys)
	same(t, []bool{errors.Is(searchErr, docstore.ErrIndexGone), errors.Is(statesErr, docstore.ErrIndexGone)}, []bool{true, true})

	for _, body := range []string{`{"_shards":{"total":2,"successful":1}}`, `{"timed_out":true,"_shards":{"total":1,"successful":1}}`, "<html>"} {
		_, err = f.through("_search", always(http.StatusOK, body)).States(ctx, rebuilt, keys)
		wantError(t, err, transient, "read from")
	}
}

func searches(t *testing.T, f *fixture) {
	t.Helper()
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
	}
	const odd = `"}]* OR \ é`
	var docs []docstore.Document
	for key, values := range map[string][]record.Value{
		"both": {list("common", "rare"), number(1990), float(1.5), moment(0), record.BoolValue(true)},
		"rare": {list("rare"), number(2000), float(2), moment(500), record.BoolValue(false)},
		"c1":   {list("common"), {}, {}, {}, {}},
		"c2":   {list("common"), number(-5), {}, {}, {}},
		"c3":   {list("common"), number(2010), {}, {}, {}},
		odd:    {list(odd), {}, {}, {}, {}},
	} {
		docs = append(docs, docstore.NewDocument(key, source.NumberMark(1), schema, values))
	}
	f.create(first)
	must(t, f.AddColumns(t.Context(), first, schema))
	f.publish(first, 1, docs...)
	must(t, f.Switch(t.Context(), "", first))
	pin := f.pin()

	const all = "both rare c1 c2 c3"
	var many []string
	for i := range 70_000 {
		many = append(many, fmt.Sprint(-10-i))
	}
	type query = docstore.Query
	where := func(column, op string, values ...record.Value) func(*query) {
		return func(q *query) { q.Where = []filter.Condition{{Column: column, Op: filter.Op(op), Values: values}} }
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
		if got := f.found(pin, q); got != c.want {
			t.Errorf("case %d (%v): got %q, want %q", i, q.Where, got, c.want)
		}
	}
}
