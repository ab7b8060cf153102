package storetest

import (
	"slices"

	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

func (f Fixture) lifecycle() {
	ctx, v := f.T.Context(), Plain(spec.IVFFlat, spec.L2)
	f.Publish(v, nil)
	f.WantCount(v, 0)
	if keys := f.Search(v, vectors.Request{Limit: 5}); len(keys) != 0 {
		f.T.Errorf("an empty collection gave %v", keys)
	}
	f.WantIs(nil, f.Reads(v))

	rows := Numbered(3)
	f.Must(f.Write(v, false, rows))
	f.Must(f.DB.Create(ctx, v))
	for range 2 {
		f.Must(f.DB.Release(ctx, v.ID))
	}
	f.WantIs(vectors.ErrNotLoaded, f.Reads(v))
	f.Must(f.DB.Load(ctx, v.ID, Quiet))
	f.WantRows(v, rows)
	if keys := f.Search(v, vectors.Request{Limit: 5, Strong: true}); len(keys) != len(rows) {
		f.T.Errorf("loaded again, it gave %v", keys)
	}

	f.wantVersions(v.ID)
	f.Must(f.DB.Drop(ctx, v.ID))
	f.wantVersions()
	f.WantIs(vectors.ErrNoCollection, f.Reads(v))
	f.WantIs(vectors.ErrNoCollection, map[string]error{
		"Write": f.Write(v, false, rows), "Write with replace": f.Write(v, true, rows),
		"Build": f.DB.Build(ctx, v, Quiet), "Load": f.DB.Load(ctx, v.ID, Quiet), "Expose": f.DB.Expose(ctx, v.ID),
	})
	f.Must(f.DB.Release(ctx, v.ID))
}

func (f Fixture) wantVersions(want ...string) {
	f.T.Helper()
	if got, err := f.DB.Versions(f.T.Context()); err != nil || !slices.Equal(got, want) {
		f.T.Errorf("the versions are %q, %v; want %q", got, err, want)
	}
}

// WantTarget fails the test unless the alias names a version's collection, or none if that is "".
func (f Fixture) WantTarget(version string) {
	f.T.Helper()
	want := vectors.Target{Version: version}
	if version != "" {
		want.Collection = f.DB.CollectionName(version)
	}
	if got, err := f.DB.Exposed(f.T.Context()); err != nil || got != want {
		f.T.Fatalf("the alias names %+v, %v; want %+v", got, err, want)
	}
}

func (f Fixture) alias() {
	ctx, item := f.T.Context(), vectors.Sampled{Key: "0", Vector: Vector(0)}
	old, next := Plain(spec.HNSW, spec.Cosine), Plain(spec.IVFFlat, spec.Cosine)
	kept := []catalog.Version{*old, *next}
	f.Publish(old, Numbered(20))
	f.Publish(next, Numbered(20))
	f.WantTarget("")
	_, err := f.DB.Answering(ctx, old, item, kept)
	f.WantIs(vectors.ErrNoCollection, map[string]error{"Answering": err})

	for _, v := range []*catalog.Version{old, next, next, old} {
		f.Must(f.DB.Expose(ctx, v.ID))
		f.WantTarget(v.ID)
		if got, err := f.DB.Answering(ctx, v, item, kept); err != nil || got != v.ID {
			f.T.Errorf("%q answered through the alias, %v; want %s", got, err, v.ID)
		}
	}
	if got, err := f.DB.Answering(ctx, old, item, kept[1:]); err != nil || got != "" {
		f.T.Errorf("a version that is not kept was taken for %q, %v", got, err)
	}
	for range 2 {
		f.Must(f.DB.Withdraw(ctx))
	}
	f.WantTarget("")
}

func (f Fixture) repeatedWrites() {
	v, rows := Plain(spec.Flat, spec.L2), Numbered(20)
	v.Schema = append(v.Schema, record.Column{Name: "n", Type: record.Int64})
	for i := range rows {
		rows[i].Values = append(rows[i].Values, integer(int64(i)))
	}
	f.Create(v)
	f.Must(f.Write(v, false, rows))
	f.Must(f.Write(v, false, rows[5:10]))
	f.Open(v)
	f.Must(f.DB.Deduplicate(f.T.Context(), v, rows[19].Position, Quiet))
	f.WantCount(v, len(rows))

	rows[0].Values[1] = null
	f.Must(f.Write(v, true, rows[:1]))
	f.WantRows(v, rows)
	f.WantCount(v, len(rows))
}
