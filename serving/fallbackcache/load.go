package fallbackcache

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/kind/lists"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/serving/data"
	"feeder/serving/fallback"
)

// How much of each list is kept. The overall one outlasts a whole feed.
const (
	popularDepth = 3000
	segmentDepth = 100
	batch        = 250
)

// load is one loading of a Snapshot.
type load struct {
	*Cache
	// versions lacks the pipelines that have none.
	versions map[string]*data.Version
	// unread has the fault of each pipeline that may have one.
	unread map[string]error
	// set has the rules as of at, and may be nil.
	set *rule.Set
	at  time.Time
	// named has the items of naming, each once and in order. It is set by run.
	named []string
}

func (c *Cache) begin(ctx context.Context) load {
	l := load{Cache: c, versions: map[string]*data.Version{}, unread: map[string]error{}, set: c.rules(), at: time.Now()}
	p := c.plan
	for _, name := range slices.Concat([]string{p.Popular, p.Segments, p.Pumpkin.Picks, p.Item.Features}, p.Item.Index, p.Vectors) {
		if name == "" {
			continue
		}
		if v, err := c.reader.Follow(ctx, name); err == nil {
			l.versions[name] = v
		} else if !data.NothingLive(err) {
			l.unread[name] = err
		}
	}
	return l
}

// naming yields the items that the fixed list and the rules name, in no set order and with repeats.
func (l load) naming(yield func(string) bool) {
	for _, item := range l.plan.Pumpkin.Fixed {
		if !yield(item.ID) {
			return
		}
	}
	if l.set == nil {
		return
	}
	for scene := range l.plan.Scenes {
		for placement := range l.set.Placements(scene, l.at) {
			if !yield(placement.Item) {
				return
			}
		}
	}
}

func (l load) ids() map[string]string {
	ids := map[string]string{}
	for name, v := range l.versions {
		ids[name] = v.ID
	}
	return ids
}

// listed names the pipelines that the lists and their authors come from. A name may be empty.
func (l load) listed() []string {
	return []string{l.plan.Popular, l.plan.Segments, l.plan.Pumpkin.Picks, l.plan.Item.Features}
}

// fingerprint is made at every poll, so it neither copies nor sorts the items.
func (l load) fingerprint() string {
	var named uint64
	for id := range l.naming {
		named += xxh3.HashString(id)
	}
	return fmt.Sprintf("%q %x", l.ids(), named)
}

// run returns nil rather than a snapshot that is worse than the one held. It may return both a snapshot and an error.
func (l load) run(ctx context.Context) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	held := l.Snapshot()
	if held.Lists != nil {
		for _, name := range l.listed() {
			if held.Lists.Versions[name] != "" && l.versions[name] == nil {
				return nil, fmt.Errorf("%s has no live version that can be read", name)
			}
		}
	}
	raw, err := l.readLists(ctx)
	if err != nil {
		return nil, err
	}
	samples, err := l.readSamples(ctx, held)
	l.named = slices.Compact(slices.Sorted(l.naming))
	ids := raw.ids(l.named, samples)
	schema, items, rowsErr := l.describe(ctx, ids)
	if rowsErr != nil {
		return nil, rowsErr
	}
	deleted, indexErr := l.deleted(ctx, ids)
	changed := func(name string) bool { return held.Lists.Versions[name] != l.ids()[name] }
	if indexErr != nil && held.Lists != nil && !slices.ContainsFunc(l.listed(), changed) {
		return nil, indexErr
	}
	if indexErr != nil {
		maps.Copy(deleted, held.deleted)
	}

	attach := func(hits []data.Hit) (list []fallback.Item) {
		for _, hit := range hits {
			if !deleted[hit.ID] {
				item := items[hit.ID]
				item.ID, item.Score = hit.ID, hit.Score
				list = append(list, item)
			}
		}
		return list
	}
	made := &fallback.Lists{
		Site: l.plan.Site, Schema: schema, Popular: attach(raw.popular), Picks: attach(raw.picks), Segments: map[string][]fallback.Item{},
		Known: map[string]fallback.Item{}, HasAuthors: l.plan.Item.Author != "", Versions: l.ids(), MadeAt: time.Now().UTC(),
	}
	for name, hits := range raw.segments {
		made.Segments[name] = attach(hits)
	}
	made.Deleted = slices.Sorted(maps.Keys(deleted))
	for _, id := range l.named {
		if item, ok := items[id]; ok {
			made.Known[id] = item
		}
	}
	snapshot := snapshotOf(made)
	snapshot.samples = without(samples, deleted)
	maps.Copy(snapshot.items, items)
	return snapshot, cmp.Or(err, indexErr)
}

