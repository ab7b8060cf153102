package realtime

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"feeder/internal/fault"
	"feeder/internal/features"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/file"
)

// allFolders is the part that holds the folders' watermark.
const allFolders = "folders"

// Folders applies a pipeline's real-time partitions.
type Folders struct {
	*Writer
	Source *file.Source
	// Again reads those that are applied already, too.
	Again  bool
	Report func(receipt.Progress)

	result receipt.Events
}

// Apply reads each ready partition that is new or has changed. A broken one fails it, after the others are applied.
func (f *Folders) Apply(ctx context.Context) (receipt.Events, error) {
	p, err := f.currentPlan(ctx)
	if err != nil {
		return f.result, err
	}
	inputs, err := f.Source.Partitions(ctx, p.from)
	if err != nil {
		return f.result, err
	}
	done, err := f.Store.Progress(ctx)
	if err != nil {
		return f.result, err
	}
	f.result.Watermark = done[allFolders].Newest
	var broken []error
	for _, in := range inputs {
		part := "folder " + strconv.FormatInt(in.Partition.Unix(), 10)
		before := done[part]
		if delete(done, part); before.Stamp == in.Stamp && p.within(before.Columns) && !f.Again {
			continue
		}
		err := f.applyFolder(ctx, p, in)
		if fault.KindOf(err) == fault.BadInput {
			broken = append(broken, err)
			continue
		}
		if err == nil {
			err = f.Store.SaveProgress(ctx, allFolders, features.Progress{Newest: f.result.Watermark})
		}
		if err == nil {
			err = f.Store.SaveProgress(ctx, part, features.Progress{Stamp: in.Stamp, Columns: p.columns()})
		}
		if err != nil {
			return f.result, err
		}
		f.result.Partitions++
	}
	delete(done, allFolders)
	if err := f.Store.SaveProgress(ctx, allFolders, features.Progress{Newest: f.result.Watermark}, slices.Collect(maps.Keys(done))...); err != nil {
		return f.result, err
	}
	return f.result, errors.Join(broken...)
}

// want asks for every column, since a quiet five minutes may lack some, and keeps event ids as they are spelt.
func (f *Folders) want(p *plan) source.Want {
	settings := f.Pipeline.Realtime
	want := source.Want{Held: map[string]record.Type{}}
	for _, column := range f.Pipeline.Key {
		want.Key = append(want.Key, settings.Mapping.Path(column))
	}
	for _, name := range p.Latest {
		if t := p.typeOf(name); t != record.Unknown {
			want.Held[p.Path(name)] = t
		}
	}
	for _, field := range append([]string{settings.Batch}, settings.ID...) {
		if field != "" {
			want.Held[field] = record.String
		}
	}
	return want
}

func (f *Folders) applyFolder(ctx context.Context, p *plan, in source.Input) error {
	planned, err := f.Source.Plan(ctx, in, f.want(p), func(int64) { f.Report(receipt.Progress{Doing: "planning " + in.Name}) })
	if err != nil {
		return err
	}
	if err := f.Ledger.RemoveStreamLettersOf(ctx, in.Partition); err != nil {
		return err
	}
	place, nth := func() string { return strconv.FormatInt(in.Partition.Unix(), 10) }, counter()
	for rows, err := range source.Batches(ctx, f.Source, planned, 0, len(planned.Shards)) {
		if err != nil {
			return err
		}
		b := f.newBatch(p)
		letter := func(position int64, text string) ledger.StreamLetter {
			return ledger.StreamLetter{DeadLetter: ledger.DeadLetter{Position: position, Place: planned.Locate(position), Record: text}, Arrival: in.Partition}
		}
		for _, reject := range rows.Rejects {
			b.reject(func() ledger.StreamLetter { return letter(reject.Position, reject.Record) }, reject.Reason)
		}
		for _, row := range rows.Rows {
			r := reading{get: f.cells(planned.Schema, row), arrival: in.Partition, place: place, nth: nth, sequence: row.Position}
			b.add(r, func() ledger.StreamLetter { return letter(row.Position, source.Excerpt(planned.Schema, row.Values)) })
		}
		if err := b.write(ctx); err != nil {
			return err
		}
		if f.result.Counts.Add(b.counts); b.newest.After(f.result.Watermark) {
			f.result.Watermark = b.newest
		}
		f.Report(receipt.Progress{Doing: "applying " + in.Name, Rows: f.result.Counts.Read})
	}
	return f.Source.Verify(ctx, in)
}

func (f *Folders) cells(schema record.Schema, row record.Row) func(string, record.Type) (record.Value, error) {
	return func(column string, as record.Type) (record.Value, error) {
		switch i := schema.Index(column); {
		case i < 0:
			return record.Value{}, nil
		case as == record.Unknown:
			return row.Values[i], nil
		default:
			return record.Convert(row.Values[i], as, f.zone)
		}
	}
}
