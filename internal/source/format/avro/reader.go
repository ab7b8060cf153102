package avro

import (
	"errors"
	"fmt"
	"time"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// Opener reads the shards of a plan that Plan made.
func (f *Format) Opener(plan source.Plan) (source.Opener, error) {
	return table.Opener(f.Files, plan, func(out *table.Reader, shard source.Shard, d detail) error {
		r := &reader{schema: plan.Schema, zone: f.Zone, decoder: newDecoder(), base: plan.Spans[shard.Part].Base, position: shard.Position - 1}
		out.Fill = table.Records{Schema: plan.Schema, Keys: d.Keys, Next: r.next}.Fill
		return r.open(out.File, shard)
	})
}

type reader struct {
	schema    record.Schema
	zone      *time.Location
	container *container
	decoder   *decoder
	root      *node
	// paths lead to each column. That of a column which the part lacks is nil.
	paths          [][]int
	base, position int64
	// left is how many more records the block has.
	left int64
}

func (r *reader) open(file *table.File, shard source.Shard) (err error) {
	if r.container, err = openContainer(file); err != nil {
		return err
	}
	if r.root, err = compile(r.container, r.zone); err != nil {
		return err
	}
	for _, c := range r.schema {
		path, _ := r.root.find(c.Name)
		r.paths = append(r.paths, path)
	}
	r.container.seek(shard.Start, shard.End)
	return nil
}

func (r *reader) next(values []record.Value, reject *source.Reject) (int64, error) {
	r.position++
	for r.left == 0 {
		rows, packed, err := r.container.next()
		if err != nil {
			return 0, err
		}
		data, err := r.container.unpack(packed)
		if err != nil {
			return 0, cutShort(fmt.Sprint("the block of record ", r.position-r.base), err)
		}
		r.left = rows
		r.decoder.Reset(data)
	}
	row, err := r.decoder.next(r.root)
	r.left--
	if err == nil && r.left == 0 && !r.decoder.drained() {
		err = errors.New("its block has more bytes than its records take")
	}
	if err != nil {
		return 0, cutShort(fmt.Sprint("record ", r.position-r.base), err)
	}
	for i, c := range r.schema {
		if r.paths[i] == nil {
			continue
		}
		if values[i], err = row.at(r.paths[i]).as(c.Type, r.zone); err != nil {
			values[i] = record.Value{}
			reject.Blame(c.Name, err)
		}
	}
	return r.position, nil
}
