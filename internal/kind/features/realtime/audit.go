package realtime

import (
	"context"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/source"
)

// An audit compares one reading of a partition with what has been counted of it, in one sum column.
// The store takes a changed delta for a repeat and never hears of a removed row, so only this can tell.
type audit struct {
	features.Counted
	// counted and present have the first increment of each id: of all readings, and of this one.
	counted, present map[uint64]features.Fingerprint
}

// openAudits returns one for each of the view's sum columns.
func (f *Folders) openAudits(ctx context.Context, v *view, in source.Input) ([]*audit, error) {
	audits := make([]*audit, len(v.Sum))
	for i, column := range v.Sum {
		c := features.Counted{Target: f.Pipeline.Target.Name, Column: column, Partition: in.Partition, Name: in.Name}
		counted, err := f.countedOf(ctx, c)
		if err != nil {
			return nil, err
		}
		audits[i] = &audit{Counted: c, counted: counted, present: map[uint64]features.Fingerprint{}}
	}
	return audits, nil
}

func (f *Folders) countedOf(ctx context.Context, c features.Counted) (map[uint64]features.Fingerprint, error) {
	increments, err := f.Ledger.Increments(ctx, c)
	byID := make(map[uint64]features.Fingerprint, len(increments))
	for _, inc := range slices.Backward(increments) {
		byID[inc.ID] = inc
	}
	return byID, err
}

// take notes a written batch, and returns the increments that the partition had not given before.
func (a *audit) take(b *batch) (added []features.Fingerprint) {
	for i := range b.events {
		e := &b.events[i]
		at := slices.IndexFunc(e.Sums, func(sum features.Cell) bool { return sum.Column == a.Column })
		if at < 0 {
			continue
		}
		inc := fingerprint(e, e.Sums[at].Value)
		_, known := a.counted[inc.ID]
		_, repeated := a.present[inc.ID]
		leftOut := b.outcomes[i] == features.BeyondHorizon || b.outcomes[i] == features.Overflowed
		if repeated || leftOut && !known {
			continue
		}
		a.present[inc.ID] = inc
		if !known {
			a.counted[inc.ID] = inc
			added = append(added, inc)
		}
	}
	return added
}

func fingerprint(e *features.Event, delta record.Value) features.Fingerprint {
	var text [32]byte
	key := xxh3.HashString(e.Key)
	return features.Fingerprint{
		ID:     xxh3.HashStringSeed(e.ID, key),
		Effect: xxh3.HashSeed(delta.AppendJSON(text[:0]), key+uint64(e.Bucket.Event)),
		Bucket: e.Bucket,
	}
}

// narrow ends the reading, and keeps only the increments that are not as they were counted.
func (a *audit) narrow() {
	counted, present := map[uint64]features.Fingerprint{}, map[uint64]features.Fingerprint{}
	for id, then := range a.counted {
		switch now, found := a.present[id]; {
		case !found:
			counted[id] = then
		case now.Effect != then.Effect:
			counted[id], present[id] = then, now
		}
	}
	a.counted, a.present = counted, present
}

// differences goes by effects and not by ids, as rows without an id swap theirs when they change places.
func (a *audit) differences() []catalog.Bucket {
	surplus := map[uint64]int{}
	for _, inc := range a.counted {
		surplus[inc.Effect]++
	}
	for _, inc := range a.present {
		surplus[inc.Effect]--
	}
	buckets := map[catalog.Bucket]bool{}
	for _, side := range []map[uint64]features.Fingerprint{a.counted, a.present} {
		for _, inc := range side {
			if surplus[inc.Effect] != 0 {
				buckets[inc.Bucket] = true
			}
		}
	}
	return slices.Collect(maps.Keys(buckets))
}

// lacks reports whether an increment was counted of this partition, and the reading has none with its id.
func (a *audit) lacks(inc features.Fingerprint) bool {
	counted, known := a.counted[inc.ID]
	_, found := a.present[inc.ID]
	return known && !found && counted.Effect == inc.Effect
}
