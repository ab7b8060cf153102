package tags

import (
	"cmp"
	"fmt"
	"slices"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/dlq"
	"feeder/internal/source"
	"feeder/internal/spec"
)

const sampleSize = 32

// Documents returns what a checked chunk is to write.
func (c *Chunk) Documents() []docstore.Document {
	docs := make([]docstore.Document, len(c.Entries))
	for i, entry := range c.Entries {
		docs[i] = entry.Document
	}
	return docs
}

// NoteWritten corrects the chunk by what the index made of its Documents, and keeps a sample in their place.
func (c *Chunk) NoteWritten(result docstore.Written) {
	refused := map[int]bool{}
	takeBack := func(i int) {
		refused[i] = true
		at := &c.Scan.Progress
		tally := map[Effect]*int64{Create: &at.Created, Change: &at.Changed, Delete: &at.Deleted}
		if counter, changes := tally[c.Entries[i].Effect]; changes {
			*counter--
			c.Counts.Written--
		} else {
			c.Counts.Unchanged--
		}
	}
	for _, i := range result.Superseded {
		takeBack(i)
		c.Counts.Superseded++
	}
	for _, rejection := range result.Rejected {
		takeBack(rejection.Index)
		c.Counts.DeadLettered++
		c.Letters = append(c.Letters, rejected(c.Entries[rejection.Index].Document, rejection.Reason, c.Scan))
	}
	c.Applied = result.Applied
	for i, step := 0, len(c.Entries)/sampleSize+1; i < len(c.Entries); i += step {
		if !refused[i] {
			c.Sample = append(c.Sample, c.Entries[i].Document)
		}
	}
	c.Entries = nil
	c.Scan.Target.Columns = slices.DeleteFunc(slices.Clone(c.Columns), unknown)
}

func rejected(doc docstore.Document, reason string, scan Scan) dlq.Letter {
	return dlq.Letter{ID: letterID(doc.Key), At: doc.At, Scan: scan.ID, DeadLetter: dlq.DeadLetter{
		Key: doc.Key, Place: fmt.Sprintf("%s key %q", scan.Progress.Head.Name, doc.Key),
		Reason: "the index refused it: " + reason,
		Record: fmt.Sprintf("%.*s", source.MaxExcerpt, doc.Body),
	}}
}

// LetterIDs returns the IDs of the dead letters that the chunk has, and of those that its entries may replace.
func (c *Chunk) LetterIDs() []string {
	ids := make([]string, 0, len(c.Letters)+len(c.Entries))
	for _, letter := range c.Letters {
		ids = append(ids, letter.ID)
	}
	for _, entry := range c.Entries {
		ids = append(ids, letterID(entry.Document.Key))
	}
	return ids
}

// FileLetters returns the chunk's letters to store, with as many new ones as there is room for.
// A letter that was dropped stays so. With held, new ones do not count as known.
func (c *Chunk) FileLetters(known dlq.Letters, room int64, held bool) []dlq.Letter {
	var put []dlq.Letter
	for _, letter := range c.Letters {
		old, same := recognise(letter, known)
		letter.Dropped, letter.Held = same && old.Dropped, held && (!same || old.Held)
		if old.ID == "" {
			room--
		}
		if old.ID != "" || room >= 0 {
			put = append(put, letter)
		} else {
			c.Scan.block(letter, " (raise keep.dead_letters to list them all)")
		}
	}
	return put
}

func (scan *Scan) block(letter dlq.Letter, hint string) {
	if !letter.Future {
		scan.Progress.Blocking++
		scan.Progress.Blocker = cmp.Or(scan.Progress.Blocker, letter.String()+hint)
	}
}

// CountBlocking adds the letters that a finished scan met, and that no later row of it has mended.
func (scan *Scan) CountBlocking(known dlq.Letters) {
	for _, letter := range known.Listed() {
		if letter.Scan == scan.ID {
			scan.block(letter, "")
		}
	}
}

// Gone returns the IDs of the letters whose rows a finished scan would have met, and did not.
// Absence from change folders says nothing, as old ones are deleted.
func (scan *Scan) Gone(p spec.Pipeline, known dlq.Letters) []string {
	if scan.DeletesOnly {
		return nil
	}
	var gone []string
	for id, letter := range known {
		inWindow := scan.Lower.IsZero() || letter.Held || letter.At.Comparable(scan.Lower) && !letter.At.Before(scan.Lower)
		if inWindow && letter.Scan != scan.ID && (letter.Held || !p.Source.Incremental) {
			gone = append(gone, id)
		}
	}
	return gone
}

func unknown(column record.Column) bool { return column.Type.Elem() == record.Unknown }
