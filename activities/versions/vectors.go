package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/dustin/go-humanize"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// vectorsKind streams rows to Milvus, which cannot tell a duplicate id from a repeated
// insert. So the duplicates are found first, and only one row of an id is ever sent.
type vectorsKind struct{ plainKind }

func (k vectorsKind) describe(v *catalog.Version, in source.Input, first []record.Row, live *catalog.Version) error {
	v.Vector = k.Pipeline.Vector
	if v.Schema.Index(v.Vector.Column) < 0 { // an empty input may have no columns
		v.Schema = append(v.Schema, record.Column{Name: v.Vector.Column, Type: record.ListOf(record.Float)})
	}
	space := v.Vector.Space.Named(in.Manifest.Space)
	if space.Dimension == 0 {
		space.Dimension = vectors.Dimension(first, v.Schema.Index(v.Vector.Column), spaceOf(live).Dimension)
	}
	if space.Dimension == 0 && len(first) > 0 {
		return fault.BadInput.Errorf("%s: none of the first rows has a list of %d or more numbers in %q; if later ones do, set vector.dimension",
			in.Name, vectors.MinDimension, v.Vector.Column)
	}
	space.Dimension = cmp.Or(space.Dimension, vectors.MinDimension)
	v.Vector.Space = space
	return nil
}

// spaceOf returns the zero space unless v, which may be nil, has rows.
func spaceOf(v *catalog.Version) spec.Space {
	if v == nil || v.Review.Keys == 0 {
		return spec.Space{}
	}
	return v.Vector.Space
}

func (k vectorsKind) rule(v *catalog.Version) rowRule { return k.Stores.Vectors.Rule(v).Conform }

func dedupeVectors(ctx context.Context, a *step.Attempt, id string) (step.None, error) {
	_, j, err := candidate(ctx, a, id)
	if err != nil {
		return step.None{}, err
	}
	return step.None{}, vectorsKind{plainKind{a}}.findDuplicates(ctx, j)
}

// findDuplicates notes the rows that a later one with the same id supersedes.
func (k vectorsKind) findDuplicates(ctx context.Context, j job) error {
	entry := k.Ledger.Load(j.version.ID)
	if _, err := entry.Deduplicated(ctx); err == nil {
		return nil // the load is being resumed
	}
	var superseded roaring64.Bitmap
	deduped, err := dedupe(ctx, k.Attempt, j, commitNothing, deduper{superseded: func(position int64) { superseded.Add(uint64(position)) }})
	if err != nil {
		return err
	}
	superseded.RunOptimize()
	if deduped.Superseded, err = superseded.ToBytes(); err != nil {
		return err
	}
	return entry.SaveDeduplicated(ctx, deduped)
}

// duplicates returns what findDuplicates found, and a test for the rows that are to be passed over.
func (k vectorsKind) duplicates(ctx context.Context, j job) (ledger.Deduplicated, func(record.Row) bool, error) {
	var superseded roaring64.Bitmap
	deduped, err := k.Ledger.Load(j.version.ID).Deduplicated(ctx)
	if err == nil {
		err = superseded.UnmarshalBinary(deduped.Superseded)
	}
	return deduped, func(row record.Row) bool { return superseded.Contains(uint64(row.Position)) }, err
}

func (k vectorsKind) load(ctx context.Context, j job, task LoadTask) (Loaded, error) {
	_, superseded, err := k.duplicates(ctx, j)
	if err != nil {
		return Loaded{}, err
	}
	repeat, err := k.Ledger.Load(j.version.ID).Begin(ctx, task.First)
	if err != nil {
		return Loaded{}, err
	}
	waiting := func(doing string) { k.awaitRateLimit(ctx, j, doing) }
	newSink := func() sink { return vectorSink{k.Stores.Vectors.NewBatch(j.version, repeat, waiting), superseded} }
	return streamRows(ctx, k.Attempt, j, task, newSink)
}

func (k vectorsKind) loadOnce(ctx context.Context, j job) error {
	if err := k.findDuplicates(ctx, j); err != nil {
		return err
	}
	if _, err := k.load(ctx, j, wholeTask(j.version.ID, j.plan)); err != nil {
		return err
	}
	_, err := k.scanExactly(ctx, j)
	return err
}

// awaitRateLimit takes the progress of the whole load for this task's, since the tasks share one rate.
func (k vectorsKind) awaitRateLimit(ctx context.Context, j job, doing string) {
	if total, err := k.Ledger.Load(j.version.ID).Total(ctx); err == nil {
		k.Await(doing + ", with " + humanize.Comma(total.Tally.Read()) + " rows loaded")
	}
}

type vectorSink struct {
	vectors.Batch
	superseded func(record.Row) bool
}

func (v vectorSink) Add(row record.Row) {
	if !v.superseded(row) {
		v.Batch.Add(row)
	}
}

// indexTask stands for building the index among a load's tasks, which are numbered from 0.
const indexTask = -1

// buildIndex makes a filled candidate searchable.
func buildIndex(ctx context.Context, a *step.Attempt, id string) (step.None, error) {
	_, j, err := candidate(ctx, a, id)
	if err != nil {
		return step.None{}, err
	}
	entry := a.Ledger.Load(id)
	total, err := entry.Total(ctx)
	if err != nil {
		return step.None{}, err
	}
	deduped, err := entry.Deduplicated(ctx)
	if err != nil {
		return step.None{}, err
	}
	filled := vectors.Filled{Rows: total.Tally.Valid - deduped.Duplicates, LastPosition: total.Position}
	if filled.Repeat, err = entry.Begin(ctx, indexTask); err != nil {
		return step.None{}, err
	}
	return step.None{}, a.Stores.Vectors.Build(ctx, j.version, filled, a.Await)
}

