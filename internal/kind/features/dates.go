package features

import (
	"context"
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
	for i, entity := range r.Entities {
		if entity.Found {
			continue
		}
		for _, other := range record.DateSpellings(keys[i], parts, ZoneNamed(p.Source.Zone)) {
			others, places = append(others, other), append(places, i)
		}
	}
	if len(others) == 0 {
		return nil
	}
	again, err := readAnyKind(ctx, view, r.Version, others, time.Now())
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