// rawLists are lists as the store has them.
type rawLists struct {
	popular, picks []data.Hit
	segments       map[string][]data.Hit
}

func (l load) readLists(ctx context.Context) (raw rawLists, err error) {
	top := func(pipeline string) (hits []data.Hit) {
		if v := l.versions[pipeline]; v != nil && err == nil {
			hits, err = l.reader.Popular(ctx, v, nil, popularDepth)
		}
		return hits
	}
	raw = rawLists{popular: top(l.plan.Popular), picks: top(l.plan.Pumpkin.Picks), segments: map[string][]data.Hit{}}
	v := l.versions[l.plan.Segments]
	if v == nil || err != nil {
		return raw, err
	}
	names := lists.Names(v.Catalog)
	read, err := l.reader.Lists(ctx, v, names)
	for i, hits := range read {
		raw.segments[names[i]] = hits[:min(len(hits), segmentDepth)]
	}
	return raw, err
}

func (raw rawLists) ids(named []string, samples map[string]sample) []string {
	ids := slices.Clone(named)
	for _, hits := range append(slices.Collect(maps.Values(raw.segments)), raw.popular, raw.picks) {
		for _, hit := range hits {
			ids = append(ids, hit.ID)
		}
	}
	for _, s := range samples {
		ids = append(ids, s.Keys...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// readSamples keeps the held sample of a pipeline whose own cannot be read.
func (l load) readSamples(ctx context.Context, held *Snapshot) (samples map[string]sample, err error) {
	samples = map[string]sample{}
	for _, name := range l.plan.Vectors {
		if old, ok := held.samples[name]; ok {
			samples[name] = old
		}
		if v := l.versions[name]; v != nil {
			read, readErr := l.reader.Sample(ctx, v)
			err = cmp.Or(err, readErr)
			if readErr == nil {
				samples[name] = sample{v.Catalog, read}
			}
		}
	}
	return samples, err
}

func without(samples map[string]sample, deleted map[string]bool) map[string]sample {
	for name, s := range samples {
		var kept vectors.Sample
		for i, key := range s.Keys {
			if !deleted[key] {
				kept.Keys, kept.Vectors = append(kept.Keys, key), append(kept.Vectors, s.Vectors[i])
			}
		}
		samples[name] = sample{s.version, kept}
	}
	return samples
}

// describe reads the items' authors, and every attribute but embeddings.
func (l load) describe(ctx context.Context, ids []string) (record.Schema, map[string]fallback.Item, error) {
	v, items := l.versions[l.plan.Item.Features], map[string]fallback.Item{}
	if v == nil {
		return nil, items, nil
	}
	var (
		schema record.Schema
		places []int
	)
	for i, column := range v.Schema {
		if column.Type != record.ListOf(record.Float) {
			schema, places = append(schema, column), append(places, i)
		}
	}
	author := v.Schema.Index(l.plan.Item.Author)
	for some := range slices.Chunk(ids, batch) {
		rows, err := l.reader.Rows(ctx, v, some)
		if err != nil {
			return nil, nil, err
		}
		for i, row := range rows {
			if row == nil {
				continue
			}
			item := fallback.Item{ID: some[i], Values: make([]record.Value, len(places))}
			for n, place := range places {
				item.Values[n] = row[place]
			}
			item.Author, item.Others = authorsIn(row, author)
			items[item.ID] = item
		}
	}
	return schema, items, nil
}

func (l load) deleted(ctx context.Context, ids []string) (deleted map[string]bool, err error) {
	var indices []*data.Version
	for _, name := range l.plan.Item.Index {
		if v := l.versions[name]; v != nil {
			indices = append(indices, v)
		}
		err = cmp.Or(err, l.unread[name])
	}
	required := l.plan.Item.Indexed && len(indices) == len(l.plan.Item.Index)
	deleted = map[string]bool{}
	for some := range slices.Chunk(ids, 4*batch) {
		call, cancel := context.WithTimeout(ctx, 5*l.plan.Deadline)
		for i, gone := range l.reader.Deleted(call, indices, required, some, func(_ *data.Version, failure error) { err = failure }) {
			if gone {
				deleted[some[i]] = true
			}
		}
		cancel()
	}
	return deleted, err
}
