package tags

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/gob"
	"iter"
	"os"

	"github.com/zeebo/xxh3"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/run/disksort"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
)

// maxDiffLetters bounds the dead letters that a comparison keeps in memory.
const maxDiffLetters = 10_000

// Diff compares a whole source with an index. It sorts the source on disk and walks the two side by side.
type Diff struct {
	Input
	State *State
	// Chunk gives the scan and the sequence number, and collects the counts and dead letters.
	Chunk Chunk
	Known dlq.Letters

	Found receipt.Differences
	// Changed has the first keys that are stale.
	Changed []string
	// Missing has the first keys that the index lacks. The caller sets Respelt, to the check that they fail, before Judge.
	Missing []string
	Respelt checks.Findings
	// Survey measures the source's rows. The caller sets Collapsed, to the checks that it fails, before Judge.
	Survey    checks.Survey
	Collapsed checks.Findings
	// documents counts those that readers see, and keyless the records whose key could not be read.
	documents, keyless int64
	// rewound counts the rows that differ from a document with a later time.
	rewound      int64
	changed, all Tally
	// standing has the IDs of the known dead letters whose rows are still bad.
	standing map[string]bool
	// deletions has the hash of each key to delete.
	deletions []uint64
	lower     source.Mark
	repairs   *os.File
	out       *gob.Encoder

	next  func() (docstore.Stamp, error, bool)
	stamp docstore.Stamp
	// row is the latest so far of the key in hand.
	row sorted
}

// sorted is a source's row as it goes through the sort.
type sorted struct {
	Entry
	// unreadable rows have only a key.
	unreadable bool
}

// Run compares the index with pulls readings of the feed. A key that any of them has counts as present.
// What would mend the index is kept in a temporary file until Close.
func (d *Diff) Run(ctx context.Context, index iter.Seq2[docstore.Stamp, error], pulls int) (err error) {
	if d.lower, err = d.State.Lower(d.Pipeline.Sync.Cursor); err != nil {
		return err
	}
	if d.repairs, err = os.CreateTemp("", "feeder-repairs-"); err != nil {
		return err
	}
	if err := os.Remove(d.repairs.Name()); err != nil { // so that no crash leaves it behind
		return err
	}
	buffered := bufio.NewWriter(d.repairs)
	d.out = gob.NewEncoder(buffered)
	next, stop := iter.Pull2(index)
	defer stop()
	d.next, d.standing = next, map[string]bool{}

	read := func(ctx context.Context, add func(disksort.Entry)) error {
		for range pulls {
			if err := d.read(ctx, add); err != nil {
				return err
			}
		}
		return nil
	}
	if err := disksort.Group(ctx, read, d.take); err != nil {
		return err
	}
	if err := d.settle(); err != nil {
		return err
	}
	if _, err := d.seek(func(string) bool { return true }); err != nil {
		return err
	}
	for id := range d.Known {
		if !d.standing[id] && !d.Pipeline.Source.Incremental {
			d.Chunk.Resolved = append(d.Chunk.Resolved, id)
		}
	}
	counts := &d.Chunk.Counts
	counts.Superseded = counts.Read - counts.Written - counts.Unchanged - counts.DeadLettered
	return buffered.Flush()
}

// Close removes the temporary file.
func (d *Diff) Close() {
	if d.repairs != nil {
		_ = d.repairs.Close()
	}
}

func (d *Diff) read(ctx context.Context, add func(disksort.Entry)) error {
	c := &d.Chunk
	c.Counts, c.Letters, d.keyless = receipt.Counts{}, nil, 0
	reader, err := NewReader(d.Input, &c.Scan)
	if err != nil {
		return err
	}
	query := reader.Query()
	query.Snapshot = true
	for page, err := range d.Feed.Scan(ctx, query) {
		if err != nil {
			return err
		}
		err := reader.Read(page, func(row Row) {
			c.Counts.Read++
			if row.Letter == nil {
				add(disksort.Entry{Key: row.Document.Key, Payload: pack(row)})
				return
			}
			c.Counts.DeadLettered++
			if len(c.Letters) < maxDiffLetters {
				c.Letters = append(c.Letters, *row.Letter)
			}
			if _, known := d.Known[row.Letter.ID]; known {
				d.standing[row.Letter.ID] = true
			}
			if row.Letter.Key != "" {
				add(disksort.Entry{Key: row.Letter.Key})
			} else if old, same := recognise(*row.Letter, d.Known); !same || !old.Dropped {
				d.keyless++
			}
		})
		if err != nil {
			return err
		}
		d.Progress("reading "+c.Scan.Progress.Head.Name, c.Counts.Read)
	}
	c.Columns, c.Scan.Progress.Newest = reader.Columns, reader.Newest
	return nil
}

// take receives the source's rows in the order of their keys.
func (d *Diff) take(e disksort.Entry) error {
	row, err := unpack(e)
	if err != nil {
		return err
	}
	if e.Key != d.row.Document.Key {
		if err := d.settle(); err != nil {
			return err
		}
	} else if !d.row.unreadable && (row.unreadable || row.Document.At.Before(d.row.Document.At)) {
		return nil
	}
	d.row = row
	return nil
}

