package file

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format"
	"feeder/internal/spec"
)

// tree maps paths to contents.
type tree map[string]string

type types = map[string]record.Type

var byID = source.Want{Key: []string{"id"}}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (files tree) write(tb testing.TB, root string) {
	tb.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		must(tb, os.WriteFile(path, []byte(content), 0o644))
	}
}

// sourceOf writes the files under a root that has glob characters in its name. Unless
// src says otherwise, it reads the only file, or else the directory d.
func sourceOf(tb testing.TB, files tree, src spec.Source, covers spec.Covers) *Source {
	tb.Helper()
	src.Root = filepath.Join(tb.TempDir(), "a[1]*")
	files.write(tb, src.Root)
	for name := range files {
		if src.File == "" && !strings.Contains(name, "/") {
			src.File = name
		}
	}
	src.File = filepath.Join(src.Root, cmp.Or(src.File, "d"))
	s, err := New(blob.Local{}, src, covers)
	must(tb, err)
	return s
}

// planOf passes the plan through JSON, as a run does.
func planOf(tb testing.TB, s *Source, want source.Want) (source.Plan, error) {
	tb.Helper()
	in, err := s.Find(tb.Context(), time.Time{})
	if err != nil {
		return source.Plan{}, err
	}
	plan, err := s.Plan(tb.Context(), in, want, func(int64) {})
	if err != nil {
		return source.Plan{}, err
	}
	data, err := json.Marshal(plan)
	must(tb, err)
	var stored source.Plan
	must(tb, json.Unmarshal(data, &stored))
	return stored, nil
}

func eachBatch(tb testing.TB, s *Source, plan source.Plan, shard int, visit func(*source.Batch)) error {
	tb.Helper()
	open, err := s.Opener(plan)
	if err != nil {
		return err
	}
	reader, err := open(tb.Context(), shard)
	if err != nil {
		return err
	}
	defer reader.Close()
	var batch source.Batch
	for {
		err := reader.Read(tb.Context(), &batch)
		if empty := len(batch.Rows)+len(batch.Rejects) == 0; empty != (err != nil) {
			tb.Fatalf("a batch of %d rows came with the error %v", len(batch.Rows), err)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		visit(&batch)
	}
}

type result struct {
	plan    source.Plan
	rows    []record.Row
	rejects []source.Reject
}

// load reads everything and holds the source to its contract on the way.
func load(tb testing.TB, s *Source, want source.Want) (result, error) {
	tb.Helper()
	plan, err := planOf(tb, s, want)
	if err != nil {
		return result{}, err
	}
	r := result{plan: plan}
	for i, shard := range plan.Shards {
		before := len(r.rows) + len(r.rejects)
		err := eachBatch(tb, s, plan, i, func(batch *source.Batch) {
			for _, row := range batch.Rows {
				if row.Position < shard.Position || len(r.rows) > 0 && row.Position <= r.rows[len(r.rows)-1].Position {
					tb.Fatalf("position %d is out of order", row.Position)
				}
				for j, v := range row.Values {
					if !v.IsNull() && v.Type() != plan.Schema[j].Type {
						tb.Fatalf("%v is not of the type of %v", v, plan.Schema[j])
					}
				}
				r.rows = append(r.rows, record.Row{Position: row.Position, Values: slices.Clone(row.Values)})
			}
			r.rejects = append(r.rejects, batch.Rejects...)
		})
		if err != nil {
			return result{}, err
		}
		if got := len(r.rows) + len(r.rejects) - before; int64(got) != shard.Rows {
			tb.Fatalf("shard %d gave %d records, and its plan says %d", i, got, shard.Rows)
		}
	}
	return r, s.Verify(tb.Context(), plan.Input)
}

// String gives the schema, the rows and the rejects, with " / " between them.
func (r result) String() string {
	var columns []string
	for _, c := range r.plan.Schema {
		columns = append(columns, c.Name+":"+c.Type.String())
	}
	lines := []string{strings.Join(columns, " ")}
	for _, row := range r.rows {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintln(row.Values), "\n"))
	}
	for _, reject := range r.rejects {
		lines = append(lines, r.plan.Locate(reject.Position)+": "+reject.Reason)
	}
	return strings.Join(lines, " / ")
}

func checkFault(tb testing.TB, err error, kind fault.Kind, text string) {
	tb.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), text) || errors.Is(err, io.EOF) {
		tb.Errorf("got the %q error %v\nwant a %q error with: %s", fault.KindOf(err), err, kind, text)
	}
}

// scenario expects either a whole result or, with a kind, a part of an error.
type scenario struct {
	name   string
	files  tree
	src    spec.Source
	want   source.Want
	kind   fault.Kind
	expect string
}

func play(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			for _, shardBytes := range []int64{format.DefaultShardBytes, 1} {
				s := sourceOf(t, c.files, c.src, spec.Covers{})
				s.ShardBytes = shardBytes
				got, err := load(t, s, c.want)
				if c.kind != "" {
					checkFault(t, err, c.kind, c.expect)
				} else if err != nil || got.String() != c.expect {
					t.Fatalf("got  %v\nwant %s\nerror %v", got, c.expect, err)
				}
			}
		})
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(text), nil))
}

func cut(data string, n int) string { return data[:len(data)-n] }
