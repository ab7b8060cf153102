package realtime

import (
	"context"
	"slices"

	"feeder/internal/kafka"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
)

// Sample decodes the topic's last messages by the config, and the types of the live version, which may be nil.
// It returns the events as rows, and describes the messages that would be set aside or passed over.
func (c Consumer) Sample(ctx context.Context, live *catalog.Version, count int) (
	schema record.Schema, rows [][]record.Value, others []string, err error,
) {
	v := &catalog.Version{Realtime: &catalog.Boundary{Served: c.Pipeline.Realtime.Served(), Reading: c.Pipeline.Reading()}}
	columns := features.ServedSchema(v)
	if live != nil {
		v.Schema = live.Schema
	}
	schema = slices.Concat(record.Schema{{Name: "key", Type: record.String}, {Name: "time", Type: record.Timestamp}}, columns)
	configured, err := newView([]catalog.Version{*v}, features.ServedSchema(v))
	if err != nil {
		return nil, nil, nil, err
	}
	err = c.Topic.Tail(ctx, count, func(partition int32, m kafka.Message) error {
		b := c.newBatch(&plan{}, configured, nil)
		err := b.decodeMessages(ctx, c.Topic, partition, []kafka.Message{m})
		for _, e := range b.events {
			if e.Withdraws || e.Restamps {
				continue
			}
			row := make([]record.Value, len(schema))
			row[0], row[1] = record.StringValue(e.Key), record.TimeValue(e.Time)
			for _, cell := range slices.Concat(e.Sums, e.Latest) {
				row[2+columns.Index(cell.Column)] = cell.Value
			}
			for _, seen := range e.Recent {
				row[2+columns.Index(seen.Column)] = record.StringValue(seen.Value)
			}
			rows = append(rows, row)
		}
		for _, letter := range b.letters {
			others = append(others, letter.String())
		}
		if b.counts.Filtered > 0 {
			others = append(others, c.Topic.Letter(partition, m).Place+": "+errIrrelevant.Error())
		}
		return err
	})
	return schema, rows, others, err
}
