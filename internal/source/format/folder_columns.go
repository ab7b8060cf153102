package format

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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

// HiveDefault names the partition of rows whose partition value is null.
const HiveDefault = "__HIVE_DEFAULT_PARTITION__"

// folderValues returns what the folders of a path say, as country=DE does. A null is "".
func (p *Parts) folderValues(dir string) map[string]string {
	values := map[string]string{}
	for folder := range strings.SplitSeq(dir, "/") {
		name, value, ok := strings.Cut(folder, "=")
		if !ok || name == "" {
			continue
		}
		if unescaped, err := url.PathUnescape(value); err == nil {
			value = unescaped
		}
		if value == HiveDefault || slices.Contains(p.spec.Nulls, value) {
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
func (p *Parts) planWithFolders(
	ctx context.Context, f decoder, in source.Input, want source.Want, progress source.Progress,
) (source.Plan, error) {
	offered, within := map[string]*record.Guess{}, map[string]string{}
	for _, part := range in.Parts {
		for name, text := range p.folderValues(filepath.Dir(part.Path)) {
			if offered[name] == nil {
				offered[name] = &record.Guess{}
			}
			offered[name].Add(text)
		}
		maps.Copy(within, p.folderValues(filepath.Dir(strings.TrimPrefix(part.Path, in.Path))))
	}
	var taken []string
	plan, err := f.Plan(ctx, in, want, progress)
	if missing, ok := errors.AsType[*table.MissingError](err); ok {
		taken = slices.DeleteFunc(slices.Clone(missing.Names), func(name string) bool { return offered[name] == nil })
		if len(taken) > 0 {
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
		if err := p.doubtFolderNulls(in, want, taken); err != nil {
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
			} else {
				plan.Schema[i] = record.Column{Name: name, Type: cmp.Or(table.Settled(want, name), offered[name].Type())}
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

func (p *Parts) openerWithFolders(f decoder, plan source.Plan) (source.Opener, error) {
	var d detail
	if err := plan.DecodeDetail(&d); err != nil {
		return nil, err
	}
	plan.Detail = d.Detail
	if d.Own == nil {
		return f.Opener(plan)
	}
	own := plan
	own.Schema = d.Own
	open, err := f.Opener(own)
	return func(ctx context.Context, shard int) (source.Reader, error) {
		return p.openWithFolders(ctx, open, plan, d, shard)
	}, err
}

func (p *Parts) openWithFolders(ctx context.Context, open source.Opener, plan source.Plan, d detail, shard int) (source.Reader, error) {
	dir := filepath.Dir(plan.Input.Parts[plan.Shards[shard].Part].Path)
	r, texts := &folderColumns{keys: len(d.Keys), fixed: make([]record.Value, len(plan.Schema))}, p.folderValues(dir)
	for i, c := range plan.Schema {
		r.places = append(r.places, d.Own.Index(c.Name))
		if r.places[i] >= 0 || texts[c.Name] == "" {
			continue
		}
		var err error
		if r.fixed[i], err = record.Parse(texts[c.Name], c.Type, p.zone); err != nil {
			return nil, fault.BadInput.Errorf("%s: the folder's %s %w", p.Files.Name(dir), c.Name, err)
		}
	}
	return open.Edited(r.add)(ctx, shard)
}

// folderColumns adds the values of a part's folders to each of its records.
type folderColumns struct {
	// places has each column's index among the file's own, or -1 for one that is fixed.
	places []int
	fixed  []record.Value
	keys   int
	cells  []record.Value
}

func (r *folderColumns) add(batch *source.Batch) {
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
}

// merge puts a file's own values into a copy of the fixed ones, which it returns.
func (r *folderColumns) merge(values, own []record.Value) []record.Value {
	for to, from := range r.places {
		if from >= 0 {
			values[to] = own[from]
		}
	}
	return values
}
