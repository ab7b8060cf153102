package tags

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/source"
)

// A document goes when a scan meets a row of its key that `where` leaves out, unless another row of that key
// passes. The other row may be in any chunk, or outside the window. So a scan spools these removals as it
// goes, and its last chunks ask the source about their keys and delete the rest.

// removalBytes is about what a removal takes beside its key.
const removalBytes = 32

// Spool keeps numbered blocks of data.
type Spool interface {
	Put(ctx context.Context, id string, n int, data []byte) error
	Get(ctx context.Context, id string, n int) ([]byte, error)
}

// Removals is how far a scan has come with the rows that `where` leaves out.
type Removals struct {
	// Spooled counts the blocks that the scan has spooled, and Done those of them that it has dealt with.
	Spooled int `json:"spooled,omitempty"`
	Done    int `json:"done,omitempty"`
	// Due says that the window is read, and only these blocks are left.
	Due bool `json:"due,omitempty"`
}

// A Removal is a row that `where` leaves out.
type Removal struct {
	Key   string
	Parts []string
	At    source.Mark
}

func (scan *Scan) removalsID() string { return "removals-" + scan.ID }

// LeftOutKeys returns the keys of the chunk's LeftOut in order.
func (c *Chunk) LeftOutKeys() []string {
	keys := make([]string, len(c.LeftOut))
	for i, removal := range c.LeftOut {
		keys[i] = removal.Key
	}
	return keys
}

// SpoolRemovals keeps for the scan's end those of LeftOut that the index shows, by their stamps. They are counted then.
func (c *Chunk) SpoolRemovals(ctx context.Context, spool Spool, state *State, stamps []docstore.Stamp) error {
	var shown []Removal
	for i, removal := range c.LeftOut {
		if effect(docstore.Tombstone(removal.Key, removal.At), state.onSameClock(stamps[i], removal.At), false) == Delete {
			shown = append(shown, removal)
		}
	}
	c.LeftOut = nil
	at := &c.Scan.Progress.Removals
	if len(shown) > 0 {
		var block bytes.Buffer
		if err := gob.NewEncoder(&block).Encode(shown); err != nil {
			return fmt.Errorf("encode removals: %w", err)
		}
		if err := spool.Put(ctx, c.Scan.removalsID(), at.Spooled, block.Bytes()); err != nil {
			return err
		}
		at.Spooled++
		c.Counts.Read -= int64(len(shown))
		c.Counts.Filtered -= int64(len(shown))
	}
	if c.Last && at.Done < at.Spooled {
		c.Last, at.Due = false, true
	}
	return nil
}

// FillRemovals makes the chunk the next of the spooled removals, less those whose key has a row that passes or cannot be read.
func (c *Chunk) FillRemovals(ctx context.Context, in Input, spool Spool) error {
	removals, err := c.nextRemovals(ctx, spool)
	if err != nil {
		return err
	}
	whole := c.Scan
	whole.Lower, whole.Progress.After = source.Mark{}, nil
	reader, err := NewReader(in, &whole)
	if err != nil {
		return err
	}
	query := reader.Query()
	query.Snapshot = true
	gone := make(map[string]source.Mark, len(removals))
	for _, removal := range removals {
		gone[removal.Key] = gone[removal.Key].Later(removal.At)
		query.Keys = append(query.Keys, removal.Parts)
	}
	var rows int64
	spare := func(row Row) {
		rows++
		if row.Letter != nil {
			delete(gone, row.Letter.Key)
		} else if !row.Filtered && !row.Document.Deleted {
			delete(gone, row.Document.Key)
		}
	}
	for page, err := range in.Feed.Scan(ctx, query) {
		if err != nil {
			return err
		}
		if err := reader.Read(page, spare); err != nil {
			return err
		}
		in.Progress("looking in "+whole.Progress.Head.Name+" for rows that pass", rows)
	}
	for _, removal := range removals {
		if at, ok := gone[removal.Key]; ok {
			c.Entries = append(c.Entries, Entry{Document: docstore.Tombstone(removal.Key, at)})
			delete(gone, removal.Key)
		}
	}
	c.Counts.Read, c.Counts.Filtered = int64(len(removals)), int64(len(removals)-len(c.Entries))
	c.Columns, c.DeletesOnly = slices.Clone(c.Scan.Target.Columns), true
	return nil
}

// nextRemovals takes as many blocks as a chunk has room for, since files and APIs are read whole for each such chunk.
func (c *Chunk) nextRemovals(ctx context.Context, spool Spool) ([]Removal, error) {
	var removals []Removal
	at := &c.Scan.Progress.Removals
	for size := 0; at.Done < at.Spooled && size < maxChunkBytes; at.Done++ {
		data, err := spool.Get(ctx, c.Scan.removalsID(), at.Done)
		if fault.KindOf(err) == fault.Refused {
			// As with a page token that has expired, the next run begins the scan again.
			return nil, fault.BadInput.Errorf("%w", err)
		}
		if err != nil {
			return nil, err
		}
		var block []Removal
		if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&block); err != nil {
			return nil, fault.Corrupt.Errorf("spooled removals are damaged: %w", err)
		}
		removals, size = append(removals, block...), size+len(data)+removalBytes*len(block)
	}
	c.Last = at.Done == at.Spooled
	return removals, nil
}
