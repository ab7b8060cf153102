package file

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/shards"
	"feeder/internal/spec"
)

// syncQuery is the first of a scan that goes chunk by chunk.
func syncQuery(t *testing.T, s *Source) source.Query {
	t.Helper()
	return source.Query{Head: headOf(t, NewFeed(s), source.HeadRequest{}), Want: byID, Future: time.Now()}
}

// nextChunk reads up to the next page with rows, through a new feed, and moves the query on.
func nextChunk(t *testing.T, s *Source, q *source.Query) (keys []string, _ error) {
	t.Helper()
	for page, err := range NewFeed(s).Scan(t.Context(), *q) {
		if err != nil {
			return nil, err
		}
		for _, row := range page.Rows {
			keys = append(keys, strings.Clone(row.Values[0].Text()))
		}
		q.After = page.Resume
		if len(keys) > 0 {
			break
		}
	}
	return keys, nil
}

func TestASyncInChunksReadsItsFileOnce(t *testing.T) {
	for name, c := range map[string]struct {
		rows int
		file tree
	}{
		"many row groups": {100, tree{"u.parquet": parquetOf(t, numbered(100), parquet.MaxRowsPerRowGroup(1))}},
		"one row group":   {50_000, tree{"u.parquet": parquetOf(t, numbered(50_000))}},
		"compressed":      {50_000, tree{"u.csv.gz": gzippedRows(50_000)}},
	} {
		s, store := sourceOf(t, c.file, spec.Source{}, spec.Covers{}), &meteredStore{}
		s.Files.Store = store
		whole := syncQuery(t, s)
		_, err := pagesOf(t, NewFeed(s), whole.Head, nil)
		must(t, err)
		once, q, rows := store.read.Swap(0), whole, 0
		for {
			keys, err := nextChunk(t, s, &q)
			must(t, err)
			if len(keys) == 0 {
				break
			}
			if rows += len(keys); keys[len(keys)-1] != strconv.Itoa(rows-1) {
				t.Fatalf("%s: row %d has the key %s", name, rows, keys[len(keys)-1])
			}
		}
		if read := store.read.Load(); rows != c.rows || read > 2*once {
			t.Errorf("%s: %d rows took %d bytes in chunks, and %d at once", name, rows, read, once)
		}
	}
}

func gzippedRows(rows int) string {
	text := []byte("id,text\n")
	for i := range rows {
		text = append(strconv.AppendInt(text, int64(i), 10), ",x\n"...)
	}
	return gzipped(string(text))
}

func TestAPausedPassServesAnyPlaceOfItsScan(t *testing.T) {
	s := sourceOf(t, tree{"u.parquet": parquetOf(t, numbered(9000), parquet.MaxRowsPerRowGroup(4000))}, spec.Source{}, spec.Covers{})
	var (
		places []source.Query
		chunks [][]string
	)
	for q := syncQuery(t, s); len(chunks) == 0 || len(chunks[len(chunks)-1]) > 0; {
		places = append(places, q)
		keys, err := nextChunk(t, s, &q)
		must(t, err)
		chunks = append(chunks, keys)
	}
	// A retry goes back, and a chunk that another worker took is a step ahead.
	for from := range places {
		for to := range places {
			for _, i := range []int{from, to} {
				q := places[i]
				if keys, err := nextChunk(t, s, &q); err != nil || !slices.Equal(keys, chunks[i]) {
					t.Fatalf("from chunk %d to %d: %d rows, and %v", from, to, len(keys), err)
				}
			}
		}
	}
}

func TestAPausedPassDoesNotHideAChange(t *testing.T) {
	for _, parts := range []int{1, 3 * shards.PartsPerCall} {
		files := tree{"u/_SUCCESS": "", "u/part-a.csv": csvRows(5000)}
		for i := range parts - 1 {
			files["u/part-b"+strconv.Itoa(i)+"x.csv"] = csvRows(1)
		}
		s := sourceOf(t, files, spec.Source{File: "u"}, spec.Covers{})
		q := syncQuery(t, s)
		_, err := nextChunk(t, s, &q)
		must(t, err)
		tree{"u/part-a.csv": csvRows(5001)}.write(t, s.spec.Root)
		_, err = nextChunk(t, s, &q)
		checkFault(t, err, fault.BadInput, "part-a.csv changed during the run")
	}
}
