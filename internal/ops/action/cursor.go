package action

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/ops/engine"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// Cursor is the cursor of a tags pipeline.
type Cursor struct {
	site     Site
	pipeline spec.Pipeline
	ledger   *ledger.Ledger
}

// Cursor refuses a pipeline that has none.
func (s Site) Cursor(ctx context.Context, p spec.Pipeline) (Cursor, error) {
	if p.Kind != spec.Tags {
		return Cursor{}, fault.Config.Errorf("a %s pipeline has no cursor", p.Kind)
	}
	l, err := s.Stores.Ledger(ctx, p.Name)
	return Cursor{site: s, pipeline: p, ledger: l}, err
}

// Read returns where the cursor stands.
func (c Cursor) Read(ctx context.Context) (status.Cursor, error) {
	state, err := tags.Load(ctx, c.ledger)
	return engine.CursorOf(c.pipeline, state), err
}

// Reset makes the next run read everything.
func (c Cursor) Reset(ctx context.Context, who receipt.Operator) (status.Cursor, error) {
	return c.move(ctx, who, receipt.ResetCursor, func(state *tags.State) error {
		state.ResetCursor()
		return nil
	})
}

// Set moves the cursor to a time or an integer. With skip, the overlap does not reach behind that.
func (c Cursor) Set(ctx context.Context, who receipt.Operator, value string, skip bool) (status.Cursor, error) {
	var to source.Mark
	if err := to.UnmarshalText([]byte(value)); err != nil || to.IsZero() {
		return status.Cursor{}, fault.Config.Errorf("%q is neither a time, such as 2026-03-01T10:00:00Z, nor an integer", value)
	}
	p, err := c.site.Config.Pipeline(c.pipeline.Name)
	if err != nil {
		return status.Cursor{}, err
	}
	store, err := c.site.Stores.Index(ctx, p.Target)
	if err != nil {
		return status.Cursor{}, err
	}
	return c.move(ctx, who, receipt.SetCursor, func(state *tags.State) error {
		indices, err := store.Indices(ctx)
		if err != nil {
			return err
		}
		index := docstore.LiveIn(indices)
		if !index.Live {
			return fmt.Errorf("%w, and a first run reads everything (see: feeder run %s)", docstore.ErrNothingLive, p.Name)
		}
		return state.SetCursor(p, index.UUID, to, skip, time.Now().UTC())
	})
}

type stateEdit func(*tags.State) error

// move changes the sync's state between runs, and refuses during one.
func (c Cursor) move(ctx context.Context, who receipt.Operator, action receipt.Action, edit stateEdit) (status.Cursor, error) {
	var state tags.State
	err := c.site.change(ctx, who, c.pipeline.Name, action, func() (change string, _ error) {
		holder := "cursor-" + rand.Text()
		token, heldBy, err := c.ledger.Acquire(ctx, holder, 0, time.Minute)
		if err != nil {
			return "", err
		}
		if token == 0 {
			return "", fmt.Errorf("run %s is working on the pipeline; try again when it has ended", heldBy)
		}
		var before source.Mark
		state, err = tags.Update(ctx, c.ledger, holder, func(state *tags.State) error {
			before = state.Cursor
			return edit(state)
		})
		if err == nil {
			change = fmt.Sprintf("the cursor went from %s to %s", cmp.Or(before.String(), "none"), cmp.Or(state.Cursor.String(), "none"))
		}
		if err == nil && state.HeldRepair == nil {
			err = c.ledger.Clear(ctx, alerting.Held)
		}
		return change, errors.Join(err, c.ledger.Release(context.WithoutCancel(ctx), holder))
	})
	return engine.CursorOf(c.pipeline, state), err
}
