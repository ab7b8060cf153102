package versions

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/source/snapshot"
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
	in, err := find(ctx, a, FetchOptions{}, spool)
	if err != nil {
		return step.Reconciled{}, err
	}
	live := in.standing.Newest(catalog.Live)
	if live == nil {
		return step.Reconciled{}, fault.Refused.Errorf("%w (see: feeder run %s)", dataset.ErrNothingLive, a.Pipeline.Name)
	}
	j, err := newCandidate(ctx, a, in, catalog.Origin{}, live)
	if err != nil {
		return step.Reconciled{}, err
	}
	d := &versionDiff{Attempt: a, live: live}
	d.result.Version, d.result.Input, d.result.Warnings = live.ID, in.Name, in.Warnings
	var total checks.Tally
	tally := func(_ context.Context, p ledger.Progress) error {
		total = p.Checkpoint.Tally
		return nil
	}
	k := kindOf(a)
	deduped, err := k.dedupeStored(ctx, j, tally, deduper{
		payload: func(dst []byte, row record.Row) []byte {
			rows := k.sourceRows(row.Values)
			return append(binary.AppendVarint(dst, rows), checks.Digest(j.version.StoredSchema(), row.Values)...)
		},
		last: func(key string, payload []byte) error { return d.take(ctx, key, payload) },
	})
	if err == nil {
		err = cmp.Or(in.source.Verify(ctx, in.Input), d.compare(ctx))
	}
	if err != nil {
		return step.Reconciled{}, err
	}
	return d.finish(ctx, total, deduped)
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

func (d *versionDiff) finish(ctx context.Context, total checks.Tally, deduped ledger.Deduplicated) (step.Reconciled, error) {
	count, err := d.Stores.Versions.Count(ctx, d.live.ID)
	if err = d.noteDamage(ctx, err); err != nil {
		return step.Reconciled{}, err
	}
	found, counts := &d.result.Differences, &d.result.Counts
	if !d.damaged {
		found.Extra = count.Rows - d.matched - found.Stale
		warning, err := kindOf(d.Attempt).aliasWarning(ctx, d.live)
		if err != nil {
			return step.Reconciled{}, err
		}
		if warning != "" {
			d.result.Warnings = []string{warning}
		}
	}
	counts.Read, counts.DeadLettered, counts.Superseded = total.Read(), total.Invalid, deduped.Duplicates
	counts.Filtered = total.Filtered + total.Valid - counts.Unchanged - counts.Superseded
	return d.result, nil
}
