package tags

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// A chunk ends at usualChunkBytes. One of very large rows goes on to maxChunkBytes, until it has the rows that the checks need.
const (
	usualChunkBytes = 4 << 20
	maxChunkBytes   = 16 << 20
	rowsToJudge     = 100
)

// Chunk is a bounded part of a window. It is spooled after each step, so that what is written is what was checked.
type Chunk struct {
	ID string
	// Follows is the chunk before it, and Scan is the scan as it will be after it.
	Follows string
	Scan    Scan
	Last    bool
	// Seq was taken before the source was read. It is the version of the chunk's documents.
	Seq     int64
	Columns record.Schema

	// Entries has the latest row of each key. Checking leaves only those that are to be written.
	Entries []Entry
	Letters []dlq.Letter
	// LeftOut has the window's rows that `where` leaves out, of keys that have no other row in the chunk. Checking empties it.
	LeftOut []Removal
	// DeletesOnly says that no other rows were taken into the chunk, so that it tells nothing of their quality.
	DeletesOnly bool
	// Resolved are the IDs of earlier dead letters that a good row has replaced.
	Resolved []string
	Counts   receipt.Counts
	// Duplicates counts rows that have the key and cursor value of another, and different content.
	Duplicates       int64
	DuplicateExample string

	Findings checks.Findings
	// Applied counts the documents that the index took, and Sample is some of them.
	Applied int
	Sample  []docstore.Document
}

// Entry is a document, and what it does to the index.
type Entry struct {
	Document docstore.Document
	Nulls    []uint16
	Effect   Effect
}

// Effect is what writing a document does to the index.
type Effect uint8

// The effects. Touch rewrites the same content, under a later time or sequence number.
const (
	None Effect = iota
	Older
	Touch
	Create
	Change
	Delete
)

// Fill reads the next chunk of scan, which it moves on. It reports progress after each page.
func (c *Chunk) Fill(ctx context.Context, in Input) error {
	reader, err := NewReader(in, &c.Scan)
	if err != nil {
		return err
	}
	f := filler{Chunk: c, p: in.Pipeline, entries: map[string]int{}, letters: map[string]int{}}
	at, place := &c.Scan.Progress, c.Scan.Progress.Head.Name
	c.Last = true
	for page, err := range in.Feed.Scan(ctx, reader.Query()) {
		if err != nil {
			return err
		}
		if err := reader.Read(page, f.add); err != nil {
			return err
		}
		if len(page.Rows) > 0 {
			place = page.Locate(page.Rows[len(page.Rows)-1].Position)
		}
		in.Progress(place, c.Counts.Read)
		if f.full() {
			c.Last, at.After = false, slices.Clone(page.Resume)
			break
		}
	}
	c.Columns, at.Newest = reader.Columns, reader.Newest
	f.dropMended()
	c.LeftOut = slices.DeleteFunc(c.LeftOut, f.hasOtherRow)
	if c.Scan.DeletesOnly {
		c.keepDeletions()
		return nil
	}
	if c.Scan.Lower.IsZero() && !in.Pipeline.Source.Incremental {
		return suits(at.Newest, in.Pipeline)
	}
	return nil
}

type filler struct {
	*Chunk
	p spec.Pipeline
	// entries and letters give the place of each key and of each ID.
	entries, letters map[string]int
	bytes            int
}

func (f *filler) full() bool {
	rows := len(f.Entries) + len(f.Letters) + len(f.LeftOut)
	return rows >= f.p.Sync.ChunkRows || f.bytes >= maxChunkBytes || f.bytes >= usualChunkBytes && rows >= rowsToJudge
}

