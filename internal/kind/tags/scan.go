package tags

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Scan is one pass over a window, and how far it has come.
type Scan struct {
	ID string `json:"id"`
	// By is the run that began it.
	By string `json:"by"`
	Reading
	Target Target `json:"target"`
	// Interim says that it keeps the live index current ahead of a rebuild. With DeletesOnly it writes nothing else, and moves no cursor.
	Interim     bool `json:"interim,omitempty"`
	DeletesOnly bool `json:"deletes_only,omitempty"`
	// Plain is what the state's Plain becomes once it has built an index.
	Plain bool `json:"plain,omitempty"`
	// Partition names the one that it is to take, if its run asked for one.
	Partition string `json:"partition,omitempty"`
	// Lower is the inclusive lower bound, or none for a full scan.
	Lower source.Mark `json:"lower,omitzero"`
	// Before is how many documents readers saw when it began.
	Before int64  `json:"before"`
	Refill Refill `json:"refill,omitzero"`
	// Waived are the checks that an operator has approved for the rest of the scan.
	Waived []string `json:"waived,omitempty"`

	Progress Progress `json:"progress,omitzero"`
}

// Target is the index that a scan writes to.
type Target struct {
	Index   string        `json:"index"`
	UUID    string        `json:"uuid"`
	Columns record.Schema `json:"columns,omitempty"`
	// Highest is the index's highest sequence number when the scan was last opened.
	Highest int64 `json:"highest,omitempty"`
	// Building says that readers do not see it yet. Replaces is then the index that they do see, if any.
	Building bool   `json:"building,omitempty"`
	Replaces string `json:"replaces,omitempty"`
	// SameKey says that the index which it replaces is known to have the pipeline's key.
	SameKey bool `json:"same_key,omitempty"`
}

// Progress is how far a scan has come.
type Progress struct {
	// Started is when Head was taken.
	Started  time.Time   `json:"started,omitzero"`
	Head     source.Head `json:"head,omitzero"`
	After    []byte      `json:"after,omitempty"`
	Removals Removals    `json:"removals,omitzero"`
	// Again says that a rebuild is in its second reading.
	Again bool `json:"again,omitempty"`
	// Newest is the newest cursor value seen that is not later than Started.
	Newest source.Mark `json:"newest,omitzero"`

	// Valid counts good rows in the window. Created, Changed and Deleted count documents.
	Valid   int64 `json:"valid,omitempty"`
	Created int64 `json:"created,omitempty"`
	Changed int64 `json:"changed,omitempty"`
	Deleted int64 `json:"deleted,omitempty"`
	// Blocking counts dead letters that on_invalid may stop the cursor for, and Blocker describes one.
	// Until the scan's end, it has only those that there was no room to store.
	Blocking int64        `json:"blocking,omitempty"`
	Blocker  string       `json:"blocker,omitempty"`
	Late     receipt.Late `json:"late,omitzero"`
}

// Request is what a run asks for beyond the ordinary window.
type Request struct {
	// From reaches back to an earlier value, and Full to the start.
	From source.Mark `json:"from,omitzero"`
	Full bool        `json:"full,omitempty"`
	// Rebuild fills a new index, and then puts it in the live one's place.
	Rebuild bool `json:"rebuild,omitempty"`
}

// Live is the index that readers see. It is zero if there is none.
type Live struct {
	docstore.Index
	Stats docstore.Stats
}

// Resumable returns the index of the scan under way, if this run can go on from that scan's place.
// A held scan starts over instead, as that is the only way to see whether the source is mended.
func (s *State) Resumable(p spec.Pipeline, req Request, address string, indices []docstore.Index, live Live) (docstore.Index, bool) {
	scan := s.Scan
	if scan == nil || s.Held != nil || !scan.sameAs(p, address) {
		return docstore.Index{}, false
	}
	i := slices.IndexFunc(indices, func(index docstore.Index) bool {
		return index.UUID == scan.Target.UUID && (index.Shape == Shape(p) || scan.DeletesOnly)
	})
	if i < 0 {
		return docstore.Index{}, false
	}
	begun := !scan.Progress.Started.IsZero()
	if scan.Target.Building {
		return indices[i], begun || indices[i].Live
	}
	return indices[i], begun && indices[i].Live && !req.Rebuild && !s.Wiped(live.Stats)
}

