package activities

import (
	"context"
	"errors"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/dataset"
	"feeder/internal/disksort"
	"feeder/internal/fault"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/record"
	"feeder/internal/source/snapshot"
)

const compareKeys = 2000

// Reconciled is how a target differs from its source, and what was done about it.
type Reconciled struct {
	Summary
	Counts      receipt.Counts      `json:"counts"`
	Differences receipt.Differences `json:"differences"`
	// Findings are the checks on a repair. If one failed, Version names what is held.
	Findings checks.Findings `json:"findings,omitempty"`
}

// compareFeatures compares every row of the newest input with the live version.
func (s *session) compareFeatures(ctx context.Context, _ None) (Reconciled, error) {
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return Reconciled{}, err
	}
	defer remove() //nolint:errcheck // it is a temporary folder
	src, in, c, err := s.find(ctx, FetchOptions{}, spool)
	if err != nil {
		return Reconciled{}, err
	}
	live := c.Newest(catalog.Live)
	if live == nil {
		return Reconciled{}, fault.Refused.Errorf("%w (see: feeder run %s)", dataset.ErrNothingLive, s.pipeline.Name)
	}
	v, plan, err := s.newCandidate(ctx, src, in, catalog.Origin{}, live)
	if err != nil {
		return Reconciled{}, err
	}
	d := &featureDiff{session: s, live: live, result: Reconciled{Summary: Summary{Version: live.ID, Input: in.Name}}}
	var total checks.Tally
	read := func(ctx context.Context, add func(disksort.Entry)) (err error) {
		loop := syncLoop{source: src, plan: plan, report: s.report, newSink: func() sink { return digestSink{v.Schema, add} }}
		loop.commit = func(_ context.Context, p ledger.Progress) error {
			total = p.Checkpoint.Tally
			return nil
		}
		if loop.inspector, err = newInspector(s.pipeline, plan, &v); err != nil {
			return err
		}
		if err := loop.run(ctx, 0, len(plan.Shards), ledger.Checkpoint{}); err != nil {
			return err
		}
		return src.Verify(ctx, in)
	}
	if err := disksort.Group(ctx, read, func(e disksort.Entry) error { return d.take(ctx, e) }); err != nil {
		return Reconciled{}, err
	}
	if err := d.compare(ctx); err != nil {
		return Reconciled{}, err
	}
	return d.finish(ctx, total)
}

// digestSink hands each row's key and digest to the sort.
type digestSink struct {
	schema record.Schema
	add    func(disksort.Entry)
}

func (d digestSink) Add(row record.Row) {
	d.add(disksort.Entry{Key: row.Key, Payload: []byte(checks.Digest(d.schema, row.Values))})
}

func (digestSink) Full() bool { return false }

func (digestSink) Write(context.Context) error { return nil }

type featureDiff struct {
	*session
	live   *catalog.Version
	result Reconciled
	// pending has the last row of each key that is still to be compared.
	pending []checks.Probe
	// damaged says that the live version cannot be read, so every row counts as missing.
	damaged bool
}

func (d *featureDiff) take(ctx context.Context, e disksort.Entry) error {
	if last := len(d.pending) - 1; last >= 0 && d.pending[last].Key == e.Key {
		d.pending = d.pending[:last]
	} else if len(d.pending) >= compareKeys {
		if err := d.compare(ctx); err != nil {
			return err
		}
	}
	d.pending = append(d.pending, checks.Probe{Key: e.Key, Digest: string(e.Payload)})
	return nil
}

func (d *featureDiff) compare(ctx context.Context) error {
	digests, err := d.digests(ctx, d.live, d.pending)
	if err = d.noteDamage(ctx, err); err != nil {
		return err
	}
	found, counts := &d.result.Differences, &d.result.Counts
	for _, row := range d.pending {
		switch digest, there := digests[row.Key]; {
		case !there:
			found.Missing++
			found.Note("missing", row.Key)
		case digest != row.Digest:
			found.Stale++
			found.Note("stale", row.Key)
		default:
			counts.Unchanged++
		}
	}
	d.pending = d.pending[:0]
	d.report(receipt.Progress{Doing: "comparing", Rows: counts.Unchanged + found.Total()})
	return nil
}

// noteDamage lets a read of a damaged version pass. One of a version that has been replaced is retried.
func (d *featureDiff) noteDamage(ctx context.Context, err error) error {
	if !errors.Is(err, dataset.ErrVersionGone) && fault.KindOf(err) != fault.Corrupt {
		return err
	}
	if live, liveErr := d.store.Live(ctx); liveErr != nil || live.ID != d.live.ID {
		return errors.New("the live version changed during the comparison")
	}
	d.damaged = true
	return nil
}

func (d *featureDiff) finish(ctx context.Context, total checks.Tally) (Reconciled, error) {
	count, err := d.store.Count(ctx, d.live.ID)
	if err = d.noteDamage(ctx, err); err != nil {
		return Reconciled{}, err
	}
	found, counts := &d.result.Differences, &d.result.Counts
	if !d.damaged {
		found.Extra = count.Rows - counts.Unchanged - found.Stale
	}
	counts.Read, counts.DeadLettered, counts.Filtered = total.Read(), total.Invalid, found.Missing+found.Stale
	counts.Superseded = total.Valid - counts.Unchanged - counts.Filtered
	return d.result, nil
}
