package tagsync

import (
	"context"
	"iter"
	"strconv"
	"testing"

	"feeder/activities/step"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
)

// countedIndices has a live index with tombstones that the new one lacks, and then perhaps a document. It counts what is done with them.
type countedIndices struct {
	docstore.Store
	tombstones           int
	lacksDocument        bool
	comparisons, written int
}

func (c *countedIndices) Absent(context.Context, string, string, func(int)) iter.Seq2[docstore.Stamp, error] {
	c.comparisons++
	return func(yield func(docstore.Stamp, error) bool) {
		for i := range c.tombstones {
			if !yield(docstore.Stamp{Key: strconv.Itoa(i), Found: true, Deleted: true}, nil) {
				return
			}
		}
		if c.lacksDocument {
			yield(docstore.Stamp{Key: "last", Found: true}, nil)
		}
	}
}

func (c *countedIndices) Write(_ context.Context, _ string, _ int64, docs []docstore.Document, _ func(int)) (docstore.Written, error) {
	c.written += len(docs)
	return docstore.Written{}, nil
}

func TestARebuildComparesItsIndicesOnceUnlessTombstonesAreMany(t *testing.T) {
	const many = 2*tombstonesAtOnce + 1
	for name, c := range map[string]struct {
		tombstones             int
		lacksDocument, mayLack bool
		comparisons, written   int
		readsAgain             bool
	}{
		"nothing to carry":                {mayLack: true, comparisons: 1},
		"a few tombstones":                {tombstones: 3, mayLack: true, comparisons: 1, written: 3},
		"just as many as are kept":        {tombstones: tombstonesAtOnce, mayLack: true, comparisons: 2, written: tombstonesAtOnce},
		"many tombstones":                 {tombstones: many, mayLack: true, comparisons: 2, written: many},
		"a missed row after many":         {tombstones: many, lacksDocument: true, mayLack: true, comparisons: 1, readsAgain: true},
		"a source whose rows do not move": {tombstones: many, lacksDocument: true, comparisons: 1, written: many + 1},
	} {
		indices := &countedIndices{tombstones: c.tombstones, lacksDocument: c.lacksDocument}
		var a step.Attempt
		a.Stores.Index = indices
		chunk := &tags.Chunk{Last: true}
		if err := carryDeletions(t.Context(), &a, chunk, c.mayLack); err != nil {
			t.Fatal(err)
		}
		if indices.comparisons != c.comparisons || indices.written != c.written || chunk.Scan.Progress.Again != c.readsAgain {
			t.Errorf("%s: %d comparisons, %d tombstones written, second reading %t",
				name, indices.comparisons, indices.written, chunk.Scan.Progress.Again)
		}
	}
}
