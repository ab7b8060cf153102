package activities

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"feeder/internal/fault"
	"feeder/internal/kind/lists"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/source/snapshot"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

const compareKeys = 2000

// Reconciled is how a target differs from its source, and what was done about it.
type Reconciled struct {
	Summary
	Counts      receipt.Counts      `json:"counts"`
	Differences receipt.Differences `json:"differences"`
	// Findings are the checks on a repair. If one failed, Version names what is held.
	Findings checks.Findings `json:"findings,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

// compareVersion compares every row of the newest input with the live version.
func (s *session) compareVersion(ctx context.Context, _ None) (Reconciled, error) {
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return Reconciled{}, err
	}
	defer remove() //nolint:errcheck // it is a temporary file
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
	d := &versionDiff{session: s, live: live, result: Reconciled{Summary: Summary{Version: live.ID, Input: in.Name}, Warnings: in.Warnings}}
	var total checks.Tally
	tally := func(_ context.Context, p ledger.Progress) error {
		total = p.Checkpoint.Tally
		return nil
	}
	sifted, err := s.siftStored(ctx, job{version: &v, source: src, plan: plan}, tally, sifter{
		payload: func(dst []byte, row record.Row) []byte {
			rows := int64(1)
			if s.pipeline.Kind == spec.Lists {
				rows = lists.Len(row.Values)
			}
			return append(binary.AppendVarint(dst, rows), checks.Digest(v.StoredSchema(), row.Values)...)
		},
		last: func(key string, payload []byte) error { return d.take(ctx, key, payload) },
	})
	if err == nil {
		err = cmp.Or(src.Verify(ctx, in), d.compare(ctx))
	}
	if err != nil {
		return Reconciled{}, err
	}
	return d.finish(ctx, total, sifted)
}

// A versionDiff counts differences in keys, and unchanged rows as the source's: a list is one key and many rows.
type versionDiff struct {
	*session
	live   *catalog.Version
	result Reconciled
	// pending are the keys that are still to be compared, and rows says how many each stands for.
	pending []checks.Probe
	rows    []int64
	matched int64
	// damaged says that the live version cannot be read, so every key counts as missing.
	damaged bool
}

func (d *versionDiff) take(ctx context.Context, key string, payload []byte) error {
	rows, size := binary.Varint(payload)
	d.pending, d.rows = append(d.pending, checks.Probe{Key: key, Digest: string(payload[size:])}), append(d.rows, rows)
	if len(d.pending) < compareKeys {
		return nil
	}
	return d.compare(ctx)
}

func (d *versionDiff) compare(ctx context.Context) error {
	digests, err := d.digests(ctx, d.live, d.pending)
	if err = d.noteDamage(ctx, err); err != nil {
		return err
	}
	found, counts := &d.result.Differences, &d.result.Counts
	for i, row := range d.pending {
		switch digest, there := digests[row.Key]; {
		case !there:
			found.Missing++
			found.Note("missing", row.Key)
		case digest != row.Digest:
			found.Stale++
			found.Note("stale", row.Key)
		default:
			d.matched++
			counts.Unchanged += d.rows[i]
		}
	}
	d.pending, d.rows = d.pending[:0], d.rows[:0]
	d.report(receipt.Progress{Doing: "comparing", Rows: d.matched + found.Total()})
	return nil
}

// noteDamage lets a read of a damaged version pass. One of a version that has been replaced is retried.
func (d *versionDiff) noteDamage(ctx context.Context, err error) error {
	if !errors.Is(err, dataset.ErrVersionGone) && fault.KindOf(err) != fault.Corrupt {
		return err
	}
	if live, liveErr := d.store.Live(ctx); liveErr != nil || live.ID != d.live.ID {
		return errors.New("the live version changed during the comparison")
	}
	d.damaged = true
	return nil
}

func (d *versionDiff) finish(ctx context.Context, total checks.Tally, sifted ledger.Sifted) (Reconciled, error) {
	count, err := d.store.Count(ctx, d.live.ID)
	if err = d.noteDamage(ctx, err); err != nil {
		return Reconciled{}, err
	}
	found, counts := &d.result.Differences, &d.result.Counts
	if !d.damaged {
		found.Extra = count.Rows - d.matched - found.Stale
	}
	if store := d.stores.Vectors; store != nil && !d.damaged {
		served, err := store.Served(ctx, d.live)
		if err != nil && !errors.Is(err, dataset.ErrVersionGone) {
			return Reconciled{}, err
		}
		if err == nil && served != store.CollectionName(d.live.ID) {
			d.result.Warnings = []string{"the alias served " + cmp.Or(served, "nothing") + ", not the live collection (see: feeder status " + d.pipeline.Name + ")"}
		}
	}
	counts.Read, counts.DeadLettered, counts.Superseded = total.Read(), total.Invalid, sifted.Duplicates
	counts.Filtered = total.Filtered + total.Valid - counts.Unchanged - counts.Superseded
	return d.result, nil
}
