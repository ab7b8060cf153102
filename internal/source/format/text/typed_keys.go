package text

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// keySample is how many of an input's first rows tell whether its keys are decorated.
const keySample = 10_000

// KeysOf finds the columns that hold keys.
func KeysOf(want source.Want, schema record.Schema) source.TextKeys {
	typed := source.TextKeys{Keys: len(want.Key)}
	for i, column := range schema {
		if column.Type == record.String && (slices.Contains(want.Key, column.Name) || slices.Contains(want.ForeignKeys, column.Name)) {
			typed.Columns = append(typed.Columns, i)
		}
	}
	return typed
}

// WithRealKeys gives the text keys of a format with types of its own, such as Parquet, their real values.
// The sample is read only when a key has a doubtful form, so plain keys cost no reading.
func WithRealKeys(plan source.Plan, open source.Opener) source.Opener {
	if len(plan.TextKeys.Columns) == 0 {
		return open
	}
	sample := &keysSeen{TextKeys: plan.TextKeys, open: open, plan: plan}
	return func(ctx context.Context, shard int) (source.Reader, error) {
		inner, err := open(ctx, shard)
		if err != nil {
			return nil, err
		}
		return &keyReader{Reader: inner, sample: sample, schema: plan.Schema}, nil
	}
}

// keysSeen is the sample, which all of a plan's readers share.
type keysSeen struct {
	source.TextKeys
	open source.Opener
	plan source.Plan

	mu    sync.Mutex
	forms []keyForms
}

// style returns that of the nth of the columns.
func (s *keysSeen) style(ctx context.Context, nth int) (keyStyle, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forms == nil {
		forms, err := s.read(ctx)
		if err != nil {
			return keyStyle{}, err
		}
		s.forms = forms
	}
	return keyStyle{decorated: s.forms[nth].regular(), padding: s.forms[nth].widths.padding()}, nil
}

func (s *keysSeen) read(ctx context.Context) ([]keyForms, error) {
	forms, left := make([]keyForms, len(s.Columns)), keySample
	for batch, err := range s.open.Batches(ctx, s.plan, 0, len(s.plan.Shards)) {
		if err != nil {
			return nil, err
		}
		for _, row := range batch.Rows[:min(left, len(batch.Rows))] {
			for nth, column := range s.Columns {
				if text := row.Values[column].Text(); text != "" {
					forms[nth].add(text)
				}
			}
		}
		left -= batch.Len()
		if left <= 0 {
			break
		}
	}
	return forms, nil
}

type keyReader struct {
	source.Reader
	sample *keysSeen
	schema record.Schema
}

func (r *keyReader) Read(ctx context.Context, batch *source.Batch) error {
	if err := r.Reader.Read(ctx, batch); err != nil {
		return err
	}
	if len(batch.Rejects) == 0 && !slices.ContainsFunc(batch.Rows, r.hasDecoration) {
		return nil
	}
	err := r.mend(ctx, batch)
	if err != nil {
		table.Reset(batch, len(r.schema))
	}
	return err
}

func (r *keyReader) hasDecoration(row record.Row) bool {
	for _, column := range r.sample.Columns {
		if mayBeDecorated(row.Values[column].Text()) {
			return true
		}
	}
	return false
}

func (r *keyReader) mend(ctx context.Context, batch *source.Batch) error {
	for i := range batch.Rejects {
		if err := r.mendReject(ctx, &batch.Rejects[i]); err != nil {
			return err
		}
	}
	var failure error
	table.Recheck(batch, r.schema, r.sample.Keys, func(values []record.Value, reject *source.Reject) {
		if failure == nil {
			failure = r.mendValues(ctx, values, reject)
		}
	})
	return failure
}

func (r *keyReader) mendReject(ctx context.Context, reject *source.Reject) error {
	values := reject.Values
	if values == nil {
		values = make([]record.Value, len(r.schema))
		for i, part := range reject.Key {
			values[i] = record.StringValue(part)
		}
	}
	err := r.mendValues(ctx, values, reject)
	reject.Key = table.RejectKey(values[:r.sample.Keys])
	return err
}

// mendValues leaves null in place of a key that has lost its value, and blames it.
func (r *keyReader) mendValues(ctx context.Context, values []record.Value, reject *source.Reject) error {
	for nth, column := range r.sample.Columns {
		text := values[column].Text()
		if !mayBeDecorated(text) {
			continue
		}
		style, err := r.sample.style(ctx, nth)
		if err != nil {
			return err
		}
		key, flaw := realKey(text, style)
		if flaw == nil {
			values[column] = record.StringValue(key)
			continue
		}
		reject.Record = cmp.Or(reject.Record, source.Excerpt(r.schema, values))
		reject.Blame(r.schema[column].Name, flaw)
		values[column] = record.Value{}
	}
	return nil
}

// mayBeDecorated is a quick test that is true of every key that realKey changes or refuses.
func mayBeDecorated(text string) bool {
	if text == "" {
		return false
	}
	switch first, last := text[0], text[len(text)-1]; {
	case first == '\'' || first == ' ' || first == utf8BOM[0] || last == '\'' || last == '"' || last == ')' || last == ' ':
		return true
	case last-'0' > 9:
		return isFullWidth(text)
	case first-'0' > 9 && first != '-':
		return false
	}
	digits := strings.TrimPrefix(text, "-")
	return digitRun(digits) < len(digits) && (isWholeFloat(text) || isExponent(text, true))
}
