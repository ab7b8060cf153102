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

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
)

// ErrNoBaseline means that no version with real-time columns is live yet, so nothing says where events start.
var ErrNoBaseline = errors.New("no version with realtime columns is live")

// A plan is what the catalog asks of one source's events at one moment.
type plan struct {
	// views has one for each way in which kept versions read the events. The live version's comes first.
	views []*view
	// columns names all that is written.
	columns []string
	live    *catalog.Version
	kept    catalog.Increments
	// from is the event time that a first read starts at, or zero for all that there is.
	from time.Time
	made time.Time
}

func newPlan(c *catalog.Catalog, source string) (*plan, error) {
	p := &plan{live: c.Newest(catalog.Live), kept: c.Increments, made: time.Now()}
	if p.live == nil || p.kept.Floor.IsZero() && p.live.Realtime.HasSums() {
		return nil, ErrNoBaseline
	}
	if b := p.live.Realtime; b != nil && b.Reading.Source != source {
		return nil, fault.Config.Errorf("the live version takes its events from %s, but the config names %s; "+
			"publish with this config, or set it back", b.Reading.Source, source)
	}
	var err error
	if p.views, err = viewsOf(c, source); err != nil {
		return nil, err
	}
	if len(p.views) == 0 {
		return nil, ErrNoBaseline
	}
	for _, v := range p.views {
		if p.kept.Floor.IsZero() {
			v.Sum = nil // only a candidate has them so far, and may give way to one with an earlier cut
		}
		p.columns = append(p.columns, v.columns()...)
	}
	p.from = p.live.Review.Covers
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

// within reports whether a part that was applied with the given columns lacks none of the plan's.
func (p *plan) within(columns []string) bool {
	return !slices.ContainsFunc(p.columns, func(name string) bool { return !slices.Contains(columns, name) })
}

// needsEveryEvent reports whether some column is built from more than a key's last message.
func (p *plan) needsEveryEvent() bool {
	return slices.ContainsFunc(p.views, func(v *view) bool { return !v.past && len(v.Sum)+len(v.Recent) > 0 })
}

// serves reports whether the live version reads one of the plan's columns.
func (p *plan) serves(column string) bool {
	return p.live.Realtime != nil && slices.Contains(features.Columns(p.live.Realtime.AsStored()), column)
}

// planLife bounds how long a change of the catalog other than a switch goes unnoticed.
const planLife = 2 * time.Second

func (w *Writer) currentPlan(ctx context.Context) (*plan, error) {
	if p := w.plan.Load(); p != nil && time.Since(p.made) < planLife {
		if live, err := w.Store.Live(ctx); err == nil && live.ID == p.live.ID {
			return p, nil
		}
	}
	c, err := w.catalog(ctx)
	if err == nil && c.Increments.Floor.IsZero() && len(c.Served().Sum) > 0 {
		c.Increments, err = w.raiseFloor(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !c.Increments.Floor.IsZero() && len(c.Served().Sum) > 0 {
		if err := c.Increments.CheckIdentity(w.Pipeline.Realtime.Identity()); err != nil {
			return nil, err
		}
	}
	p, err := newPlan(&c, w.Pipeline.Reading().Source)
	w.plan.Store(p)
	return p, err
}

// catalog returns one in which every version with events says how it reads them.
func (w *Writer) catalog(ctx context.Context) (catalog.Catalog, error) {
	for {
		c, err := w.Store.Catalog(ctx)
		if err != nil || !c.LacksReadings() {
			return c, err
		}
		if err := w.Store.Adopt(ctx, w.Pipeline.Reading()); err != nil {
			return c, err
		}
	}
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
		if err := w.Ledger.ReviewGap(ctx, live.Review.Covers); err != nil {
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
