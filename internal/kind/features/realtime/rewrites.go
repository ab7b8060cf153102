package realtime

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
)

// maxNamed is how many rewritten partitions an error names.
const maxNamed = 5

// closeAudits records how a partition that was read whole differs from what was counted of it.
func (f *Folders) closeAudits(ctx context.Context, audits []*audit) error {
	for _, a := range audits {
		if len(a.counted) == 0 {
			continue
		}
		a.narrow()
		a.Differs = a.differences()
		if err := f.Ledger.SaveCounted(ctx, a.Counted); err != nil {
			return err
		}
		f.rewritten = slices.DeleteFunc(f.rewritten, func(earlier *audit) bool { return earlier.isOf(a.Counted) })
		if len(a.Differs) > 0 {
			f.rewritten = append(f.rewritten, a)
		}
	}
	return nil
}

func (a *audit) isOf(c features.Counted) bool {
	return a.Column == c.Column && a.Partition.Equal(c.Partition)
}

// counted lists the ledger's records for the pipeline's target, and deletes the rest and those that no version needs.
func (f *Folders) counted(ctx context.Context, p *plan) ([]features.Counted, error) {
	all, err := f.Ledger.Counted(ctx)
	if err != nil {
		return nil, err
	}
	from := p.from
	for _, in := range f.listed {
		if in.Partition.Before(from) {
			from = in.Partition
		}
	}
	stored := func(b catalog.Bucket) bool {
		return b.Event >= p.kept.Floor.Unix() || !p.kept.ArrivalFloor.IsZero() && b.Arrival >= p.kept.LateFloor.Unix()
	}
	var kept []features.Counted
	for _, c := range all {
		needed := !c.Partition.Before(from) || slices.ContainsFunc(c.Differs, stored)
		if needed && c.Target == f.Pipeline.Target.Name {
			kept = append(kept, c)
		} else if err := f.Ledger.ReplaceCounted(ctx, c, nil); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// checkRewrites fails for as long as the live version adds increments that their partitions have changed or dropped.
func (f *Folders) checkRewrites(ctx context.Context, p *plan) error {
	all, err := f.counted(ctx, p)
	if err != nil {
		return err
	}
	if settings := f.Pipeline.Realtime; len(f.rewritten) > 0 && (len(settings.ID) > 0 || settings.Batch != "") {
		if err := f.excuseMoved(ctx, all); err != nil {
			return err
		}
		if all, err = f.counted(ctx, p); err != nil {
			return err
		}
	}
	return miscounted(p.live.Realtime, all)
}

// excuseMoved leaves an increment to another partition that holds it, as when a rewrite drops a repeat or moves a row.
func (f *Folders) excuseMoved(ctx context.Context, all []features.Counted) error {
	moved := map[*audit]map[uint64]bool{}
	for _, other := range all {
		if other.Values {
			continue
		}
		f.Report(receipt.Progress{Doing: "looking for moved events in " + other.Name, Rows: f.read})
		held, err := f.heldBy(ctx, other)
		if err != nil {
			return err
		}
		for _, a := range f.rewritten {
			if a.Column != other.Column {
				continue
			}
			if moved[a] == nil {
				moved[a] = map[uint64]bool{}
			}
			for id := range a.counted {
				if inc, found := held[id]; found && a.lacks(inc) {
					moved[a][id] = true
				}
			}
		}
	}
	for a, ids := range moved {
		if err := f.disown(ctx, a, ids); err != nil {
			return err
		}
	}
	return nil
}

// heldBy returns the increments that a partition is known to hold still.
func (f *Folders) heldBy(ctx context.Context, c features.Counted) (map[uint64]features.Fingerprint, error) {
	held, err := f.countedOf(ctx, c)
	i := slices.IndexFunc(f.rewritten, func(a *audit) bool { return a.isOf(c) })
	maps.DeleteFunc(held, func(id uint64, inc features.Fingerprint) bool {
		if i < 0 {
			return slices.Contains(c.Differs, inc.Bucket)
		}
		_, changed := f.rewritten[i].counted[id]
		return changed
	})
	return held, err
}

// disown takes some increments out of a partition's record.
func (f *Folders) disown(ctx context.Context, a *audit, ids map[uint64]bool) error {
	if len(ids) == 0 {
		return nil
	}
	increments, err := f.Ledger.Increments(ctx, a.Counted)
	if err != nil {
		return err
	}
	maps.DeleteFunc(a.counted, func(id uint64, _ features.Fingerprint) bool { return ids[id] })
	a.Differs = a.differences()
	return f.Ledger.ReplaceCounted(ctx, a.Counted, slices.DeleteFunc(increments, func(inc features.Fingerprint) bool { return ids[inc.ID] }))
}

// miscounted returns the error for the differences that a version's reads add, or nil.
func miscounted(b *catalog.Boundary, all []features.Counted) error {
	if !b.HasSums() {
		return nil
	}
	var (
		names  []string
		newest int64
	)
	for _, c := range all {
		served := slices.ContainsFunc(b.Sum, func(name string) bool { return b.StoredName(name) == c.Column })
		for _, bucket := range c.Differs {
			if served && b.Adds(bucket) {
				names = append(names, c.Name)
				newest = max(newest, bucket.Event, bucket.Arrival)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxNamed {
		names = append(names[:maxNamed], "and others")
	}
	return fault.BadInput.Errorf("%s: rewritten with rows changed or removed that had been counted, so the sums do not match the source; "+
		"put those rows back and add each correction as a new row, or publish a baseline that covers until %s",
		strings.Join(names, ", "), stamp(time.Unix(newest, 0).Add(b.Bucket)))
}