// Widen returns req with what the unfinished scan was to do, for a scan that takes its place.
func (s *State) Widen(req Request) Request {
	req.Rebuild = req.Rebuild || s.Rebuild
	if old := s.Scan; old != nil {
		req.Rebuild, req.Full = req.Rebuild || old.Target.Building || old.Interim, req.Full || old.Lower.IsZero()
		if req.From.IsZero() || old.Lower.Before(req.From) {
			req.From = old.Lower
		}
	}
	return req
}

// Wiped reports whether the live index has lost writes that were confirmed in it. While
// Feeder's own deletions may be part-way, the number of documents tells only if it is zero.
func (s *State) Wiped(stats docstore.Stats) bool {
	settled := !s.Writing && !s.Dirty && !s.Repairing && s.Spent.Deleted == 0
	return stats.ProbeSeq < s.Seq || stats.Documents < s.Documents && (settled || stats.Documents == 0)
}

// Reached returns the time that the live index's newest data covers, even if only a part of that data is written.
func (s *State) Reached() time.Time {
	if partWritten := s.Scan != nil && s.Spent != (Spent{}); partWritten && s.Scan.Progress.Head.Covers.After(s.Covers) {
		return s.Scan.Progress.Head.Covers
	}
	return s.Covers
}

// NeedsIndex reports whether a run has to build a new index.
func NeedsIndex(p spec.Pipeline, req Request, live Live) bool {
	return req.Rebuild || !live.Live || live.Shape != Shape(p)
}

// NewScan returns the scan that a run is to make of target. If the cursor is not
// true of that index, it is forgotten, and the warning says why.
func (s *State) NewScan(
	p spec.Pipeline, req Request, address string, target docstore.Index, live Live,
) (_ Scan, warning string, err error) {
	scan := Scan{Reading: Reading{Settings: Settings(p), Address: address}, Before: live.Stats.Documents, Refill: s.noteLoss(live)}
	scan.Aim(target, live)
	if !target.Live {
		scan.Target.SameKey = live.Live && s.sameKey(p, live)
		if s.Index != "" && !live.Live {
			warning = "the index is gone or was replaced, so a new one is built"
		}
		return scan, warning, nil
	}
	for name, declared := range p.Columns {
		if i := target.Columns.Index(name); i >= 0 && target.Columns[i].Type != declared {
			return scan, "", fault.Config.Errorf("%s is declared %s, and the index has it as %s (see: feeder run %s --rebuild)",
				name, declared, target.Columns[i].Type, p.Name)
		}
	}
	switch {
	case s.Index == "":
		warning = "the cursor was lost"
	case s.Index != target.UUID || s.Wiped(live.Stats):
		warning = "the index was replaced, restored or wiped"
	case !s.sameAs(p, address):
		warning, s.Outdated = "the pipeline's source or columns have changed", live.Stats.HighestSeq
	}
	if warning != "" {
		s.ResetCursor()
		s.Index, s.Reading, s.Seq, s.Documents, s.Covers = target.UUID, scan.Reading, 0, 0, time.Time{}
		s.Key = p.Key
		warning += ", so everything is read again"
	}
	s.countOn(&scan)
	if req.Full {
		return scan, warning, nil
	}
	if scan.Lower, err = s.Lower(p.Sync.Cursor); err != nil || req.From.IsZero() || scan.Lower.IsZero() {
		return scan, warning, err
	}
	if !req.From.Comparable(scan.Lower) {
		return scan, "", fault.Config.Errorf("the cursor is %s, and --from %s is not of its type", s.Cursor, req.From)
	}
	if req.From.Before(scan.Lower) {
		scan.Lower = req.From
	}
	return scan, warning, nil
}

// countOn starts a scan's counts from what an unfinished one has spent.
func (s *State) countOn(scan *Scan) {
	if s.Spent != (Spent{}) && !s.Spent.Approved {
		scan.Before, scan.Progress.Changed, scan.Progress.Deleted = s.Spent.Before, s.Spent.Changed, s.Spent.Deleted
	}
}

// Aim points the scan at its index, as the indices are now.
func (scan *Scan) Aim(target docstore.Index, live Live) {
	t := &scan.Target
	t.Index, t.UUID, t.Columns, t.Highest = target.ID, target.UUID, target.Columns, live.Stats.HighestSeq
	// A rebuild that failed after it moved the alias now replaces only itself, since the old index is dropped.
	if !target.Live || t.Building {
		t.Building, t.Replaces = true, live.ID
	}
}

