package snapshot

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// Opener reads from the spool. It does not touch the feed.
func (s *Source) Opener(plan source.Plan) (source.Opener, error) {
	if s.spool == nil {
		return nil, fault.Refused.Errorf("the copy of %s that this run had made is gone, so its load cannot go on; start a new run",
			plan.Input.Name)
	}
	return s.opener(plan, nil), nil
}

// opener's readers report the blocks that they get to progress, which may be nil.
func (s *Source) opener(plan source.Plan, progress source.Progress) source.Opener {
	index := map[string]int{}
	for i, column := range plan.Schema {
		index[column.Name] = i
	}
	return func(_ context.Context, i int) (source.Reader, error) {
		shard := plan.Shards[i]
		r := &reader{
			spool: s.spool, zone: s.zone, progress: progress, plan: plan, shard: shard,
			block: int(shard.Start) - 1, position: shard.Position, index: index,
		}
		return r, plan.DecodeDetail(&r.detail)
	}
}

type reader struct {
	spool    Spool
	zone     *time.Location
	progress source.Progress
	plan     source.Plan
	detail   detail
	shard    source.Shard
	index    map[string]int

	// entries is what is left of the block, and position that of the next record.
	block    int
	entries  string
	position int64
	// schema is that of the rows to come. Places has each column's index in the plan, or -1.
	schema record.Schema
	places []int
	err    error
}

func (r *reader) Read(ctx context.Context, batch *source.Batch) error {
	room := table.Reset(batch, len(r.plan.Schema))
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.err == nil && r.entries == "" {
		r.err = r.load(ctx)
	}
	for r.err == nil && r.entries != "" && len(batch.Rows)+len(batch.Rejects) < room {
		if !r.next(batch) {
			r.err = r.damaged()
			table.Reset(batch, len(r.plan.Schema))
		}
	}
	return r.err
}

func (r *reader) load(ctx context.Context) error {
	if int64(r.block)+1 >= r.shard.End {
		if r.position != r.shard.Position+r.shard.Rows {
			return r.damaged()
		}
		return io.EOF
	}
	r.block++
	block, err := r.spool.Get(ctx, r.plan.Input.Stamp, r.block)
	if err != nil {
		return err
	}
	var ok bool
	if r.entries, ok = openBlock(block, r.detail.Scan, r.block); !ok {
		return r.damaged()
	}
	if r.progress != nil {
		r.progress(int64(len(r.entries)))
	}
	return nil
}

func (r *reader) damaged() error {
	return fault.Corrupt.Errorf("block %d of the spooled copy of %s is not as it was written; run again", r.block, r.plan.Input.Name)
}

// next takes one entry, and reports whether it could be read.
func (r *reader) next(batch *source.Batch) bool {
	kind, content, rest, ok := cutEntry(r.entries)
	r.entries = rest
	if !ok {
		return false
	}
	switch kind {
	case schemaEntry:
		return r.describe(content)
	case rowEntry:
		values, err := record.Unpack(content, r.schema)
		if err != nil {
			return false
		}
		r.addRow(batch, values)
	case rejectEntry:
		var reject source.Reject
		if json.Unmarshal([]byte(content), &reject) != nil {
			return false
		}
		reject.Position = r.position
		batch.Rejects = append(batch.Rejects, reject)
	default:
		return false
	}
	r.position++
	return true
}

func (r *reader) describe(content string) bool {
	r.schema, r.places = nil, r.places[:0]
	if json.Unmarshal([]byte(content), &r.schema) != nil {
		return false
	}
	for _, column := range r.schema {
		place, planned := r.index[column.Name]
		if !planned {
			place = -1
		}
		r.places = append(r.places, place)
	}
	return true
}

func (r *reader) addRow(batch *source.Batch, spooled []record.Value) {
	values := table.Slot(batch, len(r.plan.Schema), len(batch.Rows))
	clear(values)
	for i, place := range r.places {
		if place < 0 {
			continue
		}
		column := r.plan.Schema[place]
		var err error
		if values[place], err = convert(spooled[i], column.Type, r.zone); err != nil {
			batch.Rejects = append(batch.Rejects, source.Reject{
				Position: r.position, Key: source.KeyOf(values[:r.detail.Keys]), Column: column.Name,
				Reason: column.Name + " " + err.Error(), Record: table.Excerpt(string(r.schema.AppendJSON(nil, spooled))),
			})
			return
		}
	}
	batch.Rows = append(batch.Rows, record.Row{Position: r.position, Values: values})
}

// convert writes a list in a column of mixed kinds as JSON, as a file's would be.
func convert(v record.Value, to record.Type, zone *time.Location) (record.Value, error) {
	if to == record.String && v.Type().IsList() {
		return record.StringValue(string(v.AppendJSON(nil))), nil
	}
	return record.Convert(v, to, zone)
}

func (*reader) Close() error { return nil }