func (f *filler) add(row Row) {
	f.Counts.Read++
	switch {
	case row.Filtered:
		f.Counts.Filtered++
		if row.LeftOut.Key != "" {
			f.LeftOut, f.bytes = append(f.LeftOut, row.LeftOut), f.bytes+2*len(row.LeftOut.Key)
		}
	case row.Letter != nil:
		f.Counts.DeadLettered++
		f.bytes += len(row.Letter.Record)
		if i, again := f.letters[row.Letter.ID]; again {
			f.Letters[i] = *row.Letter
		} else {
			f.letters[row.Letter.ID], f.Letters = len(f.Letters), append(f.Letters, *row.Letter)
		}
	default:
		f.Scan.Progress.Valid++
		f.addEntry(Entry{Document: row.Document, Nulls: row.Nulls})
	}
}

func (f *filler) addEntry(entry Entry) {
	doc := entry.Document
	f.bytes += len(doc.Key) + len(doc.Body)
	if len(f.letters) > 0 {
		if i, bad := f.letters[letterID(doc.Key)]; bad && !doc.At.Before(f.Letters[i].At) {
			f.Letters[i].ID = ""
			delete(f.letters, letterID(doc.Key))
		}
	}
	i, again := f.entries[doc.Key]
	if !again {
		f.entries[doc.Key], f.Entries = len(f.Entries), append(f.Entries, entry)
		return
	}
	f.Counts.Superseded++
	other := f.Entries[i].Document
	if conflict(f.p, doc, docstore.Stamp{At: other.At, Hash: other.Hash, Deleted: other.Deleted}) {
		f.duplicate(doc.Key)
	}
	if !doc.At.Before(other.At) {
		f.Entries[i] = entry
	}
}

func (f *filler) hasOtherRow(removal Removal) bool {
	_, passes := f.entries[removal.Key]
	_, unreadable := f.letters[letterID(removal.Key)]
	return passes || unreadable
}

// dropMended removes the letters whose key came again with a good row. Those rows count as superseded.
func (f *filler) dropMended() {
	before := len(f.Letters)
	f.Letters = slices.DeleteFunc(f.Letters, func(l dlq.Letter) bool { return l.ID == "" })
	mended := int64(before - len(f.Letters))
	f.Counts.DeadLettered -= mended
	f.Counts.Superseded += mended
}

// conflict reports whether nothing tells which of two different rows of a key is right. Change folders go by their order.
func conflict(p spec.Pipeline, doc docstore.Document, other docstore.Stamp) bool {
	return doc.At == other.At && !sameContent(doc, other.Hash, other.Deleted) && !p.Source.Incremental
}

func (c *Chunk) duplicate(key string) {
	c.Duplicates++
	c.DuplicateExample = fmt.Sprintf("key %q", key)
}

func sameContent(doc docstore.Document, hash string, deleted bool) bool {
	return doc.Deleted == deleted && (deleted || doc.Hash == hash)
}

// Keys returns the entries' keys in order.
func (c *Chunk) Keys() []string {
	keys := make([]string, len(c.Entries))
	for i, entry := range c.Entries {
		keys[i] = entry.Document.Key
	}
	return keys
}

// Stage is how far a chunk has come. Each is spooled apart, so that a repeated step starts from the same input.
type Stage int

// The stages.
const (
	Fetched Stage = iota
	Checked
	Written
)

// Save spools the chunk.
func (c *Chunk) Save(ctx context.Context, spool Spool, stage Stage) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(c); err != nil {
		return fmt.Errorf("encode a chunk: %w", err)
	}
	return spool.Put(ctx, c.ID, int(stage), s2.Encode(nil, encoded.Bytes())) //nolint:staticcheck // S2 is part of the stored format
}

// LoadChunk returns what Save spooled.
func LoadChunk(ctx context.Context, spool Spool, id string, stage Stage) (*Chunk, error) {
	data, err := spool.Get(ctx, id, int(stage))
	if err != nil {
		return nil, err
	}
	var c Chunk
	if data, err = s2.Decode(nil, data); err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&c)
	}
	if err != nil {
		return nil, fault.Corrupt.Errorf("a spooled chunk is damaged: %w", err)
	}
	return &c, nil
}
