package versions

import (
	"fmt"
	"strings"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dlq"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// An inspector decides for each record whether it is written or dead-lettered, and counts it.
type inspector struct {
	plan    source.Plan
	keys    int
	schema  record.Schema
	rule    rowRule
	meter   checks.Meter
	sampler checks.Sampler
	// covers is the place in the plan's schema of the column that `covers:` names, or -1.
	covers int
	zone   *time.Location
	now    time.Time
	parts  []string
}

func newInspector(p spec.Pipeline, plan source.Plan, v *catalog.Version, rule rowRule, sampler checks.Sampler) (*inspector, error) {
	zone, err := p.Source.Location()
	if err != nil {
		return nil, err
	}
	in := &inspector{
		plan: plan, keys: len(v.Key), schema: v.Schema, rule: rule, covers: -1, zone: zone, now: time.Now(),
		meter:   checks.NewMeter(v.Schema, p.Validate),
		sampler: sampler,
		parts:   make([]string, len(v.Key)),
	}
	if p.Covers.Column != "" {
		in.covers = plan.Schema.Index(p.Covers.Column)
	}
	return in, nil
}

// inspect adds the batch's records beyond the position after to c, and returns the batch's last position.
func (in *inspector) inspect(batch *source.Batch, after int64, c *chunk) (reached int64) {
	checkpoint := &c.progress.Checkpoint
	for _, reject := range batch.Rejects {
		reached = max(reached, reject.Position)
		if reject.Position > after {
			in.setAside(reject, c)
		}
	}
	for _, row := range batch.Filtered {
		reached = max(reached, row.Position)
		if row.Position > after {
			checkpoint.Tally.Filtered++
		}
	}
	for _, row := range batch.Rows {
		reached = max(reached, row.Position)
		if row.Position <= after {
			continue
		}
		key, reject := in.key(row)
		if reject == nil && in.rule != nil {
			reject = in.conform(row)
		}
		if reject != nil {
			in.setAside(*reject, c)
			continue
		}
		if in.covers >= 0 {
			in.noteTime(row.Values[in.covers], checkpoint)
		}
		row.Key, row.Values = key, row.Values[in.keys:]
		if first := checkpoint.Tally.Valid == 0; first || in.sampler.Picks(row.Position) {
			sample := in.sampler.Sample(in.schema, row)
			sample.Key = strings.Clone(key)
			sample.Unread = !first && !in.sampler.Takes(row)
			c.progress.Samples = append(c.progress.Samples, sample)
		}
		in.meter.Count(&checkpoint.Tally, row)
		c.sink.Add(row)
	}
	checkpoint.Position = max(checkpoint.Position, reached)
	return reached
}

func (in *inspector) key(row record.Row) (string, *source.Reject) {
	key, column, problem := record.KeyOf(row.Values, in.parts)
	if problem == "" {
		return key, nil
	}
	name := in.plan.Schema[column].Name
	return "", in.reject(row, nil, name, "key "+name+" "+problem)
}

func (in *inspector) conform(row record.Row) *source.Reject {
	column, problem := in.rule(row.Values[in.keys:])
	if problem == "" {
		return nil
	}
	name := in.schema[column].Name
	return in.reject(row, in.parts, name, name+" "+problem)
}

func (in *inspector) reject(row record.Row, key []string, column, reason string) *source.Reject {
	return &source.Reject{Position: row.Position, Key: key, Column: column, Reason: reason, Record: source.Excerpt(in.plan.Schema, row.Values)}
}

func (in *inspector) setAside(reject source.Reject, c *chunk) {
	c.progress.Checkpoint.Tally.Invalid++
	key := strings.Clone(record.JoinKey(reject.Key))
	if in.rule != nil && key != "" {
		// A long vector can push the id out of the record's excerpt.
		reject.Reason = fmt.Sprintf("key %.100q: %s", key, reject.Reason)
	}
	c.progress.DeadLetters = append(c.progress.DeadLetters, dlq.DeadLetter{
		Position: reject.Position, Place: in.plan.Locate(reject.Position),
		Key: key, Column: reject.Column, Reason: reject.Reason, Record: reject.Record,
	})
}

// noteTime passes over a time in the future, which would make every later input look older.
func (in *inspector) noteTime(v record.Value, checkpoint *ledger.Checkpoint) {
	v, err := record.Convert(v, record.Timestamp, in.zone)
	if err != nil || v.IsNull() {
		return
	}
	if t := v.Time(); t.After(checkpoint.Newest) && !t.After(in.now) {
		checkpoint.Newest = t
	}
}
