package milvus_test

import (
	"slices"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/filter"
	"feeder/internal/kind/vectors"
	"feeder/internal/kind/vectors/storetest"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
)

func TestOtherClientsUseAndBreakTheAlias(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, alias, outsider := t.Context(), e.DB.Alias(), e.outsider()
		old, next := storetest.Plain(spec.HNSW, spec.Cosine), storetest.Plain(spec.IVFFlat, spec.Cosine)
		e.Publish(old, storetest.Numbered(20))
		e.Create(next)
		e.Must(e.DB.Expose(ctx, old.ID))
		outsider.Insert(alias, "extra", storetest.Vector(-1))
		outsider.Delete(alias, "1")
		outsider.Delete(alias, "2")
		if n, target := outsider.Count(alias), outsider.AliasTarget(alias); n != 19 || target != e.DB.CollectionName(old.ID) {
			t.Errorf("another client sees %d rows in %s", n, target)
		}

		outsider.Drop(e.DB.CollectionName(old.ID))
		e.WantTarget("")
		e.Must(e.DB.Expose(ctx, next.ID))
		e.WantTarget(next.ID)
		e.Must(e.DB.Withdraw(ctx))
		if target := outsider.AliasTarget(alias); target != "" {
			t.Errorf("the dropped alias names %s", target)
		}

		taken := storetest.Fixture{T: t, DB: connect(t, milvus.Options{Address: e.address}).WithAlias(e.DB.CollectionName(next.ID))}
		taken.Create(old)
		taken.WantTarget("")
		taken.WantKind(taken.DB.Expose(ctx, old.ID), fault.Config, "a collection has the alias's name")
	})
}

func TestDuplicateRowsAreRemovedAndIndexed(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, v, rows := t.Context(), storetest.Plain(spec.HNSW, spec.Cosine), storetest.Numbered(9000)
		v.Vector.Index.EfConstruction = 32
		v.Schema = append(v.Schema, record.Column{Name: "n", Type: record.Int64})
		for i := range rows {
			rows[i].Values = append(rows[i].Values, record.IntValue(int64(i)))
		}
		e.Create(v)
		duplicates := 0
		insertAgain := func(again []record.Row) {
			e.Must(e.Write(v, false, again))
			if e.full {
				duplicates += len(again)
			}
		}
		e.Must(e.Write(v, false, rows))
		// So many that the full server would search them roughly, if they were left unindexed.
		insertAgain(rows[2000:8500])
		insertAgain(rows[4000:4001])
		insertAgain(rows[:1])
		e.Open(v)
		// This copy is in another segment than the first.
		insertAgain(rows[8999:])
		e.WantCount(v, len(rows)+duplicates)

		e.Must(e.DB.Deduplicate(ctx, v, rows[8999].Position, storetest.Quiet))
		e.WantCount(v, len(rows))
		e.WantRows(v, slices.Concat(rows[:10], rows[3890:4710], rows[8990:]))
		// Under so narrow a filter Lite's HNSW misses rows, mended or not. The full server may, until it has taken up their index.
		three := []record.Value{record.IntValue(3000), record.IntValue(5000), record.IntValue(7000)}
		narrow := vectors.Request{Limit: 100, Where: []filter.Condition{{Column: "n", Op: filter.In, Values: three}}}
		for start := time.Now(); e.full && len(e.Search(v, narrow)) != 3; <-time.After(200 * time.Millisecond) {
			if time.Since(start) > 2*time.Minute {
				t.Fatalf("a search among three mended rows gave %v", e.Search(v, narrow))
			}
		}
		hits := e.Search(v, vectors.Request{Vectors: [][]float32{storetest.Vector(4000)}, Limit: 10})
		if len(hits) != 10 || hits[0] != "4000" || slices.Contains(hits[1:], "4000") {
			t.Errorf("a search for a mended row gave %q", hits)
		}
	})
}

func TestABuildTellsHowFarItIs(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		v := storetest.Plain(spec.IVFFlat, spec.L2)
		e.Create(v)
		e.Must(e.Write(v, false, storetest.Numbered(1500)))
		var said []string
		e.Must(e.DB.Build(t.Context(), v, func(doing string) { said = append(said, doing) }))
		for _, want := range []string{"flushing", "indexing, 1,500 of 1,500 rows"} {
			if !slices.Contains(said, want) {
				t.Errorf("progress lacks %q: %q", want, slices.Compact(slices.Clone(said)))
			}
		}
	})
}

func TestBadParametersAreFinal(t *testing.T) {
	onBothEditions(t, func(t *testing.T, e edition) {
		t.Helper()
		ctx, c := t.Context(), storetest.Plain(spec.HNSW, spec.L2)
		e.WantKind(e.DB.Create(ctx, storetest.Plain(spec.HNSW, "hamming")), fault.Config, "not a metric")
		e.Create(c)
		// Lite takes any parameters.
		c.Vector.Index.M = 100_000
		if e.full {
			e.WantKind(e.DB.Build(ctx, c, storetest.Quiet), fault.Config, e.DB.CollectionName(c.ID))
		}
		e.WantKind(second(e.DB.Search(ctx, c, vectors.Request{Vectors: [][]float32{{1}}, Limit: 1})), fault.Config, "has 1 numbers")
		e.WantKind(second(e.DB.Search(ctx, c, vectors.Request{Limit: 16385})), fault.Config, "limit")
		c.Vector.Space.Dimension++
		e.WantKind(e.DB.Create(ctx, c), fault.Refused, "embedding(8)")
		e.WantKind(e.Write(c, false, storetest.Numbered(1)), fault.BadInput, "has 8 numbers")
		elsewhere := connect(t, milvus.Options{Address: e.address, Database: "absent"})
		e.WantKind(elsewhere.Create(ctx, storetest.Plain(spec.Flat, spec.L2)), fault.Config, "absent")
	})
}
