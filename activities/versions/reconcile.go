package versions

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"feeder/activities/step"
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

// compare compares every row of the newest input with the live version.
func compare(ctx context.Context, a *step.Attempt, _ step.None) (step.Reconciled, error) {
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return step.Reconciled{}, err
	}
	defer remove() //nolint:errcheck // it is a temporary file
	src, in, c, err := find(ctx, a, FetchOptions{}, spool)
	if err != nil {
		return step.Reconciled{}, err
	}
	live := c.Newest(catalog.Live)
	if live == nil {
		return step.Reconciled{}, fault.Refused.Errorf("%w (see: feeder run %s)", dataset.ErrNothingLive, a.Pipeline.Name)
	}
	v, plan, err := newCandidate(ctx, a, src, in, catalog.Origin{}, live)
	if err != nil {
		return step.Reconciled{}, err
	}
	d := &versionDiff{Attempt: a, live: live, result: step.Reconciled{Summary: step.Summary{Version: live.ID, Input: in.Name}, Warnings: in.Warnings}}
	var total checks.Tally
	tally := func(_ context.Context, p ledger.Progress) error {
		total = p.Checkpoint.Tally
		return nil
	}
	sifted, err := dedupeStored(ctx, a, job{version: &v, source: src, plan: plan}, tally, sifter{
		payload: func(dst []byte, row record.Row) []byte {
			rows := int64(1)
			if a.Pipeline.Kind == spec.Lists {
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
		return step.Reconciled{}, err
	}
	return d.finish(ctx, total, sifted)
}

// A versionDiff counts differences in keys, and unchanged rows as the source's: a list is one key and many rows.
type versionDiff struct {
	*step.Attempt
	live   *catalog.Version
	result step.Reconciled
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
	digests, err := readDigests(ctx, d.Attempt, d.live, d.pending)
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
	d.Report(receipt.Progress{Doing: "comparing", Rows: d.matched + found.Total()})
	return nil
}

// noteDamage lets a read of a damaged version pass. One of a version that has been replaced is retried.
func (d *versionDiff) noteDamage(ctx context.Context, err error) error {
	if !errors.Is(err, dataset.ErrVersionGone) && fault.KindOf(err) != fault.Corrupt {
		return err
	}
	if live, liveErr := d.Stores.Versions.Live(ctx); liveErr != nil || live.ID != d.live.ID {
		return errors.New("the live version changed during the comparison")
	}
	d.damaged = true
	return nil
}

func (d *versionDiff) finish(ctx context.Context, total checks.Tally, sifted ledger.Deduplicated) (step.Reconciled, error) {
	count, err := d.Stores.Versions.Count(ctx, d.live.ID)
	if err = d.noteDamage(ctx, err); err != nil {
		return step.Reconciled{}, err
	}
	found, counts := &d.result.Differences, &d.result.Counts
	if !d.damaged {
		found.Extra = count.Rows - d.matched - found.Stale
	}
	if store := d.Stores.Vectors; store != nil && !d.damaged {
		served, err := store.Served(ctx, d.live)
		if err != nil && !errors.Is(err, dataset.ErrVersionGone) {
			return step.Reconciled{}, err
		}
		if err == nil && served != store.CollectionName(d.live.ID) {
			d.result.Warnings = []string{"the alias served " + cmp.Or(served, "nothing") + ", not the live collection (see: feeder status " + d.Pipeline.Name + ")"}
		}
	}
	counts.Read, counts.DeadLettered, counts.Superseded = total.Read(), total.Invalid, sifted.Duplicates
	counts.Filtered = total.Filtered + total.Valid - counts.Unchanged - counts.Superseded
	return d.result, nil
}