// Follows fails unless chunk is the next of the scan under way. Anything else is from an attempt that was given up.
func (s *State) Follows(chunk *Chunk) error {
	if s.Scan == nil || s.Scan.ID != chunk.Scan.ID || s.Advanced != chunk.Follows {
		return fault.Superseded.Errorf("the scan has moved on since this chunk was read; start a new run")
	}
	return nil
}

// Advance notes that a chunk is written and confirmed. After the last, it moves the cursor.
func (s *State) Advance(p spec.Pipeline, chunk *Chunk, now time.Time) error {
	if s.Advanced == chunk.ID {
		return nil
	}
	if err := s.Follows(chunk); err != nil {
		return err
	}
	scan := chunk.Scan
	scan.Waived = s.Scan.Waived
	s.Scan, s.Advanced, s.Writing, s.Held = &scan, chunk.ID, false, nil
	if !scan.Target.Building || chunk.Last {
		s.Seq = chunk.Seq
	}
	s.Spent = Spent{}
	if !chunk.Last {
		if !scan.Target.Building {
			s.Spent = Spent{Before: scan.Before, Changed: scan.Progress.Changed, Deleted: scan.Progress.Deleted, Approved: len(scan.Waived) > 0}
		}
		return nil
	}

	done := scan.Progress
	if scan.Target.Building {
		s.ResetCursor()
		s.Covers, s.Plain = time.Time{}, scan.Plain
	}
	s.Scan, s.Rebuild = nil, scan.Interim
	if scan.DeletesOnly {
		return nil
	}
	s.Dirty, s.Index, s.Reading, s.Key = false, scan.Target.UUID, scan.Reading, p.Key
	s.Lost = 0
	s.noteChanges(done, now)
	if scan.Blocked(p) != "" {
		return nil
	}
	// The cursor follows the data: it passes neither what the source has shown nor what it vouches for.
	reached := done.Newest
	if done.Head.Bounded {
		reached = done.Head.Upper
	}
	watermark := done.Head.Watermark.Like(reached.Later(s.Cursor))
	if watermark.Before(reached) {
		reached = watermark
	}
	// A time shows whether its row changed during the scan. An integer from an API does not, and may be above one that was missed.
	_, isNumber := reached.Number()
	s.Unsettled = isNumber && p.Source.Can().Edits == spec.EditsHideRows && !watermark.Comparable(reached)
	s.Earlier = source.Mark{}
	if s.Unsettled {
		s.Earlier = s.Cursor
	}
	s.Cursor, s.Failures = s.Cursor.Later(reached), Failures{}
	s.Typed = s.Cursor
	if done.Head.Blocked == "" {
		s.Scanned = done.Started
	}

	vouched, _ := watermark.Time()
	shown, _ := s.Cursor.Time()
	if vouched.After(done.Started) {
		vouched = done.Started
	}
	if covers := cmp.Or(vouched, done.Head.Covers, shown); covers.After(s.Covers) {
		s.Covers = covers.UTC()
	}
	return nil
}

func (s *State) noteChanges(done Progress, now time.Time) {
	s.QuietRuns++
	if done.Created+done.Changed+done.Deleted > 0 {
		s.LastChange, s.QuietRuns = now, 0
	}
	s.LastChange = cmp.Or(s.LastChange, now)
	if done.Late.Rows > 0 && (done.Late.Share >= s.Late.Share || now.Sub(s.LateAt) >= lateAlertFor) {
		s.Late, s.LateAt = done.Late, now
	}
}

// Blocked returns why the cursor may not pass a finished scan, or "".
func (scan *Scan) Blocked(p spec.Pipeline) string {
	if !p.Sync.BlockOnInvalid || scan.Progress.Blocking == 0 {
		return ""
	}
	return fmt.Sprintf("the good rows are written, but on_invalid: block keeps the cursor for %d bad ones, as in %s; "+
		"mend them, or let them go with: feeder dlq drop %s",
		scan.Progress.Blocking, scan.Progress.Blocker, p.Name)
}

// Has reports whether the index's mapping needs nothing for a column.
func (t Target) Has(column record.Column) bool {
	return unknown(column) || t.Columns.Index(column.Name) >= 0
}
