package versions

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// largeRows is a source of one shard, whose rows each make a batch.
type largeRows struct {
	source.Source
	rows, read int64
	values     func(row int64) []record.Value
}

func (l *largeRows) Opener(source.Plan) (source.Opener, error) {
	return func(context.Context, int) (source.Reader, error) { return l, nil }, nil
}

func (l *largeRows) Read(_ context.Context, batch *source.Batch) error {
	if l.read == l.rows {
		return io.EOF
	}
	l.read++
	key := record.StringValue(fmt.Sprint(l.read))
	batch.Rows = []record.Row{{Position: l.read, Values: append([]record.Value{key}, l.values(l.read)...)}}
	return nil
}

func (*largeRows) Close() error { return nil }

var largeSchema = record.Schema{{Name: "id", Type: record.String}, {Name: "doc", Type: record.String}, {Name: "n", Type: record.Int64}}

func (l *largeRows) run(t *testing.T, commit commit) {
	t.Helper()
	plan := source.Plan{Schema: largeSchema, Shards: []source.Shard{{Rows: l.rows, Position: 1}}, Spans: []source.Span{{}}}
	v := &catalog.Version{Key: []string{"id"}, Schema: largeSchema[1:], Size: catalog.Size{Rows: l.rows, RowBytes: largeRow}}
	inspector, err := newInspector(spec.Default("users"), plan, v, nil, plainKind{}.sampler(plan, v))
	if err != nil {
		t.Fatal(err)
	}
	loop := loadLoop{
		source: l, plan: plan, inspector: inspector, commit: commit,
		newSink: func() sink { return rowFunc(func(record.Row) {}) }, report: func(receipt.Progress) {},
	}
	if err := loop.run(t.Context(), 0, 1, ledger.Checkpoint{}); err != nil {
		t.Fatal(err)
	}
}

func TestALargeRowIsWrittenBeforeTheNextIsRead(t *testing.T) {
	doc := record.StringValue(strings.Repeat("x", largeRow))
	var written atomic.Int64
	src := largeRows{rows: 5, values: func(row int64) []record.Value {
		if written.Load() != row-1 {
			t.Errorf("row %d was read when %d were written", row, written.Load())
		}
		return []record.Value{doc, record.IntValue(row)}
	}}
	src.run(t, func(_ context.Context, p ledger.Progress) error {
		written.Store(p.Checkpoint.Tally.Valid)
		return nil
	})
}

func TestConstantJudgesLargeRows(t *testing.T) {
	const rows, size = 120, 3 << 20
	text := strings.Repeat("x", size) + strings.Repeat("y", rows)
	limits := spec.Default("users").Validate
	loadOf := func(doc, n func(row int64) int64) checks.Load {
		load := checks.Load{Key: []string{"id"}, Schema: largeSchema[1:], Rows: rows}
		src := largeRows{rows: rows, values: func(row int64) []record.Value {
			return []record.Value{record.StringValue(text[doc(row):][:size]), record.IntValue(n(row))}
		}}
		src.run(t, func(_ context.Context, p ledger.Progress) error {
			for _, sample := range p.Samples {
				if len(sample.Packed) > 100 {
					t.Errorf("a sampled row keeps %d bytes", len(sample.Packed))
				}
			}
			load.Tally = p.Checkpoint.Tally
			return load.AddSamples(p.Samples, load.Schema)
		})
		return load
	}
	varied, same := func(row int64) int64 { return row }, func(int64) int64 { return 1 }
	nearlySame := func(row int64) int64 { return row / rows }
	profile, _ := checks.Evaluate(limits, loadOf(varied, varied), nil)
	live := &checks.Baseline{Key: []string{"id"}, Schema: largeSchema[1:], Profile: profile}
	for name, tt := range map[string]struct {
		doc, n func(int64) int64
		held   string
	}{
		"sound":                  {varied, varied, ""},
		"one large value":        {same, varied, "constant doc"},
		"nearly one":             {nearlySame, varied, "constant doc"},
		"one number beside them": {varied, same, "constant n"},
	} {
		_, findings := checks.Evaluate(limits, loadOf(tt.doc, tt.n), live)
		var held []string
		for _, f := range findings.Failed() {
			held = append(held, f.Check, f.Column)
		}
		if strings.Join(held, " ") != tt.held {
			t.Errorf("%s: held by %q, want %q", name, held, tt.held)
		}
	}
}
