package tagsync

import (
	"context"
	"errors"
	"slices"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/source"
	"feeder/internal/spec"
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
func fetchChunk(ctx context.Context, a *step.Attempt, _ step.None) (FetchedChunk, error) {
	state, err := tags.Load(ctx, a.Ledger)
	if err != nil {
		return FetchedChunk{}, err
	}
	if state.Scan == nil {
		return FetchedChunk{}, fault.Superseded.Errorf("the scan was given up; start a new run")
	}
	feed, err := intake.Feed(a.Env.Config, a.Pipeline)
	if err != nil {
		return FetchedChunk{}, err
	}
	seq, err := a.Ledger.Sequence(ctx, state.Scan.Target.Highest)
	if err != nil {
		return FetchedChunk{}, err
	}
	chunk, err := readChunk(ctx, a, feed, a.Ledger.Spool(), &state)
	if inherited := state.Scan.By != a.Run.ID; inherited && fault.KindOf(err) == fault.BadInput {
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
	return fetched, chunk.Save(ctx, a.Ledger.Spool(), tags.Fetched)
}

// readChunk returns the next chunk of the state's scan. The spool has the scan's removals.
func readChunk(ctx context.Context, a *step.Attempt, feed source.Feed, spool tags.Spool, state *tags.State) (*tags.Chunk, error) {
	chunk := &tags.Chunk{ID: catalog.NewID(time.Now()), Follows: state.Advanced, Scan: *state.Scan}
	scan := &chunk.Scan
	err := takeHead(ctx, a, feed, state, scan)
	switch {
	case scan.Interim && errors.Is(err, errOlder):
		// Going back is what the rebuild is for. The live index has nothing to take from such input.
		chunk.Last, chunk.Columns, scan.DeletesOnly = true, scan.Target.Columns, true
		return chunk, nil
	case err != nil:
		return nil, err
	case scan.Progress.Again:
		return chunk, chunk.FillAgain(ctx, inputOf(a, feed))
	case scan.Progress.Removals.Due:
		return chunk, chunk.FillRemovals(ctx, inputOf(a, feed), spool)
	}
	return chunk, chunk.Fill(ctx, inputOf(a, feed))
}

func inputOf(a *step.Attempt, feed source.Feed) tags.Input {
	progress := func(place string, rows int64) { a.Report(receipt.Progress{Doing: place, Rows: rows}) }
	return tags.Input{Pipeline: a.Pipeline, Feed: feed, CheckKey: a.Stores.Index.CheckKey, Progress: progress}
}

var errOlder = errors.New("is older than the index")

// takeHead fixes a scan's upper bound, unless it has one.
func takeHead(ctx context.Context, a *step.Attempt, feed source.Feed, state *tags.State, scan *tags.Scan) (err error) {
	at := &scan.Progress
	if !at.Started.IsZero() {
		return nil
	}
	a.Report(receipt.Progress{Doing: "asking the source how far it reaches"})
	at.Started = time.Now().UTC()
	req := source.HeadRequest{Now: at.Started, Lower: scan.Lower, Since: state.Scanned, Partition: scan.Partition, Cursor: state.Cursor}
	if at.Head, err = feed.Head(ctx, req); err != nil {
		return err
	}
	a.Report(receipt.Progress{Doing: "starting to read " + at.Head.Name})
	if a.Pipeline.Source.Incremental || at.Head.Covers.IsZero() {
		return nil
	}
	// A whole snapshot without a cursor has only its partition to tell old from new.
	if at.Head.Covers.Before(state.Covers) && !scan.Target.Building {
		return fault.Refused.Errorf("%s %w, which covers until %s (see: feeder run %s --rebuild)",
			at.Head.Name, errOlder, state.Covers.Format(time.RFC3339), a.Pipeline.Name)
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
func validateChunk(ctx context.Context, a *step.Attempt, id string) (CheckedChunk, error) {
	chunk, err := tags.LoadChunk(ctx, a.Ledger.Spool(), id, tags.Fetched)
	if err != nil {
		return CheckedChunk{}, err
	}
	state, err := tags.Load(ctx, a.Ledger)
	if err != nil {
		return CheckedChunk{}, err
	}
	around, err := checkChunk(ctx, a, a.Ledger.Spool(), &state, chunk)
	if err != nil {
		return CheckedChunk{}, err
	}
	if err := chunk.Save(ctx, a.Ledger.Spool(), tags.Checked); err != nil {
		return CheckedChunk{}, err
	}
	checked := CheckedChunk{Findings: chunk.Findings}
	if first := state.Scan.Progress.Started.IsZero(); first && chunk.Scan.Target.Building {
		checked.Warnings = chunk.Hollow(a.Pipeline)
	}
	var hold *tags.Hold
	if failed := chunk.Findings.Failed(); len(failed) > 0 {
		hold = &tags.Hold{ID: chunk.Fingerprint(), Failed: failed, Since: time.Now().UTC(), Spool: id}
		checked.Hold = hold.ID
		letters := chunk.FileLetters(around.Known, a.Pipeline.Keep.DeadLetters-around.Stored, true)
		if err := a.Ledger.UpdateLetters(ctx, letters, nil); err != nil {
			return checked, err
		}
	}
	_, err = tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		state.Held, state.Writing = hold, hold == nil && len(chunk.Entries) > 0
		return state.Follows(chunk)
	})
	return checked, err
}

// checkChunk writes only to the spool. A target with no index stands for one that a dry run would have created.
func checkChunk(ctx context.Context, a *step.Attempt, spool tags.Spool, state *tags.State, chunk *tags.Chunk) (tags.Surroundings, error) {
	var around tags.Surroundings
	var err error
	target, keys := chunk.Scan.Target, chunk.Keys()
	stamps := make([]docstore.Stamp, len(keys))
	if target.Index != "" {
		if stamps, err = a.Stores.Index.Stamps(ctx, target.Index, keys, a.ReportRows("comparing")); err != nil {
			return around, err
		}
	}
	if chunk.Scan.Progress.Again {
		stamps = chunk.KeepMissed(stamps)
		keys = chunk.Keys()
	}
	chunk.Compare(a.Pipeline, state, stamps)
	stamps, err = a.Stores.Index.Stamps(ctx, target.Index, chunk.LeftOutKeys(), a.ReportRows("comparing what `where` leaves out"))
	if err != nil {
		return around, err
	}
	if err := chunk.SpoolRemovals(ctx, spool, state, stamps); err != nil {
		return around, err
	}
	if around.Known, around.Stored, err = a.Ledger.LettersAmong(ctx, chunk.LetterIDs()); err != nil {
		return around, err
	}
	live := target.Index
	if target.Building {
		live = target.Replaces
	}
	if around.Blanked, err = blankedColumns(ctx, a, live, chunk.WhollyNull(), keys); err != nil {
		return around, err
	}
	if around.Collapsed, err = collapsedInChunk(ctx, a, live, chunk); err != nil {
		return around, err
	}
	if around.Respelt, err = respelt(ctx, a, live, chunk.NewKeys()); err != nil {
		return around, err
	}
	if around.Forgotten, err = forgotten(ctx, a, chunk); err != nil {
		return around, err
	}
	if target.Building && chunk.Last && target.Index != "" {
		stats, err := a.Stores.Index.Stats(ctx, target.Index)
		if err != nil {
			return around, err
		}
		around.Built = stats.Documents
	} else {
		around.Built = state.Scan.Progress.Created
	}
	chunk.Check(a.Pipeline, around)
	return around, nil
}

// blankedColumns returns those of the columns that the index has values in, for some of the keys.
func blankedColumns(ctx context.Context, a *step.Attempt, index string, columns, keys []string) ([]string, error) {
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
		filled, err := a.Stores.Index.AnyFilled(ctx, index, column, spread)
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
func writeChunk(ctx context.Context, a *step.Attempt, id string) (receipt.Counts, error) {
	chunk, err := tags.LoadChunk(ctx, a.Ledger.Spool(), id, tags.Checked)
	if err != nil {
		return receipt.Counts{}, err
	}
	if err := writeEntries(ctx, a, chunk); err != nil {
		return receipt.Counts{}, err
	}
	if err := completeRebuild(ctx, a, chunk); err != nil {
		return receipt.Counts{}, err
	}
	return chunk.Counts, chunk.Save(ctx, a.Ledger.Spool(), tags.Written)
}

func writeEntries(ctx context.Context, a *step.Attempt, chunk *tags.Chunk) error {
	target := chunk.Scan.Target
	if added := slices.DeleteFunc(slices.Clone(chunk.Columns), target.Has); len(added) > 0 {
		if err := a.Stores.Index.AddColumns(ctx, target.Index, added); err != nil {
			return err
		}
	}
	written, err := writeDocuments(ctx, a, target.Index, chunk.Seq, chunk.Documents())
	if err != nil {
		return err
	}
	chunk.NoteWritten(written)
	known, stored, err := a.Ledger.LettersAmong(ctx, chunk.LetterIDs())
	if err != nil {
		return err
	}
	return a.Ledger.UpdateLetters(ctx, chunk.FileLetters(known, a.Pipeline.Keep.DeadLetters-stored, false), chunk.Resolved)
}

// confirmChunk proves by searching that the chunk is there. After a new index's last, it moves the alias.
func confirmChunk(ctx context.Context, a *step.Attempt, id string) (step.None, error) {
	chunk, err := tags.LoadChunk(ctx, a.Ledger.Spool(), id, tags.Written)
	if err != nil {
		return step.None{}, err
	}
	target := chunk.Scan.Target
	err = a.Stores.Index.Confirm(ctx, target.Index, chunk.Seq, chunk.Applied, chunk.Sample)
	if err != nil || !target.Building || !chunk.Last {
		return step.None{}, err
	}
	a.Report(receipt.Progress{Doing: "moving the alias"})
	if err := a.Stores.Index.Switch(ctx, target.Replaces, target.Index); err != nil {
		return step.None{}, err
	}
	return step.None{}, a.Stores.Index.Confirm(ctx, target.Index, chunk.Seq, chunk.Applied, chunk.Sample)
}

// writeDocuments is the index's Write, by the pipeline's throttle if it has one.
func writeDocuments(ctx context.Context, a *step.Attempt, index string, seq int64, docs []docstore.Document) (docstore.Written, error) {
	var total docstore.Written
	p, limit, show := a.Pacer(), a.Pipeline.Throttle, a.ReportRows("writing")
	report := func(done int) {
		a.Tries.Reach(int64(done))
		show(done)
	}
	if p == nil {
		return a.Stores.Index.Write(ctx, index, seq, docs, report)
	}
	if err := limit.Fits(int64(len(docs)), a.Pipeline.BudgetFor(spec.StepWrite).Attempt, "budget.write.attempt"); err != nil {
		return total, err
	}
	for part := range slices.Chunk(docs, limit.Rows()) {
		err := p.Write(ctx, len(part), func(ctx context.Context) error {
			written, err := a.Stores.Index.Write(ctx, index, seq, part, func(done int) { report(total.Count() + done) })
			total.Append(written)
			return err
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}
