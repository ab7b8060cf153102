package activities

import (
	"context"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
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
func (s *session) advance(ctx context.Context, id string) (Advanced, error) {
	chunk, err := tags.LoadChunk(ctx, s.ledger.Spool(), id, tags.Written)
	if err != nil {
		return Advanced{}, err
	}
	var (
		stats docstore.Stats
		known dlq.Letters
	)
	if chunk.Last {
		if known, err = s.ledger.Letters(ctx); err != nil {
			return Advanced{}, err
		}
		chunk.Scan.CountBlocking(known)
		if stats, err = s.index.Stats(ctx, chunk.Scan.Target.Index); err != nil {
			return Advanced{}, err
		}
	}
	state, err := tags.Update(ctx, s.ledger, s.run.ID, func(state *tags.State) error {
		if chunk.Last {
			state.Documents = stats.Documents
		}
		return state.Advance(s.pipeline, chunk, time.Now().UTC())
	})
	if err != nil {
		return Advanced{}, err
	}
	if err := s.ledger.Spool().Sweep(ctx, s.run.ID, append(state.Spooled(), id)...); err != nil || !chunk.Last {
		return Advanced{}, err
	}
	scan := &chunk.Scan
	done := Advanced{Last: true, Cursor: state.Cursor, Covers: state.Covers, Rebuilt: scan.Target.Building, Interim: scan.Interim, Late: scan.Progress.Late}
	done.Warning = tags.LateWarning(done.Late)
	if blocked := scan.Blocked(s.pipeline); blocked != "" {
		done.Shortfall, done.ShortfallKind = blocked, fault.BadInput
	} else if waiting := scan.Progress.Head.Blocked; waiting != "" {
		done.Shortfall, done.ShortfallKind = "what was ready is written, but "+waiting, fault.NotReady
	}
	return done, s.ledger.UpdateLetters(ctx, nil, scan.Gone(s.pipeline, known))
}
