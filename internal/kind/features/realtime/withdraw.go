package realtime

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
)

// lookupKeys is how many keys are read from the store at once.
const lookupKeys = 200

// given has the latest and recent values that a partition has ever given to one view's columns.
// The ledger keeps even those that were withdrawn, since a restore of the store can bring them back.
type given struct {
	features.Counted
	view *view
	// present says of each fingerprint whether this reading has it.
	present map[uint64]bool
	scratch []byte
}

func (f *Folders) openGiven(ctx context.Context, v *view, in source.Input) (*given, error) {
	c := features.Counted{Target: f.Pipeline.Target.Name, Column: v.tag, Values: true, Partition: in.Partition, Name: in.Name}
	g := &given{Counted: c, view: v, present: map[uint64]bool{}}
	return g, f.Ledger.EachValue(ctx, c, func(_ string, value uint64) { g.present[value] = false })
}

func (g *given) fingerprint(key, column string, at time.Time, value record.Value) uint64 {
	g.scratch = value.AppendTyped(binary.BigEndian.AppendUint64(g.scratch[:0], uint64(at.UnixMicro())))
	return xxh3.HashSeed(g.scratch, xxh3.HashStringSeed(column, xxh3.HashString(key)))
}

// take notes events that are about to be written, and returns the values that the partition had not given before.
func (g *given) take(events []features.Event) (added []features.Given) {
	for i := range events {
		e := &events[i]
		var fresh []uint64
		note := func(column string, value record.Value) {
			fingerprint := g.fingerprint(e.Key, column, e.Time, value)
			if _, known := g.present[fingerprint]; !known {
				fresh = append(fresh, fingerprint)
			}
			g.present[fingerprint] = true
		}
		for _, latest := range e.Latest {
			note(latest.Column, latest.Value)
		}
		for _, recent := range e.Recent {
			note(recent.Column, record.StringValue(recent.Value))
		}
		if len(fresh) > 0 {
			added = append(added, features.Given{Key: e.Key, Values: fresh})
		}
	}
	return added
}

// withdrawals returns an event for each of a key's stored values that the partition gave and no longer has.
func (g *given) withdrawals(key string, stored features.Changed) (events []features.Event) {
	isGone := func(t features.Timed) bool {
		present, known := g.present[g.fingerprint(key, t.Column, t.Time, t.Value)]
		return known && !present
	}
	for _, t := range stored.Latest {
		if isGone(t) {
			events = append(events, features.Event{Key: key, Time: t.Time, Withdraws: true, Latest: []features.Cell{{Column: t.Column}}})
		}
	}
	for _, t := range stored.Recent {
		if isGone(t) {
			seen := features.Sighting{Column: t.Column, Value: t.Value.Text(), Max: 1}
			events = append(events, features.Event{Key: key, Time: t.Time, Withdraws: true, Recent: []features.Sighting{seen}})
		}
	}
	return events
}

// applyCorrected applies a partition, and withdraws the values that a rewrite has taken out of it.
// Any partition may have the value that then stands, so it reports whether they have all become due.
func (f *Folders) applyCorrected(ctx context.Context, p *plan, log *folderLog, in source.Input) (withdrew bool, _ error) {
	all, err := f.applyFolder(ctx, p, &log.trail, in)
	if err != nil || log.done[folderPart(in)].Stamp == in.Stamp {
		return false, err
	}
	for _, g := range all {
		some, err := f.withdraw(ctx, log, g)
		withdrew = withdrew || some
		if err != nil {
			return withdrew, err
		}
	}
	if withdrew {
		// This one is the likeliest to have the right values, so readers get them first.
		_, err = f.applyFolder(ctx, p, &log.trail, in)
	}
	return withdrew, err
}

func (f *Folders) withdraw(ctx context.Context, log *folderLog, g *given) (withdrew bool, _ error) {
	keys, err := f.keysThatLost(ctx, g)
	if err != nil {
		return false, err
	}
	var recent []string
	for _, r := range g.view.Recent {
		recent = append(recent, r.Name)
	}
	for some := range slices.Chunk(keys, lookupKeys) {
		f.Report(receipt.Progress{Doing: "correcting " + g.Name, Rows: f.read})
		stored, err := f.Store.ReadRealtime(ctx, some, recent)
		if err != nil {
			return withdrew, err
		}
		f.read += int64(len(some))
		var events []features.Event
		for i, key := range some {
			events = append(events, g.withdrawals(key, stored.Entities[i])...)
		}
		if len(events) > 0 && !withdrew {
			// This comes first, so that a run that ends here leaves the rest to the next.
			if err := log.readAgain(ctx); err != nil {
				return false, err
			}
			withdrew = true
		}
		for part := range slices.Chunk(events, writeEvents) {
			if _, err := f.Store.Append(ctx, &log.trail, part); err != nil {
				return withdrew, err
			}
		}
	}
	return withdrew, nil
}

func (f *Folders) keysThatLost(ctx context.Context, g *given) ([]string, error) {
	maps.DeleteFunc(g.present, func(_ uint64, present bool) bool { return present })
	if len(g.present) == 0 {
		return nil, nil
	}
	keys := map[string]bool{}
	err := f.Ledger.EachValue(ctx, g.Counted, func(key string, value uint64) {
		if _, gone := g.present[value]; gone {
			keys[key] = true
		}
	})
	return slices.Collect(maps.Keys(keys)), err
}
