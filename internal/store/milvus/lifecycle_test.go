package milvus_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/filter"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
)

// reads makes every call that needs a loaded collection.
func reads(ctx context.Context, e edition, c milvus.Collection) map[string]error {
	return map[string]error{
		"Count":     second(e.Count(ctx, c)),
		"Read":      second(e.Read(ctx, c, []string{"1"})),
		"Search":    second(e.Search(ctx, c, milvus.Query{Vectors: [][]float32{vectorOf(0)}, Limit: 1})),
		"MendTwins": e.MendTwins(ctx, c, 10, nil),
	}
}

func TestEmptyReleasedAndDroppedCollections(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, c := t.Context(), plain(t, spec.IVFFlat, spec.L2)
		e.publish(t, c, nil)
		e.wantCount(t, c, 0)
		if hits := e.search(t, c, milvus.Query{Limit: 5, Via: c.Name}); len(hits) != 0 {
			t.Errorf("an empty collection gave %v", hits)
		}
		for call, err := range reads(ctx, e, c) {
			if err != nil {
				t.Errorf("%s of an empty collection: %v", call, err)
			}
		}

		rows := numbered(3)
		check(t, e.Insert(ctx, batchOf(c, rows)))
		check(t, e.Create(ctx, c))
		for range 2 {
			check(t, e.Release(ctx, c.Name))
		}
		for call, err := range reads(ctx, e, c) {
			wantIs(t, call, err, milvus.ErrNotLoaded)
		}
		check(t, e.Load(ctx, c.Name, nil))
		wantRows(t, e, c, rows)
		if hits := e.search(t, c, milvus.Query{Limit: 5, Strong: true}); len(hits) != len(rows) {
			t.Errorf("loaded again, it gave %v", hits)
		}

		listed := func() bool {
			names, err := e.Collections(ctx)
			check(t, err)
			return slices.Contains(names, c.Name)
		}
		before := listed()
		check(t, e.Drop(ctx, c.Name))
		if after := listed(); !before || after {
			t.Errorf("listed before the drop: %v, and after: %v", before, after)
		}
		calls := reads(ctx, e, c)
		calls["Insert"], calls["Upsert"] = e.Insert(ctx, batchOf(c, rows)), e.Upsert(ctx, batchOf(c, rows))
		calls["Build"], calls["Load"], calls["SetAlias"] = e.Build(ctx, c, nil), e.Load(ctx, c.Name, nil), e.SetAlias(ctx, newName(t), c.Name)
		for call, err := range calls {
			wantIs(t, call, err, milvus.ErrNoCollection)
		}
		check(t, e.Release(ctx, c.Name))
	})
}

func TestAliasIsCreatedSwitchedAndMended(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, alias, outsider := t.Context(), newName(t), e.outsider(t)
		old, next := plain(t, spec.HNSW, spec.Cosine), plain(t, spec.IVFFlat, spec.Cosine)
		for _, c := range []milvus.Collection{old, next} {
			e.create(t, c)
			check(t, e.Insert(ctx, batchOf(c, numbered(20))))
		}
		wantTarget := func(alias, want string) {
			t.Helper()
			if got, err := e.AliasTarget(ctx, alias); err != nil || got != want {
				t.Fatalf("alias %s names %q, %v; want %q", alias, got, err, want)
			}
		}
		wantTarget(alias, "")
		wantTarget(old.Name, "")
		wantKind(t, e.SetAlias(ctx, old.Name, next.Name), fault.Config, "a collection has the alias's name")
		wantIs(t, "Search", second(e.Search(ctx, old, milvus.Query{Vectors: [][]float32{vectorOf(0)}, Limit: 1, Via: alias})), milvus.ErrNoCollection)

		for _, c := range []milvus.Collection{old, next, next, old} {
			e.open(t, c)
			check(t, e.SetAlias(ctx, alias, c.Name))
			wantTarget(alias, c.Name)
			if hits := e.search(t, c, milvus.Query{Limit: 1, Via: alias}); len(hits) != 1 || hits[0].Key != "0" || hits[0].Stamp != c.Stamp {
				t.Errorf("through the alias got %v, want key 0 with stamp %d", hits, c.Stamp)
			}
		}
		outsider.Insert(alias, "extra", vectorOf(-1))
		outsider.Delete(alias, "1")
		outsider.Delete(alias, "2")
		if n, target := outsider.Count(alias), outsider.AliasTarget(alias); n != 19 || target != old.Name {
			t.Errorf("another client sees %d rows in %s", n, target)
		}

		outsider.Drop(old.Name)
		wantTarget(alias, "")
		check(t, e.SetAlias(ctx, alias, next.Name))
		wantTarget(alias, next.Name)
		for range 2 {
			check(t, e.DropAlias(ctx, alias))
		}
		if target := outsider.AliasTarget(alias); target != "" {
			t.Errorf("the dropped alias names %s", target)
		}
	})
}

func TestTwinsAreMended(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, c, rows := t.Context(), plain(t, spec.HNSW, spec.Cosine), numbered(9000)
		c.Vector.Index.EfConstruction = 32
		c.Schema = append(c.Schema, record.Column{Name: "n", Type: record.Int64})
		for i := range rows {
			rows[i].Values = append(rows[i].Values, integer(int64(i)))
		}
		e.create(t, c)
		twins := 0
		insertAgain := func(again []record.Row) {
			check(t, e.Insert(ctx, batchOf(c, again)))
			if e.full {
				twins += len(again)
			}
		}
		check(t, e.Insert(ctx, batchOf(c, rows)))
		// So many that the full server would search them roughly, if they were left unindexed.
		insertAgain(rows[2000:8500])
		insertAgain(rows[4000:4001])
		insertAgain(rows[:1])
		e.open(t, c)
		// This twin is in another segment than its sibling.
		insertAgain(rows[8999:])
		e.wantCount(t, c, len(rows)+twins)

		check(t, e.MendTwins(ctx, c, rows[8999].Position, nil))
		e.wantCount(t, c, len(rows))
		wantRows(t, e, c, slices.Concat(rows[:10], rows[3890:4710], rows[8990:]))
		// Under so narrow a filter Lite's HNSW misses rows, mended or not. The full server may, until it has taken up their index.
		narrow := milvus.Query{Limit: 100, Where: where("n", filter.In, integer(3000), integer(5000), integer(7000))}
		for start := time.Now(); e.full && len(e.search(t, c, narrow)) != 3; <-time.After(200 * time.Millisecond) {
			if time.Since(start) > 2*time.Minute {
				t.Fatalf("a search among three mended rows gave %v", e.search(t, c, narrow))
			}
		}
		if hits := keysOf(e.search(t, c, milvus.Query{Vectors: [][]float32{vectorOf(4000)}, Limit: 10})); len(hits) != 10 || slices.Index(hits, "4000") != 0 || slices.Contains(hits[1:], "4000") {
			t.Errorf("a search for a mended row gave %q", hits)
		}

		changed := rows[:1]
		changed[0].Values[1] = null
		check(t, e.Upsert(ctx, batchOf(c, changed)))
		wantRows(t, e, c, changed)
		e.wantCount(t, c, len(rows))
	})
}
