package tags

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/run/checks"
)

const repairBatch = 10_000

// WhollyNull returns the columns that no row of the source fills.
func (d *Diff) WhollyNull() []string { return d.all.whollyNull(d.Chunk.Columns) }

// Judge holds a repair to the same limits as a run. If one is broken, it spools what would be
// deleted and returns the hold. Blanked is as in Surroundings, and approved names a held repair.
func (d *Diff) Judge(ctx context.Context, spool Spool, blanked []string, approved string) (checks.Findings, *Hold, error) {
	limits := d.Pipeline.Validate
	findings := append(d.changed.Check(limits, d.Chunk.Columns, blanked), Turnover(limits, d.documents, d.Found.Stale, d.Found.Extra)...)
	findings = findings.With(d.Collapsed).With(d.Respelt)
	if d.keyless > 0 && d.Found.Extra > 0 {
		findings = append(findings, checks.Finding{
			Check: "unreadable_rows", Expected: "none, as any might be a row to delete (see: feeder dlq)",
			Found: checks.Rows(d.keyless), Failed: true,
		})
	}
	// A restored or lagging copy must not undo what the index has seen. One row proves nothing:
	// deleting the newest child row of a join takes the source's newest value back with it.
	if newest := d.Chunk.Scan.Progress.Newest; newest.Before(d.lower) && d.rewound > 1 {
		findings = append(findings, checks.Finding{
			Check: "older_source", Expected: "a source that reaches " + d.State.Cursor.String(), Failed: true,
			Found: "one that ends at " + newest.String() + ", with " + checks.Rows(d.rewound) + " older than their documents",
		})
	}
	slices.Sort(d.deletions)
	if held := d.State.HeldRepair; held != nil && held.ID == approved {
		unseen, err := d.unseenDeletions(ctx, spool, held)
		if err != nil {
			return nil, nil, err
		}
		// Rows go all the time. The approval stands unless those that it did not see are a mass deletion of their own.
		if !checks.Drop(d.documents, d.documents-unseen, limits.MaxDrop).Failed {
			waive(findings, held.Failed.Names())
		}
	}
	failed := findings.Failed()
	if len(failed) == 0 {
		return findings, nil, nil
	}
	hashes, err := binary.Append(nil, binary.LittleEndian, d.deletions)
	if err != nil {
		return nil, nil, err
	}
	id := "repair-" + strconv.FormatUint(xxh3.Hash(hashes)>>24, 36)
	return findings, &Hold{ID: id, Failed: failed, Since: time.Now().UTC(), Spool: id}, spool.Put(ctx, id, 0, hashes)
}

func (d *Diff) unseenDeletions(ctx context.Context, spool Spool, held *Hold) (int64, error) {
	hashes, err := spool.Get(ctx, held.Spool, 0)
	unseen := int64(len(d.deletions))
	for hash := range slices.Chunk(hashes, 8) {
		if _, still := slices.BinarySearch(d.deletions, binary.LittleEndian.Uint64(hash)); still {
			unseen--
		}
	}
	return unseen, err
}

// Repairs yields what would mend the index, in batches.
func (d *Diff) Repairs() iter.Seq2[[]Entry, error] {
	return func(yield func([]Entry, error) bool) {
		in := gob.NewDecoder(bufio.NewReader(io.NewSectionReader(d.repairs, 0, math.MaxInt64)))
		for {
			batch, err := nextRepairs(in)
			if len(batch) == 0 && err == nil || !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

func nextRepairs(in *gob.Decoder) ([]Entry, error) {
	var batch []Entry
	for size := 0; len(batch) < repairBatch && size < maxChunkBytes; {
		var entry Entry
		if err := in.Decode(&entry); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		batch, size = append(batch, entry), size+len(entry.Document.Body)
	}
	return batch, nil
}
