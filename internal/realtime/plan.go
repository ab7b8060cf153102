// Package realtime applies a features pipeline's events, from Kafka or from folders.
//
// What is written follows the catalog and not the config: every column that any kept
// version serves, so that a switch or a rollback finds its events there.
package realtime

import (
	"context"
	"errors"
	"slices"
	"time"

	"feeder/internal/catalog"
	"feeder/internal/features"
	"feeder/internal/ledger"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// ErrNoBaseline means that no version with real-time columns is live yet, so nothing says where events start.
var ErrNoBaseline = errors.New("no version with realtime columns is live")

// A plan is what the catalog asks of events at one moment.
type plan struct {
	spec.Served
	live *catalog.Version
	// schema has the live version's types.
	schema record.Schema
	kept   catalog.Increments
	// from is the event time that a first read starts at, or zero for all that there is.
	from time.Time
	made time.Time
}

func newPlan(c *catalog.Catalog) (*plan, error) {
	p := &plan{Served: c.Served(), live: c.Newest(catalog.Live), kept: c.Increments, made: time.Now()}
	if p.live == nil || len(p.Sum)+len(p.Latest)+len(p.Recent) == 0 {
		return nil, ErrNoBaseline
	}
	if p.kept.Floor.IsZero() {
		if p.live.Realtime.HasSums() {
			return nil, ErrNoBaseline
		}
		p.Sum = nil // only a candidate has them so far, and may give way to one with an earlier cut
	}
	p.schema, p.from = features.ServedSchema(p.live), p.live.Review.Covers
	for _, v := range c.Versions {
		if v.Realtime != nil && v.Realtime.Cut.Before(p.from) {
			p.from = v.Realtime.Cut
		}
	}
	// Ids from before the cut tell a late event from a repeat of one that the baseline has.
	if !p.kept.ArrivalFloor.IsZero() && p.kept.Horizon.Before(p.from) {
		p.from = p.kept.Horizon
	}
	return p, nil
}

// columns names all that is written.
func (p *plan) columns() []string {
	var names []string
	for _, name := range p.Sum {
		names = append(names, "sum "+name+" from "+p.Path(name))
	}
	for _, name := range p.Latest {
		names = append(names, "latest "+name+" from "+p.Path(name))
	}
	for _, r := range p.Recent {
		names = append(names, "recent "+r.Name+" from "+r.From)
	}
	return names
}

// within reports whether a part that was applied with the given columns lacks none of the plan's.
func (p *plan) within(columns []string) bool {
	return !slices.ContainsFunc(p.columns(), func(name string) bool { return !slices.Contains(columns, name) })
}

func (p *plan) typeOf(column string) record.Type {
	if i := p.schema.Index(column); i >= 0 {
		return p.schema[i].Type
	}
	return record.Unknown
}

// planLife bounds how long a change of the catalog other than a switch goes unnoticed.
const planLife = 2 * time.Second

func (w *Writer) currentPlan(ctx context.Context) (*plan, error) {
	if p := w.plan.Load(); p != nil && time.Since(p.made) < planLife {
		if live, err := w.Store.Live(ctx); err == nil && live.ID == p.live.ID {
			return p, nil
		}
	}
	c, err := w.Store.Catalog(ctx)
	if err == nil && c.Increments.Floor.IsZero() && len(c.Served().Sum) > 0 {
		c.Increments, err = w.raiseFloor(ctx)
	}
	if err != nil {
		return nil, err
	}
	if settings := w.Pipeline.Realtime; !c.Increments.Floor.IsZero() && len(c.Served().Sum) > 0 {
		if err := c.Increments.CheckIdentity(settings.Identity()); err != nil {
			return nil, err
		}
	}
	p, err := newPlan(&c)
	w.plan.Store(p)
	return p, err
}

func (w *Writer) raiseFloor(ctx context.Context) (catalog.Increments, error) {
	var horizon time.Time
	if reach := w.Pipeline.Realtime.Horizon; reach > 0 {
		progress, err := w.Store.Progress(ctx)
		if err != nil {
			return catalog.Increments{}, err
		}
		// Going by the watermark, and not the clock, loses nothing to a backlog.
		if horizon = features.Watermark(progress).Add(-reach); horizon.Before(earliestEvent) {
			horizon = earliestEvent
		}
	}
	return w.Store.RaiseFloor(ctx, horizon)
}

// sweepEvery is how often ids and expired values are swept while the floor stays where it is.
const sweepEvery = time.Hour

// Tidy deletes what no version needs any more, if the last sweep has left something to do.
func (w *Writer) Tidy(ctx context.Context, progress func(cursor string)) error {
	kept, err := w.raiseFloor(ctx)
	if err != nil {
		return err
	}
	if live, _ := w.Store.Live(ctx); live != nil {
		// A baseline from after a gap has the events that Kafka lost.
		if err := w.Ledger.ClearBefore(ctx, ledger.AlertGap, live.Review.Covers); err != nil {
			return err
		}
	}
	sweep, err := w.Ledger.Sweep(ctx)
	if err != nil || sweep.Cursor == "" && sweep.Floor.Equal(kept.Floor) && time.Since(sweep.At) < sweepEvery {
		return err
	}
	if sweep.Cursor == "" {
		sweep.Floor = kept.Floor
	}
	for ; ; progress(sweep.Cursor) {
		if sweep.Cursor, err = w.Store.Sweep(ctx, sweep.Cursor); err != nil {
			return err
		}
		sweep.At = time.Now()
		if err := w.Ledger.SaveSweep(ctx, sweep); err != nil || sweep.Cursor == "" {
			return err
		}
	}
}
