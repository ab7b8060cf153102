// Package transform renames, splits, fills in and filters the records of any source.
package transform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Shaper applies a pipeline's shape.
type Shaper struct {
	spec.Shape
	// Zone is that of times which state none.
	Zone *time.Location
}

// SourceName returns what the source calls a column.
func (s Shaper) SourceName(name string) string {
	for theirs, ours := range s.Rename {
		if ours == name {
			return theirs
		}
	}
	return name
}

func (s Shaper) ownName(name string) string { return cmp.Or(s.Rename[name], name) }

// Inner returns what to ask of the source, to give what is wanted of the pipeline.
func (s Shaper) Inner(want source.Want) source.Want {
	if s.IsZero() {
		return want
	}
	theirs := func(names []string) (renamed []string) {
		for _, name := range names {
			renamed = append(renamed, s.SourceName(name))
		}
		return renamed
	}
	types := func(own map[string]record.Type) map[string]record.Type {
		renamed := map[string]record.Type{}
		for name, t := range own {
			if _, split := s.Split[name]; !split && s.ownName(s.SourceName(name)) == name {
				renamed[s.SourceName(name)] = t
			}
		}
		return renamed
	}
	inner := source.Want{Key: theirs(want.Key), Select: theirs(want.Select), Declared: types(want.Declared), Held: types(want.Held)}
	inner.Optional = theirs(want.Optional)
	inner.Rare = theirs(want.Rare)
	for name := range s.Split {
		inner.Held[s.SourceName(name)] = record.String
	}
	var tested []string
	for _, c := range s.Where {
		if name := s.SourceName(c.Column); !slices.Contains(slices.Concat(inner.Key, inner.Select, tested), name) {
			tested = append(tested, name)
		}
	}
	if len(want.Select) > 0 {
		inner.Select = append(inner.Select, tested...)
	} else {
		inner.Also = slices.Concat(slices.Sorted(maps.Keys(s.Rename)), theirs(slices.Sorted(maps.Keys(s.Split))), theirs(slices.Sorted(maps.Keys(s.Default))), tested)
	}
	return inner
}

// Source returns src with its records shaped.
func (s Shaper) Source(src source.Source) source.Source {
	if s.IsZero() {
		return src
	}
	return shapedSource{src, s}
}

type shapedSource struct {
	source.Source
	shaper Shaper
}

// detail wraps that of the source's own plan.
type detail struct {
	Want   source.Want     `json:"want"`
	Schema record.Schema   `json:"schema"`
	Detail json.RawMessage `json:"detail,omitempty"`
}

func (s shapedSource) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	plan, err := s.Source.Plan(ctx, in, s.shaper.Inner(want), progress)
	if err != nil {
		return plan, err
	}
	m, err := s.shaper.compile(want, plan.Schema)
	if err != nil {
		return plan, fmt.Errorf("%s: %w", in.Name, err)
	}
	plan.Detail, err = json.Marshal(detail{Want: want, Schema: plan.Schema, Detail: plan.Detail})
	plan.Schema = m.schema
	return plan, err
}

func (s shapedSource) Opener(plan source.Plan) (source.Opener, error) {
	var d detail
	if err := json.Unmarshal(plan.Detail, &d); err != nil {
		return nil, fmt.Errorf("decode the plan of %s: %w", plan.Input.Name, err)
	}
	plan.Schema, plan.Detail = d.Schema, d.Detail
	open, err := s.Source.Opener(plan)
	return func(ctx context.Context, shard int) (source.Reader, error) {
		m, err := s.shaper.compile(d.Want, d.Schema)
		if err != nil {
			return nil, err
		}
		inner, err := open(ctx, shard)
		if err != nil {
			return nil, err
		}
		return reader{inner, m}, nil
	}, err
}

type reader struct {
	source.Reader
	mould *mould
}

func (r reader) Read(ctx context.Context, batch *source.Batch) error {
	err := r.Reader.Read(ctx, batch)
	r.mould.apply(batch)
	return err
}

// Feed returns feed with its records shaped.
func (s Shaper) Feed(feed source.Feed) source.Feed {
	if s.IsZero() {
		return feed
	}
	return shapedFeed{feed, s}
}

type shapedFeed struct {
	source.Feed
	shaper Shaper
}

func (f shapedFeed) Scan(ctx context.Context, q source.Query) iter.Seq2[*source.Page, error] {
	return func(yield func(*source.Page, error) bool) {
		inner := q
		inner.Want = f.shaper.Inner(q.Want)
		for page, err := range f.Feed.Scan(ctx, inner) {
			var m *mould
			if err == nil {
				m, err = f.shaper.compile(q.Want, page.Schema)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			shaped := *page
			m.apply(&shaped.Batch)
			shaped.Schema = m.schema
			if !yield(&shaped, nil) {
				return
			}
		}
	}
}
