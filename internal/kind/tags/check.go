package tags

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/run/dlq"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// fewInvalid is how many new dead letters a chunk may have under the default limit. One bad row
// in a small increment is far above 0.1%, and is not almost surely a broken source.
const fewInvalid = 10

// Compare gives each entry its effect, by the stamps of what the index holds for the chunk's keys.
func (c *Chunk) Compare(p spec.Pipeline, state *State, stamps []docstore.Stamp) {
	at := &c.Scan.Progress
	for i := range c.Entries {
		entry, stamp := &c.Entries[i], stamps[i]
		if doc := entry.Document; stamp.Seq > c.Scan.Target.Highest && !state.Dirty && conflict(p, doc, stamp) {
			c.duplicate(doc.Key)
		}
		stamp = state.onSameClock(stamp, entry.Document.At)
		switch entry.Effect = effect(entry.Document, stamp, state.Dirty); entry.Effect {
		case None, Touch:
			c.Counts.Unchanged++
			continue
		case Older:
			c.Counts.Superseded++
			continue
		case Create:
			at.Created++
		case Change:
			at.Changed++
		case Delete:
			at.Deleted++
		}
		c.Counts.Written++
		if !c.Scan.Target.Building {
			at.Late.Add(lateness(entry.Document.At, state.Cursor, p.Sync.Cursor))
		}
	}
}

// onSameClock drops a stamp's time if it would beat at, and may be from the clock of other settings.
func (s *State) onSameClock(stamp docstore.Stamp, at source.Mark) docstore.Stamp {
	if stamp.Seq <= s.Outdated && at.Before(stamp.At) {
		stamp.At = source.Mark{}
	}
	return stamp
}

func effect(doc docstore.Document, stamp docstore.Stamp, dirty bool) Effect {
	shown := stamp.Found && !stamp.Deleted
	switch {
	case doc.At.Before(stamp.At):
		return Older
	case !sameContent(doc, stamp.Hash, !shown):
	// The time is kept current, or a replayed change from between the two would win. A tombstone is
	// written even for a key that was never seen, and after an unconfirmed write all is written again.
	case dirty || !stamp.Found || doc.At != stamp.At:
		return Touch
	default:
		return None
	}
	switch {
	case doc.Deleted:
		return Delete
	case shown:
		return Change
	}
	return Create
}

// Tally counts the nulls in the documents that would be new or different.
type Tally struct {
	Documents int64
	Nulls     map[uint16]int64
}

// Count adds a document's empty columns.
func (t *Tally) Count(nulls []uint16) {
	t.Documents++
	if t.Nulls == nil {
		t.Nulls = map[uint16]int64{}
	}
	for _, column := range nulls {
		t.Nulls[column]++
	}
}

// Check measures each column's null rate. Blanked names those that the live index has values for, and these documents none.
func (t *Tally) Check(limits spec.Validate, columns record.Schema, blanked []string) checks.Findings {
	var findings checks.Findings
	for i, column := range columns {
		f := checks.Part("null_rate", t.Nulls[uint16(i)], t.Documents, nil, "")
		f.Column = column.Name
		if slices.Contains(blanked, column.Name) {
			f.Expected, f.Failed = "some values, as the index has", true
		}
		if limit, ok := limits.NullRate[column.Name]; ok {
			f = f.Limit(spec.ShareOf(t.Nulls[uint16(i)], t.Documents), &limit)
		}
		findings = append(findings, f)
	}
	return findings
}

// WhollyNull returns the columns that no live row of a full scan's chunk fills.
func (c *Chunk) WhollyNull() []string {
	var all Tally
	for _, entry := range c.Entries {
		if !entry.Document.Deleted {
			all.Count(entry.Nulls)
		}
	}
	if !c.Scan.Lower.IsZero() {
		return nil
	}
	return all.whollyNull(c.Columns)
}

func (t *Tally) whollyNull(columns record.Schema) []string {
	var names []string
	for i, column := range columns {
		if t.Documents > 0 && t.Nulls[uint16(i)] == t.Documents {
			names = append(names, column.Name)
		}
	}
	return names
}

// NewKeys returns the keys of the documents that a compared chunk would create.
func (c *Chunk) NewKeys() []string {
	var keys []string
	for _, entry := range c.Entries {
		if entry.Effect == Create {
			keys = append(keys, entry.Document.Key)
		}
	}
	return keys
}

// Hollow warns of columns that no row of a new index's first chunk fills. In JSON, a misspelt name reads as null.
func (c *Chunk) Hollow(p spec.Pipeline) []string {
	var warnings []string
	names := c.WhollyNull()
	dated := func(e Entry) bool { return !e.Document.At.IsZero() }
	if p.Sync.Cursor.Column != "" && len(c.Entries) > 0 && !slices.ContainsFunc(c.Entries, dated) {
		names = append(names, p.Sync.Cursor.Column)
	}
	for _, name := range names {
		warnings = append(warnings, fmt.Sprintf("%s is empty in the first %s; check its name", name, checks.Rows(int64(len(c.Entries)))))
	}
	return warnings
}

