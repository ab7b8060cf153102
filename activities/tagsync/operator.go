package tagsync

import (
	"cmp"
	"context"
	"fmt"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/tags"
)

// ChosenHold is what an operator's request means, fixed before anything is done to it.
type ChosenHold struct {
	ID string `json:"id"`
	// Repair says that it is a repair, and not a chunk of a sync.
	Repair bool `json:"repair,omitempty"`
}

// findHold returns the hold with the given id or, if that is empty, a held chunk before a held repair.
func findHold(a *step.Attempt, state *tags.State, id string) (*tags.Hold, error) {
	for _, hold := range []*tags.Hold{state.Held, state.HeldRepair} {
		if hold != nil && (id == "" || id == hold.ID) {
			return hold, nil
		}
	}
	if other := cmp.Or(state.Held, state.HeldRepair); other != nil {
		return nil, fault.Refused.Errorf("what is held is %s, not %s (see: feeder status %s)", other.ID, id, a.Pipeline.Name)
	}
	return nil, fault.Refused.Errorf("nothing is held (see: feeder status %s)", a.Pipeline.Name)
}

func chooseHold(ctx context.Context, a *step.Attempt, id string) (ChosenHold, error) {
	state, err := tags.Load(ctx, a.Ledger)
	if err != nil {
		return ChosenHold{}, err
	}
	hold, err := findHold(a, &state, id)
	if err != nil {
		return ChosenHold{}, err
	}
	return ChosenHold{ID: hold.ID, Repair: hold == state.HeldRepair}, nil
}

// releaseHold waives a held chunk's failed checks for the rest of its scan, and returns the chunk's id.
func releaseHold(ctx context.Context, a *step.Attempt, id string) (chunk string, err error) {
	_, err = tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		hold, err := findHold(a, state, id)
		if err != nil {
			return err
		}
		state.Scan.Waived = append(state.Scan.Waived, hold.Failed.Names()...)
		chunk, state.Writing = hold.Spool, true
		return nil
	})
	return chunk, err
}

// dropHold leaves the cursor alone, so the next run reads the same rows and judges them anew.
// It gives up the scan, and with it the rebuild or backfill that the scan was for.
func dropHold(ctx context.Context, a *step.Attempt, id string) (step.None, error) {
	_, err := tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
		if state.HeldRepair != nil && state.HeldRepair.ID == id {
			state.HeldRepair = nil
		}
		if state.Held != nil && state.Held.ID == id {
			state.Held, state.Scan = nil, nil
		}
		return nil
	})
	return step.None{}, err
}

// Held describes what waits for approval, if anything does, and names what is spooled for it.
func Held(ctx context.Context, a *step.Attempt) (description string, spooled []string, err error) {
	state, err := tags.Load(ctx, a.Ledger)
	if hold := cmp.Or(state.Held, state.HeldRepair); hold != nil {
		description = fmt.Sprintf("%s is held: %s", hold.ID, hold.Failed)
	}
	return description, state.Spooled(), err
}
