package data

import (
	"context"
	"slices"
	"strings"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/record"
)

// Items returns each id's features, which follow v.Schema and are nil for an unknown id.
// With an error, it returns those that were cached.
func (r *Reader) Items(ctx context.Context, v *Version, ids []string) ([][]record.Value, error) {
	return r.cachedRows(ctx, v, keysIn(v.shared, ids))
}

// User is Items for one user. A row that events change is never taken from the cache.
func (r *Reader) User(ctx context.Context, v *Version, id string) ([]record.Value, error) {
	rows, err := r.cachedRows(ctx, v, []key{{v.personal, id}})
	return rows[0], err
}

func (r *Reader) cachedRows(ctx context.Context, v *Version, keys []key) ([][]record.Value, error) {
	return r.rows.GetAll(ctx, keys, func(ctx context.Context, missing []key) ([][]record.Value, error) {
		return r.Rows(ctx, v, namesOf(missing))
	})
}

// Rows is Items without the cache, for bulk reads that would only crowd it.
func (r *Reader) Rows(ctx context.Context, v *Version, ids []string) ([][]record.Value, error) {
	var read features.Result
	err := r.call(ctx, v.of, len(ids), func(ctx context.Context) (err error) {
		read, err = features.Read(ctx, v.of.store.Features, v.Catalog, ids, time.Now())
		if err != nil {
			return err
		}
		return read.FindDates(ctx, v.of.store.Features, v.of.Pipeline, ids)
	})
	if err != nil {
		return nil, err
	}
	rows := make([][]record.Value, len(ids))
	for i, entity := range read.Entities {
		if rows[i] = entity.Values; entity.Found && rows[i] == nil {
			rows[i] = []record.Value{}
		}
	}
	for i, columns := range read.Refused {
		for column := range columns {
			rows[i][read.Schema.Index(column)] = record.RefusedValue()
		}
	}
	return rows, nil
}

// Texts returns a cell as ids or tags: a list's elements or the one value, each written as a key is.
func Texts(v record.Value) []string {
	if !v.Type().IsList() {
		if text, ok := Text(v); ok {
			return []string{text}
		}
		return nil
	}
	texts := make([]string, 0, v.Len())
	for element := range v.Elements() {
		if text, ok := Text(element); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// IDs is Texts for a column that lists keys, also as text.
// A decimal that is read as text keeps its zeros, which a key loses, so 7.0 also gives 7.
func IDs(v record.Value) []string {
	ids := Texts(record.Listed(v))
	for _, id := range ids {
		whole, fraction, _ := strings.Cut(id, ".")
		if fraction != "" && strings.Trim(fraction, "0") == "" && whole != "" && strings.Trim(whole, "-0123456789") == "" {
			ids = append(ids, whole)
		}
	}
	return ids
}

// Authors returns every name by which a rule can block a cell's authors: a text as it stands, and those that it lists.
func Authors(v record.Value) []string {
	names := Texts(v)
	if v.Type().Elem() != record.String {
		return names
	}
	for _, listed := range IDs(v) {
		if !slices.Contains(names, listed) {
			names = append(names, listed)
		}
	}
	return names
}

// Text returns a scalar as a key is written, and false for a null or an empty one.
func Text(v record.Value) (string, bool) {
	if v.Type() != record.String {
		v, _ = record.Convert(v, record.String, time.UTC)
	}
	if v.Type() != record.String {
		return "", false
	}
	return v.Text(), v.Text() != ""
}
