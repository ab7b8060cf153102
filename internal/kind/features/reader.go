package features

import (
	"context"
	"slices"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

// View is the part of a Store that readers need.
type View interface {
	dataset.View
	RealtimeView
}

// Result is the answer to one read: one version, and the events that its boundary adds.
type Result struct {
	dataset.Result
	// Schema is that of the entities: the version's, and then the columns that only events have.
	Schema record.Schema
	// Watermark is the event time that the source has been applied up to, or zero.
	Watermark time.Time
	// Refused says, by an entity's index and then by column, why a value is null: it cannot be given exactly.
	Refused map[int]map[string]string
}

// A LiveView can check which version is live and read it in one round trip.
type LiveView interface {
	// LastLive returns the version that was live when the view last looked, or nil.
	LastLive() *catalog.Version
	// ReadLive is Read, but fails with dataset.ErrVersionGone unless the version is live.
	ReadLive(ctx context.Context, version string, keys []string) ([]dataset.Entity, error)
}

type onlyLive struct {
	View
	live LiveView
}

func (o onlyLive) Read(ctx context.Context, version string, keys []string) ([]dataset.Entity, error) {
	return o.live.ReadLive(ctx, version, keys)
}

// Get reads keys as serving and `feeder get` do.
func Get(ctx context.Context, view View, keys []string) (result Result, err error) {
	err = pin(ctx, view, func(pinned dataset.View, v *catalog.Version) (err error) {
		result, err = Read(ctx, pinned.(View), v, keys, time.Now())
		return err
	})
	return result, err
}

// pin is dataset.Pin, but tries the version that was last live before it asks which is. If view is a View, so is the one that read gets.
func pin(ctx context.Context, view dataset.View, read func(dataset.View, *catalog.Version) error) error {
	if live, ok := view.(interface {
		View
		LiveView
	}); ok {
		if v := live.LastLive(); v != nil && read(onlyLive{live, live}, v) == nil {
			return nil
		}
	}
	return dataset.Pin(ctx, view, func(v *catalog.Version) error { return read(view, v) })
}

// Read reads keys from a pinned version. Events come first: increments are swept only once
// no version needs them, so a baseline that is still there proves that none was missing.
func Read(ctx context.Context, view View, v *catalog.Version, keys []string, now time.Time) (result Result, err error) {
	result.Version, result.Schema = v, v.StoredSchema()
	var (
		changes Changes
		asked   = len(keys)
		owners  []int
	)
	if b := v.Realtime; b != nil {
		keys, owners = withOtherSpellings(v, keys)
		recent := make([]string, len(b.Recent))
		for i, r := range b.Recent {
			recent[i] = b.StoredName(r.Name)
		}
		if changes, err = view.ReadRealtime(ctx, keys, recent); err != nil {
			return result, err
		}
	}
	if result.Entities, err = view.Read(ctx, v.ID, keys); err != nil || v.Realtime == nil {
		return result, err
	}
	for n, owner := range owners {
		joinSpelling(result.Entities, changes.Entities, owner, asked+n)
	}
	result.Entities = result.Entities[:asked]
	result.Schema, result.Watermark = ServedSchema(v), changes.watermarkOf(v.Realtime)
	m := merger{Boundary: v.Realtime, baseline: len(v.Schema), schema: result.Schema, now: now}
	for i := range result.Entities {
		for _, column := range m.merge(&result.Entities[i], changes.Entities[i]) {
			result.refuse(i, column)
		}
	}
	return result, nil
}

func (r *Result) refuse(entity int, column string) {
	if r.Refused == nil {
		r.Refused = map[int]map[string]string{}
	}
	if r.Refused[entity] == nil {
		r.Refused[entity] = map[string]string{}
	}
	r.Refused[entity][column] = "the baseline and its events add up to a number that the column's type cannot hold"
}

// ServedSchema returns a version's columns and those of its events. A type that nothing states is Unknown.
func ServedSchema(v *catalog.Version) record.Schema {
	schema, b := slices.Clone(v.Schema), v.Realtime
	if b == nil {
		return schema
	}
	names := slices.Concat(b.Sum, b.Latest)
	for _, r := range b.Recent {
		names = append(names, r.Name)
	}
	for _, name := range names {
		if i := schema.Index(name); i < 0 {
			schema = append(schema, record.Column{Name: name, Type: b.Types[name]})
		} else if schema[i].Type.Elem() == record.Unknown {
			schema[i].Type = b.Types[name]
		}
	}
	return schema
}

type merger struct {
	*catalog.Boundary
	// baseline is how many of the schema's columns the baseline has.
	baseline int
	schema   record.Schema
	now      time.Time
}

// merge returns the sum columns that it leaves null because they do not fit their types.
func (m merger) merge(entity *dataset.Entity, changed Changed) (unfit []string) {
	inBaseline := entity.Found
	values := append(entity.Values, make([]record.Value, len(m.schema)-len(entity.Values))...) //nolint:gocritic // it replaces entity.Values
	for _, name := range m.Sum {
		i := m.schema.Index(name)
		if values[i].IsNull() && (i >= m.baseline || !inBaseline) {
			values[i] = record.IntValue(0)
		}
		if total, added := m.sum(name, values[i], changed.Increments); added {
			values[i], entity.Found = total.as(m.schema[i].Type), true
			if values[i].IsNull() {
				unfit = append(unfit, name)
			}
		}
		if m.schema[i].Type == record.Float && values[i].Type() == record.Int64 {
			values[i] = record.FloatValue(values[i].Float())
		}
	}
	for _, latest := range changed.Latest {
		if i, v, ok := m.latest(latest, inBaseline); ok {
			values[i], entity.Found = v, entity.Found || !v.IsNull()
		}
	}
	for _, r := range m.Recent {
		i := m.schema.Index(r.Name)
		var seen bool
		values[i], seen = m.recent(r, m.schema[i].Type.Elem(), changed.Recent, values[i])
		entity.Found = entity.Found || seen
	}
	if entity.Found {
		entity.Values = values
	}
	return unfit
}

// sum reports whether any increment was added to the baseline's value.
func (m merger) sum(column string, baseline record.Value, increments []Increment) (t total, added bool) {
	t.add(baseline)
	stored := m.StoredName(column)
	for _, inc := range increments {
		if inc.Column == stored && m.Adds(inc.Bucket) {
			t.add(inc.Value)
			added = true
		}
	}
	return t, added
}

// latest returns a value's place in the schema, and reports whether it stands there.
func (m merger) latest(t Timed, inBaseline bool) (i int, v record.Value, ok bool) {
	served := slices.IndexFunc(m.Latest, func(column string) bool { return m.StoredName(column) == t.Column })
	if served < 0 {
		return i, v, false
	}
	column := m.Latest[served]
	i = m.schema.Index(column)
	if outdated := inBaseline && i < m.baseline && t.Time.Before(m.Cut); outdated || m.expired(column, t) {
		return i, v, false
	}
	if m.schema[i].Type.Elem() == record.Unknown {
		return i, t.Value, true
	}
	// A value that was written under a version with another type may not fit this one.
	v, err := record.Convert(t.Value, m.schema[i].Type, time.UTC)
	return i, v, err == nil
}

func (m merger) expired(column string, t Timed) bool {
	after, expires := m.Expire[column]
	return expires && m.now.Sub(t.Time) >= after
}

// recent lists up to Max of the events' values, newest first, and then all of the baseline's others in their order.
func (m merger) recent(r spec.Recent, elem record.Type, sightings []Timed, baseline record.Value) (list record.Value, seen bool) {
	if elem == record.Unknown {
		elem = record.String
	}
	var values []record.Value
	listed := map[record.Value]bool{}
	take := func(v record.Value) {
		if !v.IsNull() && !listed[v] {
			values, listed[v] = append(values, v), true
		}
	}
	stored := m.StoredName(r.Name)
	for _, sighting := range sightings {
		if sighting.Column == stored && len(values) < r.Max && !m.expired(r.Name, sighting) {
			if v, err := record.Convert(sighting.Value, elem, time.UTC); err == nil {
				take(v)
			}
		}
	}
	seen = len(values) > 0
	for v := range baseline.Elements() {
		take(v)
	}
	return record.ListValue(elem, values), seen
}
