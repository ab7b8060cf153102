package tags

import (
	"context"
	"math"
	"time"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// An edit can move a row out of a scan's way: into the pages of an API that are already read, or above a database's upper
// bound. In a sync, its document waits for the next run. A rebuild would lose the document, so it reads its source again
// before readers see it, and takes the rows whose keys it lacks. That second reading does not move the cursor.

// MayHaveMissedRows reports whether the chunk ends the first reading of a rebuild, from a source whose rows can move.
func (c *Chunk) MayHaveMissedRows(p spec.Pipeline) bool {
	at := c.Scan.Progress
	edits := p.Source.Can().Edits
	canMove := edits == spec.EditsHideRows || edits == spec.EditsMoveRowsLater && !at.Head.Upper.IsZero()
	return canMove && !at.Again && c.EndsRebuild()
}

// ReadAgain makes the second reading follow the chunk.
func (c *Chunk) ReadAgain() {
	c.Last = false
	c.Scan.Progress.Again, c.Scan.Progress.After = true, nil
}

// FillAgain reads the next chunk of the second reading. It leaves dead letters to the first reading and to the next run.
func (c *Chunk) FillAgain(ctx context.Context, in Input) (err error) {
	read := Chunk{Scan: c.Scan}
	at := &read.Scan.Progress
	if in.Pipeline.Source.Can().Edits == spec.EditsMoveRowsLater {
		if read.Scan.Lower, err = overlapped(at.Head.Upper, in.Pipeline.Sync.Cursor); err != nil {
			return err
		}
		// With no upper bound to pass, a row that is edited once more only moves to a later page.
		_, isTime := at.Head.Upper.Time()
		at.Head.Upper = source.NumberMark(math.MaxInt64)
		if isTime {
			at.Head.Upper = source.TimeMark(time.Now().Add(clockSkew))
		}
	}
	if err := read.Fill(ctx, in); err != nil {
		return err
	}
	c.Entries, c.Columns = read.Entries, read.Columns
	c.Last, c.Scan.Progress.After = read.Last, at.After
	return nil
}

// KeepMissed leaves only the entries that the new index has no stamp for, counts them, and returns their stamps.
func (c *Chunk) KeepMissed(stamps []docstore.Stamp) []docstore.Stamp {
	var missed []Entry
	for i, entry := range c.Entries {
		if !stamps[i].Found {
			missed = append(missed, entry)
		}
	}
	c.Entries, c.Counts = missed, receipt.Counts{Read: int64(len(missed))}
	c.Scan.Progress.Valid += int64(len(missed))
	return make([]docstore.Stamp, len(missed))
}
