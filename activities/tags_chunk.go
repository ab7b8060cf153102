package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/source"
)

// FetchedChunk names a spooled chunk.
type FetchedChunk struct {
	ID      string    `json:"id"`
	Input   string    `json:"input"`
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Restart says that there is no chunk: since an earlier run left the scan, its file was replaced or its page token expired.
	Restart bool `json:"restart,omitempty"`
	// Warnings are the source's, with a scan's first chunk.
	Warnings []string `json:"warnings,omitempty"`
}

// fetchChunk reads the scan's next chunk into the spool. It never calls the target.
func (s *session) fetchChunk(ctx context.Context, _ None) (FetchedChunk, error) {
	state, err := tags.Load(ctx, s.ledger)
	if err != nil {
		return FetchedChunk{}, err
	}
	if state.Scan == nil {
		return FetchedChunk{}, fault.Superseded.Errorf("the scan was given up; start a new run")
	}
	feed, err := intake.Feed(s.env.Config, s.pipeline)
	if err != nil {
		return FetchedChunk{}, err
	}
	seq, err := s.ledger.Sequence(ctx, state.Scan.Target.Highest)
	if err != nil {
		return FetchedChunk{}, err
	}
	chunk, err := s.readChunk(ctx, feed, s.ledger.Spool(), &state)
	if inherited := state.Scan.By != s.run.ID; inherited && fault.KindOf(err) == fault.BadInput {
		return FetchedChunk{Restart: true}, nil
	}
	if err != nil {
		return FetchedChunk{}, err
	}
	chunk.Seq = seq
	head := chunk.Scan.Progress.Head
	fetched := FetchedChunk{ID: chunk.ID, Input: head.Name, ReadyAt: head.ReadyAt}
	if state.Scan.Progress.Started.IsZero() {
		fetched.Warnings = head.Warnings
	}
	return fetched, chunk.Save(ctx, s.ledger.Spool(), tags.Fetched)
}

// readChunk returns the next chunk of the state's scan. The spool has the scan's removals.
func (s *session) readChunk(ctx context.Context, feed source.Feed, spool tags.Spool, state *tags.State) (*tags.Chunk, error) {
	chunk := &tags.Chunk{ID: catalog.NewID(time.Now()), Follows: state.Advanced, Scan: *state.Scan}
	scan := &chunk.Scan
	err := s.takeHead(ctx, feed, state, scan)
	switch {
	case scan.Interim && errors.Is(err, errOlder):
		// Going back is what the rebuild is for. The live index has nothing to take from such input.
		chunk.Last, chunk.Columns, scan.DeletesOnly = true, scan.Target.Columns, true
		return chunk, nil
	case err != nil:
		return nil, err
	case scan.Progress.Again:
		return chunk, chunk.FillAgain(ctx, s.pipeline, feed, s.reportPlace)
	case scan.Progress.Removals.Due:
		return chunk, chunk.FillRemovals(ctx, s.pipeline, feed, spool, s.reportPlace)
	}
	return chunk, chunk.Fill(ctx, s.pipeline, feed, s.reportPlace)
}

func (s *session) reportPlace(place string, rows int64) {
	s.report(receipt.Progress{Doing: place, Rows: rows})
}

var errOlder = errors.New("is older than the index")

// takeHead fixes a scan's upper bound, unless it has one.
func (s *session) takeHead(ctx context.Context, feed source.Feed, state *tags.State, scan *tags.Scan) (err error) {
	at := &scan.Progress
	if !at.Started.IsZero() {
		return nil
	}
	s.report(receipt.Progress{Doing: "asking the source how far it reaches"})
	at.Started = time.Now().UTC()
	req := source.HeadRequest{Now: at.Started, Lower: scan.Lower, Since: state.Scanned, Partition: scan.Partition, Cursor: state.Cursor}
	if at.Head, err = feed.Head(ctx, req); err != nil {
		return err
	}
	s.report(receipt.Progress{Doing: "starting to read " + at.Head.Name})
	if s.pipeline.Source.Incremental || at.Head.Covers.IsZero() {
		return nil
	}
	// A whole snapshot without a cursor has only its partition to tell old from new.
	if at.Head.Covers.Before(state.Covers) && !scan.Target.Building {
		return fault.Refused.Errorf("%s %w, which covers until %s (see: feeder run %s --rebuild)",
			at.Head.Name, errOlder, state.Covers.Format(time.RFC3339), s.pipeline.Name)
	}
	return nil
}

