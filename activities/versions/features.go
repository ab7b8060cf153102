package versions

import (
	"context"

	"feeder/activities/step"
	"feeder/internal/kind/features"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/source"
)

const (
	writeRows  = 16384
	writeBytes = 2 << 20
)

// featuresKind streams rows to a store that finds duplicate keys itself.
type featuresKind struct{ plainKind }

func (k featuresKind) describe(v *catalog.Version, in source.Input, first []record.Row, _ *catalog.Version) error {
	v.Vector = k.Pipeline.Vector
	v.Vector.Space = v.Vector.Space.Named(in.Manifest.Space)
	if column := v.Schema.Index(v.Vector.Column); v.Vector.Column != "" && column >= 0 && v.Vector.Space.Dimension == 0 {
		v.Vector.Space.Dimension = vectors.Dimension(first, column, 0)
	}
	if !k.Pipeline.Realtime.IsSet() {
		return nil
	}
	v.Realtime = &catalog.Boundary{
		Served: k.Pipeline.Realtime.Served(), Reading: k.Pipeline.Reading(),
		Cut: in.Covers.UTC(), Arrived: in.Manifest.ArrivedUntil.UTC(),
		Written: in.ReadyAt.UTC(), KeyZone: k.Pipeline.Source.Zone,
	}
	return v.Realtime.Check(v.Schema)
}

func (k featuresKind) load(ctx context.Context, j job, task LoadTask) (Loaded, error) {
	return streamRows(ctx, k.Attempt, j, task, featureSinks(k.Attempt, j))
}

func featureSinks(a *step.Attempt, j job) func() sink {
	return func() sink { return &featureSink{store: a.Stores.Features, version: j.version.ID} }
}

func (k featuresKind) prove(ctx context.Context, j job, load *checks.Load) (proof, error) {
	v := j.version
	if err := k.Stores.Features.Seal(ctx, v.ID); err != nil {
		return proof{}, err
	}
	count, err := k.Stores.Versions.Count(ctx, v.ID)
	if err != nil {
		return proof{}, err
	}
	load.Rows, load.Duplicates = count.Rows, count.Duplicates
	if count.Duplicates > 0 {
		winner, err := k.Stores.Versions.Read(ctx, v.ID, []string{count.Example.Key})
		if err != nil {
			return proof{}, err
		}
		load.FirstDuplicate = describeDuplicate(j.plan, count.Example.Key, count.Example.Position, winner[0].Position)
	}
	stored, err := stored(load.Tally.Valid, count.Rows+count.Duplicates, checks.Rows)
	if err != nil {
		return proof{}, err
	}
	read, err := readBack(ctx, k.Attempt, j, load)
	return proof{keys: count.Rows, findings: checks.Findings{stored, read}}, err
}

type featureSink struct {
	store   features.Store
	version string
	batch   features.Batch
}

func (f *featureSink) Add(row record.Row) { f.batch.Add(row) }

func (f *featureSink) Full() bool {
	return f.batch.Len() >= writeRows || f.batch.Bytes() >= writeBytes
}

func (f *featureSink) Write(ctx context.Context) error {
	defer f.batch.Reset()
	return f.store.BatchUpdate(ctx, f.version, &f.batch)
}
