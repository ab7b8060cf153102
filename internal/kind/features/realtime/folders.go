package realtime

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/source/file"
)

// relistEvery bounds how long a new partition waits while old ones are read again.
const relistEvery = 30 * time.Second

// Folders applies a pipeline's real-time partitions.
type Folders struct {
	*Writer
	Source *file.Source
	// Again reads those that are applied already, too.
	Again  bool
	Report func(receipt.Progress)
	// Gained, if set, is called for each partition that is applied and that another try would not read again.
	Gained func()

	result receipt.Events
	// read counts rows once for each view.
	read int64
	// listed has the partitions that were last found ready, and rewritten the audits of this run that found differences.
	listed    []source.Input
	rewritten []*audit
}

// Apply reads each ready partition that is new or has changed, and then those that lack a column.
// One that is broken, or no longer holds what was counted of it, fails it, after the others are applied.
func (f *Folders) Apply(ctx context.Context) (receipt.Events, error) {
	p, err := f.currentPlan(ctx)
	if err != nil {
		return f.result, err
	}
	log, err := f.openFolderLog(ctx, p)
	if err != nil {
		return f.result, err
	}
	f.result.Watermark = log.mark.Newest
	var (
		broken []error
		queue  []source.Input
		listed time.Time
		// tried has the stamp at which each partition was read in this run.
		tried  = map[string]string{}
		failed = map[string]bool{}
	)
	for {
		if time.Since(listed) > relistEvery {
			if queue, err = f.due(ctx, p, log, tried); err != nil {
				return f.result, err
			}
			listed = time.Now()
		}
		if len(queue) == 0 {
			break
		}
		in := queue[0]
		queue, tried[folderPart(in)] = queue[1:], in.Stamp
		isNew := !f.Again || log.done[folderPart(in)].Stamp != in.Stamp
		withdrew, err := f.applyCorrected(ctx, p, log, in)
		if withdrew {
			maps.DeleteFunc(tried, func(part, stamp string) bool { return log.done[part].Stamp == stamp && !failed[part] })
			listed = time.Time{}
		}
		if fault.KindOf(err) == fault.BadInput {
			broken, failed[folderPart(in)] = append(broken, err), true
			continue
		}
		if err == nil {
			err = log.add(ctx, in, p.columns, f.result.Watermark)
		}
		if err != nil {
			return f.result, err
		}
		f.result.Partitions++
		if isNew && f.Gained != nil {
			f.Gained()
		}
	}
	err = f.checkRewrites(ctx, p)
	if err != nil && fault.KindOf(err) != fault.BadInput {
		return f.result, err
	}
	return f.result, errors.Join(append(broken, err)...)
}

// due lists the partitions that are to be read, and has the log forget those that are no longer there.
func (f *Folders) due(ctx context.Context, p *plan, log *folderLog, tried map[string]string) ([]source.Input, error) {
	inputs, err := f.Source.Partitions(ctx, p.from)
	if err != nil {
		return nil, err
	}
	f.listed = inputs
	var fresh, again []source.Input
	for _, in := range inputs {
		part := folderPart(in)
		switch before := log.done[part]; {
		case tried[part] == in.Stamp:
		case before.Stamp != in.Stamp:
			fresh = append(fresh, in)
		case f.Again || !p.within(before.Columns):
			again = append(again, in)
		}
	}
	return append(fresh, again...), log.keepOnly(ctx, inputs)
}

// want asks for every column, since a quiet five minutes may lack some, and keeps event ids as they are spelt.
func (f *Folders) want(v *view) source.Want {
	settings := f.Pipeline.Realtime
	want := source.Want{Key: v.KeyFrom, Held: map[string]record.Type{}}
	for _, name := range v.Latest {
		if t := v.types[name]; t != record.Unknown {
			want.Held[v.Path(name)] = t
		}
	}
	for _, field := range append([]string{settings.Batch}, settings.ID...) {
		if field != "" {
			want.Held[field] = record.String
		}
	}
	return want
}

// applyFolder reads a partition once for each view, and returns what it has given to those that it fits.
// That it does not fit a past one does not make it broken.
func (f *Folders) applyFolder(ctx context.Context, p *plan, trail *features.Trail, in source.Input) ([]*given, error) {
	var (
		complete []*audit
		all      []*given
	)
	for _, v := range p.views {
		audits, err := f.openAudits(ctx, v, in)
		if err != nil {
			return nil, err
		}
		values, err := f.openGiven(ctx, v, in)
		if err != nil {
			return nil, err
		}
		err = f.applyAs(ctx, p, trail, in, audits, values)
		if excused := v.past && fault.KindOf(err) == fault.BadInput; err != nil && !excused {
			return nil, err
		}
		if err == nil {
			complete, all = append(complete, audits...), append(all, values)
		}
	}
	if err := f.Source.Verify(ctx, in); err != nil {
		return nil, err
	}
	return all, f.closeAudits(ctx, complete)
}

func (f *Folders) applyAs(ctx context.Context, p *plan, trail *features.Trail, in source.Input, audits []*audit, values *given) error {
	v := values.view
	src := f.timeColumns(v).Source(f.Source)
	planned, err := src.Plan(ctx, in, f.want(v), func(int64) { f.Report(receipt.Progress{Doing: "planning " + in.Name}) })
	if err != nil {
		return err
	}
	if err := planned.CheckStatedRows(); err != nil {
		return err
	}
	first := v == p.views[0]
	if first {
		if err := f.Ledger.RemoveStreamLettersOf(ctx, in.Partition); err != nil {
			return err
		}
	}
	place, nth := func() string { return strconv.FormatInt(in.Partition.Unix(), 10) }, counter()
	for rows, err := range source.Batches(ctx, src, planned, 0, len(planned.Shards)) {
		if err != nil {
			return err
		}
		b := f.newBatch(p, v, trail)
		letter := func(position int64, text string) dlq.StreamLetter {
			return dlq.StreamLetter{
				DeadLetter: dlq.DeadLetter{Position: position, Place: planned.Locate(position), Record: text}, Arrival: in.Partition,
			}
		}
		for _, reject := range rows.Rejects {
			b.reject(func() dlq.StreamLetter { return letter(reject.Position, reject.Record) }, reject.Reason)
		}
		for _, row := range rows.Rows {
			cells := v.cells(planned.Schema, row)
			r := reading{get: cells, verbatim: cells, arrival: in.Partition, place: place, nth: nth, sequence: row.Position}
			b.add(r, func() dlq.StreamLetter { return letter(row.Position, source.Excerpt(planned.Schema, row.Values)) })
		}
		if err := f.Ledger.AddValues(ctx, values.Counted, values.take(b.events)); err != nil {
			return err
		}
		if err := b.write(ctx); err != nil {
			return err
		}
		for _, a := range audits {
			if err := f.Ledger.AddIncrements(ctx, a.Counted, a.take(b)); err != nil {
				return err
			}
		}
		if first {
			f.result.Counts.Add(b.counts)
			f.result.Watermark = later(f.result.Watermark, b.newest)
		}
		f.read += b.counts.Read
		f.Report(receipt.Progress{Doing: "applying " + in.Name, Rows: f.read})
	}
	return nil
}

func (v *view) cells(schema record.Schema, row record.Row) func(string, record.Type) (record.Value, error) {
	return func(column string, as record.Type) (record.Value, error) {
		switch i := schema.Index(column); {
		case i < 0:
			return record.Value{}, nil
		case as == record.Unknown:
			return row.Values[i], nil
		default:
			return record.Convert(row.Values[i], as, v.zone)
		}
	}
}
