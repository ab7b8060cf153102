package versions

import (
	"context"
	"errors"
	"slices"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/site/stores"
	"feeder/internal/source"
	"feeder/internal/source/snapshot"
	"feeder/internal/store/redis/ledger"
)

// FetchOptions say which input a run may take.
type FetchOptions struct {
	// Due is a scheduled run's time.
	Due       time.Time `json:"due,omitzero"`
	Republish bool      `json:"republish,omitempty"`
	step.Choice
}

func summarise(v *catalog.Version) step.Summary {
	return step.Summary{Version: v.ID, Input: v.Origin.Input, ReadyAt: v.Origin.ReadyAt, Covers: v.Review.Covers}
}

// Fetched is the version that stands for the newest input.
type Fetched struct {
	step.Summary
	// State is Live or Held if that version exists already, and otherwise Loading.
	State catalog.State `json:"state"`
	// Unconfirmed says that the live version is one that an earlier run published and never confirmed.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Failed says why a version is held.
	Failed   checks.Findings `json:"failed,omitempty"`
	Tasks    []LoadTask      `json:"tasks,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	// Writing and Written are set, in place of Tasks, if the step has loaded the candidate itself.
	Writing time.Time `json:"writing,omitzero"`
	Written time.Time `json:"written,omitzero"`
}

// Filled reports whether the candidate has all its rows already.
func (f Fetched) Filled() bool { return !f.Written.IsZero() }

// fetch finds the input and, unless a version of it exists, plans its load and opens a candidate.
func fetch(ctx context.Context, a *step.Attempt, opts FetchOptions) (Fetched, error) {
	if a.Pipeline.LoadsInFetch() {
		return fetchAndLoad(ctx, a, opts)
	}
	in, err := find(ctx, a, opts, nil)
	if err != nil {
		return Fetched{}, err
	}
	return openCandidate(ctx, a, opts, in)
}

// openCandidate returns the version that exists of an input, or else a candidate with its plan.
func openCandidate(ctx context.Context, a *step.Attempt, opts FetchOptions, in input) (Fetched, error) {
	c := in.standing
	origin, err := identify(ctx, a, in.source, in.Input, &c.Catalog)
	if err != nil {
		return Fetched{}, err
	}
	warnings := in.Warnings
	live, held := c.Newest(catalog.Live), c.Newest(catalog.Held)
	for _, v := range []*catalog.Version{live, held} {
		if v == nil || opts.Republish || v.Origin.Fingerprint != origin.Fingerprint || checkedBeforeLoss(c, v) {
			continue
		}
		err := intact(ctx, a, v)
		if err == nil && v == live {
			err = settled(ctx, a, &c.Catalog)
		}
		// A named partition says nothing of whether the source still has the held one.
		heldIsGone := held != nil && held.Origin.Fingerprint != origin.Fingerprint && opts.Partition == ""
		if err == nil && heldIsGone {
			warnings = append(warnings, "dropped held version "+held.ID+", as the source no longer has its data")
			err = a.Stores.Versions.Discard(ctx, held.ID, a.Run.Leased.Turn)
		}
		if fault.KindOf(err) != fault.Corrupt {
			unconfirmed := v == live && c.MaySwitchBack()
			return Fetched{Summary: summarise(v), State: v.State, Unconfirmed: unconfirmed, Failed: v.Review.Failed, Warnings: warnings}, err
		}
		warnings = append(warnings, err.Error()+", so it is loaded again")
	}

	j, err := unfinished(ctx, a, &c.Catalog, origin)
	if errors.Is(err, ledger.ErrNoPlan) {
		j, err = newCandidate(ctx, a, in, origin, c.Baseline())
	}
	if err != nil {
		return Fetched{}, err
	}
	v := j.version
	if err := fitsThrottle(a.Pipeline, v); err != nil {
		return Fetched{}, err
	}
	v.Turn, v.Base = a.Run.Leased.Turn, a.Run.Leased.Generation
	if err := a.Stores.Versions.BeginBatchUpdate(ctx, *v); err != nil {
		return Fetched{}, err
	}
	fetched := Fetched{Summary: summarise(v), State: catalog.Loading, Tasks: kindOf(a).tasks(v.ID, j.plan), Warnings: warnings}
	return fetched, a.Ledger.Load(v.ID).SavePlan(ctx, j.plan)
}

// settled fails with fault.Corrupt if the live version is not the last that was published.
// Otherwise it drops a load that no run will resume.
func settled(ctx context.Context, a *step.Attempt, c *catalog.Catalog) error {
	stray, err := kindOf(a).stray(ctx)
	if err != nil {
		return err
	}
	if stray != "" {
		return fault.Corrupt.Errorf("the catalog does not know %s, which the alias serves", stray)
	}
	if v := c.Newest(catalog.Loading); v != nil {
		return a.Stores.Versions.Discard(ctx, v.ID, a.Run.Leased.Turn)
	}
	return nil
}

// An input is what a run has found in its source, with the catalog as it was then.
type input struct {
	source.Input
	source   source.Source
	standing *stores.Standing
}

// find returns the named or the newest input, unless it is dated in the future or is older than what is live.
func find(ctx context.Context, a *step.Attempt, opts FetchOptions, spool snapshot.Spool) (in input, err error) {
	if in.standing, err = a.Stores.Standing(ctx); err != nil {
		return in, err
	}
	live := in.standing.Baseline()
	if in.source, err = intake.Open(a.Env.Config, a.Pipeline, live, spool); err != nil {
		return in, err
	}
	if opts.Partition != "" {
		in.Input, err = in.source.FindPartition(ctx, opts.Partition)
	} else {
		in.Input, err = in.source.Find(ctx, opts.Due)
	}
	if err != nil {
		return in, err
	}
	if err := in.RefuseFuture(time.Now()); err != nil || opts.AllowOlder {
		return in, err
	}
	return in, refuseOlder(in.Input, in.Covers, live)
}

// unfinished returns the load of this very input that an earlier run or attempt left, or ErrNoPlan.
func unfinished(ctx context.Context, a *step.Attempt, c *catalog.Catalog, origin catalog.Origin) (job, error) {
	v := c.Newest(catalog.Loading)
	if v == nil || v.Origin.Stamp != origin.Stamp || v.Origin.Fingerprint != origin.Fingerprint {
		return job{}, ledger.ErrNoPlan
	}
	plan, err := a.Ledger.Load(v.ID).Plan(ctx)
	return job{version: new(*v), plan: plan}, err
}

func newCandidate(ctx context.Context, a *step.Attempt, in input, origin catalog.Origin, live *catalog.Version) (job, error) {
	plan, err := intake.Plan(ctx, in.source, in.Input, a.Pipeline, live, a.ReportBytes("planning "+in.Name))
	if err != nil {
		return job{}, err
	}
	key := a.Pipeline.Key
	v := catalog.Version{Key: key, Schema: plan.Schema[len(key):], Origin: origin}
	first, size, err := firstRows(ctx, in.source, plan, a.Report)
	if err != nil {
		return job{}, err
	}
	for i, row := range first {
		first[i].Values = row.Values[len(key):]
	}
	v.Size = size
	v.ID = dataset.NewVersionID(time.Now(), v.Size)
	return job{version: &v, source: in.source, plan: plan}, kindOf(a).describe(&v, in.Input, first, live)
}

const (
	// sampledRows is how many rows, at least, a version's size is taken from.
	sampledRows = 256
	// keptBytes bounds those of them that are kept, to take its dimension from.
	keptBytes = 16 << 20
)

// firstRows also returns the size of a version, with the most rows that `where` can leave.
func firstRows(
	ctx context.Context, src source.Source, plan source.Plan, report func(receipt.Progress),
) (rows []record.Row, size catalog.Size, err error) {
	var seen, filtered, measured, bytes int64
	var packed features.Batch
	for batch, err := range source.Batches(ctx, src, plan, 0, len(plan.Shards)) {
		if err != nil {
			return nil, size, err
		}
		for _, row := range batch.Rows {
			if bytes < keptBytes {
				row.Values = slices.Clone(row.Values)
				rows = append(rows, row)
			}
			packed.Reset()
			packed.Add(row)
			measured, bytes = measured+1, bytes+int64(packed.Bytes())
		}
		seen, filtered = seen+int64(len(batch.Rows)+len(batch.Rejects)), filtered+int64(len(batch.Filtered))
		if seen >= sampledRows {
			break
		}
		report(receipt.Progress{Doing: "sampling " + plan.Input.Name, Rows: seen + filtered})
	}
	return rows, catalog.Size{Rows: plan.Rows() - filtered, RowBytes: bytes / max(measured, 1)}, nil
}
