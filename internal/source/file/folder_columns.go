package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// folderValues returns what the folders of a path say, as country=DE does. A null is "".
func (s *Source) folderValues(dir string) map[string]string {
	values := map[string]string{}
	for folder := range strings.SplitSeq(dir, separator) {
		name, value, ok := strings.Cut(folder, "=")
		if !ok || name == "" {
			continue
		}
		if unescaped, err := url.PathUnescape(value); err == nil {
			value = unescaped
		}
		if value == hiveDefault || slices.Contains(s.spec.Nulls, value) {
			value = ""
		}
		values[name] = strings.ToValidUTF8(value, "\ufffd")
	}
	return values
}

// detail wraps the plan of a format.
type detail struct {
	// Own is the schema of the files themselves. It is nil where no column comes from a folder's name.
	Own    record.Schema   `json:"own,omitzero"`
	Keys   []string        `json:"keys,omitempty"`
	Detail json.RawMessage `json:"detail,omitempty"`
}

// planWithFolders takes a column from the folders' names only if the files lack it. Those of
// the folders within the input are columns like any other, and those above it only if they are asked for.
func (s *Source) planWithFolders(ctx context.Context, f format, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	offered, within := map[string]*record.Guess{}, map[string]string{}
	for _, part := range in.Parts {
		for name, text := range s.folderValues(filepath.Dir(part.Path)) {
			if offered[name] == nil {
				offered[name] = &record.Guess{}
			}
			offered[name].Add(text)
		}
		maps.Copy(within, s.folderValues(filepath.Dir(strings.TrimPrefix(part.Path, in.Path))))
	}
	var taken []string
	plan, err := f.Plan(ctx, in, want, progress)
	if missing, ok := errors.AsType[*table.MissingError](err); ok {
		if taken = slices.DeleteFunc(slices.Clone(missing.Names), func(name string) bool { return offered[name] == nil }); len(taken) > 0 {
			plan, err = f.Plan(ctx, in, without(want, taken), progress)
		}
	}
	if err != nil {
		return plan, err
	}
	for name := range within {
		if len(want.Select) == 0 && plan.Schema.Index(name) < 0 {
			taken = append(taken, name)
		}
	}
	d := detail{Detail: plan.Detail}
	if len(taken) > 0 {
		slices.Sort(taken)
		if err := s.doubtFolderNulls(in, want, taken); err != nil {
			return plan, err
		}
		d.Own, d.Keys = append(record.Schema{}, plan.Schema...), want.Key
		names, err := table.Choose(want, in.Name, slices.Concat(d.Own.Names(), taken))
		if err != nil {
			return plan, err
		}
		plan.Schema = make(record.Schema, len(names))
		for i, name := range names {
			if own := d.Own.Index(name); own >= 0 {
				plan.Schema[i] = d.Own[own]
			} else if plan.Schema[i] = (record.Column{Name: name, Type: table.Settled(want, name)}); plan.Schema[i].Type == record.Unknown {
				plan.Schema[i].Type = offered[name].Type()
			}
		}
	}
	plan.Detail, err = json.Marshal(d)
	return plan, err
}

func without(want source.Want, names []string) source.Want {
	drop := func(list []string) []string {
		return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return slices.Contains(names, name) })
	}
	inner := want
	inner.Key, inner.Select, inner.Also, inner.Declared = drop(want.Key), drop(want.Select), drop(want.Also), maps.Clone(want.Declared)
	maps.DeleteFunc(inner.Declared, func(name string, _ record.Type) bool { return slices.Contains(names, name) })
	if len(want.Select) > 0 && len(inner.Select) == 0 {
		inner.Select = inner.Key // with none, all would be read
	}
	return inner
}

func (s *Source) openerWithFolders(f format, plan source.Plan) (source.Opener, error) {
	var d detail
	if err := json.Unmarshal(plan.Detail, &d); err != nil {
		return nil, fmt.Errorf("decode the plan of %s: %w", plan.Input.Name, err)
	}
	plan.Detail = d.Detail
	if d.Own == nil {
		return f.Opener(plan)
	}
	own := plan
	own.Schema = d.Own
	open, err := f.Opener(own)
	return func(ctx context.Context, shard int) (source.Reader, error) {
		return s.openWithFolders(ctx, open, plan, d, shard)
	}, err
}

func (s *Source) openWithFolders(ctx context.Context, open source.Opener, plan source.Plan, d detail, shard int) (source.Reader, error) {
	dir := filepath.Dir(plan.Input.Parts[plan.Shards[shard].Part].Path)
	r, texts := &folderReader{keys: len(d.Keys), fixed: make([]record.Value, len(plan.Schema))}, s.folderValues(dir)
	for i, c := range plan.Schema {
		if r.places = append(r.places, d.Own.Index(c.Name)); r.places[i] >= 0 || texts[c.Name] == "" {
			continue
		}
		var err error
		if r.fixed[i], err = record.Parse(texts[c.Name], c.Type, s.zone); err != nil {
			return nil, fault.BadInput.Errorf("%s: the folder's %s %w", s.files.Name(dir), c.Name, err)
		}
	}
	var err error
	if r.Reader, err = open(ctx, shard); err != nil {
		return nil, err
	}
	return r, nil
}

// folderReader adds the values of a part's folders to each of its records.
type folderReader struct {
	source.Reader
	// places has each column's index among the file's own, or -1 for one that is fixed.
	places []int
	fixed  []record.Value
	keys   int
	cells  []record.Value
}

func (r *folderReader) Read(ctx context.Context, batch *source.Batch) error {
	err := r.Reader.Read(ctx, batch)
	r.cells = slices.Grow(r.cells[:0], len(batch.Rows)*len(r.fixed))
	for i, row := range batch.Rows {
		r.cells = append(r.cells, r.fixed...)
		batch.Rows[i].Values = r.merge(slices.Clip(r.cells[i*len(r.fixed):]), row.Values)
	}
	for i, reject := range batch.Rejects {
		key := slices.Clone(r.fixed[:r.keys])
		for to, from := range r.places[:r.keys] {
			if from >= 0 && from < len(reject.Key) {
				key[to] = record.StringValue(reject.Key[from])
			}
		}
		batch.Rejects[i].Key = table.RejectKey(key)
		if reject.Values != nil {
			batch.Rejects[i].Values = r.merge(slices.Clone(r.fixed), reject.Values)
		}
	}
	return err
}

// merge puts a file's own values into a copy of the fixed ones, which it returns.
func (r *folderReader) merge(values, own []record.Value) []record.Value {
	for to, from := range r.places {
		if from >= 0 {
			values[to] = own[from]
		}
	}
	return values
}
