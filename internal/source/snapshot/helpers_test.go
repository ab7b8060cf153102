package snapshot_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/snapshot"
)

var byID = source.Want{Key: []string{"id"}}

type feed struct {
	watermark source.Mark
	pages     []*source.Page
	err       error
	queries   []source.Query
}

func (f *feed) Head(context.Context, source.HeadRequest) (source.Head, error) {
	return source.Head{Name: "movies", Watermark: f.watermark, Detail: []byte("private")}, nil
}

func (f *feed) Scan(_ context.Context, q source.Query) iter.Seq2[*source.Page, error] {
	f.queries = append(f.queries, q)
	return func(yield func(*source.Page, error) bool) {
		for _, page := range f.pages {
			if !yield(page, nil) {
				return
			}
		}
		if f.err != nil {
			yield(nil, f.err)
		}
	}
}

// page holds one row, with the named columns after the key.
func page(id string, names []string, values ...record.Value) *source.Page {
	p := &source.Page{Schema: record.Schema{{Name: "id", Type: record.String}}}
	for i, name := range names {
		p.Schema = append(p.Schema, record.Column{Name: name, Type: values[i].Type()})
	}
	p.Rows = []record.Row{{Position: 10, Values: append([]record.Value{record.StringValue(id)}, values...)}}
	return p
}

// memory is a spool for one input.
type memory struct {
	blocks map[int][]byte
	err    error
}

func newMemory() *memory { return &memory{blocks: map[int][]byte{}} }

func (m *memory) Put(_ context.Context, _ string, n int, data []byte) error {
	m.blocks[n] = data
	return m.err
}

func (m *memory) Get(_ context.Context, _ string, n int) ([]byte, error) { return m.blocks[n], m.err }

// prepare returns the digest, and the plan as another worker would get it.
func prepare(t *testing.T, f source.Feed, want source.Want, spool snapshot.Spool) (digest string, stored source.Plan) {
	t.Helper()
	src := snapshot.New(f, want, nil, spool)
	in, err := src.Find(t.Context(), stored.Input.ReadyAt)
	noError(t, err)
	digest, err = src.Digest(t.Context(), in, nil)
	noError(t, err)
	plan, err := src.Plan(t.Context(), in, want, nil)
	noError(t, err)
	data, err := json.Marshal(plan)
	noError(t, err)
	noError(t, json.Unmarshal(data, &stored))
	return digest, stored
}

func load(t *testing.T, plan source.Plan, spool snapshot.Spool) (lines []string, err error) {
	t.Helper()
	for batch, err := range source.Batches(t.Context(), snapshot.New(nil, source.Want{}, nil, spool), plan, 0, len(plan.Shards)) {
		if err != nil {
			return nil, err
		}
		for _, row := range batch.Rows {
			lines = append(lines, fmt.Sprintf("%d %s", row.Position, plan.Schema.AppendJSON(nil, row.Values)))
		}
		for _, reject := range batch.Rejects {
			lines = append(lines, fmt.Sprintf("%s %v: %s", plan.Locate(reject.Position), reject.Key, reject.Reason))
		}
	}
	return lines, nil
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
