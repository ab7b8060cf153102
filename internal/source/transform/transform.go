// Package transform renames, splits, fills in and filters the records of any source.
package transform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Transform applies a pipeline's shape.
type Transform struct {
	spec.Shape
	// Zone is that of times which state none.
	Zone *time.Location
}

// SourceName returns what the source calls a column.
func (s Transform) SourceName(name string) string {
	for theirs, ours := range s.Rename {
		if ours == name {
			return theirs
		}
	}
	return name
}

func (s Transform) ownName(name string) string { return cmp.Or(s.Rename[name], name) }

// Inner returns what to ask of the source, to give what is wanted of the pipeline.
func (s Transform) Inner(want source.Want) source.Want {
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
		edited := slices.Concat(slices.Sorted(maps.Keys(s.Split)), slices.Sorted(maps.Keys(s.Default)))
		inner.Also = slices.Concat(slices.Sorted(maps.Keys(s.Rename)), theirs(edited), tested)
	}
	return inner
}

// Source returns src with its records transformed.
func (s Transform) Source(src source.Source) source.Source {
	if s.IsZero() {
		return src
	}
	return transformed{src, s}
}

type transformed struct {
	source.Source
	transform Transform
}

// detail wraps that of the source's own plan.
type detail struct {
	Want   source.Want     `json:"want"`
	Schema record.Schema   `json:"schema"`
	Detail json.RawMessage `json:"detail,omitempty"`
}

func (s transformed) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	plan, err := s.Source.Plan(ctx, in, s.transform.Inner(want), progress)
	if err != nil {
		return plan, err
	}
	m, err := s.transform.compile(want, plan.Schema)
	if err != nil {
		return plan, fmt.Errorf("%s: %w", in.Name, err)
	}
	plan.Detail, err = json.Marshal(detail{Want: want, Schema: plan.Schema, Detail: plan.Detail})
	plan.Schema = m.schema
	return plan, err
}

func (s transformed) Opener(plan source.Plan) (source.Opener, error) {
	var d detail
	if err := plan.DecodeDetail(&d); err != nil {
		return nil, err
	}
	plan.Schema, plan.Detail = d.Schema, d.Detail
	m, err := s.transform.compile(d.Want, d.Schema)
	if err != nil {
		return nil, err
	}
	open, err := s.Source.Opener(plan)
	return open.Edited(m.apply), err
}

// Feed returns feed with its records transformed.
func (s Transform) Feed(feed source.Feed) source.Feed {
	if s.IsZero() {
		return feed
	}
	return source.EditedFeed{Feed: feed, Begin: func(want source.Want) (source.Want, func(*source.Page) error) {
		return s.Inner(want), func(page *source.Page) error {
			m, err := s.compile(want, page.Schema)
			if err != nil {
				return err
			}
			m.apply(&page.Batch)
			page.Schema = m.schema
			return nil
		}
	}}
}
