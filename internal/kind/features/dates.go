package features

import (
	"context"
	"sync"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

// FindDates looks in the same version for each key that was not found, with its dates in their other spelling.
func (r *Result) FindDates(ctx context.Context, view dataset.View, p spec.Pipeline, keys []string) error {
	parts := len(r.Version.Key)
	if p.Kind == spec.Lists {
		// A list's name lacks the item.
		parts--
	}
	var others []string
	var places []int
	var zone func() *time.Location
	for i, entity := range r.Entities {
		if entity.Found {
			continue
		}
		if zone == nil {
			zone = ZoneOf(p.Source)
		}
		for _, other := range record.DateSpellings(keys[i], parts, zone) {
			others, places = append(others, other), append(places, i)
		}
	}
	if len(others) == 0 {
		return nil
	}
	var again Result
	var err error
	if withEvents, ok := view.(View); ok {
		again, err = Read(ctx, withEvents, r.Version, others, time.Now())
	} else {
		again.Entities, err = view.Read(ctx, r.Version.ID, others)
	}
	if err != nil {
		return err
	}
	for n, i := range places {
		if !r.Entities[i].Found && again.Entities[n].Found {
			r.Entities[i] = again.Entities[n]
			for column := range again.Refused[n] {
				r.refuse(i, column)
			}
		}
	}
	return nil
}

// ZoneOf returns a function that loads a source's zone when it is first needed.
func ZoneOf(source spec.Source) func() *time.Location {
	name := source.Zone
	return sync.OnceValue(func() *time.Location {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return time.UTC // the config's check refuses such a zone
		}
		return zone
	})
}