// seek passes the index's documents while their keys come before, as those that the source lacks, and returns the one after.
func (d *Diff) seek(before func(key string) bool) (docstore.Stamp, error) {
	for {
		if !d.stamp.Found {
			stamp, err, more := d.next()
			if err != nil || !more {
				return docstore.Stamp{}, err
			}
			d.stamp = stamp
			if !stamp.Deleted {
				d.documents++
			}
			d.Progress("comparing", d.documents)
		}
		if !before(d.stamp.Key) {
			return d.stamp, nil
		}
		// Absence from change folders says nothing. The tombstone has no time, so it yields to the row's return.
		d.stamp.Found = false
		if !d.stamp.Deleted && !d.Pipeline.Source.Incremental && d.stamp.Seq < d.Chunk.Seq {
			d.Chunk.Counts.Read++ // the row's absence is accounted for like a row
			d.Chunk.Counts.Written++
			if err := d.differ(Entry{Document: docstore.Tombstone(d.stamp.Key, source.Mark{}), Effect: Delete}); err != nil {
				return docstore.Stamp{}, err
			}
		}
	}
}

// settle compares the row in hand with the index.
func (d *Diff) settle() error {
	entry, doc := d.row.Entry, d.row.Document
	if doc.Key == "" {
		return nil
	}
	stamp, err := d.seek(func(key string) bool { return key < doc.Key })
	if err != nil {
		return err
	}
	if stamp.Key == doc.Key {
		d.stamp.Found = false
	} else {
		stamp = docstore.Stamp{}
	}
	if d.row.unreadable {
		return nil
	}
	if !doc.Deleted {
		d.all.Count(entry.Nulls)
		d.Survey.Add(doc.Key, doc.Values(d.Chunk.Columns))
	}
	// A whole source is the truth even if a row's time has gone back, as when a joined child row is deleted.
	if !d.Pipeline.Source.Incremental {
		if doc.At.Before(stamp.At) && !sameContent(doc, stamp.Hash, stamp.Deleted) {
			d.rewound++
		}
		stamp.At = doc.At
	}
	entry.Effect = effect(doc, stamp, d.State.Repairing)
	old, same := recognise(rejected(doc, "", d.Chunk.Scan), d.Known)
	switch {
	case entry.Effect < Create || stamp.Seq > d.Chunk.Seq:
		d.Chunk.Counts.Unchanged++
		if d.State.Repairing && entry.Effect == Touch {
			return d.out.Encode(entry)
		}
		return nil
	case same && !old.Held:
		d.standing[old.ID] = true
		d.Chunk.Counts.DeadLettered++
		return nil
	}
	d.Chunk.Counts.Written++
	return d.differ(entry)
}

func (d *Diff) differ(entry Entry) error {
	doc := entry.Document
	switch entry.Effect {
	case Create:
		d.Found.Missing++
		d.Found.Note("missing", doc.Key)
		if len(d.Missing) < checks.MaxNewKeys {
			d.Missing = append(d.Missing, doc.Key)
		}
	case Change:
		d.Found.Stale++
		d.Found.Note("stale", doc.Key)
		if len(d.Changed) < 1000 {
			d.Changed = append(d.Changed, doc.Key)
		}
	default:
		d.Found.Extra++
		d.deletions = append(d.deletions, xxh3.HashString(doc.Key))
		d.Found.Note("extra", doc.Key)
	}
	if !doc.Deleted {
		d.changed.Count(entry.Nulls)
	}
	if doc.At.Before(d.lower) {
		d.Found.Late++
	} else if d.State.Cursor.Before(doc.At) {
		d.Found.Pending++
	}
	return d.out.Encode(entry)
}

// sortedSchema has a row's time, hash, deletion, body and nulls.
var sortedSchema = record.Schema{
	{Type: record.String}, {Type: record.String}, {Type: record.Bool}, {Type: record.String}, {Type: record.String},
}

func pack(row Row) []byte {
	var nulls []byte
	for _, column := range row.Nulls {
		nulls = binary.LittleEndian.AppendUint16(nulls, column)
	}
	doc, text := row.Document, record.StringValue
	values := []record.Value{text(doc.At.String()), text(doc.Hash), record.BoolValue(doc.Deleted), text(string(doc.Body)), text(string(nulls))}
	return record.AppendPacked(nil, values)
}

func unpack(e disksort.Entry) (sorted, error) {
	row := sorted{Entry: Entry{Document: docstore.Document{Key: e.Key}}, unreadable: len(e.Payload) == 0}
	if row.unreadable {
		return row, nil
	}
	values, err := record.Unpack(string(e.Payload), sortedSchema)
	if err != nil {
		return row, err
	}
	doc := &row.Document
	doc.Hash, doc.Deleted, doc.Body = values[1].Text(), values[2].Bool(), []byte(values[3].Text())
	for nulls := []byte(values[4].Text()); len(nulls) > 0; nulls = nulls[2:] {
		row.Nulls = append(row.Nulls, binary.LittleEndian.Uint16(nulls))
	}
	return row, doc.At.UnmarshalText([]byte(values[0].Text()))
}