// CheckedChunk is what the checks found. If any failed, Hold names what is held.
type CheckedChunk struct {
	Findings checks.Findings `json:"findings"`
	Hold     string          `json:"hold,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

// validateChunk compares a chunk with the index, checks it, and spools what is to be written.
func (s *session) validateChunk(ctx context.Context, id string) (CheckedChunk, error) {
	chunk, err := tags.LoadChunk(ctx, s.ledger.Spool(), id, tags.Fetched)
	if err != nil {
		return CheckedChunk{}, err
	}
	state, err := tags.Load(ctx, s.ledger)
	if err != nil {
		return CheckedChunk{}, err
	}
	around, err := s.checkChunk(ctx, s.ledger.Spool(), &state, chunk)
	if err != nil {
		return CheckedChunk{}, err
	}
	if err := chunk.Save(ctx, s.ledger.Spool(), tags.Checked); err != nil {
		return CheckedChunk{}, err
	}
	checked := CheckedChunk{Findings: chunk.Findings}
	if first := state.Scan.Progress.Started.IsZero(); first && chunk.Scan.Target.Building {
		checked.Warnings = chunk.Hollow(s.pipeline)
	}
	var hold *tags.Hold
	if failed := chunk.Findings.Failed(); len(failed) > 0 {
		hold = &tags.Hold{ID: chunk.Fingerprint(), Failed: failed, Since: time.Now().UTC(), Spool: id}
		checked.Hold = hold.ID
		letters := chunk.FileLetters(around.Known, s.pipeline.Keep.DeadLetters-around.Stored, true)
		if err := s.ledger.UpdateLetters(ctx, letters, nil); err != nil {
			return checked, err
		}
	}
	_, err = tags.Update(ctx, s.ledger, s.run.ID, func(state *tags.State) error {
		state.Held, state.Writing = hold, hold == nil && len(chunk.Entries) > 0
		return state.Follows(chunk)
	})
	return checked, err
}

// checkChunk writes only to the spool. A target with no index stands for one that a dry run would have created.
func (s *session) checkChunk(ctx context.Context, spool tags.Spool, state *tags.State, chunk *tags.Chunk) (around tags.Surroundings, err error) {
	target, keys := chunk.Scan.Target, chunk.Keys()
	stamps := make([]docstore.Stamp, len(keys))
	if target.Index != "" {
		if stamps, err = s.index.Stamps(ctx, target.Index, keys, s.reportRows("comparing")); err != nil {
			return around, err
		}
	}
	if chunk.Scan.Progress.Again {
		stamps = chunk.KeepMissed(stamps)
		keys = chunk.Keys()
	}
	chunk.Compare(s.pipeline, state, stamps)
	if stamps, err = s.index.Stamps(ctx, target.Index, chunk.LeftOutKeys(), s.reportRows("comparing what `where` leaves out")); err != nil {
		return around, err
	}
	if err := chunk.SpoolRemovals(ctx, spool, state, stamps); err != nil {
		return around, err
	}
	if around.Known, around.Stored, err = s.ledger.LettersAmong(ctx, chunk.LetterIDs()); err != nil {
		return around, err
	}
	live := target.Index
	if target.Building {
		live = target.Replaces
	}
	if around.Blanked, err = s.blanked(ctx, live, chunk.WhollyNull(), keys); err != nil {
		return around, err
	}
	if around.Collapsed, err = s.collapsedInChunk(ctx, live, chunk); err != nil {
		return around, err
	}
	if around.Respelt, err = s.respelt(ctx, live, chunk.NewKeys()); err != nil {
		return around, err
	}
	if around.Forgotten, err = s.forgotten(ctx, chunk); err != nil {
		return around, err
	}
	if target.Building && chunk.Last && target.Index != "" {
		stats, err := s.index.Stats(ctx, target.Index)
		if err != nil {
			return around, err
		}
		around.Built = stats.Documents
	} else {
		around.Built = state.Scan.Progress.Created
	}
	chunk.Check(s.pipeline, around)
	return around, nil
}

// blanked returns those of the columns that the index has values in, for some of the keys.
func (s *session) blanked(ctx context.Context, index string, columns, keys []string) ([]string, error) {
	const most = 1000
	if index == "" || len(keys) == 0 {
		return nil, nil
	}
	spread := make([]string, min(len(keys), most))
	for i := range spread {
		spread[i] = keys[i*len(keys)/len(spread)]
	}
	var blanked []string
	for _, column := range columns {
		filled, err := s.index.AnyFilled(ctx, index, column, spread)
		if err != nil {
			return nil, err
		}
		if filled {
			blanked = append(blanked, column)
		}
	}
	return blanked, nil
}

// writeChunk writes what was checked, and files the chunk's dead letters.
func (s *session) writeChunk(ctx context.Context, id string) (receipt.Counts, error) {
	chunk, err := tags.LoadChunk(ctx, s.ledger.Spool(), id, tags.Checked)
	if err != nil {
		return receipt.Counts{}, err
	}
	if err := s.writeEntries(ctx, chunk); err != nil {
		return receipt.Counts{}, err
	}
	if err := s.readAgainIfLacking(ctx, chunk); err != nil {
		return receipt.Counts{}, err
	}
	if err := s.carryDeletions(ctx, chunk); err != nil {
		return receipt.Counts{}, err
	}
	return chunk.Counts, chunk.Save(ctx, s.ledger.Spool(), tags.Written)
}

func (s *session) writeEntries(ctx context.Context, chunk *tags.Chunk) error {
	target := chunk.Scan.Target
	if added := slices.DeleteFunc(slices.Clone(chunk.Columns), target.Has); len(added) > 0 {
		if err := s.index.AddColumns(ctx, target.Index, added); err != nil {
			return err
		}
	}
	written, err := s.writeDocuments(ctx, target.Index, chunk.Seq, chunk.Documents())
	if err != nil {
		return err
	}
	chunk.NoteWritten(written)
	known, stored, err := s.ledger.LettersAmong(ctx, chunk.LetterIDs())
	if err != nil {
		return err
	}
	return s.ledger.UpdateLetters(ctx, chunk.FileLetters(known, s.pipeline.Keep.DeadLetters-stored, false), chunk.Resolved)
}

// confirmChunk proves by searching that the chunk is there. After a new index's last, it moves the alias.
func (s *session) confirmChunk(ctx context.Context, id string) (None, error) {
	chunk, err := tags.LoadChunk(ctx, s.ledger.Spool(), id, tags.Written)
	if err != nil {
		return None{}, err
	}
	target := chunk.Scan.Target
	if err := s.index.Confirm(ctx, target.Index, chunk.Seq, chunk.Applied, chunk.Sample); err != nil || !target.Building || !chunk.Last {
		return None{}, err
	}
	s.report(receipt.Progress{Doing: "moving the alias"})
	if err := s.index.Switch(ctx, target.Replaces, target.Index); err != nil {
		return None{}, err
	}
	return None{}, s.index.Confirm(ctx, target.Index, chunk.Seq, chunk.Applied, chunk.Sample)
}