// Surroundings is what checking a chunk needs to know besides the chunk.
type Surroundings struct {
	// Known has the stored dead letters among the chunk's LetterIDs, and Stored counts all that there are.
	Known  dlq.Letters
	Stored int64
	// Blanked are those of WhollyNull that the live index has values for.
	Blanked []string
	// Collapsed are the checks that the chunk's Survey fails.
	Collapsed checks.Findings
	// Respelt is the check that the chunk's NewKeys fail.
	Respelt checks.Findings
	// Forgotten is the check that a rebuild from change folders lacks no live document.
	Forgotten checks.Findings
	// Built is how many documents a new index had before its last chunk.
	Built int64
}

// Check runs the checks on a compared chunk, and leaves in it only what is to be written.
func (c *Chunk) Check(p spec.Pipeline, around Surroundings) {
	var (
		changed Tally
		growth  int64
	)
	c.resolve(around.Known)
	for _, entry := range c.Entries {
		switch entry.Effect {
		case Create:
			growth++
			changed.Count(entry.Nulls)
		case Change:
			changed.Count(entry.Nulls)
		case Delete:
			growth--
		default:
		}
	}
	c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool { return e.Effect == None || e.Effect == Older })

	limits, scan, inWindow := p.Validate, &c.Scan, c.Counts.Read-c.Counts.Filtered
	if inWindow > 0 && !c.DeletesOnly {
		duplicates := checks.Part("duplicate_keys", c.Duplicates, inWindow, &limits.DuplicateKeys, c.DuplicateExample)
		c.Findings = checks.Findings{c.checkLetters(limits, around.Known, inWindow), duplicates}
		c.Findings = append(c.Findings, changed.Check(limits, c.Columns, around.Blanked)...)
	}
	if c.Last && scan.Lower.IsZero() && !scan.DeletesOnly {
		c.Findings = append(c.Findings, checks.MinRows(scan.Progress.Valid, limits.MinRows))
		c.Findings = append(c.Findings, scan.checkRefill(limits, around.Built+growth)...)
	}
	if !scan.Target.Building {
		c.Findings = append(c.Findings, Turnover(limits, scan.Before, scan.Progress.Changed, scan.Progress.Deleted)...)
	} else if c.Last && scan.Target.Replaces != "" {
		c.Findings = append(c.Findings, checks.Drop(scan.Before, around.Built+growth, limits.MaxDrop))
	}
	c.Findings = c.Findings.With(around.Collapsed).With(around.Respelt).With(around.Forgotten)
	waive(c.Findings, scan.Waived)
}

func waive(findings checks.Findings, approved []string) {
	for i, f := range findings {
		if f.Failed && slices.Contains(approved, f.Name()) {
			findings[i].Failed, findings[i].Waived, findings[i].Found = false, true, f.Found+" (approved)"
		}
	}
}

// resolve notes the known dead letters whose key now has a good row.
func (c *Chunk) resolve(known dlq.Letters) {
	if len(known) == 0 {
		return
	}
	for _, entry := range c.Entries {
		letter, ok := known[letterID(entry.Document.Key)]
		if ok && entry.Effect != Older && (letter.Future || !entry.Document.At.Before(letter.At)) {
			c.Resolved = append(c.Resolved, letter.ID)
		}
	}
}

// Turnover checks how many of an index's documents are changed and deleted.
func Turnover(limits spec.Validate, documents, changed, deleted int64) checks.Findings {
	return checks.Findings{
		checks.Part("max_changed", min(changed, documents), documents, limits.MaxChanged, ""),
		checks.Drop(documents, max(documents-deleted, 0), limits.MaxDrop),
	}
}

// checkLetters counts only new dead letters, as the overlap brings the known ones up again on every run.
func (c *Chunk) checkLetters(limits spec.Validate, known dlq.Letters, rows int64) checks.Finding {
	var (
		fresh   int64
		example string
	)
	for _, letter := range c.Letters {
		if old, same := recognise(letter, known); !same || old.Held {
			fresh++
			if example == "" {
				example = letter.String()
			}
		}
	}
	f := checks.Part("invalid_rows", fresh, rows, &limits.InvalidRows, example)
	if limits.DefaultInvalidRows() {
		f.Expected, f.Failed = fmt.Sprintf("%s or %s", f.Expected, checks.Rows(fewInvalid)), f.Failed && fresh > fewInvalid
	}
	return f
}

func recognise(letter dlq.Letter, known dlq.Letters) (dlq.Letter, bool) {
	old, ok := known[letter.ID]
	return old, ok && old.Record == letter.Record && old.Column == letter.Column
}

// Fingerprint is the same for chunks that would make the same changes.
func (c *Chunk) Fingerprint() string {
	var sum uint64
	for _, entry := range c.Entries {
		if entry.Effect != Touch {
			sum += xxh3.HashStringSeed(entry.Document.Key, xxh3.HashString(entry.Document.Hash))
		}
	}
	for _, letter := range c.Letters {
		sum += xxh3.HashString(letter.Record)
	}
	return "chunk-" + strconv.FormatUint(sum>>24, 36)
}
