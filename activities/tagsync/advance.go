package tagsync

import (
	"context"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Advanced is where a sync stands after a chunk.
type Advanced struct {
	// Last says that the scan is complete. The rest is set only then.
	Last    bool        `json:"last,omitempty"`
	Cursor  source.Mark `json:"cursor,omitzero"`
	Covers  time.Time   `json:"covers,omitzero"`
	Rebuilt bool        `json:"rebuilt,omitempty"`
	// Interim says that a rebuild is to follow.
	Interim bool         `json:"interim,omitempty"`
	Late    receipt.Late `json:"late,omitzero"`
	Warning string       `json:"warning,omitempty"`
	// Shortfall says why the run must fail, though all that it could read is written.
	Shortfall     string     `json:"shortfall,omitempty"`
	ShortfallKind fault.Kind `json:"shortfall_kind,omitempty"`
}

// advance keeps the scan's place, and after its last chunk moves the cursor.
func advance(ctx context.Context, a *step.Attempt, id string) (Advanced, error) {
	chunk, err := tags.LoadChunk(ctx, a.Ledger.Spool(), id, tags.Written)
	if err != nil {
		return Advanced{}, err
	}
	var (
		stats docstore.Stats
		known dlq.Letters
	)
	if chunk.Last {
		if known, err = a.Ledger.Letters(ctx); err != nil {
			return Advanced{}, err
		}
		chunk.Scan.CountBlocking(known)
		if stats, err = a.Stores.Index.Stats(ctx, chunk.Scan.Target.Index); err != nil {
			return Advanced{}, err
		}
	}
	state, err := tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		if chunk.Last {
			state.Documents = stats.Documents
		}
		return state.Advance(a.Pipeline, chunk, time.Now().UTC())
	})
	if err != nil {
		return Advanced{}, err
	}
	if err := a.Ledger.Spool().Sweep(ctx, a.Run.ID, append(state.Spooled(), id)...); err != nil || !chunk.Last {
		return Advanced{}, err
	}
	scan := &chunk.Scan
	done := Advanced{Last: true, Cursor: state.Cursor, Covers: state.Covers, Rebuilt: scan.Target.Building, Interim: scan.Interim}
	done.Late, done.Warning = scan.Progress.Late, tags.LateWarning(scan.Progress.Late)
	if blocked := scan.Blocked(a.Pipeline); blocked != "" {
		done.Shortfall, done.ShortfallKind = blocked, fault.BadInput
	} else if waiting := scan.Progress.Head.Blocked; waiting != "" {
		done.Shortfall, done.ShortfallKind = "what was ready is written, but "+waiting, fault.NotReady
	}
	return done, a.Ledger.UpdateLetters(ctx, nil, scan.Gone(a.Pipeline, known))
}

// CountFailure moves a sync's breaker on, but only for a failure that the source or its rows caused.
// The fetch step never calls the target, so an outage of that cannot trip it.
func CountFailure(ctx context.Context, a *step.Attempt, end step.Ending) error {
	r := end.Receipt
	outage := r.ErrorKind == fault.Stuck
	bySource := r.ErrorKind == fault.BadInput || r.Step == string(spec.StepFetch) && (outage || r.ErrorKind == fault.Config)
	if r.Action != receipt.Run || !bySource || end.NoWorker {
		return nil
	}
	_, err := tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		if state.Failures.Run != a.Run.ID {
			state.Failures = tags.Failures{Count: state.Failures.Count + 1, Run: a.Run.ID, Error: r.Error, At: r.Times.End, Outage: outage}
		}
		return nil
	})
	if fault.KindOf(err) == fault.Superseded {
		return nil
	}
	return err
}
