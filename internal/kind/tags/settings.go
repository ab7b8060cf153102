package tags

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/config/keys"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// shape is what an index's documents cannot be changed away from one by one.
type shape struct {
	Key         []string `json:"key"`
	Version     string   `json:"version,omitempty"`
	Cursor      string   `json:"cursor,omitempty"`
	Incremental bool     `json:"incremental,omitempty"`
}

// settings is what, once changed, makes rows behind the cursor worth reading again.
// It has the source whole, so that a new setting of a source counts unless its key is described otherwise.
type settings struct {
	Shape   string                 `json:"shape"`
	Source  spec.Source            `json:"source"`
	Covers  spec.Covers            `json:"covers,omitzero"`
	Tags    []string               `json:"tags"`
	Fields  []string               `json:"fields,omitempty"`
	Deleted string                 `json:"deleted,omitempty"`
	Nulls   spec.NullRule          `json:"nulls,omitempty"`
	Columns map[string]record.Type `json:"columns,omitempty"`
}

func hashOf[T shape | settings | firstSettings](value T) string {
	document, _ := json.Marshal(value) // each holds only text, numbers and flags
	return strconv.FormatUint(xxh3.Hash(document), 36)
}

// Shape differs between pipelines that need different indices.
func Shape(p spec.Pipeline) string {
	return hashOf(shape{Key: p.Key, Version: p.Source.Version, Cursor: p.Sync.Cursor.Column, Incremental: p.Source.Incremental})
}

// Settings differs between pipelines that cannot share a cursor.
func Settings(p spec.Pipeline) string {
	p = keys.Only(p, keys.Data, keys.Place)
	source := p.Source
	source.File, source.Root = strings.TrimPrefix(source.File, source.Root), ""
	// Options changes with a password in the URL's query. A scan's Address has the rest of the query.
	source.Options = ""
	nulls := p.Sync.Cursor.Nulls
	if p.Source.Type() == spec.DatabaseSource {
		nulls = "" // every run asks a database for the rows that have no cursor value
	}
	return hashOf(settings{
		Shape: Shape(p), Source: source, Covers: p.Covers,
		Tags: p.Sync.Tags, Fields: p.Sync.Fields, Deleted: p.Sync.Deleted, Nulls: nulls, Columns: p.Columns,
	})
}

// firstSettings is what the first release hashed. A cursor of that release holds until a scan stores Settings in its place.
type firstSettings struct {
	From    []string               `json:"from"`
	Tags    []string               `json:"tags"`
	Fields  []string               `json:"fields,omitempty"`
	Deleted string                 `json:"deleted,omitempty"`
	Columns map[string]record.Type `json:"columns,omitempty"`
	Shape   spec.Shape             `json:"shape,omitzero"`
	Dialect []string               `json:"dialect,omitempty"`
	// Spelling was not a setting then, so any of it makes the rows worth reading again.
	Spelling spec.Dialect `json:"spelling,omitzero"`
	// So does any unit of epoch numbers.
	Epoch map[string]record.EpochUnit `json:"epoch,omitempty"`
}

func firstSettingsOf(p spec.Pipeline) string {
	s := p.Source
	return hashOf(firstSettings{
		From: []string{
			strings.TrimPrefix(s.File, s.Root), s.Database.URL, s.Database.Table, s.Database.Query, s.HTTP.URL, s.HTTP.Items, s.Options, s.Zone,
		},
		Tags: p.Sync.Tags, Fields: p.Sync.Fields, Deleted: p.Sync.Deleted, Columns: p.Columns,
		Shape: s.Shape, Spelling: s.Dialect, Epoch: s.Epoch,
		Dialect: slices.DeleteFunc(append([]string{s.Decimal, string(s.Dates)}, s.Header.Names...), func(text string) bool { return text == "" }),
	})
}

// Reading says how a source was read.
type Reading struct {
	Settings string `json:"settings,omitempty"`
	// Address is a hash of what else leads to the data, which only a worker's config has. It is empty where that is not known.
	Address string `json:"address,omitempty"`
}

// sameAs reports whether the pipeline reads the source in this way still.
func (r Reading) sameAs(p spec.Pipeline, address string) bool {
	sameSettings := r.Settings == Settings(p) || r.Settings == firstSettingsOf(p)
	return sameSettings && (r.Address == "" || address == "" || r.Address == address)
}