func (k vectorsKind) prove(ctx context.Context, j job, load *checks.Load) (proof, error) {
	v, store := j.version, k.Stores.Vectors
	deduped, _, err := k.duplicates(ctx, j)
	if err != nil {
		return proof{}, err
	}
	account(load, deduped)
	count, err := store.AwaitCount(ctx, v.ID, load.Rows)
	if err != nil {
		return proof{}, err
	}
	stored, err := stored(load.Rows, count.Rows, checks.Rows)
	if err != nil {
		return proof{}, err
	}
	read, err := readBack(ctx, k.Attempt, j, load)
	if err != nil {
		return proof{}, err
	}
	nearest, err := k.scanExactly(ctx, j)
	if err != nil {
		return proof{}, err
	}
	k.Report(receipt.Progress{Doing: "measuring recall"})
	recall, err := store.Recall(ctx, v, nearest, k.Pipeline.Validate.MinRecall)
	if err != nil {
		return proof{}, err
	}
	findings := checks.Findings{stored, read, recall}
	stray, err := store.Stray(ctx)
	if stray != "" {
		findings = append(findings, checks.Finding{
			Check: "catalog", Expected: "a record in Redis of what the alias serves", Found: "none of " + stray, Failed: true,
		})
	}
	return proof{keys: count.Rows, findings: findings}, err
}

// scanExactly reads the source once more, for the true neighbours of some sampled rows and for the emergency sample.
// It does so once for a version, and from then on needs no source.
func (k vectorsKind) scanExactly(ctx context.Context, j job) ([]checks.Nearest, error) {
	v, entry := j.version, k.Ledger.Load(j.version.ID)
	deduped, superseded, err := k.duplicates(ctx, j)
	if err != nil || deduped.Scanned {
		return deduped.Nearest, err
	}
	samples, err := entry.Samples(ctx)
	if err != nil {
		return nil, err
	}
	samples = slices.DeleteFunc(samples, func(s checks.Sample) bool { return superseded(record.Row{Position: s.Position}) })
	exact, column := vectors.NewExactScan(v.Vector.Space.Metric), v.Schema.Index(v.Vector.Column)
	var items []vectors.Sampled
	for _, sample := range samples {
		values, err := record.Unpack(string(sample.Packed), v.Schema)
		if err != nil {
			return nil, err
		}
		// A row that was too large for the sample may lack its vector.
		if vector := values[column].AppendVector(nil); len(vector) > 0 {
			items = append(items, vectors.Sampled{Key: sample.Key, Vector: vector})
		}
	}
	for _, query := range vectors.ChooseQueries(items) {
		exact.Ask(query.Key, query.Vector)
	}
	var vector []float32
	sampler := vectors.NewSampler(v)
	err = scan(ctx, k.Attempt, j, commitNothing, func(row record.Row) {
		if !superseded(row) {
			vector = row.Values[column].AppendVector(vector[:0])
			exact.Add(row.Key, vector)
			sampler.Add(row, vector)
		}
	})
	if err != nil {
		return nil, err
	}
	if err := k.Stores.Vectors.SaveSample(ctx, v.ID, sampler); err != nil {
		return nil, err
	}
	deduped.Scanned, deduped.Nearest = true, exact.Nearest()
	return deduped.Nearest, entry.SaveDeduplicated(ctx, deduped)
}

// warm loads a checked version and searches it, so that no switch comes before a search has worked.
func warm(ctx context.Context, a *step.Attempt, id string) (step.None, error) {
	c, err := a.Stores.Versions.Catalog(ctx)
	v := c.Find(id)
	if err != nil || v == nil || v.State == catalog.Retired {
		return step.None{}, err // the switch refuses it, and says why
	}
	return step.None{}, lost(v, a.Stores.Vectors.Warm(ctx, v, a.Await))
}

func (k vectorsKind) compatible(v, live *catalog.Version) checks.Findings {
	return checks.Space(k.Pipeline.Vector.Space, spaceOf(live), v.Vector.Space)
}

func (k vectorsKind) reload(ctx context.Context, v *catalog.Version) error {
	return cmp.Or(k.Stores.Vectors.HasSample(ctx, v.ID), k.Stores.Vectors.Load(ctx, v, k.Await))
}

func (k vectorsKind) align(ctx context.Context) error { return k.Stores.Vectors.Align(ctx) }

func (k vectorsKind) stray(ctx context.Context) (string, error) { return k.Stores.Vectors.Stray(ctx) }

func (k vectorsKind) aliasWarning(ctx context.Context, live *catalog.Version) (string, error) {
	served, err := k.Stores.Vectors.Served(ctx, live)
	if errors.Is(err, dataset.ErrVersionGone) {
		return "", nil
	}
	if err != nil || served == k.Stores.Vectors.CollectionName(live.ID) {
		return "", err
	}
	return fmt.Sprintf("the alias served %s, not the live collection (see: feeder status %s)", cmp.Or(served, "nothing"), k.Pipeline.Name), nil
}

func (k vectorsKind) confirmAlias(ctx context.Context, v *catalog.Version) error {
	store := k.Stores.Vectors
	if err := store.Align(ctx); err != nil {
		return err
	}
	served, err := store.Served(ctx, v)
	if want := store.CollectionName(v.ID); err == nil && served != want {
		return fmt.Errorf("the alias %s serves %s, not %s", store.Alias(), cmp.Or(served, "nothing"), want)
	}
	return err
}
