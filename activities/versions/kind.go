package versions

import (
	"context"

	"feeder/activities/step"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// A kind is all that differs between features, lists and vectors.
type kind interface {
	loader
	checker
	server
}

// A loader makes a version.
type loader interface {
	// describe completes a new version, given the input's first rows without their key columns. Live may be nil.
	describe(v *catalog.Version, in source.Input, first []record.Row, live *catalog.Version) error
	// tasks depends on the plan alone, so a resumed load finds its checkpoints.
	tasks(version string, plan source.Plan) []LoadTask
	// rule returns what a row must pass beyond having a key, or nil. It is used by one goroutine.
	rule(v *catalog.Version) rowRule
	sampler(plan source.Plan, v *catalog.Version) checks.Sampler
	// load writes one task's shards. It may be repeated, and may run beside an attempt that was given up.
	load(ctx context.Context, j job, task LoadTask) (Loaded, error)
	// loadOnce does all the work on a candidate that needs its rows. It goes on from where an earlier call left off.
	loadOnce(ctx context.Context, j job) error
}

// A checker compares a version with its input, and with the live version.
type checker interface {
	// prove shows that the target holds what was loaded, and fills in the rest of load. A target that
	// differs is an error and not a finding, because approving it would publish a version known to have lost rows.
	prove(ctx context.Context, j job, load *checks.Load) (proof, error)
	// dedupeStored is dedupe over the rows as the target would store them, and sourceRows says how many of the source's one stands for.
	dedupeStored(ctx context.Context, j job, commit commit, how deduper) (ledger.Deduplicated, error)
	sourceRows(stored []record.Value) int64
	// sampleLive reads some rows of the live version back, in the source's schema.
	sampleLive(ctx context.Context, live *catalog.Version) ([][]record.Value, error)
	// compatible checks that v can stand in for live, which may be nil.
	compatible(v, live *catalog.Version) checks.Findings
}

// A server has what a target needs beyond the catalog to serve a version: to have it loaded, and an alias that points to it.
type server interface {
	reload(ctx context.Context, v *catalog.Version) error
	// align makes the alias follow the catalog, and confirmAlias fails, to be retried, until v answers through it.
	align(ctx context.Context) error
	confirmAlias(ctx context.Context, v *catalog.Version) error
	// stray names what the alias serves if the catalog does not know it, and aliasWarning says so if that is not live.
	stray(ctx context.Context) (string, error)
	aliasWarning(ctx context.Context, live *catalog.Version) (string, error)
}

// A rowRule may rewrite a row's values to what the target will give back. If the row cannot
// be stored, it returns the column at fault and the end of a sentence about it.
type rowRule func(values []record.Value) (column int, problem string)

// A proof is what was read back from a target.
type proof struct {
	keys     int64
	findings checks.Findings
}

// kindOf is the one place where this engine goes by the pipeline's kind.
func kindOf(a *step.Attempt) kind {
	switch a.Pipeline.Kind {
	case spec.Vectors:
		return vectorsKind{plainKind{a}}
	case spec.Lists:
		return listsKind{plainKind{a}}
	default:
		return featuresKind{plainKind{a}}
	}
}

// plainKind is what a kind starts from. It stores each row of the source as one row, and its target is served by the catalog alone.
type plainKind struct{ *step.Attempt }

func (plainKind) tasks(version string, plan source.Plan) []LoadTask { return splitTasks(version, plan) }

func (plainKind) rule(*catalog.Version) rowRule { return nil }

func (plainKind) sampler(_ source.Plan, v *catalog.Version) checks.Sampler {
	return checks.NewSampler(v.Size.Rows, v.Size.RowBytes)
}

func (k plainKind) loadOnce(ctx context.Context, j job) error {
	_, err := kindOf(k.Attempt).load(ctx, j, wholeTask(j.version.ID, j.plan))
	return err
}

func (k plainKind) dedupeStored(ctx context.Context, j job, commit commit, how deduper) (ledger.Deduplicated, error) {
	return dedupe(ctx, k.Attempt, j, commit, how)
}

func (k plainKind) sampleLive(ctx context.Context, live *catalog.Version) (rows [][]record.Value, _ error) {
	entities, err := k.Stores.Versions.Read(ctx, live.ID, checks.Keys(live.Review.Profile.Probes))
	for _, entity := range entities {
		if entity.Found {
			rows = append(rows, entity.Values)
		}
	}
	return rows, err
}

func (plainKind) sourceRows([]record.Value) int64                                { return 1 }
func (plainKind) compatible(_, _ *catalog.Version) checks.Findings               { return nil }
func (plainKind) reload(context.Context, *catalog.Version) error                 { return nil }
func (plainKind) align(context.Context) error                                    { return nil }
func (plainKind) confirmAlias(context.Context, *catalog.Version) error           { return nil }
func (plainKind) stray(context.Context) (string, error)                          { return "", nil }
func (plainKind) aliasWarning(context.Context, *catalog.Version) (string, error) { return "", nil }
