package tagsync

import (
	"context"
	"fmt"
	"slices"

	"feeder/activities/step"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/checks"
	"feeder/internal/source"
)

// tombstonesAtOnce is how many tombstones a rebuild carries over in one write.
const tombstonesAtOnce = 10_000

// forgotten checks the last chunk of a rebuild from change folders for live documents that no folder mentions any more.
// Absence from those folders never deletes, so such documents were in folders that have been removed.
func forgotten(ctx context.Context, a *step.Attempt, chunk *tags.Chunk) (checks.Findings, error) {
	target := chunk.Scan.Target
	if !a.Pipeline.Source.Incremental || !chunk.EndsRebuildOfSameKeys() || target.Index == "" {
		return nil, nil
	}
	unwritten := chunk.Keys()
	slices.Sort(unwritten)
	var (
		lost    int64
		example string
	)
	for stamp, err := range a.Stores.Index.Absent(ctx, target.Replaces, target.Index, a.ReportRows("comparing with the live index")) {
		if err != nil {
			return nil, err
		}
		if _, coming := slices.BinarySearch(unwritten, stamp.Key); !coming && !stamp.Deleted {
			lost++
			example = stamp.Key
		}
	}
	f := checks.Finding{Check: "forgotten", Expected: "every live document in some change folder", Found: "all of them", Failed: lost > 0}
	if f.Failed {
		f.Found = fmt.Sprintf("no folder for %s, such as key %q", checks.Rows(lost), example)
	}
	return checks.Findings{f}, nil
}

// completeRebuild has a rebuild read its source a second time, unless the new index is known to have every live document.
// If it has them all, it gets the live index's deletions too.
func completeRebuild(ctx context.Context, a *step.Attempt, chunk *tags.Chunk) error {
	mayLack := chunk.MayHaveMissedRows(a.Pipeline)
	if chunk.EndsRebuildOfSameKeys() {
		return carryDeletions(ctx, a, chunk, mayLack)
	}
	if mayLack {
		chunk.ReadAgain()
	}
	return nil
}

// carryDeletions gives a new index a tombstone for each key that only the live one knows.
// Serving drops an item for its tombstone, so without one a deleted item would return from the other sources.
//
// With mayLack, a live document that the new index lacks calls for the second reading instead. A tombstone would hide its key from
// that, so none is written before the comparison has ended. Only if they are too many to keep are the indices compared again.
func carryDeletions(ctx context.Context, a *step.Attempt, chunk *tags.Chunk, mayLack bool) error {
	var (
		target     = chunk.Scan.Target
		tombstones []docstore.Document
	)
	write := func() error {
		// With no time and the lowest sequence number, they yield to any row of their key.
		_, err := a.Stores.Index.Write(ctx, target.Index, 0, tombstones, nil)
		tombstones = tombstones[:0]
		return err
	}
	for stamp, err := range a.Stores.Index.Absent(ctx, target.Replaces, target.Index, a.ReportRows("carrying deletions over")) {
		if err != nil {
			return err
		}
		if mayLack && !stamp.Deleted {
			chunk.ReadAgain()
			return nil
		}
		if mayLack && len(tombstones) == tombstonesAtOnce {
			continue
		}
		// A key that has been respelt is not deleted.
		if stamp.Deleted || !chunk.Respells() {
			tombstones = append(tombstones, docstore.Tombstone(stamp.Key, source.Mark{}))
		}
		if !mayLack && len(tombstones) == tombstonesAtOnce {
			if err := write(); err != nil {
				return err
			}
		}
	}
	if len(tombstones) == tombstonesAtOnce {
		return carryDeletions(ctx, a, chunk, false)
	}
	return write()
}
