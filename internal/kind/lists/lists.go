// Package lists ranks scored items into named lists, and reads them. A list is one
// value in a dataset, under its name, so no reader can see a part of one.
package lists

import (
	"context"
	"encoding/json"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
)

// All names the one list of a pipeline that has no group_by.
const All = "all"

// Schema returns that of a stored list.
func Schema() record.Schema {
	return record.Schema{{Name: "ids", Type: record.ListOf(record.String)}, {Name: "scores", Type: record.ListOf(record.Float)}}
}

// Entry is a place in a list.
type Entry struct {
	ID    string  `json:"id"`
	Score float64 `json:"score"`
}

// List has the highest score first, and equal scores by the bytes of their ids.
type List struct {
	Found   bool
	Entries []Entry
}

// Result is the answer to one read. All of it comes from one version.
type Result struct {
	Version *catalog.Version
	Lists   []List
}

// Get reads lists from the live version.
func Get(ctx context.Context, view dataset.View, names []string) (Result, error) {
	var result Result
	err := dataset.Pin(ctx, view, func(v *catalog.Version) (err error) {
		result.Version = v
		result.Lists, err = Read(ctx, view, v.ID, names)
		return err
	})
	return result, err
}

// Read reads lists from a pinned version.
func Read(ctx context.Context, view dataset.View, version string, names []string) ([]List, error) {
	entities, err := view.Read(ctx, version, names)
	if err != nil {
		return nil, err
	}
	lists := make([]List, len(names))
	for i, entity := range entities {
		if entity.Found {
			lists[i] = List{Found: true, Entries: entries(entity.Values)}
		}
	}
	return lists, nil
}

// Names returns the names of a version's lists or, where it has more than checks.MaxProbes, an even sample of them.
func Names(v *catalog.Version) []string { return checks.Keys(v.Review.Profile.Probes) }

func entries(stored []record.Value) []Entry {
	list := make([]Entry, 0, stored[0].Len())
	for id := range stored[0].Elements() {
		list = append(list, Entry{ID: id.Text()})
	}
	i := 0
	for score := range stored[1].Elements() {
		list[i].Score = score.Float()
		i++
	}
	return list
}

// JSON presents a stored list as [{"id":"7","score":1.5}].
func JSON(stored []record.Value) json.RawMessage {
	document, _ := json.Marshal(entries(stored)) // scores are finite
	return document
}

// Len returns the number of entries in a stored list.
func Len(stored []record.Value) int64 { return int64(stored[0].Len()) }
